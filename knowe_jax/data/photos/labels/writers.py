"""Labels in the formats of other tools."""

import collections
import itertools
import json
from collections.abc import Iterable, Sequence
from pathlib import PurePath
from typing import NamedTuple
from urllib.parse import quote
from xml.sax.saxutils import quoteattr

from knowe_jax.errors import InputError
from knowe_jax.storage.files import Json
from knowe_jax.taxonomy import Label


class LabelledObject(NamedTuple):
    """`more` has further keys of COCO's, such as its `score`."""

    box: Sequence[int]
    label: Label
    more: Json | None = None


class Labelled(NamedTuple):
    """A photo's name, its upright size, its objects, and any further keys of COCO's."""

    name: str
    size: tuple[int, int]
    objects: Sequence[LabelledObject]
    more: Json | None = None


def coco(photos: Sequence[Labelled], classes: Sequence[Label], truth: Json | None = None) -> Json:
    """Photos and classes that another document, the `truth`, has too keep their ids there."""
    truth = truth or {"images": [], "categories": []}
    by_name = {str(x["name"]): x["id"] for x in truth["categories"]}
    ids = _ids([by_name.get(str(x), by_name.get(x[-1])) for x in classes], by_name.values())
    numbers = dict(zip(classes, ids, strict=True))
    by_file = {PurePath(x["file_name"]).as_posix(): x["id"] for x in truth["images"]}
    known = [by_file.get(x.name, by_file.get(PurePath(x.name).name)) for x in photos]
    images, annotations = list[Json](), list[Json]()
    for number, (name, size, objects, more) in zip(
        _ids(known, by_file.values()), photos, strict=True
    ):
        about = {"id": number, "file_name": name, "width": size[0], "height": size[1]}
        images.append(about | (more or {}))
        for (left, top, right, bottom), label, extra in objects:
            own = {"id": len(annotations) + 1, "image_id": number, "category_id": numbers[label]}
            box, area = [left, top, right - left, bottom - top], (right - left) * (bottom - top)
            annotations.append(own | {"bbox": box, "area": area, "iscrowd": 0} | (extra or {}))
    categories = [{"id": number, "name": str(label)} for label, number in numbers.items()]
    return {"info": {}, "images": images, "annotations": annotations, "categories": categories}


def _ids(known: Sequence[object], taken: Iterable[object]) -> list[object]:
    """Keep each id that is known and has one claimant, and number the rest after all others."""
    free = itertools.count(1 + max((x for x in taken if isinstance(x, int)), default=0))
    claims = collections.Counter(known)
    return [x if x is not None and claims[x] == 1 else next(free) for x in known]


def yolo(photos: Sequence[Labelled], classes: Sequence[Label]) -> dict[str, str]:
    """Return the texts by their paths. The photos belong in a folder `images` beside them."""
    numbers = {label: number for number, label in enumerate(classes)}
    names = json.dumps([*map(str, classes)], ensure_ascii=False)  # JSON is YAML too.
    files = {"data.yaml": f"train: images\nval: images\nnc: {len(classes)}\nnames: {names}\n"}
    for name, (width, height), objects, _ in photos:
        stem = PurePath(name.replace("\\", "/")).stem
        if (path := f"labels/{stem}.txt") in files:
            raise InputError(
                f"Two photos are called {stem}, and YOLO needs one name each. Use COCO."
            )
        files[path] = "".join(
            f"{numbers[label]} {(left + right) / 2 / width:.6f} {(top + bottom) / 2 / height:.6f} "
            f"{(right - left) / width:.6f} {(bottom - top) / height:.6f}\n"
            for (left, top, right, bottom), label, _ in objects
        )
    return files


def label_studio(photos: Sequence[Labelled], classes: Sequence[Label]) -> dict[str, str]:
    """Return the tasks and the project's labelling interface, by their paths."""
    tasks = []
    for name, (width, height), objects, _ in photos:
        results = list[Json]()
        for (left, top, right, bottom), label, more in objects:
            value: Json = {"x": 100 * left / width, "y": 100 * top / height, "rotation": 0}
            value |= {
                "width": 100 * (right - left) / width,
                "height": 100 * (bottom - top) / height,
            }
            about = {"id": f"box{len(results)}", "original_width": width, "original_height": height}
            own = _result("rectanglelabels", label, value) | about
            results.append(own | {"score": (more or {}).get("score", 1)})
        tasks.append(_task(name, results))
    return _project(tasks, "RectangleLabels", "Label", classes)


def label_studio_choices(
    photos: Sequence[tuple[str, Label | None, float]], classes: Sequence[Label]
) -> dict[str, str]:
    """The same for whole photos, each with its name, any class, and its confidence."""
    tasks = [
        _task(name, [_result("choices", label, {}) | {"score": score}] if label else [])
        for name, label, score in photos
    ]
    return _project(tasks, "Choices", "Choice", classes)


def _result(kind: str, label: Label, value: Json) -> Json:
    value = value | {kind: [str(label)]}
    return {"from_name": "label", "to_name": "image", "type": kind, "value": value}


def _task(name: str, results: list[Json]) -> Json:
    """Label Studio can sort the tasks by their scores, the most doubtful first."""
    score = min((x["score"] for x in results), default=0)
    prediction = {"model_version": "knowe", "score": score, "result": results}
    image = "/data/local-files/?d=images/" + quote(name, errors="surrogateescape")
    return {"data": {"image": image}, "predictions": [prediction]}


def _project(tasks: list[Json], control: str, tag: str, classes: Sequence[Label]) -> dict[str, str]:
    lines = ["<View>", '  <Image name="image" value="$image"/>']
    lines.append(f'  <{control} name="label" toName="image">')
    lines += [f"    <{tag} value={quoteattr(str(x))}/>" for x in classes]
    interface = "\n".join([*lines, f"  </{control}>", "</View>", ""])
    return {"tasks.json": json.dumps(tasks), "interface.xml": interface}
