"""What `find` prints: a row for each object or each count."""

import csv
import json
from collections.abc import Iterable, Iterator
from typing import TextIO

from knowe_jax.classifier.answers.objects.found import Sighting
from knowe_jax.classifier.answers.results.cells import (
    Parents,
    answer_columns,
    place_of,
    table_cells,
)
from knowe_jax.cli import printing
from knowe_jax.errors import UnreadablePhoto
from knowe_jax.report.tables import Table, spreadsheet_safe
from knowe_jax.runtime.progress import log
from knowe_jax.storage.files import Json
from knowe_jax.taxonomy import Label, shown_path

Outcomes = Iterable[Sighting | UnreadablePhoto]

_DEFECT = "unknown defect"


def warning_once(outcomes: Outcomes) -> Iterator[Sighting | UnreadablePhoto]:
    warning = None
    for outcome in outcomes:
        warning = outcome.warning if isinstance(outcome, Sighting) else warning
        yield outcome
    if warning:
        log.warning("%s", warning)


def write_objects(
    outcomes: Outcomes, form: str, parents: Parents, has_times: bool, out: TextIO
) -> None:
    """A photo without objects has no row, except in the table."""
    if form == "table":
        header = ["photo", "label", "parent", "confidence", "box", "objectness"]
        rows = [row for outcome in outcomes for row in _table_rows(outcome, parents)]
        return print(Table("", header, rows, text_columns=(0, 1, 2, 4)), file=out)
    objects = (y for x in outcomes for y in (x.objects if isinstance(x, Sighting) else [x]))
    if form == "jsonl":
        return printing.write_jsonl(objects, out)
    printing.write_csv(objects, answer_columns(has_times, True), parents, out)


def write_counts(outcomes: Outcomes, form: str, has_times: bool, out: TextIO) -> None:
    rows = (row for outcome in outcomes for row in _counts(outcome))
    if form == "table":
        cells = [[place_of(x["path"], x.get("seconds")), *_counted(x)] for x in rows]
        return print(Table("", ["photo", "class", "count"], cells, text_columns=(0, 1)), file=out)
    columns = ["path", *["seconds"] * has_times, "label", "unfamiliar", "count", "error"]
    writer = csv.DictWriter(out, columns, lineterminator="\n")
    if form == "csv":
        writer.writeheader()
    for row in rows:
        if form == "jsonl":
            print(json.dumps(row), file=out, flush=True)
        else:
            given = ((x, y) for x, y in row.items() if y is not None)
            writer.writerow(
                {x: spreadsheet_safe(y) if isinstance(y, str) else json.dumps(y) for x, y in given}
            )


def _counts(outcome: Sighting | UnreadablePhoto) -> Iterator[Json]:
    if isinstance(outcome, UnreadablePhoto):
        yield {"path": str(outcome.path), "error": outcome.cause}
        return
    place = {"path": str(outcome.path)} | time_of(outcome)
    for lineage, count in (outcome.counts or {(): 0}).items():
        label = str(Label(*lineage)) or None
        yield place | {"label": label, "unfamiliar": count > 0 and not lineage, "count": count}


def _counted(row: Json) -> list[str]:
    if "error" in row:
        return ["(unreadable)", ""]
    return [
        shown_path(row["label"] or "") or ("(unfamiliar)" if row["count"] else "(nothing)"),
        str(row["count"]),
    ]


def _table_rows(outcome: Sighting | UnreadablePhoto, parents: Parents) -> list[list[str]]:
    if isinstance(outcome, UnreadablePhoto):
        return [[str(outcome.path), "(unreadable)", *[""] * 4]]
    place = place_of(outcome.path, outcome.seconds)
    is_inspected, rows = outcome.departure is not None, []
    for x in outcome.objects:
        named = [_DEFECT, "", ""] if is_inspected and x.unfamiliar else table_cells(x, parents)[:3]
        rows.append([place, *named, str([*x.box]), f"{x.objectness:.2f}"])
    return rows or [[place, "(nothing)", *[""] * 4]]


def time_of(photo: Sighting) -> Json:
    return {} if photo.seconds is None else {"seconds": photo.seconds}
