"""Sessions in memory, without checkpoints, for the scripts that compare many variants."""

from collections.abc import Callable
from typing import Any

import numpy as np

from knowe_jax.config import SessionSettings
from knowe_jax.data.dataset import Dataset
from knowe_jax.data.episodes import sample_episode
from knowe_jax.experiments.scoring import Guesses, answers_by_session, score_run
from knowe_jax.experiments.sessions import predict
from knowe_jax.heads.head import NO_PARENT, Head, Lesson
from knowe_jax.numerics import bucket, key_for


def base_state(head: Head, dataset: Dataset) -> Any:
    classes, train = dataset.taxonomy, dataset.train
    capacity = bucket(len(classes.coarse))
    children = np.bincount(classes.parents, minlength=capacity)
    labels, parents = classes.coarse_labels(train.labels), np.full(capacity, NO_PARENT)
    lesson = Lesson.of(train.inputs, labels, parents, children=children)
    return head.learn(head.init(key_for(0), train.inputs.shape[1], capacity), lesson, key_for(0, 0))


def mean_scores(
    head: Head,
    base: Any,
    dataset: Dataset,
    settings: SessionSettings,
    support_of: Callable[[np.ndarray], np.ndarray] | None = None,
) -> dict[str, float]:
    """Return means over five seeds. `support_of` may replace the features of training rows."""
    classes, runs = dataset.taxonomy, []
    coarse = len(classes.coarse)
    parents = np.full(bucket(coarse + len(classes.fine)), NO_PARENT)
    parents[coarse : coarse + len(classes.fine)] = classes.parents
    first = predict(head, base, dataset.test.inputs, coarse)
    for seed in range(5):
        episode = sample_episode(dataset, settings, seed)
        state, guesses = head.grow(base, len(parents)), []
        for number, session in enumerate(episode.sessions, start=1):
            rows = session.support.ravel()
            features = support_of(rows) if support_of else dataset.train.inputs[rows]
            lesson = Lesson.of(features, coarse + dataset.train.labels[rows], parents)
            state = head.learn(state, lesson, key_for(seed, number))
            guesses.append(predict(head, state, dataset.test.inputs[episode.queries], len(parents)))
        later = Guesses(*map(np.stack, zip(*guesses, strict=True)))
        run = score_run(dataset, list(answers_by_session(dataset, episode, first, later)))
        totals = [session["total"] for session in run["sessions"]]
        fine = np.mean([session["fine"] for session in run["sessions"][1:]])
        runs.append(
            [run["average_accuracy"], totals[0], totals[-1], fine, run["calibration_error"]]
        )
    names = ("average", "session 0", "last", "fine", "calibration")
    return dict(zip(names, np.mean(runs, axis=0).round(2).tolist(), strict=True))
