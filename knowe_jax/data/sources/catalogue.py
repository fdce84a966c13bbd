"""The data sources, by name."""

from collections.abc import Callable

from knowe_jax.config.schema import DataSettings
from knowe_jax.data.dataset import Dataset
from knowe_jax.data.inputs import Inputs
from knowe_jax.data.sources.breeds import BENCHMARKS, breeds_classes, load_breeds
from knowe_jax.data.sources.cifar10 import load_cifar10
from knowe_jax.data.sources.cifar100 import load_cifar100
from knowe_jax.data.sources.core50 import load_core50
from knowe_jax.data.sources.embeddings import load_embeddings
from knowe_jax.data.sources.fashion import load_fashion_sample
from knowe_jax.data.sources.photo_folders import load_photo_folders
from knowe_jax.data.sources.tfds import load_tfds
from knowe_jax.data.sources.tiered_imagenet import load_tiered_imagenet
from knowe_jax.errors import unknown

SOURCES: dict[str, Callable[[DataSettings], Dataset[Inputs]]] = {
    "cifar10": load_cifar10,
    "cifar100": load_cifar100,
    "core50": load_core50,
    "embeddings": load_embeddings,
    "fashion-sample": load_fashion_sample,
    "photos": load_photo_folders,
    "tfds": load_tfds,
    "tiered-imagenet": load_tiered_imagenet,
    **dict.fromkeys(BENCHMARKS, load_breeds),
}


def load_dataset(settings: DataSettings) -> Dataset[Inputs]:
    if settings.source not in SOURCES:
        raise unknown("data.source", settings.source, SOURCES)
    return SOURCES[settings.source](settings).subset(settings)


def list_classes(settings: DataSettings) -> list[tuple[str, str, str]]:
    """Return each fine class's parent, name and id: its WordNet id, or else its index."""
    if settings.source in BENCHMARKS:
        taxonomy, ids = breeds_classes(settings.source)
    else:
        taxonomy = load_dataset(settings).taxonomy
        ids = [str(index) for index in range(len(taxonomy.fine))]
    parents = (taxonomy.coarse[parent] for parent in taxonomy.parents)
    return list(zip(parents, taxonomy.fine, ids, strict=True))
