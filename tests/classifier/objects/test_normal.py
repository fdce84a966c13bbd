"""Flaws from normal photos alone, with a stand-in for the network."""

import json

import numpy as np
import pytest
from owlvit_support import FLAWS, board, write_boards
from PIL import Image

from knowe_jax import Classifier, InputError
from knowe_jax.detection.boxes import box_iou

DENT = 100, 110, 160


def write(folder, seeds, flaws=(), tint=0):
    folder.mkdir(parents=True, exist_ok=True)
    for seed in seeds:
        part(seed, flaws, tint).save(folder / f"{seed}.png")
    return folder


def part(seed, flaws=(), tint=0):
    return Image.fromarray(np.asarray(board(seed, flaws)[0]) + np.uint8([tint, 0, 0]))


@pytest.fixture
def new(tiny_encoder):
    return lambda *given, **options: Classifier.new(*given, encoder=tiny_encoder, **options)


@pytest.fixture
def line(new, tmp_path):
    return new(write(tmp_path / "board", range(10)), normal=True)


def kinds(model):
    return {note.kind for note in model.notes}


def assert_same_normals(one, other):
    ours, theirs = one._state.normals, other._state.normals
    assert ours.photos.keys() == theirs.photos.keys() and ours.sums.keys() == theirs.sums.keys()
    for key, sums in ours.sums.items():
        np.testing.assert_allclose(sums, theirs.sums[key], atol=1e-5)


