"""Folders and files follow what became of their classes, and a name alone misplaces none."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from support import picture

from knowe_jax import Classifier, InputError

CLASSES = ["Fruit/Apple/Gala", "Fruit/Apple/Fuji", "Fruit/Orange", "Juice/Lime", "Juice/Plum"]


def add(root, *classes):
    """Put one more photo in each folder."""
    for name in classes:
        (folder := Path(root, name)).mkdir(parents=True, exist_ok=True)
        seed = [*f"{root}{name}".encode(), len(list(folder.iterdir()))]
        picture(seed, np.random.default_rng(seed[-9:-1]).integers(255, size=3)).save(
            folder / f"{seed[-1]}.png"
        )
    return root


def counts(model=None):
    found = (model or Classifier.load("m")).photo_counts.items()
    return {"/".join(lineage): count for lineage, count in found if count}


@pytest.fixture
def shop(knowe, tiny_encoder):
    assert (
        knowe("new", add("photos", *CLASSES), "--model=m", f"--encoder={tiny_encoder}").status == 0
    )
    return lambda *arguments: knowe(*arguments, "--model=m")


@pytest.fixture
def model(shop):
    return Classifier.load("m")


def test_the_weekly_lesson_keeps_a_move_and_a_forgetting_and_says_how_to_reverse_them(shop):
    shop("move", "Gala", "Royal-Gala")
    shop("forget", "Orange")
    shop("forget", "--history")
    before, said = counts(), shop("teach", "photos").out
    assert (
        "Fruit/Apple/Gala has become Fruit/Apple/Royal-Gala" in said and "Nothing changed" in said
    )
    assert "Fruit/Orange was forgotten, so it is left out (1 photo)" in said
    shop("teach", add("photos", "Fruit/Apple/Gala", "Fruit/Orange"))
    assert counts() == before | {"Fruit/Apple/Royal-Gala": 2}
    assert b"Orange" not in Path("m/classifier.safetensors").read_bytes()

    assert "--restore Fruit/Orange" in said and "--restore Fruit/Apple/Gala" in said
    shop("teach", "photos", "--restore", "Fruit/Orange")
    assert counts() == before | {"Fruit/Apple/Royal-Gala": 2, "Fruit/Orange": 2}
    shop("teach", "photos", "--restore", "Gala")
    assert counts() == dict.fromkeys(CLASSES, 1) | {"Fruit/Apple/Gala": 2, "Fruit/Orange": 2}
    assert "--restore" not in shop("teach", "photos").out


CHANGES = {
    "renamed": lambda x: x.move("Gala", "gala"),
    "moved": lambda x: x.move("Gala", "Juice"),
    "to the top": lambda x: x.move("Apple", "/"),
    "under a new top": lambda x: x.move("Juice", "Drinks/"),
    "merged": lambda x: x.move("Gala", "Fuji", merge=True),
    "into its parent": lambda x: x.move("Gala", "Apple", merge=True),
    "branches merged": lambda x: x.move("Juice", "Apple", merge=True),
    "twice": lambda x: x.move("Gala", "Royal").move("Apple", "Malus").move("Fruit", "Obst"),
    "and back": lambda x: x.move("Gala", "Royal").move("Royal", "Gala"),
    "swapped": lambda x: x.move("Lime", "X").move("Plum", "Lime").move("X", "Plum"),
    "in a forgotten one's place": lambda x: x.forget("Lime").move("Plum", "Lime"),
    "then forgotten": lambda x: x.move("Gala", "Royal").forget("Apple"),
    "out of a forgotten branch": lambda x: x.move("Gala", "/").forget("Fruit"),
    "forgotten, and its parent renamed": lambda x: x.forget("Gala").move("Apple", "Malus"),
    "undone": lambda x: x.forget("Juice").move("Gala", "Royal").undo().undo(),
}


@pytest.mark.parametrize("change", CHANGES)
def test_any_change_stays_whichever_way_the_photos_are_given(model, change, tmp_path):
    CHANGES[change](model).save("m", overwrite=True)
    model, rows = Classifier.load("m"), (f"photos/{x}/0.png,{x}" for x in CLASSES)
    Path("all.csv").write_text("\n".join(["path,label", *rows]))
    for given in ("photos", "all.csv", ["photos/Fruit", "photos/Juice"]):
        assert model.teach(given).history == model.history
    if "forgotten" not in change:
        assert model.teach("photos/Fruit/Apple").history == model.history
        assert model.teach("photos/Juice", under="Juice").history == model.history
        doubled = {name: 2 * count for name, count in counts(model).items()}
        assert counts(model.teach(add("photos", *CLASSES))) == doubled


def test_a_new_folder_in_a_moved_branch_joins_it_and_can_move_on(model):
    model = model.move("Apple", "Malus").teach(add("photos", "Fruit/Apple/Cox"))
    assert counts(model)["Fruit/Malus/Cox"] == 1
    assert [(x.classes, x.count) for x in model.notes if x.kind == "redirected"] == [
        (("Fruit/Apple", "Fruit/Malus"), 3)
    ]
    model = model.move("Cox", "/")
    assert model.teach("photos").history == model.history


def test_folders_that_are_renamed_to_match_change_nothing(model):
    model = model.forget("Gala").move("Apple", "Malus").forget("Lime").move("Plum", "Lime")
    Path("photos/Fruit/Apple").rename("photos/Fruit/Malus")
    shutil.rmtree("photos/Juice/Lime")
    Path("photos/Juice/Plum").rename("photos/Juice/Lime")
    assert model.teach("photos").history == model.history
    assert counts(model.teach(add("photos", "Juice/Lime")))["Juice/Lime"] == 2


def test_a_folder_that_went_by_an_ending_follows_too(model):
    after = model.move("Gala", "Royal").forget("Juice").teach(add("flat", "Gala", "Lime", "Fuji"))
    assert counts(after) == {"Fruit/Apple/Royal": 2, "Fruit/Apple/Fuji": 2, "Fruit/Orange": 1}


def test_a_forgotten_top_level_folder_is_not_taken_for_an_ending(model):
    model = model.teach(add("photos", "Lime")).forget("/Lime")
    assert model.teach("photos").history == model.history


def test_a_stated_label_or_a_lesson_of_nothing_else_brings_a_class_back(model):
    without = model.forget("Orange")
    for back in (
        without.teach("photos/Fruit/Orange/0.png", ["Fruit/Orange"]),
        without.teach("photos/Fruit/Orange", under="Fruit/Orange"),
    ):
        assert counts(back) == counts(model)
        assert counts(back.teach(add("more", "Fruit/Orange", "Juice/Lime")))["Fruit/Orange"] > 1
    assert back.notes[0].kind == "restored"


def test_test_folders_follow_a_move(shop):
    shop("move", "Gala", "Royal")
    scores = json.loads(shop("evaluate", add("test", "Fruit/Apple/Gala"), "--format=json").out)
    assert not scores["lacking"] and scores["classes"][0]["label"] == "Fruit/Apple/Royal"


def test_what_a_pooled_model_forgot_does_not_touch_our_folders(model):
    other = model.teach(add("theirs", "Lime", "Bread"), under="/").forget("/Lime")
    assert counts(model.pooled(other).teach(add("flat", "Lime", "Plum")))["Juice/Lime"] == 2


@pytest.mark.parametrize("change", [lambda x: x.move("Lime", "Green"), lambda x: x.forget("Lime")])
def test_a_new_top_level_folder_is_not_taken_for_a_former_class_beside_it(model, change):
    assert counts(change(model).teach(add("photos", "Lime"))) == counts(change(model)) | {"Lime": 1}


def test_a_class_that_is_given_by_its_ending_is_restored_where_it_was(model):
    without, expected = model.forget("Apple"), counts(model)
    assert counts(without.teach("photos/Fruit/Apple")) == expected
    add("flat", "Orange", "Plum")
    for name in ("Orange", "Fruit/Orange"):
        back = model.forget("Orange").teach("flat", restore=[name])
        assert counts(back) == expected | {"Juice/Plum": 2}
    with pytest.raises(
        InputError, match=r"Unknown class to restore 'apple'\. Did you mean 'Apple'"
    ):
        without.teach("photos", restore=["apple"])


def test_a_list_of_names_follows_too(tiny_siglip, tmp_path):
    (names := tmp_path / "names.txt").write_text("Bread\nMilk\nEggs\n")
    model = Classifier.new(names=names, encoder=tiny_siglip).forget("Eggs").move("Milk", "Dairy/")
    assert model.teach(names=names).classes == {"Bread": (), "Dairy": ("Milk",)}
    assert "Eggs" in model.teach(names=["Eggs"]).classes


def test_a_head_of_two_levels_remembers_too(knowe, tiny_encoder):
    add("photos", "Juice/Lime", "Juice/Plum", "Milk/Oat")
    model = Classifier.fit("photos", encoder=tiny_encoder, head="nearest-mean").teach("photos")
    model = model.move("Lime", "Green").forget("Oat")
    assert model.teach("photos").classes == {"Juice": ("Green", "Plum"), "Milk": ()}


def test_a_manifest_with_a_name_and_a_path_that_ends_in_it_gives_what_its_folders_do(model):
    add("more", "Lime", "Juice/Lime")
    Path("m.csv").write_text("path,label\nmore/Lime/0.png,Lime\nmore/Juice/Lime/0.png,Juice/Lime")
    expected = counts(model) | {"Lime": 1, "Juice/Lime": 2}
    assert counts(model.teach("m.csv")) == counts(model.teach("more")) == expected


def test_a_corrected_answer_still_goes_by_its_ending(shop):
    header, *rows = shop("predict", add("pile", "a", "b"), "--format=csv").out.splitlines()
    cells = "{},{},Juice,Lime,1,,,Juice/Lime,1,false,false"
    rows = [cells.format("pile/a/0.png", "Lime"), cells.format("pile/b/0.png", "Plum")]
    rows.append("photos/Juice/Plum/0.png,Plum,Juice,Plum,1,,,Juice/Plum,1,false,false")
    Path("pile.csv").write_text("\n".join([header, *rows]))
    shop("teach", "pile.csv")
    assert counts() == dict.fromkeys(CLASSES, 1) | {"Juice/Lime": 2, "Juice/Plum": 2}


@pytest.mark.parametrize("folders", [["Lime/Key"], ["Apple/Cox", "Fruit/Pear"]])
def test_folders_that_may_or_may_not_lie_under_a_known_name_are_asked_about(model, folders):
    with pytest.raises(
        InputError, match=r"may be \w+/\w+/\w+, or a class of its own.* --under \w+ "
    ):
        model.teach(add("more", *folders))
    top = model.teach("more", under="/")
    assert counts(top) == counts(model) | dict.fromkeys(folders, 1)
    assert top.teach("more").history == top.history


def test_new_folders_under_a_known_parent_need_no_question(model):
    assert counts(model.teach(add("more", "Apple/Cox")))["Fruit/Apple/Cox"] == 1
    assert counts(model.teach(add("keys", "Lime/Key"), under="Juice"))["Juice/Lime/Key"] == 1
