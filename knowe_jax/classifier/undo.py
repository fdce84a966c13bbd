"""The way back from a snapshot to the one before, which keeps only what differs."""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from knowe_jax.classifier.snapshot import Snapshot
from knowe_jax.taxonomy import Label

UNDO_DEPTH = 10


class Patch(NamedTuple):
    """An earlier array, as runs of rows taken from the later array and then from `rows`.

    Attributes:
        runs: [k, 2], each a start and a length. Without any, `rows` is the whole array.
    """

    runs: np.ndarray
    rows: np.ndarray

    @classmethod
    def between(cls, earlier: np.ndarray, later: np.ndarray) -> Self:
        same_rows = earlier.shape[1:] == later.shape[1:] and earlier.dtype == later.dtype
        if not (same_rows and earlier.ndim and earlier.size and later.size):
            return cls(np.zeros((0, 2), np.int64), earlier)
        old, new = _bytes_by_row(earlier), _bytes_by_row(later)
        place_of = {row: place for place, row in reversed(list(enumerate(new)))}
        places, own = [-1], list[int]()
        for number, row in enumerate(old):
            place = places[-1] + 1  # Of equal rows, the one that continues a run is best.
            if place >= len(new) or new[place] != row:
                place = place_of.get(row, len(new) + len(own))
                own += [number] * (place >= len(new))
            places.append(place)
        starts = np.flatnonzero(np.diff(places[1:], prepend=-2) != 1)
        runs = np.stack([np.array(places[1:])[starts], np.diff(starts, append=len(old))], axis=1)
        return cls(runs, earlier[own])

    def applied_to(self, later: np.ndarray) -> np.ndarray:
        if not len(self.runs):
            return self.rows
        rows = np.concatenate([later, self.rows])
        return np.concatenate([rows[start : start + length] for start, length in self.runs])


@dataclass(frozen=True, eq=False)
class StepBack:
    """Attributes:
    columns: those that held another class, or none.
    """

    capacity: int
    columns: dict[int, Label | None]
    photos: Patch
    leaves: dict[str, Patch]

    @classmethod
    def between(cls, earlier: Snapshot, later: Snapshot) -> Self:
        pairs = enumerate(zip(earlier.columns, later.columns, strict=False))
        return cls(
            len(earlier.columns),
            {column: old for column, (old, new) in pairs if old != new},
            Patch.between(earlier.photos, later.photos),
            {
                name: Patch.between(leaf, later.leaves.get(name, np.empty(0)))
                for name, leaf in earlier.leaves.items()
            },
        )

    def applied_to(self, later: Snapshot) -> Snapshot:
        return Snapshot(
            tuple(self.columns.get(i, later.columns[i]) for i in range(self.capacity)),
            self.photos.applied_to(later.photos),
            {
                name: patch.applied_to(later.leaves.get(name, np.empty(0)))
                for name, patch in self.leaves.items()
            },
            later.history[:-1],
        )


def _bytes_by_row(array: np.ndarray) -> list[bytes]:
    content, size = array.tobytes(), array.nbytes // len(array)
    return [content[start : start + size] for start in range(0, len(content), size)]
