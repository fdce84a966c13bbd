"""The head `tree`: classes of any depth, from statistics that add up."""
