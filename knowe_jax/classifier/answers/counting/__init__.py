"""Counting the objects that pass in a video. It needs no JAX."""
