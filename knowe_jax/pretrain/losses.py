"""ANCOR's contrastive loss (the Knowe paper's equation 1)."""

import jax
import jax.numpy as jnp

from knowe_jax.numerics import MASKED, unit
from knowe_jax.pretrain.queue import Queue, own_class_products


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
    queries, keys, negatives = unit(queries), unit(keys), unit(queue.keys)
    if class_weights is not None:
        centres = unit(jax.lax.stop_gradient(class_weights))
        queries = unit(queries - centres[labels])
        keys = unit(keys - centres[labels])
        negatives = unit(negatives - centres[:, None])
    positive = jnp.sum(queries * keys, axis=1) / temperature
    negative = own_class_products(queries, negatives, labels) / temperature
    negative = jnp.where(queue.is_filled(labels), negative, MASKED)
    return jnp.mean(jnp.logaddexp(positive, jax.nn.logsumexp(negative, axis=1)) - positive)
