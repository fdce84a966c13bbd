"""The answers for a few files, in this process or on a worker alike."""

from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any, Literal, NamedTuple

import pyarrow as pa

from knowe_jax.classifier.answers.objects.found import Sighting
from knowe_jax.classifier.answers.prediction import Prediction
from knowe_jax.classifier.answers.results.cells import (
    CORNERS,
    TEXTS,
    Parents,
    answer_columns,
    answer_values,
)
from knowe_jax.classifier.archives.backlog import Waiting
from knowe_jax.classifier.archives.portable import Model
from knowe_jax.classifier.inputs import samples_in
from knowe_jax.classifier.sample import Sample
from knowe_jax.data.photos.account import Reason
from knowe_jax.data.photos.files import Files
from knowe_jax.data.photos.labels.finding import Inventory
from knowe_jax.data.photos.labels.rows import Row
from knowe_jax.data.photos.labels.source import Manifest
from knowe_jax.data.photos.listing import sorted_out
from knowe_jax.data.photos.pictures.kinds import is_picture_name
from knowe_jax.errors import UnreadablePhoto
from knowe_jax.runtime.progress import without_progress
from knowe_jax.taxonomy import Label

Command = Literal["predict", "find"]

# Photos in a piece: enough to fill the batches, and few enough to do again after a kill.
SIZES = {"predict": 256, "find": 32}
_VIDEO = 16  # Photos that it is reckoned as.
_MARKS = ("unfamiliar", "unsure", "taught")


class Asked(NamedTuple):
    """`options` are those of the model's method, and `every` is that of `Manifest`."""

    command: Command
    options: dict[str, Any]
    every: float
    parents: Parents


class Answered(NamedTuple):
    """Attributes:
    keys: of the files that have rows.
    unreadable: how many of the rows are errors.
    passed_over: the other files.
    warning: that of `Sighting`.
    """

    rows: pa.Table
    keys: list[str]
    unreadable: int
    passed_over: dict[Reason, list[Path]]
    warning: str | None


def pieces_of(files: Iterable[Waiting], command: Command) -> Iterator[list[Waiting]]:
    piece, weight = list[Waiting](), 0
    for file in files:
        piece.append(file)
        weight += 1 if is_picture_name(file.path.name) or file.seconds is not None else _VIDEO
        if weight >= SIZES[command]:
            yield piece
            piece, weight = [], 0
    if piece:
        yield piece


def answered(asked: Asked, model: Model, piece: Sequence[Waiting]) -> Answered:
    files = Files(at_hand={x.path: x.file for x in piece})
    unclear = [x.path for x in piece if x.twins is not None]
    photos, passed_over = sorted_out(
        unclear, files, True, [y for x in piece for y in x.twins or ()]
    )
    kept = [x for x in piece if x.twins is None or x.path in photos]
    # One by one, since two objects of a bucket may have one path.
    source, samples = Manifest("", every=asked.every), list[Sample]()
    for path, own in _by_file(kept):
        rows = [Row(path, Label(), seconds=x.seconds) for x in own]
        samples += samples_in(Inventory(source, Files(at_hand={path: own[0].file}), rows), True)
    with without_progress():
        outcomes = [*_outcomes(asked, model, samples)] if samples else []
    values = [_valid(y) for x in outcomes for y in _rows(x, asked.parents)]
    return Answered(
        pa.Table.from_pylist(values, _schema(asked.command)),
        [x.key for x in kept],
        sum(isinstance(x, UnreadablePhoto) for x in outcomes),
        passed_over,
        next((x.warning for x in outcomes if isinstance(x, Sighting)), None),
    )


def _by_file(files: Iterable[Waiting]) -> Iterable[tuple[Path, list[Waiting]]]:
    groups = dict[str, list[Waiting]]()
    for file in files:
        groups.setdefault(str(file.file), []).append(file)
    return ((own[0].path, own) for own in groups.values())


def _outcomes(asked: Asked, model: Model, samples: list[Sample]) -> Iterator[Any]:
    if asked.command == "predict":
        return model.predict_each(samples, **asked.options)
    return model.find_each(samples, draw=None, **asked.options)


def _rows(outcome: Prediction | Sighting | UnreadablePhoto, parents: Parents) -> list[dict]:
    """A photo without objects has a row too, or it could not be told from one that is not done."""
    if not isinstance(outcome, Sighting):
        return [answer_values(outcome, parents)]
    rows = [answer_values(x, parents) for x in outcome.objects]
    return rows or [{"path": str(outcome.path), "seconds": outcome.seconds}]


def _valid(row: dict) -> dict:
    """Parquet's texts are UTF-8, and a file's name may not be."""
    return {
        name: x.encode(errors="backslashreplace").decode() if isinstance(x, str) else x
        for name, x in row.items()
    }


def _schema(command: Command) -> pa.Schema:
    """It is the same for every part, whatever that holds."""
    kinds = dict.fromkeys(TEXTS, pa.string()) | dict.fromkeys(CORNERS, pa.int32())
    kinds |= dict.fromkeys(_MARKS, pa.bool_())
    columns = answer_columns(has_times=True, has_boxes=command == "find")
    return pa.schema([(name, kinds.get(name, pa.float64())) for name in columns])
