"""One box, as each tool writes it, and the answers of `predict` as people correct them."""

import csv
import json

import pytest
from support import touch

from knowe_jax import InputError, Manifest
from knowe_jax.data.photos.boxes import corners_in
from knowe_jax.data.photos.labels.finding import Purpose, labelled

BOX = (40, 20, 80, 80)  # In a photo of 200 × 100.
SIZE = {"original_width": 400, "original_height": 200}
PLAIN = {"x": 20, "y": 20, "width": 20, "height": 60, "rotation": 0, "rectanglelabels": ["Pear"]}
REGIONS = [
    PLAIN,
    PLAIN | {"x": 40, "y": 20, "width": 30, "height": 40, "rotation": 90},
    {"x": 30, "y": 50, "radiusX": 15, "radiusY": 20, "rotation": 270, "ellipselabels": ["Pear"]},
    {"points": [[20, 50], [30, 20], [40, 80]], "polygonlabels": ["Pear"]},
]


@pytest.fixture
def read(tmp_path):
    touch(tmp_path, "a.jpg b.jpg")

    def own(name, text, **options):
        (tmp_path / name).write_text(text)
        (found,) = labelled(Manifest(tmp_path / name, **options), Purpose(takes_boxes=True))
        return [
            (str(x.label), x.box and corners_in(x.box, (200, 100), "a.jpg", x.origin))
            for x in found.rows
        ]

    return own


@pytest.mark.parametrize(
    ("header", "cells"),
    [
        ("x,y,width,height", "40,20,40,60"),
        ("xtl,ytl,xbr,ybr", "40,20,80,80"),
        ("bbox_x1,bbox_y1,bbox_x2,bbox_y2", "40,20,80,80"),
        ("x1,y1,x2,y2,x3,y3,x4,y4", "60,20,80,50,60,80,40,50"),
        ("Left,Top,W,H", "40,20,40,60"),
        ("x_center,y_center,w,h", "60,50,40,60"),
        ("bbox_x,bbox_y,bbox_width,bbox_height,image_width,image_height", "80,40,80,120,400,200"),
        ("width,height,xmin,ymin,xmax,ymax", "400,200,80,40,160,160"),
        ("xmin,ymin,xmax,ymax,width,height", "40,20,80,80,40,60"),
        ("xmin,ymin,xmax,ymax,width,height", "40,20,80,80,,"),
        ("xmin,ymin,xmax,ymax,width,height", '800,400,"1,600","1,600","4,000","2,000"'),
        ("xmin,ymin,xmax,ymax,width,height", "800,400,1.600,1.600,4 000,2 000"),
        ("xmin,ymin,xmax,ymax,width,height", "4.000,2.000,8.000,8.000,20,10"),
        ("xmin,ymin,xmax,ymax,width,height", '800.5,400,"1,600","1,600","4,000","2,000"'),
        ("xmin,ymin,xmax,ymax,width,height", '"800,5",400,1.600,1.600,4.000,2.000'),
        ("xmin,ymin,xmax,ymax,width,height", "40,20,80,80,7.5,9"),
        ("left,top,right,bottom", "40,20,80,80\n```"),
    ],
)
def test_columns_of_a_box(read, header, cells):
    assert read("m.csv", f"filename,class,{header}\na.jpg,Pear,{cells}") == [("Pear", BOX)]


def test_corners_that_all_have_a_mark_of_thousands(tmp_path):
    (path := tmp_path / "m.csv").write_text(
        "path,label,x1,y1,x2,y2\na.jpg,A,1.200,1.000,1.500,1.300"
    )
    assert labelled(path, Purpose(takes_boxes=True))[0].rows[0].box[:4] == (1200, 1000, 1500, 1300)


def test_a_photos_size_does_not_hide_wrong_columns(read):
    with pytest.raises(InputError, match="corner outside"):
        read("m.csv", "path,label,image_width,image_height,x,y,w,h\na.jpg,A,200,100,110,50,170,90")
    with pytest.raises(InputError, match="seems to have boxes"):
        read("m.csv", "path,label,width,height,xmin,ymin,xmax,ymx\na.jpg,A,200,100,1,1,50,50")


def test_a_row_without_corners_is_a_tag_unless_it_looks_like_a_box(read):
    text = "path,label,x1,y1,x2,y2\na.jpg,Pear,40,20,80,80\n{},,,,"
    assert set(read("m.csv", text.format("b.jpg,Pear"))) == {("Pear", BOX), ("Pear", None)}
    assert set(read("m.csv", text.format("a.jpg,Tray"))) == {("Pear", BOX), ("Tray", None)}
    with pytest.raises(InputError, match=r"line 3.*Fill it in"):
        read("m.csv", text.format("a.jpg,Pear"))


