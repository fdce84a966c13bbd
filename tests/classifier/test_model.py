"""The Python API."""

import numpy as np
import pytest
from PIL import Image
from support import clustered_arrays, write_photos

from knowe_jax import Classifier, InputError, UnreadablePhoto
from knowe_jax.classifier.answers.evaluation import evaluation
from knowe_jax.classifier.answers.prediction import prediction
from knowe_jax.taxonomy import Label

DATA = clustered_arrays()
QUERIES = DATA["test_features"]


def examples(split, classes=range(9), count=None):
    rows = np.concatenate([np.flatnonzero(DATA[f"{split}_labels"] == c)[:count] for c in classes])
    # Each parent's children are called 0, 1 and 2.
    labels = [(f"parent {c % 3}", f"child {c // 3}") for c in DATA[f"{split}_labels"][rows]]
    return DATA[f"{split}_features"][rows], labels


@pytest.fixture(
    scope="module", params=["tree", "parent-first", "parent-first-closed", "knowe", "nearest-mean"]
)
def fitted(request):
    return Classifier.fit(*examples("train"), head=request.param)


@pytest.fixture(scope="module")
def taught(fitted):
    return fitted.teach(*examples("train", range(4), 5)).teach(*examples("train", range(4, 9), 5))


def test_it_learns_coarse_then_fine_classes_past_its_first_capacity(fitted, taught):
    before, after = (model.evaluate(*examples("test")) for model in (fitted, taught))
    assert (before.coarse, before.fine, after.coarse) == (100, None, None)
    assert after.fine > 70
    assert taught.classes["parent 1"] == ("child 0", "child 1", "child 2")
    assert fitted.classes["parent 1"] == ()


def test_a_prediction_is_a_distribution_best_first(taught):
    (answer,) = taught.predict(QUERIES[0], top=99)
    confidences = [guess.confidence for guess in answer.top]
    assert confidences == sorted(confidences, reverse=True) and sum(confidences) == pytest.approx(1)
    assert (answer.label, answer.coarse) == (answer.top[0].fine, answer.top[0].coarse)
    assert taught.predict(list(QUERIES))[0].top == answer.top[:3]


def test_undo_and_redo_are_exact(fitted, taught):
    changed = taught.forget("parent 0/child 1").teach(*examples("train", [0], 1), add=False)
    assert changed.predict(QUERIES) != taught.predict(QUERIES)
    undone = changed.undo().undo()
    assert (undone.predict(QUERIES), undone.history) == (taught.predict(QUERIES), taught.history)
    assert undone.redo().redo().predict(QUERIES) == changed.predict(QUERIES)
    with pytest.raises(InputError, match="nothing to undo"):
        fitted.undo()


def test_any_head_replaces_when_asked_and_passes_over_what_it_has(taught, caplog):
    features, _ = examples("train", [3], 5)
    moved = taught.forget(("parent 0", "child 1"))
    moved = moved.teach(features, [("parent 0", "child 0")] * 5, add=False)
    assert "Replaced the photos of parent 0/child 0" in caplog.text
    assert moved.classes["parent 0"] == ("child 0", "child 2")
    assert {answer.label for answer in moved.predict(examples("test", [3])[0])} == {"child 0"}
    assert taught.teach(*examples("train", range(4), 5)).history == taught.history
    more = taught.teach(*examples("train", [0], 7), add=False)
    assert more.photo_counts["parent 0", "child 0"] == 7


