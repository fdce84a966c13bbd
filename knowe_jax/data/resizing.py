"""Bringing images to one size."""

from typing import Any

import numpy as np
from PIL import Image, ImageOps

from knowe_jax.data.decoding import open_picture
from knowe_jax.parallel import map_ahead
from knowe_jax.progress import Progress


def centre_square(pixels: np.ndarray, size: int) -> np.ndarray:
    """Scale the central square of a uint8 image [h, w, 1 or 3] to [size, size, 1 or 3]."""
    if pixels.shape[:2] == (size, size):
        return pixels
    image = Image.fromarray(pixels[..., 0] if pixels.shape[-1] == 1 else pixels)
    return np.asarray(ImageOps.fit(image, (size, size))).reshape(size, size, -1)


def as_pixels(inputs: np.ndarray, size: int) -> np.ndarray:
    """Return images, or the photos at paths, as one uint8 array [n, size, size, channels]."""
    if inputs.shape[1:3] == (size, size):
        return inputs
    are_files = inputs.dtype == object

    def resized(item: Any) -> np.ndarray:
        return centre_square(np.asarray(open_picture(item)) if are_files else item, size)

    pixels = np.empty((len(inputs), size, size, 3 if are_files else inputs.shape[3]), np.uint8)
    with Progress("Resizing", len(inputs), "images") as progress:
        for row, image in enumerate(map_ahead(resized, inputs)):
            pixels[row] = image
            progress.advance()
    return pixels
