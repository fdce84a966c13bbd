"""Boxes as arrays [n, 4] of left, top, right and bottom.

What asks for its arrays' `namespace` also takes JAX's, which is how it is exported.
"""

from types import ModuleType
from typing import NamedTuple

import numpy as np


class Detections(NamedTuple):
    """`boxes` [n, 4] with their `scores` [n], the best first. Objects reach `threshold`.

    `details` has a row for each box, if that can be named without its crop.
    """

    boxes: np.ndarray
    scores: np.ndarray
    threshold: float
    details: np.ndarray | None = None

    @property
    def objects(self) -> np.ndarray:
        return self.boxes[self.scores >= self.threshold]

    def ranked(self) -> "Detections":
        """Put the best first, and drop those that score 0."""
        return self.take(np.argsort(-self.scores, kind="stable")[: np.count_nonzero(self.scores)])

    def take(self, rows: np.ndarray) -> "Detections":
        details = None if self.details is None else self.details[rows]
        return Detections(self.boxes[rows], self.scores[rows], self.threshold, details)


def namespace(*arrays: np.ndarray) -> ModuleType:
    return next((x.__array_namespace__() for x in arrays if not isinstance(x, np.ndarray)), np)


def box_sides(boxes: np.ndarray) -> np.ndarray:
    """Return the widths and heights [n, 2]."""
    return boxes[:, 2:] - boxes[:, :2]


def box_centres(boxes: np.ndarray) -> np.ndarray:
    return (boxes[:, :2] + boxes[:, 2:]) / 2


def boxes_around(centres: np.ndarray, sides: np.ndarray) -> np.ndarray:
    return namespace(centres, sides).concatenate([centres - sides / 2, centres + sides / 2], 1)


def box_area(boxes: np.ndarray) -> np.ndarray:
    return (boxes[:, 2] - boxes[:, 0]) * (boxes[:, 3] - boxes[:, 1])


def typical_side(boxes: np.ndarray) -> float:
    return float(np.sqrt(np.median(box_area(boxes))))


def box_intersection(ones: np.ndarray, others: np.ndarray) -> np.ndarray:
    """Return the shared areas, [ones, others]."""
    xp = namespace(ones, others)

    def shared(axis: int) -> np.ndarray:
        starts = xp.maximum(ones[:, axis, None], others[:, axis])
        return xp.maximum(xp.minimum(ones[:, axis + 2, None], others[:, axis + 2]) - starts, 0)

    return shared(0) * shared(1)


def box_iou(ones: np.ndarray, others: np.ndarray) -> np.ndarray:
    """Return the intersections over the unions, [ones, others].

    >>> box_iou(np.array([[0, 0, 2, 2]]), np.array([[1, 0, 4, 2], [2, 2, 3, 3]])).tolist()
    [[0.25, 0.0]]
    """
    shared = box_intersection(ones, others)
    return shared / (box_area(ones)[:, None] + box_area(others) - shared).clip(1e-12)


def nms(
    boxes: np.ndarray, scores: np.ndarray, iou_threshold: float, most: float = np.inf
) -> np.ndarray:
    """Non-maximum suppression. Return the rows that are kept, the best first."""
    waiting, kept = np.argsort(-scores, kind="stable"), list[int]()
    while len(waiting) and len(kept) < most:
        kept.append(best := waiting[0])
        waiting = waiting[1:][box_iou(boxes[[best]], boxes[waiting[1:]])[0] <= iou_threshold]
    return np.array(kept, int)


def containment(boxes: np.ndarray) -> np.ndarray:
    """Return [n, n]: whether the row's box has nearly all of another, the column's, inside it."""
    is_inside = box_intersection(boxes, boxes) > 0.9 * box_area(boxes)
    return is_inside & ~np.eye(len(boxes), dtype=bool)


def are_part_and_whole(boxes: np.ndarray) -> np.ndarray:
    """Return [n, n]. A small thing on a large one, such as a dent on a can, is no part of it."""
    is_part = containment(boxes) & (5 * box_area(boxes) > box_area(boxes)[:, None])
    return is_part | is_part.T


def suppressed(clashes: np.ndarray) -> np.ndarray:
    """Return [n]: which of boxes, the best first, clash [n, n] with a better one that is kept."""
    found = np.zeros(len(clashes), bool)
    for row in range(len(clashes)):
        found[row] = (clashes[row, :row] & ~found[:row]).any()
    return found
