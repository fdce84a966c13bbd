"""The model in a folder, as it is now, whoever changed it last."""

import asyncio
import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from knowe_jax.classifier.model import Classifier
from knowe_jax.classifier.store.model_file import MODEL_FILE
from knowe_jax.data.photos.pictures.scales import Scale
from knowe_jax.errors import InputError, KnoweError
from knowe_jax.runtime.progress import log
from knowe_jax.serve.batching import Batcher
from knowe_jax.serve.memory import give_back_free_memory
from knowe_jax.serve.refusal import Refusal
from knowe_jax.storage.files import digest


@dataclass(frozen=True)
class Served:
    """A warm model with its encoder. `revision` changes whenever its file is written."""

    model: Classifier
    batcher: Batcher
    revision: str

    @property
    def scale(self) -> Scale | None:
        return self.model._now.scale


@dataclass(frozen=True)
class Changed:
    before: Classifier
    after: Classifier
    revision: str


class LiveModel:
    """Attributes:
    problem: why the folder's model cannot be opened, while the last good one goes on answering.
    """

    def __init__(self, folder: Path, head: str | None = None) -> None:
        self.folder, self._head = folder, head
        self.problem: str | None = None
        self.served = self._load(None)
        self._tried = self.served.revision
        self._loading, self._is_writing = threading.Lock(), False
        self._writer = ThreadPoolExecutor(1)  # Changes wait here, and hold no other thread.

    async def current(self) -> Served:
        """Return the newest model. While a change of our own is under way, the one before it."""
        if not self._is_writing and self._revision() != self._tried:
            await asyncio.to_thread(self._refresh)
        return self.served

    async def change(self, change: Callable[[Served], Classifier]) -> Changed:
        """Apply `change` to the newest model, and save and serve what it returns."""
        return await asyncio.wrap_future(self._writer.submit(self._change, change))

    def _change(self, change: Callable[[Served], Classifier]) -> Changed:
        before = self.served

        def apply(stored: Classifier) -> Classifier:
            nonlocal before
            self._refresh()  # The folder is locked, so this is the same model as `stored`.
            if self.problem:
                raise Refusal(409, self.problem)
            before, self._is_writing = self.served, True
            return change(Served(stored, before.batcher, before.revision))

        try:
            after = Classifier.update(self.folder, apply, head=self._head)
            self._refresh()
        finally:
            self._is_writing = False
        give_back_free_memory()  # Such as the text tower's, which read the new name.
        return Changed(before.model, after, self.served.revision)

    def _refresh(self) -> None:
        with self._loading:
            if (revision := self._revision()) == self._tried:
                return
            try:
                self.served, self.problem = self._load(self.served), None
            except (KnoweError, OSError) as error:
                self.problem = str(error)
                log.warning("%s Until then, the model as it was before answers.", error)
            self._tried = revision

    def _load(self, old: Served | None) -> Served:
        revision = self._revision()  # First, so that a write in between is noticed next time.
        model = Classifier.load(self.folder, head=self._head)
        if (encoder := model._contents.encoder) is None:
            raise InputError(
                f"The model in {self.folder} was made from embeddings, and has no encoder for "
                "photos. Make it again with an encoder."
            )
        is_same = old and old.batcher.encoder.fingerprint == encoder.fingerprint
        batcher = old.batcher if old and is_same else Batcher(encoder)
        model.predict(np.ones(batcher.dim, np.float32))  # A head derives its weights at first use.
        return Served(model, batcher, revision)

    def _revision(self) -> str:
        try:
            status = (self.folder / MODEL_FILE).stat()
        except OSError:
            return ""
        return digest(status.st_ino, status.st_mtime_ns, status.st_size)[:16]
