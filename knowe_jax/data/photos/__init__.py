"""Photos: their files, their `pictures` and their `labels`."""
