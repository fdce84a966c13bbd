import csv
import json
import os
import shutil
import subprocess
import sys

import pytest
from support import COLOURS, read_results, write_photos

from knowe_jax.report.tables import spreadsheet_safe


@pytest.fixture
def shop(knowe, tmp_path, tiny_encoder):
    """Runs commands on a model that is fitted on `train` and has been taught nothing."""
    write_photos(tmp_path / "train", count=5)
    write_photos(tmp_path / "test", count=2, seed=1)
    assert knowe("fit", "train", "--model=shop", "--encoder", tiny_encoder).status == 0
    return lambda *arguments: knowe(*arguments, "--model=shop")


def test_the_whole_flow(shop):
    def scores():
        result = json.loads(shop("evaluate", "test", "--format=json").out)
        return result["total"], result["coarse"], result["fine"]

    assert scores() == (100, 100, None)
    assert "shop now has 2 coarse and 4 fine classes" in shop("teach", "train").out
    assert scores() == (100, None, 100)
    assert "20 photos already taught" in shop("teach", "train").out

    answers = shop("predict", "test", "--format=jsonl").out
    first = json.loads(answers.splitlines()[0])
    assert (first["label"], first["coarse"], len(first["top"])) == ("orange", "juice", 3)
    assert first["path"].endswith("0.png") and first["confidence"] == first["top"][0]["confidence"]
    assert "runners-up" in shop("predict", first["path"]).out

    shop("forget", "plain").refused("juice/plain, milk/plain")
    assert shop("forget", "milk/plain").status == 0
    info = shop("info").out
    assert "3 fine classes" in info and "forget" in info and "narrow at 16 px" in info
    assert "total" in shop("evaluate", "test").out
    assert "Undid `forget` of milk/plain" in shop("undo").out
    assert shop("predict", "test", "--format=jsonl").out == answers


def test_a_model_answers_the_same_on_another_number_of_devices(shop):
    command = ["predict", "test", "--format=csv"]
    child = subprocess.run(
        [sys.executable, "-m", "knowe_jax.main", *command, "--model=shop"],
        env=os.environ | {"JAX_NUM_CPU_DEVICES": "3"},
        capture_output=True,
        text=True,
        check=True,
    )
    theirs, ours = (
        list(csv.DictReader(text.splitlines())) for text in (child.stdout, shop(*command).out)
    )
    for a, b in zip(theirs, ours, strict=True):
        assert (a["label"], float(a["confidence"])) == (
            b["label"],
            pytest.approx(float(b["confidence"]), abs=2e-4),
        )


def test_unreadable_photos_are_named_and_change_nothing(shop, knowe, tmp_path, tiny_encoder):
    for name in ("juice/orange/bad.jpg", "milk/oat/worse.png"):
        (tmp_path / "train" / name).write_text("no picture")
    before = (tmp_path / "shop" / "classifier.safetensors").read_bytes()
    shop("teach", "train").refused("bad.jpg", "worse.png", "--skip-unreadable")
    knowe("fit", "train", "--model=other", "--encoder", tiny_encoder).refused("bad.jpg")
    assert (tmp_path / "shop" / "classifier.safetensors").read_bytes() == before
    assert not (tmp_path / "other").exists()

    outcome = shop("predict", "~$absent.jpg", "train/juice/orange", "--format=jsonl")
    lines = [json.loads(line) for line in outcome.out.splitlines()]
    assert (outcome.status, ["error" in line for line in lines]) == (2, [True, *[False] * 5, True])
    assert set(lines[-1]) == {"path", "error"} and "bad.jpg" in outcome.err

    outcome = shop("teach", "train", "--skip-unreadable")
    assert "from 20 photos" in outcome.out and "Skipping" in outcome.err


def test_fit_overwrites_only_when_asked(shop, knowe, tiny_encoder):
    shop("teach", "train")
    shop("fit", "train").refused("--overwrite")
    knowe("fit", "train", "--model=train/juice/orange/0.png/x").refused("not a writable folder")
    assert "0 fine classes" in shop("fit", "train", "--overwrite", "--encoder", tiny_encoder).out


def test_a_missing_model_is_named_and_not_created(knowe, tmp_path):
    for command in (["info"], ["undo"], ["teach", "x"], ["predict", "x"]):
        knowe(*command, "--model=absent").refused("no model in absent")
    assert not (tmp_path / "absent").exists()


def test_names_in_csv_cannot_become_formulas(shop, tmp_path):
    (tmp_path / "train/juice/orange").rename(tmp_path / "train/juice/=SUM(A1)")
    (tmp_path / "test/juice/orange/0.png").rename(tmp_path / "@photo.png")
    shop("teach", "train")
    (row,) = csv.DictReader(shop("predict", "@photo.png", "--format=csv").out.splitlines())
    assert (row["path"], row["label"], row["coarse"]) == ("'@photo.png", "'=SUM(A1)", "juice")
    texts = ["+1", "-1", " =1", "\t=1", "a;=1", "a-b"]
    assert list(map(spreadsheet_safe, texts)) == ["'+1", "'-1", "' =1", "\\t=1", "a;'=1", "a-b"]


def test_the_photos_config_pretrains_an_encoder_that_fit_can_use(knowe, tmp_path):
    write_photos(tmp_path / "data/train", count=5)
    write_photos(tmp_path / "data/test", count=2, seed=1)
    ancor = {
        "encoder__name": "narrow",
        "encoder__widths": 8,
        "data__image_size": 16,
        "pretrain__batch_size": 8,
        "pretrain__epochs": 20,
    }
    assert knowe("run", "photos", "--data=data", "--seeds=0", **ancor).status == 0
    pretrained = read_results(tmp_path / "runs/photos")
    assert pretrained["classes"]["fine"] == [name.split("/")[1] for name in COLOURS]

    assert (
        knowe(
            "run", "photos", "--data=data", "--seeds=0", "--out=ready", encoder__name="runs/photos"
        ).status
        == 0
    )
    assert read_results(tmp_path / "ready")["runs"] == pretrained["runs"]
    assert knowe("fit", "data/train", "--model=shop", "--encoder=runs/photos").status == 0
    assert (
        json.loads(knowe("evaluate", "data/test", "--model=shop", "--format=json").out)["total"]
        == 100
    )

    knowe("run", "photos", "--data=data/train").refused("train/COARSE/FINE and test/COARSE/FINE")
    shutil.copy(tmp_path / "data/train/milk/oat/1.png", tmp_path / "data/test/milk/oat/0.png")
    knowe("run", "photos", "--data=data").refused("must not be training photos", "1.png")
    (tmp_path / "data/test/milk/oat/0.png").write_text("no picture")
    knowe("run", "photos", "--data=data").refused("0.png")
