"""Every file, row, column and shape is taught, or skipped with its reason, or refused."""

import collections
import json
import random
import re
import shutil

import numpy as np
import pytest
from PIL import Image
from support import touch

from knowe_jax.data.photos.boxes import corners_in
from knowe_jax.data.photos.labels.finding import Purpose, labelled

SIZE = WIDTH, HEIGHT = 200, 100
NAMES = ["ball", "brick", "oat milk"]
STRAYS = ["notes.txt", ".DS_Store", "clip.mov", "x/stray.jpg", "prices.csv", "a.xmp", "README"]


def coco(photos):
    def annotation(photo, kind, name, box):
        left, top, right, bottom = box
        own = {"image_id": photo, "category_id": NAMES.index(name)}
        own["bbox"] = [left, top, right - left, bottom - top]
        more = {"point": {"bbox": [left, top, 0, 0]}, "ignored": {"iscrowd": 1}, "box": {}}
        return own | more[kind] if kind in more else {"image_id": photo, "caption": name}

    found = [annotation(photo, *x) for photo, shapes in photos.items() for x in shapes]
    document = {
        "images": [{"id": x, "file_name": x} for x in photos],
        "categories": [{"id": i, "name": x} for i, x in enumerate(NAMES)],
        "annotations": [x | {"id": i} for i, x in enumerate(found)],
    }
    return {"a.json": json.dumps(document)}


def cvat(photos):
    forms = {
        "box": '<box label="{}" xtl="{}" ytl="{}" xbr="{}" ybr="{}"/>',
        "point": '<points label="{}" points="{},{}"/>',
        "ignored": '<polyline label="{}" points="{},{};{},{}"/>',
        "odd": '<spline label="{}"/>',
    }
    images = (f'<image name="{x}">{filled(forms, shapes)}</image>' for x, shapes in photos.items())
    return {"a.xml": f"<annotations>{''.join(images)}</annotations>"}


def voc(photos):
    start = "<object><name>{}</name>"
    box = "<bndbox><xmin>{}</xmin><ymin>{}</ymin><xmax>{}</xmax><ymax>{}</ymax></bndbox>"
    forms = {
        "box": f"{start}{box}</object>",
        "point": start + "<point><x>{}</x><y>{}</y></point></object>",
        "ignored": f"{start}{box}<deleted>1</deleted></object>",
        "odd": f"<object>{box}</object>".format(1, 1, 9, 9),
    }
    return {
        f"{x[:-4]}.xml": f"<annotation>{filled(forms, y)}</annotation>" for x, y in photos.items()
    }


def yolo(photos):
    def line(kind, name, box):
        (left, top), (right, bottom) = np.reshape(box, (2, 2)) / SIZE
        sides = (right - left, bottom - top) if kind == "box" else (0, 0)
        return " ".join(
            map(str, (NAMES.index(name), (left + right) / 2, (top + bottom) / 2, *sides))
        )

    files = {f"{x[:-4]}.txt": "\n".join(line(*z) for z in y) for x, y in photos.items()}
    return files | {"classes.txt": "\n".join(NAMES)}


def labelme(photos):
    def shape(kind, name, box):
        name = {"ignored": "__ignore__", "odd": ""}.get(kind, name)
        form = "line" if kind == "point" else "rectangle"
        return {"label": name, "shape_type": form, "points": [box[:2], box[2:]]}

    return {
        f"{x[:-4]}.json": json.dumps({"imagePath": x, "shapes": [shape(*z) for z in y]})
        for x, y in photos.items()
    }


def label_studio(photos):
    def result(kind, name, box):
        left, top, right, bottom = box
        point = {"x": left / 2, "y": top, "width": (right - left) / 2}
        value = {
            "box": point | {"height": bottom - top, "rectanglelabels": [name]},
            "point": point | {"keypointlabels": [name]},
            "ignored": point | {"height": bottom - top},
            "odd": {"points": "?", "polygonlabels": [name]},
        }
        return {"from_name": kind, "value": value[kind]}

    tasks = [
        {"data": {"image": x}, "annotations": [{"result": [result(*z) for z in y]}]}
        for x, y in photos.items()
    ]
    return {"a.json": json.dumps(tasks)}


def table(photos):
    forms = {"box": "{},{},{},{},{}", "odd": ",{1},{2},{3},{4}"}
    rows = [
        f"{photo},{forms.get(kind, ',,,,').format(name, *box)}"
        for photo, shapes in photos.items()
        for kind, name, box in shapes
    ]
    return {"a.csv": "\n".join(["path,label,left,top,right,bottom", *rows])}


def filled(forms, shapes):
    return "".join(forms[kind].format(name, *box) for kind, name, box in shapes)


def drawn(draw, kinds):
    """Photos with their shapes. The first of each is a box, and may come again."""

    def shape(kind):
        left, top = draw.randrange(100), draw.randrange(50)
        corners = left, top, left + draw.randint(5, 99), top + draw.randint(5, 49)
        return kind, draw.choice(NAMES), corners

    photos = {}
    for number in range(draw.randint(1, 5)):
        shapes = [*map(shape, ["box", *draw.choices(kinds, k=draw.randrange(6))])]
        photos[f"{number}.png"] = shapes + shapes[:1] * draw.randrange(2)
    return photos


def read(source, **options):
    (found,) = labelled(source, Purpose(takes_boxes=True, **options))
    boxes = [
        (x.path.name, str(x.label), corners_in(x.box, SIZE, "", ""))
        for x in found.rows
        if x.box and x.label
    ]
    return sorted(boxes), [x for own in found.files.account.skipped.values() for x in own]


