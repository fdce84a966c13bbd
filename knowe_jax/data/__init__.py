"""Datasets, the sampling of sessions, and augmentation."""
