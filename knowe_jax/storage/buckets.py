"""Paths in a bucket, where a file appears whole or not at all and none is renamed."""

import contextlib
import io
import logging
import os
import re
import signal
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import PurePosixPath
from typing import TYPE_CHECKING, Literal

from knowe_jax.errors import InputError, KnoweError, first_line
from knowe_jax.runtime.signals import deferred_signals

if TYPE_CHECKING:
    from etils import epath


@dataclass(frozen=True)
class BucketPath:
    """The part of `pathlib.Path` that a run's folder needs, on `etils.epath`.

    A bare `epath.Path` would do, but for its errors, of which few are `OSError`s, and for being
    path-like: `open` and its own `resolve` take it for the local folder `gs:`.
    """

    path: PurePosixPath  # From the bucket's name down.
    scheme: str = "gs"  # Or "s3".

    @classmethod
    def parse(cls, address: str) -> "BucketPath":
        """Read `gs://BUCKET/FOLDER`, or the `gs:/BUCKET/FOLDER` that `pathlib` makes of it."""
        scheme, path = split_address(address)
        # gcsfs takes these for a pattern, even when it deletes.
        if ".." in path.parts or re.search(r"[*?\[\]#]", address):
            raise InputError(f"{address} has one of .. * ? [ ] #. Choose a name without them.")
        set_up_libraries()
        return cls(path, scheme)

    def __str__(self) -> str:
        return f"{self.scheme}://{self.path}"

    def __truediv__(self, name: str) -> "BucketPath":
        return BucketPath(self.path / name, self.scheme)

    @property
    def name(self) -> str:
        return self.path.name

    @property
    def parent(self) -> "BucketPath":
        return BucketPath(self.path.parent, self.scheme)

    def with_suffix(self, suffix: str) -> "BucketPath":
        return BucketPath(self.path.with_suffix(suffix), self.scheme)

    def resolve(self) -> "BucketPath":
        return self

    def mkdir(self, parents: bool = False, exist_ok: bool = False) -> None:
        """A folder exists through the files in it."""

    def stat(self) -> "epath.stat_utils.StatResult":
        with self._reached("read") as path:
            return path.stat()

    def exists(self) -> bool:
        return self._kind() is not None

    def is_file(self) -> bool:
        return self._kind() == "file"

    def is_dir(self) -> bool:
        return self._kind() == "folder"

    def _kind(self) -> Literal["file", "folder"] | None:
        try:  # epath's own `is_dir` answers no when it is refused.
            return "folder" if self.stat().is_directory else "file"
        except FileNotFoundError:
            return None

    def glob(self, pattern: str) -> list["BucketPath"]:
        with self._reached("list") as path:
            found = {PurePosixPath(str(x).partition("://")[2]) for x in path.glob(pattern)}
        return [BucketPath(x, self.scheme) for x in sorted(found - {self.path})]

    def read_bytes(self) -> bytes:
        with self._reached("read") as path:
            return path.read_bytes()

    def open(self, mode: Literal["rb"]) -> io.BytesIO:
        return io.BytesIO(self.read_bytes())

    def write_bytes(self, content: bytes) -> None:
        """Replace the file in one step: the bucket shows an upload only once it is complete."""
        try:
            with _uninterrupted(), self._reached("write") as path:
                path.write_bytes(content)
        except FileNotFoundError as error:
            raise no_bucket(self.scheme, self.path.parts[0]) from error

    def remove(self) -> None:
        """Delete the file, or all that is in the folder, if there is any."""
        with self._reached("delete") as path:
            path.rmtree(missing_ok=True)

    @contextlib.contextmanager
    def _reached(self, verb: str) -> Iterator["epath.Path"]:
        try:
            from etils import epath

            yield epath.Path(str(self))
        except FileNotFoundError:
            raise
        except Exception as error:  # gcsfs, aiohttp and google-auth each have their own kinds.
            raise explained(f"Cannot {verb} {self}", self.scheme, error) from error


def split_address(address: str) -> tuple[str, PurePosixPath]:
    """Return the scheme, and the path from the bucket's name down."""
    scheme, path = address[:2], PurePosixPath(re.sub("^..://?", "", address))
    if not path.parts or not re.fullmatch(r"[a-z0-9][a-z0-9._-]*", path.parts[0]):
        raise InputError(
            f"{address} names no bucket. Write {scheme}://BUCKET/FOLDER, in lower case."
        )
    return scheme, path


def no_bucket(scheme: str, name: str) -> InputError:
    command = "gcloud storage buckets create" if scheme == "gs" else "aws s3 mb"
    return InputError(
        f"There is no bucket {scheme}://{name}. Check the name, or make it with "
        f"`{command} {scheme}://{name}`."
    )


@contextlib.contextmanager
def _uninterrupted() -> Iterator[None]:
    """Ctrl-C inside gcsfs's open file would close it, and so commit what it had so far."""
    signals: list[int] = []
    try:
        with deferred_signals() as signals:
            yield
    finally:
        for number in signals:
            signal.raise_signal(number)


def explained(failure: str, scheme: str, error: Exception) -> KnoweError:
    if isinstance(error, ImportError):
        package = "s3fs" if scheme == "s3" else "gcsfs"
        package = "'etils[epath,epath-gcs]'" if error.name == "etils" else package
        return InputError(f"{failure}: {first_line(error)}. Run `pip install {package}`.")
    if type(error).__name__ in ("NoCredentialsError", "PartialCredentialsError"):  # botocore's.
        return InputError(
            f"{failure}: there are no credentials. Run `aws configure`, or set AWS_ACCESS_KEY_ID "
            "and AWS_SECRET_ACCESS_KEY. For a public bucket, set FSSPEC_S3_ANON=true."
        )
    if scheme == "s3" and isinstance(error, PermissionError):
        return InputError(
            f"{failure}: {first_line(error)}. Check the credentials. The account needs "
            "s3:ListBucket and s3:GetObject, and s3:PutObject for --out."
        )
    # The second is google-auth's, for a login that has expired or been revoked.
    if getattr(error, "code", None) == 401 or type(error).__name__ == "RefreshError":
        return InputError(
            f"{failure}: there are no credentials, or they were refused. Run `gcloud auth "
            "application-default login`, or set GOOGLE_APPLICATION_CREDENTIALS to a key file."
        )
    if str(error).startswith("Forbidden"):  # gcsfs's form of 403. The server's reason follows.
        reason = str(error).partition("\n")[2].strip().rstrip(".") or "it is forbidden"
        return InputError(
            f"{failure}: {reason}. The account needs roles/storage.objectViewer to read the "
            "bucket. To write it needs roles/storage.objectUser, and a cloud VM needs an access "
            "scope that lets it write to storage."
        )
    return KnoweError(
        f"{failure}: {first_line(error)}. What was saved is kept. Check the connection, then run "
        "the same command again."
    )


def set_up_libraries() -> None:
    """This must precede epath's first use of a bucket, after which it keeps its connection."""
    # Where TensorFlow is installed, epath would import it and use it in place of gcsfs.
    os.environ.setdefault("EPATH_USE_TF", "0")
    logging.getLogger("gcsfs").addFilter(_has_no_traceback)
    with contextlib.suppress(ImportError):  # The first use says what to install.
        import fsspec.config

        # Both would trust a listing for ever, and miss what other hosts write after it.
        for name in ("gcs", "s3"):
            fsspec.config.conf.setdefault(name, {})["use_listings_cache"] = False


def _has_no_traceback(record: logging.LogRecord) -> bool:
    """gcsfs logs the traceback of an error that it goes on to raise."""
    return not record.exc_info
