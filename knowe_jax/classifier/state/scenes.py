"""The boxed photos that a model was taught, as digests and corners, and the finder's sums."""

import functools
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import NamedTuple, Self

import numpy as np

from knowe_jax.data.photos.crops import Corners
from knowe_jax.detection.objectness import without_share
from knowe_jax.detection.tiles import Size, tile_side, whole_area
from knowe_jax.errors import InputError
from knowe_jax.taxonomy import Label

NO_CROP = 0


class TaughtBox(NamedTuple):
    """`label` is `None` if it holds no object. `crop` is its digest in the ledger."""

    corners: Corners
    label: Label | None
    crop: int = NO_CROP


class Scene(NamedTuple):
    """One boxed photo.

    Attributes:
        file, size: the digest of its file, and its upright width and height.
        weight: how many times the sums hold it. After pooling, that may be more than once.
        share_weight: how many times the shares hold it. Those of format 4 are in none.
        first_tile: the side of its tiles, once a class has been forgotten and some boxes with it.
            What is no object in it can then no longer be told, and stays in the sums.
    """

    file: int
    size: Size
    boxes: tuple[TaughtBox, ...]
    weight: float = 1.0
    share_weight: float = 1.0
    first_tile: int | None = None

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
    def tile(self) -> int:
        """The side of the tiles in which it was learned, or 0."""
        if self.first_tile is not None:
            return self.first_tile
        return tile_side(self.corners[self.is_object], self.size, whole_area(self.size))


@dataclass(frozen=True, eq=False)
class Scenes:
    """Attributes:
    photos: by the digests of their pixels.
    sums: float32, those of `objectness`.
    shares: [dim + 1] each, what the objects of a class have added to the last row of `sums`.
    """

    photos: Mapping[int, Scene] = field(default_factory=dict)
    sums: np.ndarray = field(default_factory=lambda: np.zeros((), np.float32))
    shares: Mapping[Label, np.ndarray] = field(default_factory=dict)

    @functools.cached_property
    def by_file(self) -> dict[int, int]:
        """The digest of each photo, by that of its file."""
        return {scene.file: photo for photo, scene in self.photos.items()}

    @functools.cached_property
    def labels(self) -> set[Label]:
        return {label for scene in self.photos.values() for label in scene.labels}

    def relative_corners(self) -> np.ndarray:
        """Return the objects [n, 4], in shares of their photos' sides."""
        return np.concatenate(
            [x.corners[x.is_object] / np.tile(x.size, 2) for x in self.photos.values()]
        )

    def plus(self, other: Self) -> Self:
        """Of a photo that both have, the other's record is kept."""
        shares = summed([*self.shares.items(), *other.shares.items()])
        return type(self)({**self.photos, **other.photos}, self.sums + other.sums, shares)

    def relabelled(self, becomes: Mapping[Label, Label]) -> Self:
        """Give the objects new labels, and forget those of any other class with all their boxes."""
        if not self.labels & becomes.keys():
            return type(self)()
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
                photos[photo] = scene._replace(boxes=boxes, first_tile=scene.tile)
        shares = {label: share for label, share in self.shares.items() if label in self.labels}
        sums = functools.reduce(
            without_share, (y for x, y in shares.items() if x not in becomes), self.sums
        )
        return type(self)(
            photos, sums, summed((becomes[x], y) for x, y in shares.items() if x in becomes)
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
            photo: (theirs if ours.first_tile is None else ours)._replace(
                weight=ours.weight + theirs.weight,
                share_weight=ours.share_weight + theirs.share_weight,
            )
            for photo, (ours, theirs) in shared.items()
        }
        return self.plus(replace(other, photos={**other.photos, **twice}))


def summed(shares: Iterable[tuple[Label, np.ndarray]]) -> dict[Label, np.ndarray]:
    totals: dict[Label, np.ndarray] = {}
    for label, share in shares:
        totals[label] = totals[label] + share if label in totals else share
    return totals
