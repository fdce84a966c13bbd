"""Create ML's JSON for object detection: a record for each photo, with its boxes' centres."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from knowe_jax.data.photos.boxes import Box
from knowe_jax.data.photos.labels.locating import Locator
from knowe_jax.data.photos.labels.rows import Row
from knowe_jax.taxonomy import Label, typed_path


def read_create_ml(path: Path, records: list[dict[str, Any]], locator: Locator) -> Iterator[Row]:
    """Apple documents `imagefilename` and `annotation`. Tools write `image` and `annotations`."""
    names = [record.get("imagefilename") or record["image"] for record in records]
    found = locator.locate(path, names)
    for number, (record, name) in enumerate(zip(records, names, strict=True), 1):
        yield Row(found[name], Label(), path)
        for own in record.get("annotation") or record.get("annotations") or ():
            x, y, width, height = (float(own["coordinates"][key]) for key in _CENTRED)
            box, label = Box.centred(x, y, width, height).on(), typed_path(own["label"], path)
            yield Row(found[name], label, path, f"record {number}", box=box)


_CENTRED = ("x", "y", "width", "height")
