"""From whatever a caller passes to pictures or embeddings, and from those to features."""

import collections
import io
import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import IO, TYPE_CHECKING, NamedTuple, Self, cast

import numpy as np
from PIL import Image

from knowe_jax.data.photos.crops import Crop, Recent, Whole
from knowe_jax.data.photos.files import File, InZip
from knowe_jax.data.photos.labels.finding import Labelled, Purpose, labelled, photos_at
from knowe_jax.data.photos.labels.rows import Box
from knowe_jax.data.photos.labels.source import Source
from knowe_jax.data.photos.pictures.arrays import pictures_in
from knowe_jax.data.photos.pictures.decoding import Decoded, Picture, decoded, deep_extents
from knowe_jax.data.photos.pictures.parts import Part, path_of_picture
from knowe_jax.data.photos.pictures.ranges import Range, range_for
from knowe_jax.data.photos.pictures.samples import Samples
from knowe_jax.data.photos.pictures.scales import Scale
from knowe_jax.data.photos.stored import InMemory
from knowe_jax.data.photos.videos import Clip, VideoFrame, frames_of, is_video_name
from knowe_jax.errors import InputError, UnreadablePhoto, first_few, unknown
from knowe_jax.taxonomy import Label, clean_name, path_text

if TYPE_CHECKING:
    from knowe_jax.encoders.encoder import Encoder

_Bytes = bytes | bytearray | memoryview
_One = str | os.PathLike[str] | _Bytes | InMemory | IO[bytes] | Image.Image | np.ndarray
Labels = Iterable[str | Sequence[str | None] | None]
Named = str | Label  # A text may yet be a name, a path or an ending.


class Uploads(NamedTuple):
    """The names and the two digests [n] of photos that a server has embedded already.

    `own_range` is the one that the deep ones ask for, unless the model had a range.
    """

    names: Sequence[str]
    photos: np.ndarray
    files: np.ndarray
    own_range: Range | None = None


@dataclass(frozen=True)
class Given:
    """Pictures, or float32 embeddings [n, dim]. `scale` converts the deep pictures."""

    items: list[Picture] | np.ndarray
    uploads: Uploads | None = None
    scale: Scale | None = None

    @property
    def are_embeddings(self) -> bool:
        return isinstance(self.items, np.ndarray)

    def paths(self) -> list[Path | None]:
        if isinstance(self.items, np.ndarray):
            return [None] * len(self.items)
        return [path_of_picture(item) for item in self.items]

    def times(self) -> list[float | None]:
        """Where in its video each frame is."""
        return [frame and frame.seconds for frame in self.frames()]

    def frames(self) -> list[VideoFrame | None]:
        if isinstance(self.items, np.ndarray):
            return [None] * len(self.items)
        return [x if isinstance(x, VideoFrame) else None for x in self.items]

    @property
    def crops(self) -> list[Crop]:
        return [] if self.are_embeddings else [x for x in self.items if isinstance(x, Crop)]

    def name_of(self, row: int) -> str:
        if self.uploads:
            return self.uploads.names[row]
        item = self.items[row]
        return str(item) if isinstance(item, Path | InZip | InMemory | Part) else f"image {row}"

    def under(self, scale: Scale | None) -> Self:
        return replace(self, scale=scale)

    def own_range(self, rows: Iterable[int] | None = None) -> Range | None:
        """Decide a range from the deep pictures, or from those of them at `rows`."""
        if isinstance(self.items, np.ndarray):
            return self.uploads.own_range if self.uploads else None
        return range_for(
            deep_extents(self.items if rows is None else [self.items[x] for x in rows])
        )

    def comparable(self, scale: Scale | None) -> Self:
        """Pictures that are held against each other need one range, even if the model has none."""
        return self.under(scale or self.own_range())

    def decoded(self, row: int) -> Decoded:
        try:
            return decoded(item := self.items[row], self.scale)
        except UnreadablePhoto as error:
            if isinstance(item, np.ndarray | Samples):
                raise UnreadablePhoto(self.name_of(row), error.cause) from error
            raise

    def check_width(self, dim: int | None) -> None:
        if isinstance(self.items, np.ndarray) and dim not in (None, self.items.shape[1]):
            raise InputError(f"The embeddings are {self.items.shape[1]} wide, not {dim}.")

    def features(
        self, encoder: "Encoder | None", dim: int | None
    ) -> Iterator[np.ndarray | UnreadablePhoto]:
        if isinstance(self.items, np.ndarray):
            self.check_width(dim)
            return iter(self.items)
        from knowe_jax.encoders.embed import embed_each  # An exported file is run without JAX.

        rows = range(len(self.items))
        return embed_each(require_encoder(encoder), rows, lambda row: self.decoded(row).image)


