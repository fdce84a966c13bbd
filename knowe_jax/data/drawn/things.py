"""Groceries and a metal plate, each alone on a transparent square."""

import itertools
from collections.abc import Callable
from functools import partial

import numpy as np
from PIL import Image, ImageDraw, ImageFont

SIDE = 256
_LEAF = "#3f7d33"


def fruit(colour: str, height: int, has_leaf: bool = False) -> Image.Image:
    image, pen = _canvas()
    pen.ellipse((28, 128 - height // 2, 228, 128 + height // 2), colour)
    if height < 170:  # The tips of a citrus.
        pen.ellipse((12, 108, 60, 148), colour)
        pen.ellipse((196, 108, 244, 148), colour)
    across, down = np.mgrid[:SIDE, :SIDE] / SIDE
    distance = np.hypot(across - 0.36, down - 0.38)
    image = _lit(image, 1.15 - distance + 0.5 * np.exp(-((distance / 0.06) ** 2)))
    if has_leaf:
        pen = ImageDraw.Draw(image)
        pen.line((128, 52, 136, 12), "#5b3a1e", 9)
        pen.ellipse((138, 14, 204, 42), _LEAF)
    return image


def carton(colour: str, name: str) -> Image.Image:
    image, pen = _canvas()
    pen.polygon((72, 56, 90, 16, 166, 16, 184, 56), "#d9d6cf")
    pen.rectangle((72, 56, 184, 244), "#fbfaf6")
    pen.rectangle((72, 196, 184, 244), colour)
    pen.ellipse((94, 106, 162, 174), colour)
    pen.ellipse((128, 96, 160, 112), _LEAF)
    _write(pen, 78, name, colour)
    _write(pen, 220, "JUICE", "white")
    return _lit(image, np.linspace(1.1, 0.8, SIDE))


def tin(colour: str, contents: str, name: str) -> Image.Image:
    image, pen = _canvas()
    pen.ellipse((52, 196, 204, 236), "#9aa0a6")
    pen.rectangle((52, 44, 204, 190), colour)
    pen.ellipse((52, 166, 204, 226), colour)
    pen.rectangle((52, 150, 204, 198), colour)
    pen.ellipse((52, 22, 204, 66), "#cfd3d7", "#80868b", 5)
    for left, top in ((88, 150), (116, 160), (144, 150), (102, 128), (130, 128)):
        pen.ellipse((left, top, left + 28, top + 28), contents, "white", 2)
    _write(pen, 96, name, "white")
    return _lit(image, 1.1 - 3 * (np.linspace(0, 1, SIDE) - 0.44) ** 2)


def plate(random: np.random.Generator, flaw: str) -> Image.Image:
    """A perforated sheet. `flaw` is `scratch`, `stain` or `hole`."""
    image, pen = _canvas()
    pen.rectangle((0, 0, SIDE, SIDE), "#aeb6bd")
    for left, top in itertools.product(range(6, SIDE, 32), repeat=2):
        pen.ellipse((left, top, left + 16, top + 16), (0, 0, 0, 0), "#7c858d", 2)
    if flaw == "scratch":
        pen.line((150, 88, 176, 98, 206, 126), "#4a5056", 2)
    if flaw == "stain":
        pen.ellipse((82, 178, 106, 200), "#8a5a2b")
    if flaw == "hole":
        pen.polygon((78, 74, 110, 72, 108, 84, 92, 90), (0, 0, 0, 0), "#7c858d")
    # Real parts vary, and the threshold for flaws follows from how much.
    grain = np.float32(random.normal(1, random.uniform(0.01, 0.05), random.integers(8, 96, 2)))
    return _lit(image, np.asarray(Image.fromarray(grain).resize((SIDE, SIDE))))


GROCERIES: dict[str, Callable[[], Image.Image]] = {
    "fruit/apple": partial(fruit, "#d3302f", 186, has_leaf=True),
    "fruit/lemon": partial(fruit, "#f5d327", 144),
    "fruit/plum": partial(fruit, "#5e2a7e", 176),
    "juice/grape": partial(carton, "#6a2c91", "GRAPE"),
    "juice/orange": partial(carton, "#f28a1a", "ORANGE"),
    "tins/peas": partial(tin, "#2e7d4f", "#8fd14f", "PEAS"),
    "fruit/lime": partial(fruit, "#6fb52c", 160),
    "tins/tomatoes": partial(tin, "#b3261e", "#f2553d", "TOMATOES"),
}


def _canvas() -> tuple[Image.Image, ImageDraw.ImageDraw]:
    image = Image.new("RGBA", (SIDE, SIDE))
    return image, ImageDraw.Draw(image)


def _write(pen: ImageDraw.ImageDraw, middle: int, text: str, colour: str) -> None:
    pen.text((SIDE // 2, middle), text, colour, ImageFont.load_default(24), "mm")


def _lit(image: Image.Image, light: np.ndarray) -> Image.Image:
    """`light` is [SIDE] across, or [SIDE, SIDE]."""
    pixels = np.array(image)
    pixels[..., :3] = (pixels[..., :3] * light[..., None]).clip(0, 255)
    return Image.fromarray(pixels)
