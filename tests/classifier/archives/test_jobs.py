"""Answers as Parquet, in one process."""

import csv
import io
import os
import shutil
import signal
from pathlib import Path

import pandas as pd
import pyarrow.parquet as pq
import pytest
from object_store import BUCKET
from owlvit_support import scene
from support import COLOURS, picture, write_photos

from knowe_jax import Archived, Classifier, InputError, KnoweError
from knowe_jax.classifier.archives import parts, pieces, worker
from knowe_jax.classifier.sample import Sample
from knowe_jax.data.photos.crops import Crop, Whole
from knowe_jax.data.photos.videos.clips import frames_of


@pytest.fixture(autouse=True)
def _small_parts(monkeypatch):
    monkeypatch.setattr(pieces, "SIZES", {"predict": 4, "find": 2})
    monkeypatch.setattr(parts, "_MOST_ROWS", 8)


def paths_in(folder):
    return sorted(pq.read_table(folder)["path"].to_pylist())


def photos_in(folder):
    return sorted(map(str, Path(folder).rglob("*.png")))


def assert_as_printed(folder, text):
    """The CSV rounds, and has `seconds` only beside videos."""
    rows = [x for x in pq.read_table(folder).to_pylist() if x["label"] or x["error"]]
    printed = [{"seconds": ""} | x for x in csv.DictReader(io.StringIO(text))]
    assert len(rows) == len(printed) > 0 and rows[0].keys() == printed[0].keys()

    def place(row):
        return row["path"], float(row["seconds"] or 0), int(row.get("left") or 0)

    for row, cells in zip(sorted(rows, key=place), sorted(printed, key=place), strict=True):
        for name, value in row.items():
            if isinstance(value, float):
                assert value == pytest.approx(float(cells[name]), abs=2e-4), name
            else:
                own = str(value).lower() if isinstance(value, bool) else value
                assert ("" if value is None else str(own)) == cells[name], name


@pytest.mark.parametrize("place", ["pile", "pile.zip", f"{BUCKET}/pile"])
def test_the_rows_are_those_of_the_csv(knowe, store, shop, pile, place):
    store.upload(pile, "pile")
    shutil.make_archive("pile", "zip", pile)
    command = "predict", place, f"--model={shop}", "--exclude=old", "--top=2"
    written = knowe(*command, "--out=out")
    assert written.status == 2 and "Answered 17 photos. out now has 17." in written.out
    assert "Unreadable: 2." in written.err and "no pictures (1), such as" in written.err
    assert_as_printed("out", knowe(*command, "--format=csv").out)
    assert len([*Path("out").glob("part-*")]) > 1

    again = knowe(*command, "--out=out")
    assert again.status == 2 and "Answered 0 photos. out now has 17." in again.out


def test_a_photo_without_objects_has_a_row_and_is_done(knowe, shop, tmp_path):
    (tmp_path / "trays").mkdir()
    things = [((10, 10, 50, 60), COLOURS["milk/oat"]), ((90, 20, 150, 90), COLOURS["juice/plain"])]
    for name, own in (("full", things), ("empty", []), ("one", things[:1])):
        scene(own).save(f"trays/{name}.png")
    command = "find", "trays", f"--model={shop}", "--words=thing"
    assert knowe(*command, "--out=out").status == 0
    assert_as_printed("out", knowe(*command, "--format=csv").out)
    table = pd.read_parquet("out").set_index("path")
    assert len(table) == 4 and table.loc["trays/empty.png"].isna().all()
    assert Classifier.load(shop).find_archive("trays", "out", words="thing") == Archived(3, 0, 0)


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_stopped_run_resumes_with_the_photos_that_came_since(knowe, shop, monkeypatch, number):
    def stopping(*arguments):
        if len(calls) == 2:
            signal.raise_signal(number)
        calls.append(arguments)
        return answered(*arguments)

    write_photos(Path("a"), seed=1)
    calls, answered = [], pieces.answered
    monkeypatch.setattr(pieces, "answered", stopping)
    assert knowe("predict", "a", f"--model={shop}", "--out=a/out").status == 128 + number
    assert len(paths_in("a/out")) == 8  # The second piece was not yet due to be saved.

    monkeypatch.setattr(pieces, "answered", answered)
    Path("a/out/.part-000002.parquet.partial").write_text("What a kill may leave.")
    write_photos(Path("a/0"), count=1)
    write_photos(Path("b"), count=1)
    resumed = knowe("predict", "./a/", "b", "a/milk", f"--model={shop}", "--out=a/out")
    assert "Answered 12 photos" in resumed.out and "Passed over" not in resumed.err
    assert paths_in("a/out") == photos_in(".")
    assert Classifier.load(shop).predict_archive(Path("a").absolute(), "a/out").new == 0


def test_a_run_in_a_bucket_resumes_after_a_lost_upload_or_download(store, shop, tmp_path):
    def run():
        return Classifier.load(shop).predict_archive(f"{BUCKET}/a", f"{BUCKET}/out")

    store.upload(write_photos(tmp_path / "a", seed=1, count=5), "a")
    store.before_commit = lambda name: name.endswith("1.parquet")
    with pytest.raises(KnoweError, match=r"Cannot write .*same command"):
        run()
    store.before_commit = lambda name: False
    store.before_download = lambda name: name.endswith("milk/plain/0.png") and (400, "Not now.")
    with pytest.raises(KnoweError, match="Not now"):
        run()
    store.before_download = lambda name: None
    assert run() == Archived(photos=20, new=8, unreadable=0)
    store.download("out", tmp_path / "out")
    assert paths_in(tmp_path / "out") == [f"{BUCKET}/{x}" for x in store.names("a/.*png")]


