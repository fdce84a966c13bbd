"""The report of `knowe run`."""
