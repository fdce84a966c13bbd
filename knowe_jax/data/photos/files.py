"""Folders, zips and buckets alike. A zip's member has the path `photos.zip/Apple/1.jpg`."""

import collections
import fnmatch
import functools
import os
import threading
import unicodedata
import zipfile
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import IO, Literal, NamedTuple, final

from knowe_jax.data.formats import tables
from knowe_jax.data.formats.other_kinds import wrong_kind
from knowe_jax.data.photos.account import Account
from knowe_jax.data.photos.bucket_files import Buckets, InBucket, files_below
from knowe_jax.data.photos.stored import Stored
from knowe_jax.errors import InputError, Unreachable
from knowe_jax.storage.paths import Address

MOST_FILES = 2_000_000
MOST_DEPTH = 64
MOST_MEMBER_BYTES = 500 * 10**6
MOST_UNPACKED_BYTES = 500 * 10**9

_LITTER = {"thumbs.db", "desktop.ini", "__macosx", "@eadir", "$recycle.bin"}
_METHODS = {zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED, zipfile.ZIP_BZIP2, zipfile.ZIP_LZMA}
_UNPACK = "Unpack it, and give the folder."


class Archive:
    """An open zip that threads may share. Another process opens it for itself."""

    def __init__(self, file: Path | InBucket, encoding: str) -> None:
        self._encoding, self._lock = encoding, threading.Lock()
        self._source = file.absolute() if isinstance(file, Path) else file
        self._version = file.stat().st_mtime_ns if isinstance(file, Path) else 0
        content = file if isinstance(file, Path) else file.in_pieces()
        self._file = zipfile.ZipFile(content, metadata_encoding=encoding)
        self.members = self._file.infolist()

    def read(self, member: zipfile.ZipInfo) -> bytes:
        # Under Python 3.12.0 to 3.12.8, one thread's read moves the place where another opens.
        with self._lock, self._file.open(member) as file:
            return file.read(member.file_size + 1)  # No more, should the header lie.

    def __reduce__(self) -> tuple[object, tuple[object, ...]]:
        return _reopened, (self._source, self._encoding, self._version)


@functools.lru_cache(maxsize=4)
def _reopened(file: Path | InBucket, encoding: str, _version: int) -> Archive:
    """A worker is sent a few members at a time, and the list of all may be long."""
    return Archive(file, encoding)


@final
@dataclass(frozen=True, slots=True)
class InZip(Stored):
    path: Path
    archive: Archive = field(compare=False)
    member: zipfile.ZipInfo = field(compare=False)

    def read(self) -> bytes:
        if self.member.file_size > MOST_MEMBER_BYTES:
            raise OSError(f"it unpacks to more than {MOST_MEMBER_BYTES // 10**6} MB")
        return self.archive.read(self.member)

    @property
    def identity(self) -> str:
        return f"{self.member.CRC}:{self.member.file_size}"

    def __str__(self) -> str:
        return str(self.path)


File = Path | InZip | InBucket


class Walked(NamedTuple):
    """A file, a folder, or litter, with the field of `Listing` that it belongs in."""

    kind: Literal["files", "folders", "left_out"]
    file: File


class Listing(NamedTuple):
    """All below one folder. Litter and what is excluded are `left_out`."""

    files: list[Path]
    folders: list[Path]
    left_out: list[Path]


