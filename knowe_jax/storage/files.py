"""Files that are written whole or not at all, and whose damage is noticed."""

import contextlib
import hashlib
import io
import json
import os
import stat
from collections.abc import Iterator
from pathlib import Path
from typing import IO, Any

import numpy as np

from knowe_jax.errors import DamagedError, InputError
from knowe_jax.runtime.progress import log
from knowe_jax.storage.buckets import BucketPath
from knowe_jax.storage.paths import Location

Json = dict[str, Any]

_LONGEST_IN_SCRATCH = 128  # Bytes. Most file systems allow a name 255, and eCryptfs 143.


@contextlib.contextmanager
def atomic_file(
    path: Location, like: Path | None = None, *, scratch_name: str = ""
) -> Iterator[IO[bytes]]:
    """Open a file that replaces `path` once it is complete and on the disk.

    It gets the mode and the group of the file `like`, by default the one that it replaces.
    A path has one scratch file, so what a kill leaves goes with the next write. Writers that may
    meet there without the folder's lock each give their own `scratch_name`.
    """
    if isinstance(path, BucketPath):
        yield (buffer := io.BytesIO())
        path.write_bytes(buffer.getvalue())
        return
    path.parent.mkdir(parents=True, exist_ok=True)
    is_short = len(os.fsencode(path.name)) <= _LONGEST_IN_SCRATCH
    scratch = path.with_name(
        scratch_name or f".{path.name if is_short else digest(path.name)}.partial"
    )
    try:
        with _created(scratch, like or path) as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        scratch.replace(path)
        _sync_folder(path.parent)
    finally:
        scratch.unlink(missing_ok=True)


def _created(path: Path, like: Path) -> IO[bytes]:
    path.unlink(missing_ok=True)
    try:
        wanted = like.stat()
    except FileNotFoundError:
        return path.open("xb")
    file = open(path, "xb", opener=lambda name, flags: os.open(name, flags, 0o600))  # noqa: SIM115
    # Only root may give a file away, and some file systems have neither owners nor modes.
    for owner in (-1, wanted.st_uid) if hasattr(os, "chown") else ():
        with contextlib.suppress(OSError):
            os.chown(path, owner, wanted.st_gid)
    with contextlib.suppress(OSError):
        path.chmod(stat.S_IMODE(wanted.st_mode))
    return file


def _sync_folder(folder: Path) -> None:
    """Make a rename survive a power cut, where the system can."""
    with contextlib.suppress(OSError):
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)


def write_text(path: Location, text: str) -> None:
    with atomic_file(path) as file:
        file.write(text.encode())


def write_json(path: Location, content: Json) -> None:
    write_text(path, _as_json(content, "") + "\n")


def _as_json(value: Any, indent: str) -> str:
    """Indent what is nested, and keep each flat list or table on one line."""
    items = value.values() if isinstance(value, dict) else value
    nested = (dict, list, tuple)
    if not isinstance(value, nested) or not any(isinstance(item, nested) for item in items):
        return json.dumps(value, allow_nan=False)
    lines, brackets = [_as_json(item, indent + " ") for item in items], "[]"
    if isinstance(value, dict):
        lines = [f"{json.dumps(key)}: {line}" for key, line in zip(value, lines, strict=True)]
        brackets = "{}"
    body = ",\n".join(f"{indent} {line}" for line in lines)
    return f"{brackets[0]}\n{body}\n{indent}{brackets[1]}"


@contextlib.contextmanager
def locked(folder: Path, *, wait: bool) -> Iterator[None]:
    """Create `folder` and keep other writers out.

    The lock ends with the process, except on a file system without locks, where its file stays.
    """
    from filelock import FileLock, Timeout

    path = folder / ".lock"
    lock, if_stale = FileLock(path), f"If none is running, delete {path}."
    try:
        folder.mkdir(parents=True, exist_ok=True)
        with contextlib.suppress(Timeout):
            lock.acquire(timeout=0)
        if not lock.is_locked and wait:
            log.info("Waiting for another command that is changing %s. %s", folder, if_stale)
            lock.acquire()
    except OSError as error:
        message = f"Cannot write to the folder {folder}: {error.strerror}."
        if os.path.lexists(path) and os.access(folder, os.W_OK):
            message += f" Another command left a lock that cannot be opened. {if_stale}"
        raise InputError(message) from error
    if not lock.is_locked:
        raise InputError(f"Another run is using {folder}. Wait, or use another --out. {if_stale}")
    try:
        yield
    finally:
        lock.release()


def read_json(path: Location, newest_format: int) -> Json:
    """Read a JSON object that carries a `format` number."""
    text = path.read_bytes()  # A bucket's refusal is a `ValueError` too, but no sign of damage.
    try:
        content = json.loads(text)
    except (ValueError, RecursionError) as error:
        raise DamagedError(f"{path} is damaged: {error}.") from error
    check_format(path, content.get("format") if isinstance(content, dict) else None, newest_format)
    return content


def check_format(path: Location, found: object, newest: int) -> None:
    if not isinstance(found, int):
        raise DamagedError(f"{path} has no format number: it is damaged or not a knowe_jax file.")
    if found > newest:
        raise InputError(
            f"{path} has format {found}, and this release reads up to {newest}. Upgrade knowe_jax."
        )


def digest(*parts: object) -> str:
    """Return the SHA-256 of arrays and of values that JSON can hold."""
    hasher = hashlib.sha256()
    for part in parts:
        if isinstance(part, np.ndarray):
            hasher.update(f"{part.dtype}{part.shape}".encode())
            hasher.update(np.ascontiguousarray(part).reshape(-1).view(np.uint8).data)
        else:
            hasher.update(json.dumps(part, sort_keys=True).encode())
    return hasher.hexdigest()


def file_sha256(path: Location) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
