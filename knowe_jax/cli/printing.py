"""A classifier's answers and contents as text."""

import collections
import csv
import dataclasses
import json
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, TextIO

from knowe_jax.classifier.answers.evaluation import Evaluation
from knowe_jax.classifier.answers.objects.found import FlawScores, ObjectScores
from knowe_jax.classifier.answers.prediction import Prediction
from knowe_jax.classifier.answers.results import cells
from knowe_jax.classifier.answers.results.cells import Parents, place_of, table_cells
from knowe_jax.classifier.lessons.words import blindness_in_words, found_in_words
from knowe_jax.classifier.state.state import State, class_counts
from knowe_jax.classifier.store.history import Change
from knowe_jax.classifier.store.model_file import ModelFile
from knowe_jax.classifier.store.packing import unpacked
from knowe_jax.encoders.description import in_words
from knowe_jax.errors import UnreadablePhoto, first_few, printable
from knowe_jax.report.review.page import taught_in_words, threshold_in_words
from knowe_jax.report.tables import Table
from knowe_jax.taxonomy import shown_path, split_path

if TYPE_CHECKING:
    from knowe_jax.classifier.answers.discovery import Discovery
    from knowe_jax.classifier.answers.estimate import Estimate

Outcomes = Iterable[Prediction | UnreadablePhoto]

_MOST_GROUPS = 20
_MOST_ROWS = 10


def write_predictions(
    outcomes: Outcomes, form: str, parents: Parents, has_times: bool, out: TextIO
) -> None:
    if form == "jsonl":
        return write_jsonl(outcomes, out)
    if form == "csv":
        return write_csv(outcomes, cells.answer_columns(has_times, False), parents, out)
    rows = [
        [str(x.path), "(unreadable)", "", "", ""]
        if isinstance(x, UnreadablePhoto)
        else [place_of(x.path, x.seconds), *table_cells(x, parents)]
        for x in outcomes
    ]
    header = ["photo", "label", "parent", "confidence", "runners-up"]
    print(Table("", header, rows, text_columns=(0, 1, 2, 4)), file=out)


def write_csv(outcomes: Outcomes, columns: list[str], parents: Parents, out: TextIO) -> None:
    writer = csv.DictWriter(out, columns, lineterminator="\n")
    writer.writeheader()
    writer.writerows(cells.csv_cells(x, parents) for x in outcomes)


def write_jsonl(outcomes: Outcomes, out: TextIO) -> None:
    for x in outcomes:
        fields = {"error": x.cause} if isinstance(x, UnreadablePhoto) else dataclasses.asdict(x)
        if fields.get("seconds", 0) is None:
            del fields["seconds"]
        fields.pop("image_number", None)  # Every line has a path.
        print(json.dumps({"path": None} | fields | {"path": str(x.path)}), file=out, flush=True)


def evaluation_text(result: Evaluation, form: str) -> str:
    if form == "json":
        return json.dumps(dataclasses.asdict(result))
    if result.flaws:
        return _flaws_text(result.flaws)
    photos = result.coarse_photos + result.fine_photos
    taught = taught_in_words(dataclasses.asdict(result))
    finding = _finding_text(result.objects) if result.objects else ""
    if not photos:
        return "\n\n".join(filter(None, [taught, finding]))
    which = "all untaught photos" if taught else "all photos"
    measures = [
        ("total", result.total, photos, which),
        ("fine", result.fine, result.fine_photos, "photos of taught classes below the top level"),
        ("coarse", result.coarse, result.coarse_photos, "photos that have only a top-level class"),
        ("parent", result.parent, photos, f"{which}, judged at the top level alone"),
    ]
    rows = [[name, "-" if x is None else f"{x:.1f}%", str(n), on] for name, x, n, on in measures]
    title = "Naming the given boxes" if finding else ""
    tables = [Table(title, ["measure", "accuracy", "photos", "scored on"], rows, (0, 3))]
    if result.confused:
        rows = [[*map(shown_path, (x.truth, x.predicted)), str(x.count)] for x in result.confused]
        tables.append(Table("Most confused", ["true class", "taken for", "photos"], rows, (0, 1)))
    advice = threshold_in_words(95, dataclasses.asdict(result)["thresholds"][95])
    return "\n\n".join(filter(None, [taught, finding, *map(str, tables), advice]))


def _finding_text(found: ObjectScores) -> str:
    kinds = collections.Counter(x.kind for x in found.mistakes)
    if not found.boxes:
        return f"False finds in {found.photos:,} photos without objects: {found.found:,}."
    figures = {
        "average precision": found.average_precision,
        "average precision, IoU 0.5 to 0.95": found.average_precision_50_95,
        "precision": found.precision,
        "recall": found.recall,
        "F1": found.f1,
        "F1 with the right class": found.f1_with_class,
    }
    title = f"Finding {found.boxes:,} boxes in {found.photos:,} photos, at an IoU of 0.5"
    rows = [[name, f"{x:.1f}%"] for name, x in figures.items()]
    rows += [[f"{kind} boxes", f"{kinds[kind]:,}"] for kind in ("missed", "false", "misnamed")]
    return str(Table(title, ["measure", "score"], rows, (0,)))


