"""All the bits of a deep picture, from Pillow, which keeps only the upper 8 of colour."""

import sys
from collections.abc import Callable
from typing import IO, Literal

import numpy as np
from PIL import Image, ImageFile
from PIL.TiffImagePlugin import BITSPERSAMPLE, PLANAR_CONFIGURATION, SAMPLEFORMAT, TiffImageFile

from knowe_jax.data.photos.pictures.ranges import opacity
from knowe_jax.data.photos.pictures.samples import Samples

_OTHER_BYTE = {"B": "L", "L": "B", "N": "B" if sys.byteorder == "little" else "L"}
_TWO_BYTES = ("RGB;16", "RGBA;16", "RGBX;16", "LA;16")
_JPEG_2000_SIZES = b"\xff\x4f\xff\x51"

Origin = Literal["file", "image"]


def is_deep(image: Image.Image) -> bool:
    """Whether `load_samples` would return any. Ask before it is loaded."""
    return _is_deep_grey(image) or bool(_colour_layouts(image))


def load_samples(
    image: Image.Image, reopen: Callable[[], ImageFile.ImageFile], origin: Origin
) -> Samples | None:
    """Load an image. 16-bit colour is read again, for its low bytes."""
    if (layouts := _colour_layouts(image)) and isinstance(image, ImageFile.ImageFile):
        _use_layouts(image, layouts)
    image.load()
    if _is_deep_grey(image):
        values = np.asarray(image)[..., None]
        if isinstance(image, TiffImageFile) and image.mode == "I":
            is_unsigned = image.tag_v2.get(SAMPLEFORMAT, (1,))[0] == 1  # Pillow has no such mode.
            values = values.view(np.uint32) if is_unsigned else values
    elif layouts:
        is_grey = layouts[0] == "LA;16B"
        # Read as RGBA, grey with alpha gives its four bytes.
        others = ["RGBA" if is_grey else x[:-1] + _OTHER_BYTE[x[-1]] for x in layouts]
        _use_layouts(again := reopen(), others)
        values = np.asarray(image) * np.uint16(256)
        values += np.asarray(again)[..., [1, 1, 1, 3]] if is_grey else np.asarray(again)
    else:
        return None
    alpha = opacity(values[..., 3]) if values.shape[2] == 4 else None
    if isinstance(clear := image.info.get("transparency"), int | tuple) and alpha is None:
        alpha = (values != clear).any(2) * np.uint8(255)
    has_profile = values.dtype.name == "uint16" and bool(image.info.get("icc_profile"))
    return Samples(values[..., :3], alpha, origin, has_profile=has_profile)


def loses_low_bytes(image: ImageFile.ImageFile, file: IO[bytes]) -> bool:
    """Whether a file has 16 bits of which only 8 can be had. Ask before it is loaded."""
    if is_deep(image) or not image.tile:
        return False
    if isinstance(image, TiffImageFile):
        return 16 in image.tag_v2.get(BITSPERSAMPLE, ())
    if image.format == "PPM":
        options = image.tile[0].args
        return isinstance(options, tuple) and isinstance(options[-1], int) and options[-1] > 255
    if image.format not in ("SGI", "JPEG2000"):
        return False
    file.seek(0)
    start = file.read(2**16)
    if image.format == "SGI":
        return start[3:4] == b"\2"
    return start.partition(_JPEG_2000_SIZES)[2][38:39] >= b"\x0f"  # Its bits, less one.


def _is_deep_grey(image: Image.Image) -> bool:
    return image.mode.startswith("I") or image.mode == "F"


def _colour_layouts(image: Image.Image) -> list[str]:
    """Return Pillow's raw mode for each tile of 16-bit colour whose two bytes can both be read."""
    if not isinstance(image, ImageFile.ImageFile) or image.format not in ("PNG", "TIFF"):
        return []
    names = [str(x.args[0] if isinstance(x.args, tuple) else x.args) for x in image.tile]
    if isinstance(image, TiffImageFile) and image.tag_v2.get(PLANAR_CONFIGURATION) == 2:
        # Pillow takes plain planes for 8-bit ones, and of compressed ones ignores the raw mode.
        if 16 not in image.tag_v2.get(BITSPERSAMPLE, ()) or not {*names} <= {*"RGBA"}:
            return []
        return [x + (";16L" if image.tag_v2.prefix == b"II" else ";16B") for x in names]
    return names if all(x[:-1] in _TWO_BYTES for x in names) else []


def _use_layouts(image: ImageFile.ImageFile, layouts: list[str]) -> None:
    image.tile = [
        tile._replace(args=(name, *tile.args[1:]) if isinstance(tile.args, tuple) else name)
        for tile, name in zip(image.tile, layouts, strict=True)
    ]
