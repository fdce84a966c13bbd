"""Groups of unlabelled photos that show nothing known.

One photo says little about whether it is of a known class, since a sibling is about as near. So
all photos are clustered first, and then each cluster's mean is held against the known classes.
"""

import warnings
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from knowe_jax.heads.tree.classes import Classes
from knowe_jax.heads.tree.constants import CONSTANTS
from knowe_jax.heads.tree.metric import fit_metric
from knowe_jax.heads.tree.naming import Naming, fit_naming
from knowe_jax.heads.tree.sums import Sums
from knowe_jax.numerics import host_unit, rows_by_value
from knowe_jax.runtime.progress import Progress

FEWEST = 5  # In a group.
# Squared distances, in variances within a class, beyond what few photos explain.
KNOWN_GROUP = 0.25
KNOWN_PHOTO = 1.6
SAME_GROUP = 0.25
LOOSEST = 4.0  # A cluster that spreads more shows several things.

_COPIES = 0.02  # A distance that rounding alone can make.
_AT_ONCE = 3000  # Photos whose pairs are all compared.
_MOST_MERGED = 3000


class Cluster(NamedTuple):
    """`rows` has the most typical first. `spread` is their mean squared distance from `mean`."""

    rows: np.ndarray
    mean: np.ndarray
    spread: float

    @classmethod
    def of(cls, rows: np.ndarray, points: np.ndarray) -> "Cluster":
        mean = points[rows].mean(0)
        squares = np.sum((points[rows] - mean) ** 2, 1)
        return cls(rows[np.argsort(squares, kind="stable")], mean, squares.sum() / (len(rows) - 1))


