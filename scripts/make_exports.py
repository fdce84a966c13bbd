"""Write the tests' exports with Datumaro 1.10, the library behind CVAT's. Photos are emptied."""

import tempfile
import zipfile
from pathlib import Path

import datumaro as dm
import numpy as np

OUT = Path(__file__).parent.parent / "tests/data/photos/labels/exports.zip"
NAMES, SPLITS = ("a", "sub/b", "c"), ("train", "train", "val")
BOXES = (0, 20, 10, 60, 40), (1, 10, 20, 70, 70), (1, 0, 0, 200, 100)
FORMATS = {
    "box": "cvat coco yolo yolo_ultralytics voc datumaro kitti",
    "polygon": "cvat coco_instances",
    "tag": "cvat coco_labels voc imagenet_txt",
}


def annotation(kind: str, label: int, left: int, top: int, right: int, bottom: int) -> object:
    if kind == "box":
        return dm.Bbox(left, top, right - left, bottom - top, label=label)
    corners = [left, top, right, top, right, bottom]
    return dm.Polygon(corners, label=label) if kind == "polygon" else dm.Label(label)


def main(folder: Path) -> None:
    photo = dm.Image.from_numpy(np.zeros((100, 200, 3), np.uint8), ext=".jpg")
    for kind, formats in FORMATS.items():
        items = [
            dm.DatasetItem(name, subset=split, media=photo, annotations=[annotation(kind, *box)])
            for name, split, box in zip(NAMES, SPLITS, BOXES, strict=True)
        ]
        for name in formats.split():
            dataset = dm.Dataset.from_iterable(items, categories=["apple", "oat milk"])
            dataset.export(str(folder / f"{kind}-{name}"), name, save_media=True)
    with zipfile.ZipFile(OUT, "w", zipfile.ZIP_DEFLATED) as out:
        for path in sorted(x for x in folder.rglob("*") if x.is_file()):
            content = b"" if path.suffix == ".jpg" else path.read_bytes()
            out.writestr(str(path.relative_to(folder)), content)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch))
