"""Convolution, computed in the way that suits the platform and the shape.

On a CPU, XLA's own has a slow gradient, and inside a compiled loop it is thirty times slower again.
"""

import functools
from collections.abc import Callable

import jax
import jax.numpy as jnp

from knowe_jax.encoders.layers import winograd
from knowe_jax.runtime.devices import on_cpu

_FEW_CHANNELS = 16


def convolve(x: jax.Array, kernel: jax.Array, stride: int) -> jax.Array:
    """Map [n, h, w, c] by [size, size, c, k] to [n, ⌈h / stride⌉, ⌈w / stride⌉, k]."""
    if len(kernel) == 1:
        return _by_patches(x, kernel, stride)
    if not on_cpu() or x.dtype != jnp.float32:
        return _stock(x, kernel, stride)
    if (len(kernel), stride) == (3, 1):
        # On a map smaller than its kernel, the stock convolution is a hundred times slower.
        if x.shape[-1] < _FEW_CHANNELS or min(x.shape[1:3]) < 4:
            return _by_patches(x, kernel, stride)
        if winograd.suits(*x.shape[1:3]):
            return winograd.convolve(x, kernel)
    return _stock_unless_trained(x, kernel, stride)


def _stock(x: jax.Array, kernel: jax.Array, stride: int) -> jax.Array:
    padding, axes = [(len(kernel) // 2,) * 2] * 2, ("NHWC", "HWIO", "NHWC")
    return jax.lax.conv_general_dilated(x, kernel, (stride,) * 2, padding, dimension_numbers=axes)


def _by_patches(x: jax.Array, kernel: jax.Array, stride: int) -> jax.Array:
    """One shifted copy for each place in the kernel, and one product."""
    (_, height, width, _), size = x.shape, len(kernel)
    padded = jnp.pad(x, [(0, 0), (size // 2,) * 2, (size // 2,) * 2, (0, 0)])
    places = [(i, j) for i in range(size) for j in range(size)]
    shifts = [padded[:, i : i + height : stride, j : j + width : stride] for i, j in places]
    patches = jnp.concatenate(shifts, axis=-1)
    # One row for each pixel: with more axes, the gradient makes a transposed copy.
    products = patches.reshape(-1, patches.shape[-1]) @ kernel.reshape(-1, kernel.shape[-1])
    return products.reshape(*patches.shape[:3], -1)


def _for_training(
    x: jax.Array, kernel: jax.Array, stride: int
) -> tuple[jax.Array, Callable[..., tuple[jax.Array, ...]]]:
    if (len(kernel), stride) == (3, 1):  # The patches of so large a map would fill the memory.
        return jax.vjp(winograd.convolve, x, kernel)
    return jax.vjp(functools.partial(_by_patches, stride=stride), x, kernel)


_stock_unless_trained = jax.custom_vjp(_stock, nondiff_argnums=(2,))
_stock_unless_trained.defvjp(_for_training, lambda stride, backward, slope: backward(slope))
