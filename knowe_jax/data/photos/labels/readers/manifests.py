"""A table's rows as photos with labels."""

import math
import re
import shlex
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path

from knowe_jax.data.formats.records import parse_table, selections
from knowe_jax.data.formats.tables import Sheet, column_key
from knowe_jax.data.photos.boxes import Box
from knowe_jax.data.photos.labels import answers
from knowe_jax.data.photos.labels.locating import Locator
from knowe_jax.data.photos.labels.readers import columns as naming
from knowe_jax.data.photos.labels.readers.box_columns import (
    MISSING,
    BoxColumns,
    number_in,
    unread_boxes,
)
from knowe_jax.data.photos.labels.readers.cells import several_in
from knowe_jax.data.photos.labels.readers.columns import ManifestColumns
from knowe_jax.data.photos.labels.readers.label_studio import ATTRIBUTES, has_shapes, regions_in
from knowe_jax.data.photos.labels.rows import UNLABELLED, Row
from knowe_jax.data.photos.labels.splits import split_in
from knowe_jax.data.photos.videos.containers import is_video
from knowe_jax.errors import InputError, first_few
from knowe_jax.taxonomy import Label, clean_name, split_path, typed_path

_BETWEEN_URLS = re.compile(r",\s*(?=https?://)")


def parse_manifest(path: Path, text: str, stated: Sequence[str] | None) -> Sheet:
    given = {column_key(name) for name in stated or () if not name.isdecimal()}
    sheet = parse_table(
        path,
        text,
        "a column of photos, such as `path,label`",
        lambda cell: column_key(cell) in given or naming.is_column_name(cell),
        naming.is_photo_cell,
    )
    return answers.as_in_csv(sheet)


def listed_rows(sheet: Sheet, stated: Sequence[str] | None, locator: Locator) -> list[Row]:
    photo = naming.photo_column(sheet, stated)
    return [row for row, _ in _located(sheet, photo, BoxColumns.of(sheet), locator)]


def _located(
    sheet: Sheet, photo: int, box: BoxColumns, locator: Locator
) -> list[tuple[Row, list[str]]]:
    """Return each photo's row, without a label, and its cells."""
    listed, time = [*_photo_rows(sheet, photo)], sheet.column("seconds")
    found, rows = locator.locate(sheet.path, [text for text, _, _ in listed]), []
    for text, place, cells in listed:
        seconds = _seconds(sheet, time, found[text], place, cells)
        row = Row(found[text], Label(), sheet.path, place, box=box.box(cells), seconds=seconds)
        rows.append((row, cells))
    return rows


def table_rows(
    sheet: Sheet, stated: Sequence[str] | None, locator: Locator, is_class: Callable[[str], bool]
) -> list[Row]:
    """Each column that is not used has a skipped row too."""
    path, columns = sheet.path, naming.find_columns(sheet, stated)
    if not columns.is_one_hot:
        _check_one_class(sheet, columns.levels[-1], is_class)
    rows, labels, is_answer = [], dict[tuple[str, ...], Label](), columns.lineage is not None
    read = [*columns.levels, *naming.present(sheet, ["lineage", "label"] * is_answer)]
    split_key = "" if columns.split is None else column_key(sheet.header[columns.split])
    is_guess, is_stated = answers.guess_test(sheet, columns), bool(stated and stated[1:])
    unread, annotation = unread_boxes(sheet, columns.box), sheet.column("annotation_id")
    for row, cells in _located(sheet, columns.photo, columns.box, locator):
        split = None if columns.split is None else _split(split_key, cells[columns.split])
        row, own = row._replace(split=split, refused=unread), cells[columns.levels[0]]
        if annotation is not None and not cells[annotation]:  # A task that is not done.
            rows.append(row._replace(skipped=UNLABELLED))
            continue
        if len(columns.levels) == 1 and (regions := regions_in([own] if is_stated else cells)):
            rows += [
                row._replace(label=_chosen(names, row.origin), box=box, skipped=skipped)
                for names, box, skipped in regions
            ]
            if not own or has_shapes(own):
                continue
        if (key := tuple(cells[x] for x in read)) not in labels:
            labels[key] = _label(sheet, columns, row.place, cells)
        if is_guess(cells, labels[key]):
            rows.append(row._replace(skipped=answers.GUESS))
        else:
            rows.append(row._replace(label=labels[key], is_answer=is_answer))
    if not any(row.label or row.skipped for row in rows):
        raise naming.NoLabels(f"{path} gives no photo a class. Fill them in.")
    if not columns.box.used and any(row.label and row.box for row in rows):  # Label Studio's.
        rows = [
            x if x.box or x.skipped or not x.label else x._replace(skipped=ATTRIBUTES) for x in rows
        ]
    # In a boxed photo, a row of a boxed class is no tag, but a box that lacks its corners.
    boxed, kinds = {(x.path, x.seconds) for x in rows if x.box}, {x.label for x in rows if x.box}
    return [
        x._replace(box=x.box or Box.of([math.nan] * 4))
        if (x.path, x.seconds) in boxed and x.label in kinds and not x.skipped
        else x
        for x in rows
    ] + [
        Row(path, Label(), path, f"column {sheet.header[x]!r}", skipped=reason)
        for x, reason in naming.unused_columns(sheet, columns, is_stated).items()
    ]


