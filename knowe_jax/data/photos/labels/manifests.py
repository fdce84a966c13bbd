"""A manifest's rows as photos with labels."""

import codecs
import os
import re
import unicodedata
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import KW_ONLY, dataclass
from pathlib import Path
from typing import NamedTuple

from knowe_jax.data.formats import tables
from knowe_jax.data.formats.records import parse_records, selections
from knowe_jax.data.formats.tables import Sheet, column_key
from knowe_jax.data.photos.files import Files
from knowe_jax.data.photos.labels import columns as naming
from knowe_jax.data.photos.labels.columns import Columns
from knowe_jax.data.photos.labels.locating import Locator
from knowe_jax.data.photos.labels.splits import split_in
from knowe_jax.errors import InputError, first_few
from knowe_jax.taxonomy import Label, clean_name, split_path

JSON_SUFFIXES = {".json", ".jsonl", ".ndjson"}
SUFFIXES = {".csv", ".tsv", *JSON_SUFFIXES}

_BETWEEN_URLS = re.compile(r",\s*(?=https?://)")


@dataclass(frozen=True)
class Manifest:
    """A manifest, or a folder or zip that holds one, with what is needed to read it.

    A plain path serves for most files.

    Attributes:
        columns: the name or number of the column of photos, and then those of the levels of
            classes, from the top down.
        encoding: of its text, such as `cp1252`, if that is neither UTF-8 nor UTF-16.
    """

    path: str | os.PathLike[str]
    _: KW_ONLY
    columns: Sequence[str] | None = None
    encoding: str | None = None

    def __post_init__(self) -> None:
        given = self.columns.split(",") if isinstance(self.columns, str) else self.columns
        object.__setattr__(self, "columns", given and tuple(str(x).strip() for x in given))
        try:
            "".encode(codecs.lookup(self.encoding or "utf-8").name)
        except LookupError as error:
            raise InputError(
                f"Unknown encoding {self.encoding!r}. Excel's plain CSV is cp1252 in western "
                "Europe and the Americas."
            ) from error

    def __fspath__(self) -> str:
        return os.fspath(self.path)


class Row(NamedTuple):
    path: Path
    label: Label
    split: str | None


class Rows(NamedTuple):
    """`doubts` are warnings, should the manifest be used."""

    rows: list[Row]
    doubts: list[str]


def read_text(path: Path, files: Files) -> str:
    tables.check_size(path, files.size(path), tables.MOST_BYTES, "bytes")
    remedy = ", or add --encoding: Excel's plain CSV is cp1252 in western Europe and the Americas"
    return tables.decoded(path, files.read(path), files.encoding, remedy)


def read_sheet(path: Path, files: Files, columns: Sequence[str] | None) -> Sheet:
    text = read_text(path, files)
    if path.suffix.lower() in JSON_SUFFIXES:
        return parse_records(path, text)
    stated = {column_key(name) for name in columns or () if not name.isdecimal()}
    return tables.parse_csv(
        path,
        text,
        "a column of photos, such as `path,label`",
        lambda cell: column_key(cell) in stated or naming.is_column_name(cell),
        naming.is_photo_cell,
    )


def listed_photos(path: Path, files: Files, columns: Sequence[str] | None) -> list[Path]:
    sheet = read_sheet(path, files, columns)
    texts = [text for text, _, _ in _photo_rows(sheet, naming.photo_column(sheet, columns))]
    found = Locator(files, path, path.parent).locate(texts)
    return [found[text] for text in texts]


def labelled_rows(path: Path, files: Files, stated: Sequence[str] | None, root: Path) -> Rows:
    """Read a manifest whose photos lie beside it or anywhere below `root`."""
    sheet = read_sheet(path, files, stated)
    columns = naming.find_columns(sheet, stated)
    rows = list(_photo_rows(sheet, columns.photo))
    found = Locator(files, path, root).locate(text for text, _, _ in rows)
    seen: dict[Path, tuple[str, Row]] = {}
    blank, labels = [], dict[tuple[str, ...], Label]()
    read = [*columns.levels, *([] if columns.lineage is None else [columns.lineage])]
    for text, place, cells in rows:
        if (label := labels.get(key := tuple(cells[x] for x in read))) is None:
            label = labels[key] = _label(sheet, columns, place, cells)
        if not label:
            blank.append(place)
            continue
        split = None if columns.split is None else split_in(cells[columns.split])[0]
        first_place, first = seen.setdefault(found[text], (place, Row(found[text], label, split)))
        if first.label != label:
            raise InputError(
                f"{path} labels {text} as {first.label} on {first_place} and as {label} on "
                f"{place}. Remove one."
            )
    if not seen:
        raise naming.NoLabels(f"{path} gives no photo a class. Fill them in.")
    _check_spelling(path, {row.label: place for place, row in reversed(seen.values())})
    doubts = [f"Passing over {first_few(blank)} of {path}, with no class."] if blank else []
    joined = sorted(label for label in labels.values() if " > " in str(label))
    if joined and _holds_paths(sheet, columns):
        doubts.append(
            f"{path} has {first_few(joined, 3)}. If ' > ' parts levels there, replace it with '/'."
        )
    if not stated and (unused := naming.unused_labels(sheet, columns)):
        used = [] if columns.is_one_hot else columns.levels
        doubts.append(
            f"{path} has {first_few(repr(sheet.header[x]) for x in unused)}, which looks like "
            f"labels and is not used. To use it, name the levels from the top down: "
            f"{naming.flag(sheet, [columns.photo, *sorted([*used, unused[0]])])}"
        )
    return Rows([row for _, row in seen.values()], doubts)


