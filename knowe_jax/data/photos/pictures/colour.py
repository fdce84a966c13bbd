"""From any colour mode and profile to 8-bit sRGB, without transparency."""

import functools
import io
import math

import numpy as np
from PIL import Image, ImageCms

from knowe_jax.data.photos.pictures.ranges import FEWEST_SHADES

MOST_CONVERTED = 32_000_000  # Pixels. A larger picture is shrunk as it is converted.
_SHRUNK = 8_000_000
_STRIP = 1_000_000


def as_srgb(image: Image.Image) -> Image.Image:
    """Return a loaded 8-bit image in the mode RGB. One that is sRGB already comes back as it is.

    A step that would leave it blank gives way: white behind it to black, and then to ignoring its
    alpha, and its profile to none.
    """
    profile = image.info.get("icc_profile")
    transform = _transform(profile) if isinstance(profile, bytes) else None
    if image.mode == "RGB" and not transform and not image.has_transparency_data:
        return image
    result = _flattened(image, transform)
    if transform and not contrast(result) and contrast(plain := _flattened(image, None)):
        return plain
    return result


def contrast(image: Image.Image) -> int:
    """Return how many shades lie between the darkest and the brightest of an RGB image."""
    used = map(np.flatnonzero, np.reshape(image.histogram(), (3, 256)))
    return max(int(shades[-1] - shades[0]) for shades in used)


def _flattened(image: Image.Image, transform: ImageCms.ImageCmsTransform | None) -> Image.Image:
    best = _over(image, "white", transform)
    for backdrop in ("black", None) if image.has_transparency_data else ():
        if (shown := contrast(best)) >= FEWEST_SHADES:
            break
        if contrast(other := _over(image, backdrop, transform)) > shown:
            best = other
    return best


def _over(
    image: Image.Image, backdrop: str | None, transform: ImageCms.ImageCmsTransform | None
) -> Image.Image:
    if image.width * image.height <= MOST_CONVERTED:
        return _converted(image, backdrop, transform)
    # Strip by strip, since each step of a conversion copies all that it is given.
    factor = math.ceil(math.sqrt(image.width * image.height / _SHRUNK))
    rows = factor * max(1, _STRIP // (factor * image.width))
    small = Image.new("RGB", (-(-image.width // factor), -(-image.height // factor)))
    for top in range(0, image.height, rows):
        strip = image.crop((0, top, image.width, min(top + rows, image.height)))
        small.paste(_converted(strip, backdrop, transform).reduce(factor), (0, top // factor))
    return small


def _converted(
    image: Image.Image, backdrop: str | None, transform: ImageCms.ImageCmsTransform | None
) -> Image.Image:
    own_mode = "CMYK" if image.mode == "CMYK" else Image.getmodebase(image.mode)
    if image.has_transparency_data:
        image = (image.convert("LA") if image.mode == "La" else image).convert("RGBA")
        if backdrop:
            image = Image.alpha_composite(Image.new("RGBA", image.size, backdrop), image)
    # Editors leave profiles behind that are for another mode than the pixels'.
    if transform and transform.input_mode == own_mode.replace("P", "RGB") and image.mode != "LAB":
        mode = transform.input_mode
        image = transform.apply(image if image.mode == mode else image.convert(mode))
    return image if image.mode == "RGB" else image.convert("RGB")


@functools.lru_cache(maxsize=16)
def _transform(profile: bytes) -> ImageCms.ImageCmsTransform | None:
    """Return None for a profile that is broken, or is sRGB but for rounding."""
    mode = {b"RGB ": "RGB", b"GRAY": "L", b"CMYK": "CMYK"}.get(profile[16:20])
    if mode is None:
        return None
    try:
        srgb = ImageCms.createProfile("sRGB")
        # The shortcut that Little CMS takes for grey is coarse in the shadows.
        flags = ImageCms.Flags.NOOPTIMIZE if mode == "L" else ImageCms.Flags.NONE
        transform = ImageCms.buildTransform(io.BytesIO(profile), srgb, mode, "RGB", flags=flags)
    except ImageCms.PyCMSError:
        return None
    if mode == "CMYK":
        return transform
    colours = 17 * np.indices((16, 16, 16), np.uint8).reshape(3, 64, 64).transpose(1, 2, 0)
    probe = Image.fromarray(colours).convert(mode)
    change = np.asarray(transform.apply(probe), int) - np.asarray(probe.convert("RGB"))
    return transform if np.abs(change).max() > 2 else None
