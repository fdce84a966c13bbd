import contextlib
import logging
import random
import re
import shlex
import shutil
import zipfile

import pytest
from support import picture, touch

from knowe_jax import InputError, Manifest
from knowe_jax.data.photos import files
from knowe_jax.data.photos.labels.finding import Purpose, labelled_photos, photos_at
from knowe_jax.data.photos.pictures.decoding import find_unreadable, open_picture

TEST = Purpose(is_test=True)


def read(source, purpose=None):
    photos = labelled_photos(source, purpose or Purpose())
    return " ".join(f"{x.label}:{files.path_of(x.path).stem}" for x in photos)


def write(root, pattern):
    """`{}` is each of the classes A and B. Photos are numbered by their part of the pattern."""
    parts = enumerate(pattern.split(), 1)
    return touch(root, [f"{x.format(name)}/{number}.jpg" for number, x in parts for name in "AB"])


@pytest.mark.parametrize(
    "pattern",
    [
        "train/{} test/{} valid/{}",  # Roboflow, Ultralytics
        "train/{} val/{}",
        "train/{} val/{} test",  # Kaggle's test photos have no labels.
        "fruits-360/Training/{} fruits-360/Test/{} fruits-360/papers",
        "seg_train/seg_train/{} seg_test/seg_test/{} seg_pred/seg_pred",
        "train/{}/images val/{}/images",  # Tiny ImageNet
        "{}/train {}/test",
        "ILSVRC/Data/CLS-LOC/train/{} ILSVRC/Data/CLS-LOC/val/{}",
        "images/train2017/{} images/val2017/{}",
        "training_set/{} test_set/{}",
        "train_augmented/{} test/{}",
        "Plants/Plants/train/{} Plants/Plants/valid/{} test/test",
    ],
)
@pytest.mark.parametrize("is_zipped", [False, True])
def test_learning_takes_the_training_split_and_testing_another(
    tmp_path, caplog, pattern, is_zipped
):
    caplog.set_level(logging.INFO, "knowe_jax")
    root = write(tmp_path / "root", pattern)
    root = shutil.make_archive(root, "zip", tmp_path, "root") if is_zipped else root
    assert (read(root), read(root, TEST)) == ("A:1 B:1", "A:2 B:2")
    assert "Using the training split" in caplog.text


@pytest.mark.parametrize(
    ("pattern", "expected"),
    [
        ("train/{}", "A:1 B:1"),
        ("{}/train", "A:1 B:1"),
        ("root/{}", "A:1 B:1"),
        ("PetImages/{}", "A:1 B:1"),
        ("101_ObjectCategories/{}", "A:1 B:1"),
        ("{}/photos {}/photos", "A:1 A:2 B:1 B:2"),
        ("{}/DCIM/100APPLE {}/DCIM/101APPLE", "A:1 A:2 B:1 B:2"),
        ("batch_1/{} batch_2/{}", "A:1 A:2 B:1 B:2"),
        ("{}/2025-03-01 {}/2025-03-08", "A:1 A:2 B:1 B:2"),
        ("{} _unlabeled", "A:1 B:1"),  # FiftyOne
        ("{} .", "A:1 B:1"),
    ],
)
def test_a_folder_that_only_wraps_is_no_class_and_that_is_said(tmp_path, caplog, pattern, expected):
    caplog.set_level(logging.INFO, "knowe_jax")
    assert read(write(tmp_path / "root", pattern)) == expected and caplog.messages


@pytest.mark.parametrize(
    "classes",
    [
        "bus car test train",
        "vehicles/bus vehicles/train trees/oak",
        "toy-train covid-test",
        "gloves masks labels",
        "bolts/part_1 bolts/part_2 nuts",
        "2025-03-01 2025-03-08",
        "Milk/Raw Meat/Raw Office/Files",
        "Phone/Data Phone/Voice Masks Labels",
        "Albums/Photos Albums/Stamps",
        "Covid/Test Pregnancy/Test Plaster/Box",
        "Toys/Train Vehicles/Train Vehicles/Bus",
        "4001-10-20/Bolt 4001-10-30/Nut",
    ],
)
def test_a_class_may_have_such_a_name(tmp_path, classes):
    touch(tmp_path, [f"{name}/1.jpg" for name in classes.split()])
    assert read(tmp_path).split() == sorted(f"{name}:1" for name in classes.split())


def suggested(message, option):
    """The values that a message gives for its option."""
    flags = re.search(r"add (--\S+-class .*?)\.(\s|$)", message)[1]
    return {option: shlex.split(flags)[1::2]}


