"""From samples to a batch of digests and features. A model's networks are run from here."""
