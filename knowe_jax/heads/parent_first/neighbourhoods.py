"""Where in its parent an image lies, by the small clusters that are nearest to it.

Clusters that share images tend to show the same child. So a child is known by the region around its
shots, which the parent's own images mark out, and not only by their direction.
"""

import jax
import jax.numpy as jnp
import numpy as np
from flax import struct

from knowe_jax.heads.parent_first.children import Children
from knowe_jax.heads.parent_first.clusters import cluster
from knowe_jax.heads.parent_first.families import ParentSpreads
from knowe_jax.numerics import Array, bucket, host_unit, pad_rows, unit

_NEAR = 1.4  # Standard deviations above an image's mean cosine with its parent's clusters.
RANK = 16
_REACH = 0.4  # The projection that a cosine of 1 between two places is worth.
_FEWEST_IMAGES = 100  # Fewer mark out no regions.
_HALF_WEIGHT = 1000  # The images of a parent whose neighbourhoods have half their full say.


@struct.dataclass
class Neighbourhoods:
    """Attributes:
    centroids: [parents, k, axes], of length 1 along the parent's axes. Unused rows are zero.
    regions, centres: [parents, k, rank] and [parents, rank]. An image's *place* is the mean region
        of its near clusters, less the centre.
    weights: [parents], from 0 to 1.
    """

    centroids: Array
    regions: Array
    centres: Array
    weights: Array

    def places(self, coordinates: jax.Array) -> jax.Array:
        """Map `ParentSpreads.coordinates` [n, parents, axes] to unit vectors [n, parents, rank]."""
        shares = jax.vmap(_shares, (1, 0))(coordinates, self.centroids)
        return unit(jnp.einsum("pnk,pkr->npr", shares, self.regions) - self.centres)

    def blended(self, projections: jax.Array, places: jax.Array, children: Children) -> jax.Array:
        """Mix projections [n, capacity] with how near the places lie to each child's."""
        assert children.place is not None
        weights = jnp.asarray(self.weights)[children.host]
        cosines = jnp.sum(places[:, children.host] * children.place, 2)
        return (1 - weights) * projections + weights * _REACH * cosines


def empty_neighbourhoods(parents: int, axes: int, clusters: int) -> Neighbourhoods:
    shapes = (clusters, max(axes, 1)), (clusters, RANK), (RANK,), ()
    return Neighbourhoods(*(np.zeros((parents, *shape), np.float32) for shape in shapes))


def fit_neighbourhoods(
    whitened: np.ndarray, labels: np.ndarray, families: ParentSpreads, clusters: int
) -> Neighbourhoods:
    """Fit to features [n, dim] of the columns [n], with at most `clusters` in each."""
    fitted = empty_neighbourhoods(len(families.axes), families.axes.shape[1], clusters)
    random = np.random.default_rng(0)
    for parent in np.flatnonzero(np.bincount(labels) >= _FEWEST_IMAGES):
        offsets = host_unit(whitened[labels == parent] - families.means[parent])
        axes = host_unit(np.asarray(families.axes[parent]))
        points = host_unit((offsets - families.mean_offsets[parent]) @ axes.T)
        centroids = pad_rows(cluster(points, clusters, random), clusters)
        # All parents pad their rows alike, so that `_shares` is compiled seldom.
        padded = pad_rows(points, bucket(len(points)))
        shares = np.asarray(_shares(padded, centroids))[: len(points)]
        usual = shares.mean(0) + 1e-6
        spread = (shares - usual) / np.sqrt(usual)
        # The main ways in which clusters occur together, each weighted by its variance.
        values, vectors = np.linalg.eigh(spread.T @ spread / len(spread))
        regions = pad_rows((vectors * values).T[::-1][:RANK], RANK).T / np.sqrt(usual)[:, None]
        fitted.centroids[parent], fitted.regions[parent] = centroids, regions
        fitted.centres[parent] = usual @ regions
        fitted.weights[parent] = centroids.any() * len(points) / (len(points) + _HALF_WEIGHT)
    return fitted


@jax.jit
def _shares(points: Array, centroids: Array) -> jax.Array:
    """Share each of points [n, axes] among its near centroids [k, axes], giving [n, k]."""
    is_used = jnp.any(centroids != 0, 1)
    cosines, count = points @ centroids.T, jnp.maximum(is_used.sum(), 1)
    mean = cosines.sum(1, keepdims=True) / count
    variance = jnp.maximum(jnp.sum(cosines**2, 1, keepdims=True) / count - mean**2, 0)
    nearness = (jnp.maximum(cosines - mean - _NEAR * jnp.sqrt(variance), 0) + 1e-9) * is_used
    return nearness / jnp.maximum(nearness.sum(1, keepdims=True), 1e-30)
