"""From a caller's images to the features and digests of those that can be read."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
from PIL import Image

from knowe_jax.classifier.inputs import Given, require_encoder
from knowe_jax.classifier.lessons import digests
from knowe_jax.classifier.lessons.ledger import UNKNOWN
from knowe_jax.classifier.lessons.notes import Note
from knowe_jax.data.photos.files import InZip
from knowe_jax.data.photos.pictures.decoding import find_unreadable, refuse_unreadable
from knowe_jax.encoders.embed import embed_each
from knowe_jax.encoders.encoder import Encoder
from knowe_jax.errors import InputError, UnreadablePhoto
from knowe_jax.runtime.progress import log
from knowe_jax.taxonomy import Label

_REMEDY = "Nothing was changed. Remove or replace them, or use --skip-unreadable."


class Embedded(NamedTuple):
    """The places [k] among the images, the features [k, dim] and the digests [k] of photos."""

    rows: np.ndarray
    features: np.ndarray
    photos: np.ndarray


def file_digests(inputs: Given) -> np.ndarray:
    """Return [n]: what finds each image in a ledger before it is decoded."""
    return inputs.uploads.files if inputs.uploads else digests.as_given(inputs.items, inputs.scale)


def embedded(
    inputs: Given,
    rows: np.ndarray,
    known: np.ndarray,
    encoder: Encoder | None,
    dim: int | None,
    skip_unreadable: bool,
) -> Embedded:
    """Embed the images at `rows` [k], in rising order.

    `known` [n] has the photos that the ledger found by their files. Each stays that photo, even if
    another decoder now gives other pixels.
    """
    items, photos = inputs.items, known.copy()
    if isinstance(items, np.ndarray):
        inputs.check_width(dim)
        features = items if len(rows) == len(items) else items[rows]
        own = inputs.uploads.photos[rows] if inputs.uploads else digests.as_given(features)
        return Embedded(rows, features, np.where(known[rows] == UNKNOWN, own, known[rows]))
    if not len(rows):
        return Embedded(rows, np.zeros((0, dim or 0), np.float32), np.zeros(0, np.uint64))
    encoder = require_encoder(encoder)
    files = [item for row in rows if isinstance(item := items[row], Path | InZip)]
    if not skip_unreadable and (faults := find_unreadable(files)):
        raise refuse_unreadable(faults, _REMEDY)

    def opened(row: int) -> Image.Image:
        picture = inputs.decoded(row)
        photos[row] = photos[row] or digests.of_pixels(picture)
        return picture.image

    found = {}
    for row, outcome in zip(rows, embed_each(encoder, rows.tolist(), opened), strict=True):
        if not isinstance(outcome, UnreadablePhoto):
            found[row] = outcome
        else:
            skip_or_refuse([outcome], skip_unreadable)
    rows = np.array([*found], int)
    features = np.stack([*found.values()]) if found else np.zeros((0, encoder.dim), np.float32)
    return Embedded(rows, features, photos[rows])


def skip_or_refuse(faults: Sequence[UnreadablePhoto], skip_unreadable: bool) -> None:
    if faults and not skip_unreadable:
        raise refuse_unreadable(faults, _REMEDY)
    for fault in faults:
        log.warning("Skipping %s: %s.", fault.path, fault.cause)


def classes_left_out(labels: Sequence[Label], readable: np.ndarray) -> list[Note]:
    """Note the classes that have none of the `readable` rows."""
    if labels and not len(readable):
        raise InputError("None of the photos can be read.")
    lost = sorted(set(labels) - {labels[row] for row in readable})
    return [Note.of("unreadable", lost)] if lost else []
