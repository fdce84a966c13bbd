"""A contrastive loss with soft targets, after MaskCon (Feng and Patras, CVPR 2023)."""

from dataclasses import dataclass
from typing import final

import jax
import jax.numpy as jnp

from knowe_jax.numerics import MASKED, unit
from knowe_jax.pretrain.objectives.objective import Keys, Objective, Outputs
from knowe_jax.pretrain.queue import Queue


@final
@dataclass(frozen=True)
class SoftTargets(Objective):
    temperature: float
    target_temperature: float
    soft_weight: float

    def contrastive(self, outputs: Outputs, keys: Keys | None, labels: jax.Array) -> jax.Array:
        assert keys is not None
        softness = (self.target_temperature, self.soft_weight)
        return soft_loss(outputs.queries, *keys, labels, self.temperature, *softness)


def soft_loss(
    queries: jax.Array,
    keys: jax.Array,
    queue: Queue,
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
    queries, keys, queued = unit(queries), unit(keys), unit(queue.keys)
    filled = queue.is_filled(jnp.arange(len(queued)))
    positive = jnp.sum(queries * keys, axis=1) / temperature
    logits = jnp.einsum("nd,csd->ncs", queries, queued) / temperature
    total = jnp.logaddexp(positive, jax.nn.logsumexp(jnp.where(filled, logits, MASKED), (1, 2)))

    siblings = queued[labels]
    likeness = jnp.where(filled[labels], jnp.einsum("nd,nsd->ns", keys, siblings), MASKED)
    shares = filled[labels] * jnp.exp(
        (likeness - likeness.max(1, keepdims=True)) / target_temperature
    )
    # The targets' mean logit is the logit of their mean key.
    soft_key = (keys + jnp.einsum("ns,nsd->nd", shares, siblings)) / (
        1 + shares.sum(1, keepdims=True)
    )
    target = soft_weight * soft_key + (1 - soft_weight) * keys
    return jnp.mean(total - jnp.sum(queries * target, axis=1) / temperature)
