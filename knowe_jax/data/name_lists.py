"""Lists of class names: one path a line, or a table with an optional description."""

import html
import re
from collections.abc import Iterator, Sequence
from pathlib import Path

from knowe_jax.data.formats import tables
from knowe_jax.data.formats.records import parse_records
from knowe_jax.data.formats.tables import NoHeader, Sheet, column_key
from knowe_jax.data.photos.files import Files
from knowe_jax.data.photos.labels.manifests import JSON_SUFFIXES, Manifest, read_text
from knowe_jax.errors import InputError, first_few, unknown
from knowe_jax.runtime.progress import log
from knowe_jax.storage.paths import user_path
from knowe_jax.taxonomy import MOST_LEVELS, Label, clean_name, split_path

# Each group has the usual names of one column, the likeliest first.
_PARENT = ("coarse", "coarselabel", "parent", "category", "categories", "kind", "type")
_MIDDLE = ("subcategory", "subclass")
_NAME = (
    *("fine", "finelabel", "name", "title", "productname", "product", "classname", "class"),
    *("label", "lineage", "path", "item", "species", "names", "products", "classes", "labels"),
)
_DESCRIPTION = ("description", "shortdescription", "bodyhtml", "text", "prompt", "caption")
_LEVELS = tuple(f"level{number + 1}" for number in range(MOST_LEVELS))
_KNOWN = {*_PARENT, *_MIDDLE, *_NAME, *_DESCRIPTION, *_LEVELS}
_BULLET = re.compile(r"^([-*•]|\d+[.)])\s+")
_FENCE = re.compile(r"^```\w*\s*$", re.MULTILINE)  # Around a list that is pasted from a chat.

Entry = tuple[str | Label, str]


def read_names(source: Manifest) -> list[Entry]:
    """Return each class with its description. A text may yet be a name, a path or an ending."""
    path, files = user_path(source), Files(source.encoding)
    if not files.is_file(path):
        raise InputError(f"{path} is not a file. Give a text file with one class on each line.")
    text = _FENCE.sub("", read_text(path, files))
    is_json = path.suffix.lower() in JSON_SUFFIXES
    sheet = parse_records(path, text, "name") if is_json else _table(path, text, source.columns)
    entries = list(_lines(text) if sheet is None else _rows(sheet, source.columns))
    if not entries:
        raise InputError(f"{path} names no class. Write one on each line, such as Fruit/Apple.")
    return entries


def _table(path: Path, text: str, stated: Sequence[str] | None) -> Sheet | None:
    """In a text file, a name may hold a comma, and only the first line can be a header."""
    known = _KNOWN | set(map(column_key, stated or ()))
    if path.suffix.lower() not in (".csv", ".tsv"):
        first = re.split(r"[,;\t|]", text.lstrip().partition("\n")[0])
        if not stated and not all(column_key(cell) in known for cell in first):
            return None
        if len(first) == 1 and not stated:
            return None
    try:
        return tables.parse_csv(path, text, "a column name", lambda x: column_key(x) in known)
    except NoHeader:
        if not text.strip():
            return None
    sheet = tables.parse_csv(path, text, "a column name", lambda _: False, bool)
    if len(sheet.header) > 1 and not stated:
        raise InputError(
            f"{path} has several columns, and none called name. Start it with a header such as "
            "`category,name,description`, or rename it to .txt if each line is one name."
        )
    return sheet


def _lines(text: str) -> Iterator[Entry]:
    """A line that is indented further than the one above is its child."""
    above: list[tuple[int, str]] = []
    lines = [line.expandtabs() for line in text.splitlines() if line.strip()]
    for line in lines[bool(lines) and column_key(lines[0]) in _NAME :]:
        indent, name = len(line) - len(line.lstrip()), _BULLET.sub("", line.strip())
        if name.startswith("# "):
            continue
        while above and above[-1][0] > indent - 2:  # One stray space is no indent.
            above.pop()
        above.append((indent, _as_path(name).removesuffix(":")))
        yield "/".join(own for _, own in above), ""


def _rows(sheet: Sheet, stated: Sequence[str] | None) -> Iterator[Entry]:
    def first(names: Sequence[str]) -> list[int]:
        found = (x for name in names if (x := sheet.column(name)) is not None)
        return [x for x in found if any(cells[x] for _, cells in sheet.rows)][:1]

    if stated:
        levels = [sheet.stated_column(name) for name in stated]
    elif len(sheet.header) == 1:
        levels = [0]
    else:
        numbered = [column for name in _LEVELS for column in first([name])]
        levels = (numbered or first(_PARENT) + first(_MIDDLE)) + first(_NAME)
    if not levels:
        raise InputError(f"{sheet.path}: {unknown('column', 'name', sheet.header)} Rename it.")
    if len(levels) > 1:
        log.info("Taking the classes from %s.", first_few(sheet.header[x] for x in levels))
    described = [column for column in first(_DESCRIPTION) if column not in levels]
    for place, cells in sheet.rows:
        *upper, name = (cells[column] for column in levels)
        note = html.unescape(re.sub(r"<[^<>]*>", " ", " ".join(cells[x] for x in described)))
        if name and not any(upper):
            if upper:
                log.warning(
                    "%s, %s: %s has no %s.", sheet.path, place, name, sheet.header[levels[0]]
                )
            yield _as_path(name), clean_name(note).strip()
        elif name or any(upper):
            parent = split_path(_as_path("/".join(upper)))
            yield Label(*parent, *[clean_name(name)] * bool(name)), clean_name(note).strip()


def _as_path(text: str) -> str:
    """Shops write `Food > Fruit`."""
    return text.replace(" > ", "/")