@dataclass(frozen=True, eq=False)
class Files:
    """The disk and buckets, with each zip as a folder.

    Attributes:
        encoding: of texts, and of names that a zip does not mark.
        exclude: patterns of the names that are not listed.
        in_memory: names that stand for pictures which the caller holds.
        at_hand: files that another process has looked up.
    """

    encoding: str | None = None
    exclude: Sequence[str] = ()
    in_memory: Collection[Path] = ()
    at_hand: Mapping[Path, File] = field(default_factory=dict)
    account: Account = field(default_factory=Account)
    buckets: Buckets = field(default_factory=Buckets)
    _zips: dict[Path, dict[Path, InZip]] = field(default_factory=dict)
    _listings: dict[Path, Listing] = field(default_factory=dict)
    _by_folder: dict[Path, list[Path]] = field(default_factory=dict)

    def is_file(self, path: Path) -> bool:
        if path in self.in_memory:
            return True
        members = self._members_around(path)
        if members is None and isinstance(path, Address):
            return self.buckets.file(path).size is not None
        if members is None:
            return os.path.lexists(path) and not os.path.isdir(path)  # noqa: PTH112 (never raises)
        return path in members

    def is_folder(self, path: Path) -> bool:
        members = self._members_around(path)
        if members is None and isinstance(path, Address):
            return self.buckets.is_folder(path)
        if members is None:
            return os.path.isdir(path)  # noqa: PTH112
        return path in self._zips or (path not in members and bool(self.below(path).files))

    def is_zip(self, path: Path) -> bool:
        return self._members_around(path) is not None and path in self._zips

    def file(self, path: Path) -> File:
        if self.at_hand and path in self.at_hand:
            return self.at_hand[path]
        members = self._members_around(path.parent) if ".zip" in str(path).lower() else None
        if members and path in members:
            return members[path]
        return self.buckets.file(path) if isinstance(path, Address) else path

    def size(self, path: Path) -> int:
        file = self.file(path)
        if isinstance(file, InBucket):
            return file.size or 0
        return file.member.file_size if isinstance(file, InZip) else file.stat().st_size

    def text(self, path: Path) -> str:
        tables.check_size(path, self.size(path), tables.MOST_BYTES, "bytes")
        remedy = (
            ", or add --encoding: Excel's plain CSV is cp1252 in western Europe and the Americas"
        )
        return tables.decoded(path, self.start(path, tables.MOST_BYTES), self.encoding, remedy)

    def start(self, path: Path, most: int) -> bytes:
        file = self.file(path)
        try:
            if not isinstance(file, Path):
                with file.open() as opened:
                    return opened.read(min(most, self.size(path)))
            with file.open("rb") as opened:
                return opened.read(min(most, file.stat().st_size or most))
        except Unreachable:
            raise
        except Exception as error:  # Decompressors raise many kinds.
            cause = getattr(error, "strerror", None) or error
            raise InputError(f"Cannot read {path}: {cause}.") from error

    def below(self, folder: Path) -> Listing:
        """List everything but litter, in the order of its names."""
        if folder not in self._listings:
            listing, count = Listing([], [], []), 0
            for kind, file in self.walk(folder, remembers=True):
                getattr(listing, kind).append(path_of(file))
                _check_limits(folder, 0, count := count + (kind != "left_out"))
            excluded = [x for x in listing.files if not self.is_kept(x, folder)]
            kept = ([x for x in paths if self.is_kept(x, folder)] for paths in listing[:2])
            parts = (sorted(x, key=order) for x in (*kept, listing.left_out + excluded))
            self._listings[folder] = Listing(*parts)
        return self._listings[folder]

    def walk(self, folder: Path, remembers: bool = False) -> Iterator[Walked]:
        """Yield what `below` lists, the excluded too, in any order and however much there is."""
        if (members := self._members_around(folder)) is not None:
            return _within(folder, members)
        if isinstance(folder, Address):
            return _in_bucket(folder, (self.buckets.listing if remembers else files_below)(folder))
        return _on_disk(folder, folder, ())

    def directly_in(self, folder: Path) -> list[Path]:
        members = self._members_around(folder)
        if members is None and isinstance(folder, Address):
            paths = self.buckets.directly_in(folder)
        elif members is None:
            paths = list(folder.glob("*"))
        else:
            if next(iter(members), folder).parent not in self._by_folder:
                by_folder = collections.defaultdict(list)
                for path in members:
                    by_folder[path.parent].append(path)
                self._by_folder.update(by_folder)
            paths = self._by_folder.get(folder, [])
        return sorted(x for x in paths if not is_litter(x.name) and self.is_kept(x, folder))

    def is_kept(self, path: Path, folder: Path) -> bool:
        names = path.parts[len(folder.parts) :] if self.exclude else ()
        return not any(fits(name, self.exclude) for name in names)

    def _members_around(self, path: Path) -> dict[Path, InZip] | None:
        if ".zip" not in str(path).lower():
            return None
        for outer in (*reversed(path.parents), path):
            if outer not in self._zips and outer.suffix.lower() == ".zip":
                file = self.buckets.file(outer) if isinstance(outer, Address) else outer
                if file.is_file() if isinstance(file, Path) else file.size is not None:
                    self._zips[outer] = _members(outer, file, self.encoding)
            if outer in self._zips:
                return self._zips[outer]
        return None


def path_of(file: File) -> Path:
    return file if isinstance(file, Path) else file.path


def fits(name: str, patterns: Sequence[str]) -> bool:
    """Whether a name is, or matches, any of a shell's patterns. Letter case does not count."""
    own, *given = (unicodedata.normalize("NFC", x).casefold() for x in (name, *patterns))
    return any(own == x or fnmatch.fnmatchcase(own, x.rstrip("/")) for x in given)


