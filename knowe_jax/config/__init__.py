"""Settings: their names and ranges, and the files that hold them."""
