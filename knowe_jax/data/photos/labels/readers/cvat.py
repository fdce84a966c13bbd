"""CVAT for images 1.1: `<annotations>`, with an `<image>` for each photo."""

from collections.abc import Iterator
from pathlib import Path
from xml.etree.ElementTree import Element

from knowe_jax.data.photos.labels.locating import Locator
from knowe_jax.data.photos.labels.rows import Box, Row
from knowe_jax.data.photos.labels.splits import split_in
from knowe_jax.errors import InputError
from knowe_jax.taxonomy import Label, typed_path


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
            box = (own := _box(shape)) and own.on(image.get("width"), image.get("height"))
            yield Row(found[name], label, path, place, split, box)


def _box(shape: Element) -> Box | None:
    """The box around a shape, before any `rotation`. A tag has none."""

    def numbers(*names: str) -> list[float]:
        return [float(shape.attrib[name]) for name in names]

    if "points" in shape.attrib:
        return Box.around(point.split(",") for point in shape.attrib["points"].split(";"))
    match shape.tag:
        case "box":
            return Box.of(numbers("xtl", "ytl", "xbr", "ybr"))
        case "ellipse":
            x, y, x_radius, y_radius = numbers("cx", "cy", "rx", "ry")
            return Box.centred(x, y, 2 * x_radius, 2 * y_radius, False)
        case "mask":
            left, top, width, height = numbers("left", "top", "width", "height")
            return Box(left, top, left + width, top + height)
    return None
