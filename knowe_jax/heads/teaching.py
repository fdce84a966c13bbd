"""Driving a head: its lessons, its capacity and its answers.

Photo models, the sessions and the study all go through here. A head's random keys follow from a
seed and the lesson's number, so that any of them can stop and resume.
"""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from knowe_jax.errors import DivergenceError, InputError
from knowe_jax.heads.head import Head, Lesson, State
from knowe_jax.numerics import PyTree, all_finite, bucket, key_for, pad_rows
from knowe_jax.taxonomy import NO_PARENT


def coarse_lesson(
    features: np.ndarray, labels: np.ndarray, capacity: int, children: np.ndarray | None = None
) -> Lesson:
    """Session 0: features [n, dim] of columns [n] without parents, and any child counts."""
    if children is not None:
        children = pad_rows(children, capacity)
    return Lesson.of(features, labels, np.full(capacity, NO_PARENT), 0, children, is_base=True)


def fine_lesson(
    features: np.ndarray, labels: np.ndarray, parents: np.ndarray, rows: int = 0
) -> Lesson:
    """A later session, padded to at least `rows`. `parents` [capacity] covers all known columns."""
    return Lesson.of(features, labels, parents, rows, is_base=False)


def tree_lesson(features: np.ndarray, labels: np.ndarray, parents: np.ndarray) -> Lesson:
    """Classes of any levels, for a head to which all lessons are alike. Nothing is copied."""
    return Lesson.of(features, labels, parents, is_base=True)


def image_lesson(images: np.ndarray, labels: np.ndarray, parents: np.ndarray) -> Lesson:
    """A later session of unpadded images [n, h, w, c], for a method that tunes its encoder."""
    return replace(Lesson.of_images(images, labels, parents), is_base=False)


def task_lessons(
    features: np.ndarray, labels: np.ndarray, rows: np.ndarray, capacity: int
) -> Lesson:
    """Tasks of the study, which has no parents and no session 0.

    `rows` [..., n] picks from `features` and `labels`, and is −1 for padding. Its leading axes
    become those of every array of the lesson.
    """
    mask, chosen = rows >= 0, labels[rows]
    new = np.zeros((*rows.shape[:-1], capacity + 1), bool)
    np.put_along_axis(new, np.where(mask, chosen, capacity), True, axis=-1)
    none = np.zeros((*rows.shape[:-1], capacity), np.int32)
    return Lesson(features[rows], chosen, mask, new[..., :-1], none + NO_PARENT, none, False)


def capacity_for(classes: int) -> int:
    """Capacities double, so that a growing head is seldom compiled again."""
    return bucket(classes)


def empty_state(head: Head[State], dim: int, capacity: int, seed: int) -> State:
    return head.init(key_for(seed), dim, capacity)


def with_room(head: Head[State], state: State, capacity: int, classes: int) -> tuple[State, int]:
    """Return the state and its capacity, grown if it cannot hold `classes`."""
    if classes <= capacity:
        return state, capacity
    return head.grow(state, capacity_for(classes)), capacity_for(classes)


def learn(
    head: Head[State], state: State, lesson: Lesson, seed: int, number: int, failure: str
) -> State:
    """Teach lesson `number`. If the state stops being finite, `failure` is the error's message."""
    state = head.learn(state, lesson, key_for(seed, number))
    require_finite(state, failure)
    return state


def require_finite(state: PyTree, failure: str) -> None:
    if not all_finite(state):
        raise DivergenceError(failure)


def logits_in_batches(
    head: Head[State], state: State, features: np.ndarray, size: int
) -> Iterator[np.ndarray]:
    """Yield the checked logits [rows, capacity] of features [n, dim], from batches of one shape."""
    name = f"{type(head).__name__}.logits"
    for start in range(0, len(features), size):
        rows = features[start : start + size]
        logits = np.asarray(head.logits(state, pad_rows(rows, size)))
        if logits.ndim != 2 or len(logits) != size:
            shapes = f"[{size}, capacity]. It gave {list(logits.shape)}"
            raise InputError(f"{name} must give numbers of shape {shapes}.")
        require_finite(logits[: len(rows)].max(1), f"{name} gave NaN or infinity.")
        yield logits[: len(rows)]
