"""What boxes teach: ridge regressions, kept as sums.

A photo's sums follow from it and its boxes alone, so they can be taken out again. Each regression
keeps XᵀX above YᵀX, where X has a column of ones.
"""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from knowe_jax.detection import constants
from knowe_jax.detection.boxes import (
    box_area,
    box_centres,
    box_intersection,
    box_iou,
    box_sides,
    boxes_around,
    namespace,
    typical_side,
)
from knowe_jax.detection.pooling import pooled
from knowe_jax.detection.tiles import Proposals

PATCHES, PROPOSALS, SIDES = "patches", "proposals", "sides"

Regressions = Mapping[str, np.ndarray]


class Marks(NamedTuple):
    """Boxes [n, 4] around objects, and [m, 4] that hold none. `is_empty` if the photo has none."""

    objects: np.ndarray
    others: np.ndarray
    is_empty: bool = False


def solved(sums: np.ndarray, ridge: float) -> np.ndarray:
    """Return the weights [inputs, targets], with the bias in the last row."""
    inputs = sums.shape[1]
    weights = np.linalg.solve(sums[:inputs] + ridge * np.eye(inputs), sums[inputs:].T)
    return weights.astype(np.float32)


def patch_sums(views: Sequence[np.ndarray], marks: Marks, seed: int) -> np.ndarray:
    """Regress how well a box fits an object on its rings, in views [grid, grid, dim] of a photo.

    All but the last, which is the finest, count only if the objects are large enough in them.
    """
    side = typical_side(marks.objects) if len(marks.objects) else 1
    views = [*(x for x in views[:-1] if side * len(x) >= constants.USUAL_SIDE), views[-1]]
    return np.mean([_view_sums(x, marks, seed + len(x)) for x in views], 0)


def _view_sums(patches: np.ndarray, marks: Marks, seed: int) -> np.ndarray:
    # The stream of `RandomState` never changes, so a later release draws the same boxes.
    boxes = _drawn(marks, patches, np.random.RandomState(seed % 2**32))
    rings, ious = pooled(patches, boxes), box_iou(boxes, marks.objects).max(1, initial=0)
    is_kept = ~_is_unmarked(boxes, marks) | marks.is_empty
    if len(marks.objects):
        ground, inner = patches.mean((0, 1)), rings[0]
        examples = pooled(patches, marks.objects)[0] - ground
        shares = (inner - ground) @ examples.T / (np.sum(examples**2, 1) + 1e-9)
        is_kept |= shares.max(1) < constants.PATCH_ALIKE
    rows = np.concatenate(rings, 1)[is_kept]
    return _summed(rows, _targets(ious[is_kept], constants.PATCH_FIT)) / len(boxes)


def proposal_sums(seen: Proposals, marks: Marks) -> np.ndarray:
    """Regress how well a proposal fits an object on its vector."""
    ious, vectors = box_iou(seen.boxes, marks.objects).max(1, initial=0), seen.vectors.astype(float)
    none, full = constants.PROPOSAL_FIT
    examples = vectors[ious >= min(full, max(ious.max(), none))]
    likeness = (vectors @ examples.T).max(1, initial=-1 if len(examples) or marks.is_empty else 1)
    is_kept = ~_is_unmarked(seen.boxes, marks) | (likeness < constants.PROPOSAL_ALIKE)
    return _summed(vectors[is_kept], _targets(ious[is_kept], constants.PROPOSAL_FIT))


def side_sums(seen: Proposals, marks: Marks) -> np.ndarray:
    """Regress how a proposal must move and stretch on its size. People draw looser or tighter."""
    ious = box_iou(marks.objects, seen.boxes)
    least, share = constants.NEAR
    objects, near = np.nonzero(ious >= np.maximum(share * ious.max(1, keepdims=True), least))
    boxes, wanted = seen.boxes[near], marks.objects[objects]
    sides = box_sides(boxes)
    moves = (box_centres(wanted) - box_centres(boxes)) / sides, np.log(box_sides(wanted) / sides)
    return _summed(_sizes(boxes), np.concatenate(moves, 1))


def corrected(boxes: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Apply the regression of `side_sums`."""
    moves, sides = _sizes(boxes) @ weights[:-1] + weights[-1], box_sides(boxes)
    stretch = namespace(boxes).exp(moves[:, 2:].clip(-1, 1))
    return boxes_around(box_centres(boxes) + moves[:, :2] * sides, sides * stretch).clip(0, 1)


def _sizes(boxes: np.ndarray) -> np.ndarray:
    return namespace(boxes).log(5 * box_sides(boxes).clip(1e-3))


def _summed(inputs: np.ndarray, targets: np.ndarray) -> np.ndarray:
    rows = np.c_[inputs, np.ones(len(inputs), inputs.dtype)]
    return np.r_[rows.T @ rows, targets.T.astype(rows.dtype) @ rows]


def _targets(ious: np.ndarray, fit: tuple[float, float]) -> np.ndarray:
    return np.interp(ious, fit, (0, 1))[:, None]


def _is_unmarked(boxes: np.ndarray, marks: Marks) -> np.ndarray:
    """Return [n]. What nobody boxed may be an object all the same."""
    inside = box_intersection(boxes, marks.objects).max(1, initial=0)
    is_free = box_iou(boxes, marks.objects).max(1, initial=0) < constants.PROPOSAL_FIT[0] / 2
    is_free &= box_iou(boxes, marks.others).max(1, initial=0) < constants.PROPOSAL_FIT[0]
    return is_free & (inside < box_area(boxes) / 2)


def _drawn(marks: Marks, patches: np.ndarray, random: np.random.RandomState) -> np.ndarray:
    """Return boxes [n, 4] near the marks, and of about their sizes anywhere.

    In an empty photo, what stands out takes the place of marks, since that may be falsely found.
    """
    count, known = constants.DRAWS, np.unique(np.r_[marks.objects, marks.others], axis=0)
    near, far = known[random.randint(len(known), size=(2, count))]
    if marks.is_empty:
        grid, odd = len(patches), np.sum((patches - patches.mean((0, 1))) ** 2, 2, float) ** 2
        places = np.searchsorted(odd.cumsum(), random.rand(count) * odd.sum())
        sides = (grid / 2) ** random.rand(count, 1) ** 2 * np.ones(2) * constants.USUAL_SIDE / grid
        far = boxes_around((np.c_[places % grid, places // grid] + 0.5) / grid, sides)
        near = np.where(box_area(near)[:, None] < 1, near, far)
    sides, reach = box_sides(near), random.rand(count, 1)
    centres = box_centres(near) + 0.4 * reach * sides * random.randn(count, 2)
    near = boxes_around(centres, sides * np.exp(0.6 * reach * random.randn(count, 2)))
    stretch = np.exp(0.4 * random.randn(count, 1) + 0.2 * random.randn(count, 2))
    boxes = np.r_[near, boxes_around(random.rand(count, 2), box_sides(far) * stretch)].clip(0, 1)
    return boxes.astype(np.float32)
