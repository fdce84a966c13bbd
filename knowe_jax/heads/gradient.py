"""Heads trained by gradient descent. Knowe is a cosine score with only new columns plastic."""

import functools
from dataclasses import dataclass, replace
from typing import Any, final

import jax
import jax.numpy as jnp
import optax
from flax import struct

from knowe_jax.heads.head import Head, Lesson
from knowe_jax.heads.plasticity import Plasticity
from knowe_jax.heads.scores import Params, Score
from knowe_jax.heads.trainer import Descent, minimise
from knowe_jax.numerics import MASKED


@struct.dataclass
class Columns:
    """Attributes:
    params: the score's parameters, such as `weights` [dim, capacity].
    known: [capacity], true for the columns in use.
    """

    params: Params
    known: jax.Array


@final
@dataclass(frozen=True)
class GradientHead(Head):
    """A score and a plasticity rule, with a descent for the coarse lesson and one for the rest."""

    score: Score
    plasticity: Plasticity
    coarse_descent: Descent
    fine_descent: Descent

    @functools.partial(jax.jit, static_argnums=(0, 2, 3))
    def init(self, key: jax.Array, dim: int, capacity: int) -> Columns:
        params = jax.tree.map(jnp.zeros_like, self.score.init(key, dim, capacity))
        return Columns(params, jnp.zeros(capacity, bool))

    @functools.partial(jax.jit, static_argnums=0)
    def learn(self, state: Columns, lesson: Lesson, key: jax.Array) -> Columns:
        for_columns, for_batches = jax.random.split(key)
        fresh = self.score.init(for_columns, *state.params["weights"].shape)
        opened = Columns(_choose(lesson.new, fresh, state.params), state.known | lesson.new)
        return self.train(opened, lesson, for_batches)

    def train(self, state: Columns, lesson: Lesson, key: jax.Array) -> Columns:
        """Descend from columns that already have their first values.

        `multi_transform` labels whole leaves, so the matrix is held twice, as `frozen` and `live`,
        and a traced mask picks each column from one of them. Neither weight decay nor momentum
        can then reach a frozen column, and the mask can change without a new compilation.
        """
        descent = self.coarse_descent if lesson.is_base else self.fine_descent
        rows = len(lesson.labels)
        plastic = self.plasticity.columns(state.known, lesson.new)

        def merged(copies: dict[str, Params]) -> Columns:
            return Columns(_choose(plastic, copies["live"], copies["frozen"]), state.known)

        optimiser = optax.multi_transform(
            {"frozen": optax.set_to_zero(), "live": descent.optimiser(rows)},
            {"frozen": "frozen", "live": "live"},
        )
        trained = minimise(
            lambda copies, batch: self.loss(merged(copies), batch),
            {"frozen": state.params, "live": state.params},
            optimiser,
            lesson,
            descent.layout(rows),
            key,
        )
        return merged(trained)

    def loss(self, state: Columns, lesson: Lesson) -> jax.Array:
        """The mean cross-entropy over all known columns: the paper's equation 3."""
        logits = self.logits(state, lesson.features)
        losses = optax.softmax_cross_entropy_with_integer_labels(logits, lesson.labels)
        return jnp.where(lesson.mask, losses, 0).sum() / jnp.maximum(lesson.mask.sum(), 1)

    @functools.partial(jax.jit, static_argnums=0)
    def logits(self, state: Columns, features: Any) -> jax.Array:
        return jnp.where(state.known, self.score(state.params, features), MASKED)

    def forget(self, state: Columns, column: int) -> Columns:
        kept = jnp.arange(len(state.known)) != column
        return jax.tree.map(lambda leaf: jnp.where(kept, leaf, jnp.zeros_like(leaf)), state)

    @functools.partial(jax.jit, static_argnums=(0, 2))
    def grow(self, state: Columns, capacity: int) -> Columns:
        extra = [(0, capacity - len(state.known))]
        return jax.tree.map(lambda leaf: jnp.pad(leaf, [(0, 0)] * (leaf.ndim - 1) + extra), state)

    def base_head(self) -> Head:
        return replace(self, plasticity=Plasticity.NEW_ONLY, fine_descent=self.coarse_descent)


def _choose(columns: jax.Array, chosen: Params, otherwise: Params) -> Params:
    return jax.tree.map(lambda a, b: jnp.where(columns, a, b), chosen, otherwise)
