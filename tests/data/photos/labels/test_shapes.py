"""Each tool's shapes: those with an area give a box, and the others are skipped."""

import json

import numpy as np
import pytest
from owlvit_support import scene
from PIL import Image, ImageOps
from support import COLOURS

from knowe_jax import Classifier, Manifest
from knowe_jax.classifier.embedding.batch import Batch
from knowe_jax.classifier.inputs import gather_labelled
from knowe_jax.classifier.state.state import State
from knowe_jax.data.photos.labels.finding import Purpose

SIZE = WIDTH, HEIGHT = 200, 150
BOXES = {"ball": (20, 20, 70, 70), "brick": (110, 50, 170, 100)}


@pytest.fixture
def folder(tmp_path):
    (folder := tmp_path / "in").mkdir()
    scene(zip(BOXES.values(), COLOURS.values(), strict=False)).save(folder / "0.png")
    return folder


def read(path, is_test=False):
    """Return the corners and the class of every object that a lesson would get."""
    samples = gather_labelled(path, None, Purpose(is_test, takes_boxes=True))
    scenes = (x.scene for x in Batch.of(samples, State({})).boxed.values())
    return sorted((str(x.label), x.corners) for own in scenes for x in own.boxes if x.label)


def labelme(folder, shapes):
    about = {"imagePath": "0.png", "imageWidth": WIDTH, "imageHeight": HEIGHT, "flags": {}}
    (folder / "0.json").write_text(json.dumps(about | {"shapes": shapes}))


def coco(folder, name="0.png", **more):
    images = [{"id": 1, "file_name": name, "width": WIDTH, "height": HEIGHT}]
    annotations = [
        {"id": i, "image_id": 1, "category_id": i, "bbox": [a, b, c - a, d - b]} | more
        for i, (a, b, c, d) in enumerate(BOXES.values())
    ]
    categories = [{"id": i, "name": x} for i, x in enumerate(BOXES)]
    document = {"images": images, "annotations": annotations, "categories": categories}
    (folder / "a.json").write_text(json.dumps(document))


@pytest.mark.parametrize("tool", ["labelme", "cvat"])
@pytest.mark.parametrize("seed", range(5))
def test_polygons_are_cut_to_the_photo_and_points_and_lines_are_counted(folder, caplog, tool, seed):
    random, shapes, expected = np.random.default_rng(seed), [], []
    kinds = ["polygon", *random.choice(["polygon", "point", "line"], 11)]
    for number, kind in enumerate(kinds):
        points = random.integers(10, 100, 2) + np.array([[0, 0], [140, -30], [30, 90]])
        shapes.append((f"thing {number}", kind, points[: {"point": 1, "line": 2}.get(kind, 3)]))
        corners = np.r_[points.min(0), points.max(0)].clip(0, SIZE * 2)
        expected += [(f"thing {number}", tuple(corners.tolist()))] * (kind == "polygon")
    if tool == "labelme":
        labelme(folder, [{"label": x, "shape_type": y, "points": z.tolist()} for x, y, z in shapes])
    else:
        tags = {"polygon": "polygon", "point": "points", "line": "polyline"}
        parts = (
            f'<{tags[kind]} label="{name}" points="{";".join(f"{x},{y}" for x, y in points)}"/>'
            for name, kind, points in shapes
        )
        image = f'<image id="0" name="0.png" width="200" height="150">{"".join(parts)}</image>'
        (folder / "annotations.xml").write_text(f"<annotations>{image}</annotations>")
    assert read(folder) == sorted(expected)
    assert f"points and lines ({len(kinds) - len(expected)})" in caplog.text


def test_parts_are_joined_and_what_is_to_be_ignored_is_no_class(folder, caplog):
    parts = [("ball", 1, [[20, 20], [40, 70]]), ("ball", 1, [[50, 30], [70, 60]])]
    parts += [("brick", 1, [[110, 50], [170, 100]]), ("__ignore__", None, [[80, 5], [120, 40]])]
    labelme(folder, [{"label": x, "group_id": y, "points": z} for x, y, z in parts])
    assert read(folder) == [*BOXES.items()] and "regions to ignore (1)" in caplog.text


def test_points_alone_are_not_taken_for_the_photos_class_unasked(folder, knowe):
    labelme(folder, [{"label": "ball", "shape_type": "point", "points": [[45, 45]]}])
    knowe("check", folder).refused("only points", "--whole")
    assert "ball" in knowe("check", folder, "--whole").out


