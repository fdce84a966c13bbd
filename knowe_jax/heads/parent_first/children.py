"""What is kept of each taught class, and how strongly a feature points to it."""

import jax
import jax.numpy as jnp
import numpy as np
from flax import struct

from knowe_jax.numerics import Array

Scalar = float | Array


@struct.dataclass
class Gate:
    """The constants that turn projections into probabilities.

    `scripts/tune_parent_first.py` fitted them on validation images. A model stores its own copy,
    so it keeps its meaning if they are ever fitted again.

    Attributes:
        slope, growth: a child's score rises by `slope × reach ** growth` per unit of projection.
        threshold: the share of its reach at which the score is zero.
        coherence: the prior mean product of two offsets of one child.
        trust: how many shots the mean of all children counts for, against a child's own.
        feedback: the weight of the children's evidence on the choice of parent.
        clarity: by how much sharpening raises a direction's ratio of signal to noise.
        scatter: the standard deviation of the cosine of two siblings' directions.
    """

    slope: Scalar = 130.0
    growth: Scalar = 1.3
    threshold: Scalar = 0.4
    coherence: Scalar = 0.1
    trust: Scalar = 39.0
    feedback: Scalar = 0.18
    clarity: Scalar = 2.5
    scatter: Scalar = 0.23


@struct.dataclass
class Children:
    """One row for each column of the head.

    Attributes:
        shots: [capacity], zero where the column is no taught child.
        host: [capacity], the parent among whose images it is looked for.
        is_guest: [capacity], whether that is another than its own parent.
        direction: [capacity, dim], its shots' mean offset from the host, sharpened, of length 1.
            It is zero for a child that lies at the host's very mean.
        coherence: [capacity], the mean product of two of its shots' offsets; zero for one shot.
        alignment: [capacity], the same along the host's main axes.
        place: [capacity, rank], its shots' mean place, of length 1, if there are `Neighbourhoods`.
    """

    shots: Array
    host: Array
    is_guest: Array
    direction: Array
    coherence: Array
    alignment: Array
    place: Array | None = None

    def usual(self, values: Array, prior: Scalar) -> jax.Array:
        """The mean of `values` over children of two shots or more. The prior counts as one."""
        measured = self.shots > 1
        total = jnp.where(measured, values, 0).sum() + prior
        return jnp.clip(total / (measured.sum() + 1), 0.02, 0.98)

    def likely_coherence(self, gate: Gate) -> jax.Array:
        """Return [capacity]: each child's own, drawn towards the usual one where shots are few."""
        own = jnp.maximum(self.shots - 1, 0)
        blend = (own * self.coherence + gate.trust * self.usual(self.coherence, gate.coherence)) / (
            own + gate.trust
        )
        return jnp.clip(blend, 0.01, 0.99)

    def scores(self, projections: jax.Array, gate: Gate) -> jax.Array:
        """Map projections [n, capacity] to log odds against one untaught sibling."""
        signal = self.likely_coherence(gate)
        # The projection expected of a new image of the child, on a direction from noisy shots.
        reach = signal / jnp.sqrt(signal + (1 - signal) / jnp.maximum(self.shots, 1))
        return gate.slope * reach**gate.growth * (projections - gate.threshold * reach)


def no_children(dim: int, capacity: int, rank: int = 0) -> Children:
    return Children(
        shots=np.zeros(capacity, np.float32),
        host=np.zeros(capacity, np.int32),
        is_guest=np.zeros(capacity, bool),
        direction=np.zeros((capacity, dim), np.float32),
        coherence=np.zeros(capacity, np.float32),
        alignment=np.zeros(capacity, np.float32),
        place=np.zeros((capacity, rank), np.float32) if rank else None,
    )
