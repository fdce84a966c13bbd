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
    axes, root: [dim, rank] and [rank, dim], with `root.T @ root` the scatter.
    is_real: [rank], near 1 for the axes that the scatter has, and near 0 for rounding's.
    """

    centre: np.ndarray
    whitening: np.ndarray
    means: np.ndarray
    noise: float
    signal: float
    lift: float
    axes: np.ndarray
    root: np.ndarray
    is_real: np.ndarray

    def lengths(self, squares: np.ndarray, counts: np.ndarray) -> np.ndarray:
        """The lengths that means of `counts` photos would have without their noise.

        Dividing by these is Spearman's correction for attenuation. It lets a class of one photo
        compete fairly with one of many.
        """
        noise = CONSTANTS.attenuation * self.noise / counts
        return np.sqrt(squares * self.signal / (self.signal + noise) + self.lift)


def fit_metric(classes: Classes) -> Metric:
    from scipy.linalg import cholesky, eigh, lapack

    has_photos, freedom, scatter = classes.has_photos, classes.freedom, classes.scatter()
    centre = classes.means[has_photos].mean(0)
    offsets = (classes.means - centre) * has_photos[:, None]
    between, within = np.einsum("kd,kd->d", offsets, offsets), np.maximum(scatter.diagonal(), 0)
    if (between + within).sum() < 1e-9:  # One photo has no scale but its length.
        between = np.full_like(between, CONSTANTS.lift / len(between))
    shaped = _shapedness(scatter, freedom)
    # Half way to standardised features, which suits more encoders than either end.
    scale = ((between + within) / np.mean(between + within) + CONSTANTS.least_variance) ** (
        -shaped * CONSTANTS.standardising / 2
    )
    variance = (within + between / has_photos.sum()) @ scale**2 / (freedom + 1)
    ridge = np.float32(CONSTANTS.ridge * variance)

    # Forgetting is not exact, and may leave the scatter with directions below zero.
    values, axes = eigh(scatter * scale * scale[:, None] / ridge, driver="evd")
    is_kept = (values > 1e-4) & (freedom > 1e-3)  # Few photos have few directions.
    values, axes = values[is_kept], axes[:, is_kept]
    is_real = values**2 / (values**2 + 1e-4)  # Rounding leaves traces in every other direction.
    root = (axes * np.sqrt(values * is_real * ridge)).T / scale
    values, ridge = values * shaped, ridge / shaped
    # A lone photo has no scatter. Part of its offset is noise, so that joins the ridge instead.
    lone = offsets[classes.is_lone] * scale
    rows = np.r_[
        (axes * np.sqrt(values)).T,
        lone * (CONSTANTS.lone_ridge / variance) ** 0.5,
        classes.impure.vectors * scale * (CONSTANTS.host_scatter / ridge) ** 0.5,
    ].astype(float)
    inverse = lapack.dtrtri(cholesky(rows.T @ rows + np.eye(len(scale))))[0]
    whitening = (scale[:, None] * inverse / np.sqrt(ridge)).astype(np.float32)

    # The photos that shaped the metric are damped more than new ones, by their mean leverage.
    damped = root @ whitening
    own = np.sum(damped**2) / max(freedom, 1)
    # Burst shots count as few photos, and yet share the leverage out among all their directions.
    leverage = min(own, np.sum((damped @ damped.T) ** 2) / (np.sum(damped**2) + 1e-12), 0.999)
    means, noise = offsets @ whitening, float(own / (1 - leverage))
    squares = np.einsum("kd,kd->k", means, means)[has_photos]
    signal = max(
        np.mean(squares - noise / classes.counts[has_photos]),
        CONSTANTS.least_signal * squares.mean(),
    )
    lift = CONSTANTS.lift * (float(signal) + noise or 1 / CONSTANTS.ridge)
    signal = max(float(signal), 1e-9)
    return Metric(centre, whitening, means, noise, signal, lift, axes, root, is_real)


def _shapedness(scatter: np.ndarray, freedom: float) -> np.float32:
    """1, or near 0 if the scatter [dim, dim] could have come from a sphere.

    Whitening by such a scatter only adds its noise. `sphere` is the shrinkage of Chen, Wiesel,
    Eldar and Hero (2010). It is near 1 for a sphere, and mostly under 0.7 for photos' features.
    """
    dim, square, squares = len(scatter), float(scatter.trace()) ** 2, float(np.sum(scatter**2))
    excess = (freedom + 1 - 2 / dim) * (squares - square / dim)
    sphere = ((1 - 2 / dim) * squares + square) / excess if freedom > 1e-3 and excess > 0 else 0
    return np.float32(
        np.clip((1 - sphere) / CONSTANTS.sphere_margin, CONSTANTS.least_shaped, 1) ** 2
    )
