"""A box as the means of the patches in three rings: its core, the rest of it, and its surround.

`maps` are [grid, grid, k], and boxes are in shares of their sides.
"""

from collections.abc import Callable, Sequence

import numpy as np

from knowe_jax.detection.boxes import box_area, box_centres, box_sides, boxes_around, namespace
from knowe_jax.detection.constants import HALVES, SURROUND

Rings = tuple[np.ndarray, np.ndarray, np.ndarray]
Totals = Callable[[np.ndarray], np.ndarray]  # From boxes [n, 4], in patches, to their sums [n, k].


def ring_sides(sides: np.ndarray) -> Rings:
    """Return the outer sides of the rings, for those of boxes. Both are in patches."""
    return sides / 2, sides, SURROUND * sides + 1


def ring_means(total: Callable[[int, int], np.ndarray], areas: Sequence[np.ndarray]) -> Rings:
    """`total(ring, edge)` sums a ring's map within the outer edge of that ring or another, and
    `areas` are what lies within those edges. A thin ring fades to zero."""
    return (
        total(0, 0) / (areas[0] + 1e-4),
        (total(1, 1) - total(1, 0)) / (areas[1] - areas[0] + 1e-3),
        (total(2, 2) - total(2, 1)) / (areas[2] - areas[1] + 0.1),
    )


def pooled(maps: np.ndarray, boxes: np.ndarray) -> Rings:
    """Return three of [n, k]."""
    grid, total = len(maps), summing(maps)
    centres, sides = grid * box_centres(boxes), grid * box_sides(boxes)
    edges = [boxes_around(centres, x).clip(0, grid) for x in ring_sides(sides)]
    totals = [total(x) for x in edges]
    return ring_means(lambda _, edge: totals[edge], [box_area(x)[:, None] for x in edges])


def summing(maps: np.ndarray) -> Totals:
    """By an integral image, which is exact between its points too."""
    xp, grid = namespace(maps), len(maps)
    mean = maps.mean((0, 1))  # Without it, float32 would lose a small box in the large sums.
    integral = xp.cumsum(xp.cumsum(maps - mean, 0), 1)
    integral = xp.concatenate([0 * integral[:1], integral])
    table = xp.concatenate([0 * integral[:, :1], integral], 1).reshape((grid + 1) ** 2, -1)

    def at(x: np.ndarray, y: np.ndarray) -> np.ndarray:
        column, row = xp.floor(x).clip(0, grid - 1), xp.floor(y).clip(0, grid - 1)
        place, across = (row * (grid + 1) + column).astype(np.int32), (x - column)[:, None]
        upper, lower = (
            table[start] * (1 - across) + table[start + 1] * across
            for start in (place, place + grid + 1)
        )
        return upper + (lower - upper) * (y - row)[:, None]

    def total(boxes: np.ndarray) -> np.ndarray:
        left, top, right, bottom = (boxes[:, side] for side in range(4))
        inside = at(right, bottom) - at(left, bottom) - at(right, top) + at(left, top)
        return inside + box_area(boxes)[:, None] * mean

    return total


def descriptions(patches: np.ndarray, boxes: np.ndarray) -> np.ndarray:
    """Return [n, 2 · dim], of length 1, to name objects by: the means of their two halves."""
    xp, total, boxes = namespace(patches, boxes), summing(patches), len(patches) * boxes
    start, sides = (xp.concatenate([x, x], 1) for x in (boxes[:, :2], box_sides(boxes)))
    rows = xp.concatenate([total(start + sides * np.array(x, "f")) for x in HALVES], 1)
    return rows / xp.sqrt((rows * rows).sum(1, keepdims=True) + 1e-12)
