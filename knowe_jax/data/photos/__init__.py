"""Pictures: finding them with their labels, decoding and resizing."""
