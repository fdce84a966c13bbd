"""What a model says of itself, and its answers, on the pixels of real photos."""

import json

import numpy as np
import pytest
from sklearn.linear_model import LogisticRegression
from support import clustered_arrays

from knowe_jax import Classifier, InputError, load_config
from knowe_jax.data.sources.catalogue import load_dataset
from knowe_jax.metrics import calibration_error


@pytest.fixture(scope="module")
def fashion():
    dataset = load_dataset(load_config("example").data)
    pixels = np.asarray(dataset.train.inputs.rows, np.float32)
    small = pixels.reshape(len(pixels), 14, 2, 14, 2).mean((2, 4)).reshape(len(pixels), -1)
    return small / 255, np.array(dataset.taxonomy.fine)[dataset.train.labels]


@pytest.mark.parametrize(("count", "most_error"), [(2, 0.15), (5, 0.08)])
def test_it_keeps_up_with_scikit_learn_and_knows_how_good_it_is(fashion, count, most_error):
    (features, labels), gains, errors, answered = fashion, [], [], []
    for random in map(np.random.default_rng, range(4)):
        own = (random.permutation(np.flatnonzero(labels == x))[:count] for x in np.unique(labels))
        is_taught = np.isin(np.arange(len(labels)), np.concatenate([*own]))
        lesson = features[is_taught], labels[is_taught]
        asked, truth = features[~is_taught], labels[~is_taught]
        answers = (model := Classifier.new(*lesson)).predict(asked)
        is_right = np.array([x.label for x in answers]) == truth
        gains.append(
            is_right.mean() - LogisticRegression(max_iter=500).fit(*lesson).score(asked, truth)
        )
        errors.append(model.estimate().accuracy - 100 * is_right.mean())
        answered.append((np.array([x.confidence for x in answers]), is_right))
    assert np.mean(gains) > -0.02 and abs(np.mean(errors)) < 6
    assert calibration_error(answered) < most_error


def test_the_command_names_the_confused_classes_and_those_that_need_photos(knowe):
    random = np.random.default_rng(0)
    centres = random.normal(size=(5, 40))[[0, 1, 2, 3, 3]].repeat(8, 0)[7:]
    labels = np.repeat(["lone", "a", "b", "kin/one", "kin/other"], 8)[7:]
    Classifier.new(centres + 0.5 * random.normal(size=centres.shape), labels).save("shop")
    found = json.loads(knowe("evaluate", "--model=shop", "--format=json").out)
    assert set(found["need_photos"]) == {"kin/one", "kin/other"} and found["unmeasured"] == ["lone"]
    assert {x["predicted"] for x in found["confused"]} == {"kin/one", "kin/other"}
    assert 65 < found["accuracy"] < 88
    shown = knowe("evaluate", "--model=shop").out
    assert "another day or camera will do worse" in shown and "not measured: lone." in shown
    knowe("evaluate", "--model=shop", "--report=x.html").refused("need PHOTOS")


def test_without_two_photos_of_a_class_or_without_sums_there_is_no_estimate():
    estimate = Classifier.new(np.eye(3), ["a", "b", "c"]).estimate()
    assert estimate.accuracy is None and estimate.unmeasured == ("a", "b", "c")
    arrays = clustered_arrays()
    model = Classifier.fit(arrays["train_features"], arrays["train_labels"], head="parent-first")
    with pytest.raises(InputError, match="cannot measure itself"):
        model.estimate()