def test_one_photo_of_one_class_is_enough(fitted):
    model = Classifier.fit(QUERIES[:1], [("only", "one")], head=fitted.head)
    assert model.predict(QUERIES[5])[0].label == "only"
    assert model.teach(QUERIES[1:2], [("only", "one")]).predict(QUERIES[1])[0].coarse == "only"


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda m: m.teach(QUERIES[:1], [("Parent 1", "x")]), "'Parent 1' is nearly 'parent 1'"),
        (lambda m: m.teach(QUERIES[:1], [("parent 1", 0.5)]), "a name or a tuple of names"),
        (lambda m: m.teach(QUERIES[:2], [("parent 1", "x")]), "2 images and 1 labels"),
        (lambda m: m.teach(QUERIES), "Give `labels`"),
        (lambda m: m.forget("child 1"), "could be parent 0/child 1, parent 1/child 1"),
        (lambda m: m.forget("chlid 1"), "Did you mean 'child 1'"),
        (lambda m: m.predict(QUERIES[:, :5]), "5 wide, not 16"),
        (lambda m: m.predict(QUERIES * np.nan), "not finite"),
        (lambda m: m.predict(QUERIES * 1e20), "too large"),
        (lambda m: m.predict([]), "No photos"),
        (lambda m: m.predict(Image.new("RGB", (9, 9))), "no encoder"),
        (lambda m: m.fit(QUERIES[:1], ["a"], head="know"), "Did you mean 'knowe'"),
    ],
)
def test_bad_input_is_explained(taught, call, message):
    with pytest.raises(InputError, match=message):
        call(taught)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda m: m.teach(QUERIES[:1], [("parent 7", "x")]), "Unknown parent 'parent 7'"),
        (lambda m: m.teach(QUERIES[:1], ["parent 1"]), "its lessons are COARSE/FINE"),
        (lambda m: m.teach(QUERIES[:1], ["parent 1/x/y"]), "its lessons are COARSE/FINE"),
        (lambda m: m.teach(QUERIES[1:2], ["parent 1/x"]), "add photos to parent 1/x.*--replace"),
        (lambda m: m.teach(QUERIES[:1], ["parent 1/y"]), "take photos back from parent 1/x"),
        (lambda m: m.forget_photos(QUERIES[:1]), "cannot take photos back"),
        (lambda m: m.pooled(m), "cannot be pooled"),
        (lambda m: m.forget("parent 1"), "is a coarse class"),
        (lambda m: m.move("x", "parent 2"), "only rename them"),
    ],
)
def test_a_head_of_two_levels_says_what_it_cannot_do(call, message):
    model = Classifier.fit(*examples("train"), head="nearest-mean")
    with pytest.raises(InputError, match=f"{message}.*`knowe new`"):
        call(model.teach(QUERIES[:1], ["parent 1/x"]))


def test_any_head_renames_and_takes_complete_and_within(fitted, taught):
    renamed = taught.move("parent 1", "drinks").move("drinks/child 0", "drinks/tea")
    answers = renamed.predict(examples("test", [1])[0], complete=True, within="drinks")
    assert {answer.lineage for answer in answers} == {("drinks", "tea")}
    assert (answers[0].familiarity is None) == (fitted.head != "tree")


def test_evaluation_matches_a_case_worked_on_paper():
    juice, orange, apple, milk = (
        Label("juice"),
        Label("juice", "orange"),
        Label("juice", "apple"),
        Label("milk"),
    )
    cases = [
        (orange, orange),
        (orange, juice),
        (apple, juice),
        (apple, orange),
        (apple, orange),
        (juice, orange),
        (milk, juice),
    ]
    answers = [prediction(np.ones(1), [answer], 1, None, None) for _, answer in cases]
    result = evaluation([label for label, _ in cases], answers, "abcdefg", {juice, orange, milk})
    assert (result.fine, result.coarse) == (50, 40)
    assert (result.total, result.parent) == pytest.approx((300 / 7, 600 / 7))
    assert vars(result.confused[0]) == {"truth": "juice", "predicted": "juice/orange", "count": 2}


def test_paths_images_arrays_and_embeddings_agree(tmp_path, tiny_encoder):
    root = write_photos(tmp_path)
    model = Classifier.fit(root, encoder=tiny_encoder).teach(root)
    paths = sorted(root.rglob("*.png"))
    images = [Image.open(path).copy() for path in paths]
    expected = model.predict(root)
    assert [answer.path for answer in expected] == paths
    for given in (map(str, paths), images, np.stack(images), model.embed(root)):
        assert [answer.top for answer in model.predict(given)] == [
            answer.top for answer in expected
        ]
    assert len(model.predict([Image.open(paths[0])] * 16)) == 16
    assert model.predict(np.asarray(images[0]))[0].label == expected[0].label
    with pytest.raises(UnreadablePhoto, match=r"absent\.png: No such file"):
        model.predict([paths[0], root / "absent.png"])
    with pytest.raises(InputError, match="16 wide, not 24"):
        Classifier.fit(QUERIES[:1], ["a"], encoder=tiny_encoder)


def test_size_and_mirroring_are_saved_with_the_model(tmp_path, tiny_encoder):
    root = write_photos(tmp_path / "photos")
    Classifier.fit(root, encoder=tiny_encoder, image_size=20, mirror=True).save(tmp_path / "model")
    model, plain = (
        Classifier.load(tmp_path / "model"),
        Classifier.fit(root, encoder=tiny_encoder, image_size=20),
    )
    pixels = np.random.default_rng(0).integers(0, 256, (20, 20, 3), np.uint8)
    views = plain.embed([pixels, pixels[:, ::-1]])
    assert "at 20 px, also mirrored" in model.encoder and not np.allclose(*views, atol=1e-3)
    np.testing.assert_allclose(model.embed(pixels)[0], views.mean(0), atol=1e-5)
