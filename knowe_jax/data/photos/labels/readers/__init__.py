"""One reader for each kind of file that labels photos."""
