"""A decoded frame, and its upright pixels."""

import struct
from typing import Any, NamedTuple

import numpy as np
from PIL import Image

Size = tuple[int, int]

# The matrices of ITU-T H.273. FFmpeg converts none after BT.2020's, which is near to them.
_UNSPECIFIED, _YCGCO, _BT2020 = 2, 8, 9
_FULL_RANGE = 2
_FROM_YCGCO = np.array([[1, 1, 1], [-1, 1, -1], [1, 0, -1]], np.float32)


class TimedFrame(NamedTuple):
    """Attributes:
    raw: PyAV's.
    stretch: how much wider than high its pixels are.
    is_stale: whether a live source has sent a later one already.
    is_last: whether a live source broke off after it.
    """

    seconds: float
    raw: Any
    stretch: float
    is_stale: bool = False
    is_last: bool = False

    @property
    def size(self) -> Size:
        return self._turned((round(self.raw.width * self.stretch), self.raw.height))

    def image(self, size: Size | None = None) -> Image.Image:
        width, height = self._turned(size or self.size)
        if self.raw.colorspace != _YCGCO:
            self.raw.colorspace = min(self.raw.colorspace, _BT2020)
            return self._upright(self.raw.to_image(width=width, height=height))
        planes = self._plain(width, height, "yuv444p").transpose(1, 2, 0)
        rgb = (planes - np.array([0, 128, 128], np.float32)) @ _FROM_YCGCO
        rgb = rgb if self.raw.color_range == _FULL_RANGE else (rgb - 16) * (255 / 219)
        return self._upright(Image.fromarray(rgb.round().clip(0, 255).astype(np.uint8)))

    def grey(self, size: Size) -> Image.Image:
        return self._upright(Image.fromarray(self._plain(*self._turned(size), "gray")))

    def _plain(self, width: int, height: int, form: str) -> np.ndarray:
        """Convert without regard to the matrix."""
        own = self.raw.colorspace
        self.raw.colorspace = _UNSPECIFIED if own >= _YCGCO else own
        pixels = self.raw.to_ndarray(width=width, height=height, format=form)
        self.raw.colorspace = own
        return pixels

    def _turned(self, size: Size) -> Size:
        return (size[1], size[0]) if round(self.raw.rotation / 90) % 2 else size

    def _upright(self, image: Image.Image) -> Image.Image:
        """PyAV tells the turn of a frame's display matrix, but not whether that mirrors too."""
        if matrix := self.raw.side_data.get("DISPLAYMATRIX"):
            a, b, _, c, d = struct.unpack_from("5i", matrix)
            image = image.transpose(Image.Transpose.FLIP_TOP_BOTTOM) if a * d < b * c else image
        return image.rotate(90 * round(self.raw.rotation / 90), expand=True)
