"""Photos in a bucket are read as those on a disk are."""

import json
import shutil
import sys
from pathlib import Path

import pytest
from object_store import BUCKET
from support import ROOT, picture, write_photos, write_video

from knowe_jax import Classifier, InputError, KnoweError
from knowe_jax.data.photos.labels.finding import Purpose, labelled
from knowe_jax.data.photos.videos.containers import _shows_video

EXPORTS = ROOT / "tests/data/photos/labels/exports.zip"


def test_predict_answers_a_bucket_as_it_does_a_folder(knowe, store, shop, pile, monkeypatch):
    store.upload(pile, "pile")
    store.objects["pile-2/1.jpg"] = b"It only starts as the folder's name does."
    monkeypatch.setattr("knowe_jax.data.photos.bucket_files._MOST_AT_ONCE", 3000)
    options = f"--model={shop}", "--format=csv", "--exclude=old"
    local, remote = (knowe("predict", x, *options) for x in ("pile", f"{BUCKET}/pile/"))
    assert local.status == remote.status == 2 and len(local.out.splitlines()) == 1 + 19
    assert remote.out == local.out.replace("\npile/", f"\n{BUCKET}/pile/")
    assert remote.err == local.err.replace(" pile/", f" {BUCKET}/pile/")
    assert "hidden folders of photos (1)" in remote.err
    assert not [*Path().glob("gs*")]


def test_a_photo_is_downloaded_once_to_be_answered(store, shop, tmp_path):
    store.upload(write_photos(tmp_path, count=1), "a")
    store.objects["a/x//y.png"] = store.objects["a/milk/oat/0.png"]
    store.before_download = (downloads := []).append
    answers = [*(model := Classifier.load(shop)).predict_each(f"{BUCKET}/a")]
    assert sorted(downloads) == store.names(".*png") and len(answers) == 5
    assert model.predict(answers[0].path)[0].path == answers[0].path


@pytest.mark.parametrize(
    "name", ["box-coco", "box-yolo", "box-yolo_ultralytics/data.yaml", "box-voc", "tag-cvat"]
)
def test_an_export_is_read_in_a_bucket_and_in_a_zip_there(store, tmp_path, name):
    def rows(root):
        (found,) = labelled(f"{root}/{name}", Purpose(takes_boxes=True))
        return [(str(x.path).removeprefix(str(root)), x.label, x.box) for x in found.rows]

    shutil.unpack_archive(EXPORTS, tmp_path)
    store.upload(tmp_path, "all")
    store.objects["all.zip"] = EXPORTS.read_bytes()
    assert rows(f"{BUCKET}/all") == rows(f"{BUCKET}/all.zip") == rows(tmp_path) != []


def test_a_lesson_from_a_bucket_is_the_local_one(knowe, store, shop, tmp_path):
    store.upload(write_photos(tmp_path / "more", seed=2), "more")
    for model, photos in (("local", "more"), ("remote", f"{BUCKET}/more")):
        shutil.copytree(shop, model)
        outcome = knowe("teach", photos, f"--model={model}")
        assert "from 12 photos" in outcome.out and "Passing over" not in outcome.err
    local, remote = (Classifier.load(x)._contents.packed.digest for x in ("local", "remote"))
    assert local == remote


def test_a_manifest_names_photos_as_it_would_on_a_disk(knowe, store, shop, tmp_path):
    store.upload(write_photos(tmp_path / "a", seed=2), "a")
    here = tmp_path / "a/milk/plain/0.png"  # A bucket's manifest never names a local file.
    lines = "path", "../a/milk/oat/0.png", f"{BUCKET}/a/juice/plain/1.png", "gone.png", str(here)
    store.objects["lists/all.csv"] = "\n".join(lines).encode()
    out = knowe("predict", f"{BUCKET}/lists/all.csv", f"--model={shop}", "--format=jsonl").out
    answers = [x.get("label") or x["error"] for x in map(json.loads, out.splitlines())]
    assert answers == ["oat", "plain", *["No such file or directory"] * 2]


def test_labels_for_another_tool_are_written_to_a_bucket(knowe, store, shop, tmp_path):
    store.upload(write_photos(tmp_path / "a", ["milk/oat"], 1), "a")
    command = "predict", f"{BUCKET}/a", f"--model={shop}", "--format=label-studio"
    assert knowe(*command, f"--out={BUCKET}/out").status == 0
    assert store.objects["out/images/0.png"] == store.objects["a/milk/oat/0.png"]
    assert store.names(r"out/.*\.json")
    knowe(*command, f"--out={BUCKET}/out").refused("is not empty")


def test_what_cannot_be_reached_is_explained(knowe, store, shop, monkeypatch):
    def predict(path):
        return knowe("predict", path, f"--model={shop}")

    predict("gs://absent/a").refused("no bucket gs://absent", "Check the name")
    predict("s3://").refused("names no bucket", "s3://BUCKET/FOLDER")
    knowe("teach", f"{BUCKET}/absent", f"--model={shop}").refused("does not exist")
    knowe("info", f"--model={BUCKET}/model").refused("Give a local path")
    store.refusal = 401, "Anonymous caller."
    predict(f"{BUCKET}/a").refused("no credentials", "application-default login")
    monkeypatch.setattr("fsspec.filesystem", lambda name: __import__("s3fs"))
    monkeypatch.setitem(sys.modules, "s3fs", None)
    predict("s3://traps/a").refused("s3://traps/a", "`pip install s3fs`")


def test_a_failed_download_is_not_taken_for_a_broken_photo(store, shop, tmp_path):
    store.upload(write_photos(tmp_path, seed=2), "a")
    store.before_download = lambda name: name.endswith("oat/1.png") and (400, "Not now.")
    with pytest.raises(KnoweError, match=r"oat/1\.png: Not now.*same command") as raised:
        Classifier.load(shop).teach(f"{BUCKET}/a", skip_unreadable=True)
    assert not isinstance(raised.value, InputError)


def test_nor_is_one_amid_a_long_video_taken_for_its_end(store, shop, tmp_path, monkeypatch):
    def fail_once(_):
        requests.append(None)
        return len(requests) == failing and (400, "Not now.")

    video = write_video(tmp_path / "a.mkv", [picture(x, size=(160, 120)) for x in range(40)])
    store.objects["a.mkv"], store.before_download = video.read_bytes(), fail_once
    for name in ("_MOST_AT_ONCE", "_PIECE"):
        monkeypatch.setattr(f"knowe_jax.data.photos.bucket_files.{name}", 2**14)
    model, requests, failing = Classifier.load(shop), [], 0
    assert len([*model.predict_each(f"{BUCKET}/a.mkv")]) == 10 and len(requests) > 6
    for failing in range(1, len(requests)):  # noqa: B007
        requests.clear()
        _shows_video.cache_clear()
        with pytest.raises(KnoweError, match="Not now"):
            [*model.predict_each(f"{BUCKET}/a.mkv")]
