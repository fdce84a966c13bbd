"""`knowe run`: the Knowe paper's coarse-to-fine sessions."""
