"""Contrastive losses: ANCOR's (the Knowe paper's equation 1), and one with soft targets."""

import jax
import jax.numpy as jnp

from knowe_jax.numerics import MASKED, unit
from knowe_jax.pretrain.negatives import log_sum_of_negatives
from knowe_jax.pretrain.queue import Queue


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


def soft_loss(
    queries: jax.Array,
    keys: jax.Array,
    queue: Queue,
    labels: jax.Array,
    temperature: float,
    target_temperature: float,
    soft_weight: float,
) -> jax.Array:
    """InfoNCE over the keys of all classes, with soft targets as in MaskCon (CVPR 2023).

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
