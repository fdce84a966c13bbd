"""The sample of Fashion-MNIST that ships with the package. `fashion_sample/` has its credit."""

from pathlib import Path

import numpy as np

from knowe_jax.config.schema import DataSettings
from knowe_jax.data.dataset import Dataset, Split
from knowe_jax.data.inputs import Pixels
from knowe_jax.errors import InputError
from knowe_jax.taxonomy import Taxonomy

SAMPLE = Path(__file__).parent / "fashion_sample" / "sample.npz"

# In the dataset's label order. The grouping is this project's own.
_PARENTS = {
    "t-shirt": "top",
    "trouser": "full-length",
    "pullover": "top",
    "dress": "full-length",
    "coat": "top",
    "sandal": "shoe",
    "shirt": "top",
    "sneaker": "shoe",
    "bag": "accessory",
    "ankle boot": "shoe",
}


def load_fashion_sample(settings: DataSettings) -> Dataset[Pixels]:
    if settings.path:
        raise InputError(
            "The example has its own data and takes no --data. Name the config that reads yours, "
            "as in `knowe run cifar100-cpu --data PATH` or `knowe run embeddings --data FILE.npz`."
        )
    coarse = tuple(dict.fromkeys(_PARENTS.values()))
    taxonomy = Taxonomy(coarse, tuple(_PARENTS), tuple(map(coarse.index, _PARENTS.values())))
    with np.load(SAMPLE) as sample:
        train, test = (
            Split(
                Pixels(sample[f"{split}_images"][..., None]),
                sample[f"{split}_labels"].astype(np.int32),
            )
            for split in ("train", "test")
        )
    return Dataset(taxonomy, train, test)
