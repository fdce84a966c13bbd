"""The files of a bucket, and what has been asked of it so far."""

import errno
import io
import os
import posixpath
import threading
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import IO, Any, final

from knowe_jax.data.photos.stored import Stored
from knowe_jax.runtime.parallel import map_waiting
from knowe_jax.storage.objects import ObjectReader, objects_below, read_object, size_of
from knowe_jax.storage.paths import Address

_MOST_AT_ONCE = 32 * 2**20  # Bytes. A larger file is read in pieces, and only as far as needed.
_PIECE = 2**20
_MOST_HELD, _MOST_HELD_IN_ALL = 2**20, 2**29

_last = threading.local()  # A thread hashes a photo and decodes it, from one download.


@final
@dataclass(frozen=True, slots=True)
class InBucket(Stored):
    """Attributes:
    address: it is exact, where a path would make `a//b` into `a/b`.
    size: `None` if there is no such file.
    held: its content, if that was fetched ahead.
    """

    address: str
    size: int | None
    held: bytes | None = field(default=None, compare=False, repr=False)

    @property
    def path(self) -> Path:
        return Address(self.address)

    def read(self) -> bytes:
        with self.open() as file:
            return file.read()

    def open(self) -> IO[bytes]:
        if self.size is None:
            raise self._absent()
        if self.size > _MOST_AT_ONCE:
            return self.in_pieces()
        if self.held is None and getattr(_last, "file", None) is not self:
            try:
                _last.content, _last.file = read_object(self.address), self
            except FileNotFoundError as error:
                raise self._absent() from error
        return io.BytesIO(_last.content if self.held is None else self.held)

    def in_pieces(self) -> IO[bytes]:
        return io.BufferedReader(ObjectReader(self.address, self.size or 0), _PIECE)

    @property
    def identity(self) -> str:
        return f"{self.address}:{self.size}"

    def __str__(self) -> str:
        return self.address

    def _absent(self) -> OSError:
        return FileNotFoundError(errno.ENOENT, os.strerror(errno.ENOENT))


def files_below(folder: Path, **options: Any) -> Iterator[InBucket]:
    """Some tools make an empty object for each folder, which is no file."""
    objects = objects_below(address, **options) if (address := _address(folder)) else ()
    return (InBucket(name, size) for name, size in objects if not name.endswith("/"))


class Buckets:
    """Each question takes a request, so the answers are kept."""

    def __init__(self) -> None:
        self._files, self._listed = dict[Path, InBucket](), set[Path]()
        self._folders = dict[Path, bool]()

    def file(self, path: Path) -> InBucket:
        if path not in self._files:
            self._files[path] = self._asked(path)
        return self._files[path]

    def is_folder(self, path: Path) -> bool:
        if path not in self._folders:
            is_file = self.file(path).size is not None
            self._folders[path] = not is_file and any(files_below(path, page=10))
        return self._folders[path]

    def listing(self, folder: Path) -> Iterator[InBucket]:
        for file in files_below(folder):
            self._files[file.path] = file
            yield file
        self._listed.add(folder)

    def directly_in(self, folder: Path) -> list[Path]:
        files = {x.path: x for x in files_below(folder, is_deep=False)}
        self._files.update({x: y for x, y in files.items() if x not in self._files})
        return [*files]

    def look_up(self, paths: Iterable[Path]) -> None:
        """Ask for many at once, which would otherwise each wait for the one before."""
        new = [x for x in dict.fromkeys(paths) if isinstance(x, Address) and x not in self._files]
        self._files.update(zip(new, map_waiting(self._asked, new), strict=True))

    def fetch(self, paths: Iterable[Path]) -> None:
        """Likewise download those that are small, as an export's files of labels are."""
        room, wanted = _MOST_HELD_IN_ALL, []
        for file in (self.file(x) for x in paths if isinstance(x, Address)):
            if file.held is None and file.size and file.size <= min(_MOST_HELD, room):
                room -= file.size
                wanted.append(file)
        for file, content in zip(wanted, map_waiting(InBucket.read, wanted), strict=True):
            self._files[file.path] = replace(file, held=content)

    def _asked(self, path: Path) -> InBucket:
        address = _address(path)
        is_absent = ".." not in path.parts and not self._listed.isdisjoint(path.parents)
        return InBucket(
            address or str(path), None if is_absent or not address else size_of(address)
        )


def _address(path: Path) -> str | None:
    """A manifest's `..`, or its absolute path, may lead out of every bucket."""
    scheme, _, rest = str(path).partition("://")
    rest = posixpath.normpath(rest)
    return None if rest.startswith(".") else f"{scheme}://{rest}"