def test_the_masks_of_cvat_and_datumaro_are_no_crowds(folder):
    coco(folder, iscrowd=1, segmentation={"size": [HEIGHT, WIDTH], "counts": [0, 30000]})
    assert read(folder) == [*BOXES.items()]
    document = json.loads((path := folder / "a.json").read_text())
    document["annotations"][1]["iscrowd"] = 0
    path.write_text(json.dumps(document))
    assert read(folder) == [*BOXES.items()][1:]
    document["annotations"][0]["attributes"] = {"occluded": False}
    path.write_text(json.dumps(document))
    assert read(folder) == [*BOXES.items()]


@pytest.mark.parametrize("seed", range(5))
def test_a_mask_of_cvat_gives_the_box_around_its_paint(folder, seed):
    mask = np.random.default_rng(seed).random((40, 30)) < 0.004
    mask[20:22, 10 + seed : 20 + 5 * seed] = True
    lengths = np.diff(np.flatnonzero(np.diff(np.r_[False, mask.ravel()])), prepend=0, append=1200)
    shape = (
        f'label="A" rle="{", ".join(map(str, lengths))}" left="7" top="9" width="30" height="40"'
    )
    (folder / "a.xml").write_text(
        f'<annotations><image name="0.png"><mask {shape}/></image></annotations>'
    )
    assert read(folder) == [("A", tuple(np.add(Image.fromarray(mask).getbbox(), (7, 9) * 2)))]


@pytest.mark.parametrize("orientation", [5, 6, 7, 8])
def test_boxes_in_the_stored_pixels_turn_with_their_photo(folder, orientation):
    stored, (exif := Image.Exif())[274] = Image.open(folder / "0.png"), orientation
    stored.save(folder / "0.png", exif=exif)
    coco(folder)
    upright = ImageOps.exif_transpose(Image.open(folder / "0.png"))
    for name, corners in read(folder):
        ours, theirs = np.asarray(upright.crop(corners)), np.asarray(stored.crop(BOXES[name]))
        assert np.array_equal(np.sort(ours, None), np.sort(theirs, None))


@pytest.mark.parametrize(
    "controls",
    [
        lambda name: [(f"{name}s", "rectanglelabels", name)],
        lambda name: [("thing", "rectanglelabels", name), ("state", "choices", "clean")],
        lambda name: [("kind", "choices", name)],
    ],
)
def test_label_studios_controls_give_one_class_to_each_region(folder, controls):
    result = []
    for name, (a, b, c, d) in BOXES.items():
        place = {"x": a / 2, "y": b / 1.5, "width": (c - a) / 2, "height": (d - b) / 1.5}
        for control, kind, value in controls(name):
            own = {"id": name, "from_name": control, "type": kind, "value": place | {kind: [value]}}
            result.append(own | {"original_width": WIDTH, "original_height": HEIGHT})
    task = {"id": 1, "data": {"image": "/data/upload/1/0.png"}, "annotations": [{"result": result}]}
    (folder / "project.json").write_text(json.dumps([task]))
    assert read(folder) == [*BOXES.items()]


@pytest.mark.parametrize(
    ("line", "corners"),
    [
        ("0 0.225 0.3 0.25 0.33333 0.91 1", BOXES["ball"]),
        ("0 0.225 0.3 0.25 0.33333 0.2 0.3 2 0 0 0", BOXES["ball"]),
        ("0 0.1 0.2 0.5 0.2 0.3 0.6", (20, 30, 100, 90)),
        ("0 0.55 0.4 0.85 0.4 0.9 1.06 0.55 0.8", (110, 60, 180, 150)),
    ],
)
def test_yolos_tracks_triangles_and_corners_outside(folder, line, corners):
    (folder / "classes.txt").write_text("ball\n")
    (folder / "0.txt").write_text(line)
    assert read(folder) == [("ball", corners)]


def test_a_split_may_be_a_list_of_folders_and_check_shows_every_split(folder, knowe, tmp_path):
    root = tmp_path / "days"
    for number, day in enumerate(("monday", "tuesday", "friday", "friday")):
        for kind in ("images", "labels"):
            (root / kind / day).mkdir(parents=True, exist_ok=True)
        scene([], seed=number).save(root / f"images/{day}/{number}.png")
        (root / f"labels/{day}/{number}.txt").write_text("0 0.5 0.5 0.2 0.2" * (number < 3))
    splits = "train:\n  - images/monday\n  - images/tuesday\nval: [images/friday]\n"
    (root / "data.yaml").write_text(splits + "names: ['<b>ball']")
    assert (len(read(root)), len(read(root, is_test=True))) == (2, 1)
    rows = [x.split() for x in knowe("check", "days", "--report=r.html").out.splitlines()[2:]]
    assert [x[-3:] for x in rows] == [
        ["validation", "1", "0"],
        ["training", "2", "2"],
        ["validation", "1", "1"],
    ]
    page = (tmp_path / "r.html").read_text()
    assert page.count("<img") == 4 and "<b>ball" not in page
    (root / "images/monday/0.png").write_text("?")
    assert knowe("check", root).status == 2