def _photo_rows(sheet: Sheet, column: int) -> Iterator[tuple[str, str, list[str]]]:
    """Yield each photo with its row. A shop lists all the URLs of a product in one cell."""
    for place, cells in sheet.rows:
        if not cells[column]:
            name = sheet.header[column]
            raise InputError(f"{sheet.path}, {place}, has no {name}. Fill it in or remove it.")
        is_url = cells[column].startswith(("http://", "https://"))
        for text in _BETWEEN_URLS.split(cells[column]) if is_url else [cells[column]]:
            yield text, place, cells


def _check_one_class(sheet: Sheet, column: int, is_class: Callable[[str], bool]) -> None:
    places = {cells[column]: place for place, cells in reversed(sheet.rows)}
    texts = [cell for cell in places if cell and selections(cell) is None]
    if several := several_in(texts, is_class, column_key(sheet.header[column]) == "tags"):
        cell = next(cells[column] for _, cells in sheet.rows if cells[column] in several)
        raise InputError(
            f"{sheet.path}, {places[cell]}, gives a photo several classes: "
            f"{first_few(several[cell])}. Keep one, or remove the row. If that is one name, add "
            f"--as-class {shlex.quote(cell)}, or --as-class '*' if every cell is."
        )


def _split(key: str, cell: str) -> str | None:
    if kinds := naming.SPLIT_FLAGS.get(key):
        return kinds[cell.casefold() not in ("1", "1.0", "true", "yes")]
    return split_in(cell)[0]


def _seconds(
    sheet: Sheet, column: int | None, photo: Path, place: str, cells: list[str]
) -> float | None:
    if column is None or not cells[column] or not is_video(photo):
        return None
    if not 0 <= (seconds := number_in(cells[column])) < math.inf:
        raise InputError(
            f"{sheet.path}, {place}, has {cells[column]!r}. Write seconds, such as 2.5."
        )
    return seconds


def _only(choices: Iterable[Label], origin: str) -> Label:
    """A taxonomy may select a class and its ancestors."""
    deepest = max(choices := list(choices), key=len, default=Label())
    if not all(map(deepest.is_within, choices)):
        raise InputError(
            f"{origin} gives a photo several classes: {first_few(dict.fromkeys(choices))}. "
            "Keep one, or remove the row."
        )
    return deepest


def _chosen(paths: list[list[str]], origin: str) -> Label:
    return _only((Label(*map(clean_name, names)) for names in paths), origin)


def _label(sheet: Sheet, columns: ManifestColumns, place: str, cells: list[str]) -> Label:
    origin = f"{sheet.path}, {place},"

    if columns.is_one_hot:
        if odd := [x for x in columns.levels if cells[x] not in ("", "0", "1", "0.0", "1.0")]:
            raise InputError(f"{origin} has {cells[odd[0]]!r}. Write 0 or 1.")
        names = [sheet.header[x] for x in columns.levels if cells[x].startswith("1")]
        names = [x for x in names if x != "Unlabeled"]  # Roboflow's.
        return _only((typed_path(x, sheet.path) for x in names), origin)
    if columns.are_choices:
        return _only((typed_path(cells[x], origin) for x in columns.levels if cells[x]), origin)
    first = sheet.header[columns.levels[0]].casefold()
    holds_paths = len(columns.levels) == 1 and not first.startswith(("coarse", "level"))
    levels = []
    for cell in ("" if cells[x] in MISSING else cells[x] for x in columns.levels):
        if (chosen := selections(cell, columns.is_label_studio)) is not None:
            levels.append(_chosen(chosen, origin))
        elif holds_paths:
            levels.append(typed_path(cell, origin))
        else:
            levels.append(Label(clean_name(cell.replace("//", "/"))) if cell else Label())
    while levels and not levels[-1]:
        levels.pop()
    if not all(levels):
        empty = sheet.header[columns.levels[levels.index(Label())]]
        raise InputError(f"{origin} skips a level: it has no {empty}. Fill it in.")
    label = Label(*(name for level in levels for name in level))
    if len(levels) == len(label) == 2 and column_key(sheet.header[columns.levels[-1]]) == "label":
        whole = split_path(cells[columns.levels[1]])  # It may repeat `coarse`, or be the path.
        label = whole if whole[:1] == label[:1] else label
    if columns.lineage is None:
        return label
    return answers.corrected(sheet, columns, label, origin, cells)
