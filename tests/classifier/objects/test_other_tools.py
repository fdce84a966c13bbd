"""Each written format loads in its own tool's library, and teaches what the CSV does."""

import csv
import importlib.util
import io
import json
import shutil
from pathlib import Path
from urllib.parse import unquote

import numpy as np
import pytest
import supervision as sv
from owlvit_support import assert_same_sums, scene
from PIL import Image
from pycocotools.coco import COCO
from support import write_photos

from knowe_jax import Classifier

SIDES = "left", "top", "right", "bottom"


def heavy(package):
    if not importlib.util.find_spec(name := package.partition(".")[0]):
        pytest.skip(f"{name} is not installed, since it is too large for the extra `test`")
    return importlib.import_module(package)


@pytest.fixture
def written(shop):
    """Write a format into `set`. Returns the same answers from the CSV, sorted."""

    def write(form, command="find", source="test"):
        Path("found.csv").write_text(text := shop(command, source, "--format=csv").out, "utf-8")
        assert shop(command, source, f"--format={form}", "--out=set").status == 0
        rows = [
            (Path(x["path"]).stem, x["lineage"], *(int(x[y]) for y in SIDES if y in x))
            for x in csv.DictReader(io.StringIO(text))
        ]
        assert rows
        return sorted(rows)

    return write


@pytest.fixture
def awkward(shop):
    """A name that XML and YAML must quote, a photo that its EXIF turns, and an empty one."""
    assert shop("move", "oat", 'Cr\xe8me: "<A> & B" #1').status == 0
    (exif := Image.Exif())[0x0112] = 6
    turned = Image.open("test/1.png").transpose(Image.Transpose.ROTATE_90)
    turned.save("test/on its side.jpg", exif=exif, quality=95)
    scene([]).save("test/empty.png")


def row(path, label, corners=()):
    return Path(path).stem, label, *(round(float(x)) for x in corners)


def assert_teaches_as_the_csv(source):
    model = Classifier.load("m")
    ours, theirs = model.teach(source), model.teach("found.csv")
    assert ours.photo_counts == theirs.photo_counts != model.photo_counts
    assert {*ours._state.ledger.keys} == {*theirs._state.ledger.keys}
    assert_same_sums(ours, theirs)


@pytest.mark.parametrize("form", ["coco", "yolo"])
def test_supervision_loads_a_dataset_that_teaches_what_the_csv_does(shop, written, form):
    expected = written(form)
    shop("find", "test", f"--format={form}", "--out=set").refused("not empty")
    if form == "coco":
        theirs = sv.DetectionDataset.from_coco("set/images", "set/annotations.json")
        assert len(COCO("set/annotations.json").anns) == len(expected)
    else:
        theirs = sv.DetectionDataset.from_yolo("set/images", "set/labels", "set/data.yaml")
    assert expected == sorted(
        row(path, theirs.classes[number], box)
        for path, own in theirs.annotations.items()
        for box, number in zip(own.xyxy, own.class_id, strict=True)
    )
    assert theirs.classes == Classifier.load("m").find("test/0.png").classes
    assert_teaches_as_the_csv("set")


def test_coco_keeps_the_ids_of_its_truth_for_pycocotools(shop, tmp_path):
    truth = json.loads(shop("find", "test", "--format=coco").out)
    assert truth["images"][0]["file_name"] == "0.png"
    assert len(truth["categories"]) == len(Classifier.load("m").photo_counts)
    for own in (*truth["images"], *truth["categories"]):
        own["id"] += 500
    for own in truth["annotations"]:
        own["image_id"], own["category_id"] = own["image_id"] + 500, own["category_id"] + 500
    (tmp_path / "test/truth.json").write_text(json.dumps(truth))
    found = json.loads(shop("find", "test/truth.json", "--format=coco").out)
    assert found["annotations"] == truth["annotations"] != []
    assert len(COCO("test/truth.json").loadRes(found["annotations"]).anns) == len(
        found["annotations"]
    )


