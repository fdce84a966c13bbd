"""The one gradient descent loop that all trained heads use."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import jax
import jax.numpy as jnp
import optax

from knowe_jax.heads.head import Lesson


@dataclass(frozen=True)
class Descent:
    """SGD with momentum and weight decay.

    Attributes:
        batch_size: 0 takes the whole lesson in each step.
        min_steps: a small lesson gets more epochs, to reach this many steps.
        anneal: whether the rate falls to zero along a cosine.
    """

    epochs: int
    learning_rate: float
    momentum: float
    weight_decay: float
    batch_size: int = 0
    min_steps: int = 0
    nesterov: bool = False
    anneal: bool = False

    def layout(self, rows: int) -> tuple[int, int]:
        """Return the number of epochs, and of batches in each, for a lesson of `rows`."""
        batches = -(-rows // self.batch_size) if self.batch_size else 1
        return max(self.epochs, -(-self.min_steps // batches)), batches

    def optimiser(self, rows: int) -> optax.GradientTransformation:
        epochs, batches = self.layout(rows)
        rate: Any = self.learning_rate
        if self.anneal:
            rate = optax.cosine_decay_schedule(rate, epochs * batches)
        return optax.chain(
            optax.add_decayed_weights(self.weight_decay),
            optax.sgd(rate, self.momentum, self.nesterov),
        )


def minimise(
    loss: Callable[[Any, Lesson], jax.Array],
    params: Any,
    optimiser: optax.GradientTransformation,
    lesson: Lesson,
    layout: tuple[int, int],
    key: jax.Array,
) -> Any:
    """Return `params` after descending `loss(params, batch)` for `layout`'s epochs and batches."""
    epochs, batches = layout
    rows = len(lesson.labels)

    def step(carry: Any, batch: Lesson) -> Any:
        params, state = carry
        updates, state = optimiser.update(jax.grad(loss)(params, batch), state, params)
        return optax.apply_updates(params, updates), state

    def epoch(carry: Any, number: jax.Array) -> tuple[Any, None]:
        if batches == 1:
            return step(carry, lesson), None
        order = jax.random.permutation(jax.random.fold_in(key, number), rows)
        # Batches are equal in size; the few rows left over are masked padding.
        order = jnp.pad(order, (0, -rows % batches), constant_values=-1).reshape(batches, -1)
        return jax.lax.scan(lambda c, chosen: (step(c, _rows(lesson, chosen)), None), carry, order)

    (params, _), _ = jax.lax.scan(epoch, (params, optimiser.init(params)), jnp.arange(epochs))
    return params


def _rows(lesson: Lesson, chosen: jax.Array) -> Lesson:
    return replace(
        lesson,
        features=lesson.features[chosen],
        labels=lesson.labels[chosen],
        mask=lesson.mask[chosen] & (chosen >= 0),
    )
