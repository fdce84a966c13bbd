"""From samples to a batch of digests and features. Only here do pixels meet a network."""
