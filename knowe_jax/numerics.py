"""Array helpers that heads and losses share."""

import functools
from typing import Any, TypeVar

import jax
import jax.numpy as jnp
import numpy as np

Array = jax.Array | np.ndarray
PyTree = Any  # Arrays in nested containers whose form only their maker knows.
Tree = TypeVar("Tree")

MASKED = -1e9
"""The logit of a masked entry. It is finite, since -inf gives NaN gradients."""


def exact_product(left: Array, right: Array) -> jax.Array:
    """A matrix product in full float32. By default a GPU keeps 11 bits of its inputs, a TPU 8."""
    return jnp.matmul(left, right, precision="highest")


def unit(vectors: Array, axis: int = -1) -> jax.Array:
    return jnp.multiply(vectors, inverse_length(vectors, axis))


def host_unit(rows: np.ndarray) -> np.ndarray:
    """`unit` for the rows of a NumPy array."""
    return rows / np.maximum(np.sqrt(np.einsum("nd,nd->n", rows, rows)), 1e-12)[:, None]


def host_log_softmax(logits: np.ndarray) -> np.ndarray:
    """Along the last axis of a NumPy array."""
    shifted = logits - logits.max(-1, keepdims=True)
    return shifted - np.log(np.exp(shifted).sum(-1, keepdims=True))


def mean_angle(before: np.ndarray, after: np.ndarray) -> float:
    """The mean angle between the rows of two arrays [n, dim], in degrees."""
    cosines = np.sum(host_unit(before.astype(float)) * host_unit(after.astype(float)), axis=1)
    return float(np.degrees(np.arccos(cosines.clip(-1, 1))).mean())


def inverse_length(vectors: Array, axis: int = -1) -> jax.Array:
    """The ε sits inside the root to keep the gradient at zero finite."""
    return jax.lax.rsqrt(jnp.sum(vectors * vectors, axis, keepdims=True) + 1e-24)


def all_finite(tree: PyTree) -> bool:
    """Return whether every array of a pytree is free of NaN and infinity."""
    return all(np.isfinite(leaf).all() for leaf in jax.device_get(jax.tree.leaves(tree)))


def named_leaves(tree: PyTree) -> dict[str, Array]:
    """Name each array by its path of fields. Models and checkpoints are stored under these."""
    return {
        jax.tree_util.keystr(path, simple=True, separator=".") or "array": leaf
        for path, leaf in jax.tree.leaves_with_path(tree)
    }


def pad_rows(array: np.ndarray, rows: int) -> np.ndarray:
    """Extend [n, ...] with zeros to [rows, ...]."""
    if len(array) == rows:
        return array
    return np.pad(array, [(0, rows - len(array))] + [(0, 0)] * (array.ndim - 1))


def rows_by_value(values: np.ndarray) -> dict[int, np.ndarray]:
    """Map each distinct one of integers [n] to its rows, in order."""
    order = np.argsort(values, kind="stable")
    distinct, starts = np.unique(values[order], return_index=True)
    return dict(zip(distinct.tolist(), np.split(order, starts[1:]), strict=False))


def bucket(size: int, smallest: int = 8) -> int:
    """Round up to a power of two, so that similar sizes share a compilation."""
    return max(smallest, 1 << (size - 1).bit_length())


def key_for(*numbers: int) -> jax.Array:
    """Return the random key of, say, a seed and a session, without compiling anything."""
    data = np.random.SeedSequence([len(numbers), *numbers]).generate_state(2)
    return jax.random.wrap_key_data(jnp.asarray(data), impl="threefry2x32")


def known_only(known: Array, scores: jax.Array) -> jax.Array:
    """Turn scores [n, capacity] of any scale into logits where only `known` columns can win."""
    best = jnp.max(scores, axis=1, where=known, initial=-jnp.inf, keepdims=True)
    return jnp.where(known, jnp.maximum(scores - best, MASKED / 2), MASKED)


def segment_logsumexp(values: jax.Array, segments: Array, count: int) -> jax.Array:
    """Map [n, k] to [n, count], by the segment [k] of each. An empty one gives `MASKED`."""
    peak = jnp.maximum(
        jax.ops.segment_max(jax.lax.stop_gradient(values.T), segments, count), MASKED
    )
    total = jax.ops.segment_sum(jnp.exp(values.T - peak[segments]), segments, count)
    return (peak + jnp.log(jnp.maximum(total, 1e-30))).T


def pad_columns(tree: Tree, capacity: int) -> Tree:
    """Extend the last axis of every array with zeros."""

    def padded(leaf: Array) -> jax.Array:
        return jnp.pad(leaf, [(0, 0)] * (leaf.ndim - 1) + [(0, capacity - leaf.shape[-1])])

    return jax.tree.map(padded, tree)


def clear_column(tree: Tree, column: int) -> Tree:
    """Zero one place of the last axis of every array."""
    return jax.tree.map(lambda leaf: jnp.asarray(leaf).at[..., column].set(False), tree)


@functools.cache
def orthonormal_columns(rows: int, columns: int) -> np.ndarray:
    """Return a random projection [rows, columns] that is the same in every release."""
    # The stream of `RandomState` never changes, and the signs make the factors unique.
    axes, rest = np.linalg.qr(np.random.RandomState(0).randn(rows, columns))
    return (axes * np.sign(rest.diagonal())).astype(np.float32)
