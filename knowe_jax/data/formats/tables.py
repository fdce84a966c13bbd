"""CSV files as people and spreadsheets save them."""

import codecs
import csv
import io
import re
import unicodedata
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from knowe_jax.data.formats.other_kinds import wrong_kind
from knowe_jax.errors import InputError, unknown

MOST_ROWS = 2_000_000
MOST_BYTES = 500 * 10**6

_SEPARATORS = ",;\t|"
_MOST_TITLE_LINES = 100
# Before a formula, as `report.tables.spreadsheet_safe` and shops' exports write it.
_GUARD = re.compile(r"(^|;)'(?='*\s*[=+\-@＝＋－＠])")
_FILE_NAME = re.compile(r"\w\.[A-Za-z][A-Za-z0-9]{2,3}\W*$")

Test = Callable[[str], bool]


class Sheet(NamedTuple):
    """Attributes:
    rows: each one's place, such as `line 7`, and a cell for each column.
    """

    path: Path
    header: list[str]
    rows: list[tuple[str, list[str]]]

    def column(self, name: str) -> int | None:
        """Find a column, whatever its letter case and punctuation."""
        wanted = column_key(name)
        found = [i for i, own in enumerate(self.header) if column_key(own) == wanted]
        if len(found) > 1:
            raise InputError(f"{self.path} has two columns named {name}. Remove one.")
        return found[0] if found else None

    def stated_column(self, name: str) -> int:
        """Find a column that the user gave by its name, or by its number from 1."""
        if (column := self.column(name)) is not None:
            return column
        if name.isdecimal() and 1 <= int(name) <= len(self.header):
            return int(name) - 1
        raise InputError(f"{self.path}: {unknown('column', name, self.header)}")


class NoHeader(InputError):
    """The text may be no table at all."""


def column_key(name: str) -> str:
    """`Fine Label`, `fine_label` and `FineLabel` are one name."""
    return re.sub(r"[\W_]+", "", unicodedata.normalize("NFKC", name).casefold()) or name


def read_table(path: Path, columns: Sequence[str]) -> list[tuple[str, dict[str, str]]]:
    """Return each row's place and its cells under `columns`, which must all be filled in."""
    try:
        text = decoded(path, path.read_bytes())
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from error
    needs = f"the columns {', '.join(columns)}"
    sheet = parse_csv(path, text, needs, lambda cell: column_key(cell) in columns)
    found = {name: at for name in columns if (at := sheet.column(name)) is not None}
    if missing := [name for name in columns if name not in found]:
        raise InputError(f"{path} has no header line with {needs}: it lacks {', '.join(missing)}.")
    rows = [(place, {x: cells[at] for x, at in found.items()}) for place, cells in sheet.rows]
    for place, row in rows:
        if empty := [name for name in columns if not row[name]]:
            raise InputError(f"{path}, {place}, has no {empty[0]}. Fill it in or remove it.")
    return rows


def decoded(path: Path, content: bytes, encoding: str | None = None, remedy: str = "") -> str:
    """Return a file's text in NFC. A byte order mark overrules `encoding`."""
    if fault := wrong_kind(path, content[:20_000]):
        raise fault
    if content.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        encoding = "utf-16"
    elif content.startswith(codecs.BOM_UTF8):
        encoding = "utf-8-sig"
    try:
        text = content.decode(encoding or "utf-8")
    except UnicodeError as error:
        line = content.count(b"\n", 0, getattr(error, "start", 0)) + 1
        raise InputError(
            f"{path}, line {line}, is not {encoding or 'UTF-8'} text. "
            f"Save it as 'CSV UTF-8'{remedy}."
        ) from error
    if "\0" in text:
        raise NoHeader(f"{path} is not {encoding or 'UTF-8'} text. Save it as 'CSV UTF-8'.")
    return unicodedata.normalize("NFC", text)


def check_size(path: Path, count: int, most: int, unit: str) -> None:
    if count > most:
        raise InputError(f"{path} has more than {most:,} {unit}. Split it into several.")


