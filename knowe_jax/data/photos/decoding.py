"""Any photo as upright 8-bit RGB, whatever its format and colour mode."""

import contextlib
import functools
import io
import threading
import warnings
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

import numpy as np
from PIL import ExifTags, Image, UnidentifiedImageError

from knowe_jax.data.photos.stored import Stored
from knowe_jax.errors import InputError, UnreadablePhoto
from knowe_jax.runtime.parallel import map_ahead
from knowe_jax.runtime.progress import Progress

MOST_PIXELS = 250_000_000  # The largest phone sensors have 200 million.

Picture = Path | Stored | Image.Image | np.ndarray

_FORMATS = ("JPEG", "PNG", "WEBP", "TIFF", "BMP", "GIF", "AVIF", "HEIF")
_UPRIGHT = {
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_270,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_90,
}
_LOADING = threading.Lock()
_TOO_LARGE = f"it has more than {MOST_PIXELS // 10**6} million pixels"


def open_picture(picture: Picture) -> Image.Image:
    """Decode a file, a PIL image or an array. Of several frames, the first counts."""
    if isinstance(picture, np.ndarray):
        return _as_rgb(_from_array(picture))
    if isinstance(picture, Image.Image):
        with _explained(getattr(picture, "filename", "") or "a PIL image"):
            with _LOADING:  # The caller may have given one lazy image several times.
                picture.load()
            return _as_rgb(_upright(picture))
    with _opened(picture) as image:
        return _as_rgb(_upright(image))


def has_photo_content(path: Path) -> bool:
    try:
        with _opened(path):
            return True
    except UnreadablePhoto as error:
        return error.cause == _TOO_LARGE


def find_unreadable(paths: Sequence[Path]) -> list[UnreadablePhoto]:
    """Check files much faster than decoding them. It finds nearly all that decoding would."""
    faults = []
    with Progress("Checking", len(paths), "photos") as progress:
        for fault in map_ahead(_fault, paths):
            faults += [fault] if fault else []
            progress.advance()
    return faults


def refuse_unreadable(faults: Iterable[UnreadablePhoto], remedy: str) -> InputError:
    lines = [f"  {fault.path}: {fault.cause}" for fault in faults]
    count = "1 photo" if len(lines) == 1 else f"{len(lines)} photos"
    return InputError("\n".join([f"Cannot read {count}. {remedy}", *lines]))


def _fault(path: Path) -> UnreadablePhoto | None:
    try:
        with _opened(path) as image:
            if image.draft(None, (1, 1)):  # A JPEG, which decodes quickly at an eighth of its size.
                image.load()
            else:
                image.verify()
    except UnreadablePhoto as error:
        return UnreadablePhoto(error.path, error.cause)
    return None


@functools.cache
def _formats() -> tuple[str, ...]:
    import pillow_heif

    pillow_heif.register_heif_opener(thumbnails=False, depth_images=False)
    Image.init()
    # Pillow's own limit is below a phone's largest photos, and can be set only for the process.
    if Image.MAX_IMAGE_PIXELS is not None and Image.MAX_IMAGE_PIXELS < MOST_PIXELS:
        Image.MAX_IMAGE_PIXELS = MOST_PIXELS
    warnings.filterwarnings("ignore", f".* limit of {MOST_PIXELS} ", Image.DecompressionBombWarning)
    return tuple(name for name in _FORMATS if name in Image.OPEN)


@contextlib.contextmanager
def _opened(source: Path | Stored) -> Iterator[Image.Image]:
    with (
        _explained(str(source)),
        io.BytesIO(source.read()) if isinstance(source, Stored) else source.open("rb") as file,
    ):
        image = Image.open(file, formats=_formats())
        if image.width * image.height > MOST_PIXELS:
            raise Image.DecompressionBombError
        yield image


@contextlib.contextmanager
def _explained(name: str) -> Iterator[None]:
    try:
        yield
    except Image.DecompressionBombError as error:
        raise UnreadablePhoto(name, _TOO_LARGE) from error
    except UnidentifiedImageError as error:
        cause = "it is damaged, or not a JPEG, PNG, WebP, TIFF, BMP, GIF, AVIF or HEIC image"
        raise UnreadablePhoto(name, cause) from error
    except Exception as error:  # Decoders raise many kinds.
        cause = getattr(error, "strerror", None) or str(error).strip().partition("\n")[0]
        raise UnreadablePhoto(name, cause.rstrip(".") or type(error).__name__) from error


def _upright(image: Image.Image) -> Image.Image:
    image.load()  # TIFF and HEIC turn themselves as they load, and clear the tag.
    try:
        turn = _UPRIGHT.get(image.getexif().get(ExifTags.Base.Orientation, 1))
    except (SyntaxError, ValueError, TypeError):  # Broken metadata does not spoil the pixels.
        turn = None
    return image if turn is None else image.transpose(turn)


def _as_rgb(image: Image.Image) -> Image.Image:
    if image.mode.startswith("I") or image.mode == "F":  # `convert` would clip these to white.
        values = np.asarray(image)
        if image.mode.startswith("I;16") or values.max() > 255:
            values = values // 256
        elif image.mode == "F" and values.max() <= 1:
            values = np.rint(255 * values)
        image = Image.fromarray(np.nan_to_num(values).clip(0, 255).astype(np.uint8))
    if image.mode == "CMYK" and image.info.get("icc_profile"):
        from PIL import ImageCms

        with contextlib.suppress(ImageCms.PyCMSError):
            profile, srgb = io.BytesIO(image.info["icc_profile"]), ImageCms.createProfile("sRGB")
            image = ImageCms.profileToProfile(image, profile, srgb, outputMode="RGB") or image
    if image.has_transparency_data:
        white = Image.new("RGBA", image.size, "white")
        image = Image.alpha_composite(white, image.convert("RGBA"))
    return image if image.mode == "RGB" else image.convert("RGB")


def _from_array(pixels: np.ndarray) -> Image.Image:
    if not pixels.size or pixels.ndim < 2 or pixels.shape[2:] not in ((), (1,), (3,), (4,)):
        raise InputError(
            "An image array must be [height, width] or [height, width, 1, 3 or 4], not "
            f"{list(pixels.shape)}."
        )
    if pixels.dtype != np.uint8:
        kind = pixels.dtype.kind
        white = 65535 if pixels.dtype == np.uint16 else 255 if kind in "iu" else 1
        if kind not in "iufb" or not (pixels.min() >= 0 and pixels.max() <= white):
            raise InputError(f"An image array of {pixels.dtype} must lie between 0 and {white}.")
        pixels = (pixels >> 8 if white == 65535 else np.rint(pixels * (255 / white))).astype(
            np.uint8
        )
    return Image.fromarray(pixels[..., 0] if pixels.shape[2:] == (1,) else pixels)
