"""What `predict` and `find` print, read back as labels."""

import csv
import io
import itertools
import json
from pathlib import Path

import pytest
from PIL import Image
from support import touch, write_photos

from knowe_jax import Classifier, Found, InputError, Manifest, Prediction, Sighting
from knowe_jax.classifier.answers.prediction import candidate
from knowe_jax.cli.finding import write_counts, write_objects
from knowe_jax.cli.handing_on import coco_text
from knowe_jax.cli.printing import write_predictions
from knowe_jax.data.photos.labels.finding import Purpose, labelled, photos_at
from knowe_jax.taxonomy import Label, split_path

JUG = "Kitchen/Pots/Jug"
FILES = {"csv": "answers.csv", "jsonl": "answers.jsonl", "coco": "answers.json"}


@pytest.fixture(autouse=True)
def _in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def answer(photo, label=JUG, kind=Prediction, **more):
    touch(Path(), [photo])
    best = candidate(split_path(label), 0.5)
    return kind(**vars(best), top=(best,), path=Path(photo), **more)


def predicted(form, *answers):
    with (path := Path(FILES[form])).open("w") as out:
        write_predictions(answers, form, (), False, out)
    return path


def three(form, label=JUG):
    doubted = answer("b.jpg", label, unfamiliar=True), answer("c.jpg", label, unsure=True)
    return predicted(form, answer("a.jpg", label), *doubted)


def sightings():
    def found(photo, left, **marks):
        return answer(photo, kind=Found, box=(left, 0, left + 5, 5), **marks)

    tray = found("a.jpg", 0), found("a.jpg", 10, unfamiliar=True), found("a.jpg", 20, unsure=True)
    alone = (found("b.jpg", 30, unfamiliar=True),)
    return [Sighting(x[0].path, None, (50, 50), x) for x in (tray, alone)]


def found_in(form):
    with (path := Path(FILES[form])).open("w") as out:
        if form == "coco":
            classes = sorted({Label(*x.lineage) for own in sightings() for x in own.objects})
            out.write(coco_text(sightings(), classes, ["."]))
        else:
            write_objects(sightings(), form, (), False, out)
    return path


def edit(path, row, drop=(), **cells):
    """Change one row, as a spreadsheet or an editor would."""
    lines = path.read_text().splitlines()
    rows = [*map(json.loads, lines)] if path.suffix == ".jsonl" else [*csv.DictReader(lines)]
    rows[row] |= cells
    rows = [{x: y for x, y in own.items() if x not in drop} for own in rows]
    if path.suffix == ".jsonl":
        return path.write_text("\n".join(map(json.dumps, rows)))
    writer = csv.DictWriter(text := io.StringIO(), [*rows[row]])
    writer.writeheader()
    writer.writerows(rows)
    path.write_text(text.getvalue())


def read(source, is_test=False):
    rows = labelled(source, Purpose(is_test, takes_boxes=True))[0].rows
    return {(x.box.left if x.box else x.path.name): str(x.label) for x in rows}


@pytest.mark.parametrize("form", ["csv", "jsonl"])
@pytest.mark.parametrize("label", [JUG, "Kitchen/Jug", "Jug", "Milk 1//2 l", "Dairy/Milk 1//2 l"])
@pytest.mark.parametrize("is_test", [False, True])
def test_doubted_answers_are_skipped_and_counted(form, label, is_test, caplog):
    path = three(form, label)
    assert read(path, is_test) == {"a.jpg": label}
    (warning,) = caplog.messages
    assert "unsure (2)" in warning and "set the mark to false" in warning
    assert [x.path.name for x in photos_at(path).photos] == ["a.jpg", "b.jpg", "c.jpg"]
    assert read(Path()) == {"a.jpg": label}


@pytest.mark.parametrize(
    ("form", "cells", "columns", "expected"),
    [
        ("csv", {"label": "Fruit/Apple"}, None, "Fruit/Apple"),
        ("jsonl", {"label": "Apple"}, None, "Apple"),
        ("csv", {"label": "Garden/Jug"}, None, "Garden/Jug"),
        ("csv", {"unfamiliar": "FALSE"}, None, JUG),
        ("csv", {"unfamiliar": "FALSCH"}, None, JUG),
        ("csv", {"unfamiliar": ""}, None, JUG),
        ("jsonl", {"unfamiliar": False}, None, JUG),
        ("csv", {"unfamiliar": "TRUE"}, None, None),
        ("csv", {"unfamiliar": "WAHR"}, None, None),
        ("csv", {"unfamiliar": "1"}, None, None),
        ("csv", {"label": ""}, None, None),
        ("csv", {}, "path,lineage", None),
        ("csv", {}, "path,label", None),
        ("csv", {}, "path,coarse,fine", None),
        ("csv", {"lineage": "Fruit/Apple"}, "path,lineage", "Fruit/Apple"),
        ("csv", {"fine": "Pan"}, "path,coarse,fine", "Kitchen/Pan"),
        ("csv", {"coarse": "Garden"}, "path,coarse,fine", "Garden/Jug"),
        ("csv", {"truth": JUG}, "path,truth", JUG),
        ("csv", {"drop": ["lineage"]}, None, None),
        ("csv", {"drop": ["lineage"], "fine": "Pan"}, None, "Kitchen/Pan"),
        ("csv", {"drop": ["lineage", "coarse", "fine"]}, None, None),
        ("csv", {"drop": ["coarse", "fine"], "label": "Apple"}, None, "Apple"),
    ],
)
def test_a_doubted_answer_counts_once_it_is_changed_or_confirmed(form, cells, columns, expected):
    edit(path := three(form), 1, **cells)
    assert read(Manifest(path, columns=columns)).get("b.jpg") == expected


