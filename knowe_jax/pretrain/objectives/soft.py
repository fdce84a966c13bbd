"""A contrastive loss with soft targets, after MaskCon (Feng and Patras, CVPR 2023)."""

from dataclasses import dataclass
from typing import final

import jax
import jax.numpy as jnp

from knowe_jax.numerics import MASKED, unit
from knowe_jax.pretrain.objectives.objective import Keys, Objective, QueryOutputs
from knowe_jax.pretrain.queue import EMPTY, Queue, SharedQueue


@final
@dataclass(frozen=True)
class SoftTargets(Objective):
    temperature: float
    target_temperature: float
    soft_weight: float
    shares_queue: bool = False

    def empty_queue(self, classes: int, slots: int, dim: int) -> Queue | SharedQueue:
        if self.shares_queue:
            return SharedQueue.empty(slots, dim)
        return Queue.empty(classes, slots, dim)

    def contrastive(self, outputs: QueryOutputs, keys: Keys | None, labels: jax.Array) -> jax.Array:
        assert keys is not None
        softness = (self.target_temperature, self.soft_weight)
        return soft_loss(outputs.queries, *keys, labels, self.temperature, *softness)


def soft_loss(
    queries: jax.Array,
    keys: jax.Array,
    queue: Queue | SharedQueue,
    labels: jax.Array,
    temperature: float,
    target_temperature: float,
    soft_weight: float,
) -> jax.Array:
    """InfoNCE over the keys of all classes, with soft targets.

    ANCOR pushes an image away from every other of its coarse class, those of its own fine class
    included. Here a queued key of that class is a partial positive, by its likeness to the
    image's own key. The most alike counts as much as the own key.

    Args:
        queries, keys, queue, labels, temperature: as for `ancor_loss`.
        target_temperature: how fast a key's share falls with its likeness.
        soft_weight: the share of the soft targets; the rest is on the own key alone.
    """
    queued, owners = queue.flat()
    queries, keys, queued = unit(queries), unit(keys), unit(queued)
    positive = jnp.sum(queries * keys, axis=1) / temperature
    logits = jnp.where(owners == EMPTY, MASKED, queries @ queued.T / temperature)
    total = jnp.logaddexp(positive, jax.nn.logsumexp(logits, 1))

    is_sibling = owners == labels[:, None]
    likeness = jnp.where(is_sibling, keys @ queued.T, MASKED)
    shares = is_sibling * jnp.exp((likeness - likeness.max(1, keepdims=True)) / target_temperature)
    # The targets' mean logit is the logit of their mean key.
    soft_key = (keys + shares @ queued) / (1 + shares.sum(1, keepdims=True))
    target = soft_weight * soft_key + (1 - soft_weight) * keys
    return jnp.mean(total - jnp.sum(queries * target, axis=1) / temperature)
