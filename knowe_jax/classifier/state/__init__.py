"""What a model knows: its classes, its ledger, and the sums of its head and its finder."""
