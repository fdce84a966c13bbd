"""Which columns a lesson may change."""

import enum

import jax


class Plasticity(enum.Enum):
    NEW_ONLY = "new-only"
    ALL_COLUMNS = "all-columns"

    def columns(self, known: jax.Array, new: jax.Array) -> jax.Array:
        """Map the masks of known and of new columns, [capacity], to that of the plastic ones."""
        return new if self is Plasticity.NEW_ONLY else known | new
