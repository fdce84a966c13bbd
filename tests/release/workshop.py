"""A model with names, boxes, clips, a range and a history, as releases since `26cea86` store it.

Run as a script, with that release installed and `tests/` on the path, it writes the fixture:

    python tests/release/workshop.py tests/release/26cea86

The archive holds the lessons' files too, since a model knows its photos by their bytes.
"""

import dataclasses
import json
import logging
import shutil
import sys
import tempfile
from pathlib import Path
from unittest import mock

import numpy as np
from owlvit_support import BLACK, BlobDetector, scene
from siglip_support import write_siglip
from support import COLOURS, frame, picture, png, write_photos, write_video

from knowe_jax import Classifier

PLACES = [(10, 10, 50, 60), (70, 20, 110, 70), (130, 10, 180, 50), (20, 80, 60, 130)]
THINGS = {"tray/nut": (220, 200, 20), "tray/bolt": (200, 20, 220), "tray/shim": (20, 220, 200)}
TRAYS = [["nut"] * 4, ["bolt"] * 4, ["nut", "bolt"] * 2, ["shim", "nut"] * 2]


def write_lessons(root):
    write_photos(root / "photos", count=4)
    (root / "trays").mkdir()
    rows = ["path,label,left,top,right,bottom"]
    for number, names in enumerate([*TRAYS, TRAYS[2]]):
        things = [(box, THINGS[f"tray/{x}"]) for box, x in zip(PLACES, names, strict=True)]
        scene([*things, ((120, 90, 170, 125), BLACK)], seed=number).save(
            root / f"trays/{number}.png"
        )
        if number < len(TRAYS):
            boxes = zip(names, PLACES, strict=True)
            rows += [f"{number}.png,tray/{x},{','.join(map(str, box))}" for x, box in boxes]
    (root / "trays/boxes.csv").write_text("\n".join(rows))
    shades = np.random.default_rng(0).normal((40, 200, 40), 40, (16, 3)).clip(0, 255)
    write_video(root / "clips/lime/a.mp4", [picture(0, x) for x in shades])
    (root / "deep/cell").mkdir(parents=True)
    for seed in range(2):
        (root / f"deep/cell/{seed}.png").write_bytes(png(frame(seed, 100, 4000)))


def states(root, encoder):
    yield (
        model := Classifier.new(root / "photos", names={"milk/oat": "a carton"}, encoder=encoder)
    )
    yield (model := model.teach(root / "trays/boxes.csv"))
    yield (model := model.teach(root / "trays/0.png", [None], boxes=[(120, 90, 170, 125)]))
    yield (model := model.teach(root / "clips"))
    yield (model := model.teach(root / "deep"))
    yield (model := model.move("oat", "soya"))
    yield (model := model.forget("shim"))
    yield model.forget_photos(root / "trays/1.png")


def shown(model, root):
    """What a user sees of a model, as JSON would return it."""
    answers = model.predict([picture(50 + i, x) for i, x in enumerate(COLOURS.values())])
    facts = {
        "counts": sorted(model.photo_counts.items()),
        "named": sorted(model.named),
        "boxed": model.boxed_photos,
        "history": [dataclasses.astuple(change) for change in model.history],
        "answers": [answer.lineage for answer in answers],
        "found": sorted(
            (x.box, x.lineage, round(x.objectness, 2))
            for x in (model.find(root / "trays/4.png") if model.boxed_photos else ())
        ),
    }
    return json.loads(json.dumps(facts))


def write_fixture(target):
    with tempfile.TemporaryDirectory() as scratch:
        write_lessons(root := Path(scratch, "workshop"))
        models = list(states(root, write_siglip(Path(scratch, "siglip"))))
        models[-1].undo().save(root / "model")  # So that it has a step to redo too.
        (root / "expected.json").write_text(json.dumps([shown(x, root) for x in models]))
        shutil.make_archive(target / "workshop", "zip", root)


if __name__ == "__main__":
    logging.getLogger("knowe_jax").setLevel(logging.ERROR)
    with mock.patch("knowe_jax.encoders.owlvit.detector.published", return_value=BlobDetector()):
        write_fixture(Path(sys.argv[1]).resolve())
