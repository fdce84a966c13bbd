"""What is derived from the sums to answer with. `docs/reproducing/tree.md` has the equations."""

import jax
import numpy as np
from flax import struct

from knowe_jax.heads.head import NO_PARENT
from knowe_jax.heads.tree.classes import Classes
from knowe_jax.heads.tree.metric import USUAL_DIRECTIONS, fit_metric
from knowe_jax.heads.tree.sums import Sums
from knowe_jax.heads.tree.untaught import estimate_untaught
from knowe_jax.numerics import MASKED, Array, bucket, host_unit, pad_rows, rows_by_value

SHARPNESS = 31.0  # Log odds for each unit of log distance, between classes of many photos.
TRUSTED_PHOTOS = 10.0  # Classes of so many photos get half of that.
CENTROID_PRIOR = 4.0  # A centroid is drawn towards its class's mean with the weight of so many.
NOISE_REMOVED = 0.9  # Of what few photos add to distances: all would favour the least known class.
TILT = 10.0  # The weight of a parent's main axes, for a child of one photo.
FAMILIAR = 0.65  # The share of a member's expected correlation below which a photo is unfamiliar.


@struct.dataclass
class Scorer:
    """All vectors are whitened. A family is a parent's children; family 0 is the top level.

    Attributes:
        centre, whitening: [dim] and [dim, dim], from a unit feature to a whitened one.
        variance: of a whitened photo around its class's true mean, times `NOISE_REMOVED`.
        points, offsets, log_shares, owners: for each centroid, its place [dim], what is added to
            squared distances from it, its share of its class's photos, and its column.
        likenesses: [centroids, dim], whose product with a feature is 1 where it turns familiar.
        depths, families: for each column, 0 if it is unknown, and the family that it is in.
        heads: for each column, the family of its children, or 0.
        own_weights, below_weights: [capacity], the logs of the shares of a branch's photos that
            are its own and its children's.
        tilts, tilt_offsets: [capacity, dim] and [capacity], each child's linear correction.
        middles, middle_offsets: for each family, its parent's branch mean and what is added.
        log_sizes: for each family, of its members if its parent has photos, and else 0. Such a
            parent weighs as one class, and another as all its children.
        sharpness, chance, log_count: for each family, with the estimate of its untaught members.
    """

    centre: Array
    whitening: Array
    variance: Array
    points: Array
    offsets: Array
    log_shares: Array
    owners: Array
    likenesses: Array
    depths: Array
    families: Array
    heads: Array
    own_weights: Array
    below_weights: Array
    tilts: Array
    tilt_offsets: Array
    middles: Array
    middle_offsets: Array
    log_sizes: Array
    sharpness: Array
    chance: Array
    log_count: Array
    levels: int = struct.field(pytree_node=False)


