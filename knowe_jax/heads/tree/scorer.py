"""What is derived from the sums to answer with. The package's docstring explains it."""

import jax
import numpy as np
from flax import struct

from knowe_jax.heads.tree.calibration import Calibration, calibrated
from knowe_jax.heads.tree.classes import Classes
from knowe_jax.heads.tree.constants import CONSTANTS
from knowe_jax.heads.tree.grouping import spaced_rows
from knowe_jax.heads.tree.host_axes import HostAxes, fit_host_axes, reliance_on_axes
from knowe_jax.heads.tree.metric import Metric, fit_metric
from knowe_jax.heads.tree.naming import Naming, fit_naming
from knowe_jax.heads.tree.parents import centroid_shares, turned_means, untaught_shares
from knowe_jax.heads.tree.sums import Sums
from knowe_jax.numerics import MASKED, Array, bucket, pad_rows
from knowe_jax.taxonomy import NO_PARENT

_NARROW = 64, 256


@struct.dataclass
class Prototypes:
    """Attributes:
    centre, whitening, lift: as in `Metric`.
    points, heights: [k, dim] and [k], each centroid's whitened mean and `lift`, over its length.
        The first `capacity` are each column's first centroid.
    lengths, squares: [k], those lengths, and the whitened means' own squared ones.
    reaches: [k], the greatest squared distance from each at which a photo is familiar.
    log_shares: [k], of its class's photos.
    owners: [k − capacity], the columns of the further centroids.
    """

    centre: Array
    whitening: Array
    lift: Array
    points: Array
    heights: Array
    lengths: Array
    squares: Array
    reaches: Array
    log_shares: Array
    owners: Array
    calibration: Calibration


@struct.dataclass
class Hosts:
    """A host is a class with photos of its own and other classes below.

    Attributes:
        columns: [h], of the hosts.
        is_host, is_hosted: [capacity], whether each class is one, and whether it is below one.
        homes: [capacity], its own place among the hosts, or else that of its nearest.
        is_nested, above: [h], whether each is below another, and the place of that.
        log_unknown: [h], the weight of a host's "kind unknown" against one child.
        log_sizes: [h], of how many children its own photos weigh as: at least those that it has.
    """

    columns: Array
    is_host: Array
    is_hosted: Array
    homes: Array
    is_nested: Array
    above: Array
    log_unknown: Array
    log_sizes: Array
    levels: int = struct.field(pytree_node=False)


@struct.dataclass
class Scorer:
    """Attributes:
    parents, is_answer: [capacity], as in `Sums`, and whether it has photos or only a name.
    """

    parents: Array
    is_answer: Array
    prototypes: Prototypes | None
    naming: Naming | None
    hosts: Hosts | None
    axes: HostAxes | None


def scorer_of(sums: Sums) -> Scorer:
    """A state never changes, so what is derived from it is kept beside its fields."""
    if "scorer" not in vars(sums):
        vars(sums)["scorer"] = derive_scorer(jax.device_get(sums))
    return vars(sums)["scorer"]


def derive_scorer(sums: Sums) -> Scorer:
    classes = Classes.of(sums)
    naming = sums.texts and fit_naming(classes, sums.texts)
    is_answer = classes.has_photos | (naming.is_name_only if naming else False)
    prototypes, axes, untaught = None, None, np.ones(len(sums.parents))
    if len(sums.owners):
        metric = fit_metric(classes)
        reliance = reliance_on_axes(classes, metric)
        prototypes = _prototypes(classes, metric, naming, CONSTANTS.untaught_focus * (1 - reliance))
        axes, untaught = fit_host_axes(classes, metric, reliance), untaught_shares(classes, metric)
    hosts = _hosts(classes, is_answer, untaught)
    scorer = Scorer(sums.parents, is_answer, prototypes, naming, hosts, axes)
    return jax.device_put(jax.tree.map(_narrowed, scorer))


