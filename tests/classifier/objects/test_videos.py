"""Videos that PyAV writes, as lessons and as questions."""

import csv
import json
import shutil

import numpy as np
import pytest
from owlvit_support import scene
from PIL import Image, ImageOps
from support import COLOURS, picture, write_photos, write_video

from knowe_jax import Classifier, Manifest
from knowe_jax.data.photos.videos.clips import frames_of
from knowe_jax.heads.tree.classes import Classes

ORANGE, OAT = COLOURS["juice/orange"], COLOURS["milk/oat"]


@pytest.fixture
def shop(knowe, tmp_path, tiny_encoder):
    knowe("new", write_photos(tmp_path / "photos"), "--model=m", f"--encoder={tiny_encoder}")
    return lambda *arguments: knowe(*arguments, "--model=m")


@pytest.mark.parametrize("name", ["a.mp4", "a.MOV", "a.mkv", "a.webm", "a.avi"])
def test_frames_are_answered_with_their_times(shop, tmp_path, name):
    write_video(tmp_path / name, [picture(i, ORANGE if i < 6 else OAT) for i in range(12)])
    lines = shop("predict", name, "--format=jsonl", "--every=0.5").out.splitlines()
    answers = [(x["seconds"], x["label"]) for x in map(json.loads, lines)]
    assert answers == [(i / 2, "orange" if i < 3 else "oat") for i in range(6)]
    assert f"{name} at 2 s" in shop("predict", name).out
    assert shop("predict", name, "--format=csv").out.splitlines()[0].endswith(",seconds,taught")
    shop("predict", name, "--every=0").refused("--every")


@pytest.mark.parametrize("rotation", [90, -90, 180])
def test_a_turned_clip_is_upright(shop, tmp_path, rotation):
    upright = scene([((20, 30, 80, 70), ORANGE)])
    write_video(tmp_path / "a.mov", [upright.rotate(-rotation, expand=True)] * 5, 4, rotation)
    rows = [json.loads(x) for x in shop("find", "a.mov", "--format=jsonl").out.splitlines()]
    assert [x["seconds"] for x in rows] == [0, 1]
    np.testing.assert_allclose(rows[1]["box"], (20, 30, 80, 70), atol=2)


def test_a_clip_counts_as_one_photo_once_and_is_taken_back(shop, tmp_path):
    shades = np.random.default_rng(0).normal((40, 200, 40), 40, (24, 3)).clip(0, 255)
    clip = write_video(tmp_path / "clips/lime/a.mp4", [picture(0, x) for x in shades])
    before, outcome = Classifier.load("m"), shop("teach", "clips")
    assert "lime from 6 photos" in outcome.out and "copies" not in outcome.err
    model = Classifier.load("m")
    assert Classes.of(model._state.sums).counts[model._state.column_of[("lime",)]] <= 1.001
    assert "lime" in model.estimate().unmeasured
    assert before.teach([Manifest(clip, every=2)], ["lime"]).photo_counts[("lime",)] == 3
    shutil.copy(clip, "copy.mp4")
    assert "6 photos already taught" in shop("teach", "copy.mp4", "--under=lime").out
    shop("forget", "--photos", "copy.mp4")
    assert Classifier.load("m").photo_counts == before.photo_counts


def test_few_frames_are_held_and_any_order_gives_the_same(tmp_path):
    path = write_video(tmp_path / "a.mp4", [Image.new("L", (32, 32), 6 * i) for i in range(40)])
    frames = frames_of(path, 0.25)
    for number in [*range(0, 40, 3), 38, 2, 1, 20]:
        assert abs(np.median(frames[number].image(None)) - 6 * number) < 3
        assert len(frames[0].clip._held) <= 8


def test_a_live_photos_video_is_passed_over_and_a_broken_one_named(shop, tmp_path, monkeypatch):
    write_video(tmp_path / "photos/milk/oat/0.mov", [picture(0, OAT)] * 4)
    assert "Nothing changed" in shop("teach", "photos").out
    (tmp_path / "photos/milk/oat/cut.mp4").write_text("#EXTM3U\n#EXTINF:1,\n0.mov\n")
    shop("teach", "photos").refused("cut.mp4", "damaged, or no video")
    for module in ("videos.containers", "listing"):
        monkeypatch.setattr(f"knowe_jax.data.photos.{module}.can_read_videos", lambda: False)
    assert "[video]" in shop("teach", "photos").err
    shop("predict", "photos/milk/oat/0.mov").refused("[video]")


@pytest.mark.parametrize("rotation", [0, 90, -90, 180])
@pytest.mark.parametrize(("flag", "flip"), [("hflip", ImageOps.mirror), ("vflip", ImageOps.flip)])
def test_a_mirrored_clip_is_shown_as_players_show_it(tmp_path, rotation, flag, flip):
    upright = scene([((20, 30, 80, 70), ORANGE)])
    stored = flip(upright).rotate(-rotation, expand=True)
    path = write_video(tmp_path / "a.mov", [stored] * 2, 4, rotation, **{flag: True})
    shown = np.asarray(frames_of(path, 1)[0].image(None), float)
    assert np.abs(shown - np.asarray(upright))[35:65, 25:75].mean() < 10


