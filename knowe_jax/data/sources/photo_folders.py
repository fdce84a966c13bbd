"""A benchmark from folders of photos: `train/COARSE/FINE` and `test/COARSE/FINE`."""

import itertools
from collections.abc import Iterator

import numpy as np

from knowe_jax.config.schema import DataSettings
from knowe_jax.data.dataset import Dataset, Split
from knowe_jax.data.inputs import Images, PhotoFiles, StoredImages
from knowe_jax.data.photos.files import InZip
from knowe_jax.data.photos.labels.finding import Photo, Purpose, labelled_photos
from knowe_jax.data.photos.pictures.decoding import (
    Ranged,
    deep_extents,
    find_unreadable,
    refuse_unreadable,
)
from knowe_jax.data.photos.pictures.ranges import range_for
from knowe_jax.errors import InputError, first_few
from knowe_jax.storage.paths import user_path
from knowe_jax.taxonomy import Taxonomy


def load_photo_folders(settings: DataSettings) -> Dataset[Images]:
    """List and check the photos. Only deep ones are decoded before they are used."""
    root = user_path(settings.path)
    advice = "Point --data at a folder or a zip that holds train/COARSE/FINE and test/COARSE/FINE."
    if not settings.path:
        raise InputError(advice)
    # A folder that is wrongly taken for a class makes a third level, which is refused below.
    purposes = [Purpose(is_test, stops_if_unclear=False) for is_test in (False, True)]
    if all((root / name).is_dir() for name in ("train", "test")):
        splits = [labelled_photos(root / name, purposes[0]) for name in ("train", "test")]
    else:
        splits = [labelled_photos(root, purpose) for purpose in purposes] if root.exists() else []
        if not splits or splits[0] == splits[1]:
            raise InputError(f"{advice} {root} does not.")
    if misplaced := [photo.path for split in splits for photo in split if len(photo.label) != 2]:
        raise InputError(
            "The benchmark's photos must lie at COARSE/FINE/photo.jpg, and these do not: "
            f"{first_few(misplaced, 3)}. Move them."
        )
    if faults := find_unreadable([photo.path for split in splits for photo in split]):
        raise refuse_unreadable(faults, "Remove or replace them.")
    labels = sorted({photo.label for split in splits for photo in split})
    coarse = sorted({label.coarse for label in labels})
    parents = tuple(coarse.index(label.coarse) for label in labels)
    index = {label: number for number, label in enumerate(labels)}
    train, test = (
        Split(images, np.array([index[photo.label] for photo in split], np.int32))
        for images, split in zip(_images(splits), splits, strict=True)
    )
    in_train = dict(zip(train.inputs.content, train.inputs.rows, strict=True))
    twins = zip(test.inputs.rows, test.inputs.content, strict=True)
    if copies := [f"{path} is {in_train[key]}" for path, key in twins if key in in_train]:
        raise InputError(
            f"Test photos must not be training photos: {first_few(copies, 3)}. Remove them."
        )
    return Dataset(
        Taxonomy(tuple(coarse), tuple(str(x.fine) for x in labels), parents), train, test
    )


def _images(splits: list[list[Photo]]) -> Iterator[Images]:
    """The deep photos of all splits share one range."""
    extents = [deep_extents([photo.path for photo in split]) for split in splits]
    shared = range_for(itertools.chain(*extents))
    for photos, own in zip(splits, extents, strict=True):
        rows = [
            Ranged(photo.path, shared) if shared and extent else photo.path
            for photo, extent in zip(photos, own, strict=True)
        ]
        kind = StoredImages if isinstance(photos[0].path, InZip) else PhotoFiles
        yield kind(np.array(rows, object))
