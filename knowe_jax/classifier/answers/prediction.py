"""What `predict` returns."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from knowe_jax.classifier.sample import Sample
from knowe_jax.taxonomy import Label


@dataclass(frozen=True)
class Guess:
    """A class and its probability.

    Of the class's names, `label` is the last, `coarse` the first, and `fine` the last of several.
    """

    label: str
    coarse: str
    fine: str | None
    confidence: float


@dataclass(frozen=True)
class Candidate(Guess):
    """A guess with all its names, from the top down."""

    lineage: tuple[str, ...]


@dataclass(frozen=True)
class Prediction(Guess):
    """The best guess for one image.

    Attributes:
        top: it first, and then the runners-up.
        lineage: its names, from the top down.
        familiarity: higher is more like what is known. Only the head `tree` measures it.
        unfamiliar: whether that is below zero. The guess is then the best of a bad lot.
        unsure: whether neither the guess nor any class above it reaches `min_confidence`.
        seconds: where in its video a frame is.
        taught: whether this very photo was taught as that class, or this box was. The answer is
            then the lesson's, whatever the model would guess.
    """

    top: tuple[Candidate, ...]
    path: Path | None
    lineage: tuple[str, ...] = ()
    familiarity: float | None = None
    unfamiliar: bool = False
    unsure: bool = False
    seconds: float | None = None
    taught: bool = field(default=False, kw_only=True)


def candidate(label: Label, confidence: float) -> Candidate:
    return Candidate(label[-1], label.coarse, label.fine, confidence, tuple(label))


def prediction(
    probabilities: np.ndarray,
    columns: Sequence[Label | None],
    top: int,
    sample: Sample | None,
    familiarity: float | None,
) -> Prediction:
    """Describe the `top` likeliest classes, given `probabilities` [capacity]."""
    count = min(top, len(probabilities))
    best = np.argpartition(-probabilities, count - 1)[:count]
    guesses = tuple(
        candidate(label, float(probabilities[column]))
        for column in best[np.lexsort((best, -probabilities[best]))]
        if (label := columns[column]) is not None and probabilities[column] > 0
    )
    return Prediction(
        **vars(guesses[0]),
        top=guesses,
        path=sample.path if sample else None,
        seconds=sample.seconds if sample else None,
        familiarity=familiarity,
        unfamiliar=familiarity is not None and familiarity < 0,
    )
