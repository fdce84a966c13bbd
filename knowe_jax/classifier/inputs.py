"""From whatever a caller passes to samples."""

import collections
import io
import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import IO, cast

import numpy as np
from PIL import Image

from knowe_jax.classifier.sample import Annotation, Embedding, Named, Origin, Sample
from knowe_jax.data.name_lists import read_names
from knowe_jax.data.photos.boxes import WHOLE_PHOTO, Box
from knowe_jax.data.photos.data_frames import is_data_frame
from knowe_jax.data.photos.labels.finding import Inventory, Purpose, labelled, photos_at
from knowe_jax.data.photos.labels.rows import Row
from knowe_jax.data.photos.labels.source import Manifest, Source
from knowe_jax.data.photos.pictures.arrays import one_picture, pictures_in
from knowe_jax.data.photos.pictures.decoding import Picture
from knowe_jax.data.photos.pictures.parts import Part
from knowe_jax.data.photos.pictures.samples import Samples
from knowe_jax.data.photos.stored import InMemory, Stored
from knowe_jax.data.photos.videos.clips import Clip, VideoFrame, frames_of
from knowe_jax.data.photos.videos.containers import is_video
from knowe_jax.errors import InputError, first_few
from knowe_jax.storage.paths import photo_path
from knowe_jax.taxonomy import Label, clean_name

_Bytes = bytes | bytearray | memoryview
_One = str | os.PathLike[str] | _Bytes | IO[bytes] | Picture | Sample
_Name = str | Sequence[str]

Images = _One | Iterable[_One]  # Or a pandas DataFrame.
Labels = Iterable[str | Sequence[str | None] | None]
Boxes = Iterable[Sequence[float]]
NameList = str | os.PathLike[str] | Iterable[_Name] | Mapping[_Name, str | None]


def gather(images: Images, takes_videos: bool = False) -> list[Sample]:
    """Expand folders and manifests. Floats of shape [dim] or [n, dim] are embeddings."""
    return [Sample(x, number) for number, x in enumerate(_contents(images, takes_videos))]


def gather_to_search(images: Images) -> list[Sample]:
    if not (samples := gather(images, takes_videos=True))[0].has_pixels:
        raise InputError("Objects are found in photos, and not in embeddings.")
    return samples


def gather_labelled(images: Images | None, labels: Labels | None, purpose: Purpose) -> list[Sample]:
    """Without `labels`, they come from folders and manifests."""
    if images is None:
        if labels is not None:
            raise InputError("`labels` need images. For classes without any, give `names`.")
        return []
    if isinstance(labels, str):
        raise InputError(f"`labels` must be a list with one label for each image, not {labels!r}.")
    if labels is not None:
        contents = _contents(images, purpose.takes_videos)
        parsed = [parsed_label(label) for label in labels]
        owners = np.cumsum([not _continues_a_video(x) for x in contents]) - 1
        if len(parsed) != owners[-1] + 1:
            raise InputError(f"There are {owners[-1] + 1} images and {len(parsed)} labels.")
        return [Sample(x, number, parsed[owners[number]]) for number, x in enumerate(contents)]
    given = images if isinstance(images, list | tuple) and images else [images]
    sources = [*map(as_manifest, given)]
    if all(isinstance(source, str | os.PathLike) for source in sources):
        inventories = labelled(cast(list[Source], sources), purpose)
        found = (
            x for inventory in inventories for x in samples_in(inventory, purpose.takes_videos)
        )
        return [sample._replace(number=number) for number, sample in enumerate(found)]
    if not purpose.under_a_class:
        raise InputError("Give `labels`, one for each image, or a folder or a manifest.")
    return gather(images, purpose.takes_videos)


def gather_boxed(image: Images | None, labels: Labels | None, boxes: Boxes) -> Sample:
    """One photo with its boxes. A label of `None` marks one that holds no object.

    Without any, the whole photo holds none.
    """
    samples = [] if image is None else gather(image)
    if len(samples) != 1 or not samples[0].has_pixels:
        raise InputError("`boxes` are those of one photo. For several, give a manifest.")
    try:
        corners, given = [*map(Box.of, boxes)], [] if labels is None else list(labels)
    except (TypeError, ValueError) as error:
        raise InputError("Each of `boxes` must be [left, top, right, bottom].") from error
    if isinstance(labels, str) or len(given) != len(corners):
        raise InputError("Give `boxes`, and a list of `labels` with one for each.")
    if not corners:
        corners, given = [WHOLE_PHOTO], [None]
    annotations = (
        Annotation(box, None if label is None else parsed_label(label), f"Row {row} of `boxes`")
        for row, (box, label) in enumerate(zip(corners, given, strict=True))
    )
    return samples[0]._replace(boxes=tuple(annotations))


def gather_names(names: NameList | None) -> tuple[Sequence[tuple[Named, str]], Origin | None]:
    """Return the classes of a file, a list or a mapping with their descriptions, and any file."""
    if names is None:
        return [], None
    if is_data_frame(names):  # It would yield its header.
        raise InputError('`names` takes one column of a DataFrame, such as frame["name"].')
    if isinstance(names, str | os.PathLike):
        entries, origin = read_names(Manifest.of(names)), Origin(photo_path(names))
    else:
        pairs = names.items() if isinstance(names, Mapping) else ((x, None) for x in names)
        entries, origin = [(parsed_label(name), str(note or "")) for name, note in pairs], None
    if not entries:
        raise InputError("`names` is empty.")
    return entries, origin


def as_manifest(images: Images) -> Images:
    """A DataFrame of nothing but numbers is an array, such as of embeddings."""
    if is_data_frame(images) and not all(x.kind in "biuf" for x in images.dtypes):
        return Manifest(images)
    return images


