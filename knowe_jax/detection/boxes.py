"""Boxes as arrays [n, 4] of left, top, right and bottom."""

import numpy as np


def box_sides(boxes: np.ndarray) -> np.ndarray:
    """Return the widths and heights [n, 2]."""
    return boxes[:, 2:] - boxes[:, :2]


def box_area(boxes: np.ndarray) -> np.ndarray:
    return box_sides(boxes).prod(1)


def box_intersection(ones: np.ndarray, others: np.ndarray) -> np.ndarray:
    """Return the shared areas, [ones, others]."""
    starts = np.maximum(ones[:, None, :2], others[:, :2])
    return (np.minimum(ones[:, None, 2:], others[:, 2:]) - starts).clip(0).prod(2)


def box_iou(ones: np.ndarray, others: np.ndarray) -> np.ndarray:
    """Return the intersections over the unions, [ones, others].

    >>> box_iou(np.array([[0, 0, 2, 2]]), np.array([[1, 0, 4, 2], [2, 2, 3, 3]])).tolist()
    [[0.25, 0.0]]
    """
    shared = box_intersection(ones, others)
    return shared / np.maximum(box_area(ones)[:, None] + box_area(others) - shared, 1e-12)


def nms(boxes: np.ndarray, scores: np.ndarray, iou_threshold: float) -> np.ndarray:
    """Non-maximum suppression. Return the rows that are kept, the best first."""
    waiting, kept = np.argsort(-scores, kind="stable"), []
    while len(waiting):
        kept.append(best := waiting[0])
        waiting = waiting[1:][box_iou(boxes[[best]], boxes[waiting[1:]])[0] <= iou_threshold]
    return np.array(kept, int)


def containment(boxes: np.ndarray) -> np.ndarray:
    """Return [n, n]: whether the row's box has nearly all of another, the column's, inside it."""
    is_inside = box_intersection(boxes, boxes) > 0.9 * box_area(boxes)
    np.fill_diagonal(is_inside, False)
    return is_inside


def suppressed(clashes: np.ndarray) -> np.ndarray:
    """Return [n]: which of boxes, the best first, clash [n, n] with a better one that is kept."""
    found = np.zeros(len(clashes), bool)
    for row in range(len(clashes)):
        found[row] = (clashes[row, :row] & ~found[:row]).any()
    return found
