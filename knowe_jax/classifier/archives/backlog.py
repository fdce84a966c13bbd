"""The files of an archive that have no answer yet. The record is on the disk, so memory is flat."""

import collections
import os
import sqlite3
import threading
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from knowe_jax.data.photos.account import Reason
from knowe_jax.data.photos.bucket_files import InBucket
from knowe_jax.data.photos.files import File, Files, path_of
from knowe_jax.data.photos.labels.finding import files_of, photos_at
from knowe_jax.data.photos.labels.source import Manifest
from knowe_jax.data.photos.listing import HIDDEN, hides_photos, is_note
from knowe_jax.data.photos.pictures.kinds import is_picture_name, is_raw_name
from knowe_jax.errors import InputError, KnoweError
from knowe_jax.storage.paths import is_in_bucket, photo_path


class Waiting(NamedTuple):
    """Attributes:
    key: the same in every run, however its path was typed.
    seconds: of the one frame that a manifest lists.
    twins: the pictures of its name, if a folder's rules have yet to say that it is a photo.
    """

    file: File
    key: str
    seconds: float | None = None
    twins: tuple[Path, ...] | None = None

    @property
    def path(self) -> Path:
        return path_of(self.file)


class PassedOver:
    """Counts the files that are no photos, and tells of them once."""

    def __init__(self) -> None:
        self._counts, self._examples = collections.Counter[Reason](), dict[Reason, Path]()

    def add(self, reason: Reason, paths: Sequence[Path]) -> None:
        if paths:
            self._counts[reason] += len(paths)
            self._examples.setdefault(reason, paths[0])

    def tell(self) -> None:
        for reason, count in self._counts.items():
            example = self._examples[reason]
            reason.tell(f"Passed over {reason.things} ({count:,}), such as {example}.")


class Backlog:
    """`out` is the folder of the answers, which may lie among the photos."""

    def __init__(self, out: str, passed_over: PassedOver) -> None:
        self._out = _key_of(photo_path(out)) + ("/" if is_in_bucket(out) else os.sep)
        self._passed_over = passed_over
        # A database without a name is a temporary file, of which a kill leaves nothing.
        self._record = sqlite3.connect("", check_same_thread=False)
        self._lock = threading.Lock()  # A cluster's listing runs ahead, on a thread.
        self._record.executescript(
            "PRAGMA journal_mode = OFF;"
            "CREATE TABLE seen (key BLOB PRIMARY KEY) WITHOUT ROWID;"
            "CREATE TABLE unclear (name BLOB PRIMARY KEY, size INTEGER) WITHOUT ROWID"
        )

    def close(self) -> None:
        with self._lock:
            self._record.close()

    def strike_off(self, key: str) -> bool:
        """Return whether it was new."""
        return self._run("INSERT OR IGNORE INTO seen VALUES (?)", _encoded(key))[1] > 0

    def of(self, sources: Iterable[Manifest]) -> Iterator[Waiting]:
        """Yield each file once, though the sources may overlap."""
        for source in sources:
            if (files := files_of(source)).is_folder(root := photo_path(source)):
                yield from self._pictures_below(root, files)
                yield from self._unclear(root, files)
                continue
            listed = photos_at(source, takes_videos=True)
            for row in listed.rows:
                if self.strike_off(
                    key := _key_of(file := listed.files.file(row.path), row.seconds)
                ):
                    yield Waiting(file, key, row.seconds)

    def _pictures_below(self, root: Path, files: Files) -> Iterator[Waiting]:
        """What may be a video or a RAW file waits to the end, when its twins are known."""
        for kind, file in files.walk(root):
            path = path_of(file)
            if kind == "left_out" and isinstance(file, Path) and hides_photos(file, root, files):
                self._passed_over.add(HIDDEN, [path])
            if kind != "files" or not files.is_kept(path, root):
                continue
            key = _key_of(file)
            if _is_plain(path.name):
                if self.strike_off(key):
                    yield Waiting(file, key)
            elif not (key.startswith(self._out) or is_note(path, files)):
                size = file.size if isinstance(file, InBucket) else None
                self._run("INSERT OR IGNORE INTO unclear VALUES (?, ?)", _encoded(str(file)), size)

    def _unclear(self, root: Path, files: Files) -> Iterator[Waiting]:
        while rows := self._run("SELECT * FROM unclear ORDER BY name LIMIT 1000")[0]:
            self._run("DELETE FROM unclear WHERE name <= ?", rows[-1][0])
            for stored, size in rows:
                name = _decoded(stored)
                file = files.file(type(root)(name)) if size is None else InBucket(name, size)
                if self.strike_off(key := _key_of(file)):
                    yield Waiting(file, key, twins=self._twins(path_of(file), key))

    def _twins(self, path: Path, key: str) -> tuple[Path, ...]:
        stem = key.removesuffix(path.suffix)
        span = _encoded(f"{stem}."), _encoded(f"{stem}/")  # The slash follows the dot in ASCII.
        found, _ = self._run("SELECT key FROM seen WHERE key > ? AND key < ?", *span)
        names = (path.stem + _decoded(x).removeprefix(stem) for (x,) in found)
        return tuple(path.parent / name for name in names if _is_plain(name))

    def _run(self, statement: str, *values: object) -> tuple[list[Any], int]:
        """Return the rows that it selects, and the number that it changes."""
        try:
            with self._lock:
                cursor = self._record.execute(statement, values)
                return cursor.fetchall(), cursor.rowcount
        except sqlite3.OperationalError as error:
            raise KnoweError(
                f"Cannot keep the list of photos in a temporary file: {error}. Set TMPDIR to a "
                "folder with more room, then run the same command again."
            ) from error


def check_sources(sources: Sequence[Manifest]) -> None:
    """A mistyped path must not become a row of the answers."""
    for source in sources:
        files, path = files_of(source), photo_path(source)
        if source.cells and source.cells.pictures:
            raise InputError("The table holds pictures. An archive is read from paths alone.")
        if not (source.cells or files.is_file(path) or files.is_folder(path)):
            raise InputError(f"{path} does not exist. Give photos, folders, zips or manifests.")


def _is_plain(name: str) -> bool:
    return is_picture_name(name) and not is_raw_name(name)


def _key_of(file: File, seconds: float | None = None) -> str:
    name = str(file)
    name = name if is_in_bucket(name) else os.path.abspath(name)  # noqa: PTH100
    return name if seconds is None else f"{name}\0{seconds!r}"


def _encoded(text: str) -> bytes:
    """A file's name need not be valid Unicode."""
    return text.encode(errors="surrogatepass")


def _decoded(stored: bytes) -> str:
    return stored.decode(errors="surrogatepass")
