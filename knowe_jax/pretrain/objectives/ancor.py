"""ANCOR's loss (https://arxiv.org/abs/2012.03515), which is the Knowe paper's equation 1."""

from dataclasses import dataclass
from typing import final

import jax
import jax.numpy as jnp

from knowe_jax.numerics import unit
from knowe_jax.pretrain.objectives.negatives import log_sum_of_negatives
from knowe_jax.pretrain.objectives.objective import Keys, Objective, QueryOutputs
from knowe_jax.pretrain.queue import Queue


@final
@dataclass(frozen=True)
class Ancor(Objective):
    temperature: float
    angular: bool

    def contrastive(self, outputs: QueryOutputs, keys: Keys | None, labels: jax.Array) -> jax.Array:
        assert keys is not None and isinstance(keys.queue, Queue)
        weights = outputs.class_weights if self.angular else None
        return ancor_loss(outputs.queries, keys.own, keys.queue, labels, weights, self.temperature)


def ancor_loss(
    queries: jax.Array,
    keys: jax.Array,
    queue: Queue,
    labels: jax.Array,
    class_weights: jax.Array | None,
    temperature: float,
) -> jax.Array:
    """InfoNCE whose negatives are the queued keys of the image's own coarse class.

    Args:
        queries: [n, dim], from one view.
        keys: [n, dim], the positives, from the other view.
        queue: past keys.
        labels: [n] coarse classes.
        class_weights: [classes, dim]. Angular normalisation compares vectors by their direction
            as seen from their class's weight. `None` compares plain directions.
        temperature: τ.

    Returns:
        The mean over the batch.
    """
    centres = jnp.zeros_like(queue.keys[:, 0])
    if class_weights is not None:
        centres = unit(jax.lax.stop_gradient(class_weights))
    queries, keys = (unit(unit(vectors) - centres[labels]) for vectors in (queries, keys))
    positive = jnp.sum(queries * keys, axis=1) / temperature
    negative = log_sum_of_negatives(queries, queue, labels, centres, temperature)
    return jnp.mean(jnp.logaddexp(positive, negative) - positive)
