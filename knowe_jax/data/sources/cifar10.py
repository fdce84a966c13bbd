"""CIFAR-10 (Krizhevsky, 2009), from its official Python or binary files, or from TFDS."""

from dataclasses import replace

from knowe_jax.config.schema import DataSettings
from knowe_jax.data.dataset import Dataset, Split
from knowe_jax.data.formats.cifar import Cifar, FileNames
from knowe_jax.data.inputs import Images, Pixels
from knowe_jax.data.sources.download import download
from knowe_jax.data.sources.tfds import load_tfds
from knowe_jax.storage.paths import user_path

URL = "https://www.cs.toronto.edu/~kriz/cifar-10-binary.tar.gz"
SHA256 = "c4a38c50a1bc5f3a1c5537f2155ab9d68f9f25eb1ed8d9ddda3db29a59bca1dd"

_BATCHES = (*(f"data_batch_{number}" for number in range(1, 6)), "test_batch")
_FILES = Cifar(
    "CIFAR-10",
    python=FileNames("cifar-10-batches-py", _BATCHES, ("batches.meta",)),
    binary=FileNames(
        "cifar-10-batches-bin", tuple(f"{name}.bin" for name in _BATCHES), ("batches.meta.txt",)
    ),
    levels=("",),
)


def load_cifar10(settings: DataSettings) -> Dataset[Images]:
    """Read `settings.path`, or else download the dataset. Its classes have no parents."""
    root = user_path(settings.path)
    if settings.path and any(root.glob("cifar10/*/dataset_info.json")):
        settings = replace(settings, tfds_name=settings.tfds_name or "cifar10")
    if settings.tfds_name or (settings.path and (root / "dataset_info.json").exists()):
        # The encoder resizes as it goes, which spares holding 60,000 enlarged images.
        return load_tfds(replace(settings, coarse_key="", image_size=0))
    path = _FILES.locate(settings.path) if settings.path else download(URL, SHA256)
    train, test, (names,) = _FILES.read(path)
    return Dataset.flat(names, *(Split(Pixels(x), labels[:, 0]) for x, labels in (train, test)))
