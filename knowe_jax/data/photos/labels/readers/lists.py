"""Plain lists, with a space between each photo and its class."""

import re
from pathlib import Path

from knowe_jax.data.formats.tables import Sheet
from knowe_jax.data.photos.labels.locating import Locator
from knowe_jax.data.photos.labels.readers.columns import is_column_name
from knowe_jax.data.photos.labels.readers.yolo import Numberings
from knowe_jax.data.photos.labels.rows import Row
from knowe_jax.data.photos.labels.splits import split_in
from knowe_jax.data.photos.pictures.kinds import is_picture_name
from knowe_jax.errors import InputError

LABELS_PATH = re.compile(r" \S+\.xml$")  # PaddleDetection writes it after each photo.
_PHOTO_FIRST = re.compile(r'"?([^,;\t|]+?\.[A-Za-z]\w{1,3})"?:? +([^,;\t| ].*)')
_PHOTO_LAST = re.compile(r"([^,;\t| ]+) +([^,;\t|]+)")


def spaced_sheet(path: Path, text: str, locator: Locator) -> Sheet | None:
    """Return `None` for any other text."""
    lines = [(f"line {i}", x.strip()) for i, x in enumerate(text.splitlines(), 1)]
    lines = [(place, x) for place, x in lines if x and not x.startswith("# ")]
    lines = lines[bool(lines) and all(map(is_column_name, re.split("[ ,]+", lines[0][1]))) :]
    if not lines:
        return None
    first, rows = lines[0][1], []
    is_reversed = is_picture_name(first)
    # The whole line may be a photo's name, and a number before it may only count the photos.
    if is_reversed and (
        len({x.split()[0] for _, x in lines}) == len(lines)
        or locator.files.is_file(locator.locate(path, [first])[first])
    ):
        return None
    for place, line in lines:
        match = (_PHOTO_LAST if is_reversed else _PHOTO_FIRST).fullmatch(line)
        cells = [*match.groups()][:: -1 if is_reversed else 1] if match else [line, ""]
        if not is_picture_name(cells[0]) or LABELS_PATH.search(line):
            return None
        if re.fullmatch(r"[-\d.]+([ ,]+[-\d.]+)+", cells[1]):
            raise InputError(
                f"{path}, {place}, gives a photo several classes or a box: {cells[1]}. Write one "
                "class after each photo."
            )
        rows.append((place, cells))
    ends = [cells[1].rpartition(" ") for _, cells in rows]
    if all(label and split_in(last) == (split_in(last)[0] or "", ()) for label, _, last in ends):
        rows = [(place, [x[0], y[0], y[2]]) for (place, x), y in zip(rows, ends, strict=True)]
        return Sheet(path, ["path", "label", "split"], rows)
    return Sheet(path, ["path", "label"], rows) if any(x[1] for _, x in rows) else None


def with_names(rows: list[Row], numberings: Numberings) -> list[Row]:
    """Turn the numbers of all the lists into the names on the lines of a file beside them."""
    labels = {str(row.label) for row in rows if row.label}
    if not labels or not all(map(str.isdecimal, labels)) or not (file := rows[0].file):
        return rows
    if (numbering := numberings.nearest(file.parent.absolute())) is None:
        return rows
    numbers, last = set(map(int, labels)), len(numbering.names)
    if not numbers & {0, last} and numbering.file.name != "synsets.txt":
        raise InputError(
            f"The classes in {file} may count the lines of {numbering.file} from 0 or from 1. "
            "Write their names in it instead."
        )
    start = int(last in numbers and 0 not in numbers)
    named = {x: numbering.label(int(x) - start, str(file)) for x in labels}
    return [row._replace(label=named[str(row.label)]) if row.label else row for row in rows]
