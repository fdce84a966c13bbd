"""The model folder.

All that changes is in one file, which is replaced in one step. So a reader needs no lock, and a
writer that dies leaves the old model. An encoder that is not on the Hub lies beside it.
"""

import dataclasses
import re
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from knowe_jax.classifier.head_choice import HeadChoice
from knowe_jax.classifier.snapshot import Change, Snapshot
from knowe_jax.config.schema import HeadConfig
from knowe_jax.encoders.encoder import Encoder
from knowe_jax.encoders.weights.hub import HubFile
from knowe_jax.errors import DamagedError, InputError, KnoweError
from knowe_jax.storage.arrays import load_arrays, save_arrays
from knowe_jax.storage.files import Json, digest
from knowe_jax.taxonomy import Label

FORMAT = 1
MODEL_FILE = "classifier.safetensors"
_ENCODER_FILE = re.compile(r"\.?encoder-[0-9a-f]{16}\.safetensors(\.partial)?")


@dataclass(frozen=True, eq=False)
class Contents:
    """All of a model. The last of `snapshots` is the present; the others are for `undo`."""

    choice: HeadChoice
    dim: int
    encoder: Encoder | None
    snapshots: tuple[Snapshot, ...]


def holds_model(folder: Path) -> bool:
    return (folder / MODEL_FILE).exists()


def require_model(folder: Path) -> None:
    if not holds_model(folder):
        raise InputError(f"There is no model in {folder}. Make one with `knowe fit`.")


def write_model(folder: Path, contents: Contents) -> None:
    """Write the model. The caller holds the folder's lock."""
    arrays: dict[str, np.ndarray] = {}
    encoder, encoder_file = contents.encoder, None
    if encoder is not None and not isinstance(encoder.weights, HubFile):
        encoder_file = f"encoder-{encoder.fingerprint}.safetensors"
    header = {
        "format": FORMAT,
        "head": contents.choice.name,
        "own_head": contents.choice.own_repr,
        "settings": contents.choice.settings.changed(),
        "dim": contents.dim,
        "encoder": encoder and encoder.description(),
        "encoder_file": encoder_file,
        "history": [dataclasses.asdict(change) for change in contents.snapshots[-1].history],
        "snapshots": [_describe(snapshot, arrays) for snapshot in contents.snapshots],
    }
    try:
        if encoder is not None and encoder_file:
            encoder.save(folder / encoder_file)
        save_arrays(folder / MODEL_FILE, arrays, header)
    except OSError as error:
        raise KnoweError(f"Cannot write to {folder}: {error.strerror}. It is as it was.") from error
    for path in folder.iterdir():
        if _ENCODER_FILE.fullmatch(path.name) and path.name != encoder_file:
            path.unlink()


def read_model(folder: Path) -> Contents:
    require_model(folder)
    try:
        arrays, header = load_arrays(folder / MODEL_FILE, FORMAT)
        encoder = _read_encoder(folder, header)
    except DamagedError as error:
        raise DamagedError(f"{error} Restore the folder from a copy, or fit again.") from error
    settings = HeadConfig().updated(header["settings"])
    choice = HeadChoice(header["head"], settings, header.get("own_head"))
    history = [
        Change(**entry | {"classes": tuple(entry["classes"])}) for entry in header["history"]
    ]
    snapshots = tuple(
        Snapshot(
            tuple(label and Label(*label) for label in stored["columns"]),
            {name: arrays[key] for name, key in stored["arrays"].items()},
            tuple(history[: stored["changes"]]),
        )
        for stored in header["snapshots"]
    )
    return Contents(choice, header["dim"], encoder, snapshots)


def _describe(snapshot: Snapshot, arrays: dict[str, np.ndarray]) -> Json:
    """Add the state to `arrays`, under hashes, so that snapshots share what did not change."""
    names = {}
    for name, leaf in snapshot.leaves.items():
        names[name] = digest(np.asarray(leaf))[:32]
        arrays[names[name]] = np.asarray(leaf)
    return {"columns": snapshot.columns, "arrays": names, "changes": len(snapshot.history)}


def _read_encoder(folder: Path, header: Json) -> Encoder | None:
    if not header["encoder_file"]:
        return header["encoder"] and Encoder.from_description(header["encoder"], {})
    path = folder / Path(header["encoder_file"]).name
    if not path.is_file():
        raise DamagedError(f"The model's encoder, {path}, is missing.")
    encoder = Encoder.load(path)
    if encoder.fingerprint not in path.name:
        raise DamagedError(f"{path} is not the encoder that this model was fitted with.")
    return encoder
