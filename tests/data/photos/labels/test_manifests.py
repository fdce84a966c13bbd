import csv
import io
import json
import re
import shlex
import shutil

import pytest
from support import touch

from knowe_jax import InputError, Manifest
from knowe_jax.data.formats import tables
from knowe_jax.data.photos.files import path_of
from knowe_jax.data.photos.labels.finding import Purpose, labelled_photos, photos_at

FLAT, DEEP = "Apple:a.jpg Juice:b 2.jpg", "Apple/Gala:a.jpg Juice/Lime:b 2.jpg"


def read(source, is_test=False):
    photos = labelled_photos(source, Purpose(is_test))
    assert all(not hasattr(x.path, "exists") or x.path.exists() for x in photos)
    return " ".join(f"{x.label}:{path_of(x.path).name}" for x in photos)


def task(image, *values, cancelled=False):
    """A task as Label Studio's JSON has it."""
    results = [
        {"from_name": "kind", "to_name": "image", "type": next(iter(x)), "value": x} for x in values
    ]
    annotation = {"id": 1, "result": results, "was_cancelled": cancelled, "lead_time": 1.5}
    return {"id": 1, "data": {"image": image}, "annotations": [annotation], "predictions": []}


def label_studio_csv(rows):
    text = io.StringIO()
    writer = csv.writer(text, quoting=csv.QUOTE_NONNUMERIC)
    writer.writerow(
        ["annotation_id", "annotator", "created_at", "id", "image", "lead_time", "kind"]
    )
    writer.writerows([1, "1", "2025-03-01T10:00:00Z", 7, image, 1.5, cell] for image, cell in rows)
    return text.getvalue()


UPLOADS = "/data/upload/7/1f2e3d4c-a.jpg", "/data/local-files/?d=shop/b%202.jpg"
TAXONOMIES = {"taxonomy": [["Apple"], ["Apple", "Gala"]]}, {"taxonomy": [["Juice", "Lime"]]}
NESTED = [(UPLOADS[0], ["Apple", "Gala"]), (UPLOADS[1], ["Juice", "Lime"])]
FORMATS = [
    ("metadata.csv", "file_name,label\na.jpg,Apple\nb 2.jpg,Juice\n", FLAT),
    (
        "metadata.jsonl",
        '{"file_name": "a.jpg", "label": "Apple"}\n\n{"label": ["Juice"], "file_name": "b 2.jpg"}',
        FLAT,
    ),
    (
        "_classes.csv",
        "filename, Apple, Juice, Unlabeled\na.jpg, 1, 0, 0\nb 2.jpg, 0, 1, 0\nc.jpg, 0, 0, 1",
        FLAT,
    ),
    ("m.csv", "path,label,notes\na.jpg,0,\nb 2.jpg,1,\n", "0:a.jpg 1:b 2.jpg"),
    (
        "woocommerce.csv",
        'ID,Categories,Images\n1,A,"https://x.example/a.jpg, https://x.example/b%202.jpg"\n',
        "A:a.jpg A:b 2.jpg",
    ),
    (
        "m.jsonl",
        '{"image": "a.jpg", "label": "Apple"}\n{"image": "b 2.jpg", "label": "Juice"}\n'
        '{"image": "c.jpg", "label": NaN}\n{"image": "d.jpg", "label": [null]}',
        FLAT,
    ),
    ("m.csv", "filename,Apple,Juice,note\na.jpg,1,0,blurry\nb\u00a02.jpg,0,1,\n", FLAT),
    ("labels.csv", "id,breed\na,Apple\nb 2,Juice\n", FLAT),
    ("m.csv", "Photo\n\nImage Name;label;Class Name\nA.JPG;0;Apple\nb 2.jpg;1;Juice\n", FLAT),
    ("m.csv", "a.jpg,Apple\nb 2.jpg,Juice\n", FLAT),
    ("m.csv", "url,choice\nhttps://x.example/i/a.jpg?sig=1,Apple\nC:\\shop\\b 2.jpg,Juice\n", FLAT),
    ("m.csv", "path,coarse,fine_label\na.jpg,Apple,Gala\nb 2.jpg,Juice,Lime\n", DEEP),
    ("m.csv", "image,Coarse Label,Fine Label\na,Apple,Gala\nb 2,Juice,Lime\n", DEEP),
    ("m.csv", "file,category,sub-category\na.jpg,Apple,Gala\nb 2.jpg,Juice,Lime\n", DEEP),
    ("m.csv", "path,coarse,label\na.jpg,Apple,Gala\nb 2.jpg,Juice,Juice/Lime\n", DEEP),
    (
        "p.csv",
        label_studio_csv(zip([*UPLOADS, "c.jpg"], ["Apple", "Juice", ""], strict=True)),
        FLAT,
    ),
    (
        "p.csv",
        label_studio_csv(zip(UPLOADS, [json.dumps([x]) for x in TAXONOMIES], strict=True)),
        DEEP,
    ),
    ("p.json", json.dumps([*map(task, UPLOADS, TAXONOMIES)], indent=1), DEEP),
    ("p.json", json.dumps([task(x, {"choices": [y]}) for x, y in NESTED]), DEEP),
    ("p.csv", label_studio_csv((x, json.dumps(y)) for x, y in NESTED), DEEP),
    ("p.json", json.dumps([task(x, *[{"rectanglelabels": y[:1]}] * 2) for x, y in NESTED]), FLAT),
    ("m.csv", "path,label\na.jpg,['Apple']\nb 2.jpg,['Juice']\n", FLAT),
    ("m.csv", "path,label,price\na.jpg,Apple,1.5\nb 2.jpg,Juice,2\nTotal,,3.50\n", FLAT),
    ("list.txt", "a.jpg Apple\r\nb 2.jpg   Juice\r\n", FLAT),
    ("list.txt", "path label\n\na.jpg Apple/Gala\nb 2.jpg Juice/Lime\n", DEEP),
    (
        "p.json",
        json.dumps(
            [
                task(UPLOADS[0], {"choices": ["Apple"]}),
                task(UPLOADS[1], {"choices": ["Juice"]}),
                task("c.jpg", {"choices": ["Milk"]}, cancelled=True),
            ]
        ),
        FLAT,
    ),
    (
        "min.json",
        json.dumps(
            [
                {"image": x, "id": 1, "choice": y}
                for x, y in zip(UPLOADS, ["Apple", "Juice"], strict=True)
            ]
        ),
        FLAT,
    ),
]


