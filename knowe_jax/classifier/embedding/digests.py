"""The digests by which a model knows a photo again: 64 bits of a SHA-256."""

import hashlib
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from knowe_jax.classifier.sample import Embedding, Sample
from knowe_jax.classifier.state.ledger import UNKNOWN
from knowe_jax.data.photos.pictures.decoding import Decoded, Picture, decoded
from knowe_jax.data.photos.pictures.parts import Part
from knowe_jax.data.photos.pictures.samples import strips
from knowe_jax.data.photos.pictures.scales import Scale
from knowe_jax.data.photos.stored import Stored
from knowe_jax.errors import Unreachable
from knowe_jax.runtime.parallel import map_ahead
from knowe_jax.runtime.progress import Progress

_STRIP = 256  # Rows of pixels, so that a large photo is not held twice.
_FILES_AT_ONCE = 32


def of_bytes(content: bytes) -> int:
    return _short(hashlib.sha256(content).digest())


def of_pixels(picture: Decoded) -> int:
    """The same for a decoded picture whatever its file's name, metadata or lossless format.

    A deep one's samples count too, since two frames may round to the same shades.
    """
    image, values = picture
    hasher = hashlib.sha256(repr(image.size).encode())
    for top in range(0, image.height, _STRIP):
        strip = image.crop((0, top, image.width, min(top + _STRIP, image.height)))
        hasher.update(strip.convert("RGB").tobytes())
    if values is not None:
        is_grey = (values == values[..., :1]).all()
        for rows in strips(values):  # As float64, in which every type holds the same numbers.
            hasher.update(values[rows, :, : 1 if is_grey else 3].astype("<f8").tobytes())
    return _short(hasher.digest())


def of_files(samples: Sequence[Sample], scale: Scale | None) -> np.ndarray:
    """Return [n]: what finds each sample in a ledger, without decoding any file."""
    parts = (samples[i : i + _FILES_AT_ONCE] for i in range(0, len(samples), _FILES_AT_ONCE))
    found: list[int] = []
    with Progress("Reading", len(samples), "photos") as progress:
        for digests in map_ahead(lambda part: [of_file(x.content, scale) for x in part], parts):
            found += digests
            progress.advance(len(digests))
    return np.array(found, np.uint64)


def of_file(content: Picture | Embedding, scale: Scale | None) -> int:
    try:
        if isinstance(content, Embedding):
            return of_bytes(content.vector.tobytes())
        if isinstance(content, Stored):
            return of_bytes(content.read())
        if isinstance(content, Part):
            return of_bytes(content.identity())
        if not isinstance(content, Path):
            return of_pixels(decoded(content, scale))
        if not content.is_file():  # A device may never end.
            return UNKNOWN
        with content.open("rb") as file:
            return _short(hashlib.file_digest(file, "sha256").digest())
    except Unreachable:
        raise
    except Exception:  # Decoding will meet the same fault, and name it.
        return UNKNOWN


def _short(digest: bytes) -> int:
    return int.from_bytes(digest[:8], "little")
