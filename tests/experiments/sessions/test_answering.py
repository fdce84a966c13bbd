"""The shortcuts for wide heads, against the plain computation on all columns."""

import numpy as np
import pytest
from support import clustered_dataset

from knowe_jax.config.schema import Config
from knowe_jax.experiments.features import Features
from knowe_jax.experiments.sessions import answering
from knowe_jax.experiments.sessions.episodes import sample_episode
from knowe_jax.experiments.sessions.loop import learn_base_session, run_sessions
from knowe_jax.heads.gradient import head as gradient
from knowe_jax.heads.gradient.new_columns import NewColumns
from knowe_jax.methods.catalogue import build_method
from knowe_jax.runtime import progress
from knowe_jax.storage import checkpoints


@pytest.mark.parametrize("name", ["knowe", "linear", "parent-first"])
def test_shortcuts_give_the_plain_results(name, monkeypatch, tmp_path):
    dataset = clustered_dataset(coarse=4, children=8, train=13, test=9, noise=1.0)
    short = {"sessions.ways": 5, "sessions.shots": 3, "sessions.queries": 9, "head.steps": 21}
    short |= {"parent_first.neighbourhoods": 8}
    config = Config().updated(short | {"coarse_head.epochs": 5, "coarse_head.min_steps": 0})
    method, episode = build_method(name, config), sample_episode(dataset, config.sessions, 0)
    base = learn_base_session(method.head.base_head(), dataset, 0)
    with monkeypatch.context() as patch:
        patch.setattr(answering, "ParentFirst", type(None))
        plain = run_sessions(method, Features(dataset), base, episode, 0)

    narrowed, narrow = [], NewColumns.of
    monkeypatch.setattr(NewColumns, "of", lambda *given: narrowed.append(1) or narrow(*given))
    monkeypatch.setattr(answering, "predict", lambda *_, **__: pytest.fail("no shortcut"))
    monkeypatch.setattr(answering, "_COLUMN_STEP", 48)
    for module in (answering, gradient):
        monkeypatch.setattr(module, "_WIDE", 0)
    # A setting that changes nothing here makes it another head, which is traced anew.
    config = config.updated({"coarse_head.epochs": 6})
    given = build_method(name, config), Features(dataset), base, episode, 0
    quick = run_sessions(*given)

    assert len(narrowed) == (2 if name == "knowe" else 0)
    np.testing.assert_array_equal(quick.guesses.classes, plain.guesses.classes)
    np.testing.assert_allclose(quick.guesses.confidence, plain.guesses.confidence, atol=1e-4)
    for found, expected in zip(quick.readings, plain.readings, strict=True):
        np.testing.assert_allclose(found, expected, rtol=1e-3)

    def stop(_):
        raise KeyboardInterrupt

    monkeypatch.setattr(checkpoints, "_SECONDS_BETWEEN_PACED_SAVES", 0)
    with pytest.raises(KeyboardInterrupt):
        run_sessions(*given, tmp_path, stop)
    assert checkpoints.Checkpoints(tmp_path).steps() == [1]
    monkeypatch.setattr(checkpoints, "_SECONDS_BETWEEN_PACED_SAVES", 60)
    np.testing.assert_array_equal(run_sessions(*given, tmp_path).guesses, quick.guesses)


def test_each_session_can_report_progress_when_redirected(run_embeddings, monkeypatch):
    monkeypatch.setattr(progress, "_SECONDS_BETWEEN_LINES", 0)
    lines = run_embeddings(seeds="0,1").err
    assert all(f"knowe: fine sessions: {done}/6 sessions" in lines for done in range(1, 7))
