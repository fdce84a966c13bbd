"""All that serves only the models of earlier releases."""
