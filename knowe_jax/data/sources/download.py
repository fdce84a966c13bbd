"""Downloads that are checked before they are kept."""

import hashlib
import http.client
import urllib.request
from pathlib import Path

from filelock import FileLock

from knowe_jax.errors import InputError
from knowe_jax.runtime.progress import Progress, log
from knowe_jax.storage.cache import cache_folder
from knowe_jax.storage.files import atomic_file, file_sha256

_TIMEOUT_SECONDS = 30
_MEGABYTE = 2**20


def download(url: str, sha256: str) -> Path:
    """Return the cached copy of `url`, fetching it if it is absent or damaged."""
    path = cache_folder() / url.rpartition("/")[2]
    remedy = "Try again, or fetch the file yourself and pass it with --data."
    try:
        with FileLock(path.with_name(f"{path.name}.lock")):
            if not path.exists() or file_sha256(path) != sha256:
                log.info("Downloading %s to %s.", url, path.parent)
                _fetch(url, sha256, path)
    except (OSError, http.client.HTTPException) as error:
        raise InputError(f"Cannot download {url}: {error}. {remedy}") from error
    return path


def _fetch(url: str, sha256: str, path: Path) -> None:
    hasher = hashlib.sha256()
    with urllib.request.urlopen(url, timeout=_TIMEOUT_SECONDS) as reply, atomic_file(path) as file:
        megabytes = -(-int(reply.headers.get("Content-Length", 0)) // _MEGABYTE)
        with Progress("Downloading", megabytes, "MB") as progress:
            while chunk := reply.read(_MEGABYTE):
                file.write(chunk)
                hasher.update(chunk)
                if megabytes:
                    progress.advance()
        if hasher.hexdigest() != sha256:
            raise OSError("what arrived is incomplete or has the wrong checksum")
