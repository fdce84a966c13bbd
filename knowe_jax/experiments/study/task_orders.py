"""Teaching one head several task orders at once, and scoring it after every epoch."""

import functools
import threading
from collections.abc import Iterator, Sequence
from concurrent.futures import CancelledError
from dataclasses import dataclass, field
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from knowe_jax.data.dataset import Split
from knowe_jax.data.inputs import Embeddings
from knowe_jax.experiments.study.scenarios import Tasks
from knowe_jax.heads import teaching
from knowe_jax.heads.gradient.head import Columns
from knowe_jax.heads.head import Head, Lesson
from knowe_jax.numerics import PyTree, key_for, pad_rows
from knowe_jax.runtime.devices import on_cpu

_MOST_FLOATS = 2**27  # Of lessons and logits, for the orders that run together.
_LIGHT_WORK = 2**25  # Multiplications in an epoch of one order, under which compiling takes longer.


class OrderOutcome(NamedTuple):
    """One task order's outcome.

    Attributes:
        correct: [tasks, epochs], test images that were right. A head without epochs has one.
        params: a gradient-trained head's parameters at the start and after each task.
    """

    correct: np.ndarray
    params: list[dict[str, np.ndarray]]


@dataclass(frozen=True, eq=False)
class TaskRunner:
    """Features under a scenario's labels. Every lesson is padded to `rows`.

    Once `stop` is set, teaching ends before its next task: a thread hears no Ctrl-C of its own.
    """

    train: Split[Embeddings]
    test: Split[Embeddings]
    classes: int
    rows: int
    stop: threading.Event = field(default_factory=threading.Event)

    def teach(
        self, head: Head, orders: Sequence[Tasks], seeds: Sequence[int]
    ) -> Iterator[OrderOutcome]:
        """Yield each order's outcome, as soon as it is known."""
        if not head.is_traceable:
            yield from map(functools.partial(self._teach_one, head), orders, seeds)
            return
        floats = self.rows * self.train.inputs.dim + len(self.test.labels) * self.classes
        size = max(1, _MOST_FLOATS // floats)
        for start in range(0, len(seeds), size):
            yield from self._teach_stacked(
                head, orders[start : start + size], seeds[start : start + size]
            )

    def _teach_stacked(
        self, head: Head, orders: Sequence[Tasks], seeds: Sequence[int]
    ) -> list[OrderOutcome]:
        states = _stacked([self._init(head, seed) for seed in seeds])
        correct, params = [], [_params(states)]
        for number, tasks in enumerate(zip(*orders, strict=True)):
            keys = np.stack([jax.random.key_data(key_for(seed, number)) for seed in seeds])
            lessons = self._lessons(np.stack([self._padded(rows) for rows in tasks]))
            states, counts = self._learner(head, states, lessons, keys, *self._on_device)
            _check_finite(states, number)
            correct.append(np.asarray(counts))
            params.append(_params(states))
        return [
            OrderOutcome(own, [{name: x[i] for name, x in then.items()} for then in params if then])
            for i, own in enumerate(np.stack(correct, axis=1))
        ]

    def _teach_one(self, head: Head, tasks: Tasks, seed: int) -> OrderOutcome:
        state, logits, correct = self._init(head, seed), head.logits_of(self.test.inputs.rows), []

        def count(state: PyTree) -> np.ndarray:
            return np.asarray(np.sum(np.asarray(logits(state)).argmax(1) == self.test.labels))

        for number, rows in enumerate(tasks):
            lesson = self._lessons(self._padded(rows))
            state, counts = head.learn_recorded(state, lesson, key_for(seed, number), count)
            _check_finite(state, number)
            correct.append(counts)
        return OrderOutcome(np.stack(correct), [])

    def _init(self, head: Head, seed: int) -> PyTree:
        return teaching.empty_state(head, self.train.inputs.dim, self.classes, seed)

    def _padded(self, rows: np.ndarray) -> np.ndarray:
        return pad_rows(rows + 1, self.rows) - 1

    def _lessons(self, rows: np.ndarray) -> Lesson:
        """Gather training rows [..., n], where −1 is padding, into lessons with the same axes."""
        if self.stop.is_set():
            raise CancelledError
        return teaching.task_lessons(self.train.inputs.rows, self.train.labels, rows, self.classes)

    @property
    def _learner(self) -> jax.stages.Wrapped:
        work = (self.rows + len(self.test.labels)) * self.train.inputs.dim * self.classes
        return _compiled_learner(optimises_less=on_cpu() and work < _LIGHT_WORK)

    @functools.cached_property
    def _on_device(self) -> tuple[jax.Array, jax.Array]:
        return jax.device_put((self.test.inputs.rows, self.test.labels))


@functools.cache
def _compiled_learner(optimises_less: bool) -> jax.stages.Wrapped:
    options = {"xla_backend_optimization_level": 1} if optimises_less else {}
    return jax.jit(_learn_stacked, static_argnums=0, compiler_options=options)


def _learn_stacked(
    head: Head,
    states: PyTree,
    lessons: Lesson,
    keys: jax.Array,
    queries: jax.Array,
    truth: jax.Array,
) -> tuple[PyTree, jax.Array]:
    def count(state: PyTree) -> jax.Array:
        return jnp.sum(head.logits(state, queries).argmax(1) == truth)

    def learn(state: PyTree, lesson: Lesson, key: jax.Array) -> tuple[PyTree, jax.Array]:
        key = jax.random.wrap_key_data(key, impl="threefry2x32")
        return head.learn_recorded(state, lesson, key, count)

    return jax.vmap(learn)(states, lessons, keys)


def _stacked(trees: list[PyTree]) -> PyTree:
    return jax.tree.map(lambda *leaves: np.stack(leaves), *jax.device_get(trees))


def _params(state: PyTree) -> dict[str, np.ndarray]:
    return jax.device_get(state.params) if isinstance(state, Columns) else {}


def _check_finite(state: PyTree, number: int) -> None:
    teaching.require_finite(
        state,
        f"The head stopped being finite in task {number + 1}. Finished heads are kept. Scale the "
        "features down, or lower study.linear_rate and study.normalised_rate.",
    )
