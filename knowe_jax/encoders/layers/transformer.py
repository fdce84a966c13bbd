"""The layers that the transformers share."""

import functools
from typing import cast

import flax.linen as nn
import jax
import jax.numpy as jnp

from knowe_jax.numerics import PyTree


def layer_norm(x: jax.Array, name: str, epsilon: float = 1e-6) -> jax.Array:
    return nn.LayerNorm(epsilon, dtype=x.dtype, name=name)(x)


def dense(x: jax.Array, width: int, name: str) -> jax.Array:
    rows = nn.Dense(width, dtype=x.dtype, name=name)(x.reshape(-1, x.shape[-1]))
    return rows.reshape(*x.shape[:-1], width)


def exact_gelu(x: jax.Array) -> jax.Array:
    return x * (0.5 + 0.5 * jax.lax.erf(x * 0.5**0.5))  # Flax's goes through erfc.


def quick_gelu(x: jax.Array) -> jax.Array:
    return x * jax.nn.sigmoid(1.702 * x)


def attend(
    queries: jax.Array, keys: jax.Array, values: jax.Array, heads: int, is_causal: bool = False
) -> jax.Array:
    """Map queries [n, q, width] and keys and values [n, k, width] to [n, q, width]."""

    def split(x: jax.Array) -> jax.Array:
        return x.reshape(*x.shape[:2], heads, -1).swapaxes(1, 2)

    scaled = split(queries) * (queries.shape[-1] // heads) ** -0.5
    logits = (scaled @ split(keys).swapaxes(2, 3)).astype(jnp.float32)
    if is_causal:
        logits = jnp.where(
            jnp.tri(keys.shape[1], dtype=bool)[-queries.shape[1] :], logits, -jnp.inf
        )
    weights = jnp.exp(logits - jax.lax.stop_gradient(logits.max(-1, keepdims=True)))
    # The softmax divides after the product, which is smaller than the weights.
    mixed = (weights.astype(values.dtype) @ split(values)) / weights.sum(-1, keepdims=True)
    return mixed.astype(values.dtype).swapaxes(1, 2).reshape(queries.shape)


def apply_block(owner: nn.Module, name: str, block: nn.Module, x: jax.Array) -> jax.Array:
    """Run a block that has no parent, with the weights that `owner` holds under `name`."""
    if owner.is_initializing():
        return block.clone(parent=owner, name=name)(x)
    return _applied(block, owner.get_variable("params", name), x)


@functools.partial(jax.jit, static_argnums=0)
def _applied(block: nn.Module, params: PyTree, x: jax.Array) -> jax.Array:
    """Traced once for all equal blocks, which shortens the wait for a first answer."""
    return cast(jax.Array, block.apply({"params": params}, x))


class PatchProjection(nn.Module):
    """A convolution whose stride is its size, as one matrix product."""

    width: int
    patch: int
    has_bias: bool = True

    @nn.compact
    def __call__(self, images: jax.Array) -> jax.Array:
        """Map images [n, h, w, 3] to [n, h // patch, w // patch, width]."""
        patch = self.patch
        count, rows, columns = len(images), images.shape[1] // patch, images.shape[2] // patch
        kernel = self.param("kernel", nn.initializers.lecun_normal(), (patch, patch, 3, self.width))
        bias = self.param("bias", nn.initializers.zeros, (self.width,)) if self.has_bias else 0
        patches = images[:, : rows * patch, : columns * patch]
        patches = patches.reshape(count, rows, patch, columns, -1).swapaxes(2, 3)
        kernel = kernel.reshape(-1, self.width).astype(images.dtype)
        return (patches.reshape(-1, len(kernel)) @ kernel + bias).reshape(count, rows, columns, -1)
