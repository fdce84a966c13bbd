"""The space in which photos are compared: it shrinks the directions in which a class varies."""

from typing import NamedTuple

import numpy as np

from knowe_jax.heads.tree.classes import Classes
from knowe_jax.heads.tree.constants import CONSTANTS


class Metric(NamedTuple):
    """Attributes:
    centre, whitening: [dim] and [dim, dim], from a unit feature to a whitened one.
    means: [capacity, dim], those of the classes, whitened.
    noise, signal: the variance there of a new photo around its class, and of the true classes.
    lift: what is added to every product of two whitened features.
    root: [dim, dim], with `root.T @ root` the scatter.
    span: [dim, dim], which projects on the directions that the scatter has.
    """

    centre: np.ndarray
    whitening: np.ndarray
    means: np.ndarray
    noise: float
    signal: float
    lift: float
    root: np.ndarray
    span: np.ndarray

    def lengths(self, squares: np.ndarray, counts: np.ndarray) -> np.ndarray:
        """The lengths that means of `counts` photos would have without their noise.

        Dividing by these is Spearman's correction for attenuation. It lets a class of one photo
        compete fairly with one of many.
        """
        return np.sqrt(squares * self.signal / (self.signal + self.noise / counts) + self.lift)


def fit_metric(classes: Classes) -> Metric:
    from scipy.linalg import cholesky, eigh, lapack

    has_photos, freedom, scatter = classes.has_photos, classes.freedom, classes.scatter()
    centre = classes.means[has_photos].mean(0)
    offsets = (classes.means - centre) * has_photos[:, None]
    between, within = np.einsum("kd,kd->d", offsets, offsets), np.maximum(scatter.diagonal(), 0)
    if (between + within).sum() < 1e-9:  # One photo has no scale but its length.
        between = np.full_like(between, CONSTANTS.lift / len(between))
    # Half way to standardised features, which suits more encoders than either end.
    scale = ((between + within) / np.mean(between + within) + CONSTANTS.ridge) ** -0.25
    variance = (within + between / has_photos.sum()) @ scale**2 / (freedom + 1)
    ridge = np.float32(CONSTANTS.ridge * variance)

    # Forgetting is not exact, and may leave the scatter with directions below zero.
    values, axes = eigh(scatter * scale * scale[:, None] / ridge, driver="evd")
    values = np.maximum(values, 0) * (freedom > 1e-3)
    # A lone photo has no scatter. Part of its offset is noise, so that joins the ridge instead.
    lone = offsets[classes.is_lone] * scale
    total = (axes * (values + 1)) @ axes.T + lone.T @ lone / variance
    inverse = lapack.dtrtri(cholesky(total.astype(float)))[0]
    whitening = (scale[:, None] * inverse / np.sqrt(ridge)).astype(np.float32)
    is_real = values**2 / (values**2 + 1e-4)  # Rounding leaves traces in every other direction.
    root = (axes * np.sqrt(values * is_real * ridge)) @ axes.T / scale
    span = (axes * is_real) @ axes.T

    # The photos that shaped the metric are damped more than new ones, by their mean leverage.
    leverage = min(np.sum((root @ whitening) ** 2) / max(freedom, 1), 0.999)
    means, noise = offsets @ whitening, float(leverage / (1 - leverage))
    squares = np.einsum("kd,kd->k", means, means)[has_photos]
    signal = max(
        np.mean(squares - noise / classes.counts[has_photos]), CONSTANTS.lift * squares.mean()
    )
    lift = CONSTANTS.lift * (float(signal) + noise or 1 / CONSTANTS.ridge)
    return Metric(centre, whitening, means, noise, max(float(signal), 1e-9), lift, root, span)
