"""Pascal VOC: an XML file for each photo, or for each class a list of the photos that show it."""

import re
from collections.abc import Iterator
from pathlib import Path
from xml.etree.ElementTree import Element

from knowe_jax.data.photos.labels.locating import Locator
from knowe_jax.data.photos.labels.rows import Box, Row
from knowe_jax.taxonomy import Label, typed_path

_VERDICT = re.compile(r"^(.+?) +(-?[01])\s*$", re.MULTILINE)


def read_voc(path: Path, document: Element, locator: Locator) -> Iterator[Row]:
    # The file's own name comes first, since `filename` stays as it was when photos are renamed.
    written = (document.findtext("filename") or path.stem).strip()
    photo = locator.described_by(path) or locator.locate(path, [written])[written]
    yield Row(photo, Label(), path)
    size = document.findtext("size/width"), document.findtext("size/height")
    for number, own in enumerate(document.findall("object"), 1):
        label, box = typed_path(own.findtext("name") or "", path), None
        if own.find("bndbox") is not None:
            names = "xmin", "ymin", "xmax", "ymax"
            box = Box.of(own.findtext(f"bndbox/{name}") or "" for name in names).on(*size)
            turn = own.findtext("attributes/attribute[name='rotation']/value")  # CVAT's.
            is_difficult = (own.findtext("difficult") or "").strip() == "1"
            box = box.turned(float(turn or 0))._replace(is_difficult=is_difficult)
        yield Row(photo, label, path, f"object {number}" if box else "", box=box)


def is_class_list(path: Path, text: str) -> bool:
    return path.parent.parts[-2:] == ("ImageSets", "Main") and bool(
        "_" in path.stem and _VERDICT.match(text)
    )


def read_class_list(path: Path, text: str, locator: Locator) -> Iterator[Row]:
    """`ImageSets/Main/CLASS_SPLIT.txt` has 1 after each photo of the class."""
    label = typed_path(path.stem.rpartition("_")[0], path)
    names = [name for name, verdict in _VERDICT.findall(text) if verdict == "1"]
    yield from (Row(photo, label, path) for photo in locator.locate(path, names).values())
