"""Learning a session with the encoder inside the loss."""

import functools
from dataclasses import dataclass, replace
from typing import cast, final

import flax.linen as nn
import jax
import jax.numpy as jnp
import optax

from knowe_jax.encoders.catalogue import build_network
from knowe_jax.encoders.encoder import Encoder
from knowe_jax.encoders.layers.convolutional import Training
from knowe_jax.encoders.preprocessing import Preprocessing
from knowe_jax.encoders.weights.pytorch import Variables
from knowe_jax.heads.gradient.descent import Position, minimise
from knowe_jax.heads.gradient.head import Columns, GradientHead, Problem, columns_optimiser
from knowe_jax.heads.head import Lesson
from knowe_jax.numerics import MASKED, PyTree

# The logits [n, capacity] before the session, and which columns were known then.
_Teacher = tuple[jax.Array, jax.Array]


@final
@dataclass(frozen=True)
class Distillation:
    """Li and Hoiem's Learning without Forgetting: stay near the last session's outputs.

    Attributes:
        weight: its share of the loss. The cross-entropy has the rest.
    """

    weight: float
    temperature: float

    def __call__(self, logits: jax.Array, before: jax.Array, old: jax.Array) -> jax.Array:
        """The cross-entropy between two softened outputs [n, capacity], over the `old` columns."""
        now, then = (jnp.where(old, x / self.temperature, MASKED) for x in (logits, before))
        return optax.softmax_cross_entropy(now, jax.nn.softmax(then)).mean()


@final
@dataclass(frozen=True)
class FineTune:
    """Trains the encoder, in training mode, with the head's optimiser but at its own rate."""

    head: GradientHead
    encoder_rate: float
    distillation: Distillation | None = None

    def learn(
        self, encoder: Encoder, state: Columns, lesson: Lesson, key: jax.Array
    ) -> tuple[Encoder, Columns]:
        """Learn a lesson whose `features` are prepared uint8 images [n, h, w, c].

        It must have no padding, which would enter BatchNorm's statistics.
        """
        parts = build_network(encoder.settings), encoder.preprocessing
        for_columns, for_steps = jax.random.split(key)
        opened, at, teacher = self._start(*parts, encoder.variables, state, lesson, for_columns)
        # A signal cannot stop a compiled loop, and a session may take minutes.
        for number in range(self.head.fine_descent.epochs):
            at = self._step(*parts, opened, teacher, lesson, at, for_steps, number)
            jax.block_until_ready(at)
        variables = {"params": at.params["encoder"], **at.statistics}
        return replace(encoder, weights=variables), self._finish(opened, lesson, at.params)

    @functools.partial(jax.jit, static_argnums=(0, 1, 2))
    def _start(
        self,
        network: nn.Module,
        preprocessing: Preprocessing,
        variables: Variables,
        before: Columns,
        lesson: Lesson,
        key: jax.Array,
    ) -> tuple[Columns, Position, _Teacher | None]:
        teacher = None
        if self.distillation is not None:
            features = cast(
                jax.Array, network.apply(variables, preprocessing.normalise(lesson.features))
            )
            teacher = self.head.logits(before, features), before.known
        opened = self.head.opened(before, lesson, key)
        problem = self.head.problem(opened, lesson)
        params = problem.start.params | {"encoder": variables["params"]}
        statistics = {name: value for name, value in variables.items() if name != "params"}
        start = Position(params, self._optimiser(problem, lesson).init(params), statistics)
        return opened, start, teacher

    @functools.partial(jax.jit, static_argnums=(0, 1, 2))
    def _step(
        self,
        network: nn.Module,
        preprocessing: Preprocessing,
        opened: Columns,
        teacher: _Teacher | None,
        lesson: Lesson,
        at: Position,
        key: jax.Array,
        number: int,
    ) -> Position:
        problem = self.head.problem(opened, lesson)

        def loss(
            params: PyTree, statistics: PyTree, batch: Lesson, key: jax.Array
        ) -> tuple[jax.Array, PyTree]:
            features, statistics = network.apply(
                {"params": params["encoder"], **statistics},
                preprocessing.normalise(batch.features),
                Training(step=jnp.zeros((), int)),
                rngs={"dropout": key},
                mutable=list(statistics),
            )
            state = problem.columns(params)
            total = problem.loss(state, replace(batch, features=features))
            if (distillation := self.distillation) is not None and teacher is not None:
                kept = distillation(self.head.logits(state, features), *teacher)
                total = (1 - distillation.weight) * total + distillation.weight * kept
            return total, statistics

        optimiser, key = self._optimiser(problem, lesson), jax.random.fold_in(key, number)
        # Every step takes the whole lesson, which keeps it in line with the teacher's rows.
        return minimise(loss, at, optimiser, lesson, (1, 1), key)[0]

    @functools.partial(jax.jit, static_argnums=0)
    def _finish(self, opened: Columns, lesson: Lesson, params: PyTree) -> Columns:
        return self.head.corrected(self.head.problem(opened, lesson).columns(params), lesson)

    def _optimiser(self, problem: Problem, lesson: Lesson) -> optax.GradientTransformation:
        rows = len(lesson.labels)
        for_encoder = replace(problem.descent, learning_rate=self.encoder_rate).optimiser(rows)
        return columns_optimiser(problem.descent, rows, encoder=for_encoder)
