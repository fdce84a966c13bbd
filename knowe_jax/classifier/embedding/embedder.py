"""From samples to features, for the command line, Python and the server alike."""

import functools
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, cast

import numpy as np
from PIL import Image

from knowe_jax.classifier.embedding import digests
from knowe_jax.classifier.embedding.batch import Batch
from knowe_jax.classifier.embedding.workers import Workers, spread
from knowe_jax.classifier.sample import Embedding, Sample
from knowe_jax.classifier.state.ledger import UNKNOWN
from knowe_jax.data.photos.files import File
from knowe_jax.data.photos.pictures.decoding import Decoded, find_unreadable, refuse_unreadable
from knowe_jax.data.photos.pictures.scales import Scale
from knowe_jax.encoders.embed import embed_each, embed_few
from knowe_jax.encoders.encoder import Encoder
from knowe_jax.errors import InputError, UnreadablePhoto
from knowe_jax.runtime.progress import log

Embedded = np.ndarray | UnreadablePhoto
Runner = Callable[[Encoder, Sequence[int], Callable[[int], Image.Image]], Iterator[Embedded]]
Memory = dict[tuple[int, Scale | None], tuple[int, np.ndarray]]

_REMEDY = "Nothing was changed. Remove or replace them, or use --skip-unreadable."


@dataclass(frozen=True, eq=False)
class Embedder:
    """Attributes:
    runner: takes the place of `embed_each`, as in a server whose requests share their batches.
    memory: if given, keeps each file's photo and features, so that it is embedded once.
    workers: if given, read and embed the photos of a lesson.
    """

    encoder: Encoder | None
    dim: int
    runner: Runner | None = None
    memory: Memory | None = None
    workers: Workers | None = None

    def each(
        self,
        samples: Sequence[Sample],
        scale: Scale | None,
        note: Callable[[int, Decoded], object] = lambda *_: None,
    ) -> Iterator[Embedded]:
        """Yield the features [dim] of each sample as they come, or why it has none.

        `note` hears each photo's row and pixels, on any thread.
        """
        if (matrix := self._given(samples)) is not None:
            return iter(matrix)

        def opened(row: int) -> Image.Image:
            note(row, picture := samples[row].decoded(scale))
            return picture.image

        return self._run(range(len(samples)), opened)

    def few(self, images: Iterable[Image.Image]) -> Iterator[np.ndarray]:
        """Yield the features [dim] of decoded pictures, in the caller's thread."""
        return embed_few(self.require_encoder(), images)

    def embedded(
        self, batch: Batch, skip_unreadable: bool, is_needed: np.ndarray | None = None
    ) -> Batch:
        """Give features to those that are needed [n], and leave out the unreadable.

        A photo that the ledger found by its file stays that photo, even if another decoder now
        gives other pixels.
        """
        rows = np.arange(len(batch.samples)) if is_needed is None else np.flatnonzero(is_needed)
        if (matrix := self._given(batch.samples)) is not None:
            photos = np.where(batch.is_unknown, batch.files, batch.photos)
            places = np.array([cast(Embedding, x.content).row for x in batch.samples])
            return replace(batch, photos=photos, matrix=matrix, places=places)
        photos, faults, found = batch.photos.copy(), dict(batch.faults), {}
        keys = {row: (int(batch.files[row]), batch.scale) for row in rows.tolist()}
        for row, key in keys.items():
            if self.memory and key in self.memory:
                photo, found[row] = self.memory[key]
                photos[row] = photos[row] or photo
        waiting = [row for row in keys if row not in found]
        samples = [batch.samples[row] for row in waiting]
        if not skip_unreadable:
            _refuse([*faults.values(), *spread(self.workers, "Checking", _unreadable, samples)])

        def opened(row: int) -> Image.Image:
            picture = batch.samples[row].decoded(batch.scale)
            photos[row] = photos[row] or digests.of_pixels(picture)
            return picture.image

        outcomes: Iterable[Embedded] = ()
        if waiting and self.workers:
            work = functools.partial(_on_a_worker, batch.scale)
            pixels, outcomes = zip(
                *self.workers.each("Embedding", work, samples, True), strict=True
            )
            photos[waiting] = np.where(
                photos[waiting], photos[waiting], np.array(pixels, np.uint64)
            )
        elif waiting:
            outcomes = self._run(waiting, opened)
        for row, outcome in zip(waiting, outcomes, strict=True):
            if isinstance(outcome, UnreadablePhoto):
                _refuse([] if skip_unreadable else [outcome])
                faults[batch.samples[row].number] = outcome
            else:
                found[row] = outcome
                if self.memory is not None and batch.files[row]:
                    self.memory[keys[row]] = int(photos[row]), outcome
        places = np.full(len(photos), -1)
        places[[*found]] = np.arange(len(found))
        matrix = np.array([*found.values()], np.float32).reshape(-1, self.dim)
        batch = replace(batch, photos=photos, matrix=matrix, places=places, faults=faults)
        return batch.take(np.delete(np.arange(len(places)), rows[places[rows] < 0]))

    def require_encoder(self) -> Encoder:
        if self.encoder is None:
            raise InputError("This model was fitted on embeddings and has no encoder for photos.")
        return self.encoder

    def _run(self, rows: Sequence[int], opened: Callable[[int], Image.Image]) -> Iterator[Embedded]:
        runner = self.runner or functools.partial(embed_each, exact=True)
        return runner(self.require_encoder(), rows, opened)

    def _given(self, samples: Sequence[Sample]) -> np.ndarray | None:
        """Return the caller's own [n, dim], if the samples are embeddings. They are never mixed."""
        if not samples or not isinstance(first := samples[0].content, Embedding):
            return None
        if (width := first.matrix.shape[1]) != self.dim:
            is_plain = self.encoder and self.encoder.settings.texture and 2 * width == self.dim
            remedy = " Get them from `embed`, or make the model with texture=False." * bool(
                is_plain
            )
            raise InputError(f"The embeddings are {width} wide, not {self.dim}.{remedy}")
        return first.matrix


def warn_of_faults(batch: Batch) -> None:
    for fault in batch.faults.values():
        log.warning("Skipping %s: %s.", fault.path, fault.cause)


def _on_a_worker(
    scale: Scale | None, model: Any, samples: Sequence[Sample]
) -> list[tuple[int, Embedded]]:
    """Return the digest of each sample's pixels, and its features [dim] or why it has none."""
    pixels = dict[int, int]()

    def note(row: int, picture: Decoded) -> None:
        pixels[row] = digests.of_pixels(picture)

    outcomes = enumerate(model._embedder.each(samples, scale, note))
    return [(pixels.get(row, UNKNOWN), outcome) for row, outcome in outcomes]


def _unreadable(samples: Sequence[Sample]) -> list[UnreadablePhoto]:
    return find_unreadable([x.content for x in samples if isinstance(x.content, File)])


def _refuse(faults: Iterable[UnreadablePhoto]) -> None:
    if faults := list(faults):
        raise refuse_unreadable(faults, _REMEDY)
