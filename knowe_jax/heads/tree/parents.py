"""What a parent's own photos tell of its children."""

import numpy as np

from knowe_jax.heads.tree.classes import Classes
from knowe_jax.heads.tree.constants import CONSTANTS
from knowe_jax.heads.tree.metric import Metric
from knowe_jax.numerics import host_unit
from knowe_jax.taxonomy import NO_PARENT


def untaught_shares(classes: Classes, metric: Metric) -> np.ndarray:
    """Return [capacity]: how much of what a class's photos show was never taught, from 0 to 1.

    The evidence may come from either space. Among raw features each family's noise is known, and
    among whitened ones a small difference of kind is not drowned by light and pose.
    """
    if not classes.is_host.any():
        return np.ones(len(classes.counts))
    hosted, plain = classes.has_photos & (classes.hosts != NO_PARENT), classes.is_plain
    freedoms, prior = np.maximum(classes.counts - 1, 0), CONSTANTS.other_photos
    usual = (classes.squares[plain].sum() + classes.within_variance()) / (freedoms[plain].sum() + 1)
    squares, freedom = (
        np.bincount(classes.hosts[hosted], x[hosted], len(x)) for x in (classes.squares, freedoms)
    )
    variances = (squares + prior * usual) / (freedom + prior)
    whitened = variances / usual * metric.noise * CONSTANTS.noise_margin
    return np.maximum(
        _unexplained(classes, classes.means, variances),
        _unexplained(classes, metric.means, whitened),
    )


def _unexplained(classes: Classes, means: np.ndarray, variances: np.ndarray) -> np.ndarray:
    """Return those shares, by means [capacity, dim] and each family's variance [capacity].

    If all its kinds are taught, the parent's mean is a mixture of its children's, but for the noise
    of both samples. Of many kinds, t taught ones leave it 1/t of their spread away from that.
    """
    shares, found, counts = np.ones(len(means)), {}, classes.counts
    for host, children in classes.children(classes.has_photos):
        offsets = (means[children] - means[host]).astype(float)
        mixture = _nearest_mixture(offsets)
        theirs, own = variances[host] / counts[children], variances[host] / counts[host]
        found[host] = (
            len(children) * (np.sum((mixture @ offsets) ** 2) - mixture**2 @ theirs - own),
            mixture @ (np.sum(offsets**2, 1) - theirs - own),
        )
    # One family says little, so the mean of all counts too.
    evidence = np.array([*found.values()])
    apart, spread = (evidence + CONSTANTS.other_families * evidence.mean(0)).T
    shares[[*found]] = np.clip(apart / np.maximum(spread, 1e-9), 0, 1)
    return shares


def centroid_shares(classes: Classes, metric: Metric, focus: np.ndarray) -> np.ndarray:
    """Return [centroids]: the weight of each within its class, which is its share of the photos.

    But a host answers for its untaught kinds, so its centroids weigh more the further they lie
    from every child, in units of the two means' noise, to the power of its `focus` [capacity].
    """
    sums = classes.sums
    weights = sums.counts.astype(float)
    for host, children in classes.children(classes.has_photos):
        own, theirs = classes.centroids(host), metric.means[children]
        points = (sums.means[own] - metric.centre) @ metric.whitening
        squares = np.sum(points**2, 1)[:, None] + np.sum(theirs**2, 1) - 2 * points @ theirs.T
        apart = np.min(squares / (1 / sums.counts[own, None] + 1 / classes.counts[children]), 1)
        weights[own] *= np.maximum(apart, 1e-6) ** focus[host]
    return weights / np.bincount(sums.owners, weights)[sums.owners]


def centroid_spread(classes: Classes, metric: Metric, host: int) -> np.ndarray:
    """Return [k, dim]: a host's whitened centroids less its mean, times their counts' roots."""
    sums, own = classes.sums, classes.centroids(host)
    spread = (sums.means[own] - classes.means[host]) @ metric.whitening
    return spread * np.sqrt(sums.counts[own, None])


def turned_means(classes: Classes, metric: Metric) -> np.ndarray:
    """Return the whitened means [capacity, dim], each child's turned about its host's.

    Children differ along the ways in which their host's photos do, while noise lies everywhere. So
    it turns towards the spread of the host's centroids: further the more of it is noise, and the
    more centroids there are to go by.
    """
    means = metric.means.copy()
    for host, children in classes.children(classes.is_plain):
        spread = centroid_spread(classes, metric, host)
        if (count := len(spread)) < 2:
            continue
        offsets = means[children] - means[host]
        pull = offsets @ spread.T @ spread * (count - 1) / (np.sum(spread**2) + 1e-12)
        noisiness = metric.noise / classes.counts[children, None] / metric.signal
        turning = CONSTANTS.turning * min(count / CONSTANTS.most_centroids, 1)
        turned = offsets + turning * noisiness * pull
        lengths = np.linalg.norm(offsets, axis=1, keepdims=True)
        means[children] = means[host] + lengths * host_unit(turned)
    return means


def _nearest_mixture(points: np.ndarray) -> np.ndarray:
    """Return the weights [k], which add up to 1, of the mixture of points [k, dim] nearest zero."""
    from scipy.optimize import nnls

    # The last row asks for a sum of 1. The solution falls short of that only by a factor.
    rows = np.r_[points.T, np.ones((1, len(points)))]
    weights = nnls(rows, np.r_[np.zeros(points.shape[1]), 1], maxiter=30 * len(points))[0]
    return weights / weights.sum()
