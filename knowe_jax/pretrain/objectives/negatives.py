"""The log-sum-exp of each query's logits against the queued keys of its own class.

A key `k` counts as `unit(unit(k) − centre)`. Its product with a query follows from `q·k`, `k·k` and
`k·centre`, so the queue is only read, and never normalised into a copy.
"""

import functools

import jax
import jax.numpy as jnp

from knowe_jax.numerics import MASKED
from knowe_jax.pretrain.queue import Queue, own_class_products
from knowe_jax.runtime.devices import on_cpu

_QUERIES_AT_ONCE = 15  # With their centre, a round 16.
_KEYS_AT_ONCE = 2048  # A megabyte, which stays in a CPU's cache while it is used four times.


def log_sum_of_negatives(
    queries: jax.Array, queue: Queue, labels: jax.Array, centres: jax.Array, temperature: float
) -> jax.Array:
    """Map queries [n, dim] of classes [n] to [n]. `centres` [classes, dim] are unit, or zero.

    Only `queries` get a gradient. A class with no keys yet gives about `MASKED`.
    """
    scaled = queries / temperature
    return (in_blocks if on_cpu() else at_once)(scaled, queue, labels, centres)


def at_once(queries: jax.Array, queue: Queue, labels: jax.Array, centres: jax.Array) -> jax.Array:
    """A few large products, which suits an accelerator."""
    keys, own = queue.keys, centres[labels]
    with_centre = jnp.sum(keys * centres[:, None], axis=-1)
    first, second = _scales(jnp.sum(keys * keys, axis=-1), with_centre, centres)
    products = own_class_products(queries, keys, labels) * first[labels]
    logits = (products - jnp.sum(queries * own, axis=1, keepdims=True)) * second[labels]
    return jax.nn.logsumexp(jnp.where(queue.is_filled(labels), logits, MASKED), axis=1)


def _scales(
    squares: jax.Array, with_centre: jax.Array, centre: jax.Array
) -> tuple[jax.Array, jax.Array]:
    """Return 1 / ‖k‖ and 1 / ‖unit(k) − centre‖, from k·k and k·centre, each [..., slots]."""
    first = jax.lax.rsqrt(squares + 1e-24)
    distances = 1 + jnp.sum(centre * centre, axis=-1, keepdims=True) - 2 * with_centre * first
    return first, jax.lax.rsqrt(jnp.maximum(distances, 1e-6))


@jax.custom_vjp
def in_blocks(queries: jax.Array, queue: Queue, labels: jax.Array, centres: jax.Array) -> jax.Array:
    """One pass over each class's keys gives both the value and its gradient, which suits a CPU."""
    return _value_and_slope(queries, queue, labels, centres)[0]


def _value_and_slope(
    queries: jax.Array, queue: Queue, labels: jax.Array, centres: jax.Array
) -> tuple[jax.Array, jax.Array]:
    """The slope of a log-sum-exp is the softmax's mean of the keys."""
    count, order = len(labels), jnp.argsort(labels)
    queries = jnp.pad(jnp.asarray(queries)[order], [(0, _QUERIES_AT_ONCE), (0, 0)])
    labels = jnp.pad(jnp.asarray(labels)[order], (0, _QUERIES_AT_ONCE), constant_values=-1)

    def next_group(carry: tuple[jax.Array, ...]) -> tuple[jax.Array, ...]:
        start, *results = carry
        take = functools.partial(jax.lax.dynamic_slice_in_dim, start_index=start)
        rows, label = take(queries, slice_size=_QUERIES_AT_ONCE), labels[start]
        found = _against_one_class(rows, queue, label, jnp.asarray(centres)[label])
        # Rows of later classes come out wrong here, and their own group writes over them.
        put = functools.partial(jax.lax.dynamic_update_slice_in_dim, start_index=start, axis=0)
        size = jnp.sum(take(labels, slice_size=_QUERIES_AT_ONCE) == label)
        return start + size, *map(put, results, found)

    blank: tuple[jax.Array, ...] = (jnp.array(0), jnp.zeros(len(queries)), jnp.zeros_like(queries))
    _, values, slopes = jax.lax.while_loop(lambda carry: carry[0] < count, next_group, blank)
    back = jnp.argsort(order)
    return values[back], slopes[back]


def _against_one_class(
    queries: jax.Array, queue: Queue, label: jax.Array, centre: jax.Array
) -> tuple[jax.Array, jax.Array]:
    _, slots, dim = queue.keys.shape
    size, filled = min(slots, _KEYS_AT_ONCE), queue.filled[label]
    probes, offset = jnp.vstack([queries, centre]), (queries @ centre)[:, None]

    def next_block(number: jax.Array, carry: tuple[jax.Array, ...]) -> tuple[jax.Array, ...]:
        top, total, mean = carry
        start = jnp.minimum(number * size, slots - size)  # The last block may overlap.
        keys = jax.lax.dynamic_slice(queue.keys, (label, start, 0), (1, size, dim))[0]
        products, places = probes @ keys.T, start + jnp.arange(size)
        first, second = _scales(jnp.sum(keys * keys, axis=1), products[-1], centre)
        is_new = (places >= number * size) & (places < filled)
        logits = jnp.where(is_new, (products[:-1] * first - offset) * second, MASKED)
        higher = jnp.maximum(top, logits.max(1, keepdims=True))
        odds, fading = jnp.exp(logits - higher), jnp.exp(top - higher)
        added = (odds * second * first) @ keys - (odds * second).sum(1, keepdims=True) * centre
        return higher, fading * total + odds.sum(1, keepdims=True), fading * mean + added

    start = (jnp.full_like(offset, MASKED), jnp.ones_like(offset), jnp.zeros_like(queries))
    top, total, mean = jax.lax.fori_loop(0, -(-filled // size), next_block, start)
    return (top + jnp.log(total))[:, 0], mean / total


in_blocks.defvjp(_value_and_slope, lambda slopes, g: (g[:, None] * slopes, None, None, None))
