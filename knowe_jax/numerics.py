"""Array helpers that heads and losses share."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

# The logit of a masked entry. It is finite, since -inf gives NaN gradients.
MASKED = -1e9


def unit(vectors: jax.Array, axis: int = -1) -> jax.Array:
    return vectors * inverse_length(vectors, axis)


def host_unit(rows: np.ndarray) -> np.ndarray:
    """`unit` for the rows of a NumPy array."""
    return rows / np.maximum(np.linalg.norm(rows, axis=1, keepdims=True), 1e-12)


def inverse_length(vectors: jax.Array, axis: int = -1) -> jax.Array:
    """The ε sits inside the root to keep the gradient at zero finite."""
    return jax.lax.rsqrt(jnp.sum(vectors * vectors, axis, keepdims=True) + 1e-24)


def all_finite(tree: Any) -> bool:
    """Return whether every array of a pytree is free of NaN and infinity."""
    return all(np.isfinite(leaf).all() for leaf in jax.device_get(jax.tree.leaves(tree)))


def pad_rows(array: np.ndarray, rows: int) -> np.ndarray:
    """Extend [n, ...] with zeros to [rows, ...]."""
    if len(array) == rows:
        return array
    return np.pad(array, [(0, rows - len(array))] + [(0, 0)] * (array.ndim - 1))


def bucket(size: int, smallest: int = 8) -> int:
    """Round up to a power of two, so that similar sizes share a compilation."""
    return max(smallest, 1 << (size - 1).bit_length())


def key_for(*numbers: int) -> jax.Array:
    """Return the random key of, say, a seed and a session, without compiling anything."""
    data = np.random.SeedSequence([len(numbers), *numbers]).generate_state(2)
    return jax.random.wrap_key_data(jnp.asarray(data), impl="threefry2x32")
