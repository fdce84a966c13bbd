"""What the detector proposes in a whole photo, and in its tiles if objects are small."""

import itertools
import math
from typing import NamedTuple

import numpy as np
from PIL import Image

from knowe_jax.classifier.objects.constants import TOO_SMALL, USUAL_SIZE
from knowe_jax.classifier.objects.geometry import areas
from knowe_jax.encoders.owlvit.detector import Detector
from knowe_jax.encoders.owlvit.network import Outputs

OVERLAP = 0.25  # Of a tile, so that an object of the usual size lies whole in some tile.

_MOST_ALONG = 10
_SMALLEST_TILE = 384  # Pixels. The detector enlarges it twice.


class View(NamedTuple):
    """What the detector sees in `area` [4]. Its boxes are in the photo's pixels."""

    area: np.ndarray
    seen: Outputs


def view(detector: Detector, image: Image.Image, area: np.ndarray | None = None) -> View:
    part = image if area is None else image.crop(tuple(area.tolist()))
    area = np.array([0, 0, *image.size]) if area is None else area
    seen = detector.look(detector.prepare(part))
    boxes = np.asarray(seen.boxes).clip(0, 1) * np.tile(part.size, 2) + np.tile(area[:2], 2)
    return View(area, seen._replace(boxes=boxes))


def tiles_for(boxes: np.ndarray, size: tuple[int, int], seen_in: np.ndarray) -> list[np.ndarray]:
    """Return the areas [4] in which objects like `boxes` [n, 4] would have the usual size.

    There are none if they are large enough in views of the area `seen_in` [4], or if the photo has
    no more detail to give.

    >>> whole, small = np.array([0, 0, 1400, 800]), np.array([[0, 0, 50, 50]])
    >>> [x.tolist() for x in tiles_for(small, (1400, 800), whole)][::7]
    [[0, 0, 500, 500], [900, 300, 1400, 800]]
    """
    if not len(boxes):
        return []
    typical, now = math.sqrt(np.median(areas(boxes))), math.sqrt(areas(seen_in[None])[0])
    fewest = max(size) / (1 + (_MOST_ALONG - 1) * (1 - OVERLAP))
    side = math.ceil(max(typical / USUAL_SIZE, _SMALLEST_TILE, fewest))
    if typical >= TOO_SMALL * now or side > (1 - OVERLAP) * max(seen_in[2:] - seen_in[:2]):
        return []
    spans = (_spans(length, min(side, length)) for length in size)
    return [np.array([x[0], y[0], x[1], y[1]]) for x, y in itertools.product(*spans)]


def are_cut(own: View, size: tuple[int, int]) -> np.ndarray:
    """Return [n]: which boxes touch an edge of their tile that is not the photo's."""
    is_inner = own.area != np.array([0, 0, *size])
    is_near = np.abs(own.seen.boxes - own.area) < 0.01 * np.tile(own.area[2:] - own.area[:2], 2)
    return (is_near & is_inner).any(1)


def _spans(length: int, side: int) -> list[tuple[int, int]]:
    count = 1 + math.ceil((length - side) / (side * (1 - OVERLAP)) - 1e-6)
    return [(start, start + side) for start in np.linspace(0, length - side, count).astype(int)]
