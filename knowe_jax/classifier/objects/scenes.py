"""The boxed photos that a model was taught, as digests and boxes."""

from dataclasses import dataclass, fields
from typing import Self

import numpy as np

from knowe_jax.errors import InputError
from knowe_jax.numerics import rows_by_value
from knowe_jax.storage.arrays import Arrays

NO_OBJECT = 0  # In place of a crop's digest.


@dataclass(frozen=True, eq=False)
class Scenes:
    """One row for each box.

    Attributes:
        photos, files: [n] uint64, the digests of its photo's pixels and of its file.
        sizes: [n, 2] int32, that photo's width and height.
        boxes: [n, 4] int32.
        crops: [n] uint64, its digest in the ledger, or `NO_OBJECT` where it marks a false find.
        weights: [n] float32, how many times `sums` holds its photo.
        sums: float32, those of `objectness`.
    """

    photos: np.ndarray
    files: np.ndarray
    sizes: np.ndarray
    boxes: np.ndarray
    crops: np.ndarray
    weights: np.ndarray
    sums: np.ndarray

    @classmethod
    def of(cls, arrays: Arrays) -> Self:
        return cls(**arrays) if arrays else cls.of_photo(0, 0, (0, 0), np.zeros((0, 4)), [], 0)

    @classmethod
    def of_photo(
        cls,
        photo: int,
        file: int,
        size: tuple[int, int],
        boxes: np.ndarray,
        crops: list[int],
        sums: np.ndarray | int,
    ) -> Self:
        count = len(boxes)
        return cls(
            np.full(count, photo, np.uint64),
            np.full(count, file, np.uint64),
            np.tile(np.array(size, np.int32), (count, 1)),
            boxes.astype(np.int32),
            np.array(crops, np.uint64),
            np.ones(count, np.float32),
            np.asarray(sums, np.float32),
        )

    def arrays(self) -> Arrays:
        return dict(vars(self)) if len(self.photos) else {}

    @property
    def is_object(self) -> np.ndarray:
        return self.crops != NO_OBJECT

    def take(self, rows: np.ndarray, sums: np.ndarray | int = 0) -> Self:
        """Return these rows, with other `sums`."""
        *columns, _ = vars(self).values()
        return type(self)(*(x[rows] for x in columns), np.asarray(sums, np.float32))  # type: ignore[call-arg]

    def plus(self, *others: Self) -> Self:
        parts, names = (self, *others), [x.name for x in fields(self)][:-1]
        columns = {name: np.concatenate([getattr(x, name) for x in parts]) for name in names}
        return type(self)(**columns, sums=np.asarray(sum(x.sums for x in parts), np.float32))

    def pooled(self, other: Self) -> Self:
        """A shared photo cannot be subtracted, so it counts twice unless one side has all."""
        ours, theirs = self._boxes_by_photo(), other._boxes_by_photo()
        if count := sum(ours[x] != theirs[x] for x in ours.keys() & theirs.keys()):
            raise InputError(
                f"The two models have other boxes in {count} of the same photos. Nothing was "
                "changed. Take those photos back from one with `forget --photos`, and pool again."
            )
        if theirs.keys() <= ours.keys() or ours.keys() <= theirs.keys():
            return self if theirs.keys() <= ours.keys() else other
        both = self.plus(other.take(~np.isin(other.photos, self.photos), other.sums))
        added = dict(zip(other.photos.tolist(), other.weights.tolist(), strict=True))
        both.weights[: len(self.photos)] += [added.get(x, 0) for x in self.photos.tolist()]
        return both

    def _boxes_by_photo(self) -> dict[int, set[tuple[int, ...]]]:
        marked = np.c_[self.boxes, self.is_object]
        return {x: {*map(tuple, marked[y].tolist())} for x, y in rows_by_value(self.photos).items()}
