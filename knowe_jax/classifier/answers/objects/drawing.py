"""Photos with their boxes. Names go in a key, since in a crowd they would hide each other."""

import colorsys
import textwrap
from collections.abc import Iterable, Sequence
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw

from knowe_jax.classifier.answers.objects.found import Found, counted_as, counts_of
from knowe_jax.classifier.answers.pictures import heat
from knowe_jax.classifier.answers.pictures.sheets import (
    Font,
    drawing_paths,
    enlarged,
    font_of,
    save_drawing,
    shortened,
)
from knowe_jax.classifier.sample import Sample
from knowe_jax.detection.tiles import Size
from knowe_jax.taxonomy import Label

_WARNING_WIDTH, _WARNING_COLOUR = 32, "#b3261e"
_LEAST_UNIT = 8  # Pixels, of which a letter has two. Any less would be hard to read.


class Album:
    """A folder of drawings, one for each sample."""

    def __init__(self, folder: Path, samples: Sequence[Sample], classes: Iterable[Label]) -> None:
        self._legend, self._paths = Legend(classes), drawing_paths(folder, samples, "found")

    def draw(
        self,
        row: int,
        image: Image.Image,
        objects: Sequence[Found],
        warning: str | None,
        strengths: np.ndarray | None,
    ) -> None:
        """`strengths` [grid, grid] of departures are shown as heat."""
        photo = enlarged(image)
        if strengths is not None:
            photo = heat.heated(photo, heat.of_departures(strengths))
        save_drawing(self._paths[row], self._legend.drawn(photo, image.size, objects, warning))


class Legend:
    """A class has one number and one colour in all drawings."""

    def __init__(self, classes: Iterable[Label]) -> None:
        self._numbers = {tuple(x): number for number, x in enumerate(sorted(classes), 1)}

    def drawn(
        self, photo: Image.Image, own: Size, objects: Sequence[Found], warning: str | None
    ) -> Image.Image:
        """The boxes are in pixels of the photo's `own` size."""
        scale = max(photo.size) / max(own)
        unit, counts = max(max(photo.size) // 100, _LEAST_UNIT), counts_of(objects)
        font, small = font_of(2 * unit), font_of(round(1.5 * unit))
        lines = {x: f"{shortened(x) or 'unfamiliar'}: {count}" for x, count in counts.items()} or {
            (): "No objects"
        }
        doubt = textwrap.wrap(warning or "", _WARNING_WIDTH)
        widths = [*map(font.getlength, lines.values()), *map(small.getlength, doubt)]
        height = unit * (3 * len(lines) + 2 * len(doubt) + 3)
        size = photo.width + 7 * unit + int(max(widths)), max(photo.height, height)
        sheet = Image.new("RGB", size, "white")
        sheet.paste(photo)
        pen = ImageDraw.Draw(sheet)

        def tag(corner: tuple[float, float], lineage: tuple[str, ...], own: Font) -> None:
            text, (left, top) = str(self._numbers.get(lineage, "?")), corner
            far = left + own.getlength(text) + unit / 2, top + 1.2 * own.size
            pen.rectangle((left, top, *far), self._colour(lineage), "black")
            pen.text((left + unit / 4, top), text, "black", own)

        boxes = [([scale * x for x in found.box], counted_as(found)) for found in objects]
        for box, lineage in boxes:
            pen.rectangle(box, outline="black", width=unit // 4 + 2)
            inner = box[0] + 1, box[1] + 1, max(box[2] - 1, box[0] + 1), max(box[3] - 1, box[1] + 1)
            pen.rectangle(inner, outline=self._colour(lineage), width=unit // 4)
        for box, lineage in boxes:  # After the lines, so that none crosses a number.
            tag((box[0], box[1]), lineage, small)
        for place, (lineage, line) in enumerate(lines.items()):
            top = unit * (3 * place + 1)
            if objects:
                tag((photo.width + unit, top), lineage, font)
            pen.text((photo.width + 6 * unit, top), line, "black", font)
        for place, line in enumerate(doubt):
            top = unit * (3 * len(lines) + 2 * place + 2)
            pen.text((photo.width + 6 * unit, top), line, _WARNING_COLOUR, small)
        return sheet

    def _colour(self, lineage: tuple[str, ...]) -> tuple[int, ...]:
        return colour_of(self._numbers.get(lineage))


def colour_of(number: int | None) -> tuple[int, ...]:
    """That of a class, or white. Steps of the golden ratio keep neighbours' hues apart."""
    if number is None:
        return 255, 255, 255
    return tuple(round(255 * x) for x in colorsys.hsv_to_rgb(number * 0.618 % 1, 0.65, 1))
