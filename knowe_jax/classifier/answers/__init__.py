"""Asking a model: predict, find, evaluate, discover and export."""
