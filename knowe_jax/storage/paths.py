"""Paths as users type them."""

import os
import re
from pathlib import Path, PosixPath, WindowsPath
from typing import TYPE_CHECKING, Self

from knowe_jax.errors import InputError
from knowe_jax.storage.buckets import BucketPath, split_address

if TYPE_CHECKING:
    _SystemPath = Path
else:  # Python 3.11 cannot derive a class from `Path` itself.
    _SystemPath = WindowsPath if os.name == "nt" else PosixPath

Location = Path | BucketPath


class Address(_SystemPath):
    """The name of a photo or a folder in a bucket, which only `Files` opens.

    >>> str(Address("gs://traps/2025") / "1.jpg")
    'gs://traps/2025/1.jpg'
    """

    def __str__(self) -> str:
        return re.sub("^(gs|s3):/?", r"\1://", super().__str__().replace(os.sep, "/"))

    def absolute(self) -> Self:
        return self


def photo_path(path: str | os.PathLike[str]) -> Path:
    """Return where photos or their labels are to be read, which may be in a bucket."""
    if not is_in_bucket(path):
        return user_path(path)
    scheme, own = split_address(os.fspath(path))
    return Address(f"{scheme}://{own}")


def user_path(path: str | os.PathLike[str]) -> Path:
    """Expand `~`. Unlike `Path.expanduser`, leave a file name such as `~$notes.docx` alone."""
    if is_in_bucket(path):
        raise InputError(
            f"{path} is in a bucket, where only photos, their labels and the --out folder of "
            "`predict`, `find`, `run` or `study` can be. Give a local path, or mount the bucket."
        )
    if is_address(os.fspath(path)):
        raise InputError(
            f"{shown_address(os.fspath(path))} is an address, which only `knowe count` reads. "
            "Download it, and give the file."
        )
    expanded = os.path.expanduser(path)  # noqa: PTH111
    if expanded.partition("/")[0] == "~":  # Or a model would be saved in a folder of that name.
        raise InputError(f"This user has no home folder for {path}. Give a full path, or set HOME.")
    return Path(expanded)


def user_location(path: str | os.PathLike[str]) -> Location:
    """Return the folder of a run or a study, which may be in a bucket."""
    if os.fspath(path).startswith("gs:/"):
        return BucketPath.parse(os.fspath(path))
    if re.match(r"(s3|https?):/|[A-Za-z][\w+]+://", os.fspath(path)):
        raise InputError(
            f"{path} is neither a folder nor a gs:// address. Mount other storage first."
        )
    if re.match(r"(?i)gc?s(:|;?//)", os.fspath(path)) and not Path(path).exists():
        raise InputError(
            f"{path} looks like a mistyped address. Write gs://BUCKET/FOLDER for a bucket, or "
            "the full path for a local folder."
        )
    return user_path(path)


def answers_location(path: str | os.PathLike[str]) -> Location:
    """Return a folder for answers. Unlike a run's, it may be in S3 too."""
    return BucketPath.parse(os.fspath(path)) if is_in_bucket(path) else user_location(path)


def is_address(text: str) -> bool:
    return bool(re.match(r"[A-Za-z][\w+]+://", text)) and not is_in_bucket(text)


def shown_address(address: str) -> str:
    """Keep only the host, since cameras take passwords in the path and the query too.

    >>> shown_address("rtsp://admin:p@ss@10.0.0.5:554/live?token=x")
    'rtsp://10.0.0.5:554/…'
    >>> shown_address("rtsp://admin:pa/ss@10.0.0.5/live")
    'rtsp://…'
    """
    scheme, _, rest = address.partition("://")
    host = re.fullmatch(r"(?:[^/?#]*@)?([\w.-]+(?::\d+)?|\[[\w:]+](?::\d+)?)([/?#][^@]*)?", rest)
    return f"{scheme}://{host[1]}{'/…' * bool(host[2])}" if host else f"{scheme}://…"


def is_in_bucket(path: str | os.PathLike[str]) -> bool:
    return os.fspath(path).startswith(("gs:/", "s3:/"))


def require_room_for(folder: Path) -> None:
    """Refuse a folder that cannot be written, before the long part of a command."""
    nearest = next(path for path in (folder, *folder.resolve().parents) if path.exists())
    if not nearest.is_dir() or not os.access(nearest, os.W_OK):
        raise InputError(f"Cannot write to {folder}: {nearest} is not a writable folder.")


def check_unused(folder: Location) -> None:
    if isinstance(folder, Path):
        require_room_for(folder)
    if folder.exists() and any(folder.glob("*")):
        raise InputError(f"{folder} is not empty, and may hold your work. Give a new folder.")
