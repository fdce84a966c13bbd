"""From one class's photos to a few centroids. The order of the photos does not matter."""

from typing import NamedTuple

import numpy as np

from knowe_jax.heads.tree.constants import CONSTANTS

# Pairs are compared within a block only, so that time grows with the photos and not their square.
_BLOCK = 1024


class Grouped(NamedTuple):
    """Attributes:
    counts, means: [k] and [k, dim], the centroids.
    residuals: [n, dim], each point's offset from its centroid, times the root of its weight.
    """

    counts: np.ndarray
    means: np.ndarray
    residuals: np.ndarray


def sorting_keys(features: np.ndarray) -> np.ndarray:
    """Return [n]: each row's direction along one fixed axis. Sorting by it puts copies together."""
    axis = np.sin(np.arange(1, features.shape[1] + 1, dtype=np.float32) ** 2)
    lengths = np.sqrt(np.einsum("nd,nd->n", features, features))
    return np.einsum("nd,d->n", features, axis) / np.maximum(lengths, 1e-12)


def spaced_rows(means: np.ndarray, rows: np.ndarray, most: int = 128) -> np.ndarray:
    """Return a sample of `rows` of means [k, dim] that does not depend on their order."""
    ordered = rows[np.argsort(sorting_keys(means)[rows], kind="stable")]
    return ordered[:: -(-len(rows) // most)]


def blocks(rows: np.ndarray) -> list[np.ndarray]:
    return np.array_split(rows, -(-len(rows) // _BLOCK))


def photo_weights(points: np.ndarray, reach: float) -> np.ndarray:
    """Return [n] for unit rows [n, dim]. Photos within a cosine distance `reach` share a count."""
    points = points.astype(float)
    likeness = np.maximum(1 - (1 - points @ points.T) / reach, 0)
    np.fill_diagonal(likeness, 1)
    return 1 / np.minimum(likeness, 1).sum(1)


def grouped(points: np.ndarray, weights: np.ndarray) -> Grouped:
    """Cluster photos or centroids [n, dim] by Ward's method, refined by k-means."""
    wanted = min(
        CONSTANTS.most_centroids,
        int(weights.sum() / CONSTANTS.photos_per_centroid + 1e-3),
        len(points),
    )
    groups = _ward(points, wanted) if wanted > 1 else np.zeros(len(points), int)
    counts, means = _centroids(points, weights, groups)
    for _ in range(4 * (wanted > 1)):
        means = means[_are_large(counts)]
        nearest = np.argmax(points @ means.T - np.sum(means**2, 1) / 2, axis=1)
        groups = np.unique(nearest, return_inverse=True)[1]
        counts, means = _centroids(points, weights, groups)
    residuals = (points - means[groups]) * np.sqrt(weights, dtype=np.float32)[:, None]
    return Grouped(counts, means, residuals)


def centroids_without(
    counts: np.ndarray, means: np.ndarray, points: np.ndarray, weights: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Take photos [n, dim] out of the nearest of one class's centroids, [k] and [k, dim].

    A centroid that is left too small joins its neighbour, as do those that few photos cannot fill.
    """
    nearest = np.argmax(points @ means.T - np.sum(means**2, 1) / 2, axis=1)
    shares = (nearest == np.arange(len(counts))[:, None]) * weights.astype(float)
    left, totals = counts - shares.sum(1), counts[:, None] * means.astype(float) - shares @ points
    wanted = max(int(left.sum() / CONSTANTS.photos_per_centroid + 1e-3), 1)
    while len(left) > wanted or (len(left) > 1 and not _are_large(left).all()):
        small, kept = left.argmin(), np.arange(len(left)) != left.argmin()
        other = np.where(kept, np.sum((means - means[small]) ** 2, 1), np.inf).argmin()
        left[other] += left[small]
        totals[other] += totals[small]
        left, totals, means = left[kept], totals[kept], means[kept]
    kept = left > 1e-4  # Rounding can leave less.
    return left[kept].astype(np.float32), (totals[kept] / left[kept, None]).astype(np.float32)


def _are_large(counts: np.ndarray) -> np.ndarray:
    return counts >= CONSTANTS.fewest_photos - 1e-3


def _centroids(
    points: np.ndarray, weights: np.ndarray, groups: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    counts = np.bincount(groups, weights)
    shares = (groups == np.arange(len(counts))[:, None]) * weights / counts[:, None]
    return counts.astype(np.float32), shares.astype(np.float32) @ points


def _ward(points: np.ndarray, count: int) -> np.ndarray:
    from scipy.cluster.hierarchy import fcluster, linkage
    from scipy.spatial.distance import squareform

    centred = points - points.mean(0)
    products = centred @ centred.T  # Much faster than the distances that `linkage` would compute.
    squares = products.diagonal()[:, None] + products.diagonal() - 2 * products
    distances = np.sqrt(np.maximum(squareform(squares, checks=False), 0))
    return fcluster(linkage(distances, "ward"), count, "maxclust") - 1
