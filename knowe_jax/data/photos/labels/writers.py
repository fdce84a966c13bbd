"""Boxes in the formats of other tools."""

import json
from collections.abc import Sequence
from pathlib import PurePath
from typing import NamedTuple

from knowe_jax.errors import InputError
from knowe_jax.storage.files import Json
from knowe_jax.taxonomy import Label


class Labelled(NamedTuple):
    """A photo's name, its upright size, and the corners and class of each of its objects."""

    name: str
    size: tuple[int, int]
    objects: Sequence[tuple[Sequence[int], Label]]


def coco(photos: Sequence[Labelled], classes: Sequence[Label]) -> Json:
    numbers = {label: number for number, label in enumerate(classes, 1)}
    images, annotations = list[Json](), list[Json]()
    for name, (width, height), objects in photos:
        images.append({"id": len(images) + 1, "file_name": name, "width": width, "height": height})
        for (left, top, right, bottom), label in objects:
            own = {"id": len(annotations) + 1, "image_id": len(images), "iscrowd": 0}
            box, area = [left, top, right - left, bottom - top], (right - left) * (bottom - top)
            annotations.append(own | {"category_id": numbers[label], "bbox": box, "area": area})
    categories = [{"id": number, "name": str(label)} for label, number in numbers.items()]
    return {"info": {}, "images": images, "annotations": annotations, "categories": categories}


def yolo(photos: Sequence[Labelled], classes: Sequence[Label]) -> dict[str, str]:
    """Return the texts by their paths. The photos belong in a folder `images` beside them."""
    numbers = {label: number for number, label in enumerate(classes)}
    names = json.dumps([*map(str, classes)], ensure_ascii=False)  # JSON is YAML too.
    files = {"data.yaml": f"train: images\nval: images\nnc: {len(classes)}\nnames: {names}\n"}
    for name, (width, height), objects in photos:
        stem = PurePath(name.replace("\\", "/")).stem
        if (path := f"labels/{stem}.txt") in files:
            raise InputError(
                f"Two photos are called {stem}, and YOLO needs one name each. Use COCO."
            )
        files[path] = "".join(
            f"{numbers[label]} {(left + right) / 2 / width:.6f} {(top + bottom) / 2 / height:.6f} "
            f"{(right - left) / width:.6f} {(bottom - top) / height:.6f}\n"
            for (left, top, right, bottom), label in objects
        )
    return files