def test_of_two_runs_into_one_bucket_one_stops(store, shop, tmp_path):
    def other_run(name):
        store.objects.setdefault(name, b"Another run's.")

    store.before_commit = other_run
    with pytest.raises(InputError, match="Another run is writing"):
        Classifier.load(shop).predict_archive(write_photos(tmp_path), f"{BUCKET}/out")
    assert store.objects == {"out/part-000000.parquet": b"Another run's."}


def test_another_job_is_not_mixed_in(knowe, shop, tmp_path, monkeypatch):
    def predict(*more, model="m", command="predict", out=tmp_path / "out"):
        return knowe(command, "a", f"--model={tmp_path / model}", f"--out={out}", *more)

    shutil.copytree(shop, "m")
    write_photos(Path("a"), count=1)
    assert predict().status == 0
    predict("--top=1").refused("other options: top=3", "another --out")
    predict("--every=2").refused("every=1.0")
    predict(command="find").refused("answers of `predict`")
    knowe("forget", "oat", "--model=m")
    predict().refused("another model")
    knowe("undo", "--model=m")
    assert "Answered 0 photos" in predict().out
    predict(out="a").refused("a holds other files")

    monkeypatch.chdir(shutil.copytree("a", "moved/a").rpartition("/")[0])
    predict().refused(f"paths that start from {tmp_path}.")
    assert len(paths_in(tmp_path / "out")) == 4


def test_a_damaged_part_is_answered_again_and_a_later_format_is_refused(knowe, shop, monkeypatch):
    command = "predict", write_photos(Path("a")), f"--model={shop}", "--out=out"
    knowe(*command)
    (part := Path("out/part-000000.parquet")).write_bytes(part.read_bytes()[:-9])
    knowe(*command).refused(f"{part} is damaged", "Move it away")
    part.unlink()
    assert "Answered 4 photos" in knowe(*command).out and paths_in("out") == photos_in("a")
    monkeypatch.setattr(parts, "FORMAT", 0)
    knowe(*command).refused("has format 1", "Upgrade")


def test_a_folder_may_hold_more_files_than_can_be_listed(knowe, shop, monkeypatch):
    monkeypatch.setattr("knowe_jax.data.photos.files.MOST_FILES", 5)
    command = "predict", write_photos(Path("a")), f"--model={shop}"
    knowe(*command).refused("more than 5 files", "add --out")
    assert knowe(*command, "--out=out").status == 0 and paths_in("out") == photos_in("a")


def test_a_manifests_frames_missing_photos_and_odd_names_are_each_done_once(knowe, shop, pile):
    picture(0).save(odd := os.fsdecode(b"caf\xe9.png"))
    rows = "path,seconds", "clip.mp4,0.3", "clip.mp4,1.3", "gone.jpg,", "milk/oat/0.png,"
    (pile / "list.csv").write_text("\n".join([*rows, rows[-1]]))
    for new in (5, 0):
        result = Classifier.load(shop).predict_archive(["pile/list.csv", odd], "out")
        assert result == Archived(5, new, 1)
    table = pd.read_parquet("out")
    assert [*table["seconds"].dropna()] == [0.25, 1.25] and "caf\\udce9.png" in [*table["path"]]


def test_what_cannot_be_such_a_job_is_refused(knowe, shop):
    def predict(*more):
        return knowe("predict", *more, f"--model={shop}")

    write_photos(Path("a"), count=1)
    Path("none").mkdir()
    predict("absent", "--out=out").refused("absent does not exist")
    predict("none", "--out=out").refused("No photos")
    predict("a", "--out=out", "--within=absent").refused("absent")
    predict("a", "--out=out", "--format=csv").refused("Drop it to write Parquet")
    predict("a", "--out=out", "--explain=why").refused("--explain")
    predict("a", "--cluster=auto").refused("Give a folder with --out")
    for address in ("local", "ray://127.0.0.1:10001", ""):
        predict("a", "--out=out", f"--cluster={address}").refused("no address", "HOST:PORT")
    with pytest.raises(InputError, match="given by its paths"):
        Classifier.load(shop).predict_archive([picture(0)], "out")
    assert predict("a", "--out=out").status == 0  # None of those has claimed the folder.


def test_a_worker_that_cannot_see_the_photos_says_so(knowe):
    """Otherwise each would be done for good, as unreadable."""
    piece = [Sample(x, 0) for x in write_photos(Path("a"), count=1).rglob("*.png")]
    row = {"parcel": worker.parcel(7, [*piece, Sample(Path("b/never.png"), 0)])}
    assert worker.unpacked(worker.without_model(row, lambda _, x: len(x))["outcome"]) == (7, 5, [])
    shutil.rmtree("a/milk")
    with pytest.raises(InputError, match=r"cannot see .*a/milk/.*mount them at the same path"):
        worker.unpacked(worker.without_model(row, lambda _, x: len(x))["outcome"])


def test_the_crops_of_a_photo_and_of_a_frame_can_be_sent(pile):
    for whole in (pile / "milk/oat/0.png", frames_of(pile / "clip.mp4", 1)[1]):
        crop = Crop(Whole(whole, "a name"), (5, 5, 20, 20))
        expected = crop.image(None)  # That leaves an open decoder behind.
        row = {"parcel": worker.parcel(0, [Sample(crop, 0)])}
        outcome = worker.without_model(row, lambda _, x: x[0].decoded(None).image)["outcome"]
        assert worker.unpacked(outcome)[1] == expected
