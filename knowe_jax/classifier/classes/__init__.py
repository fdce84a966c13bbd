"""Which class a name means, and moving, merging and forgetting classes."""
