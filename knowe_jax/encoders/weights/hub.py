"""Weights on the Hugging Face Hub, pinned to a revision and a hash."""

import os
from dataclasses import dataclass
from pathlib import Path

from knowe_jax.errors import DamagedError, InputError
from knowe_jax.runtime.progress import log
from knowe_jax.storage.files import file_sha256

WEIGHTS_FILE = "model.safetensors"


class HubError(InputError):
    """The Hub is out of reach and the file is not in its cache."""


@dataclass(frozen=True)
class HubFile:
    repository: str
    revision: str
    sha256: str

    def fetch(self) -> Path:
        """Return the checked file. Once it is cached, this makes no request."""
        path = self._cached() or self._download()
        if file_sha256(path) != self.sha256:
            raise DamagedError(
                f"The cached weights of {self.repository} are damaged. Delete {path.resolve()}, "
                "and they will be downloaded again."
            )
        return path

    def _cached(self) -> Path | None:
        # Importing the Hub's download machinery would add half a second to every prediction.
        from huggingface_hub.constants import HF_HUB_CACHE

        folder = "models--" + self.repository.replace("/", "--")
        path = Path(HF_HUB_CACHE, folder, "snapshots", self.revision, WEIGHTS_FILE)
        return path if path.is_file() and os.access(path, os.R_OK) else None

    def _download(self) -> Path:
        from huggingface_hub import hf_hub_download

        log.info("Downloading %s from the Hugging Face Hub, once.", self.repository)
        try:
            return Path(hf_hub_download(self.repository, WEIGHTS_FILE, revision=self.revision))
        except Exception as error:  # Its HTTP client's errors differ between versions.
            cause = str(error).partition("\n")[0].rstrip(".")
            raise HubError(
                f"Cannot download {self.repository} from the Hugging Face Hub: {cause}. Check the "
                f"connection, or give as the encoder a folder that holds its {WEIGHTS_FILE}."
            ) from error