def _prototypes(
    classes: Classes, metric: Metric, naming: Naming | None, focus: np.ndarray
) -> Prototypes:
    sums, capacity = classes.sums, len(classes.counts)
    calibration, totals = calibrated(classes, metric, naming), classes.counts[sums.owners]
    is_first = np.diff(sums.owners, prepend=-1) > 0
    extra = int((~is_first).sum())
    places = np.where(is_first, sums.owners, capacity + np.cumsum(~is_first) - 1)
    size = capacity + (extra and bucket(extra))

    # A centroid of few photos is drawn towards its class's mean, and so has less noise.
    trust = sums.counts / (sums.counts + CONSTANTS.centroid_prior)
    counts = 1 / (1 / totals + trust**2 * (1 / sums.counts - 1 / totals))
    points = turned_means(classes, metric)[sums.owners]
    parts = np.flatnonzero(sums.counts < totals)
    offsets = sums.means[parts] - classes.means[sums.owners[parts]]
    points[parts] += trust[parts, None] * offsets @ metric.whitening
    squares = np.einsum("kd,kd->k", points, points)
    lengths = metric.lengths(squares, counts)

    def placed(values: np.ndarray, padding: float = 0) -> np.ndarray:
        rows = np.full((size, *values.shape[1:]), padding, np.float32)
        rows[places] = values
        return rows

    return Prototypes(
        metric.centre,
        metric.whitening,
        np.array(metric.lift),
        placed(points / lengths[:, None]),
        placed(metric.lift / lengths),
        placed(lengths),
        placed(squares, -MASKED),
        placed(_reaches(metric, calibration, points, counts), 1),
        placed(np.log(centroid_shares(classes, metric, focus)), MASKED),
        pad_rows(sums.owners[~is_first], size - capacity),
        calibration,
    )


def _reaches(
    metric: Metric, calibration: Calibration, points: np.ndarray, counts: np.ndarray
) -> np.ndarray:
    """Return `Prototypes.reaches` for whitened centroids [k, dim] of `counts` [k] photos."""
    if calibration.measured:
        times = np.interp(points.shape[1], _NARROW, (CONSTANTS.narrow_farthest, CONSTANTS.farthest))
        return times * metric.noise * (1 + 1 / counts) + metric.lift
    # Photos that names vouch for may be a studio's, which are far from all others.
    if calibration.vouched or len(points) < 3 or points.shape[1] < _NARROW[1]:
        return np.full(len(points), -MASKED)
    sample = points[spaced_rows(points, np.arange(len(points)))]
    squares = np.sum(sample**2, 1)[:, None] + np.sum(points**2, 1) - 2 * sample @ points.T
    usual = np.median(np.partition(squares, 1)[:, 1])
    return np.full(len(points), CONSTANTS.lone_farthest * usual + metric.lift)


def _hosts(classes: Classes, is_answer: np.ndarray, untaught: np.ndarray) -> Hosts | None:
    hosts = np.where(is_answer, classes.hosts, NO_PARENT)
    depths, above = np.zeros(len(hosts), int), hosts
    while (above != NO_PARENT).any():
        depths += above != NO_PARENT
        above = np.where(above == NO_PARENT, NO_PARENT, hosts[above])
    if not depths.any():
        return None
    sizes = np.bincount(hosts[depths > 0], minlength=len(hosts))
    photographed = np.bincount(hosts[(depths > 0) & classes.has_photos], minlength=len(hosts))
    # Its photos cannot show whether children that have only a name are all there are.
    shown = photographed / np.maximum(sizes, 1)
    unknown = np.maximum(CONSTANTS.untaught_kinds * untaught * shown, CONSTANTS.least_unknown)
    # Its own photos weigh as the children that they would fill, and at least as those that it has.
    below = np.bincount(hosts[depths > 0], classes.counts[depths > 0], len(hosts))
    worth = CONSTANTS.host_worth * classes.counts * photographed / np.maximum(below, 1)
    columns, places = np.flatnonzero(sizes), np.maximum(np.cumsum(sizes > 0) - 1, 0)
    columns = pad_rows(columns, bucket(len(columns)))
    return Hosts(
        columns,
        sizes > 0,
        depths > 0,
        np.where(sizes > 0, places, places[hosts]),
        pad_rows(depths[sizes > 0] > 0, len(columns)),
        places[hosts[columns]],
        np.log(unknown)[columns],
        np.log(np.maximum(sizes + unknown, worth))[columns],
        int(depths.max()),
    )


def _narrowed(leaf: Array | float) -> np.ndarray:
    array = np.asarray(leaf)
    return array.astype(np.float32, copy=False) if array.dtype.kind == "f" else array
