"""LabelMe's JSON: a file for each photo, with its `shapes` and its `flags`."""

import math
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from knowe_jax.data.photos.boxes import Box
from knowe_jax.data.photos.labels.locating import Locator
from knowe_jax.data.photos.labels.rows import NO_AREA, TO_IGNORE, Row
from knowe_jax.taxonomy import Label, typed_path

_WITHOUT_AREA = {"point", "points", "line", "linestrip"}


def read_labelme(path: Path, document: dict[str, Any], locator: Locator) -> Iterator[Row]:
    photo = locator.of_sidecar(path, document["imagePath"])
    yield Row(photo, Label(), path)
    for name, is_set in (document.get("flags") or {}).items():
        if is_set and name != "__ignore__":
            yield Row(photo, typed_path(name, path), path)
    for number, shape in enumerate(document["shapes"], 1):
        name, points, kind = shape["label"], shape["points"], shape.get("shape_type")
        row = Row(photo, typed_path(name, path), path, f"shape {number}")
        if name in ("__ignore__", "_background_"):
            yield row._replace(label=Label(), skipped=TO_IGNORE)
        elif kind in _WITHOUT_AREA or not points:
            yield row._replace(skipped=NO_AREA)
        else:
            box = Box.around(points)
            if kind == "circle":  # Its centre, and a point on its edge.
                (x, y), side = points[0], 2 * math.dist(*points)
                box = Box.centred(x, y, side, side)
            size = document.get("imageWidth"), document.get("imageHeight")
            box = box.on(*size)._replace(is_difficult=shape.get("difficult") is True)
            yield row._replace(box=box, group=shape.get("group_id"))
