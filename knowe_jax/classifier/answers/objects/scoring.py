"""How well a model finds the boxed objects of photos."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from knowe_jax.classifier.answers.objects.finder import Finder
from knowe_jax.classifier.answers.objects.found import BoxMistake, Found, ObjectScores
from knowe_jax.classifier.embedding.cropping import Boxed
from knowe_jax.detection.boxes import box_iou
from knowe_jax.detection.metrics import IOUS, average_precision, matches
from knowe_jax.runtime.parallel import map_ahead
from knowe_jax.runtime.progress import Progress
from knowe_jax.taxonomy import Label


class _Scored(NamedTuple):
    """Of one photo: all `scores` [n], whether each is true at each IoU [IoUs, n], and counts."""

    scores: np.ndarray
    is_true: np.ndarray
    found: int
    right: int
    named: int
    mistakes: list[BoxMistake]


def object_scores(finder: Finder, truth: Sequence[Boxed]) -> ObjectScores:
    photos, truth = [], [*map(_without_difficult, truth)]
    with Progress("Finding", len(truth), "photos") as progress:
        for own in map_ahead(lambda photo: _scored(finder, photo), truth, 2, threads=2):
            progress.advance()
            photos.append(own)
    wanted = sum(len(x.scene.labels) for x in truth)
    scores = np.concatenate([x.scores for x in photos])
    is_true = np.concatenate([x.is_true for x in photos], 1)
    precisions = [100 * average_precision(scores, x, max(wanted, 1)) for x in is_true]
    count, right, named = np.sum([(x.found, x.right, x.named) for x in photos], 0).tolist()
    return ObjectScores(
        photos=len(truth),
        boxes=wanted,
        found=count,
        average_precision=precisions[0],
        precision=100 * right / max(count, 1),
        recall=100 * right / max(wanted, 1),
        f1=200 * right / max(count + wanted, 1),
        f1_with_class=200 * named / max(count + wanted, 1),
        average_precision_50_95=float(np.mean(precisions)),
        empty_photos=sum(not x.scene.labels for x in truth),
        mistakes=tuple(y for x in photos for y in x.mistakes),
    )


def _without_difficult(photo: Boxed) -> Boxed:
    boxes = tuple(x for x in photo.scene.boxes if x.corners not in photo.difficult)
    return photo._replace(scene=photo.scene._replace(boxes=boxes))


def _scored(finder: Finder, photo: Boxed) -> _Scored:
    image, scene = photo.whole.decoded(finder.scale).image, photo.scene
    found = finder.detect(image)
    # As in Pascal VOC, a find of a difficult object is neither true nor false.
    hard, usual = (
        box_iou(found.boxes, np.reshape(x, (-1, 4))).max(1, initial=0)
        for x in (photo.difficult, scene.corners[scene.is_object])
    )
    objects = finder.named(image, found := found.take((hard < IOUS[0]) | (hard <= usual)))
    flaws, place = finder.inspected(image, found).flaws, len(objects)
    boxes = np.insert(found.boxes, place, np.reshape([x.box for x in flaws], (-1, 4)), 0)
    scores, objects = np.insert(found.scores, place, [x.objectness for x in flaws]), objects + flaws
    ious = box_iou(boxes, scene.corners[scene.is_object])
    claimed = np.array([matches(ious, least) for least in IOUS])
    own, count = claimed[0, : len(objects)], len(objects)
    is_same = np.array([[x.lineage == y for y in scene.labels] for x in objects], bool)
    named = matches(ious[:count] * is_same.reshape(count, len(scene.labels)))
    right, mistakes = int(np.sum(own >= 0)), [*_mistakes(photo, objects, own)]
    return _Scored(scores, claimed >= 0, count, right, int(np.sum(named >= 0)), mistakes)


def _mistakes(photo: Boxed, objects: Sequence[Found], claimed: np.ndarray) -> Iterator[BoxMistake]:
    path, boxes = photo.whole.name, [box for box in photo.scene.boxes if box.label]
    for found, row in zip(objects, claimed.tolist(), strict=True):
        truth, name = None if row < 0 else str(boxes[row].label), str(Label(*found.lineage))
        if truth != name:
            kind = "false" if row < 0 else "misnamed"
            name = "unfamiliar" if found.unfamiliar else name
            yield BoxMistake(kind, path, found.box, truth, name, found.objectness)
    for row in np.setdiff1d(np.arange(len(boxes)), claimed):
        yield BoxMistake("missed", path, boxes[row].corners, str(boxes[row].label), None, None)
