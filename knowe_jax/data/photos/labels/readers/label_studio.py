"""The regions that Label Studio writes into a cell, in percent of the photo's sides."""

import json
from typing import Any

from knowe_jax.data.formats.records import selected
from knowe_jax.data.photos.labels.rows import Box


def regions_in(cell: str) -> list[tuple[list[list[str]], Box]]:
    """Return each region's paths of names, and its box. A brush or a point has no box.

    Without any box, the cell labels the whole photo.
    """
    if not cell.startswith("[{"):
        return []
    try:
        found = [([*selected(x)], _box(x)) for x in json.loads(cell)]
    except (ValueError, TypeError, KeyError, AttributeError, RecursionError):
        return []
    return [(names, box) for names, box in found if names and box]


def _box(region: dict[str, Any]) -> Box | None:
    # A turn is by an angle in pixels, so it needs the photo's shape.
    size = region.get("original_width") or 100, region.get("original_height") or 100
    across, down = size[0] / 100, size[1] / 100
    turn = region.get("rotation") or 0
    if "points" in region:
        box = Box.around((x * across, y * down) for x, y in region["points"])
    elif "radiusX" in region:
        centre = region["x"] * across, region["y"] * down
        box = Box.of_ellipse(*centre, region["radiusX"] * across, region["radiusY"] * down, turn)
    elif "height" in region:
        left, top = region["x"] * across, region["y"] * down
        box = Box(left, top, left + region["width"] * across, top + region["height"] * down)
        box = box.turned(turn, (left, top))
    else:
        return None
    box = box.on(*size).cut_to_photo()
    return Box(box[0] / size[0], box[1] / size[1], box[2] / size[0], box[3] / size[1], True)