def _contents(images: Images, takes_videos: bool) -> Sequence[Picture | Embedding]:
    given: list[_One]
    images = as_manifest(images)
    if isinstance(images, str | os.PathLike | Image.Image | _Bytes) or hasattr(images, "read"):
        given = [cast(_One, images)]
    elif hasattr(images, "__array__") and (array := np.asarray(images)).dtype.kind not in "OU":
        if array.ndim <= 2 and array.dtype.kind not in "iub":
            return _embeddings(np.atleast_2d(array))
        given = [*pictures_in(array)]
    else:
        given = list(cast(Iterable[_One], images))
    pictures: list[Picture] = []
    for number, item in enumerate(map(as_manifest, given)):
        if isinstance(item, Sample):
            pictures.append(item.picture)
        elif isinstance(item, Stored | Part | Image.Image | Samples):
            pictures.append(item)
        elif isinstance(item, str | os.PathLike):
            pictures += (x.picture for x in samples_in(photos_at(item, takes_videos), takes_videos))
        elif isinstance(item, _Bytes) or hasattr(item, "read"):
            pictures.append(_in_memory(cast(_Bytes | IO[bytes], item), number))
        else:
            pictures.append(np.asarray(item))
    if not pictures:
        raise InputError("No photos were given or found.")
    if any(isinstance(item, np.ndarray) and item.ndim == 1 for item in pictures):
        if len({getattr(item, "shape", None) for item in pictures}) > 1:
            raise InputError("Embeddings must all have one width, and cannot be mixed with photos.")
        return _embeddings(np.array(pictures))
    return pictures


def samples_in(inventory: Inventory, takes_videos: bool) -> Iterator[Sample]:
    """The boxes of one photo make one sample, and a video one for each of its frames."""
    held = inventory.source.cells.pictures if inventory.source.cells else {}
    for sample in _samples_of_files(inventory, takes_videos):
        if sample.path in held:
            image, place = held[sample.path]
            name = f"the image in {place}"
            sample = sample._replace(content=_picture_in_cell(image, name), place=name)
        yield sample


def _picture_in_cell(image: object, name: str) -> Picture:
    if isinstance(image, bytes):
        return InMemory(image, name)
    if isinstance(image, Image.Image):
        return image
    try:
        one_picture(array := np.asarray(image))
    except InputError as error:
        raise InputError(f"Cannot use {name}. {error}") from error
    return array


def _samples_of_files(inventory: Inventory, takes_videos: bool) -> Iterator[Sample]:
    frames, boxed = _stated_frames(inventory), collections.defaultdict(list)
    source = photo_path(inventory.source)
    origins = {x: Origin(source, inventory.folder, x) for x in (False, True)}
    for row in inventory.rows:
        file = inventory.files.file(row.path)
        if row.box:
            boxed[row.path, row.seconds].append(row)
        elif row.seconds is None and takes_videos and is_video(file):
            own = frames_of(file, inventory.source.every)
            yield from (Sample(x, 0, row.label, origin=origins[row.is_answer]) for x in own)
        else:
            picture = frames.get((row.path, row.seconds), file)
            yield Sample(picture, 0, row.label, origin=origins[row.is_answer])
    for key in sorted(boxed, key=lambda x: (str(x[0]), x[1] or 0)):  # A video decodes forwards.
        rows: list[Row] = boxed[key]
        boxes = tuple(Annotation(x.box, x.label or None, x.origin) for x in rows if x.box)
        picture = frames.get(key) or inventory.files.file(key[0])
        yield Sample(picture, 0, boxes=boxes, origin=origins[rows[0].is_answer])


def _stated_frames(inventory: Inventory) -> dict[tuple[Path, float | None], Picture]:
    times = collections.defaultdict[Path, set[float]](set)
    for row in inventory.rows:
        if row.seconds is not None:
            times[row.path].add(row.seconds)
        elif row.box and is_video(inventory.files.file(row.path)):
            raise InputError(
                f"{row.origin} has a box in a video. Give its frame's time in a column `seconds`."
            )
    return {
        (path, seconds): frame
        for path, own in times.items()
        for seconds, frame in zip(
            own, Clip(inventory.files.file(path)).frames_at([*own]), strict=True
        )
    }


def _continues_a_video(content: Picture | Embedding) -> bool:
    """A whole video has one label."""
    return isinstance(content, VideoFrame) and content.number > 0 and content.clip.is_whole


def _in_memory(item: _Bytes | IO[bytes], number: int) -> InMemory:
    if isinstance(item, _Bytes):
        return InMemory(bytes(item), f"image {number}")
    name = str(getattr(item, "name", None) or f"image {number}")
    if isinstance(item, io.TextIOBase) or getattr(item, "closed", False):
        raise InputError(f"Cannot read {name}: the file must be open, in the mode 'rb'.")
    if hasattr(item, "seekable") and item.seekable():
        item.seek(0)  # One that was just written, or read before, stands at its end.
    return InMemory(item.read(), name)


def _embeddings(array: np.ndarray) -> list[Embedding]:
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
    return [Embedding(array, row) for row in range(len(array))]


def parsed_label(given: object) -> Named:
    is_path = isinstance(given, tuple | list | np.ndarray)
    parts = list(cast(Sequence[object], given)) if is_path else [given]
    while parts and parts[-1] is None:
        parts.pop()
    names = [clean_name(str(part)) for part in parts if isinstance(part, str | int | np.integer)]
    if not names or len(names) != len(parts) or not all(names):
        raise InputError(f"Each label must be a name or a tuple of names, not {given!r}.")
    return Label(*names) if is_path else names[0]