@pytest.mark.parametrize(("name", "text", "expected"), FORMATS)
@pytest.mark.parametrize("photos", ["", "images/"])
def test_an_export_reads_alike_as_a_file_a_folder_and_a_zip(tmp_path, name, text, expected, photos):
    root = touch(tmp_path / "export", [f"{photos}a.jpg", f"{photos}b 2.jpg"])
    (root / name).write_text(text)
    archive = shutil.make_archive(root, "zip", root)
    assert read(root / name) == read(root) == read(archive) == expected
    assert [x.path for x in photos_at(root / name).photos[:2]] == [
        root / photos / x for x in ("a.jpg", "b 2.jpg")
    ]


@pytest.mark.parametrize(
    "manifests",
    [
        {
            "train/_classes.csv": "filename,A,B\n1.jpg,1,0\n",
            "test/_classes.csv": "filename,A,B\n1.jpg,0,1\n",
        },
        {"metadata.csv": "file_name,label\ntrain/1.jpg,A\ntest/1.jpg,B\n"},
        {"all.csv": "path,label,split\ntrain/1.jpg,A,TRAIN\ntest/1.jpg,B,val\n"},
        {"all.csv": "path,category,label\ntrain/1.jpg,training,A\ntest/1.jpg,testing,B\n"},
        {
            "vertex.jsonl": "\n".join(
                json.dumps(
                    {
                        "imageGcsUri": f"gs://bucket/{split}/1.jpg",
                        "classificationAnnotation": {"displayName": name},
                        "dataItemResourceLabels": {"aiplatform.googleapis.com/ml_use": split},
                    }
                )
                for split, name in (("train", "A"), ("test", "B"))
            )
        },
        {
            "labels/train.csv": "id,label\n1,A\n",
            "labels/test.csv": "id,label\n1,B\n",
            "sample_submission.csv": "id,label\n1,C\n",
        },
    ],
)
def test_manifests_have_splits_too(tmp_path, manifests):
    touch(tmp_path, ["train/1.jpg", "test/1.jpg", *manifests])
    for name, text in manifests.items():
        (tmp_path / name).write_text(text)
    assert labelled_photos(tmp_path) == [(("A",), tmp_path / "train/1.jpg")]
    assert labelled_photos(tmp_path, Purpose(True)) == [(("B",), tmp_path / "test/1.jpg")]