@pytest.mark.parametrize(
    "header", ["left,top,right,botom", "left,top,right", "x,y,width,heigth", "bbox", "bboxes"]
)
def test_boxes_that_cannot_be_read_are_not_dropped(folder, knowe, header):
    cells = '"[20, 20, 70, 70]"' if "bbox" in header else "20,20,70,70"[: 3 * header.count(",") + 2]
    (folder / "a.csv").write_text(f"path,label,{header}\n0.png,ball,{cells}")
    knowe("check", folder / "a.csv").refused("seems to have boxes", "--whole")
    assert knowe("check", folder / "a.csv", "--whole").status == 0
    (folder / "a.csv").write_text("path,label,x0,y0,x1,y1\n0.png,ball,20,20,70,70")
    assert read(folder / "a.csv") == [("ball", BOXES["ball"])]


def test_a_difficult_object_is_neither_missed_nor_false(folder, tiny_encoder):
    things = {**BOXES, "unseen": (10, 100, 50, 140)}
    objects = "".join(
        f"<object>{voc_object('ball', box)}<difficult>{int(name != 'ball')}</difficult></object>"
        for name, box in things.items()
    )
    (folder / "0.xml").write_text(f"<annotation><filename>0.png</filename>{objects}</annotation>")
    assert len(read(folder)) == 3
    model = Classifier.new([scene([], seed=1)], ["ball"], encoder=tiny_encoder)
    scores = model.evaluate(folder).objects
    assert (scores.boxes, scores.found, scores.f1) == (1, 1, 100)


def test_a_blank_file_of_yolo_makes_what_is_found_in_its_photo_false(folder, tiny_encoder):
    lines = "0 .225 .3 .25 .333\n1 .7 .5 .3 .333"
    for seed, text in enumerate((lines, "")):
        scene(zip(BOXES.values(), COLOURS.values(), strict=False), seed=seed).save(
            folder / f"{seed}.png"
        )
        (folder / f"{seed}.txt").write_text(text)
    (folder / "classes.txt").write_text("ball\nbrick\n")
    crops = [Image.open(folder / "0.png").crop(x) for x in BOXES.values()]
    scores = Classifier.new(crops, [*BOXES], encoder=tiny_encoder).evaluate(folder).objects
    assert (scores.boxes, scores.found, scores.precision) == (2, 4, 50)


OVER = {"x": 190, "y": 75, "width": 100, "height": 50}
POLYGON = "".join(f"<pt><x>{x}</x><y>{y}</y></pt>" for x, y in ((140, 50), (240, 70), (150, 100)))


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.json", [{"image": "0.png", "annotations": [{"label": "A", "coordinates": OVER}]}]),
        (
            "0.json",
            {"imagePath": "", "shapes": [{"label": "A", "points": [[240, 50], [140, 100]]}]},
        ),
        (
            "a.json",
            {
                "images": [{"id": 1, "file_name": "0.png"}],
                "categories": [{"id": 1, "name": "A"}],
                "annotations": [
                    {
                        "image_id": 1,
                        "category_id": 1,
                        "segmentation": [[140, 50, 150, 60, 140, 60], [240, 70, 230, 100, 220, 70]],
                    }
                ],
            },
        ),
        (
            "0.xml",
            f"<annotation><object><name>A</name><polygon>{POLYGON}</polygon></object></annotation>",
        ),
        (
            "a.xml",
            '<annotations><image name="0.png">'
            '<polygon label="A" group_id="3" points="140,50;150,60;140,60"/>'
            '<box label="A" group_id="3" xtl="220" ytl="70" xbr="240" ybr="100"/>'
            "</image></annotations>",
        ),
    ],
    ids=["create-ml", "labelme", "coco", "voc", "cvat"],
)
def test_a_shape_is_cut_to_a_photo_whose_size_is_not_stated(folder, name, content):
    (folder / name).write_text(content if isinstance(content, str) else json.dumps(content))
    assert read(folder) == [("A", (140, 50, 200, 100))]


def test_pixels_in_a_file_of_yolo_are_not_cut_to_the_photo(folder, knowe):
    (folder / "classes.txt").write_text("ball\n")
    (folder / "0.txt").write_text("0 20 20 50 50")
    knowe("check", folder).refused("line 1", "fractions of the sides")


# By `mask2rle` of label-studio-sdk, from three strokes and from a band across the photo.
BRUSHED = {
    "0001d4c0391bff3ef700d3fffc09fc034ffff027f00d3fffdd73c023ffe0636011fff78eb00c5701e736c000": (
        10,
        20,
        161,
        100,
    ),
    "0001d4c0391bff3e7f00ebb7fffffffc039c3f8000": (0, 20, 200, 50),
}


