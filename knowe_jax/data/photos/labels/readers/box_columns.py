"""The columns of a manifest that place a box, in pixels."""

import itertools
import math
import re
import unicodedata
from collections.abc import Sequence
from typing import NamedTuple, Self

from knowe_jax.data.formats.tables import Sheet, column_key
from knowe_jax.data.photos.boxes import Box

MISSING = {"N/A", "n/a", "#N/A", "NaN", "<NA>", "NULL"}

_THOUSANDS = re.compile(r"[1-9][.,]\d{3}")
_FOUR = re.compile(r"\d(?:[,; ]+-?\d[\d.]*){3}")
_STARTS = ("left top", "xmin ymin", "x0 y0", "x1 y1", "x y", "bboxx bboxy")
_ENDS = ("right bottom", "xmax ymax", "x2 y2")
_CENTRES = ("xcenter ycenter", "centerx centery", "cx cy")
_SIDES = ("bboxwidth bboxheight", "w h", "width height")
_PHOTO_SIDES = ("imagewidth imageheight", "imgwidth imgheight", "width height")


class BoxColumns(NamedTuple):
    """Indices of the pairs of columns, across and down. Those that a sheet lacks are empty."""

    start: tuple[int, ...] = ()
    end: tuple[int, ...] = ()
    centre: tuple[int, ...] = ()
    sides: tuple[int, ...] = ()
    photo_sides: tuple[int, ...] = ()

    @classmethod
    def of(cls, sheet: Sheet) -> Self:
        def pair(choices: tuple[str, ...]) -> tuple[int, ...]:
            found = (
                [y for x in names.split() if (y := sheet.column(x)) is not None]
                for names in choices
            )
            return next((tuple(x) for x in found if len(x) == 2), ())

        start, end, centre, sides, photo = map(
            pair, (_STARTS, _ENDS, _CENTRES, _SIDES, _PHOTO_SIDES)
        )
        end = end or (pair(("x1 y1",)) if start == pair(("x0 y0",)) != () else ())
        if start and end:
            return cls(start, end, photo_sides=photo)
        if sides and (start or centre):
            return cls(start, (), () if start else centre, sides, () if photo == sides else photo)
        return cls()

    @property
    def used(self) -> list[int]:
        return [*itertools.chain(*self)]

    def box(self, cells: list[str]) -> Box | None:
        """A corner that is no number is refused only where boxes are used."""
        given = [cells[x] for x in (*self.start, *self.centre, *self.end, *self.sides)]
        if not any(x and x not in MISSING for x in given):
            return None
        x, y, *others = _pixels(given)
        if self.end:
            box = Box.of((x, y, *others))
        elif self.centre:
            box = Box.centred(x, y, others[0], others[1])
        else:
            box = Box(x, y, x + others[0], y + others[1])
        width, height = _pixels([cells[x] for x in self.photo_sides], given) or (0, 0)
        # Beside corners, `width` and `height` may be the box's own, or the product's.
        misfit = abs(box.right - box.left - width) + abs(box.bottom - box.top - height)
        is_inside = box.left < width and box.top < height
        return box.on(width, height) if misfit > 2 and is_inside else box


def unread_boxes(sheet: Sheet) -> str:
    """Say so if a sheet without whole columns for boxes seems to have boxes all the same."""
    corners = {name for pair in (*_STARTS, *_ENDS, *_CENTRES) for name in pair.split()} - {"x", "y"}
    found = [x for x in sheet.header if column_key(x) in corners]
    if len(found) < 3:
        own = [
            x for name in ("bbox", "box", "boundingbox") if (x := sheet.column(name)) is not None
        ]
        found = [sheet.header[x] for x in own if any(_FOUR.search(y[x]) for _, y in sheet.rows)]
    if not found:
        return ""
    return (
        f"{sheet.path} seems to have boxes in {', '.join(found)}, but does not say where each edge "
        "is. Give them the columns left, top, right and bottom, or x, y, width and height. To use "
        "the photos whole, add --whole."
    )


def _pixels(cells: list[str], beside: Sequence[str] = ()) -> list[float]:
    """`1,200` and `1.200` have a spreadsheet's mark of thousands, if no other number has it."""
    plain = "".join(x for x in (*cells, *beside) if not _THOUSANDS.fullmatch(x))
    are_grouped = [bool(plain and _THOUSANDS.fullmatch(x)) and x[1] not in plain for x in cells]
    return [number_in(x[0] + x[2:] if y else x) for x, y in zip(cells, are_grouped, strict=True)]


def number_in(cell: str) -> float:
    try:
        return float(unicodedata.normalize("NFKC", cell).replace(" ", "").replace(",", "."))
    except ValueError:
        return math.nan
