"""What `tree` makes of a parent with hundreds of photos, whose children have few."""

from dataclasses import replace

import jax
import numpy as np
import pytest
from scipy.special import logsumexp
from support import unit

from knowe_jax.config.schema import TreeSettings
from knowe_jax.heads import teaching
from knowe_jax.heads.tree import scorer
from knowe_jax.heads.tree.classes import Classes
from knowe_jax.heads.tree.head import Tree
from knowe_jax.heads.tree.host_axes import reliance_on_axes
from knowe_jax.heads.tree.metric import fit_metric
from knowe_jax.heads.tree.scorer import derive_scorer
from knowe_jax.heads.tree.scores import scores

KEY, HEAD, DIM = jax.random.key(0), Tree(TreeSettings()), 96
# Kinds 0 to 4 are of parent 0, and 5 to 9 of parent 1. Kind k has the column 2 + k.
PARENTS = np.r_[-1, -1, np.repeat([0, 1], 5), -np.ones(4, int)]
TAUGHT = np.array([0, 1, 2, 5, 6])
RANDOM = np.random.default_rng(0)
CENTRES = RANDOM.normal(size=(10, DIM)) + np.repeat(RANDOM.normal(size=(2, DIM)), 5, 0)


def draw(kinds, count, noise, seed):
    kinds = np.repeat(kinds, count)
    rows = CENTRES[kinds] + noise * np.random.default_rng(seed).normal(size=(len(kinds), DIM))
    return unit(rows), kinds


def learned(each=100, noise=3.5, shots=3, shown=range(10)):
    (base, kinds), (few, taught) = draw(shown, each, noise, 1), draw(TAUGHT, shots, noise, 2)
    lesson = teaching.tree_lesson(np.r_[base, few], np.r_[kinds // 5, 2 + taught], PARENTS)
    return HEAD.learn(HEAD.init(KEY, DIM, len(PARENTS)), lesson, KEY)


@pytest.fixture(scope="module")
def state():
    return learned()


def test_the_odds_along_the_axes_match_a_plain_version(state):
    classes, (queries, _) = Classes.of(state), draw(range(5), 4, 3.5, 3)
    metric, axes = fit_metric(classes), derive_scorer(state).axes

    def offset(rows):
        return (rows - classes.means[0]).astype(float) @ metric.whitening

    own = state.owners == 0
    spread = np.cov(offset(state.means[own]).T, aweights=state.counts[own], ddof=0)
    damped = spread + 0.3 * np.trace(spread) / own.sum() * np.eye(DIM)
    for column in (2, 3, 4):
        way = spread @ np.linalg.solve(damped, offset(classes.means[column]))
        way /= np.sqrt(way @ spread @ way)
        even = 0.36 * offset(classes.means[column]) @ way * 3 / 4 - 0.2
        found = queries @ axes.slopes[column] + axes.biases[column]
        np.testing.assert_allclose(found, 2.2 * (offset(queries) @ way - even), atol=2e-3)


def test_they_move_a_parents_children_and_leave_its_branch_as_likely_as_it_was(state):
    own, (queries, _) = derive_scorer(state), draw(range(10), 10, 3.5, 3)
    along, plain = (
        np.asarray(scores(x, queries, 0.0, False, doubts=False)[0])[:, [0, 2, 3, 4]]
        for x in (own, replace(own, axes=None))
    )
    assert np.abs(along - plain).mean() > 0.1
    np.testing.assert_allclose(logsumexp(along, 1), logsumexp(plain, 1), atol=1e-4)


def test_one_photo_of_a_kind_that_the_parents_photos_do_not_show_finds_more(monkeypatch):
    state, (queries, _) = learned(noise=1.0, shots=1, shown=range(1, 10)), draw([0], 200, 1.0, 3)

    def recall():
        return np.mean(scores(derive_scorer(state), queries, 0.0, False)[0].argmax(1) == 2)

    along_axes = recall()
    monkeypatch.setattr(scorer, "reliance_on_axes", lambda classes, _: 0 * classes.counts)
    assert along_axes > recall() + 0.1


def test_they_count_only_for_many_photos_and_noisy_children(state):
    def reliance(state):
        classes = Classes.of(state)
        return reliance_on_axes(classes, fit_metric(classes))

    assert reliance(state)[:3].tolist() == [1, 1, 0]
    assert 0 < reliance(learned(noise=0.5, shots=10))[0] < 0.1
    assert derive_scorer(learned(each=40)).axes is None


def test_a_parent_whose_photos_are_all_alike_gives_a_distribution():
    features = np.r_[np.ones((300, 4)), np.eye(4)]
    lesson = teaching.tree_lesson(features, np.r_[np.zeros(300, int), 2, 2, 3, 3], PARENTS)
    one = HEAD.learn(HEAD.init(KEY, 4, len(PARENTS)), lesson, KEY)
    many = replace(one, counts=np.where(one.owners == 0, np.float32(300), one.counts))
    assert derive_scorer(many).axes is not None
    np.testing.assert_allclose(np.exp(HEAD.logits(many, features[-5:])).sum(1), 1, atol=1e-4)
