"""COCO's JSON: lists of `images`, `categories` and `annotations`, joined by their ids."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from knowe_jax.data.photos.boxes import Box
from knowe_jax.data.photos.labels.answers import GUESS, is_coco_guess
from knowe_jax.data.photos.labels.locating import Locator
from knowe_jax.data.photos.labels.rows import TO_IGNORE, UNKNOWN_SHAPE, Row
from knowe_jax.taxonomy import Label, typed_path


def read_coco(path: Path, document: dict[str, Any], locator: Locator) -> Iterator[Row]:
    # `find` adds each photo's path from the working folder, for a file that is saved there.
    names = {
        str(x["id"]): own
        if (own := x.get("path")) and locator.files.is_file(path.parent / own)
        else x["file_name"]
        for x in document["images"]
    }
    sizes = {str(x["id"]): (x.get("width"), x.get("height")) for x in document["images"]}
    times = {str(x["id"]): float(x["seconds"]) for x in document["images"] if "seconds" in x}
    found = locator.locate(path, names.values())
    yield from (Row(photo, Label(), path) for photo in found.values())
    labels = _labels(path, document.get("categories", []))
    categories = {str(x["id"]): str(x["name"]) for x in document.get("categories", [])}
    annotations = document.get("annotations", ())
    # A crowd is many objects. But Datumaro, and CVAT with its attributes, call every mask one.
    has_crowds = not all(x.get("iscrowd") and x.get("segmentation") for x in annotations)
    for annotation in annotations:
        image = str(annotation["image_id"])
        # A panoptic file has a photo's objects inside one annotation.
        for own in annotation.get("segments_info", [annotation]):
            box, category = _box(own), str(own.get("category_id"))
            place = f"annotation {own['id']}" if box and "id" in own else f"image {image}"
            box = box and box.on(*sizes[image])
            row = Row(found[names[image]], Label(), path, place, None, box, times.get(image))
            if "category_id" not in own:  # A caption.
                yield row
            elif (
                has_crowds
                and own.get("iscrowd")
                and "occluded" not in (own.get("attributes") or ())
            ) or own.get("ignore"):
                yield row._replace(skipped=TO_IGNORE)
            elif is_coco_guess(own, categories[category]):
                yield row._replace(skipped=GUESS)
            else:
                has_shape = not box and any(map(own.get, ("bbox", "keypoints", "segmentation")))
                yield row._replace(
                    label=labels[category], skipped=UNKNOWN_SHAPE if has_shape else None
                )


def _box(annotation: dict[str, Any]) -> Box | None:
    match annotation:
        case {"bbox": [_, *_] as sides} if any(sides):
            left, top, width, height = map(float, sides[:4])
            extra = annotation.get("attributes")  # CVAT's.
            turn = extra.get("rotation") if isinstance(extra, dict) else 0
            return Box(left, top, left + width, top + height).turned(float(turn or 0))
        case {"segmentation": [[_, *_], *_] as parts}:
            return Box.around(xy for x in parts for xy in zip(x[::2], x[1::2], strict=True))
    return None


def _labels(path: Path, categories: list[dict[str, Any]]) -> dict[str, Label]:
    """A supercategory that all share is no parent: Roboflow puts its project's name there."""
    parents = [str(x.get("supercategory") or "none") for x in categories]
    own = {
        x
        for x, y in zip(parents, categories, strict=True)
        if y["name"] not in parents or x == y["name"]
    }
    labels = {}
    for category, parent in zip(categories, parents, strict=True):
        name = str(category["name"])
        is_parent = parent not in ("none", name) and len(own) > 1
        above = typed_path(parent, path) if is_parent else ()
        labels[str(category["id"])] = Label(*above, *typed_path(name, path))
    return labels
