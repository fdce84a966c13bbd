"""Encoded images, decoded only when needed. One that stays on the disk costs about 200 bytes."""

import abc
import hashlib
import io
import os
from dataclasses import dataclass
from pathlib import Path
from typing import IO, final

from knowe_jax.errors import InputError, first_few

_SUFFIXES = (".jpeg", ".jpg", ".png")


class Stored(abc.ABC):
    """`str` names it for an error message."""

    __slots__ = ()

    @abc.abstractmethod
    def read(self) -> bytes: ...

    def open(self) -> IO[bytes]:
        return io.BytesIO(self.read())

    @property
    @abc.abstractmethod
    def identity(self) -> str:
        """What stands for its content, wherever the dataset lies. Hashing ImageNet takes hours."""


@final
@dataclass(frozen=True, slots=True)
class WholeFile(Stored):
    folder: Path
    name: str
    size: int

    def read(self) -> bytes:
        return (self.folder / self.name).read_bytes()

    @property
    def identity(self) -> str:
        return f"{self.name}:{self.size}"

    def __str__(self) -> str:
        return str(self.folder / self.name)


@final
@dataclass(frozen=True, slots=True)
class PartOfFile(Stored):
    """Attributes:
    is_text: whether each byte was written as a UTF-8 character, as in some pickles.
    """

    path: Path
    offset: int
    size: int
    checksum: int
    is_text: bool

    def read(self) -> bytes:
        with self.path.open("rb") as file:
            file.seek(self.offset)
            content = file.read(self.size)
        return content.decode().encode("latin1") if self.is_text else content

    @property
    def identity(self) -> str:
        return str(self.checksum)

    def __str__(self) -> str:
        return f"the image at byte {self.offset} of {self.path}"


@final
@dataclass(frozen=True, slots=True)
class InMemory(Stored):
    """A file's content, as an upload or a download gives it."""

    content: bytes
    name: str

    def read(self) -> bytes:
        return self.content

    @property
    def identity(self) -> str:
        return hashlib.sha256(self.content).hexdigest()

    def __str__(self) -> str:
        return self.name


def images_in(folder: Path) -> list[WholeFile]:
    """List the images of one folder by name, or none if it is absent."""
    if not folder.is_dir():
        return []
    with os.scandir(folder) as entries:
        files = [
            WholeFile(folder, entry.name, entry.stat().st_size)
            for entry in entries
            if entry.name.lower().endswith(_SUFFIXES) and not entry.name.startswith(".")
        ]
    if empty := [file for file in files if not file.size]:
        raise InputError(f"These files are empty: {first_few(empty, 3)}. Copy them again.")
    return sorted(files, key=lambda file: file.name)
