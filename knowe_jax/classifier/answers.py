"""What `predict` and `evaluate` return."""

import collections
from collections.abc import Container, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from knowe_jax.taxonomy import Label

_MOST_CONFUSIONS = 10


@dataclass(frozen=True)
class Guess:
    """A class and its probability. `label` is `fine`, or `coarse` where `fine` is `None`."""

    label: str
    coarse: str
    fine: str | None
    confidence: float


@dataclass(frozen=True)
class Prediction(Guess):
    """The best guess for one image. `top` has it first and then the runners-up."""

    top: tuple[Guess, ...]
    path: Path | None


@dataclass(frozen=True)
class Confusion:
    truth: str
    predicted: str
    count: int


@dataclass(frozen=True)
class Evaluation:
    """Accuracies in percent, `None` where no photo is of that kind.

    Attributes:
        fine: on the photos of taught classes.
        coarse: on the others. Naming a taught class for a photo of an untaught one is wrong; a
            photo without a fine label is right whenever the parent is.
        parent: how often the answer's parent is right, on all photos.
    """

    total: float
    coarse: float | None
    fine: float | None
    parent: float
    coarse_photos: int
    fine_photos: int
    confused: tuple[Confusion, ...]


def prediction(
    logits: np.ndarray, columns: Sequence[Label | None], top: int, path: Path | None
) -> Prediction:
    """Describe the `top` likeliest classes, given `logits` [capacity]."""
    odds = np.exp(logits - logits.max())
    probabilities = odds / odds.sum()
    count = min(top, len(probabilities))
    best = np.argpartition(-probabilities, count - 1)[:count]
    guesses = tuple(
        Guess(label.fine or label.coarse, label.coarse, label.fine, float(probabilities[column]))
        for column in best[np.lexsort((best, -probabilities[best]))]
        if (label := columns[column]) is not None and probabilities[column] > 0
    )
    return Prediction(**vars(guesses[0]), top=guesses, path=path)


def evaluation(
    labels: Sequence[Label], answers: Sequence[Label], known: Container[Label]
) -> Evaluation:
    pairs = [
        (
            label if label in known else Label(label.coarse),
            answer if label.fine else Label(answer.coarse),
        )
        for label, answer in zip(labels, answers, strict=True)
    ]
    right = np.array([truth == answer for truth, answer in pairs])
    is_fine = np.array([truth.fine is not None for truth, _ in pairs])
    mistakes = collections.Counter(pair for pair in pairs if pair[0] != pair[1])
    return Evaluation(
        total=100 * float(right.mean()),
        coarse=None if is_fine.all() else 100 * float(right[~is_fine].mean()),
        fine=100 * float(right[is_fine].mean()) if is_fine.any() else None,
        parent=100 * float(np.mean([truth.coarse == answer.coarse for truth, answer in pairs])),
        coarse_photos=int((~is_fine).sum()),
        fine_photos=int(is_fine.sum()),
        confused=tuple(
            Confusion(str(truth), str(answer), count)
            for (truth, answer), count in mistakes.most_common(_MOST_CONFUSIONS)
        ),
    )
