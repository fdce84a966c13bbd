"""Asking a model: predict, evaluate, discover and export."""
