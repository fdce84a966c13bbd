"""The head `tree`, against a plain NumPy version of `docs/reproducing/tree.md`."""

import jax
import numpy as np
import pytest
from scipy.special import log_softmax
from support import unit

from knowe_jax.config.schema import TreeSettings
from knowe_jax.heads import teaching
from knowe_jax.heads.tree import scorer, scores
from knowe_jax.heads.tree.calibration import stand_ins_for
from knowe_jax.heads.tree.classes import Classes
from knowe_jax.heads.tree.constants import CONSTANTS
from knowe_jax.heads.tree.head import Tree
from knowe_jax.heads.tree.metric import fit_metric
from knowe_jax.heads.tree.parents import untaught_shares
from knowe_jax.heads.tree.scorer import derive_scorer

KEY, HEAD, DIM = jax.random.key(0), Tree(TreeSettings()), 24
# 0 has photos and the children 1 and 2; 2 has none, and the children 3 and 4; 5 stands alone.
PARENTS = np.array([-1, 0, 0, 2, 2, -1, -1, -1])


def learned(features, columns, parents=PARENTS, state=None):
    state = HEAD.init(KEY, features.shape[1], len(parents)) if state is None else state
    return HEAD.learn(state, teaching.tree_lesson(features, np.array(columns), parents), KEY)


def ragged(seed=0):
    random = np.random.default_rng(seed)
    centres = random.normal(size=(7, DIM))
    centres[:5] += 1.5 * centres[6]
    kinds = np.repeat([0, 1, 3, 4, 1, 3, 4, 5], [20, 10, 10, 10, 5, 2, 1, 14])
    features = centres[kinds] + 0.7 * random.normal(size=(len(kinds), DIM))
    queries = np.tile(centres, (3, 1)) + random.normal(size=(21, DIM))
    return unit(features), np.r_[np.zeros(50, int), kinds[50:]], unit(queries)


def plain_cosines(photos, queries):
    """Return [n, classes], for each class's photos, of which there are under 12."""
    counts, means = np.array([len(x) for x in photos]), np.array([x.mean(0) for x in photos])
    centre, freedom = means.mean(0), np.sum(counts - 1)
    residuals = np.vstack([x - x.mean(0) for x in photos])
    scatter, offsets = residuals.T @ residuals, means - centre
    between, within = np.sum(offsets**2, 0), np.diag(scatter)
    one, two, dim = np.trace(scatter) ** 2, np.trace(scatter @ scatter), len(scatter)
    shrinkage = ((1 - 2 / dim) * two + one) / ((freedom + 1 - 2 / dim) * (two - one / dim))
    shaped = np.clip((1 - shrinkage) / 0.3, 0.15, 1) ** 2
    ridge = CONSTANTS.ridge / shaped
    sphere = ((between + within) / np.mean(between + within) + CONSTANTS.ridge) ** (shaped / 2)
    variance = np.sum((within + between / len(photos)) / sphere) / (freedom + 1)
    lone = offsets[counts == 1]
    precision = np.linalg.inv(scatter + ridge * (variance * np.diag(sphere) + lone.T @ lone))
    leverage = np.trace(scatter @ precision) / freedom
    noise, squares = leverage / (1 - leverage), np.diag(offsets @ precision @ offsets.T)
    signal = np.mean(squares - noise / counts)
    lift, seen = CONSTANTS.lift * (signal + noise), queries - centre
    true_lengths = np.sqrt(squares * signal / (signal + noise / counts) + lift)
    lengths = np.sqrt(np.diag(seen @ precision @ seen.T) + lift)
    return (seen @ precision @ offsets.T + lift) / true_lengths / lengths[:, None]


def flat(counts, seed, noise=0.7, dim=DIM):
    """Return each class's photos, and 100 more of each."""
    random = np.random.default_rng(seed)
    centres, scales = 1 + random.normal(size=(len(counts), dim)), 2 * random.random(dim)
    photos = [unit(x + noise * scales * random.normal(size=(120, dim))) for x in centres]
    return [x[:n] for x, n in zip(photos, counts, strict=True)], [x[20:] for x in photos]


def flat_state(photos):
    columns = np.repeat(np.arange(len(photos)), [len(x) for x in photos])
    return learned(np.vstack(photos), columns, np.full(8, -1))


def calibration_of(state):
    return derive_scorer(state).prototypes.calibration


