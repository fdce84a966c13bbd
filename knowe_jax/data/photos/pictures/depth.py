"""Samples of more than 8 bits. A 16-bit file seldom says how many of them the camera filled."""

import sys
from collections.abc import Callable

import numpy as np
from PIL import Image, ImageFile

_DEPTHS = (8, 10, 12, 14, 16)
_OTHER_BYTE = {"B": "L", "L": "B", "N": "B" if sys.byteorder == "little" else "L"}


def eight_bits(values: np.ndarray) -> np.ndarray:
    """Scale integers of any shape to uint8, from the least usual depth that holds the largest."""
    top = int(values.max())
    bits = next((x for x in _DEPTHS if top < 1 << x), top.bit_length())
    # Multiples of 256 or 257 were widened from 8 bits, so such a photo is truly dark.
    if 8 < bits < 16 and any(top % x == 0 and not (values % x).any() for x in (256, 257)):
        bits = 16
    scaled = values >> (bits - 8)
    return scaled.clip(0, 255, out=scaled).astype(np.uint8)


def deep_grey(image: Image.Image) -> Image.Image:
    """Bring one of the modes I and F to L. `convert` would clip them to white."""
    values = np.asarray(image)
    if image.mode == "F":
        values = np.nan_to_num(values, posinf=0, neginf=0).clip(0, 2**30)
        # Filters overshoot white a little, and no photo from 0 to 255 stays below 2.
        values = np.rint(255 * values.clip(0, 1) if values.max() < 2 else values).astype(np.int32)
    # A profile says what each value means.
    declared = image.mode.startswith("I;16") and image.info.get("icc_profile")
    grey = Image.fromarray((values >> 8).astype(np.uint8) if declared else eight_bits(values))
    if isinstance(clear := image.info.get("transparency"), int):
        grey.paste(255, mask=Image.fromarray(values == clear))
    return grey


def load_deep_colour(
    image: ImageFile.ImageFile, reopen: Callable[[], ImageFile.ImageFile]
) -> Image.Image:
    """Load a file. Of 16-bit colour Pillow keeps the high bytes, so a dark one is read twice."""
    is_deep = image.mode in ("RGB", "RGBA") and image.format in ("PNG", "TIFF")
    layouts = [x.args if isinstance(x.args, tuple) else (x.args,) for x in image.tile if is_deep]
    names = [str(layout[0]) for layout in layouts]
    image.load()
    if not names or not all(x[:-1].endswith(";16") for x in names) or image.info.get("icc_profile"):
        return image
    if any(np.reshape(image.histogram(), (-1, 256))[:3, 64:].flat):
        return image
    again, is_grey = reopen(), names[0] == "LA;16B"
    for number, (name, layout) in enumerate(zip(names, layouts, strict=True)):
        # Read as RGBA, grey with alpha gives its four bytes.
        other = "RGBA" if is_grey else name[:-1] + _OTHER_BYTE[name[-1]]
        tile = again.tile[number]
        again.tile[number] = tile._replace(args=(other, *layout[1:]) if layout[1:] else other)
    pixels, low = np.array(image), np.asarray(again)
    values = pixels * np.uint16(256) + (low[..., [1, 1, 1, 3]] if is_grey else low)
    pixels[..., :3] = eight_bits(values[..., :3])
    if image.mode == "RGBA":  # Opaque may be 65535, or as little as white is.
        pixels[..., 3] = eight_bits(values[..., 3])
    result = Image.fromarray(pixels)
    result.info = {key: value for key, value in image.info.items() if key != "transparency"}
    return result
