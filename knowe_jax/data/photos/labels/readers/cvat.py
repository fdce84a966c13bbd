"""CVAT for images 1.1: `<annotations>`, with an `<image>` for each photo."""

import itertools
from collections.abc import Iterator
from pathlib import Path
from xml.etree.ElementTree import Element

from knowe_jax.data.photos.boxes import Box
from knowe_jax.data.photos.labels.locating import Locator
from knowe_jax.data.photos.labels.rows import NO_AREA, UNKNOWN_SHAPE, Row
from knowe_jax.data.photos.labels.splits import split_in
from knowe_jax.errors import InputError
from knowe_jax.taxonomy import Label, typed_path

_WITHOUT_AREA = {"points", "skeleton", "polyline"}


def read_cvat(path: Path, document: Element, locator: Locator) -> Iterator[Row]:
    if document.find("track") is not None:
        raise InputError(f"{path} is CVAT for video. Export the task as 'CVAT for images'.")
    images = {}
    for image in document.findall("image"):
        # A project's export has a folder for each subset, which the names leave out.
        name = f"images/{image.get('subset', '.')}/{image.attrib['name']}"
        images[image] = name if locator.files.is_file(path.parent / name) else image.attrib["name"]
    found = locator.locate(path, images.values())
    for image, name in images.items():
        place, split = f"image {image.get('id', name)}", split_in(image.get("subset", ""))[0]
        yield Row(found[name], Label(), path, split=split)
        for number, shape in enumerate(image.findall("*[@label]"), 1):
            label, box = typed_path(shape.attrib["label"], path), _box(shape)
            skipped = NO_AREA if shape.tag in _WITHOUT_AREA else UNKNOWN_SHAPE
            own = place if shape.tag == "tag" else f"shape {number} in {place}"
            yield Row(found[name], label, path, own, split)._replace(
                box=box and box.on(image.get("width"), image.get("height")),
                group=int(shape.get("group_id") or 0) or None,
                skipped=None if box or shape.tag == "tag" else skipped,
            )


def _box(shape: Element) -> Box | None:
    def numbers(*names: str) -> list[float]:
        return [float(shape.attrib[name]) for name in names]

    turn = float(shape.get("rotation") or 0)
    match shape.tag:
        case "polygon":
            return Box.around(x.split(",") for x in shape.attrib["points"].split(";"))
        case "cuboid":
            names = [x[1:] for x in shape.attrib if x.startswith("x")]
            return Box.around(numbers(f"x{x}", f"y{x}") for x in names)
        case "box":
            return Box.of(numbers("xtl", "ytl", "xbr", "ybr")).turned(turn)
        case "ellipse":
            x, y, across, down = numbers("cx", "cy", "rx", "ry")
            return Box.of_ellipse(x, y, across, down, turn)
        case "mask":
            left, top, width, height = map(int, numbers("left", "top", "width", "height"))
            # Unpainted and painted pixels take turns.
            ends = [
                *itertools.accumulate(map(int, shape.get("rle", f"0,{width * height}").split(",")))
            ]
            runs = ((x, y - 1) for x, y in zip(ends[::2], ends[1::2], strict=False) if y > x)
            return Box.around_runs(runs, width, left, top)
    return None
