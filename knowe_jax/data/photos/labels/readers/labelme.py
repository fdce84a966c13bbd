"""LabelMe's JSON: a file for each photo, with its `shapes` and its `flags`."""

import collections
import math
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from knowe_jax.data.photos.labels.locating import Locator
from knowe_jax.data.photos.labels.rows import Box, Row
from knowe_jax.taxonomy import Label, typed_path

_WITHOUT_AREA = {"point": "points", "points": "points", "line": "lines", "linestrip": "lines"}


def read_labelme(path: Path, document: dict[str, Any], locator: Locator) -> Iterator[Row]:
    written = document["imagePath"]
    photo = locator.described_by(path) or locator.locate(path, [written])[written]
    yield Row(photo, Label(), path)
    for name, is_set in (document.get("flags") or {}).items():
        if is_set and name != "__ignore__":
            yield Row(photo, typed_path(name, path), path)
    objects = collections.defaultdict[object, list[Row]](list)
    for number, shape in enumerate(document["shapes"], 1):
        name, points, kind = shape["label"], shape["points"], shape.get("shape_type")
        row = Row(photo, typed_path(name, path), path, f"shape {number}")
        if name in ("__ignore__", "_background_"):
            yield row._replace(label=Label(), skipped="regions to ignore")
        elif kind in _WITHOUT_AREA:
            yield row._replace(skipped=_WITHOUT_AREA[kind])
        else:
            box = Box.around(points)
            if kind == "circle":  # Its centre, and a point on its edge.
                (x, y), side = points[0], 2 * math.dist(*points)
                box = Box.centred(x, y, side, side, False)
            group = shape.get("group_id")
            objects[number if group is None else (name, group)].append(row._replace(box=box))
    for parts in objects.values():
        box = Box.around(corner for x in parts if x.box for corner in (x.box[:2], x.box[2:4]))
        yield parts[0]._replace(box=box.on(document.get("imageWidth"), document.get("imageHeight")))
