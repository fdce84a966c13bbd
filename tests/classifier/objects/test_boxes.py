"""Teaching from boxes, with a stand-in for the detector."""

import json

import numpy as np
import pytest
from owlvit_support import assert_same_sums, scene
from PIL import Image

from knowe_jax import Classifier, InputError, Manifest


@pytest.fixture
def new(tiny_encoder):
    return lambda *given, **options: Classifier.new(*given, encoder=tiny_encoder, **options)


def counts(model):
    return {"/".join(x): count for x, count in model.photo_counts.items() if count}


def assert_same(one, other):
    assert counts(one) == counts(other) and one.boxed_photos == other.boxed_photos
    assert_same_sums(one, other)
    assert len({frozenset(x._state.ledger.photos) for x in (one, other)}) == 1


def test_what_is_boxed_is_found_and_named_and_a_shadow_is_not(new, trays):
    model, (test, rows) = new(trays()[0]), trays("test", 1, seed=1)
    assert counts(model) == {"juice/orange": 6, "milk/oat": 6} and model.boxed_photos == 3
    found = sorted(model.find(test), key=lambda x: x.box)
    wanted = sorted(rows, key=lambda row: row[2:])
    assert ["/".join(x.lineage) for x in found] == [row[1] for row in wanted]
    np.testing.assert_allclose([x.box for x in found], [row[2:] for row in wanted], atol=1)
    assert all(0.5 < x.objectness <= 1 and x.path == test.parent / "0.png" for x in found)
    assert [x.box[0] for x in model.find(test, words="a shadow")] == [120]
    assert len(model.find(test, min_objectness=1)) < 4


def test_a_photo_with_one_object_boxed_does_not_hide_the_others(new, trays):
    path, rows = trays()
    model = new(trays.manifest(path, rows[::4]))
    assert len(model.find(path.parent / "0.png")) == 4


def test_a_false_find_counts_against_what_is_like_it(new, trays):
    path, rows = trays(count=1)
    photo, boxes = path.parent / "0.png", [row[2:] for row in rows]
    model = new(photo, ["thing"], boxes=boxes[:1])
    assert len(model.find(photo)) == 4
    model = model.teach(photo, [None] * 3, boxes=boxes[1:])
    assert {x.box for x in model.find(photo)} <= {boxes[0]} and counts(model) == {"thing": 1}
    assert len(model.undo().find(photo)) == 4


def test_lessons_add_up_count_once_and_are_taken_back(new, trays, blobs, tmp_path):
    path, rows = trays()
    first, whole = new(trays.manifest(path.with_name("a.csv"), rows[:4])), new(path)
    halves = [trays.manifest(path.with_name(f"{i}.csv"), rows[i::2]) for i in (0, 1)]
    assert_same(first.teach(halves[0]).teach(halves[1]), whole)
    looks = len(blobs.looks)
    assert whole.teach(path).history == whole.history and len(blobs.looks) == looks

    Image.open(path.parent / "1.png").save(tmp_path / "copy.bmp")
    assert_same(after := whole.forget_photos([tmp_path / "copy.bmp", path.parent / "2.png"]), first)
    after.save(tmp_path / "model")
    assert (
        Classifier.load(tmp_path / "model").undo()._contents.packed.digest
        == whole._contents.packed.digest
    )


def test_a_photo_of_false_finds_alone_is_kept_whatever_else_changes(new, trays):
    path, rows = trays()
    model = new([scene([])], ["ground"]).teach(path.parent / "2.png", [None], boxes=[rows[0][2:]])
    model = model.teach(trays.manifest(path, rows[:3])).teach(trays.manifest(path, rows[:4]))
    assert model.boxed_photos == model.teach(path, add=False).boxed_photos == 2
    assert model.forget_photos(path.parent / "2.png").boxed_photos == 1


def test_a_corrected_box_replaces_the_one_that_it_overlaps(new, trays):
    path, rows = trays()
    wrong = [("0.png", "milk/oat", 14, 14, 54, 64), *rows[1:]]
    model = new(trays.manifest(path.with_name("wrong.csv"), wrong))
    assert_same(model.teach(trays.manifest(path.with_name("one.csv"), rows[:1])), new(path))
    assert_same(model.teach(path).undo(), model)


