"""What `evaluate` returns."""

import collections
from collections.abc import Container, Sequence
from dataclasses import dataclass, field

import numpy as np

from knowe_jax.classifier.answers.objects.found import FlawScores, ObjectScores
from knowe_jax.classifier.answers.prediction import Prediction
from knowe_jax.taxonomy import Label

WANTED_ACCURACIES = (90, 95, 99)

_MOST_CONFUSIONS = 10
_THRESHOLDS = (*(step / 100 for step in range(100)), 0.995, 0.999)  # As one would type them.


@dataclass(frozen=True)
class ClassScore:
    label: str
    photos: int
    accuracy: float


@dataclass(frozen=True)
class Mistake:
    """`path` is `image N` for the Nth image, from 0, if that is no file."""

    path: str
    truth: str
    predicted: str
    confidence: float


@dataclass(frozen=True)
class Threshold:
    """The percentage of answers that have at least this confidence, and their accuracy."""

    confidence: float
    coverage: float
    accuracy: float


@dataclass(frozen=True)
class Confusion:
    truth: str
    predicted: str
    count: int


@dataclass(frozen=True)
class Evaluation:
    """Scores on labelled photos. Accuracies are in percent, and `None` if no photo applies.

    The right answer is the deepest class on the label's path that the model knows. If the model
    knows the whole label, any of its descendants is right too.

    Attributes:
        total: the accuracy on all photos that were not used for training.
        fine: the accuracy on photos whose right answer is below the top level.
        coarse: the accuracy on the others.
        parent: the accuracy of the top-level class alone.
        confused: the commonest confusions.
        lacking: the labels that the model does not know.
        classes: each class's accuracy, the worst first.
        mistakes: every wrong answer with its `path`, the most confident first.
        coverage: the share of photos above each confidence threshold.
        thresholds: the lowest confidences that give 90, 95 and 99% accuracy on these photos.
        taught_photos: how many were training photos. They count only in `taught_accuracy`.
        objects: detection scores, if the labels have boxes. All else then scores the boxes' crops.
        flaws: anomaly detection scores, against photos labelled `good`, if it has normal photos.
    """

    total: float | None
    coarse: float | None
    fine: float | None
    parent: float | None
    coarse_photos: int
    fine_photos: int
    confused: tuple[Confusion, ...]
    lacking: tuple[str, ...] = ()
    classes: tuple[ClassScore, ...] = ()
    mistakes: tuple[Mistake, ...] = ()
    coverage: tuple[Threshold, ...] = ()
    thresholds: dict[int, Threshold | None] = field(default_factory=dict, hash=False)
    taught_photos: int = 0
    taught_accuracy: float | None = None
    objects: ObjectScores | None = None
    flaws: FlawScores | None = None


def evaluation(
    labels: Sequence[Label],
    answers: Sequence[Prediction],
    names: Sequence[str],
    known: Container[Label],
) -> Evaluation:
    """The top-level class of every label must be `known`. `names` are the photos'."""
    deepest = {x: max(y for y in x.from_the_top() if y in known) for x in set(labels)}
    pairs = [
        (deepest[label], _cut_to(label, Label(*answer.lineage)))
        for label, answer in zip(labels, answers, strict=True)
    ]
    right = np.array([truth == answer for truth, answer in pairs], bool)
    is_fine = np.array([truth.fine is not None for truth, _ in pairs], bool)
    mistakes = collections.Counter(pair for pair in pairs if pair[0] != pair[1])
    by_class = collections.defaultdict(list)
    for (truth, _), is_right in zip(pairs, right, strict=True):
        by_class[str(truth)].append(is_right)
    classes = [ClassScore(name, len(x), 100 * float(np.mean(x))) for name, x in by_class.items()]
    confidences = np.array([answer.confidence for answer in answers])
    coverage = [
        Threshold(least, 100 * float(kept.mean()), 100 * float(right[kept].mean()))
        for least in _THRESHOLDS
        if (kept := confidences >= least).any()
    ]
    return Evaluation(
        total=_percentage(right),
        coarse=_percentage(right[~is_fine]),
        fine=_percentage(right[is_fine]),
        parent=_percentage(np.array([truth.coarse == answer.coarse for truth, answer in pairs])),
        coarse_photos=int((~is_fine).sum()),
        fine_photos=int(is_fine.sum()),
        confused=tuple(
            Confusion(str(truth), str(answer), count)
            for (truth, answer), count in mistakes.most_common(_MOST_CONFUSIONS)
        ),
        classes=tuple(sorted(classes, key=lambda x: (x.accuracy, x.label))),
        mistakes=tuple(
            Mistake(names[row], str(pairs[row][0]), str(pairs[row][1]), float(confidences[row]))
            for row in np.argsort(-confidences, kind="stable")
            if not right[row]
        ),
        coverage=tuple(coverage),
        thresholds={
            wanted: next((x for x in coverage if x.accuracy >= wanted), None)
            for wanted in WANTED_ACCURACIES
        },
    )


def _percentage(right: np.ndarray) -> float | None:
    return 100 * float(right.mean()) if len(right) else None


def _cut_to(label: Label, answer: Label) -> Label:
    """Drop the part of an answer that the label says nothing of."""
    return Label(*answer[: len(label)]) if len(label) == 1 or answer.is_within(label) else answer
