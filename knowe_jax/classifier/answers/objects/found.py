"""What `find` returns."""

import collections
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from knowe_jax.classifier.answers.prediction import Prediction


@dataclass(frozen=True)
class Found(Prediction):
    """An object, and the prediction for its crop.

    Attributes:
        box: left, top, right and bottom, in pixels of the upright photo.
        objectness: from 0 to 1, how much it is like the taught boxes, or else like the words.
    """

    box: tuple[int, int, int, int] = (0, 0, 0, 0)
    objectness: float = 0.0


@dataclass(frozen=True)
class Sighting:
    """The objects of one photo, or of a video's frame, the surest first. `size` is upright."""

    path: Path | None
    seconds: float | None
    size: tuple[int, int]
    objects: tuple[Found, ...]

    @property
    def counts(self) -> dict[tuple[str, ...], int]:
        """How many there are of each lineage. The unfamiliar ones come last, under `()`."""
        return counts_of(self.objects)


def counted_as(found: Found) -> tuple[str, ...]:
    return () if found.unfamiliar else found.lineage


def counts_of(objects: Iterable[Found]) -> dict[tuple[str, ...], int]:
    counts = collections.Counter(map(counted_as, objects))
    return {x: counts[x] for x in sorted(counts, key=lambda lineage: (not lineage, lineage))}


@dataclass(frozen=True)
class ObjectScores:
    """In percent.

    Attributes:
        average_precision: of all candidates, whatever their classes.
        precision, recall, f1: of the objects that `find` gives, whatever their classes.
        f1_with_class: the same, where a hit also needs the right class.
    """

    photos: int
    boxes: int
    found: int
    average_precision: float
    precision: float
    recall: float
    f1: float
    f1_with_class: float
