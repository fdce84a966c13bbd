"""The exported finder in ONNX Runtime, against `Classifier.find`."""

import json
import re
import subprocess
import sys

import numpy as np
import pytest
from onnx import TensorProto, helper
from owlvit_support import FLAWS, board, tiny_owlvit, write_boards
from support import ROOT

from knowe_jax import Classifier
from knowe_jax.detection.boxes import box_iou
from knowe_jax.detection.detector import Recipe
from knowe_jax.export import finder
from knowe_jax.export.assembly import serialised
from knowe_jax.export.sessions import open_session

EXAMPLE = re.findall(r"```python\n(.*?)```", (ROOT / "docs/using/export.md").read_text(), re.S)[1]


def without(modules, program):
    script = f"import sys; sys.modules.update(dict.fromkeys({modules}))\n{program}"
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout.splitlines()


def rows_of(done):
    assert done.returncode == 0, done.stderr
    return [*map(json.loads, done.stdout.splitlines())]


def assert_same_objects(rows, found):
    assert len(rows) == len(found) > 2
    ious = box_iou(np.array([x["box"] for x in rows]), np.array([x.box for x in found]))
    assert ious.max(1).min() > 0.8
    for row, own in zip(rows, (found[place] for place in ious.argmax(1)), strict=True):
        assert row["label"] == own.label
        assert row["objectness"] == pytest.approx(own.objectness, abs=0.03)


@pytest.mark.parametrize("size", [(50, 70), (400, 310)])
def test_the_graph_resizes_as_pillow_does(size):
    chain, photo = finder._Chain(), board(0)[0].resize(size)
    source = helper.make_tensor_value_info("photo", TensorProto.UINT8, ["height", "width", 3])
    result = helper.make_empty_tensor_value_info(finder._squashed(chain, 128))
    session = open_session(serialised(chain.graphs, source, [result], {}))
    (found,) = session.run(None, {"photo": np.asarray(photo)})
    assert np.mean(found != np.asarray(photo.resize((128, 128)))) < 0.002


@pytest.fixture
def lesson(knowe, tmp_path):
    board(10, [*FLAWS.values()] * 2)[0].resize((300, 260)).save("photo.jpg", quality=98)
    return write_boards(tmp_path / "train", range(5))


def test_the_file_finds_in_the_smallest_install_and_in_the_example(
    knowe, light, lesson, tiny_encoder
):
    (model := Classifier.new(lesson, encoder=tiny_encoder)).save("m")
    assert model._contents.finder.patch_head is not None
    assert "their finder" in knowe("export", "--model=m", "--out=shop.onnx", "--int8").out
    found = model.find("photo.jpg")
    arguments = "find", "photo.jpg", "--model=shop.onnx", "--format=jsonl", "--draw=out"
    assert_same_objects(rows_of(light(*arguments)), found)
    lines = without(["jax", "flax", "onnx", "scipy", "matplotlib", "knowe_jax"], EXAMPLE)
    assert len(lines) == len(found) and len(EXAMPLE.splitlines()) <= 13
    knowe("find", "photo.jpg", "--model=shop.onnx", "--words=rust").refused("folder")


def test_a_file_with_proposals_names_by_crops_and_one_without_boxes_says_so(
    knowe, lesson, tiny_encoder, tmp_path, monkeypatch
):
    (tmp_path / "owl").mkdir()
    proposer = tiny_owlvit(tmp_path / "owl")
    monkeypatch.setattr("knowe_jax.encoders.owlvit.detector.published", lambda: proposer)
    plain = Classifier.new([board(20)[0]], ["bare"], encoder=tiny_encoder)
    # A random network would never be chosen, and its boxes score little.
    monkeypatch.setattr("knowe_jax.detection.held_out.recipes", lambda _: [Recipe(2, True)] * 4)
    model = plain.teach(lesson)
    weights = model._contents.finder.detector.weights
    weights.proposals[:] = np.random.default_rng(0).normal(0, 0.2, weights.proposals.shape)
    weights.proposals[-1] = 1
    model.export("shop.onnx")
    lines = knowe(
        "find", "photo.jpg", "--model=shop.onnx", "--format=jsonl", "--min-objectness=0.1"
    )
    found = model.find("photo.jpg", min_objectness=0.1)
    assert_same_objects([*map(json.loads, lines.out.splitlines())], found)
    plain.export("plain.onnx")
    knowe("find", "photo.jpg", "--model=plain.onnx").refused("no finder")


def test_the_file_finds_flaws_of_each_product_in_the_smallest_install(knowe, light, tiny_encoder):
    boards = [board(seed)[0] for seed in range(20)]
    photos = [*boards[:10], *(x.point(lambda shade: shade + 60) for x in boards[10:])]
    model = Classifier.new(photos, ["dark"] * 10 + ["pale"] * 10, normal=True, encoder=tiny_encoder)
    model.export("line.onnx", int8=True)
    board(30, [*FLAWS.values()] * 2)[0].save("photo.png")
    arguments = "find", "photo.png", "--model=line.onnx", "--format=jsonl", "--draw=out"
    rows = rows_of(light(*arguments))
    assert_same_objects(rows, model.find("photo.png"))
    assert all(x["unfamiliar"] and x["label"] == "dark" for x in rows)
