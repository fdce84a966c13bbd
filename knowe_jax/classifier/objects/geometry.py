"""Boxes as arrays [n, 4] of left, top, right and bottom."""

import numpy as np


def sides(boxes: np.ndarray) -> np.ndarray:
    """Return the widths and heights [n, 2]."""
    return boxes[:, 2:] - boxes[:, :2]


def areas(boxes: np.ndarray) -> np.ndarray:
    return sides(boxes).prod(1)


def shared_areas(ones: np.ndarray, others: np.ndarray) -> np.ndarray:
    """Return [ones, others]."""
    starts = np.maximum(ones[:, None, :2], others[:, :2])
    return (np.minimum(ones[:, None, 2:], others[:, 2:]) - starts).clip(0).prod(2)


def overlaps(ones: np.ndarray, others: np.ndarray) -> np.ndarray:
    """Return the intersections over the unions, [ones, others].

    >>> overlaps(np.array([[0, 0, 2, 2]]), np.array([[1, 0, 4, 2], [2, 2, 3, 3]])).tolist()
    [[0.25, 0.0]]
    """
    shared = shared_areas(ones, others)
    return shared / np.maximum(areas(ones)[:, None] + areas(others) - shared, 1e-12)


def distinct(boxes: np.ndarray, scores: np.ndarray, most_overlap: float) -> np.ndarray:
    """Return the rows, the best first, of the boxes that no better one overlaps by more."""
    waiting, kept = np.argsort(-scores, kind="stable"), []
    while len(waiting):
        kept.append(best := waiting[0])
        waiting = waiting[1:][overlaps(boxes[[best]], boxes[waiting[1:]])[0] <= most_overlap]
    return np.array(kept, int)


def holds(boxes: np.ndarray) -> np.ndarray:
    """Return [n, n]: whether the row's box has nearly all of another, the column's, inside it."""
    is_inside = shared_areas(boxes, boxes) > 0.9 * areas(boxes)
    np.fill_diagonal(is_inside, False)
    return is_inside


def clashing(clashes: np.ndarray) -> np.ndarray:
    """Return [n]: which of boxes, the best first, clash [n, n] with a better one that does not."""
    found = np.zeros(len(clashes), bool)
    for row in range(len(clashes)):
        found[row] = (clashes[row, :row] & ~found[:row]).any()
    return found
