"""From uploaded files to features. A file is gone when its request ends."""

import asyncio
import contextlib
import io
import os
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from typing import Literal

import numpy as np
from fastapi import Request, UploadFile
from PIL import Image

from knowe_jax.classifier import inputs
from knowe_jax.classifier.lessons import digests
from knowe_jax.data.photos.pictures import kinds
from knowe_jax.data.photos.pictures.decoding import decoded, deep_extent, open_picture
from knowe_jax.data.photos.pictures.ranges import Range, range_for
from knowe_jax.data.photos.pictures.samples import Extent
from knowe_jax.data.photos.stored import InMemory
from knowe_jax.errors import UnreadablePhoto
from knowe_jax.serve.limits import MB, Budget, Limits
from knowe_jax.serve.live import Served
from knowe_jax.serve.refusal import Refusal
from knowe_jax.serve.routes.schemas import Progress

_MOST_DECODERS = 4  # Each may hold one photo at full size.


@dataclass
class Embedded:
    """A request's photos. The tables go by a photo's place in the request."""

    names: list[str]
    features: dict[int, np.ndarray] = field(default_factory=dict)
    faults: dict[int, str] = field(default_factory=dict)
    digests: dict[int, tuple[int, int]] = field(default_factory=dict)  # Of pixels, and of the file.
    own_range: Range | None = None

    @property
    def rows(self) -> list[int]:
        """The places of the readable ones."""
        return sorted(self.features)

    def stacked(self) -> np.ndarray:
        return np.stack([self.features[row] for row in self.rows])

    def given(self) -> inputs.Given:
        """The readable ones, as a ledger will know them again."""
        photos, files = np.array([self.digests[row] for row in self.rows], np.uint64).T
        names = [self.names[row] for row in self.rows]
        return inputs.Given(self.stacked(), inputs.Uploads(names, photos, files, self.own_range))


class Uploads:
    """Attributes:
    progress: of the requests that are being embedded, by their header `X-Job`.
    """

    def __init__(self, limits: Limits) -> None:
        self.photos = Budget(limits.open_photos, "photos")
        self.progress: dict[str, Progress] = {}
        self._limits = limits
        self._decoders = ThreadPoolExecutor(min(_MOST_DECODERS, os.cpu_count() or 1))
        _warm_decoding()

    async def embed(
        self,
        files: Sequence[UploadFile],
        served: Served,
        request: Request,
        purpose: Literal["predict", "discover", "teach"],
    ) -> Embedded:
        """Only a few photos of a request wait at a time, so a large one cannot block the others."""
        result = Embedded([name_of(file, row) for row, file in enumerate(files)])
        progress, rows = Progress(done=0, total=len(files)), iter(range(len(files)))
        loop, batcher = asyncio.get_running_loop(), served.batcher

        def decode(row: int) -> np.ndarray | str:
            try:
                content = self._content(files[row], result.names[row])
                scale = served.scale or result.own_range
                picture = decoded(InMemory(content, result.names[row]), scale)
                if purpose == "teach":
                    result.digests[row] = digests.of_pixels(picture), digests.of_bytes(content)
                return batcher.encoder.preprocessing.prepare(picture.image)
            except UnreadablePhoto as error:
                return error.cause

        async def work() -> None:
            for row in rows:
                if row and await request.is_disconnected():
                    return
                pixels = await loop.run_in_executor(self._decoders, decode, row)
                if isinstance(pixels, str):
                    result.faults[row] = pixels
                else:
                    result.features[row] = await asyncio.wrap_future(batcher.submit(pixels))
                progress.done += 1

        with self.photos.taking(len(files)), self._showing(request, progress):
            if purpose != "predict" and not isinstance(served.scale, Range):
                result.own_range = await self._own_range(files, request)
            await asyncio.gather(*(work() for _ in files[: batcher.window]))
        if progress.done < progress.total:
            raise Refusal(499, "The client has left.")
        return result

    async def _own_range(self, files: Sequence[UploadFile], request: Request) -> Range | None:
        def measured(file: UploadFile) -> Extent | None:
            try:
                return deep_extent(InMemory(self._content(file, ""), file.filename or ""))
            except UnreadablePhoto:  # Decoding will say why.
                return None

        loop, extents = asyncio.get_running_loop(), list[Extent | None]()
        for file in files:
            if extents and await request.is_disconnected():
                raise Refusal(499, "The client has left.")
            extents.append(await loop.run_in_executor(self._decoders, measured, file))
        return range_for(extents)

    @contextlib.contextmanager
    def _showing(self, request: Request, progress: Progress) -> Iterator[None]:
        if job := request.headers.get("x-job", ""):
            self.progress[job] = progress
        try:
            yield
        finally:
            self.progress.pop(job, None)

    def picture(self, file: UploadFile, name: str) -> InMemory:
        """Return an upload for the model to decode, if it is within the limits."""
        return InMemory(self._content(file, name), name)

    def _content(self, file: UploadFile, name: str) -> bytes:
        most_bytes, most_pixels = self._limits.photo_bytes, self._limits.photo_pixels
        if (file.size or 0) > most_bytes:
            raise UnreadablePhoto(name, f"it is over {most_bytes / MB:g} MB. Send a smaller copy")
        file.file.seek(0)
        content = file.file.read()
        if _pixel_count(content) > most_pixels:
            cause = f"it has more than {most_pixels / 1e6:g} million pixels. Send a smaller copy"
            raise UnreadablePhoto(name, cause)
        return content


def name_of(file: UploadFile, row: int) -> str:
    return file.filename or f"image {row}"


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
