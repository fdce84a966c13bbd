"""How much of what a parent's own photos show was never taught.

If all its kinds are taught, the children's means lie around the parent's. Of many kinds, t taught
ones leave their own mean 1/t of their spread away from it.
"""

import numpy as np

from knowe_jax.heads.head import NO_PARENT
from knowe_jax.heads.tree.classes import Classes
from knowe_jax.numerics import rows_by_value


def untaught_shares(classes: Classes) -> np.ndarray:
    """Return [capacity], from 0 to 1. It is 1 for a class with no photographed one below it."""
    hosted = np.flatnonzero(classes.has_photos & (classes.hosts != NO_PARENT))
    shares, found = np.ones(len(classes.counts)), {}
    if not len(hosted):
        return shares
    freedom = np.sum(classes.counts[classes.is_plain] - 1)
    own = classes.squares[classes.is_plain].sum()
    variance = (own + classes.within_variance()) / (max(freedom, 0) + 1)
    for parent, rows in rows_by_value(classes.hosts[hosted]).items():
        offsets = classes.means[hosted[rows]] - classes.means[parent]
        noise = np.mean(variance / classes.counts[hosted[rows]])
        apart = len(rows) * np.sum(offsets.mean(0) ** 2)
        found[parent] = apart - noise, np.mean(np.sum(offsets**2, 1)) - noise
    # One family says little, so the mean of all counts as much as its own evidence.
    apart, spread = (np.array([*found.values()]) + np.mean([*found.values()], 0)).T
    shares[[*found]] = np.clip(apart / np.maximum(spread, 1e-9), 0, 1)
    return shares
