"""What labelling tools write. `scripts/make_exports.py` made `exports.zip` with Datumaro."""

import json
import re
import shlex
import shutil
from pathlib import Path

import pytest
from support import touch

from knowe_jax import InputError, Manifest
from knowe_jax.data.photos.files import Files, path_of
from knowe_jax.data.photos.labels.finding import Purpose, labelled_photos, photos_at
from knowe_jax.data.photos.labels.locating import Locator
from knowe_jax.data.photos.labels.readers.reading import LabelReader

EXPORTS = Path(__file__).with_name("exports.zip")
READ = (
    "box-cvat box-coco box-yolo box-yolo_ultralytics box-voc polygon-cvat polygon-coco_instances "
    "tag-cvat tag-coco_labels tag-voc tag-imagenet_txt"
)


def read(source, is_test=False):
    photos = labelled_photos(source, Purpose(is_test))
    assert all(not isinstance(x.path, Path) or x.path.exists() for x in photos)
    return " ".join(f"{x.label}:{path_of(x.path).stem}" for x in photos)


def written(root, files, photos=""):
    touch(root, [*files, *photos.split()])
    for name, content in files.items():
        (root / name).write_text(content if isinstance(content, str) else json.dumps(content))
    return root


def boxes(root, name):
    rows = LabelReader(Locator(Files(), root)).read(root / name, None).rows
    return [(str(x.label), x.path.stem, *(round(y, 3) for y in x.box[:5])) for x in rows if x.box]


def voc(name, *labels):
    objects = "".join(f"<object><name>{x}</name></object>" for x in labels)
    return f"<annotation><filename>{name}</filename>{objects}</annotation>"


@pytest.fixture(scope="module")
def unpacked(tmp_path_factory):
    shutil.unpack_archive(EXPORTS, root := tmp_path_factory.mktemp("exports"))
    return root


@pytest.mark.parametrize("name", READ.split())
def test_an_export_gives_its_classes_and_its_splits(unpacked, name):
    for root in (unpacked, EXPORTS):
        assert read(root / name) == "apple:a oat milk:b"
        assert read(root / name, is_test=True) == "oat milk:c"


@pytest.mark.parametrize(
    "name",
    [
        "box-cvat/train.xml",
        "box-coco/annotations/instances_train.json",
        "box-yolo/obj.names",
        "box-yolo_ultralytics/data.yaml",
        "tag-imagenet_txt/train.txt",
    ],
)
def test_the_file_of_labels_may_be_given_itself(unpacked, name):
    assert read(unpacked / name) == "apple:a oat milk:b"


def test_predict_takes_the_photos_of_an_export(unpacked):
    assert [x.path.stem for x in photos_at(unpacked / "box-cvat/train.xml").photos] == ["a", "b"]


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        *((f"{kind}-cvat/train.xml", (20, 10, 60, 40, False)) for kind in ("box", "polygon")),
        ("box-coco/annotations/instances_train.json", (20, 10, 60, 40, False)),
        ("box-voc/Annotations/a.xml", (20, 10, 60, 40, False)),
        ("box-yolo/obj_train_data/a.txt", (0.1, 0.1, 0.3, 0.4, True)),
        ("box-yolo_ultralytics/labels/train/a.txt", (0.1, 0.1, 0.3, 0.4, True)),
    ],
)
def test_the_rows_keep_their_boxes(unpacked, name, expected):
    export, _, inside = name.partition("/")
    assert boxes(unpacked / export, inside)[0] == ("apple", "a", *expected)


CENTRED = [{"label": "A", "coordinates": {"x": 40, "y": 25, "width": 40, "height": 30}}]
SHAPES = (
    '<annotations><image name="1.jpg"><ellipse label="A" cx="40" cy="25" rx="20" ry="15"/></image>',
    '<annotations><image name="1.jpg"><mask label="A" left="20" top="10" width="40" height="30"/>'
    "</image>",
)


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("annotations.json", [{"imagefilename": "1.jpg", "annotation": CENTRED}]),
        ("_annotations.createml.json", [{"image": "1.jpg", "annotations": CENTRED}]),
        ("1.json", {"imagePath": "x", "shapes": [{"label": "A", "points": [[60, 40], [20, 10]]}]}),
        ("boxes.csv", "path,label,left,top,right,bottom\n1.jpg,A,20,10,60,40\n"),
        ("_annotations.csv", "filename,class,xmin,ymin,xmax,ymax\n1.jpg,A,20,10,60,40\n"),
        *(("annotations.xml", f"{shape}</annotations>") for shape in SHAPES),
    ],
)
def test_other_ways_to_write_one_box(tmp_path, name, content):
    assert read(written(tmp_path, {name: content}, "1.jpg")) == "A:1"
    assert boxes(tmp_path, name) == [("A", "1", 20, 10, 60, 40, False)]


