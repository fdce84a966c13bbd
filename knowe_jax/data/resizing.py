"""Bringing images to one size."""

import numpy as np
from PIL import Image, ImageOps


def centre_square(pixels: np.ndarray, size: int) -> np.ndarray:
    """Scale the central square of a uint8 image [h, w, 1 or 3] to [size, size, 1 or 3]."""
    if pixels.shape[:2] == (size, size):
        return pixels
    image = Image.fromarray(pixels[..., 0] if pixels.shape[-1] == 1 else pixels)
    return np.asarray(ImageOps.fit(image, (size, size))).reshape(size, size, -1)