@pytest.mark.parametrize("region", REGIONS)
def test_label_studios_regions_are_boxes(read, tmp_path, region):
    regions = [region, PLAIN | {"x": 70, "rectanglelabels": ["Plum"]}]
    expected = [("Pear", BOX), ("Plum", (140, 20, 180, 80))]
    results = [{"from_name": "label", "value": x} | SIZE for x in regions]
    task = {"data": {"image": "a.jpg"}, "annotations": [{"id": 1, "result": results}]}
    assert read("full.json", json.dumps([task])) == expected
    short = {"image": "a.jpg", "annotation_id": 1, "label": [x | SIZE for x in regions]}
    assert read("min.json", json.dumps([short])) == expected
    with (tmp_path / "m.csv").open("w") as file:
        csv.writer(file).writerows([short, ["a.jpg", 1, json.dumps(short["label"])]])
    assert read("m.csv", (tmp_path / "m.csv").read_text()) == expected


def cvat(shape):
    return (
        f'<annotations><image name="a.jpg" width="200" height="100">{shape}</image></annotations>'
    )


def test_a_turned_shape_of_cvat_gets_the_box_around_it(read):
    box = '<box label="Pear" xtl="30" ytl="30" xbr="90" ybr="70" rotation="90.00"/>'
    ellipse = '<ellipse label="Pear" cx="60" cy="50" rx="30" ry="20" rotation="90.00"/>'
    coco = {
        "images": [{"id": 1, "file_name": "a.jpg", "width": 200, "height": 100}],
        "categories": [{"id": 1, "name": "Pear"}],
        "annotations": [
            {
                "image_id": 1,
                "category_id": 1,
                "bbox": [30, 30, 60, 40],
                "attributes": {"rotation": 90},
            }
        ],
    }
    voc = (
        "<annotation><filename>a.jpg</filename><object><name>Pear</name><bndbox><xmin>30</xmin>"
        "<ymin>30</ymin><xmax>90</xmax><ymax>70</ymax></bndbox><attributes><attribute><name>"
        "rotation</name><value>90.0</value></attribute></attributes></object></annotation>"
    )
    for file in [
        ("m.xml", cvat(box)),
        ("m.xml", cvat(ellipse)),
        ("m.json", json.dumps(coco)),
        ("a.xml", voc),
    ]:
        assert read(*file) == [("Pear", BOX)]
    over_the_edge = '<box label="Pear" xtl="0" ytl="0" xbr="100" ybr="100" rotation="45"/>'
    assert read("m.xml", cvat(over_the_edge)) == [("Pear", (0, 0, 121, 100))]


ANSWERS = (
    "path,label,coarse,fine,confidence,lineage\nb.jpg,Gala,Fruit,Gala,1,Fruit/Apple/Gala\na.jpg,"
)


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        ("Gala,Fruit,Gala,1,Fruit/Apple/Gala", "Fruit/Apple/Gala"),
        ("Cox,Fruit,Gala,1,Fruit/Apple/Gala", "Cox"),
        ("Juice/Lime,Fruit,Gala,1,Fruit/Apple/Gala", "Juice/Lime"),
        ("Cox,Fruit,Cox,1,Fruit/Apple/Cox", "Fruit/Apple/Cox"),
        ("Cox,,,1,Fruit/Apple/Cox", "Fruit/Apple/Cox"),
    ],
)
def test_a_corrected_answer_counts(read, cells, expected):
    assert set(read("m.csv", ANSWERS + cells)) == {(expected, None), ("Fruit/Apple/Gala", None)}


def test_an_answer_whose_correction_cannot_be_told_is_refused(read):
    text = ANSWERS + "Gala,Fruit,Gala,1,Juice/Lime"
    with pytest.raises(InputError, match="--columns path,coarse,fine or --columns path,lineage"):
        read("m.csv", text)
    assert ("Juice/Lime", None) in read("m.csv", text, columns="path,lineage")
    with pytest.raises(InputError, match="Make them agree"):
        read("m.csv", ANSWERS + "Lime,Fruit,Gala,1,Juice/Lime")


def test_an_answer_whose_label_is_cleared_is_not_taught(read):
    assert len(read("m.csv", ANSWERS + ",Fruit,Gala,1,Fruit/Apple/Gala")) == 1