def derive_scorer(sums: Sums) -> Scorer:
    classes, owners, counts = Classes.of(sums), sums.owners, sums.counts
    metric, raw_variance = fit_metric(classes), classes.within_variance()
    variance = NOISE_REMOVED * raw_variance * metric.damping
    centre = counts @ sums.means / counts.sum()
    # The ratio of two distances is surer the more directions it is summed over.
    sureness = np.sqrt(metric.directions / USUAL_DIRECTIONS)

    trust, own_counts = counts / (counts + CENTROID_PRIOR), classes.counts[owners]
    places = classes.means[owners] + trust[:, None] * (sums.means - classes.means[owners])
    # A mean of few photos is farther from a new one than the true mean is. That is taken off.
    noises = variance * (1 / own_counts + trust**2 * (1 / counts - 1 / own_counts))
    # An encoder whose features are never negative makes all photos alike, unless that is removed.
    shapes = host_unit((places - places.mean(1, keepdims=True)) @ metric.whitening)
    least = FAMILIAR * np.sqrt(max(1 - raw_variance, 0.01)) * own_counts / (own_counts + 0.5)

    parents = np.array([x for x in classes.children if x != NO_PARENT], int)
    heads = np.zeros(len(sums.parents), np.int32)
    heads[parents] = 1 + np.arange(len(parents))
    sizes = np.array([len(classes.children[x]) if classes.counts[x] else 1 for x in parents])
    own_share = classes.counts / np.maximum(classes.branch_counts, 1e-9)
    tilts, tilt_offsets = _tilts(classes, centre, metric.whitening, variance)
    untaught = estimate_untaught(classes, raw_variance, metric.directions)
    middles = (classes.branch_means[parents] - centre) @ metric.whitening

    def by_centroid(values: np.ndarray, padding: float = 0) -> np.ndarray:
        padded = pad_rows(values, bucket(len(owners)))
        return np.concatenate([values, padded[len(owners) :] + padding])

    def by_family(values: np.ndarray) -> np.ndarray:
        return pad_rows(np.insert(values, 0, 0, axis=0), bucket(1 + len(parents)))

    scorer = Scorer(
        centre=centre,
        whitening=metric.whitening,
        variance=np.array(variance, np.float32),
        points=by_centroid((places - centre) @ metric.whitening),
        offsets=by_centroid(-noises),
        log_shares=by_centroid(np.log(counts / own_counts), MASKED),
        owners=by_centroid(owners),
        likenesses=by_centroid(shapes / least[:, None].astype(np.float32)),
        depths=classes.depths,
        families=np.where(sums.parents == NO_PARENT, 0, heads[sums.parents]),
        heads=heads,
        own_weights=_log(own_share),
        below_weights=_log((1 - own_share) * (heads > 0)),
        tilts=tilts,
        tilt_offsets=tilt_offsets,
        middles=by_family(middles),
        middle_offsets=by_family(-variance / classes.branch_counts[parents]),
        log_sizes=by_family(np.log(sizes)),
        sharpness=pad_rows(SHARPNESS * sureness * _reliability(classes), bucket(1 + len(parents))),
        chance=by_family(untaught.chance[parents]),
        log_count=by_family(untaught.log_count[parents]),
        levels=int(classes.depths.max()),
    )
    return jax.device_put(scorer)


def _tilts(
    classes: Classes, centre: np.ndarray, whitening: np.ndarray, variance: float
) -> tuple[np.ndarray, np.ndarray]:
    """Correct the children of a parent that has photos, by what those show.

    Siblings differ along the axes on which its centroids spread, while the noise of a few photos
    is everywhere. And they lie about equally far from it, so as much of the difference between
    those distances as noise could explain is removed.
    """
    sums, rows = classes.sums, rows_by_value(classes.sums.owners)
    tilts, offsets = np.zeros_like(classes.means), np.zeros(len(classes.means))
    for parent in rows.keys() & classes.children.keys():
        children, own = classes.children[parent], rows[parent]
        middle, counts = classes.branch_means[parent], classes.branch_counts[children]
        steps = (classes.branch_means[children] - middle) @ whitening
        lengths = np.sum(steps**2, 1) - variance / counts
        offsets[children] = np.clip(lengths - lengths.mean(), -variance / counts, variance / counts)
        if len(own) > 1:
            axes = (sums.means[own] - classes.means[parent]) * np.sqrt(sums.counts[own])[:, None]
            axes = axes @ whitening
            axes /= np.sqrt(np.linalg.norm(axes @ axes.T)) + 1e-12
            pulls = TILT / counts[:, None] * (steps @ axes.T @ axes)
            tilts[children] = 2 * pulls
            offsets[children] -= np.sum(pulls * (steps + 2 * (middle - centre) @ whitening), 1)
    return tilts, offsets


def _reliability(classes: Classes) -> np.ndarray:
    """Return [families]: how well, from 0 to 1, the members of each are known on average."""
    known = classes.counts / (classes.counts + TRUSTED_PHOTOS)
    for parent in sorted(classes.children.keys() - {NO_PARENT}, key=lambda x: -classes.depths[x]):
        known[parent] = max(known[parent], known[classes.children[parent]].mean())
    return np.array([known[children].mean() for children in classes.children.values()])


def _log(values: np.ndarray) -> np.ndarray:
    return np.where(values > 0, np.log(np.maximum(values, 1e-30)), MASKED)
