"""A detector's proposals in a whole photo, and the tiles in which to look for small objects."""

import itertools
import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from knowe_jax.detection.boxes import Detections, box_area, typical_side
from knowe_jax.detection.constants import FEWEST_HINTS, HINT, TOO_SMALL, USUAL_SIZE

OVERLAP = 0.25  # Of a tile, so that an object of the usual size lies whole in some tile.
CLOSEST = 1 + 9 * (1 - OVERLAP)  # The most times that a tile goes into a side, which ten cover.
SMALLEST_TILE = 384  # Pixels. The detector enlarges it twice.
MOST_DETECTIONS = 5000

Size = tuple[int, int]


class Proposals(NamedTuple):
    """What a detector sees in one area of a photo.

    Attributes:
        area, boxes: [4] and [n, 4], in the photo's pixels, or both in shares of its sides.
        vectors: [n, dim], of length 1.
        shifts, scales: [n], which turn a vector's cosine with a text into a logit.
    """

    area: np.ndarray
    boxes: np.ndarray
    vectors: np.ndarray
    shifts: np.ndarray
    scales: np.ndarray


Proposer = Callable[[np.ndarray], Proposals]  # Looks at an area [4] of one photo.


def whole_area(size: Size) -> np.ndarray:
    return np.array([0, 0, *size])


def tile_side(boxes: np.ndarray, size: Size, seen_in: np.ndarray) -> int:
    """Return the side of tiles in which objects like `boxes` [n, 4] would have the usual size.

    It is 0 if they are large enough in views of the area `seen_in` [4], or if the photo has no more
    detail to give.
    """
    if not len(boxes):
        return 0
    typical, now = typical_side(boxes), math.sqrt(box_area(seen_in[None])[0])
    side = math.ceil(max(typical / USUAL_SIZE, SMALLEST_TILE, max(size) / CLOSEST))
    is_smaller = side <= (1 - OVERLAP) * max(seen_in[2:] - seen_in[:2])
    return side if typical < TOO_SMALL * now and is_smaller else 0


def tiles(size: Size, sides: Size) -> list[np.ndarray]:
    """Return overlapping areas [4] that cover a photo, or none for sides of 0.

    >>> [x.tolist() for x in tiles((1400, 800), (500, 500))][::7]
    [[0, 0, 500, 500], [900, 300, 1400, 800]]
    """
    spans = (_spans(x, min(x, side)) if side else [] for x, side in zip(size, sides, strict=True))
    return [np.array([x[0], y[0], x[1], y[1]]) for x, y in itertools.product(*spans)]


def are_cut(boxes: np.ndarray, area: np.ndarray, size: Size) -> np.ndarray:
    """Return [n]: which boxes touch an edge of their tile that is not the photo's."""
    is_near = np.abs(boxes - area) < 0.01 * np.tile(area[2:] - area[:2], 2)
    return (is_near & (area != whole_area(size))).any(1)


def crowd(found: Detections) -> np.ndarray:
    """Return the boxes that hint at objects, if many do. One that is too small scores low."""
    hints = found.boxes[found.scores >= HINT * found.threshold]
    return hints if len(hints) >= FEWEST_HINTS else hints[:0]


def _spans(length: int, side: int) -> list[tuple[int, int]]:
    count = 1 + math.ceil((length - side) / (side * (1 - OVERLAP)) - 1e-6)
    return [(start, start + side) for start in np.linspace(0, length - side, count).astype(int)]
