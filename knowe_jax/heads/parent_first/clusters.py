"""Small clusters of one parent's images, which stand for them once they are gone."""

import numpy as np

from knowe_jax.numerics import host_unit

_ROWS_PER_CENTROID = 6
_SMALLEST_CLUSTER = 3  # The mean of fewer would be close to storing an image's features.


def cluster(points: np.ndarray, most: int, random: np.random.Generator) -> np.ndarray:
    """Spherical k-means on [n, dim]. Clusters that become too small are dissolved."""
    centroids = points[
        random.permutation(len(points))[: min(most, len(points) // _ROWS_PER_CENTROID)]
    ]
    for _ in range(8 if len(centroids) else 0):
        members = np.eye(len(centroids), dtype=np.float32)[(points @ centroids.T).argmax(1)]
        centroids = host_unit(members.T @ points)[members.sum(0) >= _SMALLEST_CLUSTER]
    return centroids
