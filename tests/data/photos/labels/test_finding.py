import os
import sys

import pytest
from support import picture, write_photos

from knowe_jax import InputError
from knowe_jax.data.photos.labels.finding import labelled_photos, photos_at
from knowe_jax.taxonomy import Label


def test_litter_is_passed_over_and_photos_are_known_by_content(tmp_path, caplog):
    root = write_photos(tmp_path, ["juice/orange"], count=1)
    for name in (
        ".DS_Store",
        "juice/Thumbs.db",
        "juice/orange/._0.png",
        "juice/orange/notes.txt",
        "README",
    ):
        (root / name).write_text("BM is not a bitmap")
    write_photos(root / "__MACOSX")
    (root / "empty").mkdir()
    for name in ("1.JPG", "2", "3.txt"):
        picture(0).save(root / "juice/orange" / name, "PNG")
    (root / "juice/orange/4.jpg").write_text("broken, but meant as a photo")
    photos = labelled_photos(root)
    assert [photo.path.name for photo in photos] == ["0.png", "1.JPG", "2", "3.txt", "4.jpg"]
    assert caplog.messages == [f"{root / 'empty'} holds no photos, so it is no class."]


@pytest.mark.skipif(sys.platform != "linux", reason="other systems refuse or change such names")
def test_unicode_forms_are_one_class_and_links_cannot_loop(tmp_path):
    for number, name in enumerate(("caf\u00e9", "cafe\u0301", os.fsdecode(b"th\xe9"))):
        (tmp_path / name).mkdir()
        picture(0).save(tmp_path / name / f"n\u0303{number}.png")
    (tmp_path / "caf\u00e9" / "loop").symlink_to(tmp_path)
    names = [photo.label.coarse for photo in labelled_photos(tmp_path)]
    assert names == ["caf\u00e9", "caf\u00e9", "th\\udce9"]
    (tmp_path / "list.csv").write_text("path\ncaf\u00e9/\u00f10.png\n", encoding="utf-8")
    assert photos_at(tmp_path / "list.csv").photos[0].path.exists()


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ("train/juice/orange", "in no class's folder"),
        ("train/juice/orange/0.png", "in no class's folder"),
        ("absent", "does not exist"),
    ],
)
def test_the_wrong_level_of_a_tree_is_refused(tmp_path, given, message):
    write_photos(tmp_path / "train")
    write_photos(tmp_path / "test")
    with pytest.raises(InputError, match=message):
        labelled_photos(tmp_path / given)


@pytest.mark.parametrize(
    "text",
    [
        "path,label\na,Fruit/Apple/Gala\nb,Bread\n",
        "Label,Path\n/Fruit / Apple / Gala/,a\nBread,b\n",
        "path;Level 1;level_2;level3\na;Fruit;Apple;Gala\nb;Bread;;\n",
    ],
)
def test_a_manifest_has_a_path_or_a_column_for_each_level(tmp_path, text):
    (tmp_path / "list.csv").write_text(text)
    labels = [photo.label for photo in labelled_photos(tmp_path / "list.csv")]
    assert labels == [("Bread",), ("Fruit", "Apple", "Gala")]


def test_a_manifest_from_excel_on_windows_reads_as_the_folder_does(tmp_path):
    expected = labelled_photos(write_photos(tmp_path / "photos"))
    rows = [
        f"{x.fine};photos\\{x.coarse}\\{x.fine}\\{path.name};{x.coarse}" for x, path in expected
    ]
    text = "\r\n".join(["Our shop;;", ";;", "Fine;PATH;Coarse", *reversed(rows), rows[0], ";;"])
    (tmp_path / "list.csv").write_bytes(text.encode("utf-16"))
    assert labelled_photos(tmp_path / "list.csv") == expected


def test_a_manifest_may_lack_fine_labels_but_not_contradict_itself(tmp_path):
    manifest = tmp_path / "list.csv"
    manifest.write_text("path,coarse\na.png,juice\n")
    assert labelled_photos(manifest) == [(Label("juice"), tmp_path / "a.png")]
    for text, message in (
        ("path,kind\na.png,juice\n", "no column of classes.*--columns path,kind"),
        ("path,coarse,fine\na.png,,orange\n", "line 2, skips a level: it has no coarse"),
    ):
        manifest.write_text(text)
        with pytest.raises(InputError, match=message):
            labelled_photos(manifest)
    manifest.write_text("path,coarse\na.png,juice\n./a.png,milk\n")
    with pytest.raises(InputError, match="as juice on line 2 and as milk on line 3"):
        labelled_photos(manifest)


def test_a_manifest_never_splits_a_class_over_a_slip_of_typing(tmp_path):
    manifest = tmp_path / "list.csv"
    manifest.write_text("path,coarse\na,soy milk\nb,soy\u00a0milk\n", encoding="utf-8")
    assert {x.label for x in labelled_photos(manifest)} == {Label("soy milk")}
    for slip in ("Juice", "juice.", "\uff4auice"):
        manifest.write_text(f"path,coarse\na,juice\nb,{slip}\n", encoding="utf-8")
        with pytest.raises(InputError, match=f"line 2, has 'juice', .*line 3, has '{slip}'"):
            labelled_photos(manifest)


def test_a_text_file_is_a_manifest_or_a_note_and_a_hidden_class_is_mentioned(tmp_path, caplog):
    (tmp_path / "list.txt").write_text("path\na.png\n", encoding="utf-16")
    (tmp_path / "notes.txt").write_text("buy milk")
    listed = photos_at(tmp_path / "list.txt").photos + photos_at(tmp_path / "notes.txt").photos
    assert [x.path for x in listed] == [tmp_path / "a.png"]
    write_photos(tmp_path / "photos").joinpath("milk").rename(tmp_path / "photos" / ".milk")
    assert len(labelled_photos(tmp_path / "photos")) == 6
    assert f"hidden folders of photos (1): {tmp_path / 'photos/.milk'}" in caplog.text
