"""Any photo as upright 8-bit sRGB, whatever its format and colour mode."""

import contextlib
import errno
import functools
import io
import os
import threading
import warnings
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import IO

import numpy as np
from PIL import ExifTags, Image, ImageFile, UnidentifiedImageError
from PIL.TiffImagePlugin import TiffImageFile

from knowe_jax.data.photos.pictures import kinds
from knowe_jax.data.photos.pictures.arrays import one_picture
from knowe_jax.data.photos.pictures.colour import MOST_CONVERTED, as_srgb
from knowe_jax.data.photos.pictures.depth import load_deep_colour
from knowe_jax.data.photos.pictures.jpeg_end import with_its_end
from knowe_jax.data.photos.stored import Stored
from knowe_jax.errors import InputError, UnreadablePhoto
from knowe_jax.runtime.parallel import map_ahead
from knowe_jax.runtime.progress import Progress

MOST_PIXELS = 250_000_000  # The largest phone sensors have 200 million.
_MOST_LISTED = 100

Picture = Path | Stored | Image.Image | np.ndarray

_UPRIGHT = {
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_270,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_90,
}
_JPEG = ("JPEG", "MPO")
_LOADING, _LARGE = threading.Lock(), threading.Lock()
_TOO_LARGE = f"it has more than {MOST_PIXELS // 10**6} million pixels"
_CUT_SHORT = "it is truncated, so part of the picture is missing. Copy it again"


class _Refused(Exception):
    """A picture that is known for one, and cannot be read."""


def open_picture(picture: Picture) -> Image.Image:
    """Decode a file, a PIL image or an array. Of several frames, the first counts."""
    if isinstance(picture, np.ndarray):
        pixels = one_picture(picture)
        return as_srgb(Image.fromarray(pixels[..., 0] if pixels.shape[2:] == (1,) else pixels))
    if isinstance(picture, Image.Image):
        with _explained(getattr(picture, "filename", "") or "a PIL image"):
            with _LOADING:  # The caller may have given one lazy image several times.
                if isinstance(picture, TiffImageFile) and kinds.describes_raw(picture.tag_v2):
                    raise _Refused(kinds.CAMERA_RAW)
                picture.load()
            return _finished(picture)
    with _opened(picture) as (image, file):
        if image.width * image.height <= MOST_CONVERTED or image.mode == "RGB":
            return _finished(_loaded(image, file))
        with _LARGE, contextlib.closing(image):  # One at a time, however many threads decode.
            return _finished(_loaded(image, file)).copy()  # It may be `image` itself.


def has_photo_content(source: Path | Stored) -> bool:
    """Whether a file of any name is surely a picture, though perhaps not a readable one."""
    formats = [name for name in kinds.readable_formats() if name in kinds.KNOWN_BY_CONTENT]
    try:
        with _opened(source, formats):
            return True
    except UnreadablePhoto as error:
        return isinstance(error.__cause__, _Refused | Image.DecompressionBombError)


def find_unreadable(paths: Sequence[Path | Stored]) -> list[UnreadablePhoto]:
    """Check files much faster than decoding them. It finds nearly all that decoding would."""
    faults, present = [], []
    for path in paths:  # A missing file is not worth a thread.
        if isinstance(path, Path) and not os.path.lexists(path):
            faults.append(UnreadablePhoto(str(path), os.strerror(errno.ENOENT)))
        else:
            present.append(path)
    with Progress("Checking", len(present), "photos") as progress:
        for fault in map_ahead(_fault, present):
            faults += [fault] if fault else []
            progress.advance()
    return faults


def refuse_unreadable(faults: Iterable[UnreadablePhoto], remedy: str) -> InputError:
    lines = [f"  {fault.path}: {fault.cause}" for fault in faults]
    count = "1 photo" if len(lines) == 1 else f"{len(lines)} photos"
    if len(lines) > _MOST_LISTED:
        lines[_MOST_LISTED:] = [f"  and {len(lines) - _MOST_LISTED} more"]
    return InputError("\n".join([f"Cannot read {count}. {remedy}", *lines]))


def _fault(source: Path | Stored) -> UnreadablePhoto | None:
    try:
        with _opened(source) as (image, file):
            if image.format in _JPEG:
                image.draft(None, (1, 1))  # It decodes quickly at an eighth of its size.
                _loaded(image, file)
            else:
                image.verify()
    except UnreadablePhoto as error:
        return UnreadablePhoto(error.path, error.cause)
    return None


@functools.cache
def _raise_pillows_limit() -> None:
    # Pillow's own limit is below a phone's largest photos, and can be set only for the process.
    if Image.MAX_IMAGE_PIXELS is not None and Image.MAX_IMAGE_PIXELS < MOST_PIXELS:
        Image.MAX_IMAGE_PIXELS = MOST_PIXELS
    warnings.filterwarnings("ignore", f".* limit of {MOST_PIXELS} ", Image.DecompressionBombWarning)


@contextlib.contextmanager
def _opened(
    source: Path | Stored, formats: list[str] | None = None
) -> Iterator[tuple[ImageFile.ImageFile, IO[bytes]]]:
    _raise_pillows_limit()
    with (
        _explained(str(source)),
        io.BytesIO(source.read()) if isinstance(source, Stored) else source.open("rb") as file,
    ):
        if cause := kinds.refused_content(file, str(source)):
            raise _Refused(cause)
        image = Image.open(file, formats=formats or kinds.readable_formats())
        if image.width * image.height > MOST_PIXELS:
            raise Image.DecompressionBombError
        yield image, file


@contextlib.contextmanager
def _explained(name: str) -> Iterator[None]:
    try:
        yield
    except Image.DecompressionBombError as error:
        raise UnreadablePhoto(name, _TOO_LARGE) from error
    except UnidentifiedImageError as error:
        raise UnreadablePhoto(name, kinds.why_unidentified(name)) from error
    except Exception as error:  # Decoders raise many kinds.
        cause = getattr(error, "strerror", None) or str(error).strip().partition("\n")[0]
        raise UnreadablePhoto(name, cause.rstrip(".") or type(error).__name__) from error


def _loaded(image: ImageFile.ImageFile, file: IO[bytes]) -> Image.Image:
    if image.format in _JPEG and not image.tile:  # It ends within its header.
        raise _Refused(_CUT_SHORT)
    try:
        return load_deep_colour(image, lambda: Image.open(file, formats=kinds.readable_formats()))
    except OSError as error:
        if image.format not in _JPEG or "truncated" not in str(error):
            raise
        file.seek(0)
        if (whole := with_its_end(file.read())) is None:
            raise _Refused(_CUT_SHORT) from error
    image = Image.open(io.BytesIO(whole), formats=["JPEG"])
    image.load()
    return image


def _finished(image: Image.Image) -> Image.Image:
    """Convert a loaded image, and turn it upright. TIFF and HEIC turn themselves as they load."""
    try:
        turn = _UPRIGHT.get(image.getexif().get(ExifTags.Base.Orientation, 1))
    except (SyntaxError, ValueError, TypeError):  # Broken metadata does not spoil the pixels.
        turn = None
    image = as_srgb(image)
    return image if turn is None else image.transpose(turn)
