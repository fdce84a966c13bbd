"""Each photo counts once, and can be moved, taken back and pooled."""

import json
import shutil
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from PIL import Image, PngImagePlugin
from support import COLOURS, picture, unit, write_photos

from knowe_jax import Classifier, InputError
from knowe_jax.classifier.embedding import embedder

RANDOM = np.random.default_rng(0)
KINDS = np.arange(90) % 3
FEATURES = (RANDOM.normal(size=(3, 40))[KINDS] + RANDOM.normal(size=(90, 40))).astype(np.float32)
LABELS = np.array(["a/x", "a/y", "b"])[KINDS]


def taught(rows):
    return Classifier.new(FEATURES[rows], LABELS[rows])


def statistics(model):
    """Each class's count and mean, and the scatter within classes."""
    sums, columns = model._state.sums, model._state.columns
    found, scatter = {}, sums.scatter.astype(float)
    for column in np.unique(sums.owners):
        counts, means = sums.counts[sums.owners == column], sums.means[sums.owners == column]
        mean = counts @ means / counts.sum()
        found[str(columns[column])] = np.r_[counts.sum(), mean]
        scatter += (means - mean).T * counts @ (means - mean)
    return found, scatter


def assert_holds(model, rows, with_scatter=True):
    (found, scatter), points, expected = statistics(model), unit(FEATURES[rows]), 0
    assert found.keys() == set(LABELS[rows])
    for label, ours in found.items():
        own = points[LABELS[rows] == label]
        np.testing.assert_allclose(ours, np.r_[len(own), own.mean(0)], atol=1e-4)
        assert model.photo_counts[tuple(label.split("/"))] == len(own)
        expected += (own - own.mean(0)).T @ (own - own.mean(0))
    if with_scatter:
        np.testing.assert_allclose(scatter, expected, atol=1e-4)


@pytest.fixture
def shop(knowe, tmp_path, tiny_encoder):
    write_photos(tmp_path / "photos", count=8)
    assert knowe("new", "photos", "--model=shop", "--encoder", tiny_encoder).status == 0
    return lambda *arguments: knowe(*arguments, "--model=shop")


def count(label):
    return Classifier.load("shop").photo_counts.get(tuple(label.split("/")))


def test_one_more_photo_adds_unless_told_to_replace(shop, tmp_path):
    write_photos(tmp_path / "more", ["milk/oat"], count=1, seed=1)
    assert "Taught milk/oat from 1 photo." in shop("teach", "more").out and count("milk/oat") == 9
    assert "Replaced the photos of milk/oat" in shop("teach", "more", "--replace").err
    assert (count("milk/oat"), count("milk/plain")) == (1, 8)


@pytest.mark.parametrize("flags", [[], ["--add"]])
def test_the_same_folder_again_embeds_and_changes_nothing(shop, tmp_path, monkeypatch, flags):
    before = (tmp_path / "shop/classifier.safetensors").stat()
    monkeypatch.setattr(embedder, "embed_each", None)
    outcome = shop("teach", "photos/milk/oat", "--under=oat", *flags)
    assert outcome.out.startswith("8 photos already taught.\nNothing changed.") and not outcome.err
    assert (tmp_path / "shop/classifier.safetensors").stat().st_ino == before.st_ino


def test_a_weekly_lesson_embeds_only_what_is_new_or_has_moved(shop, tmp_path, monkeypatch):
    embedded, embed_each = [], embedder.embed_each
    monkeypatch.setattr(
        embedder,
        "embed_each",
        lambda x, rows, y, exact: embedded.extend(rows) or embed_each(x, rows, y, exact=exact),
    )
    picture(77, COLOURS["milk/oat"]).save(tmp_path / "photos/milk/oat/new.png")
    (tmp_path / "photos/milk/oat/0.png").rename(tmp_path / "photos/milk/oat/renamed.png")
    (tmp_path / "photos/milk/oat/1.png").rename(tmp_path / "photos/milk/plain/wrong.png")
    out = shop("teach", "photos").out
    assert "31 photos already taught." in out and len(embedded) == 2
    assert "Moved 1 photo from milk/oat to milk/plain: photos/milk/plain/wrong.png." in out
    assert (count("milk/oat"), count("milk/plain")) == (8, 9)


def test_a_photo_is_the_same_in_any_file_or_form(shop, tmp_path):
    model, path = Classifier.load("shop"), tmp_path / "photos/milk/oat/0.png"
    (tags := PngImagePlugin.PngInfo()).add_text("Rating", "5")
    Image.open(path).save(tmp_path / "tagged.png", pnginfo=tags)
    Image.open(path).save(tmp_path / "copy.bmp")
    shutil.make_archive(tmp_path / "all", "zip", tmp_path / "photos")
    forms = [
        path.read_bytes(),
        Image.open(path),
        np.asarray(Image.open(path)),
        "tagged.png",
        "copy.bmp",
    ]
    for form in forms:
        assert model.teach([form], ["oat"]).history == model.history
        assert model.forget_photos([form]).photo_counts["milk", "oat"] == 7
    assert model.teach("all.zip").history == model.history


