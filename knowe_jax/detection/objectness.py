"""What counts as an object: a ridge regression on the detector's vectors, kept as sums.

A photo's sums follow from it and its boxes alone, so they can be taken out again.
"""

import numpy as np

from knowe_jax.detection.boxes import box_area, box_intersection, box_iou
from knowe_jax.detection.constants import ALIKE, FULL_FIT, NO_FIT, RIDGE
from knowe_jax.detection.tiles import Proposals, Proposer, Size, tile_side, tiles, whole_area


def photo_sums(
    propose: Proposer, size: Size, boxes: np.ndarray, is_object: np.ndarray
) -> np.ndarray:
    """Return [dim + 2, dim + 1] for `boxes` [n, 4]: XᵀX above yᵀX, where X has a column of ones."""
    whole = whole_area(size)
    areas = whole, *tiles(size, tile_side(boxes[is_object], size, whole))
    return np.sum([_sums_in(propose(area), boxes, is_object) for area in areas], 0)


def weights_from(sums: np.ndarray) -> np.ndarray:
    """Return [dim + 1], with the bias last."""
    spreads, axes = np.linalg.eigh(sums[:-1].astype(float))
    # Rounding in a photo that was taken back may leave a spread just below zero.
    return axes @ (axes.T @ sums[-1] / (spreads.clip(0) + RIDGE))


def _sums_in(seen: Proposals, boxes: np.ndarray, is_object: np.ndarray) -> np.ndarray:
    ious, vectors = (
        box_iou(seen.boxes, boxes[is_object]).max(1, initial=0),
        seen.vectors.astype(float),
    )
    targets = ((ious - NO_FIT) / (FULL_FIT - NO_FIT)).clip(0, 1)
    # What nobody boxed may be an object all the same, so it is left out if it looks like one.
    inside = box_intersection(seen.boxes, boxes[is_object]).max(1, initial=0)
    is_free = (inside < box_area(seen.boxes) / 2) & (ious < NO_FIT / 2)
    is_free &= box_iou(seen.boxes, boxes[~is_object]).max(1, initial=0) < NO_FIT
    examples = vectors[ious >= min(FULL_FIT, max(ious.max(), NO_FIT))]
    likeness = (vectors @ examples.T).max(1, initial=-1 if len(examples) else 1)
    rows = np.c_[vectors, np.ones(len(vectors)), targets][~is_free | (likeness < ALIKE)]
    return rows.T @ rows[:, :-1]