@pytest.mark.parametrize("write", [coco, cvat, voc, yolo, labelme, label_studio, table])
def test_the_taught_and_the_skipped_add_up_to_what_was_written(tmp_path, write):
    for seed in range(12):
        draw, root = random.Random(seed), tmp_path / str(seed)
        photos = drawn(draw, ["box", "point", "ignored", "odd"])
        strays = draw.sample(STRAYS, draw.randrange(len(STRAYS)))
        touch(root, [*photos, *strays])
        for name, text in write(photos).items():
            (root / name).write_text(text)
        source = shutil.make_archive(root, "zip", root) if seed % 3 == 0 else root
        taught, skipped = read(source)
        shapes = [(photo, *x) for photo, own in photos.items() for x in own]
        assert taught == sorted({(x[0], *x[2:]) for x in shapes if x[1] == "box"})
        files = [x for x in skipped if x.startswith(str(source))]
        assert sorted(files) == sorted(f"{source}/{x}" for x in strays)
        places = [x for x in skipped if x not in files and not x.startswith("column")]
        assert len(taught) + len(places) == len(shapes), seed


def test_every_column_and_row_of_a_table_is_used_or_named(tmp_path):
    spare = {"price": "1.5", "notes": "ripe", "our class": "x", "id": "7", "width": "20"}
    for seed in range(20):
        draw, path = random.Random(seed), tmp_path / f"{seed}.csv"
        unused = draw.sample([*spare], draw.randrange(len(spare)))
        header = draw.sample(["path", "label", "split", *unused], len(unused) + 3)
        rows = [
            spare
            | {
                "path": f"{i % 9}.jpg",
                "label": "" if i and draw.random() < 0.3 else NAMES[i % 3],
                "split": "test" if i % 9 > 6 else "train",
            }
            for i in range(draw.randint(1, 14))
        ]
        path.write_text(
            "\n".join([",".join(header), *(",".join(map(x.get, header)) for x in rows)])
        )
        (found,) = labelled(path, Purpose())
        skipped = [x for own in found.files.account.skipped.values() for x in own]
        assert sorted(re.findall(r"column '(.*?)'", " ".join(skipped))) == sorted(unused)
        lines = [x.place for x in found.rows] + re.findall(r"line \d+", " ".join(skipped))
        assert collections.Counter(lines) == {f"line {i + 2}": 1 for i in range(len(rows))}


def test_every_file_of_a_tree_of_classes_is_taught_or_named(tmp_path):
    extra = ["loose.jpg", "train/A/1.NEF", "_unlabeled/9.jpg", "test/A/5.jpg", *STRAYS[:3]]
    for seed in range(20):
        files = [
            "train/A/1.jpg",
            "train/B/2.jpg",
            "val/A/3.jpg",
            *random.Random(seed).sample(extra, 4),
        ]
        (found,) = labelled(root := touch(tmp_path / str(seed), files), Purpose())
        named = [x for own in found.files.account.skipped.values() for x in own]
        assert sorted(named + [str(x.path) for x in found.rows]) == sorted(
            str(root / x) for x in files
        )
        assert [x.path.name for x in found.rows] == ["1.jpg", "2.jpg"]


def test_photos_beside_a_given_file_of_labels_are_not_lost(tmp_path, caplog):
    (touch(tmp_path, "images/1.jpg images/2.jpg") / "a.csv").write_text("path,label\n1.jpg,A")
    labelled(sorted(tmp_path.iterdir()), Purpose())
    assert caplog.messages == [
        f"Passing over photos that have no class (1): {tmp_path / 'images/2.jpg'}."
    ]


@pytest.mark.parametrize("form", ["coco", "yolo", "pascal_voc", "labelme", "createml"])
def test_what_supervision_writes_is_read_as_it_reads_it(tmp_path, form):
    import supervision as sv

    photos, annotations = drawn(random.Random(1), ["box"]), {}
    for photo, shapes in photos.items():
        Image.new("RGB", SIZE).save(tmp_path / photo)
        _, names, boxes = zip(*dict.fromkeys(shapes), strict=True)
        numbers = np.array([*map(NAMES.index, names)])
        annotations[str(tmp_path / photo)] = sv.Detections(np.array(boxes, float), class_id=numbers)
    out = tmp_path / "export"
    paths = [out / "images", out / ("a.json" if form in ("coco", "createml") else "labels")]
    paths = [*map(str, paths + [out / "data.yaml"] * (form == "yolo"))]
    getattr(sv.DetectionDataset(NAMES, [*annotations], annotations), f"as_{form}")(*paths)
    theirs = getattr(sv.DetectionDataset, f"from_{form}")(*paths)
    # It counts VOC's pixels from 1. We count from 0, as CVAT does.
    shift = np.array([1, 1, 0, 0]) * (form == "pascal_voc")
    expected = [
        (path[-5:], theirs.classes[number], tuple((box.round() + shift).astype(int).tolist()))
        for path, own in theirs.annotations.items()
        for number, box in zip(own.class_id, own.xyxy, strict=True)
    ]
    assert len(expected) > 3 and read(out) == (sorted(expected), [])


def test_check_lists_all_that_is_skipped(knowe, tmp_path):
    root = touch(tmp_path / "in", "notes.txt .DS_Store")
    Image.new("RGB", SIZE).save(root / "0.png")
    (root / "a.csv").write_text("path,label,<b>price\n0.png,ball,1\n1.png,,2")
    lines = knowe("check", "in", "--report=r.html").out.splitlines()[-4:]
    assert [re.split(" {2,}", x.strip()) for x in lines] == [
        ["rows and shapes that have no class", "1", "line 3 of in/a.csv"],
        ["columns that give no label", "1", "column '<b>price' of in/a.csv"],
        ["files that give no label", "1", "in/notes.txt"],
        ["hidden or excluded files", "1", "in/.DS_Store"],
    ]
    assert "&lt;b&gt;price" in (tmp_path / "r.html").read_text()