@pytest.mark.parametrize("counts", [[5, 5, 5, 5], [1, 11, 2, 7, 1, 3]])
def test_it_matches_a_plain_version_of_its_formula(counts):
    photos, others = flat(counts, seed=0)
    state, queries = flat_state(photos), np.vstack([x[:5] for x in others])
    cosines, usual = plain_cosines(photos, queries), calibration_of(state)
    logits, familiarity = Tree(TreeSettings(complete=True)).scores(state, queries)
    expected = log_softmax(float(usual.sharpness) * cosines, axis=1)
    np.testing.assert_allclose(logits[:, : len(counts)], expected, atol=0.02)
    np.testing.assert_allclose(familiarity, cosines.max(1) / float(usual.limit) - 1, atol=2e-3)


@pytest.mark.parametrize(("seed", "count", "dim"), [(0, 3, 64), (1, 8, 24), (2, 8, 200)])
def test_stand_ins_score_as_real_photos_do_that_are_left_out(seed, count, dim):
    photos, _ = flat([count] * 8, seed, noise=1.2, dim=dim)
    real = [
        plain_cosines([*photos[:c], np.delete(own, row, 0), *photos[c + 1 :]], own[[row]])[0, c]
        for c, own in enumerate(photos)
        for row in range(count)
    ]
    classes = Classes.of(flat_state(photos))
    held = stand_ins_for(classes, fit_metric(classes), None).held_out(np.arange(8))
    assert held.usual[:, 0].mean() == pytest.approx(np.mean(real), abs=0.03)


@pytest.mark.parametrize("seed", range(3))
def test_a_class_of_one_photo_takes_few_of_the_others_and_finds_its_own(seed):
    photos, others = flat([1] + [16] * 7, seed, noise=1.2)
    is_taken = HEAD.logits(flat_state(photos), np.vstack(others)).argmax(1) == 0
    assert is_taken[100:].mean() < 0.02 and is_taken[:100].mean() > 0.25


def test_an_untaught_class_is_marked_and_never_named_surely():
    photos, others = flat([5] * 8, seed=0, dim=64)
    state = flat_state(photos[:6])
    (_, known), (logits, untaught) = (
        HEAD.scores(state, np.vstack(x)) for x in (others[:6], others[6:])
    )
    assert np.mean(known < 0) < 0.03 and np.mean(untaught < 0) > 0.85
    assert np.exp(logits).max() < 0.9


def test_a_parent_answers_for_its_untaught_kind_and_caution_adds_to_those_odds():
    features, columns, _ = ragged()
    state, unseen, taught = learned(features, columns), features[:20], features[20:30]
    assert set(HEAD.logits(state, unseen).argmax(1).tolist()) == {0}
    assert np.mean(HEAD.logits(state, taught).argmax(1) == 1) >= 0.8
    usual, cautious = (Tree(TreeSettings(x)).logits(state, taught) for x in (0.0, 2.0))
    gains = (cautious - usual)[:, 0] - (cautious - usual)[:, 1]
    assert np.median(gains) == pytest.approx(2, abs=0.1)


def test_hosts_within_hosts_share_out_as_a_plain_recursion_does():
    parents, random = np.array([3, 0, 0, -1, 3, 4, 2, -1]), np.random.default_rng(0)
    state = learned(random.normal(size=(24, DIM)), np.arange(24) % 8, parents)
    families, own = derive_scorer(state).families, np.exp(random.normal(size=8))
    unknown, sizes = (np.exp(x[families.homes]) for x in (families.log_unknown, families.log_sizes))

    def below(c):
        return sum(map(branch, np.flatnonzero(parents == c)))

    def branch(c):
        return own[c] + below(c) / sizes[c]

    def mass(c):
        above = parents[c]
        return branch(c) * (1 if above < 0 else mass(above) / total(above))

    def total(c):
        return own[c] * unknown[c] + below(c)

    expected = [mass(c) * own[c] * unknown[c] / total(c) for c in range(8)]
    found = np.exp(scores._shared_out(families, np.log(own)[None], 0.0))
    np.testing.assert_allclose(found[0], expected, rtol=1e-4)


def test_told_that_all_is_taught_it_gives_parents_nothing():
    features, columns, queries = ragged()
    found = np.exp(Tree(TreeSettings(complete=True)).logits(learned(features, columns), queries))
    np.testing.assert_allclose(found[:, [1, 3, 4, 5]].sum(1), 1, atol=1e-5)


def scatter_within_classes(state):
    offsets = state.means - Classes.of(state).means[state.owners]
    return state.scatter + (state.counts[:, None] * offsets).T @ offsets


