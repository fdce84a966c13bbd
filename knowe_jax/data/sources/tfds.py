"""Prepared TensorFlow Datasets, read without TensorFlow and without the network."""

import itertools
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from knowe_jax.config.schema import DataSettings
from knowe_jax.data.dataset import Dataset, Split
from knowe_jax.data.formats.tables import read_table
from knowe_jax.data.formats.tfds_records import explained, pieces, records, stored_split
from knowe_jax.data.inputs import Images, Pixels, StoredImages
from knowe_jax.data.photos.pictures.resizing import centre_square
from knowe_jax.errors import InputError, first_few, unknown
from knowe_jax.runtime.progress import Progress
from knowe_jax.storage.paths import user_path
from knowe_jax.taxonomy import Taxonomy

if TYPE_CHECKING:
    from tensorflow_datasets.core import DatasetBuilder
    from tensorflow_datasets.features import FeaturesDict


def load_tfds(settings: DataSettings) -> Dataset[Images]:
    """Read the dataset, into memory unless it streams. Parents come from a feature or a mapping."""
    builder = open_builder(settings)
    label_keys = [settings.fine_key] + (
        [] if settings.mapping or not settings.coarse_key else [settings.coarse_key]
    )
    features = builder.info.features
    for key in (settings.image_key, *label_keys):
        if key not in features.keys():  # noqa: SIM118
            raise InputError(
                f"{unknown('TFDS feature', key, features.keys())} Set data.image_key, "
                "data.fine_key and data.coarse_key, or data.mapping if it has no coarse label."
            )
    names = [_class_names(features, key) for key in label_keys]
    taxonomy = _read_mapping(Path(settings.mapping), names[0]) if settings.mapping else None
    splits = (settings.train_split, settings.test_split)
    _check_disjoint(builder, *splits)
    images, labels = zip(*(_read(builder, s, settings, label_keys) for s in splits), strict=True)
    if images[0].rows.shape[1:] != images[1].rows.shape[1:]:
        raise InputError("The two splits' images differ in size. Set data.image_size.")
    train, test = (Split(own, table[:, 0]) for own, table in zip(images, labels, strict=True))
    if taxonomy is None and not settings.coarse_key:
        return Dataset.flat(names[0], train, test)
    if taxonomy is None:
        fine, coarse = np.concatenate(labels).T
        taxonomy = Taxonomy.from_labels(names[1], names[0], coarse, fine)
    return Dataset(taxonomy, train, test)


def open_builder(settings: DataSettings) -> "DatasetBuilder":
    import tensorflow_datasets as tfds
    from tensorflow_datasets.core import read_only_builder

    folder = user_path(settings.path) if settings.path else None
    is_dataset = folder is not None and (folder / "dataset_info.json").exists()
    if not is_dataset and not settings.tfds_name:
        raise InputError(
            "Set data.tfds_name, or point --data at the folder that holds dataset_info.json."
        )
    try:
        if is_dataset:
            return tfds.builder_from_directory(folder)
        return read_only_builder.builder_from_files(settings.tfds_name, data_dir=folder)
    except Exception as error:  # TFDS raises many kinds.
        raise InputError(
            f"Cannot open the TFDS dataset {settings.tfds_name or folder}: "
            f"{str(error).splitlines()[0]} Prepare it with `tfds build`, and check --data."
        ) from error


def _class_names(features: "FeaturesDict", key: str) -> list[str]:
    names = getattr(features[key], "names", None)
    if not names:
        raise InputError(f"The TFDS feature {key!r} is not a ClassLabel. Choose one that is.")
    return list(names)


def _read_mapping(path: Path, fine: list[str]) -> Taxonomy:
    """Read a CSV of `coarse` and `fine`, where `fine` is a class's name or its index."""
    index = {str(number): number for number in range(len(fine))}
    index |= {name: number for number, name in enumerate(fine)}
    pairs = []
    for place, row in read_table(user_path(path), ("coarse", "fine")):
        if row["fine"] not in index:
            raise InputError(f"{path}, {place}: {unknown('fine class', row['fine'], fine)}")
        pairs.append((row["coarse"], index[row["fine"]]))
    parents, children = zip(*pairs, strict=True)
    if orphans := [repr(fine[number]) for number in sorted(set(range(len(fine))) - set(children))]:
        raise InputError(f"{path} gives no parent for {first_few(orphans)}. Add a line for each.")
    coarse, coarse_labels = np.unique(parents, return_inverse=True)
    return Taxonomy.from_labels(coarse.tolist(), fine, coarse_labels, np.array(children))


def _check_disjoint(builder: "DatasetBuilder", train: str, test: str) -> None:
    for a, b in itertools.product(pieces(builder, train), pieces(builder, test)):
        if a.filename == b.filename and a.skip < b.skip + b.take and b.skip < a.skip + a.take:
            raise InputError(
                f"The splits {train} and {test} share images, so queries could be support images. "
                "Use slices such as train[:80%] and train[80%:]."
            )


def _read(
    builder: "DatasetBuilder", split: str, settings: DataSettings, label_keys: list[str]
) -> tuple[Images, np.ndarray]:
    """Return the images, and their labels [n, len(label_keys)]."""
    if settings.stream:
        pictures, table = stored_split(builder, split, settings.image_key, label_keys)
        return StoredImages(pictures), _checked(table, split)
    images, labels = [], []
    total = builder.info.splits[split].num_examples
    with Progress(f"Reading {split}", total, "images") as progress:
        for example in _examples(builder, split):
            image = np.asarray(example[settings.image_key])
            if image.dtype != np.uint8 or image.ndim != 3 or image.shape[-1] not in (1, 3):
                raise InputError(f"{settings.image_key!r} is not an 8-bit grey or RGB image.")
            images.append(
                centre_square(image, settings.image_size) if settings.image_size else image
            )
            if images[-1].shape != images[0].shape:
                raise InputError("The images differ in size. Set data.image_size.")
            labels.append([example[key] for key in label_keys])
            progress.advance()
    table = _checked(np.array(labels, np.int32), split)
    return Pixels(np.stack(images)), table


def _checked(labels: np.ndarray, split: str) -> np.ndarray:
    if not len(labels) or labels.min() < 0:
        raise InputError(f"The split {split} is empty or has images without labels. Use another.")
    return labels


def _examples(builder: "DatasetBuilder", split: str) -> Iterator[dict[str, np.ndarray]]:
    with explained(builder, split):
        if getattr(builder.info.file_format, "value", "tfrecord") != "tfrecord":
            source = builder.as_data_source(split=split)
            yield from (source[row] for row in range(len(source)))
            return
        for piece in pieces(builder, split):
            for _, record in records(piece):
                yield builder.info.features.deserialize_example_np(record)
