"""Answering the same queries after every session, without repeating work that has not changed."""

import functools
from collections.abc import Callable, Sequence
from dataclasses import replace

import jax
import jax.numpy as jnp
import numpy as np

from knowe_jax.experiments.sessions.scoring import Guesses
from knowe_jax.heads import teaching
from knowe_jax.heads.coarse_only import CoarseOnly
from knowe_jax.heads.gradient.head import Columns, GradientHead
from knowe_jax.heads.gradient.plasticity import Plasticity
from knowe_jax.heads.head import Head, State
from knowe_jax.heads.parent_first.head import ParentFirst, Seen
from knowe_jax.heads.parent_first.untaught import Untaught
from knowe_jax.numerics import PyTree, pad_rows

_MOST_LOGITS = 2**25  # Held at once while predicting.
_WIDE = 512  # Below this capacity, the shortcuts' own compilations cost more than they save.
_ROWS = 256  # Of a batch whose logits stay in the processor's cache.
_COLUMN_STEP = 256  # Each number of columns is compiled anew.


def predict(head: Head[State], state: State, features: np.ndarray, capacity: int) -> Guesses:
    """Return the best column and its probability, each [n], for features [n, dim]."""
    size, best, confidence = min(len(features), max(1, _MOST_LOGITS // capacity)), [], []
    for logits in teaching.logits_in_batches(head, state, features, size):
        best.append(logits.argmax(1))
        confidence.append(1 / np.exp(logits - logits.max(1, keepdims=True)).sum(1))
    return Guesses(np.concatenate(best), np.concatenate(confidence))


def answerer(
    head: Head, queries: np.ndarray, capacity: int, lessons: Sequence[np.ndarray]
) -> Callable[[PyTree], Guesses]:
    """Return `predict` for queries [n, dim], as a function of one run's successive states.

    `lessons` are the columns that each session teaches, from session 0. No answer depends on which
    earlier states were seen, so a resumed run gives the same bits.
    """
    answer: Callable[[PyTree], Guesses]
    if capacity >= _WIDE and isinstance(head, GradientHead) and head.score.is_columnwise:
        answer = _ByColumns(head, queries, lessons)
    elif isinstance(head, ParentFirst):
        answer = _ByTaughtChildren(head, queries)
    else:
        answer = functools.partial(predict, head, features=queries, capacity=capacity)
    last: tuple[PyTree, Guesses] | None = None

    def unless_unchanged(state: PyTree) -> Guesses:
        nonlocal last
        # The floor hands back the very state that it was given.
        if last is None or last[0] is not state or not isinstance(head, CoarseOnly):
            last = state, answer(state)
            failure = f"{type(head).__name__}.logits gave NaN or infinity."
            teaching.require_finite(last[1].confidence, failure)
        return last[1]

    return unless_unchanged


class _ByColumns:
    """Scores the known columns alone, and those that stay frozen just once."""

    def __init__(
        self, head: GradientHead, queries: np.ndarray, lessons: Sequence[np.ndarray]
    ) -> None:
        self._head, self._queries, self._waiting = head, jnp.asarray(queries), list(lessons)
        self._clear()

    def _clear(self) -> None:
        self._best = np.zeros(len(self._queries), int)
        self._peak, self._total = np.full((2, len(self._queries)), -np.inf)

    def __call__(self, state: Columns) -> Guesses:
        head, state = self._head, jax.device_get(state)
        known = np.asarray(state.known)
        if head.plasticity is Plasticity.NEW_ONLY and not (head.correction or head.stream):
            while self._waiting and known[self._waiting[0]].all():
                self._add(state, np.isin(np.arange(len(known)), self._waiting.pop(0)))
        else:
            self._clear()
            self._add(state, known)
        return Guesses(self._best, np.exp(self._peak - self._total).astype(np.float32))

    def _add(self, state: Columns, pending: np.ndarray) -> None:
        columns = np.argsort(~pending, stable=True)[: _width(int(pending.sum()))]
        params = {name: leaf[..., columns] for name, leaf in state.params.items()}
        narrow = Columns(params, jnp.asarray(pending[columns]))
        place, peak, rest = jax.device_get(_best_of_columns(self._head, narrow, self._queries))
        best = columns[place]
        wins = (peak > self._peak) | ((peak == self._peak) & (best < self._best))
        self._best, self._peak = np.where(wins, best, self._best), np.maximum(peak, self._peak)
        self._total = np.logaddexp(self._total, peak.astype(float) + np.log(rest))


class _ByTaughtChildren:
    """Works out once what only session 0 decides, and skips empty columns.

    Its batches have one size, so that any number of queries shares a compilation.
    """

    def __init__(self, head: ParentFirst, queries: np.ndarray) -> None:
        self._head, self._queries = head, queries
        self._seen: list[Seen] = []

    def __call__(self, state: PyTree) -> Guesses:
        count = len(self._queries)
        self._seen = self._seen or [
            _seen(replace(state, children=None), pad_rows(self._queries[x : x + _ROWS], _ROWS))
            for x in range(0, count, _ROWS)
        ]
        children = jax.device_get(state.children)
        in_use = (children.shots > 0) | (np.arange(len(children.shots)) < len(state.totals))
        columns = np.argsort(~in_use, stable=True)[: _width(int(in_use.sum()))]
        narrow = replace(state, children=jax.tree.map(lambda rows: rows[columns], children))
        narrow, left = jax.device_put(narrow), _untaught(self._head, state)
        found = [_best_of_children(self._head, narrow, left, x) for x in self._seen]
        place, _, rest = (np.concatenate(x)[:count] for x in zip(*found, strict=True))
        return Guesses(columns[place], 1 / rest)


def _width(columns: int) -> int:
    return 16 if columns <= 16 else -(-columns // _COLUMN_STEP) * _COLUMN_STEP


@jax.jit
def _seen(state: PyTree, queries: np.ndarray) -> Seen:
    return state.see(queries)


@functools.partial(jax.jit, static_argnums=0)
def _untaught(head: ParentFirst, state: PyTree) -> Untaught:
    """By itself, since it is slow to compile and the same for every query."""
    return head.untaught(state)


@functools.partial(jax.jit, static_argnums=0)
def _best_of_children(head: ParentFirst, state: PyTree, left: Untaught, seen: Seen) -> PyTree:
    return _best(head.combine(state, seen.of_parents, state.projections(seen), left))


@functools.partial(jax.jit, static_argnums=0)
def _best_of_columns(head: GradientHead, state: Columns, queries: jax.Array) -> PyTree:
    return _in_batches(lambda rows: _best(head.logits(state, rows)), queries)


def _best(logits: jax.Array) -> tuple[jax.Array, jax.Array, jax.Array]:
    """Map [n, k] to the best place, its logit, and the sum of all odds against it, each [n]."""
    peak = logits.max(1, keepdims=True)
    place = jnp.where(logits == peak, jnp.arange(logits.shape[1]), logits.shape[1] - 1).min(1)
    return place, peak[:, 0], jnp.exp(logits - peak).sum(1)


def _in_batches(function: Callable[[jax.Array], PyTree], rows: jax.Array) -> PyTree:
    """Apply a function to rows [n, dim]. Padding keeps it to one compilation."""
    padded = jnp.pad(rows, ((0, -len(rows) % _ROWS), (0, 0)))
    results = jax.lax.map(function, padded.reshape(-1, _ROWS, rows.shape[1]))
    return jax.tree.map(lambda x: x.reshape(-1)[: len(rows)], results)
