"""The one gradient descent loop that all trained heads use, with or without their encoder."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import NamedTuple

import jax
import jax.numpy as jnp
import optax

from knowe_jax.heads.gradient.shuffle import shuffled
from knowe_jax.heads.head import Lesson, repr_without_none
from knowe_jax.numerics import PyTree


@dataclass(frozen=True, repr=False)
class Descent:
    """SGD with momentum and weight decay.

    Attributes:
        batch_size: 0 takes the whole lesson in each step.
        min_steps: a small lesson gets more epochs, to reach this many steps.
        anneal: whether the rate falls to zero along a cosine.
        clip: the greatest norm of a gradient.
    """

    epochs: int
    learning_rate: float
    momentum: float
    weight_decay: float
    batch_size: int = 0
    min_steps: int = 0
    nesterov: bool = False
    anneal: bool = False
    clip: float | None = None

    __repr__ = repr_without_none

    def layout(self, rows: int) -> tuple[int, int]:
        """Return the number of epochs, and of batches in each, for a lesson of `rows`."""
        batches = -(-rows // self.batch_size) if self.batch_size else 1
        return max(self.epochs, -(-self.min_steps // batches)), batches

    def optimiser(self, rows: int) -> optax.GradientTransformation:
        epochs, batches = self.layout(rows)
        rate: optax.ScalarOrSchedule = self.learning_rate
        if self.anneal:
            rate = optax.cosine_decay_schedule(self.learning_rate, epochs * batches)
        return optax.chain(
            optax.clip_by_global_norm(self.clip) if self.clip else optax.identity(),
            optax.add_decayed_weights(self.weight_decay),
            optax.sgd(rate, self.momentum, self.nesterov),
        )


class Position(NamedTuple):
    """Where a descent stands. `statistics` are what the loss itself updates, as BatchNorm's."""

    params: PyTree
    optimiser_state: optax.OptState
    statistics: PyTree = None


# Maps params, statistics, a batch and a key to the loss and the new statistics.
Loss = Callable[[PyTree, PyTree, Lesson, jax.Array], tuple[jax.Array, PyTree]]


def minimise(
    loss: Loss,
    start: Position,
    optimiser: optax.GradientTransformation,
    lesson: Lesson,
    layout: tuple[int, int],
    key: jax.Array,
    record: Callable[[PyTree], PyTree] = lambda params: None,
) -> tuple[Position, PyTree]:
    """Descend `loss` for `layout`'s epochs and batches.

    Returns:
        The last position, and `record(params)` after each epoch, stacked along a first axis.
    """
    epochs, batches = layout
    rows = len(lesson.labels)

    def step(at: Position, batch: Lesson, key: jax.Array) -> Position:
        grads, statistics = jax.grad(loss, has_aux=True)(at.params, at.statistics, batch, key)
        updates, state = optimiser.update(grads, at.optimiser_state, at.params)
        return Position(optax.apply_updates(at.params, updates), state, statistics)

    def step_on_rows(at: Position, chosen: tuple[jax.Array, jax.Array]) -> tuple[Position, None]:
        batch = _rows(lesson, chosen[0])
        # A batch of padding alone is no step: momentum and decay would still move the weights.
        moved = step(at, batch, chosen[1])
        return jax.tree.map(lambda a, b: jnp.where(batch.mask.any(), a, b), moved, at), None

    def epoch(at: Position, number: jax.Array) -> tuple[Position, PyTree]:
        own = jax.random.fold_in(key, number)
        if batches == 1:
            at = step(at, lesson, own)
        else:
            order = shuffled(own, lesson.mask)
            order = jnp.pad(order, (0, -rows % batches), constant_values=-1).reshape(batches, -1)
            at, _ = jax.lax.scan(step_on_rows, at, (order, jax.random.split(own, batches)))
        return at, record(at.params)

    return jax.lax.scan(epoch, start, jnp.arange(epochs))


def _rows(lesson: Lesson, chosen: jax.Array) -> Lesson:
    return replace(
        lesson,
        features=lesson.features[chosen],
        labels=lesson.labels[chosen],
        mask=lesson.mask[chosen] & (chosen >= 0),
    )
