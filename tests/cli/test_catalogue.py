"""The commands that make and rearrange a tree of classes."""

import csv
import itertools
import json
import shutil
import subprocess
import sys

import numpy as np
import pytest
from support import COLOURS, picture, write_photos

from knowe_jax import Classifier


@pytest.fixture
def shop(knowe, tmp_path, tiny_encoder):
    write_photos(tmp_path / "train/drinks", ["juice/orange", "juice/plain", "milk/oat"])
    write_photos(tmp_path / "lesson", ["milk/plain"])
    outcome = knowe("new", "train", "--model=shop", "--encoder", tiny_encoder)
    assert "Learned drinks/juice/orange" in outcome.out
    return lambda *arguments: knowe(*arguments, "--model=shop")


def test_a_catalogue_grows_and_is_rearranged(shop, tmp_path):
    assert "Taught drinks/milk/plain from 3 photos" in shop("teach", "lesson").out
    write_photos(tmp_path / "loose", ["milk/plain"], seed=1)
    assert shop("teach", "loose/milk/plain", "--under=milk").status == 0
    assert "Moved drinks/milk/oat to oat" in shop("move", "oat", "/").out
    shop("move", "orange", "juice/plain").refused("--merge")
    assert shop("move", "orange", "juice/plain", "--merge").status == 0
    drawn = """
drinks (12)
|-- juice (6)
|   `-- plain (6)
`-- milk (6, 3 of them its own)
    `-- plain (3)
oat (3)
"""
    assert drawn in shop("info").out
    assert "Undid `merge` of drinks/juice/orange into drinks/juice/plain" in shop("undo").out
    assert "Forgot drinks." in shop("forget", "drinks").out


def test_doubts_name_the_files(shop, tmp_path):
    shutil.copy(tmp_path / "lesson/milk/plain/0.png", tmp_path / "lesson/milk/plain/0 copy.png")
    assert "lesson/milk/plain/0 copy.png" in shop("teach", "lesson").err


def test_every_format_has_the_lineage_and_marks_the_unfamiliar(shop, tmp_path):
    picture(0, (20, 20, 250)).save(tmp_path / "sea.png")
    # The first photos are bursts, from which it cannot tell how far a class reaches.
    rng = np.random.default_rng(0)
    for name, number in itertools.product(["juice/orange", "juice/plain", "milk/oat"], range(3, 9)):
        shade = np.clip(COLOURS[name] + rng.normal(0, 25, 3), 0, 255)
        picture(number, shade).save(tmp_path / f"train/drinks/{name}/{number}.png")
    shop("teach", "train")
    shop("move", "oat", "/")
    given = ("predict", "train/drinks/milk/oat/0.png", "train/drinks/juice/orange/0.png", "sea.png")
    oat, orange, sea = shop(*given).out.splitlines()[2:]
    assert oat.split()[1] == "oat" and orange.split()[1:3] == ["orange", "drinks/juice"]
    assert "none of these" in sea

    lines = [json.loads(x) for x in shop(*given, "--format=jsonl").out.splitlines()]
    rows = list(csv.DictReader(shop(*given, "--format=csv").out.splitlines()))
    assert [x["unfamiliar"] for x in lines] == [False, False, True]
    assert [x["unfamiliar"] for x in rows] == ["false", "false", "true"]
    assert lines[1]["lineage"] == rows[1]["lineage"].split("/") == ["drinks", "juice", "orange"]
    assert float(rows[2]["familiarity"]) == pytest.approx(lines[2]["familiarity"], abs=1e-4)
    within = shop(*given, "--format=jsonl", "--within=juice", "--complete").out
    assert {len(json.loads(x)["lineage"]) for x in within.splitlines()} == {3}


def test_predicts_own_csv_is_a_manifest(shop, tmp_path):
    (tmp_path / "answers.csv").write_text(shop("predict", "train", "--format=csv").out)
    assert (
        json.loads(shop("evaluate", "answers.csv", "--format=json").out)["taught_accuracy"] == 100
    )


def test_info_imports_no_jax_and_keeps_names_as_text(shop):
    assert "\x1b" not in shop("move", "oat", "\x1b[2Joat").out
    code = "import sys, knowe_jax.main as m; m.main(['info', '--model=shop']); print(*sys.modules)"
    shown = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stdout
    assert "\\x1b[2Joat (3)" in shown and "narrow at 16 px (own weights" in shown
    assert "numpy" in shown.split() and "jax" not in shown.split()


def counts():
    return {"/".join(x): n for x, n in Classifier.load("shop").photo_counts.items() if n}


def test_a_branchs_own_folder_teaches_that_branch(shop, tmp_path):
    shop("teach", "lesson/milk/plain", "--under=/orange")
    before = counts()
    assert before["orange"] == before["drinks/juice/orange"] == 3
    assert "Nothing changed" in shop("teach", "train/drinks/juice").out
    scores = json.loads(shop("evaluate", "train/drinks/juice", "--format=json").out)
    assert scores["taught_accuracy"] == 100
    (tmp_path / "train/drinks/juice/lime").mkdir()
    picture(0, (40, 200, 40)).save(tmp_path / "train/drinks/juice/lime/0.png")
    shop("teach", "train/drinks/juice")
    assert counts() == before | {"drinks/juice/lime": 1}


def test_two_folders_of_one_name_are_two_classes(shop, tmp_path):
    before = counts()
    shutil.copytree(tmp_path / "lesson/milk/plain", tmp_path / "train/orange")
    (tmp_path / "train/drinks/milk/oat").rename(tmp_path / "train/oat")  # Still found by its name.
    shop("teach", "train")
    assert counts() == before | {"orange": 3}
    assert "Nothing changed" in shop("teach", "train").out


def test_photos_that_are_boxed_and_missing_are_all_named(shop, tmp_path):
    rows = "".join(f"{x}.png,oat,1,1,9,9\n" for x in "ab")
    (tmp_path / "m.csv").write_text(f"path,label,x1,y1,x2,y2\n{rows}")
    shop("teach", "m.csv").refused("Cannot read 2 photos", "a.png", "b.png")