def test_a_taught_clip_moves_and_leaves_whole_under_any_every(shop, tmp_path):
    shades = np.random.default_rng(0).normal((40, 200, 40), 40, (24, 3)).clip(0, 255)
    write_video(tmp_path / "a.mp4", [picture(0, x) for x in shades])
    before = Classifier.load("m").photo_counts
    shop("teach", "a.mp4", "--under=lime", "--every=0.75")
    assert "Nothing changed" in shop("teach", "a.mp4", "--under=lime", "--every=1.5").out
    shop("teach", "a.mp4", "--under=pear", "--every=2")
    counts = Classifier.load("m").photo_counts
    assert counts[("pear",)] == 10 and not counts.get(("lime",))
    shop("forget", "--photos", "a.mp4")
    assert Classifier.load("m").photo_counts == before


def test_the_answers_for_a_clip_can_be_taught_frame_by_frame(shop, tmp_path):
    write_video(tmp_path / "a.mp4", [picture(i, ORANGE if i < 6 else OAT) for i in range(12)])
    (tmp_path / "a.csv").write_text(shop("predict", "a.mp4", "--format=csv", "--every=0.5").out)
    before = Classifier.load("m").photo_counts
    assert "from 6 photos" in shop("teach", "a.csv").out
    model = Classifier.load("m")
    for label in [("juice", "orange"), ("milk", "oat")]:
        assert model.photo_counts[label] == before[label] + 3
    assert len(shop("predict", "a.csv", "--format=jsonl").out.splitlines()) == 6
    (tmp_path / "b.csv").write_text("path,seconds\na.mp4,2.5\n")
    assert "1 photo of milk/oat" in shop("forget", "--photos", "b.csv").out
    shop("forget", "--photos", "a.mp4")
    assert Classifier.load("m").photo_counts == before
    (tmp_path / "b.csv").write_text("path,label,seconds\na.mp4,oat,3\n")
    shop("teach", "b.csv").refused("a.mp4 ends at 2.75 s")


@pytest.mark.parametrize(("form", "name"), [("csv", "a.csv"), ("coco", "a.json")])
def test_what_is_found_in_a_clip_can_be_taught_and_taken_back(shop, tmp_path, form, name):
    things = [((20, 30, 80, 70), ORANGE), ((100, 60, 160, 120), OAT)]
    write_video(tmp_path / "a.mp4", [scene([things[i // 4]], seed=i) for i in range(8)])
    (tmp_path / name).write_text(shop("find", "a.mp4", f"--format={form}").out)
    before = Classifier.load("m").photo_counts
    assert "from 2 photos" in shop("teach", name).out
    found = csv.DictReader(shop("find", "a.mp4", "--format=csv").out.splitlines())
    assert [(x["seconds"], x["label"]) for x in found] == [("0.0", "orange"), ("1.0", "oat")]
    assert json.loads(shop("evaluate", name, "--format=json").out)["taught_accuracy"] == 100
    shop("forget", "--photos", "a.mp4", "--every=5")
    model = Classifier.load("m")
    assert model.photo_counts == before and not model.boxed_photos
    (tmp_path / "b.csv").write_text("path,label,x1,y1,x2,y2\na.mp4,oat,1,1,30,30\n")
    shop("teach", "b.csv").refused("line 2", "`seconds`")


def weight_of(model, name):
    return Classes.of(model._state.sums).counts[model._state.column_of[name,]]


@pytest.mark.parametrize("box", ["", ",2,2,30,26"])
def test_frames_in_many_lessons_weigh_what_they_do_in_one(shop, tmp_path, box):
    shades = np.random.default_rng(0).normal((40, 200, 40), 15, (10, 3)).clip(0, 255)
    write_video(tmp_path / "a.mp4", [picture(0, x) for x in shades], rate=1)

    def frames(*seconds):
        header = "path,label,seconds" + ",left,top,right,bottom" * bool(box)
        (tmp_path / "a.csv").write_text(
            "\n".join([header, *(f"a.mp4,lime,{x}{box}" for x in seconds)])
        )
        return tmp_path / "a.csv"

    model = before = Classifier.load("m")
    for seconds in range(10):
        model = model.teach(frames(seconds))
        assert model.history[-1].photos == 1
    at_once = before.teach(frames(*range(10)))
    assert model.photo_counts == at_once.photo_counts and weight_of(model, "lime") < 2
    assert weight_of(model, "lime") == pytest.approx(weight_of(at_once, "lime"), abs=1e-3)
    assert model.estimate().unmeasured == at_once.estimate().unmeasured
    few = model.forget_photos(frames(*range(8)))
    assert weight_of(few, "lime") == pytest.approx(
        weight_of(before.teach(frames(8, 9)), "lime"), abs=1e-3
    )
