"""CIFAR-100 (Krizhevsky, 2009), from its official Python or binary files."""

import numpy as np

from knowe_jax.config.schema import DataSettings
from knowe_jax.data.dataset import Dataset, Split
from knowe_jax.data.formats.cifar import Cifar, FileNames
from knowe_jax.data.inputs import Pixels
from knowe_jax.data.sources.download import download
from knowe_jax.taxonomy import Taxonomy

URL = "https://www.cs.toronto.edu/~kriz/cifar-100-binary.tar.gz"
SHA256 = "58a81ae192c23a4be8b1804d68e518ed807d710a4eb253b1f2a199162a40d8ec"

_FILES = Cifar(
    "CIFAR-100",
    python=FileNames("cifar-100-python", ("train", "test"), ("meta",)),
    binary=FileNames(
        "cifar-100-binary",
        ("train.bin", "test.bin"),
        ("coarse_label_names.txt", "fine_label_names.txt"),
    ),
    levels=("coarse_", "fine_"),
)


def load_cifar100(settings: DataSettings) -> Dataset[Pixels]:
    """Read `settings.path`, a folder or an archive, or else download the dataset."""
    path = _FILES.locate(settings.path) if settings.path else download(URL, SHA256)
    train, test, (coarse, fine) = _FILES.read(path)
    taxonomy = Taxonomy.from_labels(coarse, fine, *np.concatenate([train[1], test[1]]).T)
    splits = [Split(Pixels(images), labels[:, 1]) for images, labels in (train, test)]
    return Dataset(taxonomy, splits[0], splits[1])
