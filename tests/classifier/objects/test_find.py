"""What `find` and `evaluate` give, with a stand-in for the detector."""

import csv
import io
import itertools
import json
import shutil

import numpy as np
import pytest
from owlvit_support import scene
from PIL import Image
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval
from support import COLOURS

from knowe_jax import Classifier
from knowe_jax.detection import tiles as tiling
from knowe_jax.detection.boxes import box_iou
from knowe_jax.detection.metrics import IOUS, average_precision, matches, true_positives
from knowe_jax.detection.selection import ByWords


def test_every_format_has_the_same_objects(shop, tmp_path):
    scene([]).save(tmp_path / "test/empty.png")
    (tmp_path / "test/broken.png").write_bytes(b"?")
    outcome = shop("find", "test", "--format=jsonl")
    *objects, broken = rows = [json.loads(line) for line in outcome.out.splitlines()]
    assert outcome.status == 2 and broken.keys() == {"path", "error"} and len(objects) == 8
    predicted = json.loads(shop("predict", "test/0.png", "--format=jsonl").out)
    assert objects[0].keys() == {*predicted, "box", "objectness"}
    cells = [*csv.DictReader(io.StringIO(shop("find", "test", "--format=csv").out))]
    corners = [[int(x[side]) for side in ("left", "top", "right", "bottom")] for x in cells[:-1]]
    assert corners == [x["box"] for x in objects] and len(cells) == len(rows)
    (tmp_path / "found.json").write_text(shop("find", "test", "--format=coco").out)
    coco = COCO(tmp_path / "found.json")
    assert [
        [a, b, a + c, b + d] for a, b, c, d in (x["bbox"] for x in coco.anns.values())
    ] == corners
    assert len(coco.imgs) == 3
    table = shop("find", "test").out
    assert str(corners[0]) in table and "(nothing)" in table and "(unreadable)" in table
    assert shop("find", "test/0.png", "test/empty.png", "--counts", "--format=csv").out.split() == [
        "path,label,unfamiliar,count,error",
        "test/0.png,juice/orange,false,2,",
        "test/0.png,milk/oat,false,2,",
        "test/empty.png,,false,0,",
    ]
    shop("find", "test", "--counts", "--format=coco").refused("--counts")
    shop("find", "test", "--words= , ").refused("bottle")


@pytest.mark.parametrize("form", ["csv", "coco"])
def test_what_was_found_can_be_taught(shop, tmp_path, form):
    path = tmp_path / ("found.csv" if form == "csv" else "found.json")
    (tmp_path / "test/broken.png").write_bytes(b"?")
    path.write_text(shop("find", "test", f"--format={form}").out)
    assert "juice/orange, milk/oat from 8 photos" in shop("teach", path.name).out


def test_an_untaught_thing_is_found_marked_and_drawn(shop, tmp_path):
    model, box = Classifier.load("m"), (40, 40, 100, 100)
    photos = (scene([(box, colour)]) for colour in itertools.product((0, 255), repeat=3))
    stranger = next(x for x in photos if any(found.unfamiliar for found in model.find(x)))
    stranger.save(tmp_path / "test/0.bmp")
    assert "(unfamiliar)" in shop("find", "test/0.bmp", "test/0.png", "--counts", "--draw=out").out
    assert {x.name for x in (tmp_path / "out").iterdir()} == {"0-found.jpg", "0-1-found.jpg"}
    drawn = np.asarray(Image.open(tmp_path / "out/0-found.jpg"), int)  # Five times as large.
    assert drawn[350, 190:210].min(1).max() > 200 and abs(drawn[350, 150] - 128).max() < 10
    shop("find", "test/0.bmp", "out", "--draw=out").refused("replace")


def test_without_boxes_it_goes_by_the_names(trays, tiny_encoder):
    things = [scene([((0, 0, 200, 150), colour)]) for colour in COLOURS.values()]
    model = Classifier.new(things, [*COLOURS], encoder=tiny_encoder)
    assert len(model.find(trays(count=1)[0])) == 4 and not model.find(scene([]))


def test_words_keep_neither_a_group_nor_a_part():
    singles = [(x, 0, x + 10, 20) for x in range(0, 100, 12)]
    boxes = np.array([(0, 0, 110, 20), *singles, (0, 0, 10, 6), (200, 0, 210, 20)], float)
    found = ByWords(np.zeros(0)).sifted(boxes, np.array([0.2, *[0.1] * 9, 0.09, 0.02]))
    assert found.objects.tolist() == [[*x] for x in singles]


@pytest.mark.parametrize(
    ("whole", "corner", "found"), [(0.08, 0.014, []), (0.08, 0.04, [20]), (0.7, 0.04, [99])]
)
def test_words_find_nothing_in_an_empty_scene(whole, corner, found):
    """The first are OWL-ViT's probabilities on an empty road, and the last on a close-up."""
    boxes, fits = np.array([(0, 0, 99, 100), (0, 0, 20, 20)], float), np.array([whole, corner])
    seen = np.zeros((2, 1)), np.log(fits / (1 - fits)), np.ones(2)
    objects = ByWords(np.ones((1, 1))).detect(
        lambda x: tiling.Proposals(x, boxes, *seen), (100, 100)
    )
    assert objects.objects[:, 2].tolist() == found


