"""The answers of `predict` and `find` as tables, as pictures and as other libraries' types."""
