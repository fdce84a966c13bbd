"""Which frames to follow, and at which of them the detector must look. Only pixels decide."""

import math
from typing import NamedTuple

import numpy as np
from PIL import Image, ImageChops, ImageFilter

from knowe_jax.detection.tiles import Size
from knowe_jax.tracking import constants
from knowe_jax.tracking.constants import CELLS
from knowe_jax.tracking.templates import located

_BLOCK = 4
_CORNERS = np.indices((CELLS, CELLS))[::-1].reshape(2, -1).T
_CELLS = np.c_[_CORNERS, _CORNERS + 1] / CELLS


class GreyFrame(NamedTuple):
    """`flow` [cells, cells, 2] is the velocity of what moves in each cell, in pixels a second."""

    seconds: float
    grey: Image.Image
    flow: np.ndarray


class Stretch(NamedTuple):
    """The frames since the last look. The last one is to be looked at, if it `has_changed`.

    `travel` is how far the fastest thing went, in frames' sides.
    """

    steps: list[GreyFrame]
    has_changed: bool
    travel: float


def grey_size(size: Size) -> Size:
    scale = min(constants.GREY_SIDE / max(size), 1)
    return max(round(scale * size[0]), 1), max(round(scale * size[1]), 1)


class Pace:
    """`side` is that of a usual object, as a share of the frame's."""

    def __init__(self, side: float) -> None:
        self._side, self._stride = side, (1 + side) / constants.LOOKS
        self._steps, self._travel = list[GreyFrame](), 0.0
        self._added = self._looked = -math.inf  # Seconds.
        self._blocks: Image.Image | None = None  # Of the last frame in which something moved.
        self._blocks_at_look: Image.Image | None = None
        self._change: Image.Image | None = None

    def wants(self, seconds: float) -> bool:
        return seconds - self._added >= 1 / constants.MOST_RATE

    def add(self, seconds: float, grey: Image.Image) -> None:
        """A frame in which nothing has moved is passed over."""
        blocks, span, self._added = grey.reduce(_BLOCK), seconds - self._added, seconds
        if self._blocks is None:
            self._blocks = blocks
        elif self._differ(blocks, self._blocks):
            change = ImageChops.difference(blocks, self._blocks)
            shifts, travel = _movement(self._change, change)
            self._travel += constants.UNKNOWN_SPEED * span if travel is None else travel
            self._steps.append(GreyFrame(seconds, grey, _BLOCK * shifts / span))
            self._blocks, self._change = blocks, change

    def is_due(self, seconds: float) -> bool:
        return self._travel >= self._stride or seconds - self._looked >= constants.LONGEST_GAP

    def cut(self, seconds: float, grey: Image.Image) -> Stretch:
        """End the stretch at this frame."""
        steps, blocks, before = self._steps, grey.reduce(_BLOCK), self._blocks_at_look
        if not steps or steps[-1].seconds < seconds:
            steps.append(GreyFrame(seconds, grey, np.zeros((CELLS, CELLS, 2))))
        has_changed = before is None or self._differ(blocks, before)
        stretch = Stretch(steps, has_changed, self._travel)
        self._steps, self._travel, self._looked = [], 0, seconds
        self._blocks_at_look = blocks if has_changed else before
        return stretch

    def _differ(self, one: Image.Image, other: Image.Image) -> bool:
        """What is far smaller than an object, as is a clock or a camera's sway, is blurred out."""
        window = constants.CHANGED_PART * self._side * math.sqrt(math.prod(one.size))
        blur = ImageFilter.BoxBlur(max(window - 1, 0) / 2)
        difference = ImageChops.difference(one.filter(blur), other.filter(blur))
        return _is_change(difference)


def _is_change(difference: Image.Image) -> bool:
    return bool(np.asarray(difference).max() > constants.CHANGE)


def _movement(before: Image.Image | None, change: Image.Image) -> tuple[np.ndarray, float | None]:
    """Return each cell's shift [cells, cells, 2], and that of the faster ones in frames' sides.

    Differences between frames are compared, so that a still background does not hide a small thing.
    """
    shifts, fits = np.zeros((CELLS**2, 2)), np.zeros(CELLS**2)
    if before is not None:
        cells = _CELLS * np.tile(change.size, 2)
        rows = np.flatnonzero([_is_change(before.crop(tuple(x))) for x in cells])
        shifts[rows], fits[rows] = located([before] * len(rows), cells[rows], change, shifts[rows])
    shifts[~(is_sure := fits >= constants.LOCK)] = 0
    lengths = np.abs(shifts[is_sure] / change.size).max(1)
    travel = float(np.quantile(lengths, 0.75)) if len(lengths) else None
    return shifts.reshape(CELLS, CELLS, 2), travel
