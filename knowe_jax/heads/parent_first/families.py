"""How each parent's images spread around it. That spread is where its children must lie."""

import jax
import jax.numpy as jnp
import numpy as np
from flax import struct

from knowe_jax.numerics import Array, host_unit, unit
from knowe_jax.runtime.parallel import side_by_side


@struct.dataclass
class ParentSpreads:
    """Statistics of *offsets*: the unit vectors from a parent's mean to its whitened features.

    Attributes:
        means: [parents, dim].
        mean_offsets: [parents, dim], which is taken off every offset.
        axes: [parents, rank, dim], the offsets' main axes, scaled by their deviations.
    """

    means: Array
    mean_offsets: Array
    axes: Array

    def offsets(self, whitened: jax.Array, parents: jax.Array) -> jax.Array:
        """Return [n, dim] for features [n, dim], each seen from its own parent [n]."""
        gaps = whitened - self.means[parents]
        # A parent's only image is at its mean, up to rounding, which is no direction.
        is_apart = jnp.sum(gaps**2, 1, keepdims=True) > 1e-10
        return unit(gaps) * is_apart - self.mean_offsets[parents]

    def projections(self, whitened: jax.Array, parents: Array, directions: Array) -> jax.Array:
        """Return [n, k]: each feature's offset from parents [k], along directions [k, dim]."""
        origin = self.means[0]  # Any point among the data keeps the squares below from cancelling.
        points, means = whitened - origin, self.means - origin
        squares = jnp.sum(points**2, 1, keepdims=True) - 2 * points @ means.T + jnp.sum(means**2, 1)
        along = points @ directions.T - jnp.sum(means[parents] * directions, 1)
        cosines = jnp.clip(along * jax.lax.rsqrt(jnp.maximum(squares, 1e-12))[:, parents], -1, 1)
        return cosines - jnp.sum(self.mean_offsets[parents] * directions, 1)

    def coordinates(self, whitened: jax.Array) -> jax.Array:
        """Return [n, parents, rank]: the direction of each feature's offset along each's axes."""
        parents, rank, dim = self.axes.shape
        owners, axes = np.repeat(np.arange(parents), rank), unit(self.axes).reshape(-1, dim)
        return unit(self.projections(whitened, owners, axes).reshape(-1, parents, rank))

    def along_axes(self, offset: jax.Array, parent: jax.Array) -> jax.Array:
        """Map [dim] to [rank], scaled so that the parent's own images have a mean square of one."""
        axes = self.axes[parent]
        return axes @ offset * jax.lax.rsqrt(jnp.sum(jnp.sum(axes**2, 1) ** 2) + 1e-24)

    def sharpened(self, mean: jax.Array, parent: jax.Array, gain: jax.Array) -> jax.Array:
        """Turn the mean offset [dim] of a few shots towards the axes along which its parent varies.

        Children differ mostly along those axes, while the noise of a few shots is everywhere. A
        direction that lies off them, as that of a child unseen in session 0 may, is left alone.
        """
        axes, direction = self.axes[parent], unit(mean)
        pull = (axes @ direction) @ axes
        usual = jnp.sqrt(jnp.sum(jnp.sum(axes**2, 1) ** 3))
        return unit(direction + gain * pull / jnp.maximum(jnp.linalg.norm(pull), usual + 1e-12))


def empty_families(dim: int, parents: int, rank: int) -> ParentSpreads:
    shapes = (parents, dim), (parents, dim), (parents, max(rank, 1), dim)
    return ParentSpreads(*(np.zeros(shape, np.float32) for shape in shapes))


def fit_families(
    whitened: np.ndarray, labels: np.ndarray, parents: int, rank: int
) -> ParentSpreads:
    families = empty_families(whitened.shape[1], parents, rank)

    def fit(parent: int) -> None:
        rows = whitened[labels == parent]
        families.means[parent] = rows.mean(0)
        offsets = host_unit(rows - families.means[parent])
        families.mean_offsets[parent] = offsets.mean(0)
        offsets = (offsets - offsets.mean(0)) / len(rows) ** 0.5
        # Keeping every axis of a small parent would amount to keeping its images.
        axes = _main_axes(offsets, min(rank, len(rows) // 2))
        families.axes[parent, : len(axes)] = axes

    side_by_side(fit, np.unique(labels))
    return families


def fit_whitening(features: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """Return [dim, dim]: the covariance within parents, plus its mean variance, to the power −½.

    That damps the few directions that vary most, and is sound with fewer rows than dimensions.
    """

    def scatter(parent: int) -> np.ndarray:
        rows = features[labels == parent]
        rows -= rows.mean(0)
        return rows.T @ rows

    variances, vectors = np.linalg.eigh(sum(map(scatter, np.unique(labels))) / len(features))
    ratios = np.maximum(variances, 0) / max(variances.mean(), 1e-12)
    return ((vectors / np.sqrt(ratios + 1)) @ vectors.T).astype(np.float32)


def _main_axes(rows: np.ndarray, count: int) -> np.ndarray:
    """Return the first right singular vectors times their values, by the smaller Gram matrix."""
    if len(rows) < rows.shape[1]:
        return np.linalg.eigh(rows @ rows.T)[1].T[::-1][:count] @ rows
    variances, vectors = np.linalg.eigh(rows.T @ rows)
    return (vectors * np.sqrt(np.maximum(variances, 0))).T[::-1][:count]