def test_evaluate_scores_taught_photos_apart(shop, tmp_path):
    out = shop("evaluate", "photos", "--report=all.html").out
    assert out.startswith("32 of the 32 photos were taught") and "95%" not in out
    assert "95%" not in (tmp_path / "all.html").read_text()
    write_photos(tmp_path / "other", ["milk/oat"], count=2, seed=1)
    (tmp_path / "other/milk/oat").rename(tmp_path / "other/milk/plain")
    found = json.loads(shop("evaluate", "photos", "other", "--format=json").out)
    assert (found["taught_photos"], found["taught_accuracy"]) == (32, 100)
    assert (found["fine_photos"], found["total"], found["thresholds"]["95"]) == (2, 0, None)
    assert "The figures are of the other 2." in shop("evaluate", "photos", "other").out


def test_photos_are_taken_back_by_the_command(shop, tmp_path):
    picture(77).save(tmp_path / "never.png")
    outcome = shop("forget", "--photos", "photos/milk/oat/0.png", "photos/juice/plain", "never.png")
    assert "Took back 9 photos of juice/plain, milk/oat." in outcome.out
    assert "never.png is not among the taught photos" in outcome.err
    assert (count("milk/oat"), count("juice/plain")) == (7, None)
    shop("forget", "--photos", "never.png").refused("None of these photos was taught")
    shop("forget", "--photos", "photos").refused("all that the model knows")
    assert "Undid `take back`" in shop("undo").out and count("juice/plain") == 8


def test_a_model_of_names_answers_after_a_move(knowe, tiny_siglip, tmp_path):
    (tmp_path / "names.txt").write_text("Milk\nDairy/Cream\nBread\n")
    picture(0).save(tmp_path / "a.png")
    knowe("new", "--names=names.txt", "--model=m", f"--encoder={tiny_siglip}")
    assert knowe("move", "Milk", "Dairy", "--model=m").status == 0
    answer = json.loads(knowe("predict", "a.png", "--model=m", "--format=jsonl").out)
    assert ["Dairy", "Milk"] in [guess["lineage"] for guess in answer["top"]]


def test_a_name_that_is_a_whole_path_and_an_ending_is_not_forgotten_on_a_guess():
    model = Classifier.new(FEATURES[:3], ["Apple", "Juice/Apple", "Juice/Lime"])
    for change in (lambda: model.forget("Apple"), lambda: model.move("Apple", "Lime", merge=True)):
        with pytest.raises(InputError, match="could be /Apple, /Juice/Apple"):
            change()
    assert ("Apple",) not in model.forget("/Apple").photo_counts
    assert ("Apple",) in model.forget("Juice/Apple").photo_counts


@pytest.mark.parametrize("seed", range(4))
def test_wrong_labels_that_are_corrected_or_taken_back_leave_no_trace(seed):
    random = np.random.default_rng(seed)
    wrong, gone = random.permutation(90)[:30], random.permutation(90)[: 20 * seed + 5]
    labels = LABELS.astype(object)
    labels[wrong] = random.choice(["a/x", "b", "a", "c/z"], 30)
    model = Classifier.new(FEATURES, labels).teach(FEATURES, LABELS)
    assert_holds(model, np.arange(90))
    assert_holds(model.forget_photos(FEATURES[gone]), np.delete(np.arange(90), gone))


def test_a_burst_is_taken_back_with_the_weight_that_it_was_given():
    burst = FEATURES[0] + 0.01 * RANDOM.normal(size=(5, 40))
    model = taught(np.arange(1, 20)).teach(burst, ["a/x"] * 5)
    assert statistics(model)[0]["a/x"][0] < 7.2 and model.photo_counts["a", "x"] == 11
    assert_holds(model.forget_photos(burst), np.arange(1, 20))


def test_one_lesson_may_give_a_photo_two_classes_and_does_so_only_once(caplog):
    lesson = FEATURES[[0, 0, 0]], ["1 litre", "2 litres", "2 litres"]
    model = taught(np.arange(1, 9)).teach(*lesson)
    assert model.photo_counts["1 litre",] == model.photo_counts["2 litres",] == 1
    assert {"two-classes", "copies"} <= {note.kind for note in model.notes}
    assert model.teach(*lesson).history == model.history
    assert model.move("1 litre", "2 litres", merge=True).photo_counts["2 litres",] == 1
    assert ("1 litre",) not in model.teach(FEATURES[:1], ["2 litres"]).photo_counts


