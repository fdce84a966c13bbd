"""Bringing images to one size."""

import numpy as np
from PIL import Image, ImageOps

from knowe_jax.data.inputs import Images, Pixels
from knowe_jax.data.photos.pictures.decoding import Picture, open_picture
from knowe_jax.runtime.parallel import map_ahead
from knowe_jax.runtime.progress import Progress


def centre_square(pixels: np.ndarray, size: int) -> np.ndarray:
    """Scale the central square of a uint8 image [h, w, 1 or 3] to [size, size, 1 or 3]."""
    if pixels.shape[:2] == (size, size):
        return pixels
    image = Image.fromarray(pixels[..., 0] if pixels.shape[-1] == 1 else pixels)
    return np.asarray(ImageOps.fit(image, (size, size))).reshape(size, size, -1)


def as_pixels(images: Images, size: int) -> Pixels:
    """Return the central square of each image, as [n, size, size, channels]."""
    if isinstance(images, Pixels) and images.size == (size, size):
        return images
    if isinstance(images, Pixels):
        channels, rows = (
            images.rows.shape[3],
            map_ahead(lambda x: centre_square(x, size), images.rows),
        )
    else:
        channels, rows = 3, map_ahead(lambda x: _decoded(x, size), images.rows)
    pixels = np.empty((len(images), size, size, channels), np.uint8)
    with Progress("Resizing", len(images), "images") as progress:
        for number, row in enumerate(rows):
            pixels[number] = row
            progress.advance()
    return Pixels(pixels)


def _decoded(picture: Picture, size: int) -> np.ndarray:
    return centre_square(np.asarray(open_picture(picture)), size)
