"""The distance between features: it counts little in the directions in which a class varies."""

from typing import NamedTuple

import numpy as np

from knowe_jax.heads.tree.classes import Classes

# The scatter is shrunk towards a sphere by RIDGE + PRIOR_PHOTOS / photos of its mean variance.
RIDGE = 0.15
PRIOR_PHOTOS = 300.0
# A parent's centroids differ in part as its children do, so only this share of that is noise.
PARENT_NOISE = 0.4
USUAL_DIRECTIONS = 60.0

_USUAL_PHOTOS = 10  # What that guess counts for.


class Metric(NamedTuple):
    """Attributes:
    whitening: [dim, dim], which multiplies rows from the right.
    damping: the share of a new photo's variance within its class that is left after it.
    directions: in how many that variance effectively lies, before it.
    """

    whitening: np.ndarray
    damping: float
    directions: float


def fit_metric(classes: Classes) -> Metric:
    from scipy.linalg import cholesky, solve_triangular

    sums, dim = classes.sums, len(classes.sums.scatter)
    of_parents = classes.is_parent[sums.owners]
    weights = np.sqrt(sums.counts * np.where(of_parents, PARENT_NOISE, 1), dtype=np.float32)
    rows = np.bincount(sums.owners)[sums.owners] > 1
    offsets = (sums.means[rows] - classes.means[sums.owners[rows]]) * weights[rows, None]
    scatter = sums.scatter.astype(float) + offsets.T @ offsets
    freedom = classes.counts.sum() - classes.is_leaf.sum() - of_parents.sum()
    if freedom < 1e-3 or np.trace(scatter) < 1e-9:
        return Metric(np.eye(dim, dtype=np.float32), 1.0, USUAL_DIRECTIONS)
    values, axes = np.linalg.eigh(scatter)  # Forgetting is not exact, and may overdraw it.
    scatter = axes * np.maximum(values, 0) @ axes.T
    ridge = (RIDGE + PRIOR_PHOTOS / freedom) * np.trace(scatter) / dim
    whitening = solve_triangular(cholesky(scatter / ridge + np.eye(dim)), np.eye(dim))
    # The photos that shaped the whitening are damped more than new ones. Leaving each out in turn
    # would show that, and their mean leverage gives it in closed form.
    fitted = dim - np.sum(whitening**2)
    damping = ridge * fitted / np.trace(scatter) / max(1 - fitted / freedom, 1e-9)
    return Metric(whitening.astype(np.float32), min(damping, 1.0), _directions(scatter, freedom))


def _directions(scatter: np.ndarray, freedom: float) -> float:
    """The participation ratio, corrected for the few photos that it is measured on."""
    measured = np.sum(scatter**2) / np.trace(scatter) ** 2 - 1 / max(freedom, 1)
    total = freedom * max(measured, 1 / len(scatter)) + _USUAL_PHOTOS / USUAL_DIRECTIONS
    return float((freedom + _USUAL_PHOTOS) / total)
