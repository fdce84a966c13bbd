"""What folders and files say of photos, and the one class that this leaves each photo or box."""

import collections
import math
import shlex
import unicodedata
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import NamedTuple, Self

from knowe_jax.data.photos.videos.containers import is_video
from knowe_jax.errors import InputError
from knowe_jax.runtime.progress import log
from knowe_jax.taxonomy import Label


class Box(NamedTuple):
    """In pixels from the top left corner or, if `is_share`, in shares of the photo's sides.

    `drawn_on` is the photo's width and height, if an export states them.
    One that `is_difficult`, as Pascal VOC calls it, is neither missed nor found in a test.
    """

    left: float
    top: float
    right: float
    bottom: float
    is_share: bool = False
    drawn_on: tuple[float, float] | None = None
    is_difficult: bool = False

    @classmethod
    def of(cls, corners: Iterable[float | str]) -> Self:
        left, top, right, bottom = map(float, corners)
        return cls(left, top, right, bottom)

    @classmethod
    def around(cls, points: Iterable[Sequence[float | str]], is_share: bool = False) -> Self:
        xs, ys = zip(*((float(x), float(y)) for x, y in points), strict=True)
        return cls(min(xs), min(ys), max(xs), max(ys), is_share)

    @classmethod
    def centred(cls, x: float, y: float, width: float, height: float, is_share: bool) -> Self:
        return cls(x - width / 2, y - height / 2, x + width / 2, y + height / 2, is_share)

    @classmethod
    def of_ellipse(cls, x: float, y: float, across: float, down: float, degrees: float) -> Self:
        """The box around a turned ellipse of these radii."""
        cos, sin = math.cos(angle := math.radians(degrees)), math.sin(angle)
        sides = 2 * math.hypot(across * cos, down * sin), 2 * math.hypot(across * sin, down * cos)
        return cls.centred(x, y, *sides, False)

    def turned(self, degrees: float, pivot: tuple[float, float] | None = None) -> Self:
        """The box around this one, once that is turned clockwise about its centre or `pivot`."""
        if not degrees:
            return self
        left, top, right, bottom = self[:4]
        middle = complex(*(pivot or ((left + right) / 2, (top + bottom) / 2)))
        turn = 1j ** (degrees / 90)
        corners = (complex(x, y) for x in (left, right) for y in (top, bottom))
        points = (middle + (corner - middle) * turn for corner in corners)
        return (
            self.around((x.real, x.imag) for x in points)
            .on(*self.drawn_on or (0, 0))
            .cut_to_photo()
        )

    def cut_to_photo(self) -> Self:
        """A shape may reach far over the edge. Shares of 2 or more are pixels, and are refused."""
        width, height = self.drawn_on or (math.inf, math.inf)
        if self.is_share:
            width = height = 1 if max(self[:4]) < 2 else math.inf
        return self._replace(
            left=max(self.left, 0),
            top=max(self.top, 0),
            right=min(self.right, width),
            bottom=min(self.bottom, height),
        )

    def on(self, width: float | str | None, height: float | str | None) -> Self:
        """Tools write 0, or nothing, for a size that they do not know."""
        size = float(width or 0), float(height or 0)
        return self._replace(drawn_on=size if min(size) > 0 else None)


WHOLE_PHOTO = Box(0, 0, 1, 1, is_share=True)


class Row(NamedTuple):
    """The class of a photo, or of a `box` in it. It is empty if the photo is only listed or, with
    the box `WHOLE_PHOTO`, if it shows no object.

    Attributes:
        file, place: where it is written, such as `line 7`. A folder's name has neither.
        seconds: the frame that is meant, if the photo is a video.
        is_guess: whether the label is only a model's nearest class, which nobody has confirmed.
        is_answer: whether it is from our own output, where a correction is a class's last name.
        skipped, refused: where boxes are used, the kind of shape that this is, in the plural, if
            it gives none; and why the file cannot be read then.
    """

    path: Path
    label: Label
    file: Path | None = None
    place: str = ""
    split: str | None = None
    box: Box | None = None
    seconds: float | None = None
    is_guess: bool = False
    is_answer: bool = False
    skipped: str = ""
    refused: str = ""

    @property
    def origin(self) -> str:
        return f"{self.file}, {self.place}," if self.place else str(self.file)


