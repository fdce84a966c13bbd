"""Telling a host's children apart along its own axes, where it has many photos and they have few.

A child's few photos are noisy in every direction, while kinds differ along the few in which their
host's centroids lie. Measured in the host's own deviations, one scale suits every encoder.
"""

import numpy as np
from flax import struct

from knowe_jax.heads.tree.classes import Classes
from knowe_jax.heads.tree.constants import CONSTANTS
from knowe_jax.heads.tree.metric import Metric
from knowe_jax.heads.tree.parents import centroid_spread
from knowe_jax.numerics import Array


@struct.dataclass
class HostAxes:
    """A child's log odds against one untaught sibling are `slopes @ feature + biases`.

    Attributes:
        slopes, biases: [capacity, dim] and [capacity].
        weights: [capacity], the say of those odds beside the cosines'. Other classes have 0.
    """

    slopes: Array
    biases: Array
    weights: Array


def reliance_on_axes(classes: Classes, metric: Metric) -> np.ndarray:
    """Return [capacity], from 0 to 1: high for a host of many photos whose children are noisy."""
    reliance = np.zeros(len(classes.counts))
    full = CONSTANTS.photos_per_centroid * CONSTANTS.most_centroids
    for host, children in classes.children(classes.is_plain):
        size = np.interp(classes.counts[host] / full, (CONSTANTS.large_host, 1), (0, 1))
        noisiness = metric.noise / metric.signal * np.mean(1 / classes.counts[children])
        reliance[host] = size * min(noisiness, 1)
    return reliance


def fit_host_axes(classes: Classes, metric: Metric, reliance: np.ndarray) -> HostAxes | None:
    if not reliance.any():
        return None
    slopes = np.zeros_like(metric.means)
    biases, weights = np.zeros((2, len(slopes)))
    for host, children in classes.children(classes.is_plain & (reliance[classes.hosts] > 0)):
        spread = centroid_spread(classes, metric, host).astype(float)
        _, deviations, axes = np.linalg.svd(spread, full_matrices=False)
        offsets = (metric.means[children] - metric.means[host]) @ axes.T
        variances = deviations**2 / classes.counts[host] + 1e-12
        # Wiener's filter: the smaller an axis, the more of an offset along it is noise.
        ways = offsets * variances / (variances + CONSTANTS.axis_noise * variances.mean())
        ways /= np.sqrt(ways**2 @ variances + 1e-30)[:, None]
        # A kind that makes up most of its host lies near its mean. That mean counts for one photo.
        apart = np.sum(ways * offsets, 1) / (1 + 1 / classes.counts[children])
        even = CONSTANTS.axis_threshold * apart - CONSTANTS.axis_margin
        slopes[children] = CONSTANTS.axis_slope * ways @ axes @ metric.whitening.T
        biases[children] = -slopes[children] @ classes.means[host] - CONSTANTS.axis_slope * even
        weights[children] = CONSTANTS.axis_say * reliance[host]
    return HostAxes(slopes, biases, weights)
