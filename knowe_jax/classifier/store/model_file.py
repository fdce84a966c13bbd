"""`classifier.safetensors`: the present state and the list of changes. Reading it needs no JAX.

It only names the steps of undo and redo, so a long history costs nothing until it is used.
"""

import itertools
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from knowe_jax.classifier.store.history import Change, History, Merge, Step
from knowe_jax.classifier.store.migrations.formats import migrated
from knowe_jax.classifier.store.packing import Packed
from knowe_jax.classifier.store.step_file import stored_label
from knowe_jax.errors import DamagedError, InputError
from knowe_jax.storage.arrays import load_arrays, save_arrays
from knowe_jax.storage.files import Json, digest

FORMAT = 5
MODEL_FILE = "classifier.safetensors"
HISTORY_FOLDER = "history"
REMEDY = "Restore the folder from a copy, or make the model again."


class ModelFile(NamedTuple):
    """`about` names the head and the encoder."""

    about: Json
    now: Packed
    history: History


def revision_of(now: Packed, history: History) -> str:
    """It is never stored. Names are hashed as bytes, since JSON would escape each of them anew."""
    parts: list[object] = [now.digest, len(history.changes)]
    for x in (*history.changes, *history.undone):
        names = "\0".join(x.classes).encode(errors="surrogatepass")
        parts += [[x.action, x.photos, x.time, x.merged], np.frombuffer(names, np.uint8)]
    return digest(*parts)


def holds_model(folder: Path) -> bool:
    return (folder / MODEL_FILE).exists()


def require_model(folder: Path) -> None:
    if folder.suffix.lower() == ".onnx" and folder.is_file():
        raise InputError(
            "Only `predict`, `find`, `count` and `info` take an exported file. Give the folder of "
            f"{folder.name}."
        )
    if not holds_model(folder):
        raise InputError(f"There is no model in {folder}. Make one with `knowe new`.")


def step_path(folder: Path, name: str) -> Path:
    return folder / HISTORY_FOLDER / Path(f"step-{name}.safetensors").name


def write_model_file(folder: Path, content: ModelFile) -> None:
    """The history gives each class by its place in `paths`, so that a name is written once."""
    about, now, history = content
    places: dict[str, int] = {}

    def numbered(classes: Sequence[str]) -> Json:
        return {"classes": [places.setdefault(path, len(places)) for path in classes]}

    lists = {
        "history": [_stored(change) | numbered(change.classes) for change in history.changes],
        "undone": [_stored(change) | numbered(change.classes) for change in history.undone],
        "undo": [{"name": step.name} | numbered(step.classes) for step in history.back],
        "redo": [{"name": step.name} | numbered(step.classes) for step in history.forward],
    }
    bulk = lists | {"columns": now.columns, "paths": [*places]}
    save_arrays(folder / MODEL_FILE, now.arrays, about | {"format": FORMAT}, bulk=bulk)


def read_model_file(folder: Path) -> ModelFile:
    require_model(folder)
    try:
        arrays, header = load_arrays(folder / MODEL_FILE, FORMAT)
    except DamagedError as error:
        raise DamagedError(f"{error} {REMEDY}") from error
    if header["format"] < 4:
        return ModelFile(header, *migrated(arrays, header, _changes(header["history"])))
    if paths := header.get("paths"):  # Format 4 wrote them out each time.
        for entry in (x for name in ("history", "undone", "undo", "redo") for x in header[name]):
            entry["classes"] = [paths[place] for place in entry["classes"]]
    now = Packed(tuple(map(stored_label, header["columns"])), arrays)
    back, forward = _steps(folder, header["undo"]), _steps(folder, header["redo"])
    undone = _changes(header["undone"][len(header["redo"]) - len(forward) :])
    return ModelFile(header, now, History(_changes(header["history"]), back, undone, forward))


def _stored(change: Change) -> Json:
    return vars(change) | ({"merged": True} if change.merged else {})


def _changes(stored: list[Json]) -> tuple[Change, ...]:
    kinds = (Merge if x.get("merged") else Change for x in stored)
    return tuple(
        kind(x["action"], tuple(x["classes"]), x["photos"], x["time"])
        for kind, x in zip(kinds, stored, strict=True)
    )


def _steps(folder: Path, stored: list[Json]) -> tuple[Step, ...]:
    """Keep those that can be reached. A model may have been copied without its history."""
    root = folder.absolute()
    steps = (Step(step_path(root, x["name"]), tuple(x["classes"]), x["name"]) for x in stored[::-1])
    return (*itertools.takewhile(lambda step: step_path(root, step.name).exists(), steps),)[::-1]
