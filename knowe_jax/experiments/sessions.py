"""Teaching a head its sessions on fixed features, with a checkpoint after each."""

from pathlib import Path
from typing import Any

import jax
import numpy as np

from knowe_jax.checkpoint import Checkpoints
from knowe_jax.data.dataset import Dataset
from knowe_jax.data.episodes import Episode
from knowe_jax.errors import DivergenceError
from knowe_jax.heads.head import NO_PARENT, Head, Lesson
from knowe_jax.numerics import all_finite, bucket, key_for, pad_rows

_MOST_LOGITS = 2**25  # Held at once while predicting.


def learn_base_session(head: Head, dataset: Dataset, seed: int, folder: Path) -> Any:
    """Return the state after session 0, from the checkpoint in `folder` if there is one."""
    features, taxonomy = dataset.train.inputs, dataset.taxonomy
    capacity = bucket(len(taxonomy.coarse))
    empty = head.init(key_for(seed), features.shape[1], capacity)
    checkpoints = Checkpoints(folder)
    if restored := checkpoints.restore(empty):
        return restored[1]
    labels = taxonomy.coarse_labels(dataset.train.labels)
    lesson = Lesson.of(features, labels, np.full(capacity, NO_PARENT))
    state = head.learn(empty, lesson, key_for(seed, 0))
    _check_finite(state, 0, "coarse_head.learning_rate")
    checkpoints.save(0, state)
    return state


def run_sessions(
    head: Head, base_state: Any, dataset: Dataset, episode: Episode, seed: int, folder: Path
) -> np.ndarray:
    """Teach each session from its own support set alone, resuming from `folder`.

    Returns:
        [sessions, queries]: the class id predicted for each query after each session.
    """
    if not episode.sessions:
        return np.zeros((0, len(episode.queries)), np.int32)
    taxonomy, queries = dataset.taxonomy, dataset.test.inputs[episode.queries]
    coarse = len(taxonomy.coarse)
    # A class's column is its class id. Room for all of them keeps every session's shapes equal.
    capacity = bucket(coarse + len(taxonomy.fine))
    parents = np.full(capacity, NO_PARENT)
    carried = {
        "head": head.grow(base_state, capacity),
        "predictions": np.zeros((len(episode.sessions), len(queries)), np.int32),
    }
    checkpoints = Checkpoints(folder)
    done, carried = checkpoints.restore(carried) or (0, carried)
    state, predictions = jax.device_put(carried["head"]), np.array(carried["predictions"])

    with checkpoints.in_background() as save:
        for number, session in enumerate(episode.sessions, start=1):
            parents[coarse + session.classes] = taxonomy.coarse_labels(session.classes)
            if number <= done:
                continue
            support = dataset.train.take(session.support.ravel())
            rows = episode.sessions[0].support.size
            lesson = Lesson.of(support.inputs, coarse + support.labels, parents, rows)
            state = head.learn(state, lesson, key_for(seed, number))
            _check_finite(state, number, "head.learning_rate")
            predictions[number - 1] = predict(head, state, queries, capacity)
            save(number, {"head": state, "predictions": predictions.copy()})
    return predictions


def predict(head: Head, state: Any, features: np.ndarray, capacity: int) -> np.ndarray:
    """Return the best column [n] for features [n, dim]."""
    size = min(len(features), max(1, _MOST_LOGITS // capacity))
    best = [
        np.asarray(head.logits(state, pad_rows(features[start : start + size], size))).argmax(1)
        for start in range(0, len(features), size)
    ]
    return np.concatenate(best)[: len(features)]


def _check_finite(state: Any, session: int, rate: str) -> None:
    if not all_finite(state):
        raise DivergenceError(
            f"The head's loss stopped being finite in session {session}. Earlier checkpoints are "
            f"kept. Lower {rate}, or scale the features down."
        )