def is_litter(name: str) -> bool:
    return name.startswith(".") or name.casefold() in _LITTER


def order(path: Path) -> tuple[str, ...]:
    return tuple(unicodedata.normalize("NFC", str(path)).split(os.sep))  # noqa: PTH206


def _on_disk(root: Path, folder: Path, above: tuple[Path, ...]) -> Iterator[Walked]:
    if (real := folder.resolve()) in above:  # A link back up the tree.
        return
    _check_limits(root, len(above), 0)
    if above:
        yield Walked("folders", folder)
    try:
        with os.scandir(folder) as scan:
            for entry in scan:
                if is_litter(entry.name):
                    yield Walked("left_out", folder / entry.name)
                elif os.path.isdir(entry):  # noqa: PTH112
                    yield from _on_disk(root, folder / entry.name, (*above, real))
                else:
                    yield Walked("files", folder / entry.name)
    except OSError as error:
        raise InputError(f"Cannot list the folder {folder}: {error.strerror}.") from error


def _within(folder: Path, members: dict[Path, InZip]) -> Iterator[Walked]:
    start, depth = folder.parts, len(folder.parts)
    for path, member in members.items():
        if path.parts[:depth] == start:
            yield Walked("left_out" if any(map(is_litter, path.parts[depth:])) else "files", member)


def _in_bucket(folder: Path, files: Iterable[InBucket]) -> Iterator[Walked]:
    last = None
    for file in files:
        names = file.path.parts[len(folder.parts) :]
        _check_limits(folder, len(names) - 1, 0)
        if (level := next((i for i, x in enumerate(names) if is_litter(x)), None)) is None:
            yield Walked("files", file)
        elif level == len(names) - 1:
            yield Walked("left_out", file)
        elif (litter := folder.joinpath(*names[: level + 1])) != last:  # Names come in order.
            yield Walked("left_out", last := litter)


def _check_limits(root: Path, depth: int, count: int) -> None:
    if depth > MOST_DEPTH:
        raise InputError(f"{root} has folders more than {MOST_DEPTH} deep. Flatten them.")
    if count > MOST_FILES:
        remedy = ", or add --out DIR to `predict` or `find`" * (root.suffix.lower() != ".zip")
        raise InputError(
            f"{root} holds more than {MOST_FILES:,} files. Give a part at a time{remedy}."
        )


def _other_kind(path: Path, file: Path | InBucket) -> InputError | None:
    content: IO[bytes] = file.open("rb") if isinstance(file, Path) else file.open()
    with content:
        start = content.read(512)
    return None if start.startswith(b"PK") else wrong_kind(path, start)


def _members(path: Path, file: Path | InBucket, encoding: str | None) -> dict[Path, InZip]:
    try:
        # The zips of macOS and Linux have UTF-8 names without saying so.
        archive = Archive(file, encoding or "utf-8")
    except UnicodeDecodeError as error:
        raise InputError(
            f"The names in {path} are not {encoding or 'UTF-8'}. Add --encoding with the code page "
            f"of the Windows that made it, such as cp850 in western Europe. Or: {_UNPACK.lower()}"
        ) from error
    except (OSError, zipfile.BadZipFile, NotImplementedError) as error:
        if isinstance(error, zipfile.BadZipFile) and (fault := _other_kind(path, file)):
            raise fault from error
        cause = getattr(error, "strerror", None) or "it is truncated, damaged or no zip"
        raise InputError(f"Cannot read {path}: {cause}. Copy or download it again.") from error
    members = archive.members
    _check_limits(path, 0, len(members))
    if sum(member.file_size for member in members) > MOST_UNPACKED_BYTES:
        raise InputError(f"{path} holds more than {MOST_UNPACKED_BYTES // 10**9} GB. Split it.")
    found = {}
    for member in members:
        if member.flag_bits & 1 or member.compress_type not in _METHODS:
            raise InputError(f"{path} is encrypted, or compressed in a rare way. {_UNPACK}")
        name = member.filename.replace("\\", "/")  # As PowerShell writes them.
        parts = [part for part in name.split("/") if part not in ("", ".", "..")]
        _check_limits(path, len(parts) - 1, 0)
        if parts and not name.endswith("/"):
            inner = path.joinpath(*parts)
            found[inner] = InZip(inner, archive, member)
    return found