def labelled_rows(rows: Sequence[Row], takes_boxes: bool) -> list[Row]:
    """Return one row for each whole photo, and one for each box if those are taken.

    Otherwise a label of the whole photo counts. Without one, its boxes must agree.
    """
    found: dict[object, Row] = {}
    if takes_boxes and (refused := next((row.refused for row in rows if row.refused), "")):
        raise InputError(refused)
    empty = _empty_photos(rows) if takes_boxes else []
    rows = _without_skipped(rows) if takes_boxes else rows
    rows = sorted((row for row in rows if row.label), key=lambda row: row.box is not None)
    for row in rows:
        key = row.path, row.seconds, (row.box, row.label) if row.box and takes_boxes else None
        first = found.setdefault(key, row)
        if first.label != row.label and (first.box is None) == (row.box is None):
            raise InputError(_conflict(first, row))
        if row.split and not first.split:  # One file may list all the photos.
            found[key] = first._replace(split=row.split)
    _check_spelling(found.values())
    return [row if takes_boxes else row._replace(box=None) for row in found.values()] + empty


def _without_skipped(rows: Sequence[Row]) -> list[Row]:
    kinds = collections.defaultdict(list)
    for row in (x for x in rows if x.skipped):
        kinds[row.skipped].append(row)
    if kinds and not any(row.label and not row.skipped for row in rows):
        raise InputError(
            f"{next(x.file for x in rows if x.skipped)} has only {' and '.join(kinds)}, which give "
            "no boxes. Draw boxes or, to give each photo the class of its points, add --whole."
        )
    for kind, own in kinds.items():
        log.warning(
            "Passing over %s: %d, such as %s", kind, len(own), own[0].origin.rstrip(",") + "."
        )
    return [row for row in rows if not row.skipped]


def _empty_photos(rows: Sequence[Row]) -> list[Row]:
    """Among labels that are all boxes, a photo that is listed without any shows no object."""
    if not any(row.box for row in rows) or any(x.label and not (x.box or x.skipped) for x in rows):
        return []
    # In the CSV of `find`, such a row is a photo that could not be read.
    filled = {row.path for row in rows if row.label or row.box or row.is_answer or row.skipped}
    listed = (x for x in rows if x.path not in filled and x.seconds is None)
    own = {x.path: x._replace(box=WHOLE_PHOTO) for x in listed if not is_video(x.path)}
    return [*own.values()]


def _conflict(one: Row, other: Row) -> str:
    if one.file != other.file:
        return (
            f"{one.file} labels {one.path} as {one.label}, and {other.file} as {other.label}. "
            "Give one of the two files, or leave the other out with --exclude."
        )
    if one.box or one.place == other.place:
        return (
            f"{other.origin} gives a photo several classes: {one.label}, {other.label}. A photo is "
            f"learned whole, so keep one, or add --exclude {shlex.quote(one.path.name)}."
        )
    return (
        f"{one.file} labels {one.path.name} as {one.label} on {one.place} and as {other.label} on "
        f"{other.place}. A photo has one class, so remove one. For boxes, name their columns "
        "left, top, right and bottom."
    )


def _check_spelling(rows: Iterable[Row]) -> None:
    """Refuse names that differ only as typing makes them differ: they may be one class or two."""
    examples: dict[Label, Row] = {}
    first: dict[tuple[str, ...], tuple[Row, str]] = {}
    for row in rows:
        examples.setdefault(row.label, row)
    for row in examples.values():
        key: tuple[str, ...] = ()
        for name in row.label:
            key += (unicodedata.normalize("NFKC", name).casefold().rstrip("."),)
            other, spelling = first.setdefault(key, (row, name))
            if spelling != name:
                raise InputError(
                    f"{other.origin} has {spelling!r}, and {row.origin} has {name!r}. "
                    "Spell them alike, or make them clearly different."
                )
