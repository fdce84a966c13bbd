"""What folders and files say of photos, and the one class that this leaves each photo or box."""

import collections
import logging
import shlex
import unicodedata
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

from knowe_jax.data.photos.account import NO_CLASS, Account, Reason
from knowe_jax.data.photos.boxes import WHOLE_PHOTO, Box
from knowe_jax.data.photos.videos.containers import is_video
from knowe_jax.errors import InputError
from knowe_jax.taxonomy import Label

NO_AREA = Reason("points and lines")
TO_IGNORE = Reason("regions to ignore")
UNKNOWN_SHAPE = Reason("shapes of an unknown kind")
UNLABELLED = Reason("rows and shapes that have no class")
_EMPTY = Reason("shapes that cover no pixel of their photo")
_REPEATED = Reason("further labels of one photo or box", level=logging.INFO)


class Row(NamedTuple):
    """The class of a photo, or of a `box` in it. It is empty if the photo is only listed or, with
    the box `WHOLE_PHOTO`, if it shows no object.

    Attributes:
        file, place: where it is written, such as `line 7`. A folder's name has neither.
        seconds: the frame that is meant, if the photo is a video.
        is_answer: whether it is from our own output, where a correction is a class's last name.
        group: the same for the parts of one object.
        skipped: why it is not taught. Any label may still be that of a photo that is used whole.
        refused: why the file cannot be read where boxes are used.
    """

    path: Path
    label: Label
    file: Path | None = None
    place: str = ""
    split: str | None = None
    box: Box | None = None
    seconds: float | None = None
    is_answer: bool = False
    group: object = None
    skipped: Reason | None = None
    refused: str = ""

    @property
    def origin(self) -> str:
        return f"{self.file}, {self.place}," if self.place else str(self.file)


def labelled_rows(rows: Sequence[Row], takes_boxes: bool, account: Account) -> list[Row]:
    """Return one row for each whole photo, and one for each box if those are taken.

    Otherwise a label of the whole photo counts, or else its boxes, or else its points.
    Each row is returned, or skipped in the `account`, or only lists a photo that another is about.
    """
    if takes_boxes and (refused := next((row.refused for row in rows if row.refused), "")):
        raise InputError(refused)
    found, left = dict[object, Row](), list[Row]()
    rows = [
        x._replace(box=None, skipped=x.skipped or _EMPTY) if x.box and x.box.is_empty else x
        for x in rows
    ]
    empty = _empty_photos(rows) if takes_boxes else {}
    described = {row.path for row in rows if row.label or row.place}
    for row in sorted(rows, key=_rank):
        key = row.path, row.seconds, (row.box, row.label) if row.box and takes_boxes else None
        if not row.label or (row.skipped and takes_boxes):
            if row.skipped or (row.path not in empty and (row.place or row.path not in described)):
                left.append(
                    row._replace(skipped=row.skipped or (UNLABELLED if row.place else NO_CLASS))
                )
        elif (first := found.setdefault(key, row)) is not row:
            if first.label != row.label and _rank(first) == _rank(row):
                raise InputError(_conflict(first, row))
            found[key] = first._replace(split=first.split or row.split)  # One file may list all.
            left.append(row._replace(skipped=_REPEATED))
    if not found:
        raise InputError(_no_class(left or rows))
    _check_spelling(found.values())
    skip(left, account)
    return [x if takes_boxes else x._replace(box=None) for x in found.values()] + [*empty.values()]


def skip(rows: Sequence[Row], account: Account) -> None:
    """Enter rows that have their reasons."""
    places = collections.defaultdict(list)
    for row in rows:
        places[row.skipped or NO_CLASS].append(
            f"{row.place} of {row.file}" if row.place else row.path
        )
    for reason, own in places.items():
        account.skip(reason, own)
    use(rows, account)


def use(rows: Sequence[Row], account: Account) -> None:
    account.use(path for row in rows for path in (row.path, row.file) if path)


def _rank(row: Row) -> int:
    return 2 if row.skipped in (NO_AREA, UNKNOWN_SHAPE, _EMPTY) else row.box is not None


def _no_class(rows: Sequence[Row]) -> str:
    news = f"{rows[0].file} gives no photo a class." if rows else "No photo has a class."
    reasons = {
        x.skipped: None
        for x in rows
        if x.skipped not in (None, NO_CLASS, UNLABELLED) and x.path != x.file
    }
    advice = [f"It has only {x.things}. {x.remedy}".strip() for x in [*reasons][:1] if x]
    if any(row.label for row in rows):
        advice.append("Draw boxes or, to give each photo the class of its shapes, add --whole.")
    return " ".join([news, *(advice or ["Label them first."])])


def _empty_photos(rows: Sequence[Row]) -> dict[Path, Row]:
    """Among labels that are all boxes, a photo that is listed without any shows no object."""
    if not any(row.box for row in rows) or any(x.label and not (x.box or x.skipped) for x in rows):
        return {}
    # In the CSV of `find`, such a row is a photo that could not be read.
    filled = {row.path for row in rows if row.label or row.box or row.is_answer or row.skipped}
    listed = (x for x in rows if x.path not in filled and x.seconds is None)
    return {x.path: x._replace(box=WHOLE_PHOTO) for x in listed if not is_video(x.path)}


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
