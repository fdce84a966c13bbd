"""EXIF's orientations."""

from collections.abc import Sequence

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


def turned_shares(box: Sequence[float], turn: Image.Transpose) -> list[float]:
    """Turn left, top, right and bottom, in shares of the sides, with their photo."""
    swaps, down, across = _AXES[turn]
    xs, ys = (box[1::2], box[::2]) if swaps else (box[::2], box[1::2])
    xs, ys = (x if way > 0 else [1 - x[1], 1 - x[0]] for x, way in ((xs, across), (ys, down)))
    return [xs[0], ys[0], xs[1], ys[1]]


def turned(values: np.ndarray, turn: Image.Transpose | None) -> np.ndarray:
    """Turn [h, w, c] as `Image.transpose` does."""
    swaps, down, across = (False, 1, 1) if turn is None else _AXES[turn]
    return (values.swapaxes(0, 1) if swaps else values)[::down, ::across]
