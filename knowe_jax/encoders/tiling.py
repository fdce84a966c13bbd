"""A photo as square tiles. It needs no JAX."""

from collections.abc import Callable
from typing import Any

import numpy as np
from PIL import Image


def by_tiles(
    network: Callable[[np.ndarray], Any], side: int, image: Image.Image, zoom: int
) -> np.ndarray:
    """Squash a photo to `zoom` tiles a side, and join what a network makes of each [1, ...]."""
    pixels = image.convert("RGB").resize((zoom * side,) * 2, Image.Resampling.BICUBIC)
    return joined(np.concatenate([network(x[None]) for x in split(np.asarray(pixels), zoom)]), zoom)


def split(pixels: np.ndarray, zoom: int) -> np.ndarray:
    """Cut a square [zoom · side, zoom · side, k] into tiles [zoom², side, side, k]."""
    side = len(pixels) // zoom
    return (
        pixels.reshape(zoom, side, zoom, side, -1).swapaxes(1, 2).reshape(zoom**2, side, side, -1)
    )


def joined(tiles: np.ndarray, zoom: int) -> np.ndarray:
    """The inverse of `split`."""
    side = zoom * tiles.shape[1]
    return tiles.reshape(zoom, zoom, *tiles.shape[1:]).swapaxes(1, 2).reshape(side, side, -1)
