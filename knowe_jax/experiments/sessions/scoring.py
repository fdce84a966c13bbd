"""From predicted class ids to the entries of `results.json`."""

import dataclasses
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from knowe_jax.data.dataset import Dataset
from knowe_jax.data.inputs import Inputs
from knowe_jax.experiments.sessions.episodes import Episode
from knowe_jax.metrics import average_accuracy, calibration_error, forgetting, score_session
from knowe_jax.storage.files import Json
from knowe_jax.taxonomy import NO_PARENT

NO_ANSWER = -1  # From a model that has diverged. It is always wrong.


class Guesses(NamedTuple):
    """Predicted class ids and their probabilities, in arrays of one shape."""

    classes: np.ndarray
    confidence: np.ndarray


@dataclass(frozen=True)
class Answers:
    """One session's queries: the right and the predicted class ids [n], and which are its own."""

    truth: np.ndarray
    predicted: np.ndarray
    confidence: np.ndarray
    is_new: np.ndarray
    fine_classes: int


def answers_by_session(
    dataset: Dataset[Inputs], episode: Episode, base: Guesses, later: Guesses
) -> Iterator[Answers]:
    """Pair predictions with the labels that apply at each session.

    Session 0 is the whole test set with coarse labels. After it, a query carries its fine label
    once that class is taught, and its coarse label until then. A new class has none, so it is not
    asked about until then.
    """
    taxonomy, labels = dataset.taxonomy, dataset.test.labels
    yield _asked(taxonomy.coarse_labels(labels), *base, np.zeros(len(labels), bool), 0)
    labels = labels[episode.queries]
    taught = np.zeros(len(taxonomy.fine), bool)
    for session, predicted, confidence in zip(episode.sessions, *later, strict=True):
        taught[session.classes] = True
        fine_ids = len(taxonomy.coarse) + labels
        truth = np.where(taught[labels], fine_ids, taxonomy.coarse_labels(labels))
        is_new = np.isin(labels, session.classes)
        yield _asked(truth, predicted, confidence, is_new, int(taught.sum()))


def _asked(
    truth: np.ndarray, predicted: np.ndarray, confidence: np.ndarray, is_new: np.ndarray, fine: int
) -> Answers:
    rows = truth != NO_PARENT
    return Answers(truth[rows], predicted[rows], confidence[rows], is_new[rows], fine)


def score_run(dataset: Dataset[Inputs], sessions: Sequence[Answers]) -> Json:
    coarse = len(dataset.taxonomy.coarse)
    scores = [
        score_session(s.truth == s.predicted, s.truth >= coarse, s.is_new, s.fine_classes)
        for s in sessions
    ]
    outcomes = [(s.confidence, s.truth == s.predicted) for s in sessions]
    lost = [number for number, s in enumerate(sessions) if (s.predicted == NO_ANSWER).any()]
    errors = [None if t in lost else calibration_error([x]) for t, x in enumerate(outcomes)]
    return ({"diverged_in": lost[0]} if lost else {}) | {
        "average_accuracy": average_accuracy([score.total for score in scores]),
        "forgetting": forgetting(scores, len(dataset.taxonomy.to_teach)),
        "calibration_error": calibration_error(outcomes[: min(lost, default=None)]),
        "sessions": [
            dataclasses.asdict(score) | {"calibration_error": error}
            for score, error in zip(scores, errors, strict=True)
        ],
    }


def confusions(runs: Sequence[Sequence[Answers]]) -> list[dict[str, list[int]]]:
    """Return each session's sparse confusion matrix, summed over the runs of one method."""
    matrices = []
    for answers in zip(*runs, strict=True):
        pairs = np.concatenate([np.stack([a.truth, a.predicted], axis=1) for a in answers])
        pairs = pairs[pairs[:, 1] != NO_ANSWER].astype(np.int64)
        size = pairs.max(initial=0) + 1  # One number for each cell sorts far faster than rows do.
        cells, counts = np.unique(pairs[:, 0] * size + pairs[:, 1], return_counts=True)
        truth, predicted = (part.tolist() for part in np.divmod(cells, size))
        matrices.append({"truth": truth, "predicted": predicted, "count": counts.tolist()})
    return matrices
