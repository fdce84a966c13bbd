"""Terms that a fine lesson adds to the cross-entropy."""

import abc
from collections.abc import Callable
from dataclasses import dataclass
from typing import final

import jax
import jax.numpy as jnp

from knowe_jax.heads.head import Lesson
from knowe_jax.numerics import exact_product
from knowe_jax.taxonomy import NO_PARENT


class Penalty(abc.ABC):
    @abc.abstractmethod
    def prepare(
        self, weights: jax.Array, known: jax.Array, lesson: Lesson
    ) -> Callable[[jax.Array], jax.Array]:
        """From the columns [dim, capacity] at a lesson's start, return the term for any others."""


@final
@dataclass(frozen=True)
class Subspace(Penalty):
    """Akyürek et al. (2021): keep new columns short, and near the span of the coarse columns.

    The term is α‖W_new‖ + β Σ distance(column, span). Neither part is squared.
    """

    alpha: float
    beta: float

    def prepare(
        self, weights: jax.Array, known: jax.Array, lesson: Lesson
    ) -> Callable[[jax.Array], jax.Array]:
        is_coarse = known & ~lesson.new & (lesson.parents == NO_PARENT)
        # With the coarse columns in front, the first columns of Q span just them.
        basis = jnp.linalg.qr(weights[:, jnp.argsort(~is_coarse, stable=True)])[0]
        basis *= jnp.arange(basis.shape[1]) < is_coarse.sum()
        # A lesson has no more classes than rows, which bounds the work of each step.
        new = jnp.argsort(~lesson.new, stable=True)[: len(lesson.labels)]

        def term(weights: jax.Array) -> jax.Array:
            rows = jnp.transpose(weights).at[new].get(unique_indices=True) * lesson.new[new, None]
            # The nearest point of the span is a minimum, so its own movement adds no gradient.
            inside = exact_product(exact_product(rows, basis), basis.T)
            outside = rows - jax.lax.stop_gradient(inside)
            return self.alpha * _length(rows) + self.beta * _length(outside, axis=1).sum()

        return term


def _length(values: jax.Array, axis: int | None = None) -> jax.Array:
    return jnp.sqrt(jnp.sum(values * values, axis) + 1e-24)  # The ε keeps the gradient finite.