def find_groups(features: np.ndarray, sums: Sums) -> tuple[list[np.ndarray], np.ndarray]:
    """Return the rows of each group in features [n, dim], the best first, and which are known."""
    classes = Classes.of(sums)
    naming, scale = sums.texts and fit_naming(classes, sums.texts), _in_variances(classes, features)
    centre = host_unit(features[:: 1 + len(features) // _AT_ONCE]).mean(0)
    taught, noises = (sums.means - centre) @ scale, 1 / sums.counts
    points = np.empty(features.shape, np.float32)
    apart, fits = np.empty((2, len(features)))
    for start in range(0, len(features), _AT_ONCE):
        own = slice(start, start + _AT_ONCE)
        units = host_unit(features[own])
        points[own] = (units - centre) @ scale
        apart[own] = np.min(_squares(points[own], taught) - noises, 1, initial=np.inf)
        fits[own] = _best_fits(units, naming)

    is_known, new = fits > 0, []
    for cluster in _clusters_twice(points, (apart < KNOWN_PHOTO) | is_known):
        nearest = np.min(_squares(cluster.mean[None], taught) - noises, initial=np.inf)
        is_near = nearest - cluster.spread / len(cluster.rows) < KNOWN_GROUP
        is_known[cluster.rows] = is_old = is_near or np.median(fits[cluster.rows]) > 0
        new += [] if is_old else [cluster]
    groups = _regrouped(_merged(new, points), points, np.where(is_known, -np.inf, apart))
    is_known |= apart < KNOWN_PHOTO
    for group in groups:
        is_known[group.rows] = False
    # Copies of one photo are no tighter than a class can be.
    ranked = sorted(groups, key=lambda x: -len(x.rows) / max(x.spread, SAME_GROUP))
    return [cluster.rows for cluster in ranked], is_known


def _in_variances(classes: Classes, features: np.ndarray) -> np.ndarray:
    """Return [dim, dim]: the model's metric, in which a photo is about 1 from its class's mean."""
    if classes.freedom < 1:  # The pile must then show how much a class varies.
        sample = host_unit(features[:: 1 + len(features) // _AT_ONCE])
        nearest = np.sort(_squares(sample, sample))[:, min(FEWEST - 1, len(sample) - 1)]
        return np.eye(features.shape[1], dtype=np.float32) / np.float32(
            np.sqrt(np.median(nearest) / 2 + 1e-6)
        )
    metric = fit_metric(classes)
    return metric.whitening / np.float32(np.sqrt(metric.noise + 1e-9))


def _best_fits(units: np.ndarray, naming: Naming | None) -> np.ndarray:
    """Return [n]: how much better than usual each photo fits a class that has only a name."""
    if naming is None:
        return np.full(len(units), -np.inf)
    chosen = naming.is_name_only
    offsets = naming.familiar_offsets[chosen] - CONSTANTS.name_slack
    return np.max(units @ naming.vectors[chosen].T + offsets, 1, initial=-np.inf)


def _clusters_twice(points: np.ndarray, is_near_known: np.ndarray) -> Iterator[Cluster]:
    """A few photos each of known classes can hide a cluster, so look again without them."""
    is_left = ~is_near_known
    for cluster in _clusters(points, np.arange(len(points))):
        is_left[cluster.rows] = False
        yield cluster
    if is_near_known.any():
        yield from _clusters(points, np.flatnonzero(is_left))


def _clusters(points: np.ndarray, chosen: np.ndarray) -> Iterator[Cluster]:
    from sklearn.cluster import HDBSCAN

    clustering = HDBSCAN(
        FEWEST, 2, metric="precomputed", cluster_selection_method="leaf", copy=False
    )
    with Progress("Grouping", len(chosen), "photos") as progress:
        for rows in _parts(points, chosen):
            if len(rows) >= FEWEST:
                distances = np.sqrt(_squares(points[rows], points[rows]), dtype=float)
                # A rising floor lets copies join one by one. Ties would split them at random.
                np.maximum(distances, np.linspace(_COPIES, 2 * _COPIES, len(rows)), out=distances)
                # HDBSCAN finds nothing in a pile of one thing, unless there is something else.
                distances = _with_far_cluster(np.maximum(distances, distances.T))
                labels = clustering.fit_predict(distances)[: len(rows)]
                found = (
                    Cluster.of(rows[x], points)
                    for k, x in rows_by_value(labels).items()
                    if k >= 0 and len(x) >= FEWEST
                )
                yield from (cluster for cluster in found if cluster.spread < LOOSEST)
            progress.advance(len(rows))


def _with_far_cluster(distances: np.ndarray) -> np.ndarray:
    count = len(distances)
    padded = np.pad(distances, (0, FEWEST), constant_values=2 * distances.max() + 2)
    padded[count:, count:] = 1
    np.fill_diagonal(padded, 0)
    return padded


def _parts(points: np.ndarray, chosen: np.ndarray) -> Iterator[np.ndarray]:
    """Split by k-means until each part is small, so that time grows with the photos alone."""
    from sklearn.cluster import KMeans

    waiting = [chosen]
    while waiting:
        if len(rows := waiting.pop()) <= _AT_ONCE:
            yield rows
            continue
        sample = points[rows[:: 1 + len(rows) // _AT_ONCE]]
        with warnings.catch_warnings(action="ignore"):  # It doubts copies of one photo.
            one, other = KMeans(2, n_init=1, random_state=0).fit(sample).cluster_centers_
        along = np.concatenate([points[x] @ (other - one) for x in np.array_split(rows, 64)])
        sides = along > (other @ other - one @ one) / 2
        if sides.all() or not sides.any():
            sides = np.arange(len(rows)) % 2
        waiting += [rows[own] for own in rows_by_value(sides.astype(int)).values()]


def _merged(clusters: list[Cluster], points: np.ndarray) -> list[Cluster]:
    """Join clusters of one thing, such as its photos on two shelves."""
    from sklearn.cluster import AgglomerativeClustering

    if len(clusters) < 2:
        return clusters
    clusters = sorted(clusters, key=lambda x: -len(x.rows))
    large, means = clusters[:_MOST_MERGED], np.stack([x.mean for x in clusters[:_MOST_MERGED]])
    noises = np.array([x.spread / len(x.rows) for x in large])
    apart = np.maximum(_squares(means, means) - noises - noises[:, None], 0)
    joining = AgglomerativeClustering(
        None, metric="precomputed", linkage="average", distance_threshold=SAME_GROUP
    )
    members = rows_by_value(joining.fit_predict(apart)).values()
    joined = [Cluster.of(np.concatenate([large[i].rows for i in own]), points) for own in members]
    return joined + clusters[_MOST_MERGED:]


def _regrouped(groups: list[Cluster], points: np.ndarray, apart: np.ndarray) -> list[Cluster]:
    """Each photo joins the nearest group, if that is near enough, and nearer than it is `apart` [n]
    from the known classes. HDBSCAN keeps only a group's core, and may put known strays into it."""
    if not groups:
        return groups
    means, owners = np.stack([x.mean for x in groups]), np.full(len(points), -1)
    noises = np.array([x.spread / len(x.rows) for x in groups])
    for start in range(0, len(points), _AT_ONCE):
        part = slice(start, start + _AT_ONCE)
        squares = _squares(points[part], means) - noises
        is_near = squares.min(1) < np.minimum(apart[part], LOOSEST)
        owners[part] = np.where(is_near, squares.argmin(1), -1)
    for place, group in enumerate(groups):
        count = len(group.rows)
        # A member is held against the mean of the others.
        own = np.sum((points[group.rows] - group.mean) ** 2, 1) * (count / (count - 1)) ** 2
        is_stray = apart[group.rows] < np.minimum(own - group.spread / (count - 1), KNOWN_PHOTO)
        owners[group.rows] = np.where(is_stray, -1, place)
    members = rows_by_value(owners).items()
    return [Cluster.of(rows, points) for k, rows in members if k >= 0 and len(rows) >= FEWEST]


def _squares(rows: np.ndarray, others: np.ndarray) -> np.ndarray:
    """Return the squared distances [n, k] between [n, dim] and [k, dim]."""
    return np.maximum(np.sum(rows**2, 1)[:, None] + np.sum(others**2, 1) - 2 * rows @ others.T, 0)
