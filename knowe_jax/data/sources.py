"""The data sources, by name."""

import dataclasses
from collections.abc import Callable

import numpy as np

from knowe_jax.config import DataSettings
from knowe_jax.data.cifar100 import load_cifar100
from knowe_jax.data.dataset import Dataset, Split
from knowe_jax.data.embeddings import load_embeddings
from knowe_jax.data.fashion import load_fashion_sample
from knowe_jax.data.resizing import centre_square
from knowe_jax.data.tfds import load_tfds
from knowe_jax.errors import unknown

SOURCES: dict[str, Callable[[DataSettings], Dataset]] = {
    "cifar100": load_cifar100,
    "embeddings": load_embeddings,
    "fashion-sample": load_fashion_sample,
    "tfds": load_tfds,
}


def load_dataset(settings: DataSettings) -> Dataset:
    if settings.source not in SOURCES:
        raise unknown("data.source", settings.source, SOURCES)
    dataset = SOURCES[settings.source](settings).subset(settings)
    if not dataset.has_images or not settings.image_size:
        return dataset
    train, test = (_resized(split, settings.image_size) for split in (dataset.train, dataset.test))
    return dataclasses.replace(dataset, train=train, test=test)


def _resized(split: Split, size: int) -> Split:
    if split.inputs.shape[1:3] == (size, size):
        return split
    return Split(np.stack([centre_square(image, size) for image in split.inputs]), split.labels)
