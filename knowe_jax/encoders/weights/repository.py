"""Where a checkpoint that the user names is first read: a folder, or a repository on the Hub."""

import contextlib
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from knowe_jax.encoders.weights import hub
from knowe_jax.encoders.weights.hub_failures import status_of

HUB_ID = re.compile(r"(?P<name>\w[\w.-]*/\w[\w.-]*)(@(?P<revision>[\w.-]+))?", re.ASCII)


@dataclass(frozen=True)
class LocalFolder:
    """A local folder, with the methods of a `Repository`."""

    path: Path

    @property
    def name(self) -> str:
        return str(self.path)

    def holds(self, file: str) -> bool:
        return (self.path / file).is_file()

    def find(self, file: str) -> Path | None:
        return self.path / file if self.holds(file) else None

    def announce(self, files: list[str]) -> None:
        pass


@dataclass(frozen=True)
class Repository:
    """`revision` is a commit, and `cache` the folder where the Hub's client keeps its files."""

    name: str
    revision: str
    cache: Path

    @classmethod
    def open(cls, name: str, revision: str | None, first_file: str) -> Self:
        """Find the commit of a branch or tag. Offline, it is the one last downloaded."""
        snapshot = hub.download(name, revision, first_file).parent
        return cls(name, snapshot.name, snapshot.parents[1])

    def holds(self, file: str) -> bool:
        """Return whether the file is in the cache."""
        return hub.cached(self.name, self.revision, file) is not None

    def find(self, file: str) -> Path | None:
        """Return the file, downloaded if need be, or `None` if the repository has no such file."""
        from huggingface_hub import try_to_load_from_cache

        known = try_to_load_from_cache(self.name, file, revision=self.revision)
        if known is not None and not isinstance(known, str):  # The cache remembers its absence.
            return None
        try:
            return hub.fetch(self.name, self.revision, file)
        except hub.HubError as error:
            if status_of(error) == 404:  # A lost connection must not pass for a missing tokenizer.
                return None
            raise

    def announce(self, files: list[str]) -> None:
        """Say how much of `files` is about to be downloaded, if any."""
        from huggingface_hub import get_hf_file_metadata, hf_hub_url

        absent = [file for file in files if not self.holds(file)]
        if not absent:
            return
        size = 0
        with contextlib.suppress(Exception):  # The download itself reports what is wrong.
            urls = (hf_hub_url(self.name, file, revision=self.revision) for file in absent)
            size = sum(get_hf_file_metadata(url).size or 0 for url in urls)
        hub.announce(self.name, f"{size / 1e9:.2g} GB" if size else "")