def _photo_rows(sheet: Sheet, column: int) -> Iterator[tuple[str, str, list[str]]]:
    """Yield each photo with its row. A shop lists all the URLs of a product in one cell."""
    for place, cells in sheet.rows:
        if not cells[column]:
            name = sheet.header[column]
            raise InputError(f"{sheet.path}, {place}, has no {name}. Fill it in or remove it.")
        is_url = cells[column].startswith(("http://", "https://"))
        for text in _BETWEEN_URLS.split(cells[column]) if is_url else [cells[column]]:
            yield text, place, cells


def _label(sheet: Sheet, columns: Columns, place: str, cells: list[str]) -> Label:
    def only(choices: Iterable[Label]) -> Label:
        """A taxonomy may select a class and its ancestors."""
        deepest = max(choices := list(choices), key=len, default=Label())
        if not all(map(deepest.is_within, choices)):
            raise InputError(
                f"{sheet.path}, {place}, gives a photo several classes: {first_few(choices)}. "
                "Keep one, or remove the row."
            )
        return deepest

    if columns.is_one_hot:
        if odd := [x for x in columns.levels if cells[x] not in ("", "0", "1", "0.0", "1.0")]:
            raise InputError(f"{sheet.path}, {place}, has {cells[odd[0]]!r}. Write 0 or 1.")
        names = [sheet.header[x] for x in columns.levels if cells[x].startswith("1")]
        return only(split_path(name) for name in names if name != "Unlabeled")  # Roboflow's.
    levels = []
    for cell in (cells[x] for x in columns.levels):
        if (chosen := selections(cell)) is not None:
            paths = (Label(*map(clean_name, [x] if isinstance(x, str) else x)) for x in chosen)
            levels.append(only(paths))
        elif _holds_paths(sheet, columns):
            levels.append(split_path(cell))
        else:
            levels.append(Label(clean_name(cell)) if cell else Label())
    while levels and not levels[-1]:
        levels.pop()
    if not all(levels):
        empty = sheet.header[columns.levels[levels.index(Label())]]
        raise InputError(f"{sheet.path}, {place}, skips a level: it has no {empty}. Fill it in.")
    label = Label(*(name for level in levels for name in level))
    if len(label) == 2 and column_key(sheet.header[columns.levels[-1]]) == "label":
        whole = split_path(label[1])  # Beside `coarse`, it may repeat that or hold the whole path.
        label = whole if whole[:1] == label[:1] and len(columns.levels) > 1 else label
    # In the CSV of `predict`, only `lineage` has the middle levels. An edit to the others wins.
    whole = Label() if columns.lineage is None else split_path(cells[columns.lineage])
    return whole if not label or (len(whole) > 2 and label == (whole[0], whole[-1])) else label


def _holds_paths(sheet: Sheet, columns: Columns) -> bool:
    name = sheet.header[columns.levels[0]].casefold()
    return len(columns.levels) == 1 and not name.startswith(("coarse", "level"))


def _check_spelling(manifest: Path, places: dict[Label, str]) -> None:
    """Refuse names that differ only as typing makes them differ: they may be one class or two."""
    first: dict[tuple[str, ...], tuple[str, str]] = {}
    for label, place in sorted(places.items(), key=lambda item: int(item[1].split()[-1])):
        key: tuple[str, ...] = ()
        for name in label:
            key += (unicodedata.normalize("NFKC", name).casefold().rstrip("."),)
            first_place, spelling = first.setdefault(key, (place, name))
            if spelling != name:
                raise InputError(
                    f"{manifest} has {spelling!r} on {first_place} and {name!r} on {place}. "
                    "Spell them alike, or make them clearly different."
                )