@pytest.mark.parametrize("form", ["csv", "jsonl"])
def test_a_file_of_doubted_answers_alone_is_refused(form):
    path = predicted(form, answer("a.jpg", unfamiliar=True))
    for source in (path, Path()):
        with pytest.raises(
            InputError, match=r"no photo a class.*only answers.*set the mark to false"
        ):
            read(source)
    assert len(photos_at(path).photos) == 1


@pytest.mark.parametrize("form", FILES)
def test_doubted_boxes_are_left_out_altogether(form, caplog):
    path = found_in(form)
    assert read(path) == {0: JUG}
    assert ["unsure (3)" in x for x in caplog.messages] == [True]
    assert [x.path.name for x in photos_at(path).photos] == ["a.jpg", "b.jpg"]
    if form != "coco":
        edit(path, 3, label="Apple")
        assert read(path) == {0: JUG, 30: "Apple"}


def test_a_box_of_coco_counts_once_it_is_changed_or_confirmed():
    document = json.loads((path := found_in("coco")).read_text())
    document["categories"].append({"id": 7, "name": "Apple"})
    _, changed, _, confirmed = document["annotations"]
    changed["category_id"], confirmed["attributes"]["unfamiliar"] = 7, "false"
    path.write_text(json.dumps(document))
    assert read(path) == {0: JUG, 10: "Apple", 30: JUG}
    for own in document["annotations"]:  # As earlier releases wrote them.
        marks = own["attributes"]
        own["attributes"] = {
            "confidence": marks["class_confidence"],
            "unfamiliar": marks["unfamiliar"],
        }
    path.write_text(json.dumps(document))
    assert read(path) == {0: JUG, 20: JUG, 30: JUG}


def test_a_class_that_is_filled_into_a_table_of_counts_is_read():
    with (path := Path("counts.csv")).open("w") as out:
        write_counts(sightings()[1:], "csv", False, out)
    edit(path, 0, label="Apple")
    assert read(path) == {"b.jpg": "Apple"}


@pytest.mark.parametrize(
    "name", ["-18 frozen", "=A1", "+size", "@home", "＝1", "a;-b", "'Nduja", "'-ish", "''=", "it's"]
)
@pytest.mark.parametrize("form", ["csv", "jsonl"])
def test_names_and_paths_come_back_as_they_were(name, form):
    photos = {f"{name}.jpg": name, "b.jpg": f"{name}/{name}", "c.jpg": f"Food/{name}/{name}"}
    path = predicted(form, *(answer(*x) for x in photos.items()))
    assert read(path) == photos
    assert [x.path.name for x in photos_at(path).photos] == [*photos]


def test_a_model_learns_no_stranger_from_its_own_answers(knowe, tiny_encoder):
    juices = ["juice/orange", "juice/plain"]
    write_photos(Path("train"), juices, count=8)
    write_photos(Path("pile"), juices, count=2, seed=1)
    for number, colour in enumerate(itertools.product((0, 128, 255), repeat=3)):
        Image.new("RGB", (32, 32), colour).save(f"pile/{number}.png")
    assert knowe("new", "train", "--model=m", f"--encoder={tiny_encoder}").status == 0
    Path("pile.csv").write_text(text := knowe("predict", "pile", "--model=m", "--format=csv").out)
    marks = [row["unfamiliar"] for row in csv.DictReader(text.splitlines())]
    strangers, known = marks.count("true"), marks.count("false")
    assert strangers > 1 and known
    again = knowe("predict", "pile.csv", "--model=m", "--format=jsonl").out
    assert len(again.splitlines()) == len(marks)
    scored = json.loads(knowe("evaluate", "pile.csv", "--model=m", "--format=json").out)
    assert scored["coarse_photos"] + scored["fine_photos"] == known
    before = sum(Classifier.load("m").photo_counts.values())
    assert f"unfamiliar or unsure ({strangers})" in knowe("teach", "pile.csv", "--model=m").err
    assert sum(Classifier.load("m").photo_counts.values()) == before + known
