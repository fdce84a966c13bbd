"""The head `tree`, against a plain NumPy version of `docs/reproducing/tree.md`."""

import jax
import numpy as np
import pytest
from scipy.special import expit, softmax
from support import unit

from knowe_jax.config.schema import TreeSettings
from knowe_jax.heads import teaching
from knowe_jax.heads.tree import descent, metric, scorer, untaught
from knowe_jax.heads.tree.classes import Classes
from knowe_jax.heads.tree.head import Tree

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


def plain_probabilities(features, columns, state, queries, caution):
    """Takes from the state only which centroid each photo is in, and the untaught estimate."""
    photos = {c: features[columns == c] for c in np.unique(columns)}
    groups = {}
    for c, rows in photos.items():
        nearest = np.linalg.norm(rows[:, None] - state.means[state.owners == c], axis=2).argmin(1)
        groups[c] = [rows[nearest == k] for k in np.unique(nearest)]
    children = {c: list(np.flatnonzero(PARENTS[:6] == c)) for c in range(-1, 6)}

    def below(c):
        return np.vstack([photos.get(c, features[:0]), *map(below, children[c])])

    def scatter(rows):
        return (rows - rows.mean(0)).T @ (rows - rows.mean(0))

    around = sum(map(scatter, groups[0]))
    pooled = around + metric.PARENT_NOISE * (scatter(photos[0]) - around)
    pooled += sum(scatter(photos[c]) for c in (1, 3, 4, 5))
    freedom = len(features) - 4 - len(groups[0])
    ridge = (metric.RIDGE + metric.PRIOR_PHOTOS / freedom) * np.trace(pooled) / DIM
    precision = np.linalg.inv(pooled / ridge + np.eye(DIM))
    within = sum(np.trace(scatter(photos[c])) for c in (1, 3, 4))
    within = (within + np.trace(around) / (50 - len(groups[0]))) / (4 + 1 + 0 + 1)
    leverage = np.trace(pooled @ precision) / ridge / freedom
    s = within * np.trace(pooled @ precision) / np.trace(pooled) / (1 - leverage)
    ratio = np.trace(pooled @ pooled) / np.trace(pooled) ** 2 - 1 / freedom
    directions = (freedom + 10) / (freedom * max(ratio, 1 / DIM) + 10 / metric.USUAL_DIRECTIONS)
    sureness = np.sqrt(directions / metric.USUAL_DIRECTIONS)
    blending = descent.BLENDING
    chance, log_count = untaught.estimate_untaught(Classes.of(state), within, directions)
    s *= scorer.NOISE_REMOVED

    def distance(x, point, noise):
        d = (x - point) @ precision @ (x - point) - s * noise
        return (d + np.hypot(d, s / 2)) / 2

    def evidence(x, c):
        own, total = photos.get(c, []), 0
        for group in groups.get(c, []):
            trust = len(group) / (len(group) + scorer.CENTROID_PRIOR)
            point = own.mean(0) + trust * (group.mean(0) - own.mean(0))
            noise = 1 / len(own) + trust**2 * (1 / len(group) - 1 / len(own))
            total += len(group) / len(below(c)) * distance(x, point, noise) ** -blending
        if children[c]:
            power = sharpness_of(c) / blending
            theirs = [evidence(x, child) ** power for child in children[c]]
            joined = (np.mean if len(own) else np.sum)(theirs) ** (1 / power)
            total += (1 - len(own) / len(below(c))) * joined
        return total

    def sharpness_of(parent):
        return scorer.SHARPNESS * sureness * np.mean([reliability(c) for c in children[parent]])

    def reliability(c):
        n = len(photos.get(c, []))
        theirs = np.mean([reliability(child) for child in children[c]] or 0)
        return max(n / (n + scorer.TRUSTED_PHOTOS), theirs)

    def tilt(x, c, parent):
        middle, n = below(parent).mean(0), len(below(c))
        steps = {k: below(k).mean(0) - middle for k in children[parent]}
        lengths = {k: v @ precision @ v - s / len(below(k)) for k, v in steps.items()}
        evened = np.clip(lengths[c] - np.mean(list(lengths.values())), -s / n, s / n)
        offsets = [(g.mean(0) - photos[parent].mean(0)) * len(g) ** 0.5 for g in groups[parent]]
        spread = sum(np.outer(v, v) for v in offsets) @ precision
        axes = precision @ spread / np.sqrt(np.trace(spread @ spread))
        return evened + scorer.TILT / n * steps[c] @ axes @ (2 * (x - middle) - steps[c])

    def descend(x, parent, mass, found):
        family = children[parent]
        if not family:
            return found | {parent: mass}
        sharpness = sharpness_of(parent)
        scores = np.log([evidence(x, c) for c in family]) / blending
        stop = 0
        if parent >= 0:
            to_middle = distance(x, below(parent).mean(0), 1 / len(below(parent)))
            if parent in photos:
                scores += np.array([tilt(x, c, parent) for c in family]) / to_middle
            rivals = np.exp(log_count[parent] - descent.UNTAUGHT_PENALTY) * to_middle**-sharpness
            rivals *= chance[parent] ** (1 - descent.CEILING)
            stop = chance[parent] ** descent.CEILING * rivals
            stop /= rivals + np.exp(sharpness * scores).sum()
            stop = expit(np.log(stop / (1 - stop)) + caution)
            found = found | {parent: mass * stop}
        for child, share in zip(family, softmax(sharpness * scores), strict=True):
            found = descend(x, child, mass * (1 - stop) * share, found)
        return found

    return np.array([[descend(x, -1, 1, {})[c] for c in range(6)] for x in queries])


@pytest.mark.parametrize(("seed", "caution"), [(0, 0.0), (1, 2.0)])
def test_it_matches_a_plain_version_of_its_formula(seed, caution):
    features, columns, queries = ragged(seed)
    state = learned(features, columns)
    expected = plain_probabilities(features, columns, state, queries, caution)
    found = np.exp(Tree(TreeSettings(caution)).logits(state, queries))
    assert len(set(expected.argmax(1))) >= 4 and np.sum(state.owners == 0) > 3
    np.testing.assert_allclose(found, np.pad(expected, [(0, 0), (0, 2)]), atol=2e-4)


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
    for taught, bounds in ((2, (0.9, 1)), (5, (0, 0.2))):
        parents = np.array([-1] + [0] * taught + [-1] * (7 - taught))
        rows = np.flatnonzero(kinds[:25] < taught) + (0 if shares_photos else 100)
        state = learned(features[:100], [0] * 100, parents)
        classes = Classes.of(learned(features[rows], 1 + kinds[rows], parents, state))
        chance = untaught.estimate_untaught(classes, classes.within_variance(), 64).chance[0]
        assert bounds[0] <= chance <= bounds[1]


@pytest.mark.parametrize(
    "features", [np.ones((4, 1)), np.ones((4, 3)), np.zeros((4, 3)), 1 + 1e-6 * np.eye(4)]
)
def test_degenerate_features_give_a_distribution(features):
    logits, familiarity = HEAD.scores(learned(features, [0, 1, 3, 5]), features)
    np.testing.assert_allclose(np.exp(logits).sum(1), 1, atol=1e-4)
    assert np.isfinite(familiarity).all()
