"""Heads that keep every training feature. Their state grows, so it lives on the host."""

import functools
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import NamedTuple, Self, final

import jax
import jax.numpy as jnp
import numpy as np
from flax import struct

from knowe_jax.heads.class_means import nearest_centre
from knowe_jax.heads.head import Head, Lesson
from knowe_jax.numerics import MASKED, Array, bucket, pad_rows

_BLOCK = 1024  # Queries, and examples, that are compared at once.
_NO_VOTE = 1e-9


@struct.dataclass
class Examples:
    """Attributes:
    features, labels: [n, dim] and [n], in the order learned.
    known: [capacity], true for the columns that have examples.
    """

    features: np.ndarray
    labels: np.ndarray
    known: np.ndarray

    @classmethod
    def empty(cls, dim: int, capacity: int) -> Self:
        return cls(np.zeros((0, dim), np.float32), np.zeros(0, np.int32), np.zeros(capacity, bool))

    def adding(self, lesson: Lesson) -> Self:
        features = np.concatenate([self.features, np.asarray(lesson.features)[lesson.mask]])
        labels = np.concatenate([self.labels, np.asarray(lesson.labels)[lesson.mask]])
        return type(self)(features, labels, self.known | lesson.new)

    def without(self, column: int) -> Self:
        kept, others = self.labels != column, np.arange(len(self.known)) != column
        return type(self)(self.features[kept], self.labels[kept], self.known & others)

    def grown(self, capacity: int) -> Self:
        return replace(self, known=pad_rows(np.asarray(self.known), capacity))


class Medians(NamedTuple):
    examples: Examples
    medians: np.ndarray  # [capacity, dim]


@final
@dataclass(frozen=True)
class NearestMedian(Head[Medians]):
    """The median by coordinate. It has no running form, so a returning class needs its old rows."""

    @property
    def keeps_features(self) -> bool:
        return True

    def init(self, key: jax.Array, dim: int, capacity: int) -> Medians:
        return Medians(Examples.empty(dim, capacity), np.zeros((capacity, dim), np.float32))

    def learn(self, state: Medians, lesson: Lesson, key: jax.Array) -> Medians:
        examples, medians = state.examples.adding(lesson), np.array(state.medians)
        for column in np.flatnonzero(lesson.new):
            medians[column] = np.median(examples.features[examples.labels == column], axis=0)
        return Medians(examples, medians)

    def logits(self, state: Medians, features: Array) -> jax.Array:
        return nearest_centre(state.medians.T, state.examples.known, features)

    def forget(self, state: Medians, column: int) -> Medians:
        return Medians(state.examples.without(column), state.medians)

    def grow(self, state: Medians, capacity: int) -> Medians:
        return Medians(state.examples.grown(capacity), pad_rows(state.medians, capacity))


@final
@dataclass(frozen=True)
class NearestNeighbours(Head[Examples]):
    """Each of the nearest examples votes with the inverse of its Euclidean distance."""

    neighbours: int = 5

    @property
    def keeps_features(self) -> bool:
        return True

    def init(self, key: jax.Array, dim: int, capacity: int) -> Examples:
        return Examples.empty(dim, capacity)

    def learn(self, state: Examples, lesson: Lesson, key: jax.Array) -> Examples:
        """An example that is taught its fine class stops voting for its parent."""
        labels = np.asarray(lesson.labels)[lesson.mask]
        rows = np.flatnonzero(np.isin(state.labels, np.asarray(lesson.parents)[labels]))
        if len(rows):
            taught = {row.tobytes() for row in np.asarray(lesson.features)[lesson.mask]}
            features = np.asarray(state.features)
            copies = [row for row in rows if features[row].tobytes() in taught]
            labels = np.delete(np.asarray(state.labels), copies)
            state = Examples(np.delete(features, copies, axis=0), labels, state.known)
        return state.adding(lesson)

    def logits(self, state: Examples, features: Array) -> jax.Array:
        return self.logits_of(features)(state)

    def logits_of(self, features: Array) -> Callable[[Examples], jax.Array]:
        """Each call searches only the examples added since the last. None may have been removed."""
        queries, searched = np.asarray(features, np.float32), 0
        distances = np.full((len(queries), self.neighbours), np.inf, np.float32)
        labels = np.zeros(distances.shape, np.int32)

        def logits(state: Examples) -> jax.Array:
            nonlocal searched
            examples, theirs = (np.asarray(x)[searched:] for x in (state.features, state.labels))
            _search(queries, examples, theirs, distances, labels)
            searched = len(state.labels)
            return _vote(distances, labels, state.known)

        return logits

    def forget(self, state: Examples, column: int) -> Examples:
        return state.without(column)

    def grow(self, state: Examples, capacity: int) -> Examples:
        return state.grown(capacity)


def _search(
    queries: np.ndarray,
    examples: np.ndarray,
    their_labels: np.ndarray,
    distances: np.ndarray,
    labels: np.ndarray,
) -> None:
    """Improve each query's best `distances` and `labels`, both [n, neighbours], in place."""
    size = min(_BLOCK, bucket(max(len(examples), distances.shape[1]), smallest=64))
    blocks = [
        jax.device_put(
            [pad_rows(x[start : start + size], size) for x in (examples, their_labels)]
            + [np.arange(start, start + size) < len(examples)]
        )
        for start in range(0, len(examples), size)
    ]
    for start in range(0, len(queries), _BLOCK):
        rows = slice(start, start + _BLOCK)
        own, best = jnp.asarray(queries[rows]), (distances[rows], labels[rows])
        for block in blocks:
            best = _closer(own, *block, *best)
        distances[rows], labels[rows] = best


@jax.jit
def _closer(
    queries: jax.Array,
    examples: jax.Array,
    their_labels: jax.Array,
    is_real: jax.Array,
    distances: jax.Array,
    labels: jax.Array,
) -> tuple[jax.Array, jax.Array]:
    count, origin = distances.shape[1], jnp.mean(examples, axis=0, where=is_real[:, None])
    centred = examples - origin  # Features far from zero would lose digits.
    products = jnp.matmul(queries - origin, centred.T, precision="highest")
    closeness = products - jnp.where(is_real, jnp.sum(centred * centred, axis=1) / 2, jnp.inf)
    rows = jax.lax.top_k(closeness, count)[1]
    # A product ranks well enough, but only a difference gives a copy a distance of zero.
    exact = jnp.linalg.norm(queries[:, None] - examples[rows], axis=-1)
    distances = jnp.hstack([distances, jnp.where(is_real[rows], exact, jnp.inf)])
    nearest, places = jax.lax.top_k(-distances, count)
    return -nearest, jnp.take_along_axis(jnp.hstack([labels, their_labels[rows]]), places, axis=1)


@jax.jit
def _vote(distances: jax.Array, labels: jax.Array, known: jax.Array) -> jax.Array:
    """Return the log of each column's share of the votes. Exact copies take all of them."""
    weights = jnp.where(distances[:, :1] == 0, distances == 0, 1 / distances)
    shares = jax.vmap(functools.partial(jnp.bincount, length=len(known)))(labels, weights)
    return jnp.where(known, jnp.log(shares / shares.sum(1, keepdims=True) + _NO_VOTE), MASKED)
