"""What a model was told of a photo, which goes before what it would guess."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from knowe_jax.classifier.answers.objects.found import Marked
from knowe_jax.classifier.embedding import digests
from knowe_jax.classifier.sample import Sample
from knowe_jax.classifier.state.ledger import UNKNOWN
from knowe_jax.classifier.state.state import State
from knowe_jax.data.photos.pictures.decoding import Decoded
from knowe_jax.data.photos.stored import Stored
from knowe_jax.taxonomy import Label


class Taught(NamedTuple):
    """The classes of the whole photo, the deepest first, and its boxes."""

    classes: Sequence[Label] = ()
    boxes: tuple[Marked, ...] = ()


def photo_of(state: State, sample: Sample, picture: Decoded | None = None) -> int:
    """Return a photo's digest. A taught file stays its photo, whatever a decoder now gives."""
    is_file = isinstance(sample.content, Path | Stored)
    if is_file and (file := digests.of_file(sample.content, state.scale)) != UNKNOWN:
        known = state.ledger.photos[state.ledger.files == np.uint64(file)]
        if photo := int(known[0]) if len(known) else state.scenes.by_file.get(file):
            return photo
    return digests.of_pixels(picture or sample.decoded(state.scale))


def taught_of(state: State, photo: int) -> Taught:
    classes = state.classes_at(state.ledger.columns[state.ledger.photos == np.uint64(photo)])
    boxes = state.scenes.photos[photo].boxes if photo in state.scenes.photos else ()
    # Format 4 kept the boxes of a forgotten class, under an empty label.
    marks = (Marked(x.corners, x.label and tuple(x.label)) for x in boxes if x.label != ())
    return Taught(sorted(classes, key=len, reverse=True), tuple(marks))


def recalled(state: State, sample: Sample, picture: Decoded) -> Taught:
    return taught_of(state, photo_of(state, sample, picture))
