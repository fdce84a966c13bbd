"""The two promises: a release's programs keep working, and what it stored still opens."""

import dataclasses
import functools
import json
import re
import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import workshop
from catalogues import TREE_RUN, lesson, shown, states
from owlvit_support import assert_same_sums
from released import COMMANDS, MODELS, answers, going_on, interface, keys, outputs
from support import frame, png, tiff

from knowe_jax import Classifier, InputError, UnreadablePhoto
from knowe_jax.heads.tree.constants import CONSTANTS

HERE = Path(__file__).parent
RELEASES = ("5c6817d", "d5da03b", "3523425", "26cea86")
INTERFACE = "".join((HERE / x / "interface.txt").read_text(encoding="utf-8") for x in RELEASES)


def unpacked(name, tmp_path, release=RELEASES[0]):
    shutil.unpack_archive(HERE / release / f"{name}.zip", tmp_path / name)
    return tmp_path / name


def read(path):
    return json.loads(path.read_bytes())


def assert_same_answers(found, expected):
    for ours, theirs in zip(found, expected, strict=True):
        for name in ours | theirs:  # A class whose probability rounds to zero is not listed.
            assert ours.get(name, 0) == pytest.approx(theirs.get(name, 0), abs=2e-3), name


def test_every_released_command_flag_setting_and_name_is_still_there():
    commands = set(re.findall(r"^knowe (\w+) ", INTERFACE, re.MULTILINE))
    configs = set(re.findall(r"^config (\S+) of (\w+)", INTERFACE, re.MULTILINE))
    assert len(commands) == 18 and len(configs) == 29
    offered = interface(commands, [(name, kind == "study") for name, kind in configs])
    lacking = {x for x in INTERFACE.splitlines() if not x.startswith("prints ")} - offered
    # The changed defaults, which `CHANGELOG.md` explains.
    changed = {"Classifier.fit(head='parent-first')", "Classifier.teach(add=False)"}
    # `find(**options)` took those of `find_each`, and now names each of them.
    assert lacking == changed | {"Classifier.find(options) by name"}
    options = re.findall(r"^Classifier\.find_each(\(.*)", INTERFACE, re.MULTILINE)
    assert len(options) == 20 and {f"Classifier.find{x}" for x in options} <= offered


def test_every_released_output_key_is_still_printed(tmp_path):
    printed = outputs(unpacked("models", tmp_path) / "own-encoder", tmp_path / "photos")
    printed |= outputs(unpacked("models", tmp_path, "3523425") / "photos", tmp_path / "again")
    released = set(re.findall(r"^prints (.*)", INTERFACE, re.MULTILINE))
    assert "predict.top.confidence" in released and not released - printed


@pytest.mark.parametrize("name", MODELS)
def test_a_stored_model_answers_undoes_and_goes_on_as_it_did(name, tmp_path):
    folder = unpacked("models", tmp_path) / name
    model, expected = Classifier.load(folder), read(folder.parent / "expected.json")[name]
    shown = [model.classes, model.encoder, [dataclasses.asdict(x) for x in model.history]]
    assert json.loads(json.dumps(shown)) == [expected[x] for x in ("classes", "encoder", "history")]
    assert_same_answers(answers(name, model), expected["now"])

    going_on(name, model).save(folder)
    model = Classifier.load(folder)
    assert_same_answers(answers(name, model), expected["going_on"])
    model = model.undo().undo()
    for earlier in expected["undone"]:
        model = model.undo()
        assert_same_answers(answers(name, model), earlier)


