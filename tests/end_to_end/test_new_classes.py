"""TOPIC's protocol in small: five base classes, and then two sessions of two new ones."""

import numpy as np
import pytest
from support import clustered_arrays, read_results, write_cifar

from knowe_jax import load_config

SMALL = {"sessions__base_classes": 5, "sessions__ways": 2, "sessions__queries": 0}
ARRAYS = clustered_arrays(noise=2.0, test=40)  # So noisy that other shots give other figures.
LABELS = ARRAYS["train_labels"]


def shots(*classes, first=0):
    return np.concatenate([np.flatnonzero(c == LABELS)[first : first + 5] for c in classes])


def write_lists(folder, *sessions):
    folder.mkdir(exist_ok=True)
    for number, rows in enumerate(sessions, start=2):
        (folder / f"session_{number}.txt").write_text("".join(f"{row}\n" for row in rows))


def by_nearest_mean(rows):
    """Return the accuracy on all classes among these training rows, and on the new ones."""
    classes, features = np.unique(LABELS[rows]), ARRAYS["train_features"][rows]
    means = np.stack([features[LABELS[rows] == c].mean(0) for c in classes])
    truth, offsets = ARRAYS["test_labels"], ARRAYS["test_features"][:, None] - means
    right = 100.0 * (classes[np.linalg.norm(offsets, axis=2).argmin(1)] == truth)
    seen = np.isin(truth, classes)
    return right[seen].mean(), right[seen & (truth >= 5)].mean() if classes[-1] >= 5 else None


def test_listed_shots_score_as_in_plain_numpy(run_embeddings, tmp_path):
    flat, averages = {name: x for name, x in ARRAYS.items() if name != "parent"}, set()
    for first in (0, 5):  # The second run must notice that the files have changed.
        lessons = [np.flatnonzero(LABELS < 5), shots(8, 5, first=first), shots(6, 7, first=first)]
        write_lists(tmp_path / "lists", *lessons[1:])
        outcome = run_embeddings(
            arrays=flat, methods="nearest-mean", sessions__lists="lists", **SMALL
        )
        totals, new = zip(
            *(by_nearest_mean(np.concatenate(lessons[:n])) for n in (1, 2, 3)), strict=True
        )
        summary = read_results(tmp_path / "out")["summary"]["nearest-mean"]
        assert [x["total"]["mean"] for x in summary["sessions"]] == pytest.approx(totals)
        assert [x["fine"]["mean"] for x in summary["sessions"]] == pytest.approx(new)
        headline = [np.mean(totals), new[-1], totals[0] - totals[-1], totals[0], totals[-1]]
        assert summary["drop"]["mean"] == pytest.approx(headline[2])
        assert " ".join(f"{x:.1f}" for x in headline) in " ".join(outcome.out.split())
        assert "The shots are listed in lists." in outcome.out
        averages.add(headline[0])
    assert len(averages) == 2


def test_our_heads_learn_classes_without_parents(run_embeddings, tmp_path):
    outcome = run_embeddings(methods="tree,parent-first-closed", **SMALL)
    assert "Each seed drew its shots." in outcome.out
    *ours, floor = read_results(tmp_path / "out")["runs"]
    assert [x["total"] for x in floor["sessions"]] == pytest.approx([100, 500 / 7, 500 / 9])
    assert [run["sessions"][-1]["total"] > 90 for run in ours] == [True, True]


def test_pretraining_sees_only_the_base_classes_by_their_own_labels(knowe, tmp_path, monkeypatch):
    images, labels = write_cifar(tmp_path / "cifar", "binary")["train"]

    def pretrain(config, given, their_labels, classes, folder):
        np.testing.assert_array_equal(given.rows, images[labels < 3])
        assert (their_labels.tolist(), classes) == (labels[labels < 3].tolist(), 3)
        raise SystemExit

    monkeypatch.setattr("knowe_jax.experiments.features.pretrain", pretrain)
    with pytest.raises(SystemExit):
        knowe("run", "cifar100-fscil", "--data=cifar", sessions__base_classes=3)


@pytest.mark.parametrize(
    ("sessions", "words"),
    [
        ([shots(5, 6)], "There is no lists/session_3.txt"),
        ([["-1"]], "0 to 107"),
        ([[108]], "0 to 107"),
        ([shots(5, 6)[[0, *range(9)]]], "It has 9 of 2 classes"),
        ([shots(4, 5)], "1 of them taught"),
        ([shots(5, 6), shots(5, 6, first=5)], "2 of them taught"),
    ],
)
def test_wrong_lists_are_refused_before_any_work(run_embeddings, tmp_path, sessions, words):
    write_lists(tmp_path / "lists", *sessions)
    run_embeddings(arrays=ARRAYS, sessions__lists="lists", **SMALL).refused(words)
    assert not (tmp_path / "out").exists()


def test_some_classes_must_be_left_to_teach(run_embeddings):
    run_embeddings(sessions__base_classes=9).refused("sessions.base_classes is 9")


@pytest.mark.parametrize("name", ["cifar100-fscil", "cifar100-fscil-gpu"])
def test_the_configs_are_the_protocol(name):
    config = load_config(name)
    sessions = {"base_classes": 60, "ways": 5, "queries": 0, "order": "index"}
    assert config.sessions.changed() == sessions and config.sessions.shots == 5
    assert not (config.encoder.pretrained or config.data.validation)
