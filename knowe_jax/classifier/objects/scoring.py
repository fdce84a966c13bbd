"""How well a model finds the boxed objects of photos, by COCO's rules at an overlap of 0.5."""

import collections
from collections.abc import Mapping, Sequence

import numpy as np

from knowe_jax.classifier.inputs import Given
from knowe_jax.classifier.objects.finding import Finder
from knowe_jax.classifier.objects.found import ObjectScores
from knowe_jax.classifier.objects.geometry import overlaps
from knowe_jax.classifier.objects.revising import checked
from knowe_jax.classifier.objects.scenes import Scenes
from knowe_jax.classifier.store.snapshot import Snapshot
from knowe_jax.data.photos.crops import Crop, Pixels, Whole
from knowe_jax.data.photos.pictures.scales import Scale
from knowe_jax.runtime.parallel import map_ahead
from knowe_jax.runtime.progress import Progress
from knowe_jax.taxonomy import Label

Truth = Mapping[Whole, Sequence[tuple[Pixels, Label]]]

_HIT = 0.5


def hits(found: np.ndarray, wanted: np.ndarray, may_pair: np.ndarray | bool = True) -> np.ndarray:
    """Return [n]: which boxes [n, 4], the best first, each claim one of `wanted` [m, 4]."""
    fits, is_hit = overlaps(found, wanted) * may_pair, np.zeros(len(found), bool)
    for row, own in enumerate(fits):
        if own.max(initial=0) >= _HIT:
            is_hit[row], fits[:, own.argmax()] = True, 0
    return is_hit


def average_precision(scores: np.ndarray, is_hit: np.ndarray, wanted: int) -> float:
    """The mean, over 101 levels of recall, of the best precision at that recall or more."""
    right = np.cumsum(is_hit[np.argsort(-scores, kind="stable")])
    best = np.maximum.accumulate((right / np.arange(1, len(right) + 1))[::-1])[::-1]
    return float(np.append(best, 0)[np.searchsorted(right / wanted, np.linspace(0, 1, 101))].mean())


def boxes_to_find(
    inputs: Given, labels: Sequence[Label], now: Snapshot, skip_unreadable: bool
) -> Truth:
    """Check the boxes, and return those of the photos that were not taught."""
    scenes, truth = Scenes.of(now.objects), collections.defaultdict[Whole, list](list)
    placed = checked(inputs.crops, scenes, now.scale, skip_unreadable)
    for item, label in zip(inputs.items if placed else (), labels, strict=False):
        if isinstance(item, Crop) and item in placed:
            known, box = placed[item]
            truth[item.whole] += [(box, label)] * (np.uint64(known.photo) not in scenes.photos)
    return {whole: boxes for whole, boxes in truth.items() if boxes}


def object_scores(finder: Finder, truth: Truth, scale: Scale | None) -> ObjectScores:
    def look(whole: Whole) -> dict[str, np.ndarray]:
        image, (boxes, labels) = whole.decoded(scale).image, zip(*truth[whole], strict=True)
        found, wanted = finder.candidates(image), np.array(boxes)
        objects, placed = finder.named(image, found, None, None), found.boxes.round()
        is_same = np.array([[x.lineage == y for y in labels] for x in objects], bool)
        return {
            "scores": found.scores,
            "hits": hits(placed, wanted),
            "found": hits(placed[: len(objects)], wanted),
            "named": hits(placed[: len(objects)], wanted, is_same.reshape(-1, len(wanted))),
        }

    parts = collections.defaultdict(list)
    with Progress("Finding", len(truth), "photos") as progress:
        for own in map_ahead(look, truth, 2, threads=2):
            progress.advance()
            for name, values in own.items():
                parts[name].append(values)
    scores, is_hit, is_found, is_named = map(np.concatenate, parts.values())
    wanted, count, right = sum(map(len, truth.values())), len(is_found), int(is_found.sum())
    return ObjectScores(
        photos=len(truth),
        boxes=wanted,
        found=count,
        average_precision=100 * average_precision(scores, is_hit, wanted),
        precision=100 * right / max(count, 1),
        recall=100 * right / wanted,
        f1=200 * right / (count + wanted),
        f1_with_class=200 * int(is_named.sum()) / (count + wanted),
    )
