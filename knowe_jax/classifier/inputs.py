"""From whatever a caller passes to pictures or embeddings, and from those to features."""

import collections
import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from PIL import Image

from knowe_jax.data.photos.decoding import Picture, find_unreadable, open_picture, refuse_unreadable
from knowe_jax.data.photos.finding import labelled_photos, photos_at
from knowe_jax.encoders.embed import embed_each
from knowe_jax.encoders.encoder import Encoder
from knowe_jax.errors import InputError, UnreadablePhoto, first_few, unknown
from knowe_jax.runtime.progress import log
from knowe_jax.storage.paths import user_path
from knowe_jax.taxonomy import Label, clean_name

_One = str | os.PathLike[str] | Image.Image | np.ndarray
Images = _One | Iterable[_One]
Labels = Iterable[str | tuple[str, str | None]]


@dataclass(frozen=True)
class Given:
    """Pictures, or float32 embeddings [n, dim]."""

    items: list[Picture] | np.ndarray

    @property
    def are_embeddings(self) -> bool:
        return isinstance(self.items, np.ndarray)

    def paths(self) -> list[Path | None]:
        return [item if isinstance(item, Path) else None for item in self.items]

    def features(
        self, encoder: Encoder | None, dim: int | None
    ) -> Iterator[np.ndarray | UnreadablePhoto]:
        if isinstance(self.items, np.ndarray):
            if dim not in (None, self.items.shape[1]):
                raise InputError(f"The embeddings are {self.items.shape[1]} wide, not {dim}.")
            return iter(self.items)
        if encoder is None:
            raise InputError("This model was fitted on embeddings and has no encoder for photos.")
        return embed_each(encoder, self.items, open_picture)


def gather(images: Images) -> Given:
    """Expand folders and manifests. Floats of shape [dim] or [n, dim] are embeddings."""
    given: list[_One]
    if isinstance(images, str | os.PathLike | Image.Image):
        given = [images]
    elif hasattr(images, "__array__") and (array := np.asarray(images)).dtype.kind not in "OU":
        if array.ndim <= 2 and array.dtype.kind not in "iub":
            return _embeddings(np.atleast_2d(array))
        is_one = array.ndim <= 2 or (array.ndim == 3 and array.shape[2] in (1, 3, 4))
        given = [array] if is_one else list(array)
    else:
        given = list(images)
    pictures: list[Picture] = []
    for item in given:
        if isinstance(item, str | os.PathLike):
            pictures += photos_at(user_path(item))
        else:
            pictures.append(item if isinstance(item, Image.Image) else np.asarray(item))
    if not pictures:
        raise InputError("No photos were given or found.")
    if any(isinstance(item, np.ndarray) and item.ndim == 1 for item in pictures):
        if len({getattr(item, "shape", None) for item in pictures}) > 1:
            raise InputError("Embeddings must all have one width, and cannot be mixed with photos.")
        return _embeddings(np.array(pictures))
    return Given(pictures)


def gather_labelled(
    images: Images, labels: Labels | None, *, need_fine: bool
) -> tuple[Given, list[Label]]:
    if labels is None:
        if not isinstance(images, str | os.PathLike):
            raise InputError("Give `labels`, one for each image, or a folder or a manifest.")
        photos = labelled_photos(user_path(images), need_fine=need_fine)
        return Given([photo.path for photo in photos]), [photo.label for photo in photos]
    if isinstance(labels, str):
        raise InputError(f"`labels` must be a list with one label for each image, not {labels!r}.")
    inputs, parsed = gather(images), [_label(label, need_fine) for label in labels]
    if len(parsed) != len(inputs.items):
        raise InputError(f"There are {len(inputs.items)} images and {len(parsed)} labels.")
    return inputs, parsed


def child_counts(labels: Sequence[Label], stated: Mapping[str, int] | None) -> dict[str, int]:
    """Return how many children each parent has: as `stated`, or else among the fine labels."""
    counts = dict(collections.Counter(label.coarse for label in set(labels) if label.fine))
    parents = {label.coarse for label in labels}
    for name, count in (stated or {}).items():
        if clean_name(name) not in parents:
            raise unknown("parent", name, parents)
        counts[clean_name(name)] = int(count)
    if missing := sorted(name for name in parents if counts.get(name, 0) < 1):
        raise InputError(
            f"This head must be told how many children each parent has, and {first_few(missing)} "
            "has no fine labels to count. Give COARSE/FINE folders, or use the head parent-first."
        )
    return counts


def labelled_features(
    inputs: Given,
    labels: Sequence[Label],
    encoder: Encoder | None,
    dim: int | None,
    skip_unreadable: bool,
) -> tuple[np.ndarray, list[Label]]:
    """Return the features [n, dim] and labels of the readable images."""
    remedy = "Nothing was changed. Remove or replace them, or use --skip-unreadable."
    if not skip_unreadable and (faults := find_unreadable([p for p in inputs.paths() if p])):
        raise refuse_unreadable(faults, remedy)
    features, kept = [], []
    for outcome, label in zip(inputs.features(encoder, dim), labels, strict=True):
        if isinstance(outcome, np.ndarray):
            features.append(outcome)
            kept.append(label)
        elif skip_unreadable:
            log.warning("Skipping %s: %s.", outcome.path, outcome.cause)
        else:
            raise refuse_unreadable([outcome], remedy)
    if not kept:
        raise InputError("None of the photos can be read.")
    if lost := sorted(map(str, set(labels) - set(kept))):
        log.warning("No readable photo is left of %s.", first_few(lost))
    return np.stack(features), kept


def _embeddings(array: np.ndarray) -> Given:
    try:
        with np.errstate(over="ignore"):
            array = array.astype(np.float32, copy=False)
    except (TypeError, ValueError) as error:
        raise InputError(f"Embeddings must be numbers, not {array.dtype}.") from error
    if not array.size:
        raise InputError("The embeddings are empty.")
    if len(bad := np.flatnonzero(~np.isfinite(array).all(1))):
        raise InputError(f"The embeddings are not finite in row {first_few(bad)}.")
    sizes = np.abs(array).max(1)
    if len(bad := np.flatnonzero((sizes > 1e15) | ((sizes > 0) & (sizes < 1e-9)))):
        raise InputError(
            f"The embeddings are too large or too small in row {first_few(bad)}. Rescale."
        )
    return Given(array)


def _label(given: object, need_fine: bool) -> Label:
    parts = list(given) if isinstance(given, tuple | list | np.ndarray) else [given]
    parts = parts[:1] if len(parts) == 2 and parts[1] is None else parts
    names = [clean_name(str(part)) for part in parts if isinstance(part, str | int | np.integer)]
    if (
        len(names) != len(parts)
        or not all(names)
        or len(names) not in ((2,) if need_fine else (1, 2))
    ):
        wanted = "a (coarse, fine) pair" if need_fine else "a name or a (coarse, fine) pair"
        raise InputError(f"Each label must be {wanted}, not {given!r}.")
    return Label(*names)
