"""From predicted class ids to the entries of `results.json`."""

import dataclasses
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from knowe_jax.data.dataset import Dataset
from knowe_jax.data.episodes import Episode
from knowe_jax.metrics import average_accuracy, forgetting, score_session


@dataclass(frozen=True)
class Answers:
    """One session's queries: the right and the predicted class ids [n], and which are its own."""

    truth: np.ndarray
    predicted: np.ndarray
    is_new: np.ndarray
    fine_classes: int


def answers_by_session(
    dataset: Dataset, episode: Episode, base_predictions: np.ndarray, predictions: np.ndarray
) -> Iterator[Answers]:
    """Pair predictions with the labels that apply at each session.

    Session 0 is the whole test set with coarse labels. After it, a query carries its fine label
    once that class is taught, and its coarse label until then.
    """
    taxonomy, labels = dataset.taxonomy, dataset.test.labels
    yield Answers(taxonomy.coarse_labels(labels), base_predictions, np.zeros(len(labels), bool), 0)
    labels = labels[episode.queries]
    taught = np.zeros(len(taxonomy.fine), bool)
    for session, predicted in zip(episode.sessions, predictions, strict=True):
        taught[session.classes] = True
        fine_ids = len(taxonomy.coarse) + labels
        truth = np.where(taught[labels], fine_ids, taxonomy.coarse_labels(labels))
        yield Answers(truth, predicted, np.isin(labels, session.classes), int(taught.sum()))


def score_run(dataset: Dataset, sessions: Sequence[Answers]) -> dict[str, Any]:
    coarse = len(dataset.taxonomy.coarse)
    scores = [
        score_session(s.truth == s.predicted, s.truth >= coarse, s.is_new, s.fine_classes)
        for s in sessions
    ]
    return {
        "average_accuracy": average_accuracy([score.total for score in scores]),
        "forgetting": forgetting(scores, len(dataset.taxonomy.fine)),
        "sessions": [dataclasses.asdict(score) for score in scores],
    }


def confusions(runs: Sequence[Sequence[Answers]]) -> list[dict[str, list[int]]]:
    """Return each session's sparse confusion matrix, summed over the runs of one method."""
    matrices = []
    for answers in zip(*runs, strict=True):
        pairs = np.concatenate([np.stack([a.truth, a.predicted], axis=1) for a in answers])
        cells, counts = np.unique(pairs, axis=0, return_counts=True)
        truth, predicted = cells.T.tolist()
        matrices.append({"truth": truth, "predicted": predicted, "count": counts.tolist()})
    return matrices
