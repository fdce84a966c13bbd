"""Paths in a Cloud Storage bucket, where a file appears whole or not at all and none is renamed."""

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

    @classmethod
    def parse(cls, address: str) -> "BucketPath":
        """Read `gs://BUCKET/FOLDER`, or the `gs:/BUCKET/FOLDER` that `pathlib` makes of it."""
        path = PurePosixPath(re.sub("^gs://?", "", address))
        if not path.parts or not re.fullmatch(r"[a-z0-9][a-z0-9._-]*", path.parts[0]):
            raise InputError(f"{address} names no bucket. Write gs://BUCKET/FOLDER, in lower case.")
        # gcsfs takes these for a pattern, even when it deletes.
        if ".." in path.parts or re.search(r"[*?\[\]#]", address):
            raise InputError(f"{address} has one of .. * ? [ ] #. Choose a name without them.")
        _set_up_libraries()
        return cls(path)

    def __str__(self) -> str:
        return f"gs://{self.path}"

    def __truediv__(self, name: str) -> "BucketPath":
        return BucketPath(self.path / name)

    @property
    def name(self) -> str:
        return self.path.name

    @property
    def parent(self) -> "BucketPath":
        return BucketPath(self.path.parent)

    def with_suffix(self, suffix: str) -> "BucketPath":
        return BucketPath(self.path.with_suffix(suffix))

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
            found = {PurePosixPath(str(x).removeprefix("gs://")) for x in path.glob(pattern)}
        return [BucketPath(x) for x in sorted(found - {self.path})]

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
            bucket = self.path.parts[0]
            raise InputError(
                f"There is no bucket gs://{bucket}. Check the name, or make it with "
                f"`gcloud storage buckets create gs://{bucket}`."
            ) from error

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
            raise _explained(f"Cannot {verb} {self}", error) from error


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


def _explained(failure: str, error: Exception) -> KnoweError:
    if isinstance(error, ImportError):
        return InputError(
            f"{failure}: {first_line(error)}. Run `pip install 'etils[epath,epath-gcs]'`."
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
            f"{failure}: {reason}. The account needs roles/storage.objectUser on the bucket, and "
            "a cloud VM needs an access scope that lets it write to storage."
        )
    return KnoweError(
        f"{failure}: {first_line(error)}. What was saved is kept. Check the connection, then run "
        "the same command again."
    )


def _set_up_libraries() -> None:
    """This must precede epath's first use of a bucket, after which it keeps its connection."""
    # Where TensorFlow is installed, epath would import it and use it in place of gcsfs.
    os.environ.setdefault("EPATH_USE_TF", "0")
    logging.getLogger("gcsfs").addFilter(_has_no_traceback)
    with contextlib.suppress(ImportError):  # The first use says what to install.
        import fsspec.config

        # gcsfs would trust a listing for ever, and miss what other hosts write after it.
        fsspec.config.conf.setdefault("gcs", {})["use_listings_cache"] = False


def _has_no_traceback(record: logging.LogRecord) -> bool:
    """gcsfs logs the traceback of an error that it goes on to raise."""
    return not record.exc_info