@pytest.mark.parametrize("command", ["find", "predict"])
def test_label_studios_predictions_teach_once_they_are_accepted(shop, written, tmp_path, command):
    source = "test" if command == "find" else write_photos(tmp_path / "photos")
    shop(command, source, "--format=label-studio").refused("--out")
    written("label-studio", command, source)
    tasks = json.loads((tmp_path / "set/tasks.json").read_text())
    assert 'value="juice/orange"' in (tmp_path / "set/interface.xml").read_text()
    accepted = [{"data": x["data"], "annotations": x["predictions"]} for x in tasks]
    (tmp_path / "set/tasks.json").write_text(json.dumps(accepted))
    assert_teaches_as_the_csv("set")


@pytest.mark.parametrize("command", ["find", "predict"])
def test_label_studios_sdk_accepts_the_interface_and_the_predictions(request, tmp_path, command):
    sdk = heavy("label_studio_sdk.label_interface")
    request.getfixturevalue("awkward")
    source, found = "test" if command == "find" else write_photos(tmp_path / "photos", count=1), []
    if command == "predict":
        Classifier.update("m", lambda x: x.teach(source, force=True))
    expected = request.getfixturevalue("written")("label-studio", command, source)
    (interface := sdk.LabelInterface(Path("set/interface.xml").read_text("utf-8"))).validate()
    for task in json.loads(Path("set/tasks.json").read_text()):
        (prediction,), path = task["predictions"], unquote(task["data"]["image"]).split("?d=")[1]
        # Given predictions, `validate_task` of release 2.1 fails with a TypeError of its own.
        assert interface.validate_task({"data": task["data"]}) and Path("set", path).is_file()
        assert interface.validate_prediction(prediction, return_errors=True) == []
        for result in prediction["result"]:
            value, corners = result["value"], ()
            if command == "find":
                x, y, width, height = map(value.get, ("x", "y", "width", "height"))
                size = np.tile([result["original_width"], result["original_height"]], 2)
                corners = size * [x, y, x + width, y + height] / 100
            found.append(row(path, *value[result["type"]], corners))
            value[result["type"]] = ["no such class"]
            assert not interface.validate_prediction(prediction)
    assert sorted(x[1:] for x in found) == sorted(x[1:] for x in expected)


@pytest.mark.parametrize("form", ["coco", "yolo"])
def test_fiftyone_loads_a_dataset(request, tmp_path, monkeypatch, form):
    monkeypatch.setenv("FIFTYONE_DO_NOT_TRACK", "true")
    monkeypatch.setenv("FIFTYONE_DATABASE_DIR", str(tmp_path / "database"))
    fo = heavy("fiftyone")
    request.getfixturevalue("awkward")
    expected, found = request.getfixturevalue("written")(form), []
    if form == "coco":
        places = {"data_path": "images", "labels_path": "annotations.json"}
        places["label_types"] = "detections"
        kind = fo.types.COCODetectionDataset
    else:
        places, kind = {"yaml_path": "data.yaml"}, fo.types.YOLOv5Dataset
    dataset = fo.Dataset.from_dir("set", kind, label_field="found", **places)
    for sample in dataset:
        for own in sample.found.detections if sample.found else ():
            x, y, width, height = own.bounding_box
            corners = np.tile([200, 150], 2) * [x, y, x + width, y + height]
            found.append(row(sample.filepath, own.label, corners))
            assert form == "yolo" or 0 < own.confidence <= 1
    assert sorted(found) == expected and len(dataset) == 4


def test_ultralytics_loads_a_dataset_from_any_folder(request, tmp_path, monkeypatch):
    monkeypatch.setenv("YOLO_OFFLINE", "true")  # That also turns its analytics off.
    monkeypatch.setenv("YOLO_CONFIG_DIR", str(tmp_path))
    data = heavy("ultralytics.data")
    monkeypatch.setattr(data.utils, "check_font", lambda *_: None)  # It would download one.
    request.getfixturevalue("awkward")
    expected = request.getfixturevalue("written")("yolo")
    about = data.utils.check_det_dataset(shutil.move("set", "moved") + "/data.yaml", False)
    dataset, found = data.YOLODataset(about["train"], data=about, augment=False), []
    for photo in dataset.labels:
        for (number,), (x, y, width, height) in zip(photo["cls"], photo["bboxes"], strict=True):
            corners = [x - width / 2, y - height / 2, x + width / 2, y + height / 2]
            corners = np.tile(photo["shape"][::-1], 2) * corners
            found.append(row(photo["im_file"], about["names"][int(number)], corners))
    assert sorted(found) == expected and len(dataset) == 4
