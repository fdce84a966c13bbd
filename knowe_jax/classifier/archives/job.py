"""`predict` or `find` over an archive, from its listing to its parts."""

import contextlib
import functools
import importlib.util
import json
import os
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, cast

from knowe_jax.classifier.archives.backlog import Backlog, PassedOver, check_sources
from knowe_jax.classifier.archives.cluster import connected
from knowe_jax.classifier.archives.portable import Portable
from knowe_jax.data.photos.data_frames import is_data_frame
from knowe_jax.data.photos.labels.source import Manifest, Source
from knowe_jax.errors import InputError, KnoweError
from knowe_jax.runtime.progress import Progress, log
from knowe_jax.runtime.signals import orderly_termination
from knowe_jax.storage.paths import answers_location, is_in_bucket, photo_path

if TYPE_CHECKING:
    from knowe_jax.classifier.archives.pieces import Command

Paths = Source | Iterable[Source]

_PACKAGES = "pyarrow", "filelock"  # The light install has neither.


@dataclass(frozen=True)
class Archived:
    """What a folder of answers holds, once its job has ended. A video counts as one photo.

    Attributes:
        photos: all that have rows there.
        new: those of them that this run answered.
        unreadable: the rows that have an `error`.
    """

    photos: int
    new: int
    unreadable: int


def answer_archive(
    command: "Command",
    model: Portable,
    paths: Paths,
    out: str | os.PathLike[str],
    cluster: str | None,
    options: dict[str, Any],
) -> Archived:
    """`options` are those of the model's `predict_each` or `find_each`."""
    if not all(map(importlib.util.find_spec, _PACKAGES)):
        raise KnoweError(f"Parquet needs more packages. Run `pip install {' '.join(_PACKAGES)}`.")

    from knowe_jax.classifier.archives.parts import PartsFolder
    from knowe_jax.classifier.archives.pieces import Asked, answered, pieces_of

    folder, sources = answers_location(out), _sources(paths)
    asked = Asked(command, options, sources[0].every, model.parents)
    job = {"command": command, "model": model.identity, "every": asked.every} | options
    parts = PartsFolder(folder, _as_stored(job), _working_folder(sources))
    work, passed_over, warning = functools.partial(answered, asked), PassedOver(), None
    with contextlib.ExitStack() as stack:
        workers = stack.enter_context(connected(cluster, model)) if cluster is not None else None
        backlog = stack.enter_context(contextlib.closing(Backlog(str(folder), passed_over)))
        stack.enter_context(orderly_termination())
        stack.enter_context(parts.writing())
        for key in parts.done():
            backlog.strike_off(key)
        if earlier := parts.photos:
            log.info("Resuming: %s holds the answers for %s photos.", folder, f"{earlier:,}")
        pieces = pieces_of(backlog.of(sources), command)
        if workers:
            results = stack.enter_context(contextlib.closing(workers.map(work, pieces)))
        else:
            results = ((0, work(model.model, piece)) for piece in pieces)
        with Progress("Answering", None, "photos", earlier) as progress:
            for _, piece in results:
                parts.add(piece)
                progress.advance(len(piece.keys))
                warning = piece.warning or warning
                for reason, files in piece.passed_over.items():
                    passed_over.add(reason, files)
    passed_over.tell()
    if not parts.photos:
        raise InputError("No photos were given or found.")
    if warning:
        log.warning("%s", warning)
    if count := parts.unreadable:
        log.warning("Unreadable: %s. Their rows give the cause as `error`.", f"{count:,}")
    return Archived(parts.photos, parts.photos - earlier, parts.unreadable)


def _sources(paths: Paths) -> list[Manifest]:
    is_list = isinstance(paths, Iterable) and not _is_source(paths)
    given: list[Any] = [*cast(Iterable[Source], paths)] if is_list else [paths]
    if not given or not all(map(_is_source, given)):
        raise InputError("An archive is given by its paths: photos, folders, zips or manifests.")
    sources = [Manifest.of(x) for x in given]
    if len({source.every for source in sources}) > 1:
        raise InputError("All sources of one job need the same `every`.")
    check_sources(sources)
    return sources


def _is_source(given: object) -> bool:
    return isinstance(given, str | os.PathLike) or is_data_frame(given)


def _working_folder(sources: list[Manifest]) -> str | None:
    """From another, the same relative paths would pass for new photos."""
    is_relative = any(not (is_in_bucket(x) or photo_path(x).is_absolute()) for x in sources)
    return str(Path.cwd()) if is_relative else None


def _as_stored(job: dict[str, Any]) -> dict[str, Any]:
    """A tuple comes back as a list, and NumPy's numbers as Python's."""
    return json.loads(json.dumps(job, default=lambda x: x.tolist()))
