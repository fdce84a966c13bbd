"""File formats. Each module turns bytes into plain values, and knows no `Dataset`."""
