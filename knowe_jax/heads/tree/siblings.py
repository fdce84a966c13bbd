"""Children differ along the ways in which their parent's own photos do. Noise lies everywhere."""

import numpy as np

from knowe_jax.heads.head import NO_PARENT
from knowe_jax.heads.tree.classes import Classes
from knowe_jax.heads.tree.constants import CONSTANTS
from knowe_jax.heads.tree.metric import Metric
from knowe_jax.numerics import host_unit, rows_by_value


def turned_means(classes: Classes, metric: Metric) -> np.ndarray:
    """Return the whitened means [capacity, dim], each child's turned about its host's.

    It turns towards the spread of the host's centroids: further the more of it is noise, and the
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
