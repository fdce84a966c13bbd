"""One ring buffer of past keys for each coarse class."""

from typing import Self

import jax
import jax.numpy as jnp
from flax import struct


@struct.dataclass
class Queue:
    """Attributes:
    keys: [classes, slots, dim].
    cursor: [classes], the slot that each class writes next.
    filled: [classes], how many of its slots hold a key.
    """

    keys: jax.Array
    cursor: jax.Array
    filled: jax.Array

    @classmethod
    def empty(cls, classes: int, slots: int, dim: int) -> Self:
        return cls(
            keys=jnp.zeros((classes, slots, dim)),
            cursor=jnp.zeros(classes, jnp.int32),
            filled=jnp.zeros(classes, jnp.int32),
        )

    def push(self, keys: jax.Array, labels: jax.Array) -> Self:
        """Add keys [n, dim] of classes [n], as if one at a time."""
        classes, slots, _ = self.keys.shape
        members = jax.nn.one_hot(labels, classes, dtype=jnp.int32)
        counts = members.sum(0)
        rank = (members.cumsum(0) * members).sum(1) - 1
        # A key that a later one of this batch would overwrite is aimed past the end and dropped,
        # since the order of two writes to one slot is undefined.
        survives = rank >= counts[labels] - slots
        slot = jnp.where(survives, (self.cursor[labels] + rank) % slots, slots)
        return type(self)(
            keys=self.keys.at[labels, slot].set(keys, mode="drop"),
            cursor=(self.cursor + counts) % slots,
            filled=jnp.minimum(self.filled + counts, slots),
        )

    def is_filled(self, labels: jax.Array) -> jax.Array:
        """Return [n, slots]: which slots of each label's buffer hold a key."""
        return jnp.arange(self.keys.shape[1]) < self.filled[labels, None]


def own_class_products(vectors: jax.Array, keys: jax.Array, labels: jax.Array) -> jax.Array:
    """Return [n, slots]: each vector [n, dim] times the keys [classes, slots, dim] of its class."""
    if len(keys) > len(vectors) // 4:
        return jnp.einsum("nd,nsd->ns", vectors, keys[labels])
    # With few classes, one product with all keys is cheaper than a copy of keys for each row.
    return jnp.einsum("nd,csd->ncs", vectors, keys)[jnp.arange(len(vectors)), labels]
