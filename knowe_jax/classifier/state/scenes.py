"""The boxed photos that a model was taught, as digests and corners, and the finder's sums.

The photos whose objects are all of one class are summed apart, so that they leave with it. Taking
only a class's objects out of the sums would turn all that is like them into background.
"""

import functools
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import NamedTuple, Self, TypeVar

import numpy as np

from knowe_jax.data.photos.boxes import Corners
from knowe_jax.detection.sums import Marks
from knowe_jax.detection.tiles import Size
from knowe_jax.errors import InputError
from knowe_jax.taxonomy import Label

NO_CROP = 0
COMMON = Label()  # The sums of the photos that are not apart.
FORGOTTEN = Label()  # The label of a box that format 4 kept after its class had gone.
NO_ZOOM = 0  # That of a photo which, as in format 4, is in the sums of the proposals alone.
# What names an object by its patches: a sum of outer products, and each class's count and sum.
SQUARES, TOTALS = "squares", "totals"

Key = TypeVar("Key")
Part = tuple[Label, str]  # Whose sums, and which.


class TaughtBox(NamedTuple):
    """`label` is `None` if it holds no object. `crop` is its digest in the ledger."""

    corners: Corners
    label: Label | None
    crop: int = NO_CROP


class Trial(NamedTuple):
    """How a photo fared at the time of its lesson.

    Attributes:
        is_held_out: it is not, if no other photo had objects.
        tally: that of `held_out`.
        named: [4], how many of its boxes were named without it, and how many of those rightly by
            their crops, and by their patches at each of the two zooms.
    """

    is_held_out: bool
    tally: np.ndarray
    named: np.ndarray


class Scene(NamedTuple):
    """One boxed photo.

    Attributes:
        file, size: the digest of its file, and its upright width and height.
        common, apart: how many times it can be taken out of the common sums, and out of its
            class's. After pooling, that may be more than once.
        zoom: it is in the sums at this zoom, and at half of it.
    """

    file: int
    size: Size
    boxes: tuple[TaughtBox, ...]
    common: float = 1.0
    apart: float = 0.0
    zoom: int = NO_ZOOM
    trial: Trial | None = None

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
    def drawn(self) -> set[tuple[Corners, Label | None]]:
        return {(box.corners, box.label) for box in self.boxes}

    @property
    def emptiness(self) -> TaughtBox:
        """The box that says that the photo shows no object."""
        return TaughtBox((0, 0, *self.size), None)

    @property
    def marks(self) -> Marks:
        """In shares of its sides."""
        shares = self.corners / np.tile(self.size, 2)
        return Marks(shares[self.is_object], shares[~self.is_object], self.emptiness in self.boxes)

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
    sums: float32, those of `detection.sums` and of naming, by class or as `COMMON`.
    """

    photos: Mapping[int, Scene] = field(default_factory=dict)
    sums: Mapping[Part, np.ndarray] = field(default_factory=dict)

    @functools.cached_property
    def by_file(self) -> dict[int, int]:
        """The digest of each photo, by that of its file."""
        return {scene.file: photo for photo, scene in self.photos.items()}

    @functools.cached_property
    def labels(self) -> set[Label]:
        return {label for scene in self.photos.values() for label in scene.labels}

    @functools.cached_property
    def total(self) -> dict[str, np.ndarray]:
        """Each kind of sums, over all photos."""
        return summed((name, x) for (_, name), x in self.sums.items() if name != TOTALS)

    @functools.cached_property
    def from_earlier_release(self) -> int:
        """How many photos lack the sums of their patches. While any does, none are used."""
        return sum(scene.zoom == NO_ZOOM for scene in self.photos.values())

    def relative_corners(self, without: int | None = None) -> np.ndarray:
        """Return the objects [n, 4], in shares of their photos' sides, but for one photo's."""
        own = [scene.marks.objects for photo, scene in self.photos.items() if photo != without]
        return np.concatenate([np.zeros((0, 4)), *own])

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
                photos[photo] = scene._replace(boxes=boxes, common=0.0, trial=None)
        used, keys = {x for y in photos.values() for x in y.weights}, {**becomes, COMMON: COMMON}
        boxed = {x for scene in photos.values() for x in scene.labels}
        sums = (
            ((keys[owner], name), x)
            for (owner, name), x in self.sums.items()
            if keys.get(owner) in (boxed if name == TOTALS else used)
        )
        return type(self)(photos, summed(sums))

    def without(self, labels: Iterable[Label]) -> Self:
        return self.relabelled({x: x for x in self.labels - {*labels}})

    def pooled(self, other: Self) -> Self:
        """A shared photo cannot be subtracted, so it counts twice unless one side has all."""
        shared = {
            x: (self.photos[x], other.photos[x]) for x in self.photos.keys() & other.photos.keys()
        }
        if count := sum(ours.drawn != theirs.drawn for ours, theirs in shared.values()):
            raise InputError(
                f"The two models have other boxes in {count} of the same photos. Nothing was "
                "changed. Take those photos back from one with `forget --photos`, and pool again."
            )
        if len(shared) in (len(self.photos), len(other.photos)):
            return self if len(shared) == len(other.photos) else other
        if any(ours.zoom != theirs.zoom for ours, theirs in shared.values()):
            raise InputError(
                "The two models learned the boxes of the same photos in different ways. Nothing "
                "was changed. Take them back from one with `forget --photos`, and pool again."
            )
        twice = {
            photo: ours._replace(
                common=ours.common + theirs.common, apart=ours.apart + theirs.apart
            )
            for photo, (ours, theirs) in shared.items()
        }
        return self.plus(replace(other, photos={**other.photos, **twice}))


def summed(parts: Iterable[tuple[Key, np.ndarray]]) -> dict[Key, np.ndarray]:
    totals: dict[Key, np.ndarray] = {}
    for key, sums in parts:
        totals[key] = totals[key] + sums if key in totals else sums
    return totals
