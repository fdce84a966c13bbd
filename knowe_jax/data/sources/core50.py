"""CORe50 (Lomonaco and Maltoni, 2017): 50 objects of ten categories, each filmed eleven times."""

import itertools
from pathlib import Path

import numpy as np

from knowe_jax.config.schema import DataSettings
from knowe_jax.data.dataset import Dataset, Split
from knowe_jax.data.inputs import StoredImages
from knowe_jax.data.photos.stored import images_in
from knowe_jax.errors import InputError, first_few
from knowe_jax.storage.paths import user_path
from knowe_jax.taxonomy import Taxonomy

TEST_RECORDINGS = (3, 7, 10)

_FOLDER = "core50_128x128"
_RECORDINGS, _OBJECTS = range(1, 12), range(1, 51)
_CATEGORIES = (
    "plug adapter",
    "mobile phone",
    "scissors",
    "light bulb",
    "can",
    "glasses",
    "ball",
    "marker",
    "cup",
    "remote control",
)


def load_core50(settings: DataSettings) -> Dataset[StoredImages]:
    """Objects are the fine classes, categories their parents, and recordings the conditions."""
    remedy = f"Point --data at the unpacked {_FOLDER}, which holds s1/o1/*.png to s11/o50/*.png."
    root = user_path(settings.path)
    if not settings.path or not root.is_dir():
        cause = (
            f"There is no folder {root}" if settings.path else "CORe50 is not downloaded for you"
        )
        raise InputError(f"{cause}. {remedy}")
    root = root / _FOLDER if (root / _FOLDER).is_dir() else root
    places = list(itertools.product(_RECORDINGS, _OBJECTS))
    files = {(s, o): images_in(root / f"s{s}" / f"o{o}") for s, o in places}
    if missing := [Path(f"s{s}", f"o{o}") for s, o in places if not files[s, o]]:
        raise InputError(f"{root} has no images in {first_few(missing)}. {remedy}")

    def split(is_test: bool) -> Split[StoredImages]:
        own = [place for place in places if (place[0] in TEST_RECORDINGS) == is_test]
        counts = [len(files[place]) for place in own]
        recordings, objects = np.repeat(np.array(own, np.int32), counts, axis=0).T
        images = np.array([image for place in own for image in files[place]], object)
        return Split(StoredImages(images), objects - 1, recordings)

    parents = tuple((number - 1) // 5 for number in _OBJECTS)
    taxonomy = Taxonomy(_CATEGORIES, tuple(f"o{number}" for number in _OBJECTS), parents)
    return Dataset(taxonomy, split(is_test=False), split(is_test=True))
