"""Weights on the Hugging Face Hub, pinned to a revision and a hash."""

import os
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from knowe_jax.encoders.weights.hub_failures import explain, move_cache
from knowe_jax.errors import DamagedError, InputError
from knowe_jax.runtime.progress import log
from knowe_jax.storage.files import file_sha256

WEIGHTS_FILE = "model.safetensors"


class HubError(InputError):
    """A file is not in the Hub's cache, and cannot be downloaded."""


@dataclass(frozen=True)
class HubFile:
    repository: str
    revision: str
    sha256: str

    def fetch(self) -> Path:
        """Return the checked file. Once it is cached, this makes no request."""
        if not cached(self.repository, self.revision, WEIGHTS_FILE):
            announce(self.repository)
        path = fetch(self.repository, self.revision, WEIGHTS_FILE)
        if file_sha256(path) != self.sha256:
            raise damage(self.repository, [path])
        return path


def cached(repository: str, revision: str, name: str) -> Path | None:
    path = _cache_of(repository) / "snapshots" / revision / name
    return path if os.access(path, os.R_OK) and path.is_file() else None


def _cache_of(repository: str) -> Path:
    # Importing the Hub's download machinery would add half a second to every prediction.
    from huggingface_hub.constants import HF_HUB_CACHE

    return Path(HF_HUB_CACHE, "models--" + repository.replace("/", "--"))


def announce(repository: str, size: str = "") -> None:
    log.info("Downloading %s from the Hugging Face Hub, once%s.", repository, size and f": {size}")


def fetch(repository: str, revision: str, name: str) -> Path:
    """Return an unchecked file, from the cache if it is there. `revision` is a commit."""
    return cached(repository, revision, name) or download(repository, revision, name)


def download(repository: str, revision: str | None, name: str) -> Path:
    from huggingface_hub import hf_hub_download
    from huggingface_hub.constants import HF_HUB_OFFLINE

    failure = f"Cannot download {repository} from the Hugging Face Hub."
    folder = _cache_of(repository)
    if folder.parts[0] == "~":  # Some clients would make a folder of that name.
        raise HubError(f"{failure} This user has no home folder for its cache. {move_cache()}")
    try:
        path = hf_hub_download(repository, name, revision=revision, local_files_only=HF_HUB_OFFLINE)
    except Exception as error:  # Its HTTP client's errors differ between versions.
        raise HubError(f"{failure} {explain(error, repository, folder)}") from error
    return Path(path)


def damage(repository: str, paths: Iterable[Path]) -> DamagedError:
    places = " and ".join(str(path.resolve()) for path in paths)
    return DamagedError(
        f"The cached weights of {repository} are damaged. Delete {places}, and they will be "
        "downloaded again."
    )
