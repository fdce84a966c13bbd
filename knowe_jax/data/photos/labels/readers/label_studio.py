"""The regions that Label Studio writes into a row's cells, in percent of the photo's sides."""

import io
import json
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

from knowe_jax.data.formats.records import selected
from knowe_jax.data.photos.account import Reason
from knowe_jax.data.photos.boxes import Box
from knowe_jax.data.photos.labels.rows import NO_AREA, UNKNOWN_SHAPE

ATTRIBUTES = Reason("attributes of regions and their photos")
_OF_SHAPES = {"x", "points", "rle", "vertices", "imageDataURL"}


class Region(NamedTuple):
    """Its paths of names, and its box or else why it is skipped."""

    names: list[list[str]]
    box: Box | None
    skipped: Reason | None = None


def regions_in(cells: Iterable[str]) -> list[Region]:
    """Each control has a cell. A region's class is its label, or else its first choice."""
    values = [x for cell in cells for x in _shapes(cell)]
    regions, boxes = list[Region](), set[Box]()
    for own in sorted(values, key=lambda x: (not any(selected(x)), _is_choice(x))):
        try:
            box = _box(own)
        except (ValueError, TypeError, KeyError):
            box = None
        if box in boxes and (_is_choice(own) or not any(selected(own))):
            regions.append(Region([], None, ATTRIBUTES))
        else:
            skipped = None if box else NO_AREA if "x" in own else UNKNOWN_SHAPE
            regions.append(Region([*selected(own)], box, skipped))
            boxes.update([box] if box else ())
    return regions


def has_shapes(cell: str) -> bool:
    return bool(_shapes(cell))


def _shapes(cell: str) -> list[dict[str, Any]]:
    if not cell.startswith("[{"):
        return []
    try:
        return [x for x in json.loads(cell) if isinstance(x, dict) and x.keys() & _OF_SHAPES]
    except (ValueError, RecursionError):
        return []


def _is_choice(value: dict[str, Any]) -> bool:
    return "choices" in value or "taxonomy" in value


def _box(region: dict[str, Any]) -> Box | None:
    # A turn is by an angle in pixels, so it needs the photo's shape.
    size = region.get("original_width") or 100, region.get("original_height") or 100
    across, down = size[0] / 100, size[1] / 100
    turn = region.get("rotation") or 0
    if "rle" in region:
        box = Box.around_runs(_brushed(region["rle"]), region["original_width"])
    elif "points" in region:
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
    return Box(box[0] / size[0], box[1] / size[1], box[2] / size[0], box[3] / size[1], True).on(
        *size
    )


def _brushed(rle: list[int]) -> Iterator[tuple[int, int]]:
    """Yield the runs of painted pixels, from RGBA values as @thi.ng/rle-pack encodes them."""
    bits, at = io.StringIO("".join(f"{x:08b}" for x in rle)), 0

    def read(count: int) -> int:
        return int(bits.read(count), 2)

    total, word, sizes = read(32), read(5) + 1, [read(4) + 1 for _ in range(4)]
    while at < total:
        is_run, count = read(1), read(sizes[read(2)]) + 1
        for length in [count] if is_run else [1] * count:
            if read(word):
                yield at // 4, (at + length - 1) // 4
            at += length