Images = _One | Iterable[_One] | Given


def require_encoder(encoder: "Encoder | None") -> "Encoder":
    if encoder is None:
        raise InputError("This model was fitted on embeddings and has no encoder for photos.")
    return encoder


def gather(images: Images, takes_videos: bool = False) -> Given:
    """Expand folders and manifests. Floats of shape [dim] or [n, dim] are embeddings."""
    given: list[_One | Samples]
    if isinstance(images, Given):
        return images
    if isinstance(images, str | os.PathLike | Image.Image | _Bytes) or hasattr(images, "read"):
        given = [cast(_One, images)]
    elif hasattr(images, "__array__") and (array := np.asarray(images)).dtype.kind not in "OU":
        if array.ndim <= 2 and array.dtype.kind not in "iub":
            return _embeddings(np.atleast_2d(array))
        given = [*pictures_in(array)]
    else:
        given = list(cast(Iterable[_One], images))
    pictures: list[Picture] = []
    for number, item in enumerate(given):
        if isinstance(item, str | os.PathLike):
            pictures += _pictures_of(photos_at(item, takes_videos), takes_videos)[0]
        elif isinstance(item, InMemory):
            pictures.append(item)
        elif isinstance(item, _Bytes) or hasattr(item, "read"):
            pictures.append(_in_memory(cast(_Bytes | IO[bytes], item), number))
        else:
            pictures.append(item if isinstance(item, Image.Image | Samples) else np.asarray(item))
    if not pictures:
        raise InputError("No photos were given or found.")
    if any(isinstance(item, np.ndarray) and item.ndim == 1 for item in pictures):
        if len({getattr(item, "shape", None) for item in pictures}) > 1:
            raise InputError("Embeddings must all have one width, and cannot be mixed with photos.")
        return _embeddings(np.array(pictures))
    return Given(pictures)


def gather_labelled(
    images: Images | None, labels: Labels | None, purpose: Purpose
) -> tuple[Given, list[Named]]:
    """Without `labels`, they come from folders and manifests."""
    if images is None:
        if labels is not None:
            raise InputError("`labels` need images. For classes without any, give `names`.")
        return Given([]), []
    if isinstance(labels, str):
        raise InputError(f"`labels` must be a list with one label for each image, not {labels!r}.")
    if labels is not None:
        inputs = gather(images, purpose.takes_videos)
        parsed = [parsed_label(label) for label in labels]
        # A video has one label.
        owners = np.cumsum([not (x and x.number and x.clip.is_whole) for x in inputs.frames()]) - 1
        if len(parsed) != owners[-1] + 1:
            raise InputError(f"There are {owners[-1] + 1} images and {len(parsed)} labels.")
        return inputs, [parsed[owner] for owner in owners]
    sources = images if isinstance(images, list | tuple) and images else [images]
    if all(isinstance(source, str | os.PathLike) for source in sources):
        photos = labelled(cast(list[Source], sources), purpose)
        pictures, named = _pictures_of(photos, purpose.takes_videos)
        return Given(pictures), named
    if not purpose.under_a_class:
        raise InputError("Give `labels`, one for each image, or a folder or a manifest.")
    inputs = gather(images, purpose.takes_videos)
    return inputs, [Label()] * len(inputs.items)


def gather_boxes(image: Images | None, boxes: Iterable[Sequence[float]]) -> list[Crop]:
    """Return the crops of one photo."""
    if image is None or (inputs := gather(image)).are_embeddings or len(inputs.items) != 1:
        raise InputError("`boxes` are those of one photo. For several, give a manifest.")
    whole = Whole(inputs.items[0], inputs.name_of(0))
    try:
        return [Crop(whole, Box.of(box), f"Row {row} of `boxes`") for row, box in enumerate(boxes)]
    except (TypeError, ValueError) as error:
        raise InputError("Each of `boxes` must be [left, top, right, bottom].") from error


