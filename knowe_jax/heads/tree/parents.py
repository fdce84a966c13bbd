"""What a parent's own photos tell of its children."""

import numpy as np

from knowe_jax.heads.head import NO_PARENT
from knowe_jax.heads.tree.classes import Classes
from knowe_jax.heads.tree.constants import CONSTANTS
from knowe_jax.heads.tree.metric import Metric
from knowe_jax.numerics import host_unit, rows_by_value


def untaught_shares(classes: Classes) -> np.ndarray:
    """Return [capacity]: how much of what a class's photos show was never taught, from 0 to 1.

    If all its kinds are taught, the children's means lie around the parent's. Of many kinds, t
    taught ones leave their own mean 1/t of their spread away from it.
    """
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


def turned_means(classes: Classes, metric: Metric) -> np.ndarray:
    """Return the whitened means [capacity, dim], each child's turned about its host's.

    Children differ along the ways in which their host's photos do, while noise lies everywhere. So
    it turns towards the spread of the host's centroids: further the more of it is noise, and the
    more centroids there are to go by.
    """
    sums, means = classes.sums, metric.means.copy()
    hosted = np.flatnonzero(classes.is_plain & (classes.hosts != NO_PARENT))
    for host, rows in rows_by_value(classes.hosts[hosted]).items():
        own, children = slice(*np.searchsorted(sums.owners, [host, host + 1])), hosted[rows]
        if (count := own.stop - own.start) < 2:
            continue
        spread = (sums.means[own] - classes.means[host]) @ metric.whitening
        spread *= np.sqrt(sums.counts[own, None])
        offsets = means[children] - means[host]
        pull = offsets @ spread.T @ spread * (count - 1) / (np.sum(spread**2) + 1e-12)
        noisiness = metric.noise / classes.counts[children, None] / metric.signal
        turned = offsets + noisiness * min(count / CONSTANTS.most_centroids, 1) * pull
        lengths = np.linalg.norm(offsets, axis=1, keepdims=True)
        means[children] = means[host] + lengths * host_unit(turned)
    return means
