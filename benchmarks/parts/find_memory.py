"""The networks of `find.py`, with what they make of each picture kept on the disk."""

import contextlib
import hashlib
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from unittest import mock

import numpy as np
from PIL import Image

from knowe_jax.classifier.embedding import embedder
from knowe_jax.encoders.embed import embed_few
from knowe_jax.encoders.encoder import Encoder
from knowe_jax.encoders.owlvit.detector import Detector
from knowe_jax.encoders.owlvit.network import Outputs
from knowe_jax.encoders.patches import PatchEncoder
from knowe_jax.runtime.parallel import map_ahead
from knowe_jax.storage.files import atomic_file


def kept(folder: Path, pixels: np.ndarray, compute: Callable[[], Sequence]) -> list[np.ndarray]:
    file = folder / f"{hashlib.sha256(pixels.tobytes()).hexdigest()[:24]}.npz"
    if not file.exists():
        arrays = compute()
        with atomic_file(file) as out:
            np.savez(out, *arrays)
    return [*np.load(file).values()]


@contextlib.contextmanager
def remembering(cache: Path) -> Iterator[None]:
    propose, look = Detector.look, PatchEncoder.look

    def proposals(own: Detector, pixels: np.ndarray) -> Outputs:
        return Outputs(*kept(cache / "proposals", pixels, lambda: propose(own, pixels)))

    def patches(own: PatchEncoder, image: Image.Image, zoom: int) -> np.ndarray:
        folder = cache / f"patches-{own.grid}-{zoom}"
        return kept(folder, np.asarray(image), lambda: [look(own, image, zoom)])[0]

    def few(encoder: Encoder, images: Iterable[Image.Image]) -> Iterator[np.ndarray]:
        folder = cache / encoder.settings.name
        return (
            kept(folder, np.asarray(x), lambda x=x: [*embed_few(encoder, [x])])[0] for x in images
        )

    def each(encoder: Encoder, rows: Sequence[int], opened: Callable, exact: bool) -> Iterator:
        return map_ahead(lambda row: next(few(encoder, [opened(row)])), rows, 2, threads=2)

    with (
        mock.patch.object(Detector, "look", proposals),
        mock.patch.object(PatchEncoder, "look", patches),
        mock.patch.multiple(embedder, embed_few=few, embed_each=each),
    ):
        yield
