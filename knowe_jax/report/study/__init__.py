"""The report of `knowe study`."""
