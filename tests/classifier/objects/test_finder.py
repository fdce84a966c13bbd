"""What the finder chooses, and what it tells of itself, with stand-ins for its networks."""

import json

import numpy as np
import pytest
from owlvit_support import FLAWS, assert_same_sums, board, write_boards
from PIL import Image

from knowe_jax import Classifier
from knowe_jax.detection.metrics import true_positives


@pytest.fixture
def new(tiny_encoder):
    return lambda *given, **options: Classifier.new(*given, encoder=tiny_encoder, **options)


@pytest.fixture
def line(new, tmp_path):
    return new(write_boards(tmp_path / "train", range(5)))


def kinds(model):
    return {note.kind for note in model.notes}


def test_small_flaws_that_nothing_proposes_are_found_and_named_without_crops(
    line, blobs, tmp_path, monkeypatch
):
    test = write_boards(tmp_path / "test", range(10, 16), empty=[16, 17])
    blobs.looks.clear()
    scores, own = line.evaluate(test).objects, line.estimate().finding
    assert (scores.photos, scores.empty_photos, scores.boxes) == (8, 2, 36) and not blobs.looks
    assert scores.average_precision > 95 and scores.f1_with_class > 95
    assert (own.photos, own.boxes) == (5, 30) and abs(own.recall - scores.recall) < 15
    assert "finds" in kinds(line) and "blind" not in kinds(line)
    monkeypatch.setattr("knowe_jax.classifier.embedding.embedder.embed_few", None)
    line.save(tmp_path / "m")
    (seen,) = Classifier.load(tmp_path / "m").find_each(test.with_name("10.png"))
    assert seen.counts == {("mould",): 3, ("rust",): 3} and not seen.warning
    assert [*seen.objects] == line.find(test.with_name("10.png"))


def test_a_class_that_no_box_shows_sends_objects_back_to_their_crops(line):
    assert line._contents.finder.patch_head is not None
    more = line.teach([board(20)[0]], ["bare"])
    assert more._contents.finder.patch_head is None
    assert more.forget("bare")._contents.finder.patch_head is not None
    assert line.forget("mould")._contents.finder.patch_head is None
    moved = line.move("rust", "metal/").find(board(10, [FLAWS["rust"]])[0])
    assert [x.lineage for x in moved] == [("metal", "rust")]


def test_it_says_everywhere_that_it_cannot_see_what_was_boxed(knowe, tiny_encoder, tmp_path):
    path = write_boards(tmp_path / "train", range(3), names=["rust"] * 3)
    for seed in range(3):
        board(seed)[0].save(path.with_name(f"{seed}.png"))  # The boxes stay, and the flaws go.
    words = "It misses many objects"
    assert words in knowe("new", path, "--model=m", f"--encoder={tiny_encoder}").err
    assert words in knowe("evaluate", "--model=m").out
    assert json.loads(knowe("evaluate", "--model=m", "--format=json").out)["finding"]["is_poor"]
    outcome = knowe("find", "train", "--model=m", "--draw=out", "--min-objectness=1")
    assert "(nothing)" in outcome.out and outcome.err.count(words) == 1
    margin = np.asarray(Image.open("out/0-found.jpg"), int)[:, 1000:]
    assert np.sum(margin[..., 0] - margin[..., 1] > 100) > 500  # Red text.
    assert words not in knowe("find", "train", "--model=m", "--words=a dent").err


def test_one_photo_cannot_be_held_out_and_the_next_one_can(new):
    (first, boxes), (second, more) = (board(x, [FLAWS["rust"]] * 6) for x in range(2))
    model = new(first, ["rust"] * 6, boxes=boxes)
    (seen,) = model.find_each(second)
    assert "unmeasured" in kinds(model) and "cannot tell" in seen.warning
    assert len(seen.objects) == 6 and model.estimate().finding is None
    own = model.teach(second, ["rust"] * 6, boxes=more).estimate().finding
    assert (own.photos, own.boxes, own.found) == (1, 6, 6)


def test_an_empty_photo_teaches_the_background_and_is_taken_back(line):
    stains = [board(seed, [(165, 112, 112)] * 12)[0] for seed in (20, 21, 22)]
    assert len(line.find(stains[2])) > 6
    model = line.teach(stains[0], [], boxes=[]).teach(stains[1], [], boxes=[])
    assert model.boxed_photos == 7
    assert not model.find(stains[2]) and model.photo_counts == line.photo_counts
    assert_same_sums(model.forget_photos(stains[:2]), line)


def test_a_photo_that_was_not_labelled_yet_is_doubted_as_an_empty_one(line):
    bare, flawed = (line.teach(board(20, [FLAWS["rust"]] * x)[0], [], boxes=[]) for x in (0, 6))
    assert "not-empty" in kinds(flawed) - kinds(bare)