@pytest.mark.parametrize(
    ("paths", "as_class", "not_class", "excluded"),
    [
        ("Wine/2019-05-01/1 Wine/2020-01-01/2 Beer/3", None, "Beer:3 Wine:1 Wine:2", "Beer:3"),
        ("Cheese/Batch_1/1 Cheese/Batch_12/2 Ham/3", None, "Cheese:1 Cheese:2 Ham:3", "Ham:3"),
        ("Art/Pictures/1 Milk/Raw/2", None, "Art:1 Milk/Raw:2", "Milk/Raw:2"),
        ("Art/Masks/1 Art/Pictures/1", None, "Art:1 Art:1", "Art:1"),
        ("Masks/1 Photos/2 Toys/3", None, "Photos:2 Toys:3", "Photos:2 Toys:3"),
        ("A/images/1 A/masks/2 B/images/3 B/masks/4", None, "A:1 A:2 B:3 B:4", "A:1 B:3"),
        (
            "Waste/Paper/1 Waste/Unsorted/2 X/3",
            None,
            "Waste:2 Waste/Paper:1 X:3",
            "Waste/Paper:1 X:3",
        ),
        ("dent/1 no_label/2 ok/3", None, "dent:1 ok:3", "dent:1 ok:3"),
        ("Flip/Red/1 Fold_3/Red/2", None, "Flip/Red:1 Red:2", "Flip/Red:1"),
        ("A/1 B/2 group-01/3", None, "A:1 B:2", "A:1 B:2"),
        ("train/A/1 test/A/2 extra/A/3", "A:1 extra/A:3", "A:3 A:1", "A:1"),
    ],
)
def test_two_likely_readings_stop_and_each_remedy_works(
    tmp_path, paths, as_class, not_class, excluded
):
    touch(tmp_path, [f"{x}.jpg" for x in paths.split()])
    with pytest.raises(InputError, match="Cannot tell whether") as stop:
        read(tmp_path)
    literal = " ".join(":".join(x.rsplit("/", 1)) for x in sorted(paths.split()))
    readings = {"as_class": as_class or literal, "not_class": not_class, "exclude": excluded}
    for option, expected in readings.items():
        found = read(Manifest(tmp_path, **suggested(str(stop.value), option)))
        assert found == expected, option


def test_one_remedy_keeps_every_real_name(tmp_path):
    names = ["Art/Masks", "Art/Pictures", "Milk/Raw", "Wine/2019-05-01", "Wine/2020-01-01"]
    touch(tmp_path, [f"{name}/0.jpg" for name in names])
    with pytest.raises(InputError) as stop:
        read(tmp_path)
    found = labelled_photos(Manifest(tmp_path, **suggested(str(stop.value), "as_class")))
    assert [str(x.label) for x in found] == names
    known = Purpose(is_known={x for name in names for x in name.split("/")}.__contains__)
    assert labelled_photos(tmp_path, known) == found


@pytest.mark.parametrize(
    "paths",
    [
        "images/A/1.jpg images/B/2.jpg masks/A/1.png masks/B/2_mask.png",
        "A/photos/1.jpg B/photos/2.jpg A/thumbnails/1.jpg B/thumbnails/2.jpg",
        "A/1.jpg B/2.jpg B/group-01/3.jpg group-02/4.jpg index.html",
    ],
)
def test_what_its_own_files_show_to_have_no_class_is_passed_over(tmp_path, caplog, paths):
    assert read(touch(tmp_path, paths)) == "A:1 B:2" and "Passing over the photos" in caplog.text


@pytest.mark.parametrize("year", ["Photos from 2023", "Fotos von 2023"])
@pytest.mark.parametrize("given", ["t", "t.zip", "t/Takeout", "t/Takeout/Google Photos"])
def test_the_years_of_takeout_hold_copies(tmp_path, year, given):
    names = [f"{x}.jpg" for x in ("A/1", "Summer 2023/2", f"{year}/1", f"{year}/2", f"{year}/3")]
    root = touch(tmp_path / "t/Takeout/Google Photos", names)
    for name in names:
        (root / f"{name}.supplemental-metadata.json").write_text(f'{{"title": "{name[-5:]}"}}')
    shutil.make_archive(tmp_path / "t", "zip", tmp_path / "t")
    assert read(tmp_path / given) == "A:1 Summer 2023:2"


@pytest.mark.parametrize("pattern", ["shop/{}", "colour/{} grey/{}", "Backup/Drive/shop/{}"])
def test_a_level_that_tells_nothing_is_named_and_the_remedy_works(tmp_path, caplog, pattern):
    assert pattern.split()[0].format("A:1") in read(write(tmp_path, pattern))
    source = Manifest(tmp_path, **suggested(caplog.messages[-1], "not_class"))
    assert {x.label for x in labelled_photos(source)} == {("A",), ("B",)}


def test_no_photo_of_any_tree_of_such_names_is_lost_in_silence(tmp_path):
    names = ["Apple", "Pear", "Masks", "Pictures", "images", "Raw", "Unsorted", "2019-05-01"]
    names += ["batch_1", "labels", "Data"]
    draw = random.Random(0)
    for case in range(150):
        folders = {"/".join(draw.choices(names, k=draw.randint(1, 3))) for _ in range(4)}
        root = touch(tmp_path / str(case), [f"{x}/{i}.jpg" for i, x in enumerate([*folders, "Z"])])
        with contextlib.suppress(InputError):
            lost = {f"{i}.jpg" for i in range(len(folders))} - {
                x.path.name for x in labelled_photos(root)
            }
            assert not lost, folders
        found = {str(x.label) for x in labelled_photos(Manifest(root, as_class="*"))}
        assert found == {*folders, "Z"}


