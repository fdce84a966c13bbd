"""What a classifier knows at one moment."""

import functools
from collections.abc import Collection
from dataclasses import dataclass

import numpy as np

from knowe_jax.classifier.names import Names
from knowe_jax.storage.arrays import Arrays
from knowe_jax.storage.files import digest
from knowe_jax.taxonomy import Label

UNCOUNTED = -1  # Format 1 did not keep each class's number of photos.


@dataclass(frozen=True)
class Change:
    """One entry of a classifier's history.

    `action` is new, fit, teach, move or forget, and `time` is UTC. The `classes` of a move are the
    old path and the new one.
    """

    action: str
    classes: tuple[str, ...]
    photos: int
    time: str


@dataclass(frozen=True, eq=False)
class Snapshot:
    """Attributes:
    columns: the class in each column of the head, or `None` where it is free.
    photos: [capacity], how many photos had that very class for their label.
    leaves: the head's state, as named arrays.
    """

    columns: tuple[Label | None, ...]
    photos: np.ndarray
    leaves: Arrays
    history: tuple[Change, ...]

    @functools.cached_property
    def column_of(self) -> dict[Label, int]:
        return {label: column for column, label in enumerate(self.columns) if label is not None}

    @functools.cached_property
    def names(self) -> Names:
        return Names(self.column_of)

    @functools.cached_property
    def revision(self) -> str:
        arrays = (self.leaves[name] for name in sorted(self.leaves))
        return digest(self.columns, repr(self.history), *arrays)

    def photo_counts(self) -> dict[Label, int | None]:
        counts = {
            label: int(self.photos[self.column_of[label]]) for label in sorted(self.column_of)
        }
        return {label: None if count == UNCOUNTED else count for label, count in counts.items()}


def class_counts(classes: Collection[tuple[str, ...]]) -> str:
    coarse = sum(len(lineage) == 1 for lineage in classes)
    return f"{coarse} coarse and {len(classes) - coarse} fine classes"
