"""What `find` returns."""

import collections
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path

from knowe_jax.classifier.answers.prediction import Prediction


@dataclass(frozen=True)
class Found(Prediction):
    """A detected object, with all the attributes of a `Prediction` for it.

    Attributes:
        box: left, top, right and bottom, in pixels of the upright photo.
        objectness: the detection score, or for an anomaly its anomaly score, from 0 to 1.
        image_number: the index of its photo or frame among those that were given, from 0.
    """

    box: tuple[int, int, int, int] = (0, 0, 0, 0)
    objectness: float = 0.0
    image_number: int = field(default=0, kw_only=True, compare=False)


@dataclass(frozen=True)
class Marked:
    """A taught box. Without a `lineage` it holds no object."""

    box: tuple[int, int, int, int]
    lineage: tuple[str, ...] | None


@dataclass(frozen=True)
class Sighting:
    """All detections in one photo or video frame.

    Attributes:
        size: the width and height of the upright photo.
        objects: the most confident first, and then any anomalies.
        warning: set if the detector is known to miss many objects, or has not been measured.
        departure: the photo's highest anomaly score, if its product has normal photos. By default,
            a part passes if this is under 0.5.
        marked: the boxes that this photo was taught with, if any.
    """

    path: Path | None
    seconds: float | None
    size: tuple[int, int]
    objects: tuple[Found, ...]
    warning: str | None = None
    departure: float | None = None
    marked: tuple[Marked, ...] = ()

    @property
    def counts(self) -> dict[tuple[str, ...], int]:
        """The number of objects of each lineage. Unfamiliar ones come last, under `()`."""
        return counts_of(self.objects)


def counted_as(answer: Prediction) -> tuple[str, ...]:
    return () if answer.unfamiliar else answer.lineage


def unfamiliar_last(lineages: Iterable[tuple[str, ...]]) -> list[tuple[str, ...]]:
    return sorted(lineages, key=lambda lineage: (not lineage, lineage))


def counts_of(objects: Iterable[Found]) -> dict[tuple[str, ...], int]:
    counts = collections.Counter(map(counted_as, objects))
    return {x: counts[x] for x in unfamiliar_last(counts)}


@dataclass(frozen=True)
class BoxMistake:
    """`kind` is `missed`, `false` or `misnamed`. `box` is the found one, unless it was missed."""

    kind: str
    path: str
    box: tuple[int, int, int, int]
    truth: str | None
    predicted: str | None
    objectness: float | None


@dataclass(frozen=True)
class ObjectScores:
    """In percent.

    Attributes:
        average_precision: of all candidates, whatever their classes, at an IoU of 0.5.
        precision, recall, f1: of the objects that `find` gives, whatever their classes.
        f1_with_class: the same, where a hit also needs the right class.
        average_precision_50_95: the mean of the first over IoUs from 0.5 to 0.95.
        empty_photos: those of `photos` that are labelled as showing nothing.
    """

    photos: int
    boxes: int
    found: int
    average_precision: float
    precision: float
    recall: float
    f1: float
    f1_with_class: float
    average_precision_50_95: float
    empty_photos: int
    mistakes: tuple[BoxMistake, ...]


@dataclass(frozen=True)
class FlawMistake:
    """`kind` is `missed` or `false`. `strength` is that of the photo's greatest departure."""

    kind: str
    path: str
    label: str
    strength: float


@dataclass(frozen=True)
class FlawScores:
    """A photo is marked if anything in it departs from the normal ones.

    Attributes:
        good, flawed: how many were scored, beside the `taught` ones that were left out.
        auroc: from 0 to 1, how often a flawed photo departs more than a good one.
        caught, false_alarms: the percentages of flawed and of good photos that are marked.
        marked: for each label, how many of its photos are, and how many it has.
    """

    good: int
    flawed: int
    taught: int
    auroc: float | None
    caught: float | None
    false_alarms: float | None
    marked: dict[str, tuple[int, int]] = field(hash=False)
    mistakes: tuple[FlawMistake, ...]
