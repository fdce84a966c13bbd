"""Files that are written whole, checkpoints, the user's cache, and paths."""