@pytest.mark.parametrize(
    ("release", "name"),
    [
        (release, name)
        for release in RELEASES[1:]
        for name in ("embeddings", "photos", "parent-first")
    ]
    + [(release, name) for release in RELEASES[2:] for name in ("names", "both")],
)
def test_a_stored_catalogue_opens_whole_with_its_history(
    release, name, tmp_path, tiny_siglip, monkeypatch
):
    folder = unpacked("models", tmp_path, release) / name
    expected = read(folder.parent / "expected.json")[name]
    encoder = unpacked("run", tmp_path) if name == "photos" else tiny_siglip
    with monkeypatch.context() as then:  # No release kept the directions that `forget` now uses.
        then.setattr("knowe_jax.heads.tree.sums.CONSTANTS", replace(CONSTANTS, most_directions=0))
        # The changelog's step for a model of names that is then given embeddings.
        then.setattr(Classifier, "new", functools.partial(Classifier.new, texture=False))
        anew = list(states(name, encoder))[-len(expected) :]
    queries = lesson(name, range(9), 1, 50)[0]

    def check(model, place):
        assert shown(name, model) == expected[place]
        pairs = zip(model.predict(queries), anew[place].predict(queries), strict=True)
        for ours, theirs in pairs:  # It is no worse off than a model that is taught today.
            assert ours.confidence == pytest.approx(theirs.confidence, abs=5e-3)

    for place in reversed(range(1, len(expected))):
        check(Classifier.load(folder), place)
        Classifier.update(folder, Classifier.undo)
    check(model := Classifier.load(folder), 0)
    assert model.next_undo is None
    for _ in expected[1:]:
        model = model.redo()
    check(model, -1)


def test_the_model_of_names_that_a_move_broke_now_answers(tmp_path):
    model = Classifier.load(unpacked("models", tmp_path, "3523425") / "names-moved")
    assert ("dairy", "pear") in model.named
    assert len(model.predict(lesson("names", [0], 1, 0)[0], top=9)[0].top) == 5


def test_photos_from_before_the_ledger_stay_and_are_found_again_in_a_whole_folder(tmp_path):
    old = Classifier.load(unpacked("models", tmp_path, "3523425") / "both")
    had, more = lesson("both", range(5), 5, 0)[0][20:], lesson("both", [4], 2, 7)[0]
    label = "parent 1", "child 1"
    part = old.teach(more, [label] * 2)
    assert part.photo_counts[label] == 7 and part.notes[0].kind == "unrecognised"
    assert part.forget_photos(more).photo_counts == old.photo_counts
    whole = old.teach(np.r_[more, had], [label] * 7)
    assert whole.photo_counts[label] == 7 and whole.notes[0].kind == "recognised"
    np.testing.assert_allclose(*(x._state.sums.means for x in (part, whole)), atol=1e-5)
    assert whole.forget_photos(had).photo_counts[label] == 2
    assert "twin" in {note.kind for note in old.teach(had, ["renamed"] * 5).notes}


def test_photos_from_before_the_ledger_are_pooled_once_or_not_at_all(tmp_path):
    old = Classifier.load(unpacked("models", tmp_path, "3523425") / "both")
    had, more = lesson("both", range(5), 5, 0)[0][20:], lesson("both", [4], 2, 7)[0]
    label = "parent 1", "child 1"
    listed, grown = old.teach(had, [label] * 5), old.teach(more, [label] * 2)
    for model in (old.pooled(listed), listed.pooled(old).pooled(old)):
        assert model.photo_counts == old.photo_counts
        assert model.forget_photos(had[:1]).photo_counts[label] == 4
    with pytest.raises(InputError, match="parent 1/child 1 got photos before"):
        old.pooled(grown)
    anew = grown.teach(np.r_[had, more], [label] * 7, add=False)
    assert listed.pooled(anew).photo_counts[label] == 7
    assert old.pooled(old.teach(more, [label] * 2, add=False), force=True).photo_counts[label] == 7
    with pytest.raises(InputError, match="5 as parent 1/child 1 here and as parent 1/other there"):
        old.pooled(old.move(label, "parent 1/other"))


