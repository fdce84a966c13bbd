"""`knowe study` from end to end."""

import numpy as np
import pytest
from support import clustered_arrays, clustered_dataset, flip_a_bit, read_results, write_photos

from knowe_jax.config.schema import StudySettings
from knowe_jax.data.dataset import Split
from knowe_jax.data.inputs import Embeddings
from knowe_jax.experiments import feature_cache
from knowe_jax.experiments.study import task_orders
from knowe_jax.experiments.study.diagnostics import diagnose, shown_classes
from knowe_jax.experiments.study.scenarios import make_scenario
from knowe_jax.heads.class_means import NearestMean

ARRAYS = clustered_arrays(coarse=4, children=3)
HEADS = "linear,linear+single-mask,nearest-mean,nearest-median"


@pytest.fixture
def study(knowe, tmp_path):
    def run(*arguments, arrays=ARRAYS, **settings):
        np.savez(tmp_path / "data.npz", **arrays)
        settings = {"heads": HEADS, "seeds": "0,1", "study__samples": "20,100,999"} | settings
        return knowe("study", "embeddings", "--data=data.npz", "--out=out", *arguments, **settings)

    return run


@pytest.mark.draws
def test_results_and_report_have_the_documented_form(study, knowe, tmp_path):
    outcome, out = study(), tmp_path / "out"
    results = read_results(out)
    runs = {(run["head"], run["seed"]): run for run in results["runs"]}
    assert (outcome.status, results["format"], len(runs)) == (0, 1, 8)
    for run in runs.values():
        assert len(run["curve"]) == 50 and run["final_accuracy"] == run["curve"][-1]
        assert list(run["few_samples"]) == ["20", "100"]
    assert runs["nearest-mean", 1]["final_accuracy"] == 100 > runs["linear", 1]["final_accuracy"]
    assert runs["linear", 0]["curve"] != runs["linear", 1]["curve"]
    assert "nearest-median †" in outcome.out and "nearest-mean †" not in outcome.out
    page = (out / "report.html").read_bytes()
    for text in ("Column norms", "Biases", "Angle between columns", "Few samples", "Not measured"):
        assert text.encode() in page
    assert (out / "tables" / "ranking.csv").read_text().splitlines()[1].startswith("nearest-me")
    assert knowe("report", "out").status == 0 and (out / "report.html").read_bytes() == page


def test_a_stopped_study_resumes_and_a_damaged_order_is_redone(study, tmp_path, monkeypatch):
    study("--out=whole")
    with monkeypatch.context() as patch:
        patch.setattr(NearestMean, "init", lambda *_: (_ for _ in ()).throw(KeyboardInterrupt))
        assert study().status == 130
    flip_a_bit(next(tmp_path.glob("out/heads/linear-*/seed-1.safetensors")))
    taught, together = [], task_orders.TaskRunner._teach_stacked

    def watched(runner, head, orders, seeds):
        taught.append((type(head).__name__, *seeds))
        return together(runner, head, orders, seeds)

    monkeypatch.setattr(task_orders.TaskRunner, "_teach_stacked", watched)
    assert "is damaged" in study().err
    assert set(taught) == {("GradientHead", 1), ("NearestMean", 0, 1)}
    curves = ([x["curve"] for x in read_results(tmp_path / y)["runs"]] for y in ("out", "whole"))
    np.testing.assert_array_equal(*curves)


