"""COCO's JSON: lists of `images`, `categories` and `annotations`, joined by their ids."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from knowe_jax.data.photos.labels.answers import is_coco_guess
from knowe_jax.data.photos.labels.locating import Locator
from knowe_jax.data.photos.labels.rows import Box, Row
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
    # A panoptic file has a photo's objects inside one annotation. Captions have no category.
    objects = [
        (str(annotation["image_id"]), own)
        for annotation in document.get("annotations", ())
        for own in annotation.get("segments_info", [annotation])
        if "category_id" in own
    ]
    labels = _labels(path, document.get("categories", []))
    categories = {str(x["id"]): str(x["name"]) for x in document.get("categories", [])}
    for image, own in objects:
        box = None
        if own.get("bbox"):
            left, top, width, height = map(float, own["bbox"][:4])
            box = Box(left, top, left + width, top + height).on(*sizes[image])
            if isinstance(extra := own.get("attributes"), dict):  # CVAT's.
                box = box.turned(float(extra.get("rotation") or 0))
        label = labels[str(own["category_id"])]
        place = f"annotation {own['id']}" if box and "id" in own else f"image {image}"
        row = Row(found[names[image]], label, path, place, box=box, seconds=times.get(image))
        # A crowd's box holds many objects. But CVAT, known by its attributes, calls every mask one.
        if box and own.get("iscrowd") and "occluded" not in (own.get("attributes") or ()):
            yield row._replace(label=Label(), skipped="crowds")
        else:
            yield row._replace(is_guess=is_coco_guess(own, categories[str(own["category_id"])]))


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
