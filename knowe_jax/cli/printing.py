"""A classifier's answers and contents as text."""

import csv
import dataclasses
import json
from collections.abc import Iterable
from typing import TextIO

from knowe_jax.classifier.answers import Evaluation, Guess, Prediction
from knowe_jax.classifier.model import Classifier
from knowe_jax.errors import UnreadablePhoto, first_few
from knowe_jax.report.tables import Table, spreadsheet_safe

Outcomes = Iterable[Prediction | UnreadablePhoto]


def write_predictions(outcomes: Outcomes, form: str, out: TextIO) -> None:
    {"table": _write_table, "csv": _write_csv, "jsonl": _write_jsonl}[form](outcomes, out)


def _write_table(outcomes: Outcomes, out: TextIO) -> None:
    rows = [
        [str(x.path), "(unreadable)", "", "", ""]
        if isinstance(x, UnreadablePhoto)
        else [str(x.path), _spoken(x), x.coarse, f"{x.confidence:.0%}", _runners_up(x)]
        for x in outcomes
    ]
    header = ["photo", "label", "parent", "confidence", "runners-up"]
    print(Table("", header, rows, text_columns=(0, 1, 2, 4)), file=out)


def _write_csv(outcomes: Outcomes, out: TextIO) -> None:
    writer = csv.writer(out, lineterminator="\n")
    writer.writerow(["path", "label", "coarse", "fine", "confidence", "runners_up", "error"])
    for x in outcomes:
        if isinstance(x, UnreadablePhoto):
            row = [x.path, "", "", "", "", "", x.cause]
        else:
            confidence = f"{x.confidence:.4f}"
            row = [str(x.path), x.label, x.coarse, x.fine or "", confidence, _runners_up(x), ""]
        writer.writerow(map(spreadsheet_safe, row))


def _write_jsonl(outcomes: Outcomes, out: TextIO) -> None:
    for x in outcomes:
        fields = {"error": x.cause} if isinstance(x, UnreadablePhoto) else dataclasses.asdict(x)
        print(json.dumps({"path": None} | fields | {"path": str(x.path)}), file=out, flush=True)


def _spoken(guess: Guess) -> str:
    return guess.fine or f"{guess.coarse}, kind unknown"


def _runners_up(prediction: Prediction) -> str:
    def named(guess: Guess) -> str:
        is_cousin = guess.fine and guess.coarse != prediction.coarse
        return f"{guess.coarse}/{guess.fine}" if is_cousin else _spoken(guess)

    return " | ".join(f"{named(guess)} {guess.confidence:.0%}" for guess in prediction.top[1:])


def evaluation_text(result: Evaluation, form: str) -> str:
    if form == "json":
        return json.dumps(dataclasses.asdict(result))
    photos = result.coarse_photos + result.fine_photos
    measures = [
        ("total", result.total, photos, "all photos"),
        ("fine", result.fine, result.fine_photos, "photos of taught classes"),
        ("coarse", result.coarse, result.coarse_photos, "the other photos"),
        ("parent", result.parent, photos, "all photos, judged by the answer's parent alone"),
    ]
    rows = [[name, "-" if x is None else f"{x:.1f}%", str(n), on] for name, x, n, on in measures]
    tables = [Table("", ["measure", "accuracy", "photos", "scored on"], rows, (0, 3))]
    if result.confused:
        rows = [[x.truth, x.predicted, str(x.count)] for x in result.confused]
        tables.append(Table("Most confused", ["true class", "taken for", "photos"], rows, (0, 1)))
    return "\n\n".join(map(str, tables))


def info_text(model: Classifier) -> str:
    classes = [[name, str(len(fine)), ", ".join(fine)] for name, fine in model.classes.items()]
    history = [[x.time, x.action, str(x.photos), first_few(x.classes, 3)] for x in model.history]
    parts = (
        f"Encoder: {model.encoder or 'none; it takes embeddings'}\nHead: {model.head}",
        Table(class_counts(model), ["parent", "taught", "children"], classes, (0, 2)),
        Table("History", ["time", "action", "photos", "classes"], history, (0, 1, 3)),
    )
    return "\n\n".join(map(str, parts))


def class_counts(model: Classifier) -> str:
    return f"{len(model.classes)} coarse and {sum(map(len, model.classes.values()))} fine classes"
