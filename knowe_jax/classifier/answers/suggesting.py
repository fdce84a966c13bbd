"""Which photos of a pile to label next: those that stand for most of what is not yet taught."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from knowe_jax.classifier.embedding.batch import Batch
from knowe_jax.classifier.embedding.embedder import Embedder, warn_of_faults
from knowe_jax.classifier.sample import Sample
from knowe_jax.classifier.store.contents import Contents
from knowe_jax.errors import InputError
from knowe_jax.numerics import host_unit

MOST_SUGGESTIONS = 1000

_MOST_COMPARED = 3000  # Photos, evenly from the pile.


@dataclass(frozen=True)
class Suggestion:
    """A photo's place among the given images, and its file."""

    row: int
    path: Path | None


def suggested(
    samples: Sequence[Sample], count: int, contents: Contents, embedder: Embedder
) -> list[Suggestion]:
    contents.choice.require_tree("choose photos to label")
    if not 1 <= count <= MOST_SUGGESTIONS:
        raise InputError(f"Ask for 1 to {MOST_SUGGESTIONS:,} photos, not {count}.")
    state, samples = contents.state, samples[:: -(-len(samples) // _MOST_COMPARED)]
    batch = embedder.embedded(Batch.of(samples, state, decides_range=True), skip_unreadable=True)
    warn_of_faults(batch)
    batch = batch.take(np.sort(np.unique(batch.photos, return_index=True)[1]))  # Without copies.
    taught = np.r_[state.ledger.photos, np.array([*state.scenes.photos], np.uint64)]
    points, is_taught = host_unit(batch.features), np.isin(batch.photos, taught)
    rest = batch.take(np.flatnonzero(~is_taught)).samples
    rows = covering(points[~is_taught], np.r_[state.sums.means, points[is_taught]], count)
    return [Suggestion(rest[row].number, rest[row].path) for row in rows]


def covering(points: np.ndarray, centres: np.ndarray, count: int) -> list[int]:
    """Return rows of points [n, dim] of length 1. Each, as a further centre, most lowers the sum of
    the squared distances to the nearest of centres [k, dim]. That is greedy facility location.

    >>> points = np.array([[1, 0], [0.6, 0.8], [0, 1], [-0.6, 0.8]])
    >>> covering(points, points[:1], 1)
    [2]
    """
    nearest = (1 + (centres**2).sum(1) - 2 * points @ centres.T).min(1, initial=4)
    squares, rows = 2 - 2 * points @ points.T, list[int]()
    for _ in range(min(count, len(points))):
        gains = np.maximum(nearest - squares, 0).sum(1)
        gains[rows] = -1
        rows.append(int(gains.argmax()))
        nearest = np.minimum(nearest, squares[rows[-1]])
    return rows
