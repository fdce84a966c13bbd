"""EXIF's orientations."""

import numpy as np
from PIL import ExifTags, Image

_UPRIGHT = {
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_270,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_90,
}
# For each turn: whether rows and columns swap, and then the direction of each.
_AXES = {
    Image.Transpose.FLIP_LEFT_RIGHT: (False, 1, -1),
    Image.Transpose.ROTATE_180: (False, -1, -1),
    Image.Transpose.FLIP_TOP_BOTTOM: (False, -1, 1),
    Image.Transpose.TRANSPOSE: (True, 1, 1),
    Image.Transpose.ROTATE_270: (True, 1, -1),
    Image.Transpose.TRANSVERSE: (True, -1, -1),
    Image.Transpose.ROTATE_90: (True, -1, 1),
}


def turn_of(image: Image.Image) -> Image.Transpose | None:
    """Return what makes a loaded image upright. TIFF and HEIC turn themselves as they load."""
    try:
        return _UPRIGHT.get(image.getexif().get(ExifTags.Base.Orientation, 1))
    except (SyntaxError, ValueError, TypeError):  # Broken metadata does not spoil the pixels.
        return None


def turned(values: np.ndarray, turn: Image.Transpose | None) -> np.ndarray:
    """Turn [h, w, c] as `Image.transpose` does."""
    swaps, down, across = (False, 1, 1) if turn is None else _AXES[turn]
    return (values.swapaxes(0, 1) if swaps else values)[::down, ::across]
