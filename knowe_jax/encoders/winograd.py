"""A 3×3 convolution with a quarter of the multiplications: Winograd's F(4×4, 3×3).

XLA's CPU convolution is slow, above all its gradient, while its matrix product runs near the
machine's peak. So every stage here is a matrix product, and plain autodiff yields a backward pass
of the same kind. The matrices follow from interpolation at 0, ±1, ±2 and ∞.
"""

import functools

import jax
import jax.numpy as jnp
import numpy as np

_TILE = 4
_SPAN = _TILE + 2
_INPUT = np.array(
    [
        [4, 0, -5, 0, 1, 0],
        [0, -4, -4, 1, 1, 0],
        [0, 4, -4, -1, 1, 0],
        [0, -2, -1, 2, 1, 0],
        [0, 2, -1, -2, 1, 0],
        [0, 4, 0, -5, 0, 1],
    ]
)
_KERNEL = np.array([[6, 0, 0], [-4, -4, -4], [-4, 4, -4], [1, 2, 4], [1, -2, 4], [0, 0, 24]]) / 24
_OUTPUT = np.array(
    [[1, 1, 1, 1, 1, 0], [0, 1, -1, 2, -2, 0], [0, 1, 1, 4, 4, 0], [0, 1, -1, 8, -8, 1]]
)


def suits(height: int, width: int) -> bool:
    """Return whether a feature map is one on which this beats the stock convolution.

    Under one tile most of the work is padding; the dense transforms grow with the side.
    """
    return min(height, width) >= _TILE and max(height, width) <= 64


def convolve(images: jax.Array, kernel: jax.Array) -> jax.Array:
    """Convolve [n, h, w, c] with [3, 3, c, k], at stride 1 with zero padding, to [n, h, w, k]."""
    count, height, width, channels = images.shape
    split_rows, join_rows = _transforms(height)
    split_columns, join_columns = _transforms(width)
    rows, columns = len(split_rows), len(split_columns)
    filters = np.kron(_KERNEL, _KERNEL).astype(np.float32) @ kernel.reshape(9, -1)
    filters = filters.reshape(_SPAN**2, channels, -1)
    pixels = images.transpose(1, 2, 0, 3)  # Space first, so that each transform is one product.

    if rows == columns == _SPAN:  # A single tile: both axes at once.
        tiles = np.kron(split_rows, split_columns) @ pixels.reshape(height * width, -1)
        products = tiles.reshape(_SPAN**2, count, channels) @ filters
        output = np.kron(join_rows, join_columns) @ products.reshape(_SPAN**2, -1)
    else:
        tiles = (split_rows @ pixels.reshape(height, -1)).reshape(rows, width, -1)
        tiles = jnp.broadcast_to(split_columns, (rows, columns, width)) @ tiles
        tiles = tiles.reshape(_SPAN, rows // _SPAN, _SPAN, -1, channels).swapaxes(1, 2)
        products = tiles.reshape(_SPAN**2, -1, channels) @ filters
        products = products.reshape(_SPAN, _SPAN, rows // _SPAN, -1).swapaxes(1, 2)
        output = jnp.broadcast_to(join_columns, (rows, width, columns))
        output = output @ products.reshape(rows, columns, -1)
        output = join_rows @ output.reshape(rows, -1)
    return output.reshape(height, width, count, -1).transpose(2, 0, 1, 3)


@functools.cache
def _transforms(size: int) -> tuple[np.ndarray, np.ndarray]:
    """Return matrices [6 × tiles, size] and [size, 6 × tiles] that pad, tile and transform."""
    tiles = -(-size // _TILE)
    split = np.zeros((_SPAN, tiles, tiles * _TILE + 2), np.float32)
    join = np.zeros((tiles * _TILE, _SPAN, tiles), np.float32)
    for tile in range(tiles):
        start = tile * _TILE
        split[:, tile, start : start + _SPAN] = _INPUT
        join[start : start + _TILE, :, tile] = _OUTPUT
    return split[..., 1 : size + 1].reshape(-1, size), join[:size].reshape(size, -1)