@pytest.mark.parametrize("seed", range(4))
def test_its_sums_are_exact_however_the_photos_arrive(seed):
    random, flat = np.random.default_rng(seed), np.full(8, -1)
    features = unit(random.normal(size=(2600, DIM)))
    columns = random.choice(4, len(features), p=[0.9, 0.09, 0.005, 0.005])
    state = None
    for rows in np.array_split(random.permutation(len(features)), seed + 1):
        state = learned(features[rows], columns[rows], flat, state)
    state = state.rearranged(np.arange(4), np.array([0, 1, 2, 1]), flat)
    columns = np.where(columns == 3, 1, columns)
    means = np.array([features[columns == c].mean(0) for c in range(3)])
    residuals, classes = features - means[columns], Classes.of(state)
    np.testing.assert_allclose(classes.counts[:3], np.bincount(columns), rtol=1e-5)
    np.testing.assert_allclose(classes.means[:3], means, atol=1e-5)
    np.testing.assert_allclose(scatter_within_classes(state), residuals.T @ residuals, atol=2e-3)
    assert state.counts.min() > 2.99 and np.bincount(state.owners).max() <= 48


def test_copies_count_once_and_a_burst_as_little_more():
    features, columns, queries = ragged()
    once, twice = (learned(np.tile(features, (n, 1)), np.tile(columns, n)) for n in (1, 2))
    np.testing.assert_allclose(*(np.exp(HEAD.logits(x, queries)) for x in (once, twice)), atol=1e-3)
    burst = features[:1] + 0.01 * np.random.default_rng(0).normal(size=(8, DIM))
    assert 1 < Classes.of(learned(burst, [6] * 8, state=once)).counts[6] < 1.2


def test_teaching_a_class_again_and_again_does_not_grow_the_scatter():
    features, columns, _ = ragged()
    first = state = learned(features, columns)
    for _ in range(10):
        state = learned(features[columns == 1], [1] * 5, state=HEAD.forget(state, 1))
    assert np.trace(state.scatter) == pytest.approx(np.trace(first.scatter), rel=1e-3)


@pytest.mark.parametrize("shares_photos", [False, True])
def test_a_parents_photos_show_whether_a_child_is_untaught(shares_photos):
    random = np.random.default_rng(0)
    kinds = np.tile(np.arange(5), 25)
    features = 2 + random.normal(size=(5, 64))[kinds] + random.normal(size=(125, 64))
    for taught, bounds in ((2, (0.5, 1)), (5, (0, 0.1))):
        parents = np.array([-1] + [0] * taught + [-1] * (7 - taught))
        rows = np.flatnonzero(kinds[:25] < taught) + (0 if shares_photos else 100)
        state = learned(features[:100], [0] * 100, parents)
        classes = Classes.of(learned(features[rows], 1 + kinds[rows], parents, state))
        assert bounds[0] <= untaught_shares(classes)[0] <= bounds[1]


@pytest.mark.parametrize(
    "features", [np.ones((4, 1)), np.ones((4, 3)), np.zeros((4, 3)), 1 + 1e-6 * np.eye(4)]
)
def test_degenerate_features_give_a_distribution(features):
    logits, familiarity = HEAD.scores(learned(features, [0, 1, 3, 5]), features)
    np.testing.assert_allclose(np.exp(logits).sum(1), 1, atol=1e-4)
    assert np.isfinite(familiarity).all()


@pytest.mark.parametrize("shots", [1, 5])
def test_a_parents_many_photos_take_the_noise_out_of_its_childrens_few(shots, monkeypatch):
    random, parents = (
        np.random.default_rng(0),
        np.r_[-1, -1, np.repeat([0, 1], 5), -np.ones(4, int)],
    )
    centres = random.normal(size=(10, 200)) + 3 * np.repeat(random.normal(size=(2, 200)), 5, 0)

    def draw(count):
        kinds = np.repeat(np.arange(10), count)
        return centres[kinds] + 3.5 * random.normal(size=(len(kinds), 200)), kinds

    (base, kinds), (few, taught), (queries, truth) = draw(200), draw(shots), draw(50)

    def accuracy():
        state = learned(np.r_[base, few], np.r_[kinds // 5, 2 + taught], parents)
        return np.mean(np.asarray(HEAD.logits(state, queries))[:, 2:12].argmax(1) == truth)

    turned = accuracy()
    monkeypatch.setattr(scorer, "turned_means", lambda _, metric: metric.means)
    assert turned > accuracy() + 0.05