def parse_csv(
    path: Path, text: str, needs: str, is_column: Test, is_value: Test = lambda _: False
) -> Sheet:
    """Read the rows below the header, under any of the usual separators.

    The header is the line with the most cells that pass `is_column`. Without any, it is the line
    above the first cell that passes `is_value`, or else the columns are named 1, 2 and so on.
    """
    check_size(path, max(text.count("\n"), text.count("\r")), MOST_ROWS, "lines")
    lines = io.StringIO(text, newline="").readlines()
    if not (found := _header(lines[:_MOST_TITLE_LINES], is_column, is_value)):
        raise NoHeader(
            f"{path} has no header line with {needs}. Add one, and put commas between the cells."
        )
    start, separator, header = found
    rows = list(_rows(path, lines, start, separator, header))
    header = header or [str(i + 1) for i in range(max((len(x) for _, x in rows), default=0))]
    rows = [(place, (cells + [""] * len(header))[: len(header)]) for place, cells in rows]
    if not rows:
        raise InputError(f"{path} has a header and no rows.")
    return Sheet(path, header, rows)


def _header(lines: list[str], is_column: Test, is_value: Test) -> tuple[int, str, list[str]] | None:
    """Return the index of the first line of data, the separator and any columns' names."""
    splits = [
        (number, separator, cells)
        for number, line in enumerate(lines)
        for separator in _SEPARATORS
        if (cells := _cells(line, separator))
    ]
    data = [split for split in splits if any(map(is_value, split[2]))]
    first = min(data, key=lambda split: (split[0], -len(split[2])), default=None)
    above = [split for split in splits if first is None or split[0] < first[0]]
    named = [split for split in above if any(map(is_column, split[2]))]
    if named:
        number, separator, cells = max(named, key=lambda x: (sum(map(is_column, x[2])), len(x[2])))
        return number + 1, separator, cells
    if first is None:
        return None
    start, separator, cells = first
    before = [own for _, other, own in above if other == separator and len(own) >= len(cells)]
    return start, separator, before[-1] if before else []


def _cells(line: str, separator: str) -> list[str]:
    try:
        row = next(csv.reader([line], delimiter=separator, skipinitialspace=True))
    except csv.Error:
        return []
    return cleaned(row)


def cleaned(row: list[str]) -> list[str]:
    """Drop the spaces around cells, the apostrophes that guard them, and empty ones at the end.

    >>> cleaned(["'-18 frozen", " 'Nduja", "''=", ""])
    ['-18 frozen', "'Nduja", "'="]
    """
    cells = [(_GUARD.sub(r"\1", x.strip()) if "'" in x else x).strip() for x in row]
    while cells and not cells[-1]:
        cells.pop()
    return cells


def _swallows_rows(lines: list[str], cells: list[str], separator: str, width: int) -> bool:
    """Tell a stray quote from a note with line breaks in it."""
    if len(lines) == 1:
        return False
    inside = [part.split(separator) for cell in cells for part in cell.splitlines()[1:]]
    return "".join(lines).count('"') % 2 == 1 or any(
        len(parts) >= width or any(map(_FILE_NAME.search, parts)) for parts in inside
    )


def _rows(
    path: Path, lines: list[str], start: int, separator: str, header: list[str]
) -> Iterator[tuple[str, list[str]]]:
    reader = csv.reader(lines[start:], delimiter=separator, skipinitialspace=True)
    last_line, width, again = start, len(header), [name.casefold() for name in header]
    try:
        for raw in reader:
            line, last_line = last_line + 1, start + reader.line_num
            cells = cleaned(raw)
            is_rule = not "".join(cells).strip("-=:` ")  # Or a Markdown fence, or empty.
            if is_rule or (header and [cell.casefold() for cell in cells[:width]] == again):
                continue
            if _swallows_rows(lines[line - 1 : last_line], cells, separator, width or len(cells)):
                raise InputError(
                    f"{path}, line {line}, opens a quote that it does not close. Remove the quote."
                )
            if header and cells[width:]:
                raise InputError(
                    f"{path}, line {line}, has more cells than the header. "
                    f"Put quotes around a name that holds {separator!r}, or remove what is extra."
                )
            yield f"line {line}", cells
    except csv.Error as error:
        raise InputError(
            f"{path}, line {last_line + 1}: {error}. Look there for a quote that is not closed."
        ) from error
