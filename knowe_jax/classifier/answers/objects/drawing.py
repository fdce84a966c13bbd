"""Photos with their boxes. Names go in a key, since in a crowd they would hide each other."""

import colorsys
import importlib.util
import os
import textwrap
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import cast

from PIL import Image, ImageDraw, ImageFont

from knowe_jax.classifier.answers.objects.found import Found, counted_as, counts_of
from knowe_jax.classifier.sample import Sample
from knowe_jax.errors import InputError, printable
from knowe_jax.storage.files import atomic_file
from knowe_jax.storage.paths import require_room_for
from knowe_jax.taxonomy import Label

_SHORTEST, _LONGEST = 1000, 3000  # The longer side of a drawing.
_LONGEST_NAME = 48
_WARNING_WIDTH, _WARNING_COLOUR = 32, "#b3261e"
_LONGEST_STEM = 200  # Bytes. A file's name has 255, and gains a time, a number and an ending.


class Album:
    """A folder of drawings, one for each sample. A class has one number in all of them."""

    def __init__(self, folder: Path, samples: Sequence[Sample], classes: Iterable[Label]) -> None:
        require_room_for(folder)
        self._numbers = {tuple(x): number for number, x in enumerate(sorted(classes), 1)}
        self._paths, taken = [], set[str]()
        for sample in samples:
            stem = sample.path.stem if sample.path else f"image-{sample.number}"
            while len(os.fsencode(stem)) > _LONGEST_STEM:
                stem = stem[:-1]
            stem += "" if sample.seconds is None else f"-{sample.seconds:09.3f}s"
            while stem.casefold() in taken:
                stem += f"-{sample.number}"
            taken.add(stem.casefold())
            self._paths.append(folder / f"{stem}-found.jpg")
        if {x.resolve() for x in self._paths} & {x.path.resolve() for x in samples if x.path}:
            raise InputError(f"The drawings would replace photos in {folder}. Give another folder.")

    def draw(
        self, row: int, image: Image.Image, objects: Sequence[Found], warning: str | None
    ) -> None:
        with atomic_file(self._paths[row]) as file:
            self._drawn(image, objects, warning).save(file, "JPEG", quality=90, subsampling=0)

    def _drawn(
        self, image: Image.Image, objects: Sequence[Found], warning: str | None
    ) -> Image.Image:
        scale = min(max(max(image.size), _SHORTEST), _LONGEST) / max(image.size)
        photo = image.resize([max(round(scale * side), 1) for side in image.size])
        unit, counts = max(photo.size) // 100, counts_of(objects)
        font, small = _font(2 * unit), _font(round(1.5 * unit))
        lines = {x: f"{_name(x)}: {count}" for x, count in counts.items()} or {(): "No objects"}
        doubt = textwrap.wrap(warning or "", _WARNING_WIDTH)
        widths = [*map(font.getlength, lines.values()), *map(small.getlength, doubt)]
        height = unit * (3 * len(lines) + 2 * len(doubt) + 3)
        size = photo.width + 7 * unit + int(max(widths)), max(photo.height, height)
        sheet = Image.new("RGB", size, "white")
        sheet.paste(photo)
        pen = ImageDraw.Draw(sheet)

        def tag(corner: tuple[float, float], lineage: tuple[str, ...], own: _Font) -> None:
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
        """Steps of the golden ratio keep neighbours' hues apart."""
        if lineage not in self._numbers:
            return 255, 255, 255
        hue = self._numbers[lineage] * 0.618 % 1
        return tuple(round(255 * x) for x in colorsys.hsv_to_rgb(hue, 0.65, 1))


_Font = ImageFont.FreeTypeFont


def _name(lineage: tuple[str, ...]) -> str:
    text = printable(" › ".join(lineage)) or "unfamiliar"
    return text if len(text) <= _LONGEST_NAME else f"…{text[-_LONGEST_NAME:]}"


def _font(size: int) -> _Font:
    """Matplotlib's has many more scripts than Pillow's own. Importing it would take a second."""
    if not (package := importlib.util.find_spec("matplotlib")):  # As in the smallest install.
        return cast(_Font, ImageFont.load_default(size))
    folder = Path(package.origin or "").parent
    return ImageFont.truetype(folder / "mpl-data/fonts/ttf/DejaVuSans.ttf", size)