@pytest.mark.parametrize(
    ("ours", "theirs"), [((0, 40), (40, 90)), ((0, 90), (9, 30)), ((9, 30), (0, 90))]
)
def test_pooling_equals_teaching_both_sets(ours, theirs):
    assert_holds(taught(np.arange(*ours)).pooled(taught(np.arange(*theirs))), np.arange(90))


def test_copies_that_grew_apart_pool_to_each_photo_once_and_can_still_give_any_back():
    base = taught(np.arange(30))
    one, other = (base.teach(FEATURES[x], LABELS[x]) for x in (np.s_[30:45], np.s_[45:60]))
    model = one.pooled(other)
    assert model.photo_counts == taught(np.arange(60)).photo_counts
    assert [(x.kind, x.count) for x in model.notes] == [("shared", 30), ("overlap", 0)]
    assert model.evaluate(FEATURES[60:], LABELS[60:]).total == 100
    mean = statistics(model.forget_photos(FEATURES[3:60]))[0]["b"][1:]
    np.testing.assert_allclose(mean, unit(FEATURES[2]), atol=1e-4)
    assert_holds(model.teach(FEATURES[:60], LABELS[:60], add=False), np.arange(60), False)


def test_pooling_refuses_what_it_cannot_settle(tiny_encoder):
    model = taught(np.arange(9))
    with pytest.raises(InputError, match=r"3 as b here and as c there.*move or forget"):
        model.pooled(model.move("b", "c"))
    with pytest.raises(InputError, match="different encoders: embeddings 40 wide, and narrow"):
        model.pooled(Classifier.new([picture(0)], ["b"], encoder=tiny_encoder))
    with pytest.raises(InputError, match="'B' is nearly 'b'"):
        model.pooled(Classifier.new(FEATURES[9:10], ["B"]))


def test_the_command_pools_another_model(shop, knowe, tmp_path, tiny_encoder):
    write_photos(tmp_path / "theirs", ["milk/oat"], count=8)
    write_photos(tmp_path / "theirs/old", ["juice/plain"], seed=1)
    knowe("new", "theirs", "--model=other", "--encoder", tiny_encoder)
    shop("teach", "other", "photos").refused("other is a model")
    out = shop("teach", "other").out
    assert "Both models had 8 photos" in out and "Pooled old/juice/plain from 3 photos." in out
    assert "Nothing changed" in shop("teach", "other").out and count("milk/oat") == 8


def test_a_folder_with_photos_and_a_model_is_not_pooled_on_a_guess(shop, tmp_path):
    shutil.copytree(tmp_path / "shop", tmp_path / "photos", dirs_exist_ok=True)
    shop("teach", "photos").refused("holds a model and other folders")


def test_a_copy_in_a_second_folder_is_doubted_and_can_be_deleted_again(shop, tmp_path):
    copy = shutil.copy(
        next(tmp_path.glob("photos/milk/oat/*")), tmp_path / "photos/juice/plain/copy.png"
    )
    assert "are one photo, as milk/oat and as juice/plain" in shop("teach", "photos").err
    Path(copy).unlink()
    assert "Took back 1 photo of juice/plain." in shop("teach", "photos").out


def test_a_photo_whose_metadata_changed_is_not_embedded_every_week(shop, tmp_path, monkeypatch):
    path = next(tmp_path.glob("photos/milk/oat/*"))
    path.write_bytes(path.read_bytes() + b"tagged")
    write_photos(tmp_path / "photos", ["juice/plain"], seed=1)
    assert "from 3 photos" in shop("teach", "photos").out
    monkeypatch.setattr(embedder, "embed_each", None)
    assert "Nothing changed" in shop("teach", "photos").out


def test_the_ledger_takes_24_bytes_a_photo_and_no_array_is_a_photo(tmp_path):
    features = RANDOM.normal(size=(3000, 16))
    for size in (1000, 3000):
        Classifier.new(features[:size], np.arange(size) % 2).save(tmp_path / str(size))
    small, large = (x.stat().st_size for x in sorted(tmp_path.glob("*/classifier.safetensors")))
    assert (large - small) / 2000 == pytest.approx(24, abs=0.2)
    means = taught(np.arange(90))._state.sums.means
    assert np.max(unit(means) @ unit(FEATURES).T) < 0.95


def test_what_an_accelerator_was_taught_a_cpu_takes_back_exactly(
    tmp_path, tiny_encoder, monkeypatch
):
    old, new = (write_photos(tmp_path / str(seed), seed=seed) for seed in (0, 1))
    before = Classifier.new(old, encoder=tiny_encoder)
    with monkeypatch.context() as patch:
        patch.setattr("knowe_jax.runtime.devices.compute_dtype", lambda: jnp.bfloat16)
        jax.clear_caches()
        after = before.teach(new)
    jax.clear_caches()
    (ours, _), (theirs, _) = statistics(after.forget_photos(new)), statistics(before)
    np.testing.assert_allclose([*ours.values()], [*theirs.values()], atol=1e-6)
