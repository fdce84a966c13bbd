"""A box as it is written, and its corners in the upright photo."""

import math
from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple, Self

from PIL.Image import Transpose

from knowe_jax.data.photos.pictures.turns import turned_shares
from knowe_jax.errors import InputError

Corners = tuple[int, int, int, int]  # Left, top, right and bottom, in upright pixels.

_OVERHANG = 0.02  # Of a photo's side. Tools let a box slip this far over the edge.
_OUTSIDE = "Correct it, or add --whole if the columns mean no box in this photo"


class Box(NamedTuple):
    """In pixels from the top left corner or, if `is_share`, in shares of the photo's sides.

    `drawn_on` is the photo's width and height, if an export states them.
    One that `is_drawn` is from a labelling tool, where a shape may reach far over the edge.
    One that `is_difficult`, as Pascal VOC calls it, is neither missed nor found in a test.
    """

    left: float
    top: float
    right: float
    bottom: float
    is_share: bool = False
    drawn_on: tuple[float, float] | None = None
    is_drawn: bool = False
    is_difficult: bool = False

    @classmethod
    def of(cls, corners: Iterable[float | str]) -> Self:
        left, top, right, bottom = map(float, corners)
        return cls(left, top, right, bottom)

    @classmethod
    def around(cls, points: Iterable[Sequence[float | str]], is_share: bool = False) -> Self:
        xs, ys = zip(*((float(x), float(y)) for x, y in points), strict=True)
        return cls(min(xs), min(ys), max(xs), max(ys), is_share)

    @classmethod
    def around_runs(
        cls, runs: Iterable[tuple[int, int]], width: int, left: int = 0, top: int = 0
    ) -> Self:
        """Each run is the first and the last of a mask's pixels, which are counted row by row."""
        corners = []
        for first, last in runs:
            (y0, x0), (y1, x1) = divmod(first, width), divmod(last, width)
            x0, x1 = (x0, x1) if y0 == y1 else (0, width - 1)
            corners += [(left + x0, top + y0), (left + x1 + 1, top + y1 + 1)]
        return cls.around(corners or [(left, top)])

    @classmethod
    def centred(
        cls, x: float, y: float, width: float, height: float, is_share: bool = False
    ) -> Self:
        return cls(x - width / 2, y - height / 2, x + width / 2, y + height / 2, is_share)

    @classmethod
    def of_ellipse(cls, x: float, y: float, across: float, down: float, degrees: float) -> Self:
        """The box around a turned ellipse of these radii."""
        cos, sin = math.cos(angle := math.radians(degrees)), math.sin(angle)
        sides = 2 * math.hypot(across * cos, down * sin), 2 * math.hypot(across * sin, down * cos)
        return cls.centred(x, y, *sides)

    def turned(self, degrees: float, pivot: tuple[float, float] | None = None) -> Self:
        """The box around this one, once that is turned clockwise about its centre or `pivot`."""
        if not degrees:
            return self
        left, top, right, bottom = self[:4]
        middle = complex(*(pivot or ((left + right) / 2, (top + bottom) / 2)))
        turn = 1j ** (degrees / 90)
        corners = (complex(x, y) for x in (left, right) for y in (top, bottom))
        points = (middle + (corner - middle) * turn for corner in corners)
        return self.around((x.real, x.imag) for x in points)

    @property
    def is_empty(self) -> bool:
        """Whether it is drawn, and covers no pixel of the photo, as far as its size is known."""
        if (
            not self.is_drawn
            or not math.isfinite(sum(self[:4]))
            or (self.is_share and max(self[:4]) >= 2)
        ):
            return False
        size = self.drawn_on or (10**6, 10**6)
        scales = size * 2 if self.is_share else (1,) * 4
        left, top, right, bottom = (
            min(max(round(x * y), 0), most)
            for x, y, most in zip(self[:4], scales, size * 2, strict=True)
        )
        return left == right or top == bottom

    def on(self, width: float | str | None = None, height: float | str | None = None) -> Self:
        """As drawn on a photo. Tools write 0, or nothing, for a size that they do not know."""
        size = float(width or 0), float(height or 0)
        return self._replace(drawn_on=size if min(size) > 0 else None, is_drawn=True)


WHOLE_PHOTO = Box(0, 0, 1, 1, is_share=True)


def upright(box: Box, size: tuple[int, int], stored_turn: Callable[[], Transpose | None]) -> Box:
    """Some tools ignore EXIF's turn. That shows if the size that they state is turned too."""
    if not box.drawn_on or (box.drawn_on[0] - box.drawn_on[1]) * (size[0] - size[1]) >= 0:
        return box
    across, down = size[0] / box.drawn_on[1], size[1] / box.drawn_on[0]
    if abs(across / down - 1) > _OVERHANG or (turn := stored_turn()) is None:
        return box
    sides = (1, 1) if box.is_share else box.drawn_on
    shares = [x / side for x, side in zip(box[:4], sides * 2, strict=True)]
    return Box.of(turned_shares(shares, turn))._replace(is_share=True, is_drawn=True)


def corners_in(box: Box, size: tuple[int, int], photo: str, place: str) -> Corners:
    """Return a box in a photo of this upright size, or refuse it. It is written at `place`."""
    try:
        return _corners(box, size)
    except ValueError as error:
        shown = f"{photo} [{', '.join(f'{x:g}' for x in box[:4])}]"
        raise InputError(
            f"{place} has a bad box, and nothing was changed: {shown} has {error}."
        ) from None


def _corners(box: Box, size: tuple[int, int]) -> Corners:
    (width, height), (across, down) = size, size if box.is_share else _stretch(box, size)
    left, top, right, bottom = (x * y for x, y in zip(box[:4], (across, down) * 2, strict=True))
    if not all(map(math.isfinite, box[:4])):
        raise ValueError("a corner that is no number. Fill it in")
    if right < left or bottom < top:
        raise ValueError(
            "its corners swapped. Give left, top, right and bottom, and not a width and height"
        )
    is_fine = all(0 <= x <= 1 for x in box[:4]) and min(size) > 1
    if is_fine and not box.is_share and right > left and bottom > top:
        raise ValueError(f"fractions for pixels. Multiply them by {width} and {height}")
    slips = max(-left, right - width) / width, max(-top, bottom - height) / height
    # Beyond a whole side, the numbers are in other units.
    if max(slips) >= 1 or (max(slips) > max(_OVERHANG, 2 / min(size)) and not box.is_drawn):
        cause = "YOLO's are fractions of the sides" if box.is_share else _OUTSIDE
        raise ValueError(f"a corner outside the upright photo of {width} × {height}. {cause}")
    xs = (min(max(round(x), 0), width) for x in (left, right))
    (left, right), (top, bottom) = xs, (min(max(round(y), 0), height) for y in (top, bottom))
    if right <= left or bottom <= top:
        raise ValueError("no area. Draw it around the object, or remove it")
    return left, top, right, bottom


def _stretch(box: Box, size: tuple[int, int]) -> tuple[float, float]:
    """The photo may be a smaller copy of the one that the box was drawn on."""
    stated = box.drawn_on or size
    across, down = size[0] / stated[0], size[1] / stated[1]
    if abs(across / down - 1) > _OVERHANG:
        raise ValueError(
            f"been drawn on {stated[0]:g} × {stated[1]:g} pixels, but the upright photo has "
            f"{size[0]} × {size[1]}. Give the photo as it was labelled; if the tool ignored "
            "its EXIF orientation, remove that tag"
        )
    return across, down
