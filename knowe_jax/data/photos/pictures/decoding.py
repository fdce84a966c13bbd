"""Any photo as upright 8-bit sRGB, whatever its format and colour mode."""

import contextlib
import errno
import functools
import os
import threading
import warnings
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import IO, NamedTuple, final

import numpy as np
from PIL import Image, ImageFile, UnidentifiedImageError

from knowe_jax.data.photos.pictures import kinds
from knowe_jax.data.photos.pictures.arrays import one_picture
from knowe_jax.data.photos.pictures.colour import MOST_CONVERTED, as_srgb
from knowe_jax.data.photos.pictures.depth import is_deep
from knowe_jax.data.photos.pictures.frames import (
    JPEG,
    MOST_PIXELS,
    Frame,
    Refused,
    first_with_content,
    has_frames,
    of_callers_image,
    whole_jpeg,
)
from knowe_jax.data.photos.pictures.parts import Part
from knowe_jax.data.photos.pictures.ranges import Range
from knowe_jax.data.photos.pictures.samples import Extent, Samples
from knowe_jax.data.photos.pictures.scales import Scale, shades_of
from knowe_jax.data.photos.pictures.turns import turn_of, turned
from knowe_jax.data.photos.stored import Stored
from knowe_jax.errors import InputError, Unreachable, UnreadablePhoto
from knowe_jax.runtime.parallel import map_ahead
from knowe_jax.runtime.progress import Progress

_MOST_LISTED = 100

Picture = Path | Stored | Image.Image | np.ndarray | Samples | Part

_LOADING, _LARGE = threading.Lock(), threading.Lock()
_TOO_LARGE = f"it has more than {MOST_PIXELS // 10**6} million pixels"


@final
@dataclass(frozen=True, slots=True)
class Ranged:
    """A deep file of a dataset, which takes the dataset's range wherever it is opened."""

    file: Path | Stored
    range: Range

    def __str__(self) -> str:
        return str(self.file)


class Decoded(NamedTuple):
    """`values` are the upright samples [h, w, c] of a deep picture, where `image` has others."""

    image: Image.Image
    values: np.ndarray | None = None


def open_picture(picture: Picture | Ranged, scale: Scale | None = None) -> Image.Image:
    """Decode a file, a PIL image or an array. Of several frames, the first with content counts.

    Without a `scale`, a deep picture has a range of its own.
    """
    if isinstance(picture, Ranged):
        return decoded(picture.file, picture.range).image
    return decoded(picture, scale).image


def decoded(picture: Picture, scale: Scale | None) -> Decoded:
    if isinstance(picture, Part):
        return Decoded(picture.image(scale))
    with _frame_of(picture) as frame:
        return _finished(frame, scale)


def deep_extent(picture: Picture) -> Extent | None:
    """Return what a range must hold of a picture, if anything. Most files need only the header."""
    if isinstance(picture, Part):
        return picture.extent
    with contextlib.suppress(UnreadablePhoto):  # Decoding will meet the same fault, and name it.
        if isinstance(picture, Path | Stored):
            with _opened(picture) as (image, _):
                if not is_deep(image) and not (image.format == "TIFF" and has_frames(image)):
                    return None
        with _frame_of(picture) as (content, _, _):
            if isinstance(content, Samples) and not content.has_profile:
                return content.extent if content.widened_from is None else None
    return None


def deep_extents(pictures: Sequence[Picture]) -> list[Extent | None]:
    extents = []
    with Progress("Measuring", len(pictures), "photos") as progress:
        for extent in map_ahead(deep_extent, pictures):
            extents.append(extent)
            progress.advance()
    return extents


def stored_turn(picture: Picture) -> Image.Transpose | None:
    """Return what makes a file's pixels upright."""
    if not isinstance(picture, Path | Stored):
        return None
    with _opened(picture) as (image, _):
        return turn_of(image)


def has_photo_content(source: Path | Stored) -> bool:
    """Whether a file of any name is surely a picture, though perhaps not a readable one."""
    formats = [name for name in kinds.readable_formats() if name in kinds.KNOWN_BY_CONTENT]
    try:
        with _opened(source, formats):
            return True
    except UnreadablePhoto as error:
        return isinstance(error.__cause__, Refused | Image.DecompressionBombError)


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
            if image.format in JPEG:
                image.draft(None, (1, 1))  # It decodes quickly at an eighth of its size.
                whole_jpeg(image, file)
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
        source.open() if isinstance(source, Stored) else source.open("rb") as file,
    ):
        if cause := kinds.refused_content(file, str(source)):
            raise Refused(cause)
        image = Image.open(file, formats=formats or kinds.readable_formats())
        if image.width * image.height > MOST_PIXELS:
            raise Image.DecompressionBombError
        yield image, file


@contextlib.contextmanager
def _explained(name: str) -> Iterator[None]:
    try:
        yield
    except Unreachable:
        raise
    except Image.DecompressionBombError as error:
        raise UnreadablePhoto(name, _TOO_LARGE) from error
    except UnidentifiedImageError as error:
        raise UnreadablePhoto(name, kinds.why_unidentified(name)) from error
    except Exception as error:  # Decoders raise many kinds.
        cause = getattr(error, "strerror", None) or str(error).strip().partition("\n")[0]
        raise UnreadablePhoto(name, cause.rstrip(".") or type(error).__name__) from error


@contextlib.contextmanager
def _frame_of(picture: Path | Stored | Image.Image | np.ndarray | Samples) -> Iterator[Frame]:
    if isinstance(picture, np.ndarray | Samples):
        pixels = one_picture(picture) if isinstance(picture, np.ndarray) else picture
        with _explained("an array"):
            yield Frame(pixels if isinstance(pixels, Samples) else _as_image(pixels))
    elif isinstance(picture, Image.Image):
        with _explained(getattr(picture, "filename", "") or "a PIL image"):
            with _LOADING:  # The caller may have given one lazy image several times.
                frame = of_callers_image(picture)
            yield frame
    else:
        with _opened(picture) as (image, file):
            is_plain = image.mode == "RGB" and not is_deep(image)
            if image.width * image.height <= MOST_CONVERTED or is_plain:
                yield first_with_content(image, file)
            else:
                with _LARGE:  # One at a time, however many threads decode.
                    yield first_with_content(image, file)


def _finished(frame: Frame, scale: Scale | None) -> Decoded:
    (content, profile, turn), values = frame, None
    if isinstance(content, Samples):
        shades = shades_of(content, scale)
        if content.widened_from is None and not np.array_equal(shades, content.values):
            values = turned(content.values, turn)
        content = _as_image(shades if content.alpha is None else np.dstack([shades, content.alpha]))
        content.info["icc_profile"] = profile
    image = as_srgb(content)
    return Decoded(image if turn is None else image.transpose(turn), values)


def _as_image(pixels: np.ndarray) -> Image.Image:
    return Image.fromarray(pixels[..., 0] if pixels.shape[2] == 1 else pixels)
