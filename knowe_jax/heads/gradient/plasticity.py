"""Which columns a lesson may change."""

import enum

import jax
import jax.numpy as jnp

from knowe_jax.numerics import Array


class Plasticity(enum.Enum):
    """The two masks multiply logits by zero, so a masked column gets no gradient from that row."""

    NEW_ONLY = "new-only"
    ALL_COLUMNS = "all-columns"
    SINGLE_MASK = "single-mask"
    GROUP_MASK = "group-mask"

    @property
    def masks_logits(self) -> bool:
        return self in (Plasticity.SINGLE_MASK, Plasticity.GROUP_MASK)

    def columns(self, known: Array, new: Array) -> Array:
        """Map the masks of known and of new columns, [capacity], to that of the plastic ones."""
        return new if self is Plasticity.NEW_ONLY else known | new

    def in_training(self, logits: jax.Array, labels: Array, rows: Array) -> jax.Array:
        """Mask the logits [n, capacity] of a batch with `labels` [n], of which `rows` are real."""
        if not self.masks_logits:
            return logits
        own = (labels[:, None] == jnp.arange(logits.shape[1])) & rows[:, None]
        return logits * (own if self is Plasticity.SINGLE_MASK else own.any(0))