def _pictures_of(
    photos: Sequence[Labelled], takes_videos: bool
) -> tuple[list[Picture], list[Named]]:
    """A photo's boxes stay together, so that it is decoded once."""
    recent, pictures, labels = Recent(), list[Picture](), list[Named]()
    frames, wholes = _stated_frames(photos), dict[object, Whole]()
    for photo in sorted(photos, key=lambda x: (str(x.path), x.seconds or 0) if x.box else ("", 0)):
        frame = frames.get((photo.path, photo.seconds))
        own: Sequence[Picture]
        if photo.box:
            picture = frame or photo.path
            whole = wholes.setdefault(picture, Whole(picture, str(picture), recent))
            own = [Crop(whole, photo.box, photo.origin)]
        else:
            own = [frame] if frame else _shown_by(photo.path, photo.every if takes_videos else None)
        pictures += own
        labels += [path_text(photo.label, True) if photo.is_whole else photo.label] * len(own)
    return pictures, labels


def _stated_frames(photos: Sequence[Labelled]) -> dict[tuple[File, float | None], VideoFrame]:
    times = collections.defaultdict[File, set[float]](set)
    for photo in photos:
        if photo.seconds is not None:
            times[photo.path].add(photo.seconds)
        elif photo.box and is_video_name(str(photo.path)):
            raise InputError(
                f"{photo.origin} has a box in a video. Give its frame's time in a column `seconds`."
            )
    return {
        (file, seconds): frame
        for file, own in times.items()
        for seconds, frame in zip(own, Clip(file).frames_at([*own]), strict=True)
    }


def _shown_by(file: File, every: float | None) -> Sequence[Picture]:
    return frames_of(file, every) if every and is_video_name(str(file)) else [file]


def child_counts(labels: Sequence[Label], stated: Mapping[str, int] | None) -> dict[str, int]:
    """Return how many children each parent has: as `stated`, or else among the fine labels."""
    counts = dict(collections.Counter(pair[0] for pair in {x[:2] for x in labels} if pair[1:]))
    parents = {label.coarse for label in labels}
    for name, count in (stated or {}).items():
        if clean_name(name) not in parents:
            raise unknown("parent", name, parents)
        counts[clean_name(name)] = int(count)
    if missing := sorted(name for name in parents if counts.get(name, 0) < 1):
        raise InputError(
            f"This head must be told how many children each parent has, and {first_few(missing)} "
            "has no fine labels to count. Give COARSE/FINE folders, or use another head."
        )
    return counts


def _in_memory(item: _Bytes | IO[bytes], number: int) -> InMemory:
    if isinstance(item, _Bytes):
        return InMemory(bytes(item), f"image {number}")
    name = str(getattr(item, "name", None) or f"image {number}")
    if isinstance(item, io.TextIOBase) or getattr(item, "closed", False):
        raise InputError(f"Cannot read {name}: the file must be open, in the mode 'rb'.")
    if hasattr(item, "seekable") and item.seekable():
        item.seek(0)  # One that was just written, or read before, stands at its end.
    return InMemory(item.read(), name)


def _embeddings(array: np.ndarray) -> Given:
    try:
        with np.errstate(over="ignore"):
            array = array.astype(np.float32, copy=False)
    except (TypeError, ValueError) as error:
        raise InputError(f"Embeddings must be numbers, not {array.dtype}.") from error
    if not array.size:
        raise InputError("The embeddings are empty.")
    sizes = np.maximum(array.max(1), -array.min(1))  # `abs` would copy the array.
    if len(bad := np.flatnonzero(~np.isfinite(sizes))):
        raise InputError(f"The embeddings are not finite in row {first_few(bad)}.")
    if len(bad := np.flatnonzero((sizes > 1e15) | ((sizes > 0) & (sizes < 1e-9)))):
        raise InputError(
            f"The embeddings are too large or too small in row {first_few(bad)}. Rescale."
        )
    return Given(array)


def parsed_label(given: object) -> Named:
    is_path = isinstance(given, tuple | list | np.ndarray)
    parts = list(cast(Sequence[object], given)) if is_path else [given]
    while parts and parts[-1] is None:
        parts.pop()
    names = [clean_name(str(part)) for part in parts if isinstance(part, str | int | np.integer)]
    if not names or len(names) != len(parts) or not all(names):
        raise InputError(f"Each label must be a name or a tuple of names, not {given!r}.")
    return Label(*names) if is_path else names[0]
