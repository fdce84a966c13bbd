"""The regions that Label Studio writes into a row's cells, in percent of the photo's sides."""

import json
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

from knowe_jax.data.formats.records import selected
from knowe_jax.data.photos.labels.rows import Box


class Region(NamedTuple):
    """Its paths of names, and its box or else why it is skipped."""

    names: list[list[str]]
    box: Box | None
    skipped: str = ""


def regions_in(cells: Iterable[str]) -> list[Region]:
    """Each control has a cell. Without any box there are none, and the whole photo is labelled."""
    found = [x for cell in cells if cell.startswith("[{") for x in _regions(cell)]
    labelled = {x.box for x, is_choice in found if not is_choice}
    regions = [
        Region([], None, "attributes of regions") if is_choice and x.box in labelled else x
        for x, is_choice in found
    ]
    return regions if any(x.box for x in regions) else []


def _regions(cell: str) -> Iterator[tuple[Region, bool]]:
    """Yield each with whether it is named by a choice, and not by a label."""
    try:
        found = [([*selected(x)], _box(x), x) for x in json.loads(cell)]
    except (ValueError, TypeError, KeyError, AttributeError, RecursionError):
        return
    for names, box, own in found:
        if names and (box or "x" in own or "rle" in own):
            skipped = "" if box else "brushes" if "rle" in own else "points"
            yield Region(names, box, skipped), "choices" in own or "taxonomy" in own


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
    return Box(box[0] / size[0], box[1] / size[1], box[2] / size[0], box[3] / size[1], True, size)
