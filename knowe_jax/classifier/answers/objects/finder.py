"""From photos to their named objects, whatever detects and names them. It needs no JAX."""

import itertools
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from PIL import Image

from knowe_jax.classifier.answers.answering import Answering, Scores
from knowe_jax.classifier.answers.objects.drawing import Album
from knowe_jax.classifier.answers.objects.found import Found, Marked, Sighting
from knowe_jax.classifier.answers.objects.inspector import Inspection, Inspector
from knowe_jax.classifier.answers.pictures.each import each_decoded
from knowe_jax.classifier.answers.prediction import Prediction, candidate
from knowe_jax.classifier.sample import Sample
from knowe_jax.data.photos.crops import cut_out
from knowe_jax.data.photos.pictures.decoding import Decoded
from knowe_jax.data.photos.pictures.scales import Scale
from knowe_jax.detection.boxes import Detections, are_part_and_whole, box_area, box_iou
from knowe_jax.detection.closer import Usual, searched
from knowe_jax.detection.metrics import IOUS
from knowe_jax.errors import InputError, UnreadablePhoto
from knowe_jax.taxonomy import Label

Detect = Callable[[Image.Image], Detections]


@dataclass(frozen=True, eq=False)
class Finder:
    """Attributes:
    detector: answers in the photo's pixels. A model of normal photos alone has none.
    by_crops, by_details: score objects, for `answering`. The second takes `Detections.details`.
    threshold: replaces the detector's own.
    warning: why what it does not find may be there all the same.
    usual_side: of a taught object, as a share of its photo's.
    recall: gives a photo's taught boxes. They replace what is found there, unless `by_words`.
    """

    detector: Detect | None
    by_crops: Callable[[Iterable[Image.Image]], Iterable[Scores]]
    by_details: Callable[[np.ndarray], Iterable[Scores]]
    answering: Answering
    scale: Scale | None
    threshold: float | None
    warning: str | None
    inspector: Inspector | None = None
    usual_side: float | None = None
    recall: Callable[[Sample, Decoded], tuple[Marked, ...]] = lambda *_: ()
    by_words: bool = False

    def __post_init__(self) -> None:
        if self.threshold is not None and not 0 <= self.threshold <= 1:
            raise InputError(f"The least objectness must be from 0 to 1, not {self.threshold}.")

    def detect(self, image: Image.Image) -> Detections:
        if self.detector is None:
            return Detections(np.zeros((0, 4)), np.zeros(0), 1)
        found = self.detector(image)
        found = found._replace(boxes=found.boxes.round())
        found = found.take(box_area(found.boxes) > 0)
        return found if self.threshold is None else found._replace(threshold=self.threshold)

    def named(
        self, image: Image.Image, found: Detections, sample: Sample | None = None
    ) -> tuple[Found, ...]:
        boxes = [tuple(x) for x in found.objects.astype(int).tolist()]
        if not boxes:
            return ()
        if found.details is None:
            scores = self.by_crops(cut_out(image, x) for x in boxes)
        else:
            scores = self.by_details(found.details[: len(boxes)])
        answers = (self.answering.answer(x, sample, familiarity) for x, familiarity in scores)
        return tuple(
            Found(**vars(answer), box=box, objectness=float(score))
            for answer, box, score in zip(answers, boxes, found.scores, strict=False)
        )

    def named_together(self, views: Sequence[Any]) -> Prediction:
        """Name one object by the mean scores of its crops, or of its details."""
        are_details = isinstance(views[0], np.ndarray)
        scores = self.by_details(np.array(views)) if are_details else self.by_crops(views)
        logits, familiarities = zip(*scores, strict=True)
        familiarity = None if familiarities[0] is None else float(np.mean(familiarities))
        return self.answering.answer(np.mean(logits, 0, dtype=float), None, familiarity)

    def inspected(
        self, image: Image.Image, found: Detections, sample: Sample | None = None
    ) -> Inspection:
        if self.inspector is None:
            return Inspection((), None)
        return self.inspector.inspect(image, sample, found.objects, self.threshold)

    def sightings(
        self, samples: Sequence[Sample], album: Album | None
    ) -> Iterator[Sighting | UnreadablePhoto]:
        """Yield one for each photo or frame, in order. Two are in memory at a time."""

        def look(sample: Sample, picture: Decoded) -> Sighting:
            image, marked = picture.image, self.recall(sample, picture)
            settled = () if self.by_words else marked
            flaws, heat = self.inspected(image, found := self.detect(image), sample)
            found = found.take(_are_open(found.boxes, settled, image.size))
            are_open = _are_open(np.reshape([x.box for x in flaws], (-1, 4)), settled, image.size)
            objects = (
                *(
                    _as_found(x, sample)
                    for x in settled
                    if x.lineage and x.lineage in self.answering.columns
                ),
                *self.named(image, found, sample),
                *itertools.compress(flaws, are_open),
            )
            objects = tuple(replace(x, image_number=sample.number) for x in objects)
            if album:
                album.draw(sample.number, image, objects, self.warning, heat)
            most = None if heat is None else float(heat.max())
            return Sighting(
                sample.path, sample.seconds, image.size, objects, self.warning, most, marked
            )

        return each_decoded("Finding", samples, self.scale, look)


def _are_open(boxes: np.ndarray, marked: Sequence[Marked], size: tuple[int, int]) -> np.ndarray:
    """Return [n]: of which boxes [n, 4] no lesson has said anything."""
    if not marked:
        return np.ones(len(boxes), bool)
    if Marked((0, 0, *size), None) in marked:
        return np.zeros(len(boxes), bool)
    taught = np.reshape([x.box for x in marked], (-1, 4))
    objects = taught[[x.lineage is not None for x in marked]]
    are_parts = are_part_and_whole(np.r_[boxes, objects])[: len(boxes), len(boxes) :].any(1)
    return (box_iou(boxes, taught).max(1, initial=0) < IOUS[0]) & ~are_parts


def _as_found(marked: Marked, sample: Sample) -> Found:
    own = candidate(Label(*marked.lineage or ()), 1.0)
    place: dict[str, Any] = {"path": sample.path, "seconds": sample.seconds, "box": marked.box}
    return Found(**vars(own), **place, top=(own,), objectness=1.0, taught=True)


def at_any_distance(detect: Detect, usual: Usual) -> Detect:
    """Have a detector of whole photos look closer where it must."""

    def look(image: Image.Image, area: np.ndarray) -> Detections:
        found = detect(image.crop(tuple(area.tolist())))
        return found._replace(boxes=found.boxes + np.tile(area[:2], 2))

    return lambda image: searched(lambda area: look(image, area), image.size, usual)
