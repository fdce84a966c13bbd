"""Places in a network at which `evidence.py` asks how much each part of a photo matters."""

import flax.linen as nn
import jax
import jax.numpy as jnp

PROBES = "probes"
LAST_MAP = "last"  # The name of a convolutional network's only one.

_LONG = 3


def probed(
    owner: nn.Module, name: str, maps: jax.Array, shares: jax.Array | float = 1
) -> jax.Array:
    """Return feature maps [n, rows, columns, width] as they are, unless `PROBES` are asked for.

    A probe [rows, columns] is zero, and would push each place away from the mean place. `shares`
    [n, rows, columns, 1] say how far each place takes part.
    """
    if not _is_probed(owner):
        return maps
    probe = owner.variable(PROBES, name, jnp.zeros, maps.shape[1:3], maps.dtype).value
    fixed, shares = jax.lax.stop_gradient((maps, shares * jnp.ones_like(maps[..., :1])))
    mean = jnp.sum(shares * fixed, (1, 2), keepdims=True) / shares.sum((1, 2), keepdims=True)
    return maps + probe[..., None] * shares * (fixed - mean)


def probed_tokens(
    owner: nn.Module, layer: int, depth: int, tokens: jax.Array, grid: tuple[int, int]
) -> jax.Array:
    """Probe the patches at the end of tokens [n, t, width], if a block is in the middle third."""
    if not depth // 3 <= layer < max(2 * depth // 3, 1) or not _is_probed(owner):
        return tokens
    first = tokens.shape[1] - grid[0] * grid[1]
    maps = tokens[:, first:].reshape(len(tokens), *grid, -1)
    # A transformer keeps notes on the whole photo in a few long tokens (Darcet et al., 2024).
    lengths = jnp.linalg.norm(maps, axis=3, keepdims=True)
    maps = probed(owner, str(layer), maps, lengths <= _LONG * jnp.median(lengths))
    return jnp.concatenate([tokens[:, :first], maps.reshape(tokens[:, first:].shape)], 1)


def _is_probed(owner: nn.Module) -> bool:
    is_asked = owner.is_mutable_collection(PROBES) and not owner.is_initializing()
    return is_asked or PROBES in owner.variables
