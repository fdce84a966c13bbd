"""The order of an epoch's rows."""

import math

import jax
import jax.numpy as jnp

from knowe_jax.numerics import Array


def shuffled(key: jax.Array, mask: Array) -> jax.Array:
    """Return the rows [n] in the order of `jax.random.permutation`, with those of padding last."""
    order = jnp.arange(len(mask))
    for _ in range(math.ceil(3 * math.log(len(mask), 2**32 - 1))):  # Until ties are unlikely.
        key, own = jax.random.split(key)
        order = _sorted_by(order, jax.random.bits(own, order.shape), 32)
    return _sorted_by(order, (~jnp.asarray(mask)[order]).astype(jnp.uint32), 1)


def _sorted_by(values: jax.Array, keys: jax.Array, bits: int) -> jax.Array:
    """A stable sort of values [n] by keys [n] of so many bits, a digit at a time.

    On a CPU, XLA sorts one array several times as fast as keys with values. So each row's place
    rides in the low bits of its key.
    """
    low, places = (len(keys) - 1).bit_length(), jnp.arange(len(keys), dtype=jnp.uint32)
    for shift in range(0, bits, 32 - low):
        moved = jnp.sort(keys >> shift << low | places, stable=False) & (2**low - 1)
        values, keys = values[moved], keys[moved]
    return values
