"""The folder of a job's answers: Parquet files that each appear whole or not at all.

A part's footer says which job wrote it and which files it answers. So the rows and the record of
what is done are saved in one step, and no kill can part them.
"""

import contextlib
import json
import re
from collections.abc import Iterator
from pathlib import Path
from time import monotonic

import pyarrow as pa
import pyarrow.parquet as pq

from knowe_jax.classifier.archives.pieces import Answered
from knowe_jax.errors import DamagedError, InputError
from knowe_jax.runtime.parallel import map_waiting
from knowe_jax.storage.files import Json, atomic_file, check_format, locked
from knowe_jax.storage.objects import create_object, objects_below, read_object
from knowe_jax.storage.paths import Location

FORMAT = 1

_FOOTER = b"knowe_jax"
_NAME = re.compile(r"part-(\d{6,})\.parquet")
_MOST_ROWS, _MOST_SECONDS = 10_000, 60


class PartsFolder:
    """`job` has all that decides the rows, and `start` is where any relative paths start from.

    The counts are of all parts that were read or saved.
    """

    def __init__(self, folder: Location, job: Json, start: str | None) -> None:
        self._folder, self._job, self._start, self._number = folder, job, start, 0
        self._held, self._due = list[Answered](), 0.0  # The first at once, in case it is refused.
        self.photos = self.unreadable = 0

    @contextlib.contextmanager
    def writing(self) -> Iterator[None]:
        """Save what has been added, however the job ends."""
        folder = self._folder
        with locked(folder, wait=False) if isinstance(folder, Path) else contextlib.nullcontext():
            try:
                yield
            finally:
                self._save()

    def done(self) -> Iterator[str]:
        """Yield the keys of what is answered."""
        numbers = {name: int(x[1]) for name in self._names(False) if (x := _NAME.fullmatch(name))}
        if not numbers and (other := next(self._names(True), None)):
            raise InputError(
                f"{self._folder} holds other files, such as {other}. Give a new folder."
            )
        self._number = max(numbers.values(), default=-1) + 1
        for about in map_waiting(self._footer, numbers):
            self._check(about)
            self.photos += len(about["done"])
            self.unreadable += about["unreadable"]
            yield from about["done"]

    def add(self, piece: Answered) -> None:
        self._held.append(piece)
        if monotonic() >= self._due or sum(len(x.rows) for x in self._held) >= _MOST_ROWS:
            self._save()

    def _save(self) -> None:
        # Let go first: were this interrupted, a second try could write the same rows again.
        held, self._held = self._held, []
        if not (keys := [key for piece in held for key in piece.keys]):
            return
        rows, unreadable = pa.concat_tables(x.rows for x in held), sum(x.unreadable for x in held)
        about = {"format": FORMAT, "job": self._job, "working_folder": self._start}
        about |= {"unreadable": unreadable, "done": keys}
        content = pa.BufferOutputStream()
        with pq.ParquetWriter(content, rows.schema, compression="zstd") as writer:
            writer.write_table(rows)
            writer.add_key_value_metadata({_FOOTER: json.dumps(about)})
        self._create(f"part-{self._number:06d}.parquet", content.getvalue().to_pybytes())
        self._number, self._due = self._number + 1, monotonic() + _MOST_SECONDS
        self.photos, self.unreadable = self.photos + len(keys), self.unreadable + unreadable

    def _create(self, name: str, content: bytes) -> None:
        """A bucket has no lock. But two runs want the same next number, and only one gets it."""
        if isinstance(path := self._folder / name, Path):
            with atomic_file(path) as file:
                file.write(content)
            return
        try:
            create_object(str(path), content)
        except FileExistsError as error:
            if read_object(str(path)) != content:  # Or else only the answer to the upload was lost.
                raise InputError(
                    f"Another run is writing to {self._folder}, so this one has stopped. Nothing "
                    "is doubled. Wait for that one, or use another --out."
                ) from error

    def _names(self, is_deep: bool) -> Iterator[str]:
        """Readers of Parquet pass over the same hidden files."""
        if isinstance(self._folder, Path):
            names = (path.name for path in self._folder.iterdir())
        else:
            below = f"{self._folder}/"
            names = (x.removeprefix(below) for x, _ in objects_below(below, is_deep))
        return (name for name in names if name and not name.startswith((".", "_")))

    def _footer(self, name: str) -> Json:
        path = self._folder / name
        with (
            path.open("rb") if isinstance(path, Path) else pa.BufferReader(read_object(str(path)))
        ) as file:
            try:
                about = json.loads((pq.read_metadata(file).metadata or {})[_FOOTER])
            except (pa.ArrowException, OSError, ValueError, KeyError) as error:
                raise DamagedError(
                    f"{path} is damaged, or is not as knowe_jax wrote it. Move it away, and its "
                    "photos will be answered again."
                ) from error
        check_format(path, about.get("format"), FORMAT)
        return about

    def _check(self, about: Json) -> None:
        earlier, remedy = about["job"], "Use another --out, or go on"
        if earlier["command"] != self._job["command"]:
            cause = f"`{earlier['command']}`. {remedy} with that"
        elif earlier["model"] != self._job["model"]:
            cause = f"another model, or of this one before a change. {remedy} with that model"
        elif changed := [name for name in earlier if earlier[name] != self._job.get(name)]:
            options = ", ".join(f"{name}={earlier[name]!r}" for name in changed)
            cause = f"other options: {options}. {remedy} with those"
        elif len({about["working_folder"], self._start} - {None}) > 1:
            cause = f"paths that start from {about['working_folder']}. {remedy} from there"
        else:
            return
        raise InputError(f"{self._folder} holds the answers of {cause}.")
