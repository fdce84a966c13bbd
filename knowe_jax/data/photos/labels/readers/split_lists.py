"""Files that say only which photos are held out, such as `val.txt` and YOLO's `data.yaml`."""

import contextlib
from pathlib import Path

from knowe_jax.data.photos.labels.readers.reading import LabelReader
from knowe_jax.data.photos.labels.readers.yolo import YAML, numbering_in
from knowe_jax.data.photos.labels.splits import TEST, TRAINING, VALIDATION, split_in
from knowe_jax.errors import InputError

_BESIDE_A_SPLIT = {"autosplit", "split", "list", "files", "images", "set", "ids"}


def split_lists(reader: LabelReader, paths: list[Path], photos: list[Path]) -> dict[Path, str]:
    locator, found = reader.locator, dict[Path, str]()
    lists = [x for x in paths if x.suffix == ".txt" and {*split_in(x.stem)[1]} <= _BESIDE_A_SPLIT]
    for kind in (TRAINING, VALIDATION, TEST):  # `trainval` has both.
        for path in (x for x in lists if split_in(x.stem)[0] == kind):
            with contextlib.suppress(InputError):  # It may be any text.
                lines = filter(None, map(str.strip, locator.files.text(path).splitlines()))
                if listed := {*locator.locate(path, lines).values()}.intersection(photos):
                    found |= dict.fromkeys(listed, kind)
                    locator.files.account.use([path])
    for path in (x for x in paths if x.suffix in YAML):
        with contextlib.suppress(InputError):
            folders = own.folders if (own := numbering_in(path, locator.files)) else {}
            for name, kind in folders.items():
                inside = path.parent / name.lstrip("./")
                found |= {photo: kind for photo in photos if photo.is_relative_to(inside)}
    return found
