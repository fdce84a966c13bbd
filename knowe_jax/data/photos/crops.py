"""Boxes in a photo as pictures of their own."""

import functools
import hashlib
import threading
from dataclasses import dataclass, field
from pathlib import Path
from typing import final

from PIL import Image

from knowe_jax.data.photos.boxes import Corners
from knowe_jax.data.photos.pictures.decoding import (
    Decoded,
    Picture,
    decoded,
    deep_extent,
)
from knowe_jax.data.photos.pictures.parts import Part, path_of_picture
from knowe_jax.data.photos.pictures.samples import Extent
from knowe_jax.data.photos.pictures.scales import Scale
from knowe_jax.data.photos.stored import Stored

_MARGIN = 0.08  # Of a box's side, since a found box may cut a little off its object.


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

    def __reduce__(self) -> tuple[type, tuple[()]]:
        return Recent, ()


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
