"""CSV files as people and spreadsheets save them."""

import codecs
import csv
import io
import re
import unicodedata
from collections.abc import Sequence
from pathlib import Path

from knowe_jax.errors import InputError

_SEPARATORS = ",;\t|"


def read_table(
    path: Path, required: Sequence[str], optional: Sequence[str] = ()
) -> list[tuple[int, dict[str, str]]]:
    """Return each row's line number and its cells under the named columns, in NFC.

    The header is the first line that has all `required` names, in any order or letter case, under
    any of the usual separators. Lines above it, empty rows and other columns are passed over.
    """
    text = unicodedata.normalize("NFC", _read_text(path))
    lines = io.StringIO(text, newline="").readlines()
    missing = list(required)
    for start, line in enumerate(lines):
        for separator in _SEPARATORS:
            header = [_column_name(cell) for cell in _cells(line, separator)]
            while header and not header[-1]:
                header.pop()
            missing = min(missing, [name for name in required if name not in header], key=len)
            if not missing:
                return _rows(path, lines, start, separator, header, required, optional)
    if "\0" in text:
        raise InputError(f"{path} is not UTF-8 text. Save it as 'CSV UTF-8'.")
    raise InputError(
        f"{path} has no header line with the columns {', '.join(required)}: "
        f"it lacks {', '.join(missing)}."
    )


def _read_text(path: Path) -> str:
    try:
        content = path.read_bytes()
        is_utf16 = content.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
        return content.decode("utf-16" if is_utf16 else "utf-8-sig")
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from error
    except UnicodeDecodeError as error:
        line = content.count(b"\n", 0, error.start) + 1
        raise InputError(
            f"{path}, line {line}, is neither UTF-8 nor UTF-16 text. Save it as 'CSV UTF-8'."
        ) from error


def _column_name(cell: str) -> str:
    """`Level 1` and `level_1` are `level1`."""
    return re.sub(r"(?<=^level)[ _-](?=\d+$)", "", cell.casefold())


def _cells(line: str, separator: str) -> list[str]:
    try:
        row = next(csv.reader([line], delimiter=separator, skipinitialspace=True))
    except csv.Error:
        return []
    return [cell.strip() for cell in row]


def _has_stray_quote(lines: list[str], cells: list[str], separator: str, columns: int) -> bool:
    """Tell a quote that swallows the rows below from a note with line breaks in it."""
    if len(lines) == 1:
        return False
    inside = [part for cell in cells for part in cell.splitlines()[1:]]
    looks_like_rows = columns > 1 and all(part.count(separator) >= columns - 1 for part in inside)
    return "".join(lines).count('"') % 2 == 1 or looks_like_rows


def _rows(
    path: Path,
    lines: list[str],
    start: int,
    separator: str,
    header: list[str],
    required: Sequence[str],
    optional: Sequence[str],
) -> list[tuple[int, dict[str, str]]]:
    columns = [*required, *optional]
    if twice := [name for name in columns if header.count(name) > 1]:
        raise InputError(f"{path} has two columns named {twice[0]}. Remove one.")
    reader = csv.reader(lines[start + 1 :], delimiter=separator, skipinitialspace=True)
    rows, last_line, used = [], start + 1, sum(name in header for name in columns)
    try:
        for raw in reader:
            line, last_line = last_line + 1, start + 1 + reader.line_num
            cells = [cell.strip() for cell in raw]
            if not any(cells) or list(map(_column_name, cells[: len(header)])) == header:
                continue
            if _has_stray_quote(lines[line - 1 : last_line], cells, separator, used):
                raise InputError(f"{path}, line {line}, opens a quote that it does not close.")
            if any(cells[len(header) :]):
                raise InputError(
                    f"{path}, line {line}, has more cells than the header. "
                    f"Put quotes around a cell that holds {separator!r}."
                )
            named = dict(zip(header, cells, strict=False))
            row = {name: named.get(name, "") for name in columns}
            if empty := [name for name in required if not row[name]]:
                raise InputError(
                    f"{path}, line {line}, has no {empty[0]}. Fill it in or remove it."
                )
            rows.append((line, row))
    except csv.Error as error:
        raise InputError(f"{path}, line {start + 1 + reader.line_num}: {error}.") from error
    if not rows:
        raise InputError(f"{path} has a header and no rows.")
    return rows
