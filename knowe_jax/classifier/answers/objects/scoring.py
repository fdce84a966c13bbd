"""How well a model finds the boxed objects of photos."""

import collections
from collections.abc import Sequence

import numpy as np

from knowe_jax.classifier.answers.objects.finding import Finder
from knowe_jax.classifier.answers.objects.found import ObjectScores
from knowe_jax.classifier.embedding.cropping import Boxed
from knowe_jax.detection.metrics import average_precision, true_positives
from knowe_jax.runtime.parallel import map_ahead
from knowe_jax.runtime.progress import Progress


def object_scores(finder: Finder, truth: Sequence[Boxed]) -> ObjectScores:
    def look(photo: Boxed) -> dict[str, np.ndarray]:
        image = photo.whole.decoded(finder.question.contents.state.scale).image
        found, wanted = finder.detect(image), photo.scene.corners
        objects, placed = finder.named(image, found), found.boxes.round()
        is_same = np.array([[x.lineage == y for y in photo.scene.labels] for x in objects], bool)
        return {
            "scores": found.scores,
            "hits": true_positives(placed, wanted),
            "found": true_positives(placed[: len(objects)], wanted),
            "named": true_positives(
                placed[: len(objects)], wanted, is_same.reshape(-1, len(wanted))
            ),
        }

    parts = collections.defaultdict(list)
    with Progress("Finding", len(truth), "photos") as progress:
        for own in map_ahead(look, truth, 2, threads=2):
            progress.advance()
            for name, values in own.items():
                parts[name].append(values)
    scores, is_hit, is_found, is_named = map(np.concatenate, parts.values())
    wanted, count, right = (
        sum(len(x.scene.boxes) for x in truth),
        len(is_found),
        int(is_found.sum()),
    )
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