@pytest.mark.parametrize(
    ("release", "name", "shifts"),
    [
        ("5c6817d", "own-encoder", (8, 8)),
        ("d5da03b", "photos", (8, 8)),
        ("3523425", "photos", (2, 4)),
    ],
)
def test_a_stored_model_converts_deep_pictures_as_its_release_did(release, name, shifts, tmp_path):
    folder, frames = (
        unpacked("models", tmp_path, release) / name,
        [frame(0, 0, 900), frame(1, 0, 4000)],
    )
    expected = [(x >> shift).astype(np.uint8) for x, shift in zip(frames, shifts, strict=True)]
    files, old = [*map(png, frames)], Classifier.load(folder)
    taught = old.teach(files, [("parent 0", "deep")] * 2)
    assert ("no-range" in {x.kind for x in taught.notes}) == (release == "3523425")
    taught.save(folder)
    for model in (old, Classifier.load(folder), Classifier.load(folder).undo().undo()):
        for given in (files, frames):
            np.testing.assert_array_equal(model.embed(given), model.embed(expected))
    with pytest.raises(UnreadablePhoto, match="blank to a model from an earlier release"):
        old.predict(tiff(frames[0] * 1e-9, kind="<f4"))


def test_a_stored_model_takes_a_range_only_if_it_cannot_have_deep_photos(tmp_path):
    models, frames = unpacked("models", tmp_path, "3523425"), [frame(0, 0, 900), frame(1, 0, 4000)]
    names = Classifier.load(models / "names").undo().teach(frames, ["dark", "bright"])
    assert str(names._state.scale) == "0 to 4095"
    old = Classifier.load(models / "photos")
    new = Classifier.new(frames, ["dark", "bright"], encoder=unpacked("run", tmp_path))
    with pytest.raises(InputError, match="only 8-bit photos, add --force"):
        old.pooled(new)
    np.testing.assert_array_equal(
        old.pooled(new, force=True).embed(frames[:1]), new.embed(frames[:1])
    )


@pytest.fixture
def stored_workshop(tmp_path):
    return unpacked("workshop", tmp_path, "26cea86")


def test_a_model_with_boxes_clips_and_names_opens_whole_with_its_history(stored_workshop):
    folder, expected = stored_workshop / "model", read(stored_workshop / "expected.json")
    assert workshop.shown(Classifier.load(folder), stored_workshop) == expected[-2]
    Classifier.update(folder, lambda x: x.redo().forget("nut").undo())  # Now it is of our format.
    for state in expected[:0:-1]:
        assert workshop.shown(Classifier.load(folder), stored_workshop) == state
        Classifier.update(folder, Classifier.undo)
    model = Classifier.load(folder)
    for state in expected:
        assert workshop.shown(model, stored_workshop) == state
        model = model.redo()


def test_it_knows_its_photos_boxes_and_frames_again_and_gives_them_back(stored_workshop):
    root, model = stored_workshop, Classifier.load(stored_workshop / "model")
    before = model.undo().undo()
    for name in ("photos", "trays/boxes.csv", "clips", "deep"):
        assert before.teach(root / name).history == before.history
    today = list(workshop.states(root, root / next(root.glob("model/encoder-*/"))))[4]
    for files in (["clips", "deep"], ["trays/0.png", "trays/2.png"]):
        ours, theirs = (x.forget_photos([root / y for y in files]) for x in (before, today))
        assert ours.photo_counts == theirs.photo_counts
        sums = (x._state.scenes.total["proposals"] for x in (ours, theirs))
        np.testing.assert_allclose(*sums, atol=1e-3)


def test_the_boxes_that_it_kept_of_a_forgotten_class_can_be_cleared(stored_workshop):
    root, model = stored_workshop, Classifier.load(stored_workshop / "model")
    assert not model.forget_photos(root / "trays/boxes.csv").notes
    cleared = model.forget_history()
    boxes = [sum(len(x.boxes) for x in y._state.scenes.photos.values()) for y in (model, cleared)]
    assert boxes == [17, 15]
    without = cleared.forget("bolt")
    assert [(x.kind, x.classes) for x in without.notes] == [("still-found", ("tray/bolt",))]
    anew = without.teach(root / "trays/boxes.csv", add=False)
    today = Classifier.new(root / "photos", encoder=next(root.glob("model/encoder-*/")))
    rows = [x for x in (root / "trays/boxes.csv").read_text().splitlines() if "bolt" not in x]
    (root / "trays/boxes.csv").write_text("\n".join(rows))
    today = today.teach(root / "trays/boxes.csv").teach(
        root / "trays/0.png", [None], boxes=[(120, 90, 170, 125)]
    )
    assert_same_sums(anew, today)