def test_splits_given_side_by_side_are_flagged(tmp_path, caplog):
    read(sorted(write(tmp_path, "train/{} test").iterdir()))
    assert "are named as splits" in caplog.text


def test_the_models_own_names_decide(tmp_path):
    known = Purpose(is_known={"A", "B", "photos"}.__contains__)
    assert read(write(tmp_path / "x", "march/{}"), known) == "A:1 B:1"
    assert read(write(tmp_path / "y", "photos/{}"), known) == "photos/A:1 photos/B:1"


def test_several_folders_of_loose_photos_are_classes(tmp_path):
    touch(tmp_path, "Bread/1.jpg Apple/Gala/2.jpg")
    assert read([tmp_path / "Apple", tmp_path / "Bread"]) == "Apple/Gala:2 Bread:1"


def test_held_out_photos_alone_are_refused_and_training_photos_alone_are_flagged(tmp_path, caplog):
    with pytest.raises(InputError, match="no training split"):
        read(write(tmp_path / "x", "val/{} test/{}"))
    assert read(write(tmp_path / "y", "train/{} test"), TEST) == "A:1 B:1"
    assert "No other split has labels" in caplog.text
    with pytest.raises(InputError, match="in no class's folder") as refusal:
        read(write(tmp_path / "z", "train test"))
    assert "--under" not in str(refusal.value)


def test_any_mix_of_wrappers_gives_the_clean_folders_classes(tmp_path):
    choose = random.Random(0).choice
    for case in range(40):
        above = "".join(choose(["", x]) for x in ("export/", "shop-v2/", "data/"))
        train, test = choose([("train", "test"), ("Training", "Validation"), ("x_train", "x_val")])
        between, below = choose(["", "images/"]), choose(["", "/photos", "/batch 1"])
        paths = [
            f"{above}{split}/{between}{name}{below}/{split == train:d}.jpg"
            for split in (train, test)
            for name in ("Apple/Gala", "Apple/Fuji", "Bread")
        ]
        assert read(touch(tmp_path / str(case), paths)) == "Apple/Fuji:1 Apple/Gala:1 Bread:1", (
            paths
        )


def zipped(path, members):
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return path


def test_a_zip_is_read_in_place_and_so_is_any_part_of_it(tmp_path):
    picture(0).save(tmp_path / "0.png")
    photo = (tmp_path / "0.png").read_bytes()
    names = ["x\\A\\1.png", "/x/B/2", "../x/B/3.png", "__MACOSX/x/A/._1.png"]
    path = zipped(tmp_path / "p.ZIP", dict.fromkeys(names, photo))
    assert read(path) == read(path / "x") == "A:1 B:2 B:3"
    assert [open_picture(x.path).tobytes() for x in photos_at(path / "x/B").photos] == [
        picture(0).tobytes()
    ] * 2
    assert sorted(x.name for x in tmp_path.iterdir()) == ["0.png", "p.ZIP"]
    assert read(zipped(tmp_path / "one.zip", {"A/1.png": photo})) == "A:1"


def test_names_that_a_zip_does_not_mark_are_utf_8_or_of_the_given_encoding(tmp_path):
    path = tmp_path / "p.zip"
    content = zipped(path, {"Caf##/1.jpg": "", "B/2.jpg": ""}).read_bytes()
    path.write_bytes(content.replace(b"##", "é".encode()))
    assert read(path) == "B:2 Café:1"
    path.write_bytes(content.replace(b"##", "és".encode("cp850")))
    with pytest.raises(InputError, match=r"--encoding.*cp850"):
        read(path)
    assert read(Manifest(path, encoding="cp850")) == "B:2 Cafés:1"


def test_what_is_past_a_limit_or_broken_is_refused(tmp_path, monkeypatch):
    with pytest.raises(InputError, match="more than 64 deep"):
        photos_at(touch(tmp_path / "deep", ["a/" * 70 + "1.jpg"]))
    with pytest.raises(InputError, match="more than 64 deep"):
        photos_at(zipped(tmp_path / "deep.zip", {"a/" * 1100 + "1.jpg": ""}))
    path = zipped(tmp_path / "large.zip", {"A/1.png": bytes(2 * 10**6)})
    monkeypatch.setattr(files, "MOST_MEMBER_BYTES", 10**6)
    assert (
        "unpacks to more than 1 MB"
        in find_unreadable([x.path for x in photos_at(path).photos])[0].cause
    )
    path.write_bytes(path.read_bytes()[:500])
    with pytest.raises(InputError, match="truncated"):
        photos_at(path)


def test_files_that_may_hold_pictures_are_counted_and_named(tmp_path, caplog):
    assert (
        read(touch(tmp_path, "A/1.jpg A/1.txt A/clip.mov B/2.jpg B/2.NEF B/more.zip")) == "A:1 B:2"
    )
    assert "files that are no pictures (2)" in caplog.text and "clip.mov" in caplog.text