def test_a_photo_with_objects_is_not_empty_whichever_is_said_first(line, tmp_path):
    assert line.teach(tmp_path / "train/0.png", [], boxes=[]).history == line.history
    photo, boxes = board(20, [FLAWS["rust"]])
    at_once = line.teach(photo, ["rust"], boxes=boxes)
    assert_same_sums(line.teach(photo, [], boxes=[]).teach(photo, ["rust"], boxes=boxes), at_once)


def test_a_lesson_that_makes_a_class_worse_says_so(new, tmp_path):
    line = new(write_boards(tmp_path / "train", range(5), spread=8))  # Less would be burst shots.
    photo, boxes = board(20, [FLAWS["rust"]] * 20, spread=8)
    assert "worse" not in kinds(line.teach(photo, ["rust"] * 20, boxes=boxes))
    notes = line.teach(photo, ["mould"] * 20, boxes=boxes).notes
    assert [x.classes for x in notes if x.kind == "worse"] == [("mould", "rust")]


def coco(empty, crowded=None):
    images = [{"id": i, "file_name": x} for i, x in enumerate(["0.png", empty, crowded]) if x]
    own = [{"image_id": 0, "category_id": 1, "bbox": [12, 12, 24, 24]}]
    own += [own[0] | {"image_id": 2, "iscrowd": 1}] * bool(crowded)
    return {"images": images, "annotations": own, "categories": [{"id": 1, "name": "rust"}]}


_OBJECT = "<object><name>rust</name><bndbox><xmin>12</xmin><ymin>12</ymin><xmax>36</xmax>"
_IMAGE = '<image name="0.png"><box label="rust" xtl="12" ytl="12" xbr="36" ybr="36"/></image>'
EXPORTS = {
    "csv": {"a.csv": "path,label,left,top,right,bottom\n0.png,rust,12,12,36,36\n1.png,,,,,"},
    "coco": {"a.json": json.dumps(coco("1.png", crowded="2.png"))},
    "yolo": {"0.txt": "0 0.1 0.1 0.1 0.1", "1.txt": "", "classes.txt": "rust"},
    "voc": {
        "0.xml": f"<annotation>{_OBJECT}<ymax>36</ymax></bndbox></object></annotation>",
        "1.xml": "<annotation></annotation>",
    },
    "cvat": {"a.xml": f'<annotations>{_IMAGE}<image name="1.png"/></annotations>'},
}


@pytest.mark.parametrize("tool", EXPORTS)
def test_a_photo_that_a_tool_lists_without_boxes_is_empty_and_an_unlisted_one_is_not(
    new, tmp_path, tool
):
    photos = [board(seed)[0] for seed in range(3)]
    for seed, photo in enumerate(photos):
        photo.save(tmp_path / f"{seed}.png")
    for name, text in EXPORTS[tool].items():
        (tmp_path / name).write_text(text)
    expected = new(photos[0], ["rust"], boxes=[[12, 12, 36, 36]]).teach(photos[1], [], boxes=[])
    model = new(tmp_path)
    assert model.boxed_photos == 2
    assert_same_sums(model, expected)


def test_the_report_shows_missed_false_and_misnamed_boxes(line, tmp_path):
    path = write_boards(tmp_path / "test", [10], names=["rust", "mould"], empty=[11])
    board(11, [FLAWS["rust"]])[0].save(path.with_name("11.png"))
    path.write_text(path.read_text().replace("mould", "rust") + "\n10.png,mould,0,0,6,6")
    scores = line.evaluate(path, report=tmp_path / "r.html").objects
    assert sorted((x.kind, x.truth, x.predicted) for x in scores.mistakes) == [
        ("false", None, "rust"),
        ("misnamed", "rust", "mould"),
        ("missed", "mould", None),
    ]
    assert scores.precision == scores.recall == pytest.approx(200 / 3)
    page = (tmp_path / "r.html").read_text().partition("Naming the labelled")[0]
    assert page.count("<img") == 3 and "AP at 0.5 to 0.95" in page


def test_boards_side_by_side_are_looked_at_closer_and_an_enlarged_one_is_not(line):
    whole, photos = Image.new("RGB", (480, 480)), [board(x, [FLAWS["rust"]] * 4) for x in range(4)]
    for place, (photo, _) in enumerate(photos):
        whole.paste(photo, (place % 2 * 240, place // 2 * 240))
    wide = Image.new("RGB", (960, 960))
    for place in range(4):
        wide.paste(whole, (place % 2 * 480, place // 2 * 480))
    assert len(line.find(wide)) == 64 and len(line.find(photos[0][0].resize((960, 960)))) == 4


def test_smaller_flaws_in_larger_photos_get_a_finer_zoom(new):
    (photo, boxes), (other, wanted) = (board(x, [FLAWS["rust"]] * 5, size=800) for x in range(2))
    model = new(photo, ["rust"] * 5, boxes=boxes)
    found = np.array([x.box for x in model.find(other)])
    assert model._contents.finder.choice.recipe.zoom == 4
    assert true_positives(found, np.array(wanted)).sum() >= 4 and len(found) <= 6
