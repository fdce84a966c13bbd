"""Files that say only which photos are held out, such as `val.txt` and YOLO's `data.yaml`."""

import contextlib
from pathlib import Path

from knowe_jax.data.photos.labels.readers.lists import LABELS_PATH
from knowe_jax.data.photos.labels.readers.reading import LabelReader
from knowe_jax.data.photos.labels.readers.yolo import YAML, numbering_in
from knowe_jax.data.photos.labels.splits import TEST, TRAINING, VALIDATION, split_in
from knowe_jax.errors import InputError

_BESIDE_A_SPLIT = {"autosplit", "split", "list", "files", "images", "set", "ids"}


def split_lists(reader: LabelReader, paths: list[Path], photos: list[Path]) -> dict[Path, str]:
    locator, found = reader.locator, dict[Path, str]()
    named = (x for x in paths if x.suffix == ".txt" and {*split_in(x.stem)[1]} <= _BESIDE_A_SPLIT)
    kinds = (TRAINING, VALIDATION, TEST)  # The later counts, since `trainval` has both.
    lists = [(x, kind) for x in named if (kind := split_in(x.stem)[0])]
    lists.sort(key=lambda x: kinds.index(x[1]))
    for path in (x for x in paths if x.suffix in YAML):
        with contextlib.suppress(InputError):
            folders = own.folders if (own := numbering_in(path, locator.files)) else {}
            lists += [(path.parent / name.lstrip("./"), kind) for name, kind in folders.items()]
    for path, kind in lists:
        listed = {photo for photo in photos if path.suffix != ".txt" and photo.is_relative_to(path)}
        with contextlib.suppress(InputError):  # It may be any text.
            text = locator.files.text(path) if locator.files.is_file(path) else ""
            lines = filter(None, (LABELS_PATH.sub("", x.strip()) for x in text.splitlines()))
            listed |= {*locator.locate(path, lines).values()}.intersection(photos)
        found |= dict.fromkeys(listed, kind)
        locator.files.account.use([path] if listed else ())
    return found