def test_flaws_are_boxed_as_unfamiliar_and_drawn_with_their_heat(line, blobs, tmp_path):
    assert line.normal_photos == {("board",): 10} and "normal" in kinds(line)
    line.save(tmp_path / "m")
    photo, boxes = board(20, [*FLAWS.values(), DENT])
    (seen,) = Classifier.load(tmp_path / "m").find_each(photo, draw=tmp_path / "out")
    assert seen.counts == {(): 3} and not seen.warning and not blobs.looks
    assert box_iou(np.array(boxes), np.array([x.box for x in seen.objects])).max(1).min() > 0.2
    assert seen.departure >= max(x.objectness for x in seen.objects) > 0.9
    assert [*seen.objects] == line.find(photo)
    assert len(line.find(part(100), min_objectness=0.1)) > 0
    drawn = np.asarray(Image.open(tmp_path / "out/image-0-found.jpg"), int)
    left, top, right, bottom = (round(x * 1000 / 240) for x in boxes[2])
    red, _, blue = drawn[(top + bottom) // 2 + 9, (left + right) // 2 + 9]
    assert red > blue + 80  # The dent itself is blue.


def test_over_several_lessons_few_good_parts_are_marked(new):
    """Ten photos give a rough spread, so one lesson's rate may be anything from 0 to 25%."""
    good, alarms = [part(x) for x in range(100, 130)], []
    for start in range(0, 50, 10):
        model = new([part(start + x) for x in range(10)], normal=True)
        alarms += [bool(x.objects) for x in model.find_each(good)]
    assert 0 < np.mean(alarms) < 0.15


def test_a_named_flaw_gets_its_class_and_an_unknown_one_is_still_reported(line, tmp_path):
    model = line.teach(write_boards(tmp_path / "train", range(30, 35)))
    assert model._contents.finder.patch_head is not None
    (seen,) = model.find_each(board(20, [*FLAWS.values(), DENT])[0])
    assert seen.counts == {("mould",): 1, ("rust",): 1, (): 1}
    test = write_boards(tmp_path / "test", [40, 41])
    assert model.evaluate(test).objects.f1_with_class > 90
    assert line.evaluate(test).objects.found == 12


def test_the_guides_rows_are_named_in_a_table_and_taught(line, knowe, tmp_path):
    line.save("line")
    write(tmp_path / "today", [20], [FLAWS["rust"], DENT])
    assert knowe("find", "today", "--model=line").out.count("unknown defect") == 2
    header, first, *rest = knowe("find", "today", "--model=line", "--format=csv").out.splitlines()
    rows = header, first.replace(",board,", ",scratch,", 1), *rest
    (tmp_path / "flaws.csv").write_text("\n".join(rows))
    assert rest and knowe("teach", "flaws.csv", "--model=line").status == 0
    assert Classifier.load("line").photo_counts == {("board",): 10, ("scratch",): 1}


def test_each_product_is_held_against_its_own_normal(line, tmp_path):
    assert line.find(part(50, tint=70))
    model = line.teach(write(tmp_path / "red", range(10, 20), tint=70), normal=True)
    assert sum(bool(model.find(part(x, tint=70))) for x in range(50, 60)) < 3
    assert {x.label for x in model.find(part(50, [DENT], tint=70))} == {"red"}
    assert {x.label for x in model.find(part(50, [DENT]))} == {"board"}
    with pytest.raises(InputError, match="--under: board"):
        model.teach([part(60)], normal=True)
    assert model.teach([part(60)], normal=True, under="red").normal_photos[("red",)] == 11
    assert line.teach([part(60)], normal=True).normal_photos == {("board",): 11}


def test_undoing_taking_back_moving_and_pooling_are_exact(line, new, tmp_path):
    def of(seeds, name="board"):
        return new([part(x) for x in seeds], [name] * len(seeds), normal=True)

    more = line.teach([part(x) for x in (10, 11)], normal=True)
    assert_same_normals(more, whole := of(range(12)))
    assert more.undo()._contents.packed.digest == line._contents.packed.digest
    assert_same_normals(more.forget_photos([part(10), part(11)]), line)
    assert_same_normals(more.teach([part(10), part(11)], ["scrap"] * 2), line)
    assert_same_normals(line.pooled(of([10, 11])), whole)
    assert_same_normals(line.pooled(whole), whole)
    assert_same_normals(whole.pooled(line), whole)
    assert_same_normals(line.pooled(of([9, 10])).forget_photos([part(9), part(10)]), of(range(9)))
    assert_same_normals(line.pooled(of([10, 11], "b")).move("b", "board", merge=True), whole)
    assert_same_normals(line.teach([part(3), part(11)], normal=True, add=False), of([3, 11]))
    assert line.teach(tmp_path / "board", normal=True)._contents is line._contents
    assert not line.teach([part(20)], ["other"]).forget("board")._state.normals.sums
    plain = new([part(x) for x in range(10)], ["board"] * 10)
    assert_same_normals(plain.teach(tmp_path / "board", normal=True), line)


def test_it_says_when_it_has_too_few_and_when_one_is_flawed(knowe, new, tiny_encoder, tmp_path):
    write(tmp_path / "good", [0])
    made = knowe("new", "--normal", "good", "--model=m", f"--encoder={tiny_encoder}")
    assert "cannot look for flaws" in made.err
    assert "cannot look for flaws" in knowe("find", "good", "--model=m").err
    write(tmp_path / "good", [1, 2])
    assert "too few" in knowe("teach", "--normal", "good", "--model=m").err
    assert "too few" in knowe("find", "good", "--model=m").err
    write(write(tmp_path / "good", range(3, 12)), [12], [DENT])
    assert "12.png is far from" in knowe("teach", "--normal", "good", "--model=m").err
    assert "does not look for flaws" in knowe("predict", "good", "--model=m").err
    assert "Normal photos: 13" in knowe("info", "--model=m").out
    knowe("teach", "good", "--normal", "good", "--model=m").refused("another")
    knowe("teach", "--normal", write_boards(tmp_path / "b", [1]), "--model=m").refused("boxes")


@pytest.mark.parametrize(
    "given", ["mvtec", "mvtec/tile", "mvtec/tile/train", "mvtec/tile/train/good"]
)
def test_mvtec_layout(given, knowe, tiny_encoder, tmp_path):
    root = tmp_path / "mvtec/tile"
    write(root / "train/good", range(10))
    write(root / "test/good", [9, *range(20, 26)])
    write(root / "test/crack", range(30, 33), [DENT])
    write(root / "test/faint", [33])
    (masks := root / "ground_truth/crack").mkdir(parents=True)
    Image.new("L", (240, 240)).save(masks / "30_mask.png")
    write(root.parent / "wood/train/good", range(40, 43), tint=70)
    (root / "license.txt").write_text("A licence")
    made = knowe("new", "--normal", given, "--model=m", f"--encoder={tiny_encoder}")
    model = Classifier.load("m")
    assert model.normal_photos == {("tile",): 10} | ({("wood",): 3} if given == "mvtec" else {})
    assert "no photo of" not in made.err
    asked = given.replace("train/good", "train").replace("train", "test")
    flaws = json.loads(knowe("evaluate", asked, "--model=m", "--format=json").out)["flaws"]
    assert (flaws["good"], flaws["flawed"], flaws["taught"], flaws["caught"]) == (6, 4, 1, 75)
    good, bad = (
        np.array([x.departure for x in model.find_each(photos)])
        for photos in ([part(x) for x in range(20, 26)], [root / "test/crack", root / "test/faint"])
    )
    assert flaws["auroc"] == pytest.approx(np.mean(bad[:, None] > good))
    assert flaws["false_alarms"] == pytest.approx(100 * np.mean(good >= 0.5))
    assert "flaws caught" in knowe("evaluate", asked, "--model=m", "--report=r.html").out
    assert "Missed (1)" in (tmp_path / "r.html").read_text()