def test_a_missing_photo_is_never_taken_for_its_namesake(tmp_path):
    touch(tmp_path, "B/1.jpg C/1.jpg")
    (tmp_path / "m.csv").write_text("path,label\nA/1.jpg,A\n")
    assert labelled_photos(tmp_path / "m.csv")[0].path == tmp_path / "A/1.jpg"
    (tmp_path / "m.csv").write_text("path,label\n1.jpg,A\n")
    with pytest.raises(InputError, match=r"could be .*B.1\.jpg, .*C.1\.jpg"):
        read(tmp_path / "m.csv")


def test_the_columns_that_a_message_suggests_work(tmp_path, caplog):
    path = touch(tmp_path, "1.jpg 2.jpg 3.jpg 4.jpg") / "m.csv"
    rows = "1.jpg,A,x\n2.jpg,A,x\n3.jpg,B,y\n4.jpg,B,y\n"

    def suggested(text):
        value = shlex.split(re.findall(r"--columns ('.*?'|\S+?(?=\.?(?:\s|$)))", text)[-1])[0]
        return read(Manifest(path, columns=value))

    path.write_text("path,coarse,Our Sort\n" + rows)
    assert read(path).startswith("A:1.jpg") and "like labels (1): column 'Our Sort'" in caplog.text
    assert suggested(caplog.text).startswith("A/x:1.jpg")
    for header in ("Bild,Gruppe,Sorte\n", ""):
        path.write_text(header + rows)
        with pytest.raises(InputError, match="no column of classes") as refusal:
            read(path)
        assert suggested(str(refusal.value)) == "A:1.jpg A:2.jpg B:3.jpg B:4.jpg"


def with_cells(root, cells, column="label"):
    touch(root, [f"{number}.jpg" for number in range(len(cells))])
    with (root / "m.csv").open("w", newline="") as file:
        csv.writer(file).writerows(
            [("path", column), *((f"{i}.jpg", x) for i, x in enumerate(cells))]
        )
    return root / "m.csv"


@pytest.mark.parametrize(
    "cell",
    [
        *("apple tomato", "apple,tomato", "apple, tomato", "apple|tomato", "pear|plum"),
        *("apple;pear", "apple + tomato", "Granny Smith tomato", "tomato and apple"),
        *("['apple', 'pear']", "['apple' 'pear']", '["apple", "pear"]', "[apple, pear]"),
        "{'apple', 'pear'}",
    ],
)
def test_a_cell_of_several_labels_is_no_new_class(tmp_path, cell):
    path = with_cells(tmp_path, ["apple", "tomato", "Granny Smith", cell])
    for source in (path, tmp_path):
        with pytest.raises(InputError, match="line 5, gives a photo several classes"):
            read(source)


def test_tags_need_not_stand_alone_to_be_told_apart(tmp_path):
    cells = ["clear primary", "farm clear primary", "cloudy"]
    with pytest.raises(InputError, match=r"line 2, .* several classes: clear, primary"):
        read(with_cells(tmp_path, cells, "tags"))


@pytest.mark.parametrize(
    "cells",
    [
        ["Granny Smith", "apple", "apple juice", "green apple"],
        ["Milk", "Milk, organic", "Milk 1,5%", "tench, Tinca tinca", "Salt & Pepper"],
        ["Arla Milk", "Arla Oat Milk", "Oat Milk", "[new] milk", "(other)", "<b>Jam</b>"],
        ["a1;rosales;rosaceae;malus;apple", "b2;rosales;rosaceae;pyrus;pear", "Dent > 5 mm"],
    ],
)
def test_a_name_of_several_words_is_one_class(tmp_path, cells):
    assert {x.label for x in labelled_photos(with_cells(tmp_path, cells))} == {(x,) for x in cells}


def test_a_cell_is_one_class_if_the_user_or_the_model_says_so(tmp_path):
    path = with_cells(tmp_path, ["orange", "juice", "orange juice"])
    with pytest.raises(InputError, match="--as-class 'orange juice'"):
        read(path)
    assert read(Manifest(path, as_class="orange juice")).endswith("orange juice:2.jpg")
    assert len(labelled_photos(path, Purpose(is_known={"orange juice"}.__contains__))) == 3
    with pytest.raises(InputError, match="several classes"):
        labelled_photos(with_cells(tmp_path, ["a b"]), Purpose(is_known={"a", "b"}.__contains__))


def test_the_extra_cells_of_vertex_ai_are_further_labels(tmp_path):
    path = touch(tmp_path, "1.jpg 2.jpg") / "import.csv"
    path.write_text("training,gs://b/1.jpg,apple\ntraining,gs://b/2.jpg,pear,plum\n")
    with pytest.raises(InputError, match="line 2, gives a photo several classes: pear, plum"):
        read(path)


