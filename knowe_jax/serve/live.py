"""The model in a folder, as it is now, whoever changed it last."""

import asyncio
import functools
import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from knowe_jax.classifier.answers.estimate import Estimate
from knowe_jax.classifier.model import Classifier
from knowe_jax.classifier.state.typed import TypedNames
from knowe_jax.classifier.store.model_file import MODEL_FILE
from knowe_jax.encoders.encoder import Encoder
from knowe_jax.encoders.siglip.text import Reader, kept_reader
from knowe_jax.errors import InputError, KnoweError
from knowe_jax.runtime.progress import log
from knowe_jax.serve.batching import Batcher
from knowe_jax.serve.memory import give_back_free_memory
from knowe_jax.serve.refusal import Refusal
from knowe_jax.serve.revisions import Revisions, marks_of


@dataclass(frozen=True)
class Served:
    """A warm model with its encoder. `reader` is only held, so that it stays in memory."""

    model: Classifier
    batcher: Batcher
    reader: Reader | None
    revisions: Revisions

    @property
    def revision(self) -> str:
        return self.revisions.revision

    @functools.cached_property
    def estimate(self) -> Estimate:
        return self.model.estimate()

    @functools.cached_property
    def typed_names(self) -> TypedNames:
        return TypedNames(self.model._state.column_of)


@dataclass(frozen=True)
class Changed:
    before: Classifier
    after: Classifier


class LiveModel:
    """Attributes:
    problem: why the folder's model cannot be opened, while the last good one goes on answering.
    """

    def __init__(self, folder: Path, head: str | None = None, read_only: bool = False) -> None:
        self.folder, self._head, self._read_only = folder, head, read_only
        self.problem: str | None = None
        self._tried = self._stamp()  # First, so that a write in between is noticed next time.
        self.served = self._load(None)
        self._loading, self._is_writing = threading.Lock(), False
        self._writer = ThreadPoolExecutor(1)  # Changes wait here, and hold no other thread.

    async def current(self) -> Served:
        """Return the newest model. While a change of our own is under way, the one before it."""
        if not self._is_writing and self._stamp() != self._tried:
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
            return change(replace(before, model=stored))

        try:
            after = Classifier.update(self.folder, apply, head=self._head)
            self._refresh()
        finally:
            self._is_writing = False
        give_back_free_memory()
        return Changed(before.model, after)

    def _refresh(self) -> None:
        with self._loading:
            if (stamp := self._stamp()) == self._tried:
                return
            try:
                self.served, self.problem = self._load(self.served), None
            except (KnoweError, OSError) as error:
                self.problem = str(error)
                log.warning("%s Until then, the model as it was before answers.", error)
            self._tried = stamp

    def _load(self, old: Served | None) -> Served:
        model = Classifier.load(self.folder, head=self._head)
        if (encoder := model._contents.encoder) is None:
            raise InputError(
                f"The model in {self.folder} was made from embeddings, and has no encoder for "
                "photos. Make it again with an encoder."
            )
        revision, marks = model._contents.revision, marks_of(model._state)
        if old and old.batcher.encoder.fingerprint == encoder.fingerprint:
            served = replace(old, model=model, revisions=old.revisions.followed_by(revision, marks))
        else:
            reader = _reader(encoder) if model.reads_names and not self._read_only else None
            give_back_free_memory()
            served = Served(model, Batcher(encoder), reader, Revisions(revision, marks))
        model.predict(np.ones(served.batcher.dim, np.float32))  # A head derives its weights then.
        return served

    def _stamp(self) -> tuple[int, ...]:
        """It changes whenever the model's file is written."""
        try:
            status = (self.folder / MODEL_FILE).stat()
        except OSError:
            return ()
        return status.st_ino, status.st_mtime_ns, status.st_size


def _reader(encoder: Encoder) -> Reader | None:
    try:
        return kept_reader(encoder)
    except KnoweError as error:  # Answers do not need it.
        log.warning("%s Until then, no new name can be read.", error)
        return None
