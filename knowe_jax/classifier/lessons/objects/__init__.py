"""What boxes teach the finder, and how well it then finds."""
