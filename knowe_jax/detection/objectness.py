"""What counts as an object: a ridge regression on the detector's vectors, kept as sums.

A photo's sums follow from it and its boxes alone, so they can be taken out again.
"""

from collections.abc import Sequence

import numpy as np

from knowe_jax.detection.boxes import box_area, box_intersection, box_iou
from knowe_jax.detection.constants import ALIKE, FULL_FIT, NO_FIT, RIDGE
from knowe_jax.detection.tiles import Proposals


def photo_sums(
    views: Sequence[Proposals], boxes: np.ndarray, is_object: np.ndarray, objects_only: bool = False
) -> tuple[np.ndarray, np.ndarray]:
    """Return [dim + 2, dim + 1], XᵀX above yᵀX, and each object's share [objects, dim + 1] of yᵀX.

    X has a column of ones. With `objects_only`, a proposal counts in XᵀX as far as it is an object.
    """
    sums, shares = [], []
    for seen in views:
        ious, is_used = _matched(seen, boxes, is_object)
        targets = ((ious.max(1, initial=0) - NO_FIT) / (FULL_FIT - NO_FIT)).clip(0, 1)
        rows = np.c_[np.asarray(seen.vectors, float), np.ones(len(targets))]
        weights = targets if objects_only else is_used
        sums.append(np.c_[weights[:, None] * rows, targets].T @ rows)
        owners = ious.argmax(1) if ious.size else -1
        shares.append((np.arange(ious.shape[1])[:, None] == owners) * targets @ rows)
    return np.sum(sums, 0), np.sum(shares, 0)


def without_share(sums: np.ndarray, share: np.ndarray) -> np.ndarray:
    """Take out objects whose photos are not at hand, given their share [dim + 1] of yᵀX.

    Their mean leaves XᵀX too, or they would count as background from now on.
    """
    mean = share / max(share[-1], 1e-6)
    return sums - np.r_[mean, 1][:, None].astype(np.float32) * share


def weights_from(sums: np.ndarray) -> np.ndarray:
    """Return [dim + 1], with the bias last."""
    spreads, axes = np.linalg.eigh(sums[:-1].astype(float))
    # Rounding in a photo that was taken back may leave a spread just below zero.
    return axes @ (axes.T @ sums[-1] / (spreads.clip(0) + RIDGE))


def _matched(
    seen: Proposals, boxes: np.ndarray, is_object: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return the IoUs [proposals, objects], and which proposals to learn from."""
    ious, vectors = box_iou(seen.boxes, boxes[is_object]), np.asarray(seen.vectors, float)
    best = ious.max(1, initial=0)
    # What nobody boxed may be an object all the same, so it is left out if it looks like one.
    inside = box_intersection(seen.boxes, boxes[is_object]).max(1, initial=0)
    is_free = (inside < box_area(seen.boxes) / 2) & (best < NO_FIT / 2)
    is_free &= box_iou(seen.boxes, boxes[~is_object]).max(1, initial=0) < NO_FIT
    examples = vectors[best >= min(FULL_FIT, max(best.max(), NO_FIT))]
    likeness = (vectors @ examples.T).max(1, initial=-1 if len(examples) else 1)
    return ious, ~is_free | (likeness < ALIKE)