def _flaws_text(found: FlawScores) -> str:
    shares = {"flaws caught": found.caught, "false alarms": found.false_alarms}
    rows = [["AUROC", "-" if found.auroc is None else f"{found.auroc:.3f}"]]
    rows += [[name, "-" if x is None else f"{x:.1f}%"] for name, x in shares.items()]
    title = f"Telling {found.flawed:,} flawed photos from {found.good:,} good ones"
    title += f", without {found.taught:,} that were taught" * bool(found.taught)
    kinds = [
        [shown_path(label), str(photos), str(count)]
        for label, (count, photos) in found.marked.items()
    ]
    tables = (
        Table(title, ["measure", "score"], rows, (0,)),
        Table("", ["label", "photos", "marked"], kinds, (0,)),
    )
    return "\n\n".join(map(str, tables))


def estimate_text(estimate: "Estimate", form: str) -> str:
    if form == "json":
        return json.dumps(dataclasses.asdict(estimate))
    parts: list[object] = ["The model cannot measure itself yet. Teach two photos of a class."]
    if estimate.accuracy is not None:
        parts = [
            f"By its own estimate, the model names {estimate.accuracy:.0f}% of further photos "
            f"rightly, over {len(estimate.classes):,} of its classes.\n"
            "That is for photos like the taught ones. Those of another day or camera will do "
            "worse: give some to `knowe evaluate` to see how much."
        ]
    if own := estimate.finding:
        said = (blindness_in_words if own.is_poor else found_in_words)(own.found, own.boxes)
        parts.insert(0, f"{said} False finds there: {own.false_finds:,}.")
    if confused := estimate.confused[:_MOST_ROWS]:
        rows = [[*map(shown_path, (x.truth, x.predicted)), f"{x.share:.0f}%"] for x in confused]
        parts.append(Table("Most confused", ["true class", "taken for", "share"], rows, (0, 1)))
    if count := len(estimate.need_photos):
        title = "Need more photos" + f": the worst {_MOST_ROWS} of {count:,}" * (count > _MOST_ROWS)
        worst = estimate.classes[: min(count, _MOST_ROWS)]
        rows = [[shown_path(x.label), str(x.photos), f"{x.accuracy:.0f}%"] for x in worst]
        parts.append(Table(title, ["class", "photos", "right"], rows, (0,)))
    if estimate.unmeasured:
        listed = printable(first_few(map(shown_path, estimate.unmeasured)))
        parts.append(f"Under two different photos, and so not measured: {listed}.")
    return "\n\n".join(map(str, parts))


def discovery_text(found: "Discovery", folder: Path) -> str:
    rows = [[name, str(len(x.rows))] for name, x in zip(found.folders, found.groups, strict=True)]
    table = [str(Table("", ["group", "photos"], rows[:_MOST_GROUPS], (0,)))] if rows else []
    known, left = len(found.known), len(found.ungrouped)
    counts = f"Groups: {len(rows)}. Photos already known: {known}; in no group: {left}."
    advice = f"See {folder / 'index.html'}. Rename each group to its class, and teach {folder}."
    return "\n\n".join([*table, printable(f"{counts} {advice}" if rows else counts)])


def info_text(stored: ModelFile) -> str:
    about, past = stored.about, stored.history
    now = unpacked(stored.now, is_tree=False)  # That leaves out JAX, which is slow to import.
    fingerprint = (about["encoder_file"] or "").removeprefix("encoder-").partition(".")[0]
    encoder = about["encoder"] and in_words(about["encoder"], fingerprint)
    history = [[x.time, action_of(x), str(x.photos), changed_classes(x)] for x in past.changes]
    parts = (
        f"Encoder: {encoder or 'none; it takes embeddings'}\nHead: {printable(about['head'])}"
        + f"\nRange of deep pictures: {now.scale}" * bool(now.scale)
        + f"\nPhotos with boxes: {len(now.scenes.photos):,}" * bool(now.scenes.photos)
        + f"\nNormal photos: {len(now.normals.photos):,}" * bool(now.normals.photos),
        "\n".join([f"{class_counts(now.column_of)}, with their photos", *_tree_lines(now)]),
        Table("History", ["time", "action", "photos", "classes"], history, (0, 1, 3)),
        f"Changes to undo: {len(past.back)}. To redo: {len(past.forward)}.",
    )
    return "\n\n".join(map(str, parts))


def action_of(change: Change) -> str:
    """A move may be a merge or a rename."""
    if change.action != "move":
        return change.action
    old, new = map(split_path, change.classes)
    return "merge" if change.merged else "rename" if old.parent == new.parent else "move"


def changed_classes(change: Change) -> str:
    paths, word = [*map(shown_path, change.classes)], " into " if change.merged else " to "
    return word.join(paths) if change.action == "move" else first_few(paths, 3)


def _tree_lines(now: State) -> Iterator[str]:
    counts = now.photo_counts()
    last = set({label.parent: label for label in counts}.values())
    totals = dict.fromkeys(counts, 0)
    for label, count in counts.items():
        for branch in label.from_the_top():
            totals[branch] += count or 0
    for label, count in counts.items():
        lines = ["    " if x in last else "|   " for x in label.from_the_top()[1:-1]]
        lines += ["`-- " if label in last else "|-- "] if label.fine else []
        own = f", {count} of them its own" if count and count < totals[label] else ""
        name = ", and its name" * (label in now.named)
        photos = "" if count is None else f" ({totals[label]}{own}{name})"
        photos = " (its name alone)" if name and not totals[label] else photos
        yield "".join(lines) + printable(label[-1]) + photos
