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

    Attributes:
        label: the last name in the class's path.
        coarse: the first name.
        fine: the last name again, or `None` for a top-level class.
        confidence: the probability, from 0 to 1.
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
    """The answer for one image. It also has the attributes of a `Guess`.

    Attributes:
        top: the answer, and then the runners-up.
        path: the image's file, if it has one.
        lineage: the class's names, from the top level down.
        familiarity: how much the image resembles the known classes. Only `tree` measures it.
        unfamiliar: whether `familiarity` is below zero. The answer is then only the nearest class.
        unsure: whether neither the answer nor any of its ancestors reaches `min_confidence`.
        seconds: the time of a video's frame.
        taught: whether this is a training photo or box. The answer is then its training label,
            whatever the model would predict.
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