@pytest.fixture
def sorts(tmp_path, trays):
    """Jugs in photos 0 and 1, dark apples in 2 and 3, and both in 4. Each box is its own."""
    rows, colours = [], {"jug": (20, 200, 250), "apple": (30, 30, 30)}
    for number, labels in enumerate([["jug"] * 2] * 2 + [["apple"] * 2] * 2 + [["jug", "apple"]]):
        boxes = [(x + number, 11 + number, x + 47, 63 + 2 * number) for x in (13, 101)]
        scene([*zip(boxes, map(colours.get, labels), strict=True)], seed=number).save(
            tmp_path / f"{number}.png"
        )
        rows += [(f"{number}.png", label, *box) for label, box in zip(labels, boxes, strict=True)]
    return lambda keep: trays.manifest(tmp_path / "boxes.csv", [*filter(keep, rows)])


def test_a_forgotten_class_leaves_the_finder_as_if_it_had_never_been_boxed(new, sorts, tmp_path):
    model = new(path := sorts(lambda row: row[0] != "4.png"))
    assert len(model.find(tmp_path / "2.png")) == 2
    after = model.move("apple", "fruit/").forget("fruit")
    assert not after.find(tmp_path / "2.png") and not after.notes
    assert after.teach(path).history == after.history
    assert_same(after.teach(path, restore=["apple"]), model)
    assert_same(after, new(sorts(lambda row: row[0] < "2")))
    assert not after.teach([scene([])], ["ground"]).forget("jug").boxed_photos


def test_a_forgotten_class_leaves_no_hash_or_corner(new, sorts, tmp_path):
    model, jugs = new(sorts(bool)), new(sorts(lambda row: row[1] == "jug"))
    model.forget("apple").forget_history().save(tmp_path / "m")
    stored = b"".join(x.read_bytes() for x in (tmp_path / "m").rglob("*.safetensors"))

    def traces(own):
        scenes, ledger = own._state.scenes.photos, own._state.ledger
        numbers = [*scenes, *(x.file for x in scenes.values()), *ledger.photos, *ledger.files]
        corners = (np.array(box.corners, np.int32) for x in scenes.values() for box in x.boxes)
        return {np.uint64(x).tobytes() for x in numbers} | {x.tobytes() for x in corners}

    assert len(traces(model) - traces(jugs)) == 2 * 2 + 5 * 3
    assert {x for x in traces(model) if x in stored} == traces(jugs)


def test_what_a_photo_of_two_classes_taught_goes_with_the_photo_or_with_replace(
    new, sorts, tmp_path
):
    model = new(path := sorts(bool)).forget("apple")
    assert [(x.kind, x.classes) for x in model.notes] == [("still-found", ("apple",))]
    replaced, back = model.teach(path, add=False), model.forget_photos(tmp_path / "4.png")
    assert_same(replaced, new(sorts(lambda row: row[1] == "jug")))
    assert_same(back, new(sorts(lambda row: row[0] < "2")))


def test_only_so_many_classes_have_sums_of_their_own(new, sorts, monkeypatch):
    whole = new(sorts(bool))
    monkeypatch.setattr("knowe_jax.classifier.lessons.objects.boxes._MOST_APART", 1)
    assert_same(model := new(sorts(bool)), whole)
    assert [sum(y == "patches" for _, y in x._state.scenes.sums) for x in (model, whole)] == [2, 3]


def test_a_relabelled_box_is_forgotten_with_its_new_class(new, sorts, tmp_path):
    model = new(sorts(lambda row: row[0] < "3"))
    boxes = [(15, 13, 60, 67), (103, 13, 148, 67)]
    model = model.teach(tmp_path / "2.png", ["pear"] * 2, boxes=boxes)
    assert counts(model) == {"jug": 4, "pear": 2} and len(model.find(tmp_path / "3.png")) == 2
    assert not model.forget("pear").find(tmp_path / "3.png")


def test_replacing_a_class_drops_its_earlier_boxes(new, sorts):
    model = new(sorts(lambda row: row[1] == "jug"))
    model = model.teach(path := sorts(lambda row: row[0] == "1.png"), add=False)
    assert_same(model, new(path))


@pytest.mark.parametrize("parts", [(0, 4, 4, 12), (0, 12, 4, 8), (0, 8, 4, 12)])
def test_pooled_boxes_can_be_taken_back(new, trays, parts):
    path, rows = trays()
    one, other, last = (
        new(trays.manifest(path, rows[start:end])) for start, end in (parts[:2], parts[2:], (8, 12))
    )
    both = one.pooled(other)
    assert both.boxed_photos == 3
    assert_same(both.forget_photos([path.parent / f"{i}.png" for i in (0, 1)]), last)
    with pytest.raises(InputError, match="other boxes in 1 of"):
        last.pooled(new(trays.manifest(path, rows[8:10])))


