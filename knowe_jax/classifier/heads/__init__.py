"""Which head a model has, and what that head can do."""
