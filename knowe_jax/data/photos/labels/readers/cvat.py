"""CVAT for images 1.1: `<annotations>`, with an `<image>` for each photo."""

from collections.abc import Iterator
from pathlib import Path
from xml.etree.ElementTree import Element

from knowe_jax.data.photos.labels.locating import Locator
from knowe_jax.data.photos.labels.rows import Box, Row
from knowe_jax.data.photos.labels.splits import split_in
from knowe_jax.errors import InputError
from knowe_jax.taxonomy import Label, typed_path

_WITHOUT_AREA = {"points": "points", "skeleton": "points", "polyline": "lines"}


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
        yield Row(found[name], Label(), path, place, split)
        for shape in image.findall("*[@label]"):
            label = typed_path(shape.attrib["label"], path)
            skipped = _WITHOUT_AREA.get(shape.tag, "")
            box = None if skipped else _box(shape, image.get("width"), image.get("height"))
            yield Row(found[name], label, path, place, split, box, skipped=skipped)


def _box(shape: Element, *size: str | None) -> Box | None:
    """The box around a shape. A tag has none."""

    def numbers(*names: str) -> list[float]:
        return [float(shape.attrib[name]) for name in names]

    turn = float(shape.get("rotation") or 0)
    if "points" in shape.attrib:
        return Box.around(x.split(",") for x in shape.attrib["points"].split(";")).on(*size)
    match shape.tag:
        case "cuboid":
            names = [x[1:] for x in shape.attrib if x.startswith("x")]
            return Box.around(numbers(f"x{x}", f"y{x}") for x in names).on(*size)
        case "box":
            return Box.of(numbers("xtl", "ytl", "xbr", "ybr")).on(*size).turned(turn)
        case "ellipse":
            x, y, across, down = numbers("cx", "cy", "rx", "ry")
            return Box.of_ellipse(x, y, across, down, turn).on(*size)
        case "mask":
            left, top, width, height = numbers("left", "top", "width", "height")
            return Box(left, top, left + width, top + height).on(*size)
    return None
