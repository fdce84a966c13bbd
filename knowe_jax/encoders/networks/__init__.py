"""One module for each family of encoders: its network and its `Family` record."""
