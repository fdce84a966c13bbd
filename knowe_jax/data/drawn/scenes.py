"""Photos of the drawn things, in the folders that the manual's tasks use."""

import io
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from PIL import Image, ImageFilter

from knowe_jax.data.drawn.things import GROCERIES, plate

_FIRST = 6  # Of the groceries. The others are for a second lesson.
_PHOTO, _TRAY = (224, 224), (640, 480)
_TABLES = ((222, 205, 176), (205, 212, 218), (232, 228, 220), (190, 165, 130))
_BELT = (52, 58, 64)


class _Placed(NamedTuple):
    """`x` and `y` are the centre, and `side` the size, in pixels."""

    thing: Image.Image
    x: float
    y: float
    side: float
    degrees: float


def sample_files() -> Iterator[tuple[str, bytes]]:
    """Yield each file's path and content, which are the same every time."""
    random = np.random.default_rng(0)
    things = {name: draw() for name, draw in GROCERIES.items()}
    names = [*things]

    def alone(name: str) -> bytes:
        x, y, side = random.uniform((98, 98, 140), (126, 126, 200))
        return _photo([_Placed(things[name], x, y, side, random.normal(0, 14))], _PHOTO, random)[0]

    def tray(count: int) -> tuple[bytes, list[str]]:
        own = np.resize(random.permutation(names[:_FIRST]), count)
        placed = []
        for name, cell in zip(own, random.permutation(12), strict=False):
            x, y = random.normal((85 + 157 * (cell % 4), 85 + 155 * (cell // 4)), 6)
            side, degrees = random.uniform(115, 140), random.normal(0, 12)
            placed.append(_Placed(things[name], x, y, side, degrees))
        content, boxes = _photo(placed, _TRAY, random)
        return content, [",".join(map(str, (x, *y))) for x, y in zip(own, boxes, strict=True)]

    def part(flaw: str = "") -> bytes:
        placed = _Placed(plate(random, flaw), *random.normal((160, 160, 410, 0), (6, 6, 8, 4)))
        return _photo([placed], (320, 320), random, _BELT)[0]

    for number, name in enumerate(names):
        folder = "products" if number < _FIRST else "new-products"
        yield from ((f"{folder}/{name}/{x + 1}.jpg", alone(name)) for x in range(4))
    for number, name in enumerate(random.permutation(names), 1):
        yield f"unsorted/{number}.jpg", alone(name)
    rows = ["path,label,left,top,right,bottom"]
    for number in range(1, 5):
        content, boxes = tray(7)
        rows += [f"{number}.jpg,{box}" for box in boxes]
        yield f"trays/{number}.jpg", content
    yield "trays/boxes.csv", "\n".join([*rows, ""]).encode()
    yield "shelf.jpg", tray(10)[0]
    yield from ((f"good-parts/{number}.jpg", part()) for number in range(1, 11))
    for number, flaw in enumerate(("", "scratch", "stain", "hole"), 1):
        yield f"parts-to-check/{number}.jpg", part(flaw)


def _photo(
    things: Sequence[_Placed],
    size: tuple[int, int],
    random: np.random.Generator,
    ground: tuple[int, int, int] | None = None,
) -> tuple[bytes, list[tuple[int, ...]]]:
    """Return a JPEG file, and the corners of each thing."""
    image, boxes = Image.new("RGB", size, ground or _TABLES[random.integers(len(_TABLES))]), []
    for thing, x, y, side, degrees in things:
        turned = thing.rotate(degrees, Image.Resampling.BICUBIC, expand=True)
        turned = turned.resize((round(side * turned.width / thing.width),) * 2)
        corner = round(x - turned.width / 2), round(y - turned.height / 2)
        shadow = turned.getchannel("A").point(lambda x: x // 3).filter(ImageFilter.GaussianBlur(4))
        image.paste("black", (corner[0] + 4, corner[1] + 5), shadow)
        image.paste(turned, corner, turned)
        boxes.append(tuple(np.add(turned.getbbox() or 0, corner * 2).clip(0, size * 2).tolist()))
    pixels = np.asarray(image) * random.uniform(0.9, 1.05) + random.normal(0, 2, (*size[::-1], 1))
    Image.fromarray(pixels.clip(0, 255).astype(np.uint8)).save(
        file := io.BytesIO(), "JPEG", quality=90
    )
    return file.getvalue(), boxes
