"""Lists of JSON records as tables: JSON Lines, and Label Studio's JSON and JSON-MIN."""

import json
import re
import unicodedata
from collections.abc import Iterator
from pathlib import Path

from knowe_jax.data.formats.tables import MOST_ROWS, NoHeader, Sheet, Test, check_size, parse_csv
from knowe_jax.errors import InputError

JSON_SUFFIXES = {".json", ".jsonl", ".ndjson"}

_MOST_KEYS = 200
_QUOTED = re.compile(r"""'((?:[^'\\]|\\.)*)'|"([^"]*)\"""")
_LIKE_A_LABEL = re.compile("label|class|categor|choice|target|tag|product|species", re.IGNORECASE)
_OF_REGIONS = re.compile("(rectangle|polygon|brush|ellipse|keypoint)?labels")  # Label Studio's.


def parse_table(
    path: Path, text: str, needs: str, is_column: Test, is_value: Test, key: str = ""
) -> Sheet:
    """Read CSV or JSON, by the file's suffix. Lists of names and manifests both come this way."""
    if path.suffix.lower() in JSON_SUFFIXES:
        return parse_records(path, text, key)
    return parse_csv(path, text, needs, is_column, is_value)


def parse_records(path: Path, text: str, key: str = "") -> Sheet:
    """A cell that is not a text holds its value as JSON, as in Label Studio's CSV.

    With a `key`, a record may be a bare text, which gets that key.
    """
    is_json = path.suffix.lower() == ".json"
    first_line, _, rest = map(str.strip, text.lstrip().partition("\n"))
    if first_line.startswith("["):
        values = _parsed(path, text, 0)
        assert isinstance(values, list)
        placed = [(f"record {number + 1}", value) for number, value in enumerate(values)]
    elif is_json and not (first_line.endswith("}") and rest):  # One object, and not JSON Lines.
        placed = []
    else:
        lines = re.split("\r\n?|\n", text)
        check_size(path, len(lines), MOST_ROWS, "lines")
        placed = [(f"line {i + 1}", _parsed(path, x, i)) for i, x in enumerate(lines) if x.strip()]
    placed = [(place, {key: x} if key and isinstance(x, str) else x) for place, x in placed]
    records = [(place, value) for place, value in placed if isinstance(value, dict)]
    if not records or len(records) < len(placed):
        if key:
            raise NoHeader(f'{path} is not a list such as ["Apple"] or [{{"{key}": "Apple"}}].')
        raise NoHeader(
            f"{path} is not a list with a record for each photo, such as "
            '[{"file_name": "1.jpg", "label": "Apple"}]. Export the labels as CSV.'
        )
    check_size(path, len(records), MOST_ROWS, "records")
    flat = [(place, row) for place, record in records for row in _flattened(record)]
    header = list({key: None for _, row in flat for key in row})
    if len(header) > _MOST_KEYS:
        raise NoHeader(f"{path} has more than {_MOST_KEYS} keys. Export the labels as CSV.")
    return Sheet(
        path, header, [(place, [_cell(row.get(x)) for x in header]) for place, row in flat]
    )


def selections(cell: str, is_label_studio: bool = False) -> list[list[str]] | None:
    """Return the paths of names that a list in a cell selects, or `None` if the cell is text.

    Label Studio writes several choices in an object, so its bare list is one nested choice.

    >>> selections("['a' 'b']"), selections('["a", "b"]', True), selections("[new] milk")
    ([['a'], ['b']], [['a', 'b']], None)
    """
    if cell[:1] + cell[-1:] not in ("[]", "{}", "()"):
        return None
    try:
        value = json.loads(cell)
    except (ValueError, RecursionError):  # As Python and NumPy print a list.
        quoted = ["".join(x).replace("\\'", "'") for x in _QUOTED.findall(cell)]
        bare = re.split(r",\s*|(?<=\d) +(?=\d)", cell[1:-1].strip())
        is_quoted = not _QUOTED.sub("", cell[1:-1]).strip(", ")
        names = quoted if is_quoted else bare if cell[0] == "[" else None
        return None if names is None else [[name] for name in names]
    is_path = is_label_studio and isinstance(value, list) and all(isinstance(x, str) for x in value)
    return [*selected({"choices": [value]} if is_path and value else value)]


def selected(value: object) -> Iterator[list[str]]:
    """Like `selections`, of a value that is parsed already."""
    if isinstance(value, list):
        for item in value:
            yield from selected(item)
    elif not isinstance(value, dict):
        yield from [] if value in (None, "") else [[str(value)]]
    else:
        for key, chosen in value.items():
            if key in ("choices", "taxonomy") and isinstance(chosen, list):
                yield from (list(map(str, x)) if isinstance(x, list) else [str(x)] for x in chosen)
            elif key == "displayName" or _OF_REGIONS.fullmatch(key):  # The first is Vertex AI's.
                yield from selected(chosen)


def _parsed(path: Path, text: str, lines_above: int) -> object:
    try:
        return json.loads(text, parse_constant=lambda _: None)  # NaN is a missing value.
    except (ValueError, RecursionError) as error:
        line = lines_above + getattr(error, "lineno", 1)
        cause = getattr(error, "msg", "it is too deep or too long")
        raise InputError(f"{path}, line {line}, is not JSON: {cause}. Export it again.") from error


def _flattened(record: dict[str, object]) -> Iterator[dict[str, object]]:
    """Give a task of Label Studio a row for each annotation, with a column for each question."""
    data, annotations = record.get("data"), record.get("annotations")
    if not isinstance(data, dict) or not isinstance(annotations, list):
        yield dict(_fields(record))
        return
    # What was imported with a photo must not be taken for its annotation.
    data = {f"data.{x}" if _LIKE_A_LABEL.search(x) else x: value for x, value in data.items()}
    done = [x for x in annotations if isinstance(x, dict) and not x.get("was_cancelled")]
    for annotation in done or [{}]:
        results = annotation.get("result")
        answers: dict[str, list[object]] = {}
        for result in results if isinstance(results, list) else []:
            if isinstance(result, dict):
                value = result.get("value", result)
                name = str(result.get("from_name")) if any(selected(value)) else "other_results"
                size = {x: result[x] for x in ("original_width", "original_height") if x in result}
                value = value | size if isinstance(value, dict) else value
                answers.setdefault(name, []).append(value)
        yield data | answers | {"annotation_id": annotation.get("id", 0) if annotation else None}


def _fields(record: dict[str, object]) -> Iterator[tuple[str, object]]:
    """Give each part of an inner object that has texts a column, such as `annotation.name`."""
    for key, value in record.items():
        inner = value if isinstance(value, dict) and "choices" not in value else {}
        if any(isinstance(x, str) for x in inner.values()):
            yield from ((f"{key}.{name}", x) for name, x in inner.items())
        else:
            yield key, value


def _cell(value: object) -> str:
    text = value if isinstance(value, str) else "" if value is None else json.dumps(value)
    return unicodedata.normalize("NFC", text).strip()
