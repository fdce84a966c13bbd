"""How well a model tells flawed photos from good ones."""

import collections
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from knowe_jax.classifier.answers.objects.found import FlawMistake, FlawScores
from knowe_jax.classifier.answers.objects.inspector import Inspector
from knowe_jax.classifier.answers.pictures.each import each_decoded
from knowe_jax.classifier.embedding import digests
from knowe_jax.classifier.lessons.objects.products import is_good
from knowe_jax.classifier.lessons.words import few_normal_in_words
from knowe_jax.classifier.sample import Sample
from knowe_jax.classifier.state.state import State
from knowe_jax.data.photos.pictures.decoding import Decoded, refuse_unreadable
from knowe_jax.detection.departures import THRESHOLD
from knowe_jax.errors import InputError, UnreadablePhoto
from knowe_jax.runtime.progress import log


class Judged(NamedTuple):
    """`heat` is [grid, grid], or `None` for a photo that was taught as normal."""

    sample: Sample
    heat: np.ndarray | None


def judged(
    inspector: Inspector, samples: Sequence[Sample], state: State, skip_unreadable: bool
) -> list[Judged]:
    if unready := [label for label, normal in inspector.products.items() if not normal]:
        raise InputError(few_normal_in_words(str(unready[0]), 1))
    taught, found = {digest for _, digest in state.normals.photos}, []

    def look(sample: Sample, picture: Decoded) -> Judged:
        if digests.of_pixels(picture) in taught:
            return Judged(sample, None)
        return Judged(sample, inspector.inspect(picture.image, sample, np.zeros((0, 4)), 1).heat)

    for outcome in each_decoded("Inspecting", samples, state.scale, look):
        if not isinstance(outcome, UnreadablePhoto):
            found.append(outcome)
        elif skip_unreadable:
            log.warning("Skipping %s: %s.", outcome.path, outcome.cause)
        else:
            raise refuse_unreadable([outcome], "Remove it, or use --skip-unreadable.")
    return found


def flaw_scores(photos: Sequence[Judged]) -> FlawScores:
    from sklearn.metrics import roc_auc_score

    rows = [(x.sample, float(x.heat.max())) for x in photos if x.heat is not None]
    is_flawed = np.array([not is_good(sample.label) for sample, _ in rows], bool)
    strengths, by_kind = np.array([x for _, x in rows]), collections.defaultdict(list)
    for sample, strength in rows:
        by_kind[str(sample.label)].append(strength >= THRESHOLD)
    is_marked, flawed, good = strengths >= THRESHOLD, int(is_flawed.sum()), int(np.sum(~is_flawed))
    mistakes = (
        FlawMistake("missed" if flaw else "false", sample.name, str(sample.label), strength)
        for (sample, strength), flaw in zip(rows, is_flawed, strict=True)
        if flaw != (strength >= THRESHOLD)
    )
    return FlawScores(
        good=good,
        flawed=flawed,
        taught=len(photos) - len(rows),
        auroc=float(roc_auc_score(is_flawed, strengths)) if good and flawed else None,
        caught=100 * float(is_marked[is_flawed].mean()) if flawed else None,
        false_alarms=100 * float(is_marked[~is_flawed].mean()) if good else None,
        marked={kind: (sum(own), len(own)) for kind, own in sorted(by_kind.items())},
        mistakes=tuple(sorted(mistakes, key=lambda x: -abs(x.strength - THRESHOLD))),
    )