@pytest.mark.parametrize(
    ("settings", "line"),
    [
        ("", "1 .1 .1 .3 .1 .3 .4"),
        ("", "1 .2 .25 .2 .3 0.93"),
        ("kpt_shape: [1, 2]", "1 .2 .25 .2 .3 .9 .9"),
    ],
)
def test_yolos_polygons_and_keypoints(tmp_path, settings, line):
    files = {"data.yaml": f"names: [007, no]\n{settings}", "train/labels/1.txt": line}
    written(tmp_path, files, "train/images/1.jpg")
    assert boxes(tmp_path, "train/labels/1.txt") == [("no", "1", 0.1, 0.1, 0.3, 0.4, True)]
    assert read(tmp_path / "train") == "no:1"


def test_a_project_of_cvat_has_a_folder_for_each_subset(tmp_path):
    image = '<image name="1.jpg" subset="{}"><tag label="{}"/><box label="dent" {}/></image>'
    box = 'xtl="0" ytl="0" xbr="1" ybr="1"'
    text = "".join(image.format(*x, box) for x in (("Train", "A"), ("Test", "B"), ("default", "C")))
    photos = "images/Train/1.jpg images/Test/1.jpg images/default/1.jpg"
    written(tmp_path, {"annotations.xml": f"<annotations>{text}</annotations>"}, photos)
    assert (read(tmp_path), read(tmp_path, True)) == ("A:1 C:1", "B:1")
    assert read(sorted(tmp_path.iterdir())) == "A:1 C:1"


def test_exports_side_by_side_each_label_their_own_photos(tmp_path):
    text = '<annotations><image name="1.jpg"><tag label="{}"/></image></annotations>'
    files = {f"task{i}/annotations.xml": text.format(x) for i, x in enumerate("AB")}
    found = labelled_photos(written(tmp_path, files, "task0/images/1.jpg task1/images/1.jpg"))
    assert [(*x.label, x.path.parts[-3]) for x in found] == [("A", "task0"), ("B", "task1")]


def test_voc_goes_by_the_files_name_and_leaves_out_its_masks(tmp_path, caplog):
    files = {"Annotations/1.xml": voc("old.jpg", "A", "A"), "Annotations/2.xml": voc("2.jpg", "B")}
    masks = "SegmentationClass/1.png SegmentationObject/1.png"
    found = labelled_photos(written(tmp_path, files, f"JPEGImages/1.jpg JPEGImages/2.jpg {masks}"))
    assert [(*x.label, x.path.name) for x in found] == [("A", "1.jpg"), ("B", "2.jpg")]
    assert not caplog.messages


