"""Reading named files from a folder or an archive alike. Nothing is extracted to the disk."""

import lzma
import tarfile
import zipfile
import zlib
from collections.abc import Collection, Iterator
from pathlib import Path, PurePosixPath

from knowe_jax.errors import InputError

_BROKEN = (OSError, EOFError, tarfile.TarError, zipfile.BadZipFile, zlib.error, lzma.LZMAError)


def read_members(path: Path, names: Collection[str]) -> dict[str, bytes]:
    """Return the content of those `names` that lie in the folder, tar or zip at `path`."""
    try:
        if path.is_dir():
            return {name: (path / name).read_bytes() for name in names if (path / name).is_file()}
        return dict(_zip_members(path, names) if _is_zip(path) else _tar_members(path, names))
    except _BROKEN as error:
        cause = str(error).partition("\n")[0].rstrip(":.")
        raise InputError(
            f"Cannot read {path}: {cause}. It is truncated, damaged or not a tar or zip archive. "
            "Download it again."
        ) from error


def _is_zip(path: Path) -> bool:
    with path.open("rb") as file:
        return file.read(4) == b"PK\x03\x04"


def _zip_members(path: Path, names: Collection[str]) -> Iterator[tuple[str, bytes]]:
    with zipfile.ZipFile(path) as archive:
        for member in archive.infolist():
            name = PurePosixPath(member.filename).name
            if name in names and not member.is_dir():
                yield name, archive.read(member)


def _tar_members(path: Path, names: Collection[str]) -> Iterator[tuple[str, bytes]]:
    with tarfile.open(path) as archive:
        for member in archive:
            name = PurePosixPath(member.name).name
            if name in names and member.isfile() and (file := archive.extractfile(member)):
                yield name, file.read()
        while archive.fileobj.read(2**20):  # Compressed streams keep their checksum at the end.
            pass
