"""Boxes of about the taught shapes, all over a photo, and their scores."""

from typing import NamedTuple

import numpy as np

from knowe_jax.detection import constants
from knowe_jax.detection.boxes import box_sides, boxes_around, namespace
from knowe_jax.detection.pooling import ring_means, ring_sides


class _Lattice(NamedTuple):
    """Where boxes of one length lie along one side.

    Attributes:
        centres: [n], in patches.
        covers: three of [n, grid], how much of each patch lies within each ring.
    """

    centres: np.ndarray
    covers: np.ndarray


class Anchors:
    """`boxes` [n, 4] are like the `taught` [m, 4]. Both are in shares of the photo's sides."""

    def __init__(self, taught: np.ndarray, grid: int) -> None:
        step = constants.SHAPE_STEP
        shapes = np.unique(np.round(np.log(grid * box_sides(taught)) / step), axis=0)
        shapes = np.exp(step * np.concatenate([shapes + x for x in constants.SIZE_STEPS]))
        shapes = np.unique(shapes.clip(constants.SMALLEST_SIDE, grid).round(4), axis=0)
        self._axes = [(_axis(width, grid), _axis(height, grid)) for width, height in shapes]
        boxes = [
            boxes_around(np.stack(np.meshgrid(x.centres, y.centres), -1).reshape(-1, 2), sides)
            for (x, y), sides in zip(self._axes, shapes, strict=True)
        ]
        self.boxes = (np.concatenate(boxes) / grid).clip(0, 1).astype(np.float32)

    def scores(self, maps: np.ndarray) -> np.ndarray:
        """Return [n]: the sum over the rings of the mean of that ring's map [grid, grid, 3]."""
        own = [maps[..., ring] for ring in range(3)]
        return namespace(maps).concatenate([_scores(own, *axes) for axes in self._axes])


def _scores(maps: list[np.ndarray], x: _Lattice, y: _Lattice) -> np.ndarray:
    """Boxes of one shape lie on a lattice, so their sums are two small matrix products."""
    areas = y.covers.sum(2)[..., None] * x.covers.sum(2)[:, None]
    core, rest, surround = ring_means(
        lambda ring, edge: y.covers[edge] @ maps[ring] @ x.covers[edge].T, [*areas]
    )
    return (core + rest + surround).reshape(-1)


def _axis(length: float, grid: int) -> _Lattice:
    stride, margin = max(constants.STRIDE * length, constants.LEAST_STRIDE), 0.4 * length
    centres = np.linspace(margin, grid - margin, round((grid - 2 * margin) / stride) + 1)
    halves, starts = np.array(ring_sides(np.array(length)))[:, None, None] / 2, np.arange(grid)
    covers = np.minimum(centres[:, None] + halves, starts + 1)
    covers -= np.maximum(centres[:, None] - halves, starts)
    return _Lattice(centres, covers.clip(0).astype(np.float32))