@pytest.mark.usefixtures("finder_alone")
def test_it_keeps_its_finder_and_says_how_to_gain_the_new_one(stored_workshop, tmp_path, caplog):
    root, model = stored_workshop, Classifier.load(stored_workshop / "model")
    photo = root / "trays/4.png"
    more = model.teach(photo, ["nut"], boxes=workshop.PLACES[:1])
    assert "earlier-finder" in [x.kind for x in more.notes] and len(more.find(photo)) == 4
    assert "--replace" in next(more.find_each(photo)).warning and not more.estimate().finding
    more.export(tmp_path / "m.onnx")
    assert "but not find objects" in caplog.text
    anew = more.teach(root / "trays/boxes.csv", add=False)
    assert anew.estimate().finding.recall == 100 and not next(anew.find_each(photo)).warning
    assert anew.undo().find(photo) == more.find(photo)


@pytest.mark.parametrize("release", RELEASES[2:])
def test_a_run_of_tree_is_redrawn_and_run_again(release, knowe, tmp_path, monkeypatch):
    monkeypatch.chdir(folder := unpacked("tree-run", tmp_path, release))
    stored = read(folder / "out/results.json")
    assert knowe("report", "out").status == 0
    assert knowe(*TREE_RUN, "--data=data.npz", "--out=out").status == 0
    assert not keys(stored) - keys(read(folder / "out/results.json"))


def stages(folder):
    paths = (path for path in folder.glob("*/*-*/**/*") if path.is_file())
    return {path: path.stat().st_mtime_ns for path in paths}


@pytest.mark.parametrize("name", ["run", "study"])
def test_a_finished_folder_is_redrawn_reused_whole_and_extended(name, knowe, tmp_path):
    folder = unpacked(name, tmp_path)
    stored, before = read(folder / "results.json"), stages(folder)
    assert knowe("report", folder).status == 0
    page = (folder / "report.html").read_bytes()

    assert knowe(*COMMANDS[name], f"--out={folder}").status == 0
    again = read(folder / "results.json")
    assert len(before) > 5 and stages(folder) == before
    assert not keys(stored) - keys(again)
    assert name == "run" or page.count(b"<details") == 2  # A layer with its mask, and the settings.
    for old, new in zip(stored["runs"], again["runs"], strict=True):
        measure = "average_accuracy" if name == "run" else "curve"
        assert new[measure] == old[measure]

    assert knowe(*COMMANDS[name], f"--out={folder}", "--seeds=0,1").status == 0
    assert len(read(folder / "results.json")["runs"]) == 2 * len(stored["runs"])
    assert before.items() < stages(folder).items()


def test_a_finished_run_is_an_encoder(tmp_path):
    model = Classifier.load(unpacked("models", tmp_path) / "own-encoder")
    pixels = np.random.default_rng(0).integers(0, 256, (2, 30, 40, 3), np.uint8)
    new = Classifier.fit(pixels, ["a", "b"], encoder=unpacked("run", tmp_path))
    np.testing.assert_array_equal(new.embed(pixels), model.embed(pixels))
    long = np.tile(pixels, (1, 1, 3, 1))  # Only the new model sees all of these.
    assert not np.allclose(new.embed(long), model.embed(long))


def test_a_stopped_pretraining_resumes_to_the_unbroken_runs_figures(knowe, tmp_path):
    folder = unpacked("stopped", tmp_path)
    step = max(int(path.name) for path in folder.glob("encoders/*/checkpoints/*"))
    outcome = knowe(*COMMANDS["stopped"], f"--out={folder}")
    assert f"Resuming pretraining at step {step} of 30" in outcome.err and step < 20
    resumed, unbroken = read(folder / "results.json"), read(folder / "unbroken.json")
    for place, encoder in unbroken["encoders"].items():
        losses = resumed["encoders"][place]["curves"]["loss"]
        np.testing.assert_allclose(losses, encoder["curves"]["loss"], atol=1e-3)
    for ours, theirs in zip(resumed["runs"], unbroken["runs"], strict=True):
        assert ours["average_accuracy"] == pytest.approx(theirs["average_accuracy"], abs=1.01)
