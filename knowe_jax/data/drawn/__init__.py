"""The sample of `knowe demo`, which is drawn and not shipped."""
