"""From a state and a batch to the next state. `teaching.py` has the order of the steps."""
