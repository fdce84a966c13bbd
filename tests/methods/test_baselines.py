"""Each of the paper's baselines against its definition, in NumPy or worked out on paper."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax.test_util import check_grads
from support import clustered_dataset

from knowe_jax import InputError
from knowe_jax.config.schema import Config, SessionSettings
from knowe_jax.experiments.features import Features
from knowe_jax.experiments.sessions.episodes import sample_episode
from knowe_jax.experiments.sessions.loop import learn_base_session, run_sessions
from knowe_jax.heads.gradient.corrections import ScaIL, WeightAligning
from knowe_jax.heads.gradient.head import Columns, GradientHead
from knowe_jax.heads.gradient.penalties import Subspace
from knowe_jax.heads.head import Lesson
from knowe_jax.methods.catalogue import ABLATIONS, PAPER, build_method, method_names

KEY = jax.random.key(0)
RANDOM = np.random.default_rng(0)
PARENTS = np.array([-1, -1, -1, 0, 1, 2, 0, -1])
# Three coarse columns, two fine ones taught earlier, and a lesson of two more.
WEIGHTS = (RANDOM.normal(size=(6, 8)) * (np.arange(8) < 5)).astype(np.float32)
STATE = Columns({"weights": jnp.array(WEIGHTS)}, jnp.arange(8) < 5)
LESSON = Lesson.of(RANDOM.normal(size=(6, 6)), np.array([5, 6] * 3), PARENTS)


def weights_after(name, **settings):
    head = build_method(name, Config().updated(settings)).head
    return np.asarray(head.learn(STATE, LESSON, KEY).params["weights"])


def test_all_is_the_papers_eleven_and_our_own():
    assert len(PAPER) == 11
    assert method_names(["all"]) == (
        *PAPER,
        "tree",
        "parent-first",
        "parent-first-closed",
        "coarse-only",
    )


def test_each_ablation_undoes_just_its_own_factor_and_they_combine_freely():
    def factors(name):
        return list(build_method(name, Config()).facts()["factors"].values())

    for kept in np.ndindex(2, 2, 2, 2):
        endings = [ending for ending, keep in zip(ABLATIONS, kept, strict=True) if not keep]
        assert factors("knowe" + "".join(endings)) == list(kept)
        assert factors("knowe" + "".join(reversed(endings))) == list(kept)
    composed = build_method("knowe-tune-encoder-no-norm-no-freeze", Config())
    assert composed == build_method("finetune", Config())


@pytest.mark.parametrize("name", ["parent-first-no-norm", "joint-tune-encoder", "lwf-tune-encoder"])
def test_an_ablation_that_makes_no_sense_is_refused(name):
    with pytest.raises(InputError, match="cannot follow"):
        build_method(name, Config())


def test_weight_aligning_on_paper():
    weights = jnp.array([[3.0, 0, 6, 0], [4, 1, 8, 2]])  # Old norms 5 and 1; new ones 10 and 2.
    old = jnp.arange(4) < 2
    aligned, _ = WeightAligning()(weights, None, old, ~old)
    np.testing.assert_allclose(aligned, [[3, 0, 3, 0], [4, 1, 4, 1]])


def test_weight_align_rescales_what_the_linear_head_learns():
    plain, aligned = weights_after("knowe-no-norm"), weights_after("weight-align")
    norms = np.linalg.norm(plain, axis=0)
    np.testing.assert_array_equal(aligned[:, :5], WEIGHTS[:, :5])
    ratio = norms[:5].mean() / norms[5:7].mean()
    np.testing.assert_allclose(aligned[:, 5:7], plain[:, 5:7] * ratio, rtol=1e-5)
    assert abs(ratio - 1) > 0.05


def test_scail_on_paper():
    scail, first = ScaIL(), jnp.array([[-4.0, 1, 0], [1, 3, 0], [2, -8, 0]])
    old = jnp.arange(3) < 2
    _, memory = scail(first, scail.init(3, 3), jnp.zeros(3, bool), old)
    # By falling magnitude, the old profile is 6, 2.5, 1 and the new one 12, 10, 3.
    drifted = jnp.array([[9.0, 9, 3], [9, 9, -12], [9, 9, 10]])
    restored, _ = scail(drifted, memory, old, ~old)
    np.testing.assert_allclose(restored, [[-8, 3, 3], [3, 12, -12], [8, -16, 10]], rtol=1e-6)


def test_scail_scales_each_column_by_its_own_sessions_profile():
    scail, firsts = ScaIL(), np.random.default_rng(1).normal(size=(5, 6)) * [1, 1, 2, 2, 5, 5]
    session, memory = np.arange(6) // 2, scail.init(5, 6)
    for now in range(3):
        trained = jnp.array(np.where(session == now, firsts, 99), jnp.float32)
        weights, memory = scail(trained, memory, session < now, session == now)
    profiles = [np.sort(np.abs(firsts[:, session == t]), axis=0).mean(1) for t in range(3)]
    for column, own in enumerate(firsts.T):
        for rank, row in enumerate(np.argsort(np.abs(own))):
            expected = own[row] * profiles[2][rank] / profiles[session[column]][rank]
            assert weights[row, column] == pytest.approx(expected, rel=1e-5)


def distances_from_the_coarse_span(columns):
    fitted = WEIGHTS[:, :3] @ np.linalg.lstsq(WEIGHTS[:, :3], columns, rcond=None)[0]
    return np.linalg.norm(columns - fitted, axis=0)


def test_the_subspace_term_matches_least_squares():
    weights = np.where(LESSON.new, np.random.default_rng(1).normal(size=(6, 8)), WEIGHTS)
    term = Subspace(0.3, 0.7).prepare(weights, STATE.known | LESSON.new, LESSON)
    new = weights[:, 5:7]
    expected = 0.3 * np.linalg.norm(new) + 0.7 * distances_from_the_coarse_span(new).sum()
    assert term(weights) == pytest.approx(expected, rel=1e-5)
    check_grads(term, [weights.astype(np.float32)], order=1, modes=["rev"], eps=1e-2)


def test_a_strong_subspace_term_pulls_new_columns_into_the_span():
    pulled = weights_after("subspace", **{"subspace.beta": 0.5, "head.learning_rate": 0.01})
    assert distances_from_the_coarse_span(pulled[:, 5:7]).max() < 0.05
    assert distances_from_the_coarse_span(weights_after("knowe-no-norm")[:, 5:7]).min() > 0.5
    np.testing.assert_array_equal(pulled[:, :5], WEIGHTS[:, :5])


def test_joint_retrains_all_fine_columns_on_the_same_support_sets(monkeypatch):
    dataset, joint, seen = clustered_dataset(), build_method("joint", Config()), []
    base, learn = learn_base_session(joint.head, dataset, 0), GradientHead.learn

    def watched(head, state, lesson, key):
        seen.append((lesson, learn(head, state, lesson, key)))
        return seen[-1][1]

    monkeypatch.setattr(GradientHead, "learn", watched)
    episode = sample_episode(dataset, SessionSettings(ways=3, queries=2, order="index", limit=2), 0)
    run_sessions(joint, Features(dataset), base, episode, 0)
    (_, first), (lesson, second) = seen
    rows = np.concatenate([session.support.ravel() for session in episode.sessions])
    np.testing.assert_array_equal(lesson.features[lesson.mask], dataset.train.inputs.rows[rows])
    moved = np.any(first.params["weights"] != second.params["weights"], axis=0)
    assert np.flatnonzero(moved).tolist() == [3, 4, 5, 6, 7, 8]
    opened = joint.head.opened(first, lesson, KEY).params["weights"]
    np.testing.assert_array_equal(opened[:, :6], first.params["weights"][:, :6])
