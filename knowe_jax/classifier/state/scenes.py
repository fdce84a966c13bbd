"""The boxed photos that a model was taught, as digests and corners, and the finder's sums.

The photos whose objects are all of one class are summed apart, so that they leave with it. Taking
only a class's objects out of the sums would turn all that is like them into background.
"""

import functools
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import NamedTuple, Self

import numpy as np

from knowe_jax.data.photos.crops import Corners
from knowe_jax.detection.tiles import Size
from knowe_jax.errors import InputError
from knowe_jax.taxonomy import Label

NO_CROP = 0
COMMON = Label()  # The sums of the photos that are not apart.
FORGOTTEN = Label()  # The label of a box that format 4 kept after its class had gone.


class TaughtBox(NamedTuple):
    """`label` is `None` if it holds no object. `crop` is its digest in the ledger."""

    corners: Corners
    label: Label | None
    crop: int = NO_CROP


class Scene(NamedTuple):
    """One boxed photo.

    Attributes:
        file, size: the digest of its file, and its upright width and height.
        common, apart: how many times it can be taken out of the common sums, and out of its
            class's. After pooling, that may be more than once.
    """

    file: int
    size: Size
    boxes: tuple[TaughtBox, ...]
    common: float = 1.0
    apart: float = 0.0

    @property
    def corners(self) -> np.ndarray:
        """[boxes, 4]."""
        return np.array([box.corners for box in self.boxes], int).reshape(-1, 4)

    @property
    def is_object(self) -> np.ndarray:
        return np.array([box.label is not None for box in self.boxes], bool)

    @property
    def labels(self) -> list[Label]:
        """Of its objects."""
        return [box.label for box in self.boxes if box.label is not None]

    @property
    def marks(self) -> set[tuple[Corners, Label | None]]:
        return {(box.corners, box.label) for box in self.boxes}

    @property
    def weights(self) -> dict[Label, float]:
        """By the sums that hold it."""
        if not self.apart:
            return {COMMON: self.common}
        return {self.labels[0]: self.apart} | ({COMMON: self.common} if self.common else {})


@dataclass(frozen=True, eq=False)
class Scenes:
    """Attributes:
    photos: by the digests of their pixels.
    sums: float32, those of `objectness`, by class or as `COMMON`.
    """

    photos: Mapping[int, Scene] = field(default_factory=dict)
    sums: Mapping[Label, np.ndarray] = field(default_factory=dict)

    @functools.cached_property
    def by_file(self) -> dict[int, int]:
        """The digest of each photo, by that of its file."""
        return {scene.file: photo for photo, scene in self.photos.items()}

    @functools.cached_property
    def labels(self) -> set[Label]:
        return {label for scene in self.photos.values() for label in scene.labels}

    @property
    def total(self) -> np.ndarray:
        return np.sum([*self.sums.values()], 0)

    def relative_corners(self) -> np.ndarray:
        """Return the objects [n, 4], in shares of their photos' sides."""
        return np.concatenate(
            [x.corners[x.is_object] / np.tile(x.size, 2) for x in self.photos.values()]
        )

    def plus(self, other: Self) -> Self:
        """Of a photo that both have, the other's record is kept."""
        sums = summed([*self.sums.items(), *other.sums.items()])
        return type(self)({**self.photos, **other.photos}, sums)

    def relabelled(self, becomes: Mapping[Label, Label]) -> Self:
        """Give the objects new labels, and forget those of any other class with their boxes.

        A photo that keeps only some of its boxes can no longer be taken out of the common sums.
        Those go with the last of their photos.
        """
        photos = {}
        for photo, scene in self.photos.items():
            boxes = tuple(
                box if box.label is None else box._replace(label=becomes[box.label])
                for box in scene.boxes
                if box.label is None or box.label in becomes
            )
            if len(boxes) == len(scene.boxes):
                photos[photo] = scene._replace(boxes=boxes)
            elif any(box.label for box in boxes):
                photos[photo] = scene._replace(boxes=boxes, common=0.0)
        used, keys = (
            {x for scene in photos.values() for x in scene.weights},
            {**becomes, COMMON: COMMON},
        )
        return type(self)(
            photos, summed((keys[x], y) for x, y in self.sums.items() if keys.get(x) in used)
        )

    def without(self, labels: Iterable[Label]) -> Self:
        return self.relabelled({x: x for x in self.labels - {*labels}})

    def pooled(self, other: Self) -> Self:
        """A shared photo cannot be subtracted, so it counts twice unless one side has all."""
        shared = {
            x: (self.photos[x], other.photos[x]) for x in self.photos.keys() & other.photos.keys()
        }
        if count := sum(ours.marks != theirs.marks for ours, theirs in shared.values()):
            raise InputError(
                f"The two models have other boxes in {count} of the same photos. Nothing was "
                "changed. Take those photos back from one with `forget --photos`, and pool again."
            )
        if len(shared) in (len(self.photos), len(other.photos)):
            return self if len(shared) == len(other.photos) else other
        twice = {
            photo: ours._replace(
                common=ours.common + theirs.common, apart=ours.apart + theirs.apart
            )
            for photo, (ours, theirs) in shared.items()
        }
        return self.plus(replace(other, photos={**other.photos, **twice}))


def summed(parts: Iterable[tuple[Label, np.ndarray]]) -> dict[Label, np.ndarray]:
    totals: dict[Label, np.ndarray] = {}
    for label, sums in parts:
        totals[label] = totals[label] + sums if label in totals else sums
    return totals
