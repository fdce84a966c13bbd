"""LabelMe's JSON: a file for each photo, with its `shapes` and its `flags`."""

import math
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from knowe_jax.data.photos.labels.locating import Locator
from knowe_jax.data.photos.labels.rows import Box, Row
from knowe_jax.taxonomy import Label, typed_path


def read_labelme(path: Path, document: dict[str, Any], locator: Locator) -> Iterator[Row]:
    written = document["imagePath"]
    photo = locator.described_by(path) or locator.locate(path, [written])[written]
    yield Row(photo, Label(), path)
    for name, is_set in (document.get("flags") or {}).items():
        if is_set and name != "__ignore__":
            yield Row(photo, typed_path(name, path), path)
    for number, shape in enumerate(document["shapes"], 1):
        box = Box.around(points := shape["points"])
        if shape.get("shape_type") == "circle":  # Its centre, and a point on its edge.
            (x, y), side = points[0], 2 * math.dist(*points)
            box = Box.centred(x, y, side, side, False)
        box = box.on(document.get("imageWidth"), document.get("imageHeight"))
        yield Row(photo, typed_path(shape["label"], path), path, f"shape {number}", box=box)
