"""What a classifier knows at one moment."""

import functools
from collections.abc import Collection
from dataclasses import dataclass, field
from typing import Self

import numpy as np

from knowe_jax.classifier.classes.names import Names
from knowe_jax.classifier.lessons.ledger import Ledger
from knowe_jax.data.photos.pictures.ranges import Range
from knowe_jax.data.photos.pictures.scales import EarlierRule, Scale
from knowe_jax.storage.arrays import Arrays, below
from knowe_jax.storage.files import digest
from knowe_jax.taxonomy import Label

UNCOUNTED = -1  # Format 1 did not keep each class's number of photos.


@dataclass(frozen=True, eq=False)
class Snapshot:
    """Attributes:
    columns: the class in each column of the head, or `None` where it is free.
    photos: [capacity], how many photos had that very class for their label.
    leaves: the head's state, as named arrays.
    scale: what deep pictures are converted by, once it has been taught any.
    objects: the arrays of `Scenes`, if it has been taught boxes.
    """

    columns: tuple[Label | None, ...]
    photos: np.ndarray
    ledger: Ledger
    leaves: Arrays
    scale: Scale | None = None
    objects: Arrays = field(default_factory=dict)

    @classmethod
    def empty(cls) -> Self:
        return cls((), np.zeros(0, int), Ledger.empty(), {})

    @classmethod
    def of(cls, columns: tuple[Label | None, ...], arrays: Arrays) -> Self:
        """The inverse of `arrays`. Formats before 4 have no ledger."""
        ledger = Ledger(**fields) if (fields := below("ledger/", arrays)) else Ledger.empty()
        state, objects = below("state/", arrays), below("objects/", arrays)
        return cls(columns, arrays["photos"], ledger, state, _scale_in(arrays), objects)

    @property
    def boxed_photos(self) -> int:
        return len(np.unique(self.objects.get("photos", ())))

    def arrays(self) -> Arrays:
        return (
            {"photos": self.photos}
            | {f"ledger/{name}": array for name, array in self.ledger._asdict().items()}
            | {f"state/{name}": leaf for name, leaf in self.leaves.items()}
            | {f"objects/{name}": array for name, array in self.objects.items()}
            | scale_arrays(self.scale)
        )

    @functools.cached_property
    def column_of(self) -> dict[Label, int]:
        return {label: column for column, label in enumerate(self.columns) if label is not None}

    @functools.cached_property
    def names(self) -> Names:
        return Names(self.column_of)

    @functools.cached_property
    def named(self) -> frozenset[Label]:
        """The classes whose names were read."""
        is_read = np.flatnonzero(self.leaves.get("texts.vectors", np.zeros((0, 0))).any(1))
        return frozenset(label for column in is_read if (label := self.columns[column]))

    @property
    def unlisted_photos(self) -> np.ndarray:
        """[capacity]: each class's photos from before the ledger."""
        return self.photos - self.ledger.counts(len(self.columns))

    @functools.cached_property
    def digest(self) -> str:
        arrays = self.arrays()
        return digest(self.columns, *(arrays[name] for name in sorted(arrays)))

    def photo_counts(self) -> dict[Label, int | None]:
        counts = {
            label: int(self.photos[self.column_of[label]]) for label in sorted(self.column_of)
        }
        return {label: None if count == UNCOUNTED else count for label, count in counts.items()}


def scale_arrays(scale: Scale | None) -> Arrays:
    if isinstance(scale, Range):
        return {"range": np.array([scale.black, scale.white], float)}
    return {"earlier_rule": np.array([scale.format])} if scale else {}


def _scale_in(arrays: Arrays) -> Scale | None:
    if "range" in arrays:
        return Range(*arrays["range"].tolist())
    return EarlierRule(*arrays["earlier_rule"].tolist()) if "earlier_rule" in arrays else None


def class_counts(classes: Collection[tuple[str, ...]]) -> str:
    coarse = sum(len(lineage) == 1 for lineage in classes)
    return f"{coarse} coarse and {len(classes) - coarse} fine classes"
