"""`knowe study`: the output-layer paper's sequences of tasks."""
