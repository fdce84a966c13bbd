"""Loading an opened picture: its first frame that is not blank, with all its bits."""

import io
from typing import IO, NamedTuple

import numpy as np
from PIL import Image, ImageFile
from PIL.TiffImagePlugin import TiffImageFile

from knowe_jax.data.photos.pictures import kinds
from knowe_jax.data.photos.pictures.colour import as_srgb, contrast
from knowe_jax.data.photos.pictures.depth import Origin, is_deep, load_samples, loses_low_bytes
from knowe_jax.data.photos.pictures.jpeg_end import with_its_end
from knowe_jax.data.photos.pictures.ranges import FEWEST_SHADES
from knowe_jax.data.photos.pictures.samples import Samples
from knowe_jax.data.photos.pictures.turns import turn_of

MOST_PIXELS = 250_000_000  # The largest phone sensors have 200 million.
JPEG = ("JPEG", "MPO")

_MOST_FRAMES = 100
_CUT_SHORT = "it is truncated, so part of the picture is missing. Copy it again"
_NARROWED = (
    "only the upper 8 of its 16 bits can be read, and those are blank. Save it as a 16-bit PNG"
)
_BLANK_START = "its first frames are blank. Save the frame that you mean as a file of its own"
_BLANK_IMAGE = "its first frame is blank. Give its file, or a copy() of the frame that you mean"


class Refused(Exception):
    """A picture that is known for one, and cannot be read."""


class Frame(NamedTuple):
    """A loaded picture that is yet to be converted and turned."""

    content: Image.Image | Samples
    profile: bytes | None = None
    turn: Image.Transpose | None = None


def of_callers_image(image: Image.Image) -> Frame:
    if isinstance(image, TiffImageFile) and kinds.describes_raw(image.tag_v2):
        raise Refused(kinds.CAMERA_RAW)
    if (
        isinstance(image, ImageFile.ImageFile)
        and (file := image.fp)
        and _would_lose_bits(image, file)
    ):
        frame = _loaded(_reopened(file, image.tell()), file, "image")
    else:
        frame = _loaded(image, io.BytesIO(), "image")
    if not image.tell() and has_frames(image) and _is_blank(frame):  # Seeking would change it.
        raise Refused(_BLANK_IMAGE)
    return frame


def first_with_content(image: ImageFile.ImageFile, file: IO[bytes]) -> Frame:
    has_more, area = has_frames(image), image.width * image.height
    first = _loaded(whole_jpeg(image, file) if image.format in JPEG else image, file, "file")
    if not has_more or not _is_blank(first):
        return first
    later = _reopened(file, 0)
    for number in range(1, min(_MOST_FRAMES, MOST_PIXELS // area) + 1):
        try:
            later.seek(number)
        except EOFError:
            return first
        if later.width * later.height > area:  # Only the first was held against the limits.
            break
        if not _is_blank(frame := _loaded(later, file, "file")):
            return frame
    raise Refused(_BLANK_START)


def has_frames(image: Image.Image) -> bool:
    """A JPEG's further pictures are previews and depth maps, and a PSD's are its layers."""
    if image.format in (*JPEG, "PSD"):
        return False
    return bool(getattr(image, "is_animated", False))


def _would_lose_bits(image: ImageFile.ImageFile, file: IO[bytes]) -> bool:
    return (image.mode in ("RGB", "RGBA") and is_deep(image)) or loses_low_bytes(image, file)


def _is_blank(frame: Frame) -> bool:
    if isinstance(frame.content, Samples):
        values, alpha = frame.content.values, frame.content.alpha
        is_even = (values == values[0, 0]).all() or np.isnan(values).all()
        return bool(is_even and (alpha is None or alpha.min() == alpha.max()))
    return not contrast(as_srgb(frame.content))


def _reopened(file: IO[bytes], frame: int) -> ImageFile.ImageFile:
    image = Image.open(file, formats=kinds.readable_formats())
    if frame != image.tell():
        image.seek(frame)
    return image


def _loaded(image: Image.Image, file: IO[bytes], origin: Origin) -> Frame:
    is_narrowed = isinstance(image, ImageFile.ImageFile) and loses_low_bytes(image, file)
    samples = load_samples(image, lambda: _reopened(file, image.tell()), origin)
    if is_narrowed and contrast(as_srgb(image)) < FEWEST_SHADES:
        raise Refused(_NARROWED)
    return Frame(samples or image, image.info.get("icc_profile"), turn_of(image))


def whole_jpeg(image: ImageFile.ImageFile, file: IO[bytes]) -> Image.Image:
    if not image.tile:  # It ends within its header.
        raise Refused(_CUT_SHORT)
    try:
        image.load()
    except OSError as error:
        if "truncated" not in str(error):
            raise
        file.seek(0)
        if (whole := with_its_end(file.read())) is None:
            raise Refused(_CUT_SHORT) from error
        image = Image.open(io.BytesIO(whole), formats=["JPEG"])
        image.load()
    return image