@pytest.mark.parametrize(
    ("box", "words"),
    [
        ((150, 10, 260, 60), "outside the upright photo of 200 × 150"),
        ((-30, 10, 50, 60), "outside"),
        ((10, 10, 10, 60), "no area"),
        ((70, 20, 40, 50), "swapped"),
        ((0.1, 0.2, 0.5, 0.6), "fractions"),
        ((10, "", 50, 60), "no number"),
    ],
)
def test_a_bad_box_is_named_by_its_row_and_nothing_is_taught(knowe, trays, new, blobs, box, words):
    path, rows = trays()
    new([scene([])], ["ground"]).save("m")
    trays.manifest(path, [*rows[:5], ("1.png", "milk/oat", *box)])
    knowe("teach", path, "--model=m").refused("boxes.csv, line 7", words)
    assert len(Classifier.load("m").history) == 1 and not blobs.looks


@pytest.mark.parametrize("orientation", [3, 6, 8])
def test_boxes_are_in_the_upright_photo(new, trays, orientation):
    path, _ = trays(count=1)
    photo, model = path.parent / "0.png", new(path)
    upright, (exif := Image.Exif())[274] = model.find(photo), orientation
    Image.open(photo).rotate({3: 180, 6: 90, 8: 270}[orientation], expand=True).save(
        photo, exif=exif
    )
    assert_same(new(path), model)
    assert [x.box for x in model.find(photo)] == [x.box for x in upright]


def _exports(rows, scale):
    """The files of each tool, for one photo that was labelled at `scale` times its size."""
    boxes = [(label.replace("/", "-"), *(scale * x for x in box)) for _, label, *box in rows]
    width, height, names = 200 * scale, 150 * scale, sorted({x[0] for x in boxes})
    centred = [(x, (a + c) / 2, (b + d) / 2, c - a, d - b) for x, a, b, c, d in boxes]
    voc = "<object><name>{}</name><bndbox><xmin>{}</xmin><ymin>{}</ymin>"
    voc += "<xmax>{}</xmax><ymax>{}</ymax>"
    cvat = '<box label="{}" xtl="{}" ytl="{}" xbr="{}" ybr="{}"/>'
    coco = {
        "images": [{"id": 1, "file_name": "0.png", "width": width, "height": height}],
        "categories": [{"id": i, "name": x} for i, x in enumerate(names)],
        "annotations": [
            {"id": i, "image_id": 1, "category_id": names.index(x), "bbox": [a, b, c - a, d - b]}
            for i, (x, a, b, c, d) in enumerate(boxes)
        ],
    }
    keys = "x", "y", "width", "height"
    apple = [
        {"label": x, "coordinates": {k: v / scale for k, v in zip(keys, own, strict=True)}}
        for x, *own in centred
    ]
    yolo = (
        f"{names.index(n)} {x / width} {y / height} {w / width} {h / height}"
        for n, x, y, w, h in centred
    )
    return {
        "coco": {"_annotations.coco.json": json.dumps(coco)},
        "create ml": {"annotations.json": json.dumps([{"image": "0.png", "annotations": apple}])},
        "yolo": {"0.txt": "\n".join(yolo), "classes.txt": "\n".join(names)},
        "voc": {
            "0.xml": f"<annotation><size><width>{width}</width><height>{height}</height></size>"
            + "".join(voc.format(*x) + "</bndbox></object>" for x in boxes)
            + "</annotation>"
        },
        "cvat": {
            "cvat.xml": f'<annotations><image name="0.png" width="{width}" height="{height}">'
            + "".join(cvat.format(*x) for x in boxes)
            + "</image></annotations>"
        },
    }


@pytest.mark.parametrize("tool", ["coco", "create ml", "yolo", "voc", "cvat"])
def test_each_tools_export_teaches_the_same(new, trays, tool):
    path, rows = trays(count=1)
    expected = new(trays.manifest(path, [(x, y.replace("/", "-"), *z) for x, y, *z in rows]))
    path.unlink()
    for name, text in _exports(rows, 3)[tool].items():
        (path.parent / name).write_text(text)
    assert_same(new(path.parent), expected)
    with pytest.raises(InputError, match=r"several classes|one class"):
        new(Manifest(path.parent, whole=True))
    if tool in ("coco", "voc", "cvat"):
        Image.open(path.parent / "0.png").rotate(90, expand=True).save(path.parent / "0.png")
        with pytest.raises(InputError, match="drawn on 600 × 450"):
            new(path.parent)
