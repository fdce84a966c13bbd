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
    filters = _on_both_axes(_KERNEL) @ kernel.reshape(9, -1)
    products = _tiles(images) @ filters.reshape(_SPAN**2, channels, -1)
    output = _on_both_axes(_OUTPUT) @ products.reshape(_SPAN**2, -1)
    down, across = _tile_count(height), _tile_count(width)
    output = output.reshape(_TILE, _TILE, across, down, count, -1).transpose(4, 3, 0, 2, 1, 5)
    return output.reshape(count, down * _TILE, across * _TILE, -1)[:, :height, :width]


def _tiles(images: jax.Array) -> jax.Array:
    """Cut [n, h, w, c] into transformed tiles, [36, tiles across × tiles down × n, c]."""
    _, height, width, channels = images.shape
    rows, columns = _split(height), _split(width)
    pixels = images.transpose(1, 2, 0, 3)  # Space first, so that each transform is one product.
    if len(rows) == len(columns) == _SPAN:  # A single tile: both axes at once.
        tiles = jnp.matmul(np.kron(rows, columns), pixels.reshape(height * width, -1))
    else:
        tiles = jnp.matmul(rows, pixels.reshape(height, -1))
        # Memory traffic sets the pace, so reorder now, before the array grows by half again.
        tiles = tiles.reshape(_SPAN, _tile_count(height), width, -1).swapaxes(1, 2)
        tiles = jnp.broadcast_to(columns, (_SPAN, *columns.shape)) @ tiles.reshape(_SPAN, width, -1)
    return tiles.reshape(_SPAN**2, -1, channels)


@functools.cache
def _split(size: int) -> np.ndarray:
    """Return the matrix [6 × tiles, size] that pads, tiles and transforms one axis."""
    tiles = _tile_count(size)
    split = np.zeros((_SPAN, tiles, tiles * _TILE + 2), np.float32)
    for tile in range(tiles):
        split[:, tile, tile * _TILE : tile * _TILE + _SPAN] = _INPUT
    return split[..., 1 : size + 1].reshape(-1, size)


def _tile_count(size: int) -> int:
    return -(-size // _TILE)


def _on_both_axes(transform: np.ndarray) -> np.ndarray:
    return np.kron(transform, transform).astype(np.float32)