def test_a_slash_within_a_name_is_written_twice(tmp_path):
    path = with_cells(tmp_path, ["Dairy/Milk 1//2 l", "Food > Apple", "3/17", "Aisle 1 / 2 for 1"])
    expected = [("3", "17"), ("Aisle 1", "2 for 1"), ("Dairy", "Milk 1/2 l"), ("Food", "Apple")]
    assert [x.label for x in labelled_photos(path)] == expected
    with pytest.raises(InputError, match=r"line 2, .* Write 'Milk 1//2 l' if"):
        read(with_cells(tmp_path, ["Milk 1/2 l"]))


@pytest.mark.parametrize(
    ("own", "uploaded"),
    [
        ("IMG 1 (2).jpg", "1a1b2c3d-IMG_1_2.jpg"),
        ("Ben's, #1.JPG", "1a1b2c3d-Bens_1.JPG"),
        ("cafe\u0301 1.jpg", "1a1b2c3d-cafe_1.jpg"),
        ("caf\u00e9 1.jpg", "1a1b2c3d-caf%C3%A9_1.jpg"),
        ("a b.jpg", "a_b_Xy3kP9q.jpg"),
    ],
)
def test_label_studios_uploads_are_found_by_djangos_spelling(tmp_path, own, uploaded):
    touch(tmp_path, [own, "other.jpg"])
    tasks = [task(f"/data/upload/1/{uploaded}", {"choices": ["A"]})]
    (tmp_path / "export.json").write_text(json.dumps(tasks))
    assert labelled_photos(tmp_path) == [(("A",), tmp_path / own)]


def test_excels_legacy_csv_needs_its_encoding_named(tmp_path):
    (touch(tmp_path, "1.jpg") / "m.csv").write_text("path;label\n1.jpg;Crème\n", "cp1252")
    for source in (tmp_path, tmp_path / "m.csv"):
        with pytest.raises(InputError, match=r"line 2.*--encoding.*cp1252"):
            read(source)
        assert read(Manifest(source, encoding="cp1252")) == "Crème:1.jpg"
    for name in ("ansi-ish", "hex"):
        with pytest.raises(InputError, match="Unknown encoding"):
            Manifest(tmp_path, encoding=name)


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("m.csv", "filename,A,B\n1.jpg,1,1\n", "line 2, gives a photo several classes: A, B"),
        ("m.json", json.dumps([task("1.jpg", {"choices": ["A", "B"]})]), "record 1, gives a photo"),
        ("m.jsonl", '{"image": "1.jpg"}\n{"image": ', "line 2, is not JSON"),
        ("m.json", "[" * 100_000, "is not JSON"),
        ("m.json", '{\n"images": []}', "not a list with a record for each photo"),
        ("m.csv", 'path\n"1.jpg\n2.jpg"\n', "line 2, opens a quote"),
        ("m.csv", "path,label\n" + "1.jpg,A\n" * 11, "more than 10 lines"),
        ("m.xlsx", "PK", "Save it as 'CSV UTF-8'"),
        ("m.json", '{"classes": ["A"], "labels": {"1": 0}}', "not a list with a record"),
        ("m.json", '[{"data": {"image": "1.jpg"}, "annotations": [{"result": 3}]}]', "no column"),
        (
            "m.txt",
            "1.jpg 0 3\n2.jpg 0\n3.jpg 3\n",
            "line 1, gives a photo several classes or a box: 0 3",
        ),
        ("m.txt", "Apple\nPear\n", "no header line with a column of photos.*--names"),
        ("m.csv", "PK\3\4....xl/workbook.xml", "is a spreadsheet"),
        ("m.csv", "\n<!DOCTYPE html><html>Sign in", "is a web page"),
        ("m.json", "version https://git-lfs.github.com/spec/v1", "git lfs pull"),
        ("m", "%PDF-1.7", "is a PDF"),
        ("m.mp4", "", "is a video"),
        ("m.zip", "<html>", "is a web page"),
        ("m.tar.gz", "", "Unpack it"),
    ],
    ids=range(19),
)
def test_what_cannot_be_read_gets_its_cause(tmp_path, monkeypatch, name, text, message):
    monkeypatch.setattr(tables, "MOST_ROWS", 10)
    (tmp_path / name).write_text(text)
    with pytest.raises(InputError, match=message):
        read(tmp_path / name)
