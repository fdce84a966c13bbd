"""What a middle layer still sees, and the last one has learned to ignore."""

import jax
import jax.numpy as jnp

from knowe_jax.numerics import unit

OUTPUT_LENGTH = 3**-0.5  # Of joined features of length 1. Their two parts then vary about alike.


def middle_of(depth: int) -> int:
    """Return the number, from 1, of the block whose tokens are used."""
    return max(round(2 * depth / 3), 1)


def with_texture(output: jax.Array, tokens: jax.Array) -> jax.Array:
    """Map an output [n, width] and patches' tokens [n, t, width] to [n, 2 · width], of length 1.

    The texture is how much each channel varies over the photo, as in Huang and Belongie's styles.
    """
    tokens = unit(_centred(tokens.astype(jnp.float32), 2))
    texture = _centred(jnp.sqrt(jnp.mean(_centred(tokens, 1) ** 2, 1) + 1e-12), 1)
    rest = (1 - OUTPUT_LENGTH**2) ** 0.5
    return jnp.concatenate([OUTPUT_LENGTH * unit(output), rest * unit(texture)], 1)


def _centred(x: jax.Array, axis: int) -> jax.Array:
    return x - x.mean(axis, keepdims=True)