@pytest.mark.parametrize("rle", BRUSHED)
def test_label_studios_brush_gives_the_box_around_its_paint(folder, rle):
    value = {"format": "rle", "rle": [*bytes.fromhex(rle)], "brushlabels": ["ball"]}
    result = {"from_name": "a", "value": value, "original_width": WIDTH, "original_height": HEIGHT}
    task = {"data": {"image": "0.png"}, "annotations": [{"result": [result]}]}
    (folder / "project.json").write_text(json.dumps([task]))
    assert read(folder) == [("ball", BRUSHED[rle])]


def voc_object(name, box):
    tags = zip(("xmin", "ymin", "xmax", "ymax"), box, strict=True)
    return f"<name>{name}</name><bndbox>{''.join(f'<{x}>{y}</{x}>' for x, y in tags)}</bndbox>"


def voc_tree(root, pictures, has_boxes=True):
    """Every folder of `pictures` has a namesake of both photos."""
    for stem in "ab":
        for name in ("JPEGImages/{}.jpg", *pictures):
            (path := root / name.format(stem)).parent.mkdir(parents=True, exist_ok=True)
            scene([], seed=ord(stem) + len(name)).save(path)
        if has_boxes:
            (root / "Annotations").mkdir(exist_ok=True)
            objects = "".join(f"<object>{voc_object(*x)}</object>" for x in BOXES.items())
            (root / f"Annotations/{stem}.xml").write_text(f"<annotation>{objects}</annotation>")
    return root


def test_the_masks_and_lists_of_a_whole_voc_dataset_do_not_hide_its_boxes_or_splits(tmp_path):
    root = voc_tree(tmp_path, ["SegmentationClass/{}.png", "SegmentationObject/{}.png"])
    lists = {"Main/train": "a", "Main/val": "b", "Segmentation/train": "a", "Layout/train": "a 1"}
    lists |= {f"Main/{x}_train": "a  1" for x in (*BOXES, "boat")} | {"Main/ball_val": "b -1"}
    for name, text in lists.items():
        (path := root / f"ImageSets/{name}.txt").parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)
    for is_test, stem in enumerate("ab"):
        (sample,) = gather_labelled(root, None, Purpose(is_test, takes_boxes=True))
        assert sample.path == root / f"JPEGImages/{stem}.jpg" and len(sample.boxes) == 2


def test_labelmes_previews_are_never_taught(tmp_path, knowe):
    root = voc_tree(tmp_path / "boxes", ["AnnotationsVisualization/{}.jpg"])
    samples = gather_labelled(root, None, Purpose(takes_boxes=True))
    assert [x.path for x in samples] == sorted(root.glob("JPEGImages/*"))
    masks = ["SegmentationClassPNG/{}.png", "SegmentationClassVisualization/{}.jpg"]
    root = voc_tree(tmp_path / "masks", masks, has_boxes=False)
    (root / "class_names.txt").write_text("_background_\nball")
    knowe("check", root).refused("masks are not read", "Give the polygons")
    assert len(gather_labelled(Manifest(root, as_class="*"), None, Purpose())) == 2


@pytest.mark.parametrize("box", [[30.1, 30, 0.3, 12], [200, 30, 12, 12], [-30, 10, 28, 30]])
def test_a_shape_that_covers_no_pixel_does_not_stop_the_others(folder, caplog, box):
    coco(folder)
    document = json.loads((path := folder / "a.json").read_text())
    document["annotations"][1]["bbox"] = box
    path.write_text(json.dumps(document))
    assert read(folder) == [*BOXES.items()][:1] and "no pixel of their photo (1)" in caplog.text


@pytest.mark.parametrize(
    "shape",
    [
        "<robndbox><cx>140</cx><cy>75</cy><w>50</w><h>60</h><angle>1.5708</angle></robndbox>",
        "<segm><box><xmin>110</xmin><ymin>50</ymin><xmax>170</xmax><ymax>100</ymax></box></segm>",
    ],
)
def test_other_tools_shapes_in_the_xml_of_voc(folder, shape):
    (folder / "0.xml").write_text(
        f"<annotation><object><name>A</name>{shape}</object></annotation>"
    )
    assert read(folder) == [("A", BOXES["brick"])]


def test_an_empty_split_of_coco_and_a_path_from_far_off(folder):
    coco(folder, "../../label-studio/media/upload/1/0.png")
    (folder / "valid.json").write_text('{"images": [], "annotations": [], "categories": []}')
    assert read(folder) == [*BOXES.items()]
