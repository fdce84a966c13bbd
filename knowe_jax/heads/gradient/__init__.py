"""Heads trained by gradient descent: score × plasticity × penalty × correction."""
