"""Boxes in a photo as pictures of their own, and the checks that a box must pass."""

import functools
import hashlib
import math
import threading
from dataclasses import dataclass, field
from pathlib import Path
from typing import final

from PIL import Image

from knowe_jax.data.photos.labels.rows import Box
from knowe_jax.data.photos.pictures.decoding import (
    Decoded,
    Picture,
    decoded,
    deep_extent,
    stored_turn,
)
from knowe_jax.data.photos.pictures.parts import Part, path_of_picture
from knowe_jax.data.photos.pictures.samples import Extent
from knowe_jax.data.photos.pictures.scales import Scale
from knowe_jax.data.photos.pictures.turns import turned_shares
from knowe_jax.data.photos.stored import Stored
from knowe_jax.errors import InputError

Corners = tuple[int, int, int, int]  # Left, top, right and bottom, in upright pixels.

_MARGIN = 0.08  # Of a box's side, since a found box may cut a little off its object.
_OVERHANG = 0.02  # Of a photo's side. Tools let a box slip this far over the edge.
_OUTSIDE = "Correct it, or add --whole if the columns mean no box in this photo"


def cut_out(image: Image.Image, box: Corners) -> Image.Image:
    left, top, right, bottom = box
    across, down = round(_MARGIN * (right - left)), round(_MARGIN * (bottom - top))
    corner = min(right + across, image.width), min(bottom + down, image.height)
    return image.crop((max(left - across, 0), max(top - down, 0), *corner))


class Recent:
    """The photos that were decoded last, so that one photo's boxes share one decoding."""

    def __init__(self) -> None:
        self._lock, self._photos = threading.Lock(), dict[object, Decoded]()

    def decoded(self, photo: "Whole", scale: Scale | None) -> Decoded:
        with self._lock:
            if (key := (photo, scale)) not in self._photos:
                self._photos = dict([*self._photos.items()][-1:])
                self._photos[key] = decoded(photo.picture, scale)
            return self._photos[key]


@dataclass(frozen=True, eq=False)
class Whole:
    """A photo that has boxes."""

    picture: Picture
    name: str
    recent: Recent = field(default_factory=Recent)

    def decoded(self, scale: Scale | None) -> Decoded:
        return self.recent.decoded(self, scale)

    @functools.cached_property
    def extent(self) -> Extent | None:
        return deep_extent(self.picture)

    @functools.cached_property
    def identity(self) -> bytes:
        if isinstance(picture := self.picture, Part):
            return picture.identity()
        if isinstance(picture, Path):
            content = picture.read_bytes()
        else:
            content = picture.read() if isinstance(picture, Stored) else self._pixels()
        return hashlib.sha256(content).digest()

    def _pixels(self) -> bytes:
        image = self.decoded(None).image
        return repr(image.size).encode() + image.tobytes()


@final
@dataclass(frozen=True, eq=False)
class Crop(Part):
    whole: Whole
    corners: Corners

    def image(self, scale: Scale | None) -> Image.Image:
        return cut_out(self.whole.decoded(scale).image, self.corners)

    def identity(self) -> bytes:
        return self.whole.identity + repr([*map(float, self.corners)]).encode()

    @property
    def path(self) -> Path | None:
        return path_of_picture(self.whole.picture)

    @property
    def extent(self) -> Extent | None:
        return self.whole.extent

    def __str__(self) -> str:
        return f"{self.whole.name} {[*self.corners]}"


def upright(box: Box, size: tuple[int, int], picture: Picture) -> Box:
    """Some tools ignore EXIF's turn. That shows if the size that they state is turned too."""
    if not box.drawn_on or (box.drawn_on[0] - box.drawn_on[1]) * (size[0] - size[1]) >= 0:
        return box
    across, down = size[0] / box.drawn_on[1], size[1] / box.drawn_on[0]
    if abs(across / down - 1) > _OVERHANG or (turn := stored_turn(picture)) is None:
        return box
    sides = (1, 1) if box.is_share else box.drawn_on
    shares = [x / side for x, side in zip(box[:4], sides * 2, strict=True)]
    return Box.of(turned_shares(shares, turn))._replace(is_share=True)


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
    if max(slips) > max(_OVERHANG, 2 / min(size)):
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
