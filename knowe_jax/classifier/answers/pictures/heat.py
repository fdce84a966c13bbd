"""A map laid over a photo."""

import numpy as np
from PIL import Image

_LEVELS = 0, 0.5, 1
_COLOURS = (255, 230, 0, 0), (255, 170, 0, 120), (230, 0, 20, 170)  # The last is the opacity.


def layer(heat: np.ndarray, size: tuple[int, int]) -> Image.Image:
    """Return RGBA for `heat` [rows, columns] from 0 to 1: clear, through orange, to red."""
    smooth = Image.fromarray(heat.astype(np.float32)).resize(size, Image.Resampling.BICUBIC)
    shades = Image.fromarray((255 * np.asarray(smooth).clip(0, 1)).astype(np.uint8))
    table = [np.interp(np.linspace(0, 1, 256), _LEVELS, x) for x in np.transpose(_COLOURS)]
    return Image.merge("RGBA", [shades.point(x.round().astype(int).tolist()) for x in table])


def heated(photo: Image.Image, heat: np.ndarray) -> Image.Image:
    """The photo turns grey, so that its own colours are not taken for heat."""
    return Image.alpha_composite(
        photo.convert("L").convert("RGBA"), layer(heat, photo.size)
    ).convert("RGB")


def of_departures(strengths: np.ndarray) -> np.ndarray:
    """Leave clear what is usual in normal photos, and make the threshold orange."""
    return np.interp(strengths, (0.28, 0.5, 0.8), _LEVELS)
