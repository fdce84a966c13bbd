"""A model as a job needs it, from a folder or from an exported file. It needs no JAX."""

import functools
import shutil
import tempfile
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from knowe_jax.classifier.answers.results.cells import Parents
from knowe_jax.storage.files import digest, file_sha256

if TYPE_CHECKING:
    from knowe_jax.classifier.store.contents import Contents

Model = Any  # A `Classifier`, which lies above this folder, or an `Exported`.

_EXPORT = "model.onnx"


class Portable(NamedTuple):
    """Attributes:
    identity: a hash of all that decides its answers.
    write, read: into a folder, and out of a copy of that on a worker.
    own_code: the module of a user's head, which a worker may not have.
    """

    model: Model
    identity: str
    parents: Parents
    write: Callable[[Path], object]
    read: Callable[[Path], Model]
    own_code: str | None = None

    def files(self) -> dict[str, bytes]:
        with tempfile.TemporaryDirectory() as name:
            self.write(folder := Path(name))
            paths = (path for path in folder.rglob("*") if path.is_file())
            return {path.relative_to(folder).as_posix(): path.read_bytes() for path in paths}


def from_files(files: dict[str, bytes], read: Callable[[Path], Model]) -> Model:
    """No copy of the model stays on the worker's disk."""
    with tempfile.TemporaryDirectory() as name:
        for own, content in files.items():
            (path := Path(name, own)).parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(content)
        return read(Path(name))


def of_classifier(model: Model) -> Portable:
    from knowe_jax.classifier.store.folder import write_model
    from knowe_jax.classifier.store.history import History

    contents: Contents = model._contents
    choice, encoder = contents.choice, contents.encoder
    head = choice.name if choice.own_repr is None else choice.own_repr, choice.settings.changed()
    return Portable(
        model,
        digest(contents.packed.digest, encoder and encoder.fingerprint, head),
        choice.parents(contents.state),
        lambda folder: write_model(folder, replace(contents, history=History())),
        functools.partial(_read_folder, type(model), choice.own),
        None if choice.own is None else type(choice.own).__module__,
    )


def of_export(model: Model, path: Path) -> Portable:
    return Portable(
        model,
        file_sha256(path),
        model.names.parents,
        lambda folder: shutil.copyfile(path, folder / _EXPORT),
        functools.partial(_read_export, type(model)),
    )


def _read_folder(kind: Any, head: object, folder: Path) -> Model:
    model = kind.load(folder, head=head)
    _ = model._embedder.require_encoder().variables  # While their files are there.
    return model


def _read_export(kind: Any, folder: Path) -> Model:
    return kind(folder / _EXPORT)
