"""The way from one packed state to another, which keeps only what differs."""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from knowe_jax.classifier.store.packing import Packed
from knowe_jax.taxonomy import Label


class Patch(NamedTuple):
    """A wanted array, as runs of rows taken from a given array and then from `rows`.

    Attributes:
        runs: [k, 2], each a start and a length. Without any, `rows` is the whole array.
    """

    runs: np.ndarray
    rows: np.ndarray

    @classmethod
    def between(cls, wanted: np.ndarray, given: np.ndarray) -> Self:
        same_rows = wanted.shape[1:] == given.shape[1:] and wanted.dtype == given.dtype
        if not (same_rows and wanted.ndim and wanted.size and given.size):
            return cls(np.zeros((0, 2), np.int64), wanted)
        if wanted.tobytes() == given[: len(wanted)].tobytes():
            return cls(np.array([[0, len(wanted)]]), wanted[:0])
        old, new = _bytes_by_row(wanted), _bytes_by_row(given)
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
        is_smaller = runs.nbytes + len(old[0]) * len(own) < wanted.nbytes
        return cls(runs, wanted[own]) if is_smaller else cls(runs[:0], wanted)

    def applied_to(self, given: np.ndarray) -> np.ndarray:
        if not len(self.runs):
            return self.rows
        rows = np.concatenate([given, self.rows])
        return np.concatenate([rows[start : start + length] for start, length in self.runs])


@dataclass(frozen=True, eq=False)
class Difference:
    """Attributes:
    columns: those that hold another class, or none.
    """

    capacity: int
    columns: dict[int, Label | None]
    patches: dict[str, Patch]

    @classmethod
    def between(cls, wanted: Packed, given: Packed) -> Self:
        pairs = enumerate(zip(wanted.columns, _padded(given, len(wanted.columns)), strict=True))
        arrays = given.arrays
        return cls(
            len(wanted.columns),
            {column: own for column, (own, other) in pairs if own != other},
            {x: Patch.between(y, arrays.get(x, np.empty(0))) for x, y in wanted.arrays.items()},
        )

    def applied_to(self, given: Packed) -> Packed:
        arrays, columns = given.arrays, enumerate(_padded(given, self.capacity))
        return Packed(
            tuple(self.columns.get(column, label) for column, label in columns),
            {x: patch.applied_to(arrays.get(x, np.empty(0))) for x, patch in self.patches.items()},
        )


def _padded(packed: Packed, capacity: int) -> tuple[Label | None, ...]:
    return (packed.columns + (None,) * capacity)[:capacity]


def _bytes_by_row(array: np.ndarray) -> list[bytes]:
    content, size = array.tobytes(), array.nbytes // len(array)
    return [content[start : start + size] for start in range(0, len(content), size)]
