"""Undo and redo, and what their files hold."""

import shutil
import stat

import numpy as np
import pytest
from support import flip_a_bit

from knowe_jax import Classifier, InputError, KnoweError
from knowe_jax.classifier.state.head import HeadChoice
from knowe_jax.classifier.store import history

FEATURES = np.random.default_rng(0).normal(size=(200, 16))


@pytest.fixture
def folder(tmp_path):
    Classifier.new(FEATURES[:3], ["a", "b", "Secret/Prototype"]).save(tmp_path / "shop")
    return tmp_path / "shop"


def taught_more(model, start, stop):
    for row in range(start, stop):
        model = model.teach(FEATURES[row : row + 1], ["ab"[row % 2]])
    return model


def all_bytes(folder):
    return b"".join(path.read_bytes() for path in folder.rglob("*") if path.is_file())


def test_a_hundred_changes_are_undone_and_redone_exactly_and_none_is_read_to_open(
    folder, monkeypatch
):
    models = [Classifier.load(folder)]
    for row in range(3, 105):
        models.append(taught_more(models[-1], row, row + 1))
    models[-1].save(folder)
    assert len(list(folder.glob("history/*"))) == 100
    with monkeypatch.context() as patch:
        patch.setattr(history, "read_step", None)
        Classifier.load(folder).save(folder.with_name("copy"))
    model = Classifier.load(folder.with_name("copy"))
    for earlier in models[-2:1:-1]:
        model = model.undo()
        assert (model._contents.packed.digest, model.history) == (
            earlier._contents.packed.digest,
            earlier.history,
        )
    with pytest.raises(InputError, match="kept no step"):
        model.undo()
    model.save(folder, overwrite=True)
    model = Classifier.load(folder)
    for later in models[3:]:
        model = model.redo()
        assert (model._contents.packed.digest, model.history) == (
            later._contents.packed.digest,
            later.history,
        )


def test_the_commands_redo_until_something_else_changes(knowe, folder):
    knowe("redo", "--model=shop").refused("nothing to redo")
    knowe("move", "a", "c", "--model=shop")
    knowe("undo", "--model=shop")
    assert "undo: 0. To redo: 1" in knowe("info", "--model=shop").out
    assert "Redid `rename` of a to c." in knowe("redo", "--model=shop").out
    knowe("undo", "--model=shop")
    assert Classifier.load(folder).teach(FEATURES[:1], ["a"]).next_redo.action == "move"
    knowe("forget", "b", "--model=shop")
    knowe("redo", "--model=shop").refused("nothing to redo")
    assert len(list(folder.glob("history/*"))) == 1


@pytest.mark.parametrize("mode", [0o600, 0o640, 0o664])
def test_the_models_mode_stays_and_its_history_gets_the_same(folder, mode):
    Classifier.update(folder, lambda model: model.move("a", "c"))
    (folder / "classifier.safetensors").chmod(mode)
    for change in (lambda model: model.forget("b"), Classifier.undo, Classifier.redo):
        Classifier.update(folder, change)
        assert [stat.S_IMODE(x.stat().st_mode) for x in folder.rglob("*.safetensors")] == [mode] * 3


@pytest.mark.parametrize(
    "removal",
    [
        lambda model: model.forget("Secret"),
        lambda model: model.move("Prototype", "/Released"),
        lambda model: model.forget_photos(FEATURES[2]),
        lambda model: model.teach(FEATURES[2:3], ["a"]),
    ],
)
def test_a_name_is_gone_once_no_undo_can_bring_it_back(folder, removal, monkeypatch):
    monkeypatch.setattr(history, "UNDO_DEPTH", 4)
    Classifier.update(folder, lambda model: taught_more(removal(model), 3, 6))
    assert "Secret/Prototype" in Classifier.load(folder).history[0].classes
    Classifier.update(folder, lambda model: taught_more(model, 6, 7))
    assert b"Secret" not in all_bytes(folder) and b"Prototype" not in all_bytes(folder)
    assert Classifier.load(folder).history[0].classes == ("(gone)", "a", "b")


def test_the_history_is_cleared_at_once(knowe, folder):
    knowe("forget", "Secret", "--model=shop")
    Classifier.update(folder, lambda model: model.teach(FEATURES[3:4], ["Secret 2"]).undo())
    before = Classifier.load(folder).predict(FEATURES[:5])
    assert "Cleared the history" in knowe("forget", "--history", "--model=shop").out
    assert (
        b"Secret" not in all_bytes(folder)
        and Classifier.load(folder).predict(FEATURES[:5]) == before
    )
    knowe("undo", "--model=shop").refused("nothing to undo")


def test_a_model_goes_on_without_its_history(folder):
    Classifier.update(folder, lambda model: model.forget("a"))
    flip_a_bit(next(folder.glob("history/*")))
    with pytest.raises(InputError, match=r"is damaged.*forget --history"):
        Classifier.load(folder).undo()
    shutil.rmtree(folder / "history")
    assert Classifier.load(folder).next_undo is None
    assert ("b",) in Classifier.update(folder, lambda model: model.forget("b")).undo().photo_counts


def test_the_history_of_a_large_model_holds_only_what_changed(tmp_path):
    random = np.random.default_rng(0)
    model = Classifier.new(
        random.normal(size=(3000, 48)), [f"{n % 30}/{n % 1500}" for n in range(3000)]
    )
    for n in range(3):
        model = model.teach(random.normal(size=(2, 48)), [f"new/{n}"] * 2)
        model = model.forget(f"/{n}").move(f"/{n + 10}", "/29/")
    model.save(tmp_path)
    steps = sum(path.stat().st_size for path in tmp_path.glob("history/*"))
    assert steps < (tmp_path / "classifier.safetensors").stat().st_size / 2


@pytest.mark.parametrize("scores", [None, lambda *_: (np.full((64, 8), np.nan), np.zeros(64))])
def test_a_model_that_cannot_answer_is_never_saved(folder, monkeypatch, scores):
    before = all_bytes(folder)
    monkeypatch.setattr(HeadChoice, "scores", scores)
    with pytest.raises(KnoweError, match="not be able to answer"):
        Classifier.update(folder, lambda model: model.forget("a"))
    assert all_bytes(folder) == before


def test_a_stale_copy_does_not_bring_back_a_history_that_was_cleared(folder):
    Classifier.update(folder, lambda model: model.teach(FEATURES[5:6], ["Hidden"]).undo())
    stale = Classifier.load(folder)
    Classifier.update(folder, Classifier.forget_history)
    with pytest.raises(InputError, match="was changed after"):
        stale.save(folder)
    assert b"Hidden" not in all_bytes(folder)


def test_long_names_are_stored_once_however_many_lessons_touch_them(tmp_path):
    random, sizes = np.random.default_rng(0), []
    names = [f"{number} " + "ж" * 1500 for number in range(200)]
    model = Classifier.new(random.normal(size=(200, 4)), names)
    for lessons in (1, 59):  # Written out each time, 60 would pass the 100 MB of a header.
        for _ in range(lessons):
            model = model.teach(random.normal(size=(200, 4)), names)
        model.forget_history().save(tmp_path, overwrite=True)
        sizes.append((tmp_path / "classifier.safetensors").stat().st_size)
    assert Classifier.load(tmp_path).history == model.history
    assert (sizes[1] - sizes[0]) / (59 * 200) < 40  # Bytes for each photo, and its class's mention.