def test_cocos_supercategories_are_parents_unless_all_share_one(tmp_path):
    for parents, expected in (
        (("Fruit", "Dairy"), "Dairy/B:1 Fruit/A:0"),
        (("shop",) * 2, "A:0 B:1"),
    ):
        document = {
            "images": [{"id": i, "file_name": f"{i}.jpg"} for i in range(2)],
            "categories": [
                {"id": i, "name": x, "supercategory": y}
                for i, (x, y) in enumerate(zip(["shop", *"AB"], ["none", *parents], strict=True))
            ],
            "annotations": [{"image_id": i, "category_id": i + 1} for i in range(2)],
        }
        assert read(written(tmp_path, {"x.coco.json": document}, "0.jpg 1.jpg")) == expected


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("1.jpg 0\n2.jpg 1\n3.jpg 1", "A:1 B:2 B:3"),
        ("1.jpg 1\n2.jpg 3\n3.jpg 3", "A:1 C:2 C:3"),
        ("pear 1.jpg\nplum 2.jpg\nplum 3.jpg", "pear:1 plum:2 plum:3"),
    ],
)
def test_a_plain_list_may_number_its_classes(tmp_path, text, expected):
    files = {"list.txt": text, "classes.txt": "A\nB\nC\n"}
    assert read(written(tmp_path, files, "x/1.jpg x/2.jpg x/3.jpg")) == expected


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({"x/1.xml": voc("1.jpg", "A", "B")}, "1.xml gives a photo several classes: A, B"),
        ({"x/1.xml": "<annotation><object>"}, "1.xml: its XML is broken"),
        ({"x/1.txt": "0 .5 .5 .2 .2"}, "nothing names them"),
        ({"x/1.txt": "2 .5 .5 .2 .2", "obj.names": "A\nB"}, "line 1, has class 2, which"),
        ({"x/1.txt": "0 .5 .5 .2 .2", "data.yaml": "names: [A"}, "Cannot read .*data.yaml"),
        ({"a.xml": '<annotations><track label="A"/></annotations>'}, "CVAT for video"),
        ({"a.xml": '<annotations><image name="1.jpg"/></annotations>'}, "gives no photo a class"),
        ({"a.xml": '<annotations><image name="9.jpg"/></annotations>'}, "None of the photos"),
        (
            {
                "a.json": {
                    "images": [{"id": 1, "file_name": "1.jpg"}],
                    "annotations": [{"category_id": 1}],
                }
            },
            "lacks",
        ),
        ({"a.txt": "1.jpg 1\n2.jpg 2", "classes.txt": "A\nB\nC"}, "from 0 or from 1"),
        ({"labels.json": {"classes": ["A"], "labels": {"1": 0, "2": 0}}}, "form that is not read"),
        ({"info.labels": {"files": [{"path": "1.jpg", "label": {}}]}}, "form that is not read"),
        ({"x/1.jpg.json": {"objects": [{"classTitle": "A"}]}}, "form that is not read"),
        ({"labels.xlsx": "PK"}, "is a spreadsheet"),
        ({"a.json": {"1.jpg": "A", "2.jpg": "B"}}, "a.json may hold the labels"),
        ({"a.csv": "Bild,Klasse\n1,A\n2,B\n"}, "a.csv may hold the labels"),
        ({"x/1.txt": "cat"}, "1.txt may hold the labels"),
        ({"SegmentationClass/1.png": ""}, "SegmentationClass may hold the labels"),
        ({"a.txt": "1.jpg 50,10,150,20,0"}, "several classes or a box"),
        (
            {"x/1.txt": "0 .5 .5 .2 .2", "a.yaml": "names: [A]", "b.yaml": "names: [B]"},
            "differently",
        ),
    ],
)
def test_labels_that_cannot_be_used_are_named_and_the_folders_are_not_learned(
    tmp_path, files, message
):
    with pytest.raises(InputError, match=message):
        read(written(tmp_path, files, "x/1.jpg x/2.jpg"))


@pytest.mark.parametrize("name", ["box-datumaro", "box-kitti"])
def test_exports_of_other_formats_are_named(unpacked, name):
    with pytest.raises(InputError, match="labels photos in a form that is not read"):
        read(unpacked / name)


FOLDERS = "A/1.jpg A/2.jpg B/3.jpg B/4.jpg"


@pytest.mark.parametrize(
    ("files", "labels"),
    [
        ({"m.csv": "path,label\nA/1.jpg,x\nA/2.jpg,y\nB/3.jpg,x\n"}, "x:1 x:3 y:2"),
        ({"m.txt": "A/1.jpg x\nB/3.jpg y\n"}, "x:1 y:3"),
        ({"A/1.xml": voc("1.jpg", "fruit"), "B/3.xml": voc("3.jpg", "fruit")}, "fruit:1 fruit:3"),
        ({"A/metadata.csv": "file_name,label\n1.jpg,x\n2.jpg,y\n"}, "x:1 y:2"),
        ({"m.csv": "Bild,Sorte\n1.jpg,x\n2.jpg,y\n3.jpg,x\n4.jpg,y\n"}, None),
    ],
)
def test_labels_and_folders_that_differ_stop_and_either_can_be_had(tmp_path, files, labels):
    with pytest.raises(InputError, match="To use the folders' names") as stop:
        read(written(tmp_path, files, FOLDERS))
    (pattern,) = shlex.split(re.search(r"--exclude (.*)\.$", str(stop.value))[1])
    assert read(Manifest(tmp_path, exclude=pattern)) == "A:1 A:2 B:3 B:4"
    remedy = {"not_class": "*"} if labels else {"columns": "Bild,Sorte"}
    assert read(Manifest(tmp_path, **remedy)) == (labels or "x:1 x:3 y:2 y:4")


