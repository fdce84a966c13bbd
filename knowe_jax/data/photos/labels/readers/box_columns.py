"""The columns of a manifest that place a box, in pixels."""

import itertools
import math
import re
import unicodedata
from typing import NamedTuple, Self

from knowe_jax.data.formats.tables import Sheet, column_key
from knowe_jax.data.photos.boxes import Box
from knowe_jax.data.photos.labels.readers.label_studio import has_shapes

MISSING = {"N/A", "n/a", "#N/A", "NaN", "<NA>", "NULL"}

_THOUSANDS = re.compile(r"[1-9][.,]\d{3}")
_IN_ONE_CELL = re.compile(
    r'box\w*\0(\W*\d[\d.]*([,; ]+-?\d[\d.]*){3}|\[?\{)|"bbox":', re.IGNORECASE
)
_STARTS = ("left top", "xmin ymin", "x0 y0", "x1 y1", "x y", "xtl ytl")
_ENDS = ("right bottom", "xmax ymax", "x2 y2", "xbr ybr")
_CENTRES = ("xcenter ycenter", "centerx centery", "cx cy", "xc yc")
_SIDES = ("w h", "width height")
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
        def pair(
            choices: tuple[str, ...], prefixes: tuple[str, ...] = ("bbox", "")
        ) -> tuple[int, ...]:
            found = (
                [y for x in names.split() if (y := sheet.column(prefix + x)) is not None]
                for prefix in prefixes
                for names in choices
            )
            return next((tuple(x) for x in found if len(x) == 2), ())

        start, end, centre, sides = map(pair, (_STARTS, _ENDS, _CENTRES, _SIDES))
        photo = pair(_PHOTO_SIDES, prefixes=("",))
        end = end or (pair(("x1 y1",)) if start == pair(("x0 y0",)) != () else ())
        if start and end:
            end += pair(("x3 y3",)) + pair(("x4 y4",))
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
        x, y, *others, width, height = _pixels(
            given, [cells[x] for x in self.photo_sides] or ["", ""]
        )
        if self.end[2:] and not any(map(math.isnan, others)):
            box = Box.around([(x, y), *zip(others[::2], others[1::2], strict=True)])
        elif self.end:
            box = Box.of((x, y, *others[:2]))
        elif self.centre:
            box = Box.centred(x, y, others[0], others[1])
        else:
            box = Box(x, y, x + others[0], y + others[1])
        # Beside corners, `width` and `height` may be the box's own, or the product's.
        misfit = abs(box.right - box.left - width) + abs(box.bottom - box.top - height)
        is_inside = box.left < width and box.top < height
        # Sides that reach far over the edge are more likely to be corners.
        own = box.on(width, height)._replace(is_drawn=bool(self.end))
        return own if misfit > 2 and is_inside else box


def unread_boxes(sheet: Sheet, columns: BoxColumns) -> str:
    """Say so if a sheet seems to have boxes that its `columns` do not give."""
    keys = {x: column_key(x).removeprefix("bbox") for x in sheet.header}
    placed, ends = (" ".join(x).split() for x in ((*_STARTS, *_ENDS, *_CENTRES), _ENDS))
    found = [x for x, key in keys.items() if key in placed]
    if columns.used:  # With one far edge mistyped, the photo's sides would pass for the box's.
        found *= not columns.end and any(key in ends for key in keys.values())
    elif len(found) < 2 or (
        len(found) < 3 and {*keys.values()}.isdisjoint(" ".join(_SIDES).split())
    ):
        found = [
            name
            for x, name in enumerate(sheet.header)
            if any(
                _IN_ONE_CELL.search(f"{name}\0{y[x]}") and not has_shapes(y[x])
                for _, y in sheet.rows[:1000]
            )
        ]
    if not found:
        return ""
    return (
        f"{sheet.path} seems to have boxes in {', '.join(found)}, but does not say where each edge "
        "is. Give them the columns left, top, right and bottom, or x, y, width and height. To use "
        "the photos whole, add --whole."
    )


def _pixels(corners: list[str], sides: list[str]) -> list[float]:
    """`1,200` and `1.200` have a spreadsheet's mark of thousands, if no other number has it.

    But in a photo whose `sides` lack the mark, corners that are all written so are decimals.
    """
    own, size = ("".join(y for y in x if not _THOUSANDS.fullmatch(y)) for x in (corners, sides))
    marks = set() if size and not own else {".", ","} - {*own, *size}
    return [
        number_in(x[0] + x[2:] if _THOUSANDS.fullmatch(x) and x[1] in marks else x)
        for x in (*corners, *sides)
    ]


def number_in(cell: str) -> float:
    try:
        return float(unicodedata.normalize("NFKC", cell).replace(" ", "").replace(",", "."))
    except ValueError:
        return math.nan
