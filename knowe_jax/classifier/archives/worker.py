"""What a worker of a cluster is sent, does and sends back."""

import contextlib
import logging
import logging.handlers
import os
import pickle
import socket
import sys
import zlib
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

from knowe_jax import __version__
from knowe_jax.classifier.archives.portable import Model, from_files
from knowe_jax.errors import InputError, KnoweError
from knowe_jax.runtime import allocator
from knowe_jax.runtime.progress import log, without_progress
from knowe_jax.storage.cache import keep_compilations
from knowe_jax.storage.paths import Address

Rows = dict[str, bytes]


def parcel(number: int, piece: Sequence[Any]) -> bytes:
    """The piece is pickled apart, since that of a zip opens it as it is unpickled."""
    witnesses, packed = _witnesses(x.path for x in piece), pickle.dumps(piece)
    return zlib.compress(pickle.dumps((__version__, Path.cwd(), witnesses, number, packed)), 1)


def unpacked(outcome: bytes) -> tuple[int, Any, list[str]]:
    """Return a piece's number, its result and the warnings that it gave, or raise its error."""
    if isinstance(content := pickle.loads(outcome), KnoweError):
        raise content
    return content


class ModelWorker:
    """Loads the model for its first piece, and keeps it.

    Its functions come pickled, so that JAX is imported only once the process is set up.
    """

    def __init__(self, work: bytes, model: object, cores: int) -> None:
        self._sent, self._model = model, None
        # XLA would start a thread for each core of the node, in each of its workers.
        os.environ.setdefault("NPROC", str(max(cores, 1)))
        allocator.keep_freed_memory()
        allocator.take_gpu_memory_as_needed()
        allocator.collect_garbage_rarely()
        keep_compilations()
        self._work = pickle.loads(work)

    def __call__(self, row: Rows) -> Rows:
        return _outcome(row, lambda piece: self._work(self._loaded(), piece))

    def _loaded(self) -> Model:
        if self._model is None:
            import ray

            files, read = ray.get(self._sent)
            self._model = from_files(files, pickle.loads(read))
        return self._model


def without_model(row: Rows, work: Callable[[None, Any], Any]) -> Rows:
    return _outcome(row, lambda piece: work(None, piece))


def _outcome(row: Rows, work: Callable[[Any], Any]) -> Rows:
    """Our errors go back as values, which Ray would bury in a traceback."""
    version, folder, witnesses, number, packed = pickle.loads(zlib.decompress(row["parcel"]))
    try:
        _check_node(version, folder, witnesses)
        with without_progress(), _warnings() as records:
            result = work(pickle.loads(packed))
            outcome: object = number, result, [record.getMessage() for record in records]
    except KnoweError as error:
        outcome = failure = (InputError if isinstance(error, InputError) else KnoweError)(
            str(error)
        )
        failure.exit_status = error.exit_status
    return {"outcome": pickle.dumps(outcome)}


def _check_node(version: str, folder: Path, witnesses: list[Path]) -> None:
    node = socket.gethostname()
    if version != __version__:
        raise InputError(f"{node} has knowe_jax {__version__}. Install {version} on every node.")
    with contextlib.suppress(OSError):  # Only relative paths need it.
        os.chdir(folder)
    if unseen := next((x for x in witnesses if not (folder / x).is_file()), None):
        raise InputError(
            f"The worker on {node} cannot see {folder / unseen}. Put the photos in a bucket, or "
            "mount them at the same path on every node."
        )


def _witnesses(paths: Iterable[Path | None]) -> list[Path]:
    """Return a file of each local folder. A worker without it would find them all unreadable."""
    found = dict[Path, Path]()
    for path in paths:
        if path and not isinstance(path, Address) and path.parent not in found:
            files = (x for x in (path, *path.parents) if os.path.isfile(x))  # noqa: PTH113
            if file := next(files, None):  # It may be a zip.
                found[path.parent] = file
    return [*{*found.values()}]


@contextlib.contextmanager
def _warnings() -> Iterator[list[logging.LogRecord]]:
    handler = logging.handlers.BufferingHandler(sys.maxsize)
    handler.setLevel(logging.WARNING)
    log.addHandler(handler)
    try:
        yield handler.buffer
    finally:
        log.removeHandler(handler)