def test_a_crowd_is_tiled_and_each_thing_is_found_once(shop, blobs):
    corners = itertools.product(range(20, 1500, 150), range(20, 1000, 150))
    boxes = np.array([(x, y, x + 50, y + 60) for x, y in corners])
    photo, model = (
        scene([(x, COLOURS["milk/oat"]) for x in boxes], (1600, 1100)),
        Classifier.load("m"),
    )
    blobs.looks.clear()
    found = np.array([x.box for x in model.find(photo)])
    assert len(found) == len(boxes) == true_positives(found, boxes).sum() and len(blobs.looks) > 4
    blobs.looks.clear()
    assert len(model.find(Image.open("test/0.png").resize((4000, 3000)))) == 4
    assert len(blobs.looks) == 1


def test_tiles_cover_the_photo_and_overlap():
    random = np.random.default_rng(0)
    for size in random.integers(900, 9000, (30, 2)).tolist():
        small = np.array([[0, 0, 1, 1]]) * random.integers(5, 50)
        tiles = np.array(
            tiling.tiles(size, (tiling.tile_side(small, size, np.array([0, 0, *size])),) * 2)
        )
        assert (
            tiles[:, :2].min() == 0 and tiles[:, 2:].max(0).tolist() == size and len(tiles) <= 100
        )
        for axis in (0, 1):
            starts, ends = np.unique(tiles[:, axis]), np.unique(tiles[:, axis + 2])
            assert (ends[:-1] - starts[1:] >= (ends[0] - starts[0]) // 4 - 1).all()


def test_evaluate_scores_the_untaught_photos(shop, trays, tmp_path):
    path, rows = trays("more", 2, seed=2)
    rows[0], rows[1] = ("0.png", "milk/oat", *rows[0][2:]), ("0.png", "milk/oat", 70, 100, 100, 140)
    taught = [("../trays/0.png", *rows[2][1:])]
    result = json.loads(shop("evaluate", trays.manifest(path, rows + taught), "--format=json").out)
    scores = result["objects"]
    assert (scores["photos"], scores["boxes"], scores["found"], result["taught_photos"]) == (
        2,
        8,
        8,
        1,
    )
    assert (scores["f1"], scores["f1_with_class"]) == (87.5, 75)
    assert "F1 with the right class" in shop("evaluate", path, "--report=r.html").out


@pytest.mark.parametrize("seed", range(5))
def test_average_precision_is_that_of_pycocotools(seed):
    random, truth, found, is_hit = np.random.default_rng(seed), [], [], []
    for image in range(4):
        wanted = np.c_[random.uniform(0, 100, (8, 2)), random.uniform(20, 40, (8, 2))]
        boxes, scores = np.tile(wanted, (3, 1)) + random.normal(0, 5, (24, 4)), random.random(24)
        boxes, scores = abs(boxes[np.argsort(-scores)]), np.sort(scores)[::-1]
        own = {"image_id": image, "category_id": 1, "iscrowd": 0, "area": 1}
        truth += [own | {"bbox": [*x]} for x in wanted]
        found += [own | {"bbox": [*x], "score": y} for x, y in zip(boxes, scores, strict=True)]
        ious = box_iou(*(np.c_[x[:, :2], x[:, :2] + x[:, 2:]] for x in (boxes, wanted)))
        is_hit += [[matches(ious, least) >= 0 for least in IOUS]]
    coco = COCO()
    coco.dataset = {"info": {}, "images": [{"id": x} for x in range(4)], "categories": [{"id": 1}]}
    coco.dataset["annotations"] = [x | {"id": number} for number, x in enumerate(truth, 1)]
    coco.createIndex()
    peer = COCOeval(coco, coco.loadRes(found), "bbox")
    peer.evaluate(), peer.accumulate(), peer.summarize()
    scores = np.array([x["score"] for x in found])
    ours = [average_precision(scores, x, 32) for x in np.concatenate(is_hit, 1)]
    assert [np.mean(ours), ours[0]] == pytest.approx(peer.stats[:2])
    assert 0.1 < peer.stats[1] < 0.9


@pytest.mark.parametrize("stem", ["x" * 240, "я" * 125])
def test_photos_with_the_longest_names_are_drawn(shop, tmp_path, stem):
    for end in "ab":
        shutil.copy("test/0.png", f"{stem}{end}.png")
    assert shop("find", f"{stem}a.png", f"{stem}b.png", "--draw=drawn").status == 0
    assert len(list(tmp_path.glob(f"drawn/{stem[:50]}*-found.jpg"))) == 2
