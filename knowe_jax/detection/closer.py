"""Looking closer at a photo whose objects are a far smaller share of it than the taught ones."""

import math
from collections.abc import Callable
from typing import NamedTuple, Self

import numpy as np

from knowe_jax.detection import constants
from knowe_jax.detection.boxes import Detections, box_centres, box_sides, nms, typical_side
from knowe_jax.detection.tiles import (
    CLOSEST,
    MOST_DETECTIONS,
    OVERLAP,
    SMALLEST_TILE,
    Size,
    are_cut,
    crowd,
    tiles,
    whole_area,
)

Look = Callable[[np.ndarray], Detections]  # At an area [4] of one photo. Both are in its pixels.


class Usual(NamedTuple):
    """The side of a taught object as a share of its photo's, and that of the photo in pixels."""

    share: float
    pixels: float

    @classmethod
    def of(cls, taught: np.ndarray, sizes: list[Size]) -> Self:
        return cls(typical_side(taught), float(np.median(np.prod(sizes, 1)) ** 0.5))


def searched(look: Look, size: Size, usual: Usual) -> Detections:
    whole = look(whole_area(size))
    if (times := _times_closer(look, size, usual, whole)) == 1:
        return whole
    sides = math.ceil(size[0] / times), math.ceil(size[1] / times)
    is_large = (box_sides(whole.boxes) > OVERLAP * np.array(sides)).any(1)
    parts = [whole.take(is_large & _are_sure(whole))]
    for area in tiles(size, sides):
        parts.append((own := look(area)).take(~are_cut(own.boxes, area, size)))
    boxes, scores = (np.concatenate([x[field] for x in parts]) for field in (0, 1))
    details = [x.details for x in parts if x.details is not None]
    found = Detections(boxes, scores, whole.threshold, np.concatenate(details) if details else None)
    return found.take(nms(boxes, scores, max(constants.NMS_IOU), MOST_DETECTIONS))


def _times_closer(look: Look, size: Size, usual: Usual, whole: Detections) -> float:
    """A crowd of small things shows its own size. Otherwise a photo with far more pixels than the
    taught ones may show as much more, so if nothing in it is sure, some closer views are tried."""
    side = math.sqrt(math.prod(size))
    if len(hints := crowd(whole)) and (share := typical_side(hints) / side) < constants.TOO_SMALL:
        times = min(min(usual.share, constants.USUAL_SIZE) / share, side / SMALLEST_TILE, CLOSEST)
        if times >= 2:
            return times
    best, chosen = whole, 1.0
    for times in (2, 4, CLOSEST):
        if _are_sure(whole).any() or side / times < (1 - OVERLAP) * usual.pixels:
            break
        sides = np.ceil(np.divide(size, times))
        centre = box_centres(best.boxes)[0] if len(best.boxes) else np.divide(size, 2)
        start = (centre - sides / 2).clip(0, size - sides)
        found = look(np.r_[start, start + sides].astype(int))
        if _are_sure(found).any() and found.scores.max() > best.scores.max(initial=0):
            best, chosen = found, times
    return chosen


def _are_sure(found: Detections) -> np.ndarray:
    return found.scores >= found.threshold + constants.SURE
