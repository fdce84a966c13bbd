"""Teaching a head its sessions on fixed features, with a checkpoint after each."""

from pathlib import Path
from typing import Any

import jax
import numpy as np

from knowe_jax.checkpoint import Checkpoints
from knowe_jax.data.dataset import Dataset
from knowe_jax.data.episodes import Episode
from knowe_jax.errors import DivergenceError
from knowe_jax.experiments.scoring import Guesses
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
    children = (
        np.bincount(taxonomy.parents, minlength=capacity) if head.reads_child_counts else None
    )
    lesson = Lesson.of(features, labels, np.full(capacity, NO_PARENT), children=children)
    state = head.learn(empty, lesson, key_for(seed, 0))
    _check_finite(state, 0, "coarse_head.learning_rate")
    checkpoints.save(0, state)
    return state


def run_sessions(
    head: Head, base_state: Any, dataset: Dataset, episode: Episode, seed: int, folder: Path
) -> Guesses:
    """Teach each session from its own support set alone, resuming from `folder`.

    Returns:
        The guesses for each query after each session, [sessions, queries].
    """
    shape = (len(episode.sessions), len(episode.queries))
    guesses = Guesses(np.zeros(shape, np.int32), np.zeros(shape, np.float32))
    if not episode.sessions:
        return guesses
    taxonomy, queries = dataset.taxonomy, dataset.test.inputs[episode.queries]
    coarse = len(taxonomy.coarse)
    # A class's column is its class id. Room for all of them keeps every session's shapes equal.
    capacity = bucket(coarse + len(taxonomy.fine))
    parents = np.full(capacity, NO_PARENT)
    carried = {"head": head.grow(base_state, capacity), "guesses": guesses}
    checkpoints = Checkpoints(folder)
    done, carried = checkpoints.restore(carried) or (0, carried)
    state, guesses = jax.device_put(carried["head"]), jax.tree.map(np.array, carried["guesses"])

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
            latest = predict(head, state, queries, capacity)
            guesses.classes[number - 1], guesses.confidence[number - 1] = latest
            save(number, {"head": state, "guesses": jax.tree.map(np.copy, guesses)})
    return guesses


def predict(head: Head, state: Any, features: np.ndarray, capacity: int) -> Guesses:
    """Return the best column and its probability, each [n], for features [n, dim]."""
    size, best, confidence = min(len(features), max(1, _MOST_LOGITS // capacity)), [], []
    for start in range(0, len(features), size):
        rows = features[start : start + size]
        logits = np.asarray(head.logits(state, pad_rows(rows, size)))[: len(rows)]
        best.append(logits.argmax(1))
        confidence.append(1 / np.exp(logits - logits.max(1, keepdims=True)).sum(1))
    return Guesses(np.concatenate(best), np.concatenate(confidence))


def _check_finite(state: Any, session: int, rate: str) -> None:
    if not all_finite(state):
        raise DivergenceError(
            f"The head's loss stopped being finite in session {session}. Earlier checkpoints are "
            f"kept. Lower {rate}, or scale the features down."
        )