@pytest.mark.parametrize(
    "files",
    [
        {"m.csv": "path,label\nA/1.jpg,a\n"},
        {"metadata.csv": "file_name,label\nA/1.jpg,0\nB/3.jpg,1\n"},
        {"metadata.csv": "file_name,text\nA/1.jpg,a red apple\n"},
        {"A/1.xml": voc("1.jpg", "A"), "A/2.txt": "a red apple", "prices.xlsx": "PK"},
        {"README.txt": "See 1.jpg for an example.", "notes.json": "{", "prices.csv": "name\nA\n"},
        {"images.txt": "1 A/1.jpg\n2 B/3.jpg\n", "bounding_boxes.txt": "1 60.0 27.0 32.0 30.0\n"},
        {"meta/train.txt": "A/1\nB/3\n", "meta/train.json": {"A": ["A/1"]}},
        {"notes.txt": "1.jpg is blurry", "classes.csv": "id,label\n1,x\n2,y\n"},
        {"credits.csv": "file,author\n1.jpg,x\n2.jpg,y\n3.jpg,x\n4.jpg,y\n"},
    ],
)
def test_files_that_say_nothing_else_leave_the_folders_to_give_the_classes(tmp_path, files):
    assert read(written(tmp_path, files, FOLDERS)) == "A:1 A:2 B:3 B:4"


@pytest.mark.parametrize(
    "files",
    [
        {"m.csv": "path,label,split\nA/1.jpg,A,train\nA/2.jpg,A,test\nB/3.jpg,B,extra\n"},
        {"m.csv": "path,label,is_valid\nA/1.jpg,A,False\nA/2.jpg,A,True\n"},
        {"m.txt": "A/1.jpg A train\nA/2.jpg A test\n"},
        {"meta/train.txt": "A/1\nB/3\n", "meta/test.txt": "A/2\n"},
        {"autosplit_val.txt": "./A/2.jpg\n"},
    ],
)
def test_a_photo_that_a_file_holds_out_is_not_taught(tmp_path, files):
    written(tmp_path, files, FOLDERS)
    assert (read(tmp_path), read(tmp_path, True)) == ("A:1 B:3 B:4", "A:2")


def test_yolos_settings_say_which_folder_is_held_out(tmp_path):
    files = {f"labels/day{i}/{i}.txt": "0 .5 .5 .2 .2" for i in (1, 2)}
    files["data.yaml"] = "train: images/day1\nval: ../images/day2\nnames: [A]"
    written(tmp_path, files, "images/day1/1.jpg images/day2/2.jpg")
    source = Manifest(tmp_path, not_class="day?")
    assert (read(source), read(source, True)) == ("A:1", "A:2")


def test_a_mask_is_not_taken_for_the_photo_of_its_name(tmp_path):
    files = {"annotations/xmls/1.xml": voc("1.jpg", "A")}
    written(tmp_path, files, "images/1.jpg annotations/trimaps/1.png")
    assert labelled_photos(tmp_path) == [(("A",), tmp_path / "images/1.jpg")]


def test_a_photo_of_several_classes_can_be_left_out(tmp_path):
    written(tmp_path, {"1.xml": voc("1.jpg", "A", "B"), "2.xml": voc("2.jpg", "B")}, "1.jpg 2.jpg")
    with pytest.raises(InputError, match=r"--exclude 1\.jpg"):
        read(tmp_path)
    assert read(Manifest(tmp_path, exclude="1.jpg")) == "B:2"


def test_the_photos_of_an_export_alone_are_not_learned_by_their_folder(unpacked):
    with pytest.raises(InputError, match="annotations may hold the labels"):
        read(unpacked / "box-coco/images", is_test=True)


@pytest.mark.parametrize("suffix", ["txt", "xml"])
def test_the_labels_of_a_deleted_photo_do_not_go_to_its_namesake_in_another_split(tmp_path, suffix):
    texts = [f"{x} .5 .5 .2 .2" if suffix == "txt" else voc("1.jpg", "AB"[x]) for x in (0, 1)]
    files = {f"{x}/labels/1.{suffix}": y for x, y in zip(("train", "valid"), texts, strict=True)}
    assert read(written(tmp_path, files | {"classes.txt": "A\nB"}, "train/images/1.jpg")) == "A:1"


@pytest.mark.parametrize(
    "files",
    [
        {"train_list.txt": "x/1.jpg x/1.xml", "val_list.txt": "x/2.jpg x/2.xml"},
        {
            "data.yaml": "train: all.txt\nval: 5k.txt\nnames: [A]",
            "all.txt": "x/1.jpg",
            "5k.txt": "x/2.jpg",
        },
    ],
)
def test_the_lists_of_paddledetection_and_of_a_yaml_give_splits(tmp_path, files):
    written(tmp_path, files | {f"x/{i}.xml": voc("", "A") for i in (1, 2)}, "x/1.jpg x/2.jpg")
    assert (read(tmp_path), read(tmp_path, True)) == ("A:1", "A:2")


def test_a_blank_note_does_not_make_a_folder_an_export(tmp_path):
    assert read(written(tmp_path, {"A/1.txt": "", "classes.txt": "A"}, "A/1.jpg")) == "A:1"
