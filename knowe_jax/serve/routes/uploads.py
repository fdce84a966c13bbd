"""Uploaded files as photos for the model, and a request's share of the encoder."""

import asyncio
import collections
import contextlib
import io
import os
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, field, replace
from typing import TypeVar, final

import numpy as np
from fastapi import Request, UploadFile
from PIL import Image

from knowe_jax.classifier.embedding.batch import Batch
from knowe_jax.classifier.embedding.embedder import Embedded, Embedder
from knowe_jax.classifier.inputs import gather
from knowe_jax.classifier.model import Classifier
from knowe_jax.data.photos.pictures import kinds
from knowe_jax.data.photos.pictures.decoding import open_picture
from knowe_jax.data.photos.stored import InMemory, Stored
from knowe_jax.encoders.encoder import Encoder
from knowe_jax.errors import UnreadablePhoto
from knowe_jax.serve.limits import MB, Budget, Limits
from knowe_jax.serve.live import Served
from knowe_jax.serve.refusal import Refusal
from knowe_jax.serve.routes.schemas import JobProgress

Result = TypeVar("Result")

_MOST_DECODERS = 4  # Each may hold one photo at full size.


@final
@dataclass(frozen=True, eq=False)
class Upload(Stored):
    """It is gone when its request ends. Beyond the limits, it is unreadable."""

    file: UploadFile
    name: str
    limits: Limits
    _lock: threading.Lock = field(default_factory=threading.Lock)

    def read(self) -> bytes:
        most_bytes, most_pixels = self.limits.photo_bytes, self.limits.photo_pixels
        if (self.file.size or 0) > most_bytes:
            raise OSError(f"it is over {most_bytes / MB:g} MB. Send a smaller copy")
        with self._lock:
            self.file.file.seek(0)
            content = self.file.file.read()
        if _pixel_count(content) > most_pixels:
            raise OSError(
                f"it has more than {most_pixels / 1e6:g} million pixels. Send a smaller copy"
            )
        return content

    @property
    def identity(self) -> str:
        return InMemory(self.read(), self.name).identity

    def __str__(self) -> str:
        return self.name


class Uploads:
    """Attributes:
    progress: of the requests that are being embedded, by their header `X-Job`.
    """

    def __init__(self, limits: Limits) -> None:
        self.photos = Budget(limits.open_photos, "photos")
        self.progress: dict[str, JobProgress] = {}
        self.limits = limits
        self.decoders = ThreadPoolExecutor(min(_MOST_DECODERS, os.cpu_count() or 1))
        self.waiters = ThreadPoolExecutor(limits.open_requests)  # They only wait for the encoder.
        _warm_decoding()

    def pictures(self, files: Sequence[UploadFile]) -> list[Upload]:
        return [Upload(x, x.filename or f"image {row}", self.limits) for row, x in enumerate(files)]


class Visit:
    """One request's photos. The model embeds them as any others, in batches that requests share."""

    def __init__(
        self, uploads: Uploads, served: Served, request: Request, files: Sequence[UploadFile]
    ) -> None:
        self.pictures, self._served = uploads.pictures(files), served
        self._uploads, self._request, self._loop = uploads, request, asyncio.get_running_loop()
        self._progress = JobProgress(done=0, total=len(files))
        self._embedder = Embedder(served.batcher.encoder, served.batcher.dim, self._embed_each, {})

    def model(self, served: Served) -> Classifier:
        """Return the model, which will not embed again what `embedded` has, if that still fits."""
        if served.batcher is not self._served.batcher:
            raise Refusal(409, "The model got another encoder meanwhile. Send the photos again.")
        if served.model._state.scale != self._served.model._state.scale:
            raise Refusal(409, "The model got another range meanwhile. Send the photos again.")
        return replace(served.model, _shared=self._embedder)

    async def embedded(self) -> Batch:
        """Embed the photos ahead of work that keeps others waiting, such as a change."""
        samples = gather(self.pictures) if self.pictures else []
        state = self._served.model._state

        def embed() -> Batch:
            batch = self._uploads.decoders.submit(Batch.of, samples, state, decides_range=True)
            return self._embedder.embedded(batch.result(), skip_unreadable=True)

        return await self.run(embed)

    async def run(self, work: Callable[[], Result]) -> Result:
        """Do `work` on the photos, within the server's budget, and show its progress."""
        job, shown = self._request.headers.get("x-job", ""), self._uploads.progress
        with self._uploads.photos.taking(len(self.pictures)):
            shown |= {job: self._progress} if job else {}
            try:
                return await asyncio.wrap_future(self._uploads.waiters.submit(work))
            finally:
                shown.pop(job, None)

    def _embed_each(
        self, encoder: Encoder, rows: Sequence[int], opened: Callable[[int], Image.Image]
    ) -> Iterator[Embedded]:
        """Only a few photos of a request wait at a time, so a large one cannot block the others."""
        batcher = self._served.batcher
        waiting = collections.deque[Future[Future[np.ndarray] | UnreadablePhoto]]()

        def start(row: int) -> Future[np.ndarray] | UnreadablePhoto:
            try:
                return batcher.submit(encoder.preprocessing.prepare(opened(row)))
            except UnreadablePhoto as error:  # Its traceback would hold the pixels.
                return UnreadablePhoto(error.path, error.cause)

        def finish() -> Embedded:
            started = waiting.popleft().result()
            outcome = started if isinstance(started, UnreadablePhoto) else started.result()
            self._progress.done += 1
            return outcome

        for row in rows:
            if len(waiting) == batcher.window:
                yield finish()
                require_client(self._request, self._loop)
            waiting.append(self._uploads.decoders.submit(start, row))
        while waiting:
            yield finish()


def require_client(request: Request, loop: asyncio.AbstractEventLoop) -> None:
    """Call it from any thread but the loop's."""
    if asyncio.run_coroutine_threadsafe(request.is_disconnected(), loop).result():
        raise Refusal(499, "The client has left.")


def _pixel_count(content: bytes) -> int:
    """Read the header alone. What is wrong with a broken one, decoding will say."""
    with contextlib.suppress(Exception):
        image = Image.open(io.BytesIO(content), formats=kinds.readable_formats())
        return image.width * image.height
    return 0


def _warm_decoding() -> None:
    """The first file that is opened loads Pillow's plugins and sets its limits."""
    Image.new("RGB", (8, 8)).save(file := io.BytesIO(), "JPEG")
    open_picture(InMemory(file.getvalue(), "a blank photo"))
