"""Changes to the columns after a lesson's descent, against the bias towards new classes."""

import abc
from dataclasses import dataclass
from typing import final

import jax
import jax.numpy as jnp

from knowe_jax.numerics import Array

Memory = dict[str, jax.Array] | None


class Correction(abc.ABC):
    def init(self, dim: int, capacity: int) -> Memory:
        """Return what it remembers between lessons. Columns are each array's last axis."""
        return None

    @abc.abstractmethod
    def __call__(
        self, weights: jax.Array, memory: Memory, old: jax.Array, new: Array
    ) -> tuple[jax.Array, Memory]:
        """Return weights [dim, capacity] and memory, given the masks of old and of new columns."""


@final
@dataclass(frozen=True)
class WeightAligning(Correction):
    """Zhao et al. (2020): scale the new columns so that their mean norm is the old columns'."""

    def __call__(
        self, weights: jax.Array, memory: Memory, old: jax.Array, new: Array
    ) -> tuple[jax.Array, Memory]:
        norms = jnp.linalg.norm(weights, axis=0)
        ratio = jnp.mean(norms, where=old) / jnp.mean(norms, where=new)
        return jnp.where(new & old.any(), weights * ratio, weights), None


@final
@dataclass(frozen=True)
class ScaIL(Correction):
    """Belouadah and Popescu (2020): bring old columns back as first learned, at today's scale.

    A lesson's *profile* is the mean r-th smallest magnitude among its new columns. An old column's
    weight of rank r is multiplied by today's profile at r over its own lesson's.
    """

    def init(self, dim: int, capacity: int) -> dict[str, jax.Array]:
        return {"first": jnp.zeros((dim, capacity)), "profile": jnp.zeros((dim, capacity))}

    def __call__(
        self, weights: jax.Array, memory: Memory, old: jax.Array, new: Array
    ) -> tuple[jax.Array, Memory]:
        assert memory is not None
        profile = jnp.mean(jnp.sort(jnp.abs(weights), axis=0), axis=1, where=new, keepdims=True)
        first, then = memory["first"], memory["profile"]
        rank = jnp.argsort(jnp.argsort(jnp.abs(first), axis=0), axis=0)
        ratio = jnp.take_along_axis(profile / jnp.maximum(then, 1e-30), rank, axis=0)
        memory = {"first": jnp.where(new, weights, first), "profile": jnp.where(new, profile, then)}
        return jnp.where(old, first * ratio, weights), memory
