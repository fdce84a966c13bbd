"""Experiments that run from a config to a report."""