def test_embeddings_need_no_parent_and_studies_can_be_compared(
    study, run_embeddings, knowe, tmp_path
):
    flat = {name: array for name, array in ARRAYS.items() if name != "parent"}
    assert study("--heads=nearest-mean", "--out=a", arrays=flat).status == 0
    flat["train_conditions"] = np.resize(["day", "night"], 144)
    outcome = study("--heads=nearest-mean", "--out=b", arrays=flat, study__scenario="lifelong")
    assert "2 orders of 2 tasks" in outcome.err
    study("--heads=linear", "--out=c", arrays=flat, study__scenario="lifelong", study__samples=0)
    assert read_results(tmp_path / "c")["runs"][0]["diagnostics"]["norm_ratio"] is None
    assert "study.scenario" in knowe("report", "a", "b").out
    run_embeddings()
    knowe("report", "a", "out").refused("cannot be compared")


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"heads": "sdla"}, "Did you mean 'slda'"),
        ({"heads": "finetune"}, "more than an output layer"),
        ({"heads": "parent-first"}, "needs a coarse session"),
        ({"study__scenario": "lifelng"}, "Did you mean 'lifelong'"),
        ({"study__tasks": 13}, "at most 12"),
        ({"arrays": ARRAYS | {"train_conditions": np.zeros(3)}}, "train_conditions 3"),
        ({"arrays": ARRAYS | {"test_features": ARRAYS["test_features"] * np.nan}}, "not finite"),
        ({"arrays": ARRAYS | {"train_labels": ARRAYS["train_labels"] // 2}}, "no training images"),
    ],
)
def test_bad_input_is_refused_before_any_work(study, tmp_path, settings, message):
    study(**settings).refused(message)
    assert not (tmp_path / "out").exists()


@pytest.mark.draws
def test_features_are_computed_once_and_drift_is_shown(knowe, tmp_path, tiny_encoder, monkeypatch):
    for seed, split in enumerate(("train", "test")):
        write_photos(tmp_path / "data" / split, seed=seed)
    small = {"encoder__name": tiny_encoder, "study__drift_images": 4, "tuning__steps": 3}
    command = ("study", "photos", "--data=data", "--seeds=0")
    assert knowe(*command, "--heads=nearest-mean", **small).status == 0
    angles = read_results(tmp_path / "studies" / "photos")["drift"]["angles"]
    assert len(angles) == 3 and min(angles) > 0.1
    assert (tmp_path / "studies" / "photos" / "figures" / "drift.svg").exists()
    monkeypatch.setattr(feature_cache, "embed_each", lambda *_: pytest.fail("embedded again"))
    assert knowe(*command, "--heads=knn", **small | {"tuning__steps": 1}).status == 0
    assert read_results(tmp_path / "studies" / "photos")["drift"]["angles"][0] < angles[0]


def test_the_example_is_the_default(knowe, tmp_path):
    small = {"encoder__widths": 8, "data__train_per_class": 32, "study__drift_images": 0}
    assert knowe("study", "--heads=nearest-mean", **small, pretrain__batch_size=32).status == 0
    assert len(read_results(tmp_path / "studies" / "example")["runs"]) == 8


def test_diagnostics_on_paper():
    scenario = make_scenario(clustered_dataset(coarse=2, children=1), StudySettings())
    tasks = [np.flatnonzero(scenario.train_labels == label) for label in (1, 0)]
    weights = np.array([[[0, 0], [0, 0]], [[0, 0], [0, 3]], [[4, 0], [0, 2]]], float)
    test = Split(Embeddings(np.array([[1.0, 1], [0, 5]])), np.array([0, 1]))
    found = diagnose([{"weights": own} for own in weights], scenario, tasks, test)
    assert shown_classes(scenario, tasks).tolist() == [1, 0]
    np.testing.assert_allclose(found["norms"], [2, 4])
    np.testing.assert_allclose(found["changes"], [[3, 0], [1, 4]])
    np.testing.assert_allclose(found["column_angles"], [[0, 90], [90, 0]])
    np.testing.assert_allclose(found["feature_angles"], [[0, 90], [45, 45]])
    assert found["stray_change"] == 100 / 8


def test_the_studys_heads_run_in_the_coarse_to_fine_benchmark(run_embeddings, tmp_path):
    for _ in range(2):  # The second run restores states that have grown.
        outcome = run_embeddings("--methods=knn,nearest-median,slda,cosine", sessions__shots=12)
        runs = read_results(tmp_path / "out")["runs"]
        assert "knn †" in outcome.out and min(x["sessions"][-1]["total"] for x in runs[:3]) > 60
