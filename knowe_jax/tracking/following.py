"""Carrying boxes from frame to frame between two looks of the detector, forwards or backwards."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
from PIL import Image

from knowe_jax.detection.boxes import box_area, box_centres
from knowe_jax.tracking import constants
from knowe_jax.tracking.pace import GreyFrame
from knowe_jax.tracking.templates import located


class Point(NamedTuple):
    """Where a box [4] is at one time. If it is not locked, that is only a guess."""

    seconds: float
    box: np.ndarray
    is_locked: bool = True


@dataclass(eq=False)
class Follower:
    """It seeks the pixels of its detection, so it cannot drift onto whatever hides the object.

    `points` start with the detection, and `velocity` [2] is in pixels a second.
    """

    reference: Image.Image
    points: list[Point]
    velocity: np.ndarray | None = None
    has_left: bool = field(default=False, init=False)

    @property
    def last(self) -> Point:
        return self.points[-1]

    @property
    def locked_points(self) -> list[Point]:
        """Those after the detection, until it was first lost."""
        count = next((i for i, x in enumerate(self.points) if not x.is_locked), len(self.points))
        return self.points[1:count]


def follow(followers: Sequence[Follower], step: GreyFrame) -> None:
    """Add a point to each that is still in the frame."""
    if not (followers := [x for x in followers if not x.has_left]):
        return
    anchors, boxes = (np.array([x.points[end].box for x in followers]) for end in (0, -1))
    spans = np.array([[step.seconds - x.last.seconds] for x in followers])
    cells = box_centres(boxes) / step.grey.size * constants.CELLS
    flows = step.flow[*cells.astype(int).clip(0, constants.CELLS - 1).T[::-1]]
    pairs = zip(followers, flows, strict=True)
    velocities = np.array([flow if x.velocity is None else x.velocity for x, flow in pairs])
    so_far = boxes[:, :2] - anchors[:, :2]

    def sought(rows: np.ndarray, speeds: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        references, guesses = [followers[x].reference for x in rows], so_far + speeds * spans
        return located(references, anchors[rows], step.grey, guesses[rows])

    shifts, fits = sought(np.arange(len(followers)), velocities)
    is_new, was_locked = np.array([(x.velocity is None, x.last.is_locked) for x in followers]).T
    for speeds in (0 * flows, flows):  # It may have stopped, or started.
        rows = np.flatnonzero(is_new | (was_locked & (fits < constants.LOCK)))
        own, their_fits = sought(rows, speeds)
        is_better = their_fits > fits[rows]
        shifts[rows[is_better]], fits[rows[is_better]] = own[is_better], their_fits[is_better]
    are_locked = fits >= constants.LOCK
    moves = np.where(are_locked[:, None], shifts - so_far, ~is_new[:, None] * velocities * spans)
    boxes = boxes + np.tile(moves, 2)
    have_left = seen_shares(boxes, step.grey.size) < constants.LEAST_SEEN
    for row, follower in enumerate(followers):
        if are_locked[row] and was_locked[row]:
            kept = 0 if is_new[row] else math.exp(-abs(spans[row, 0]) / constants.INERTIA)
            follower.velocity = kept * velocities[row] + (1 - kept) * moves[row] / spans[row]
        # At the edge too little of it is left to lock on.
        is_locked = are_locked[row] or (have_left[row] and was_locked[row])
        follower.points.append(Point(step.seconds, boxes[row], bool(is_locked)))
        follower.has_left = bool(have_left[row])


def seen_shares(boxes: np.ndarray, size: tuple[int, int]) -> np.ndarray:
    """Return [n]: how much of each box [n, 4] is in the frame."""
    return box_area(boxes.clip(0, np.tile(size, 2))) / box_area(boxes)


def are_at_edge(boxes: np.ndarray, size: tuple[int, int]) -> np.ndarray:
    """Return [n]: which boxes [n, 4] may show only a part of their object."""
    shares = boxes / np.tile(size, 2)
    return (shares[:, :2] < 0.01).any(1) | (shares[:, 2:] > 0.99).any(1)
