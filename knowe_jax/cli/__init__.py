"""The commands: their arguments, one call of the API each, and what they print."""
