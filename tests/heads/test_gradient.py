import dataclasses

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from support import REFERENCE, clustered_dataset

from knowe_jax.config.schema import Config, SessionSettings
from knowe_jax.experiments.features import Features
from knowe_jax.experiments.sessions.episodes import sample_episode
from knowe_jax.experiments.sessions.loop import learn_base_session, run_sessions
from knowe_jax.heads.gradient.descent import Descent
from knowe_jax.heads.gradient.head import Columns, GradientHead
from knowe_jax.heads.gradient.plasticity import Plasticity
from knowe_jax.heads.gradient.scores import Dot
from knowe_jax.heads.gradient.shuffle import shuffled
from knowe_jax.heads.head import Lesson
from knowe_jax.methods.catalogue import build_method

KNOWE = build_method("knowe", Config()).head
KEY = jax.random.key(0)


def reference_session():
    case = np.load(REFERENCE / "knowe-session.npz")
    weights = np.hstack([case["frozen"], case["initial"], np.zeros((64, 2), np.float32)])
    labels = case["labels"] - case["labels"].min() + 20
    lesson = Lesson.of(case["features"], labels, np.repeat([-1, 0], [20, 12]))
    return case, Columns({"weights": jnp.array(weights)}, jnp.arange(32) < 30), lesson


@pytest.mark.accelerator
def test_a_session_matches_the_official_code():
    case, state, lesson = reference_session()
    trained = jax.jit(KNOWE.train)(state, lesson, KEY)[0].params["weights"]
    np.testing.assert_allclose(trained[:, 20:30], case["trained"], atol=1e-5, rtol=0)


@pytest.mark.parametrize("plasticity", [Plasticity.NEW_ONLY, Plasticity.ALL_COLUMNS])
@pytest.mark.accelerator
def test_old_columns_are_bit_identical_exactly_when_frozen(plasticity):
    case, state, lesson = reference_session()
    head = dataclasses.replace(
        KNOWE, plasticity=plasticity, fine_descent=Descent(50, 0.1, 0.9, 0.05)
    )
    old = np.asarray(head.learn(state, lesson, KEY).params["weights"])[:, :20]
    assert (old.tobytes() == case["frozen"].tobytes()) == (plasticity is Plasticity.NEW_ONLY)


def test_new_columns_start_uniform_within_one_over_root_dim():
    _, state, lesson = reference_session()
    head = dataclasses.replace(KNOWE, fine_descent=Descent(1, 0.0, 0.0, 0.0))
    new = np.asarray(head.learn(state, lesson, KEY).params["weights"])[:, 20:30]
    assert 0.12 < np.abs(new).max() <= 1 / 8
    assert new.std() == pytest.approx(1 / 8 / np.sqrt(3), rel=0.1)


@pytest.mark.accelerator
def test_the_coarse_descent_matches_numpy():
    random = np.random.default_rng(0)
    features, labels = random.normal(size=(9, 4)), np.arange(9) % 3
    weights, velocity = random.normal(size=(4, 3)), 0
    descent = Descent(2, 0.12, 0.9, 0.01, batch_size=256, min_steps=20, nesterov=True, anneal=True)
    head = GradientHead(Dot(), Plasticity.NEW_ONLY, descent, descent)
    state = Columns({"weights": jnp.array(weights)}, jnp.ones(3, bool))
    trained, _ = jax.jit(head.train)(state, Lesson.of(features, labels, np.full(3, -1)), KEY)
    for step in range(20):
        odds = np.exp(features @ weights)
        error = odds / odds.sum(1, keepdims=True) - np.eye(3)[labels]
        gradient = features.T @ error / 9 + 0.01 * weights
        velocity = 0.9 * velocity + gradient
        weights = weights - 0.06 * (1 + np.cos(np.pi * step / 20)) * (gradient + 0.9 * velocity)
    np.testing.assert_allclose(trained.params["weights"], weights, atol=1e-5)


def test_all_sessions_share_one_compilation_even_short_or_resumed(tmp_path, monkeypatch):
    dataset = clustered_dataset(dim=13)  # A width that no other test has compiled.
    base = learn_base_session(KNOWE, dataset, 0, tmp_path / "base")
    method, source = build_method("knowe", Config()), Features(dataset)
    traces, learn = [], GradientHead.learn_recorded
    monkeypatch.setattr(GradientHead, "learn_recorded", lambda *x: traces.append(1) or learn(*x))
    monkeypatch.setattr("knowe_jax.storage.checkpoints._SECONDS_BETWEEN_PACED_SAVES", 0)
    for seed in (0, 1):
        episode = sample_episode(dataset, SessionSettings(ways=4, queries=2), seed)
        assert [len(session.classes) for session in episode.sessions] == [4, 4, 1]
        whole = run_sessions(method, source, base, episode, seed, tmp_path / str(seed))
        (tmp_path / str(seed) / "3").rename(tmp_path / str(seed) / "lost")
        resumed = run_sessions(method, source, base, episode, seed, tmp_path / str(seed))
        jax.tree.map(np.testing.assert_array_equal, resumed, whole)
    assert len(traces) == 1


@pytest.mark.parametrize("rows", [1, 2, 77, 2000, 70_000])
def test_an_epochs_order_is_jaxs_own_with_the_padding_last(rows):
    key, mask = jax.random.key(rows), np.random.default_rng(0).random(rows) < 0.9
    order = np.asarray(jax.random.permutation(key, rows))
    expected = np.r_[order[mask[order]], order[~mask[order]]]
    np.testing.assert_array_equal(jax.jit(shuffled)(key, mask), expected)
