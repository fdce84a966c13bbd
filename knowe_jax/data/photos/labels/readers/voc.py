"""Pascal VOC: an XML file for each photo, or for each class a list of the photos that show it."""

import math
import re
from collections.abc import Iterator
from pathlib import Path
from xml.etree.ElementTree import Element

from knowe_jax.data.photos.account import Reason
from knowe_jax.data.photos.boxes import Box
from knowe_jax.data.photos.labels.locating import Locator
from knowe_jax.data.photos.labels.rows import TO_IGNORE, UNKNOWN_SHAPE, Row
from knowe_jax.taxonomy import Label, typed_path

_PARTS = Reason("parts of objects")
_OF_TURNED = ("cx", "cy", "w", "h", "angle")
_VERDICT = re.compile(r"^(.+?) +(-?[01])\s*$", re.MULTILINE)


def read_voc(path: Path, document: Element, locator: Locator) -> Iterator[Row]:
    photo = locator.of_sidecar(path, (document.findtext("filename") or path.stem).strip())
    yield Row(photo, Label(), path)
    size = document.findtext("size/width"), document.findtext("size/height")
    for number, own in enumerate(document.findall("object"), 1):
        label, box = typed_path(own.findtext("name") or "", path), _box(own)
        row = Row(photo, label, path, f"object {number}")
        if (own.findtext("deleted") or "").strip() == "1":
            yield row._replace(label=Label(), skipped=TO_IGNORE)
        elif box:
            is_difficult = (own.findtext("difficult") or "").strip() == "1"
            yield row._replace(box=box.on(*size)._replace(is_difficult=is_difficult))
        else:
            has_shape = any(len(x) and x.tag not in ("attributes", "actions") for x in own)
            yield row._replace(skipped=UNKNOWN_SHAPE) if has_shape else row._replace(place="")
        yield from (row._replace(label=Label(), skipped=_PARTS) for _ in own.findall("part"))


def _box(own: Element) -> Box | None:
    """Corners and a polygon's points are all in tags that start with x and y."""
    if (turned := own.find("robndbox")) is not None:  # roLabelImg's.
        x, y, width, height, angle = (float(turned.findtext(x) or "") for x in _OF_TURNED)
        return Box.centred(x, y, width, height).turned(math.degrees(angle))
    outlines = [x for name in ("bndbox", "polygon", "segm/box") for x in own.findall(name)][:1]
    xs, ys = (
        [x.text or "" for y in outlines for x in y.iter() if x.tag[0] == axis] for axis in "xy"
    )
    if len(xs) < 2:
        return None
    turn = own.findtext("attributes/attribute[name='rotation']/value")  # CVAT's.
    return Box.around(zip(xs, ys, strict=True)).turned(float(turn or 0))


def is_class_list(path: Path) -> bool:
    return path.parent.parts[-2:] == ("ImageSets", "Main") and "_" in path.stem


def read_class_list(path: Path, text: str, locator: Locator) -> Iterator[Row]:
    """`ImageSets/Main/CLASS_SPLIT.txt` has 1 after each photo of the class."""
    label = typed_path(path.stem.rpartition("_")[0], path)
    names = [name for name, verdict in _VERDICT.findall(text) if verdict == "1"]
    yield from (Row(photo, label, path) for photo in locator.locate(path, names).values())
