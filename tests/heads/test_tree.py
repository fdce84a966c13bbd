"""The head `tree`, against a plain NumPy version of the docstring of `knowe_jax.heads.tree`."""

import jax
import numpy as np
import pytest
from scipy.special import expit, log_softmax
from support import unit

from knowe_jax.config.schema import TreeSettings
from knowe_jax.heads import teaching
from knowe_jax.heads.tree import scorer, scores
from knowe_jax.heads.tree.calibration import stand_ins_for
from knowe_jax.heads.tree.classes import Classes
from knowe_jax.heads.tree.head import Tree
from knowe_jax.heads.tree.metric import fit_metric
from knowe_jax.heads.tree.parents import untaught_shares
from knowe_jax.heads.tree.scorer import derive_scorer
from knowe_jax.heads.tree.sums import Sums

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


class Space:
    """Of each class's photos, the scatter within classes, and any that only joins the ridge."""

    def __init__(self, photos, scatter, freedom, impure=0):
        counts, means = np.array([len(x) for x in photos]), np.array([x.mean(0) for x in photos])
        self.centre = means.mean(0)
        offsets = means - self.centre
        between, within = np.sum(offsets**2, 0), np.diag(scatter)
        one, two, dim = np.trace(scatter) ** 2, np.trace(scatter @ scatter), len(scatter)
        shrinkage = ((1 - 2 / dim) * two + one) / ((freedom + 1 - 2 / dim) * (two - one / dim))
        shaped = np.clip((1 - shrinkage) / 0.3, 0.15, 1) ** 2
        sphere = ((between + within) / np.mean(between + within) + 0.2) ** (shaped / 2)
        variance = np.sum((within + between / len(photos)) / sphere) / (freedom + 1)
        lone = offsets[counts == 1]
        ridge = 0.2 / shaped * (variance * np.diag(sphere) + lone.T @ lone)
        self.precision = np.linalg.inv(scatter + 0.1 * impure + ridge)
        damped = scatter @ self.precision
        own = np.trace(damped) / freedom
        self.noise = own / (1 - min(own, np.trace(damped @ damped) / np.trace(damped)))
        self.signal = np.mean(self.square(offsets) - self.noise / counts)
        self.lift = 0.2 * (self.signal + self.noise)

    def square(self, x):
        return np.sum(x @ self.precision * x, -1)

    def cosine(self, x, mean, count):
        x, mean = x - self.centre, mean - self.centre
        true = self.square(mean) * self.signal / (self.signal + self.noise / count)
        lengths = np.sqrt((self.square(x) + self.lift) * (true + self.lift))
        return (x @ self.precision @ mean + self.lift) / lengths


def scatter_of(groups):
    residuals = np.vstack([x - x.mean(0) for x in groups])
    return residuals.T @ residuals


def plain_cosines(photos, queries):
    """Return [n, classes], for each class's photos, of which there are under 12."""
    space = Space(photos, scatter_of(photos), sum(len(x) - 1 for x in photos))
    return np.stack([space.cosine(queries, x.mean(0), len(x)) for x in photos], 1)


def plain_answers(features, columns, state, queries, caution):
    """Return the probabilities [n, 6] and familiarities [n] in the tree `PARENTS`.

    It takes from the head only which centroid each photo is in, and the three measures that come
    from random stand-ins, which have their own test.
    """
    photos = {c: features[columns == c].astype(float) for c in np.unique(columns)}
    means, groups = {c: x.mean(0) for c, x in photos.items()}, {}
    for c, rows in photos.items():
        nearest = np.linalg.norm(rows[:, None] - state.means[state.owners == c], axis=2).argmin(1)
        groups[c] = [rows[nearest == k] for k in np.unique(nearest)]
    children, total = (1, 3, 4), len(photos[0])  # Class 5 is taken for a parent with none yet.
    counts, kin = (
        np.array([len(photos[c]) for c in children]),
        np.array([*map(means.get, children)]),
    )

    of_host, freedom = scatter_of(groups[0]), total - len(groups[0])
    (values, axes), kept = np.linalg.eigh(of_host), min(freedom - 2, DIM)
    impure = (axes * values)[:, -kept:] @ axes.T[-kept:]
    impure *= kept / (freedom - 2) * np.mean(np.minimum((counts - 1) / 4, 1))
    scatter = scatter_of([*map(photos.get, children), *groups[5]]) + of_host - impure
    freedom *= 1 - np.trace(impure) / np.trace(of_host)
    freedom += np.sum(counts - 1) + len(photos[5]) - len(groups[5])
    space = Space([*photos.values()], scatter, freedom, impure)

    everyone = np.array([*means.values()])
    guess = np.median(np.sort(np.sum((everyone[:, None] - everyone) ** 2, 2))[:, 1]) / 2
    squares, spare = np.trace(scatter_of(map(photos.get, children))), np.sum(counts - 1)
    usual = (squares + (np.trace(scatter) + guess) / (freedom + 1)) / (spare + 1)
    variance, offsets = (squares + 4 * usual) / (spare + 4), kin - means[0]

    def share(products, noise):
        mixture = np.linalg.solve(products, np.ones(3))
        mixture /= mixture.sum()
        apart = mixture @ products @ mixture - noise * (mixture**2 @ (1 / counts) + 1 / total)
        return 3 * apart / (mixture @ (np.diag(products) - noise * (1 / counts + 1 / total)))

    whitened = share(offsets @ space.precision @ offsets.T, 1.1 * space.noise * variance / usual)
    unknown = max(3.5 * min(max(share(offsets @ offsets.T, variance), whitened), 1), 1e-4)

    def turned(c):
        ways = np.array([(x.mean(0) - means[0]) * len(x) ** 0.5 for x in groups[0]])
        offset, k = means[c] - means[0], len(ways)
        pull = offset @ space.precision @ ways.T @ ways * (k - 1) / space.square(ways).sum()
        new = offset + space.noise / len(photos[c]) / space.signal * k / 48 * pull
        return means[0] + new * np.sqrt(space.square(offset) / space.square(new))

    def centroids(c):
        for x in groups[c]:
            trust, n, weight = len(x) / (len(x) + 6), len(photos[c]), len(x)
            point = (turned(c) if c in children else means[c]) + trust * (x.mean(0) - means[c])
            if c == 0:
                weight *= np.min(space.square(x.mean(0) - kin) / (1 / len(x) + 1 / counts)) ** 2
            yield point, 1 / (1 / n + trust**2 * (1 / len(x) - 1 / n)), weight

    sharpness, known, stranger = map(float, calibration_of(state)[:3])
    deviation = 0.13 * known**0.5
    limit = known - 2.2 * deviation - (known - stranger) / 6

    def answer(x):
        odds, best, beyond = np.zeros(6), -1, np.inf
        for c in photos:
            for point, n, weight in (own := [*centroids(c)]):
                cosine, reach = (
                    space.cosine(x, point, n),
                    4 * space.noise * (1 + 1 / n) + space.lift,
                )
                odds[c] += weight / sum(x[2] for x in own) * np.exp(sharpness * cosine)
                best, beyond = max(best, cosine), min(beyond, space.square(x - point) / reach)
        best, sizes = (
            min(best, limit / min(beyond, 1.3)),
            max(3 + unknown, 3 * total / counts.sum()),
        )
        branch = odds[0] + odds[1:5].sum() / sizes
        odds[0] *= unknown * np.exp(caution)
        odds[:5] *= branch / odds[:5].sum()

        reach = max(stranger + 1.4 * deviation, known - deviation / 2)
        sibling, unfamiliar = (expit(8 * (bound - best) / deviation) for bound in (reach, limit))
        doubt, top = max(0.12 * sibling, np.exp(-0.1) * unfamiliar) * np.exp(caution), odds.argmax()
        if PARENTS[top] < 0:
            lacking = odds[top] * (1 + min(doubt, np.exp(-0.1))) - odds.sum()
            odds[[c for c in photos if c != top]] += max(lacking, 0) / 4
        else:
            odds[PARENTS[top]] += max(odds[top] * (1 + doubt) - odds.sum(), 0)
        return odds / odds.sum(), best / limit - 1

    return map(np.array, zip(*map(answer, queries), strict=True))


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


@pytest.mark.parametrize(("seed", "caution", "untaught"), [(0, 0.0, 20), (1, 2.0, 20), (2, 0.0, 0)])
def test_it_matches_a_plain_version_of_its_formula(seed, caution, untaught):
    features, columns, queries = ragged(seed)
    features, columns = features[20 - untaught :], columns[20 - untaught :]
    state = learned(features, columns)
    expected, familiarity = plain_answers(features, columns, state, queries, caution)
    found = Tree(TreeSettings(caution)).scores(state, queries)
    assert len(set(expected.argmax(1))) >= 4 and np.sum(state.owners == 0) > 3
    np.testing.assert_allclose(np.exp(found[0]), np.pad(expected, [(0, 0), (0, 2)]), atol=2e-4)
    np.testing.assert_allclose(found[1], familiarity, atol=2e-4)


@pytest.mark.parametrize("counts", [[5, 5, 5, 5], [1, 11, 2, 7, 1, 3]])
def test_classes_without_parents_are_scored_by_the_plain_cosines(counts):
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
    hosts, own = derive_scorer(state).hosts, np.exp(random.normal(size=8))
    unknown, sizes = (np.exp(x[hosts.homes]) for x in (hosts.log_unknown, hosts.log_sizes))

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
    found = np.exp(scores._shared_out(hosts, np.log(own)[None], 0.0))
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


def test_a_class_keeps_all_but_two_of_its_directions_however_its_photos_arrive():
    photos, _ = flat([1, 2, 3, 4, 11], seed=0)
    at_once, singly = flat_state(photos), None
    for column, own in enumerate(photos):
        for row in own:
            singly = learned(row[None], [column], np.full(8, -1), singly)
    for state in (at_once, singly):
        assert np.bincount(state.directions.owners).tolist() == [0, 0, 0, 1, 8]
        kept = state.directions.vectors[1:]
        assert np.linalg.eigvalsh(scatter_of(photos[4:]) - kept.T @ kept).min() > -1e-5


def test_directions_do_not_grow_with_the_classes():
    features = np.random.default_rng(0).normal(size=(6000, DIM))
    for classes, most in ((100, 1024), (600, 0)):
        state = learned(features, np.arange(6000) % classes, np.full(classes, -1))
        assert 0.9 * most <= len(state.directions.owners) <= most


def test_arrays_without_directions_answer_alike_and_forget_by_shrinking_the_scatter():
    photos, others = flat([8] * 4, seed=0)
    state = flat_state(photos)
    again = Sums.from_arrays(state.parents, state.arrays())
    jax.tree.map(np.testing.assert_array_equal, again, state)
    arrays = {name: state.arrays()[name] for name in ("owners", "counts", "means", "scatter")}
    old = Sums.from_arrays(state.parents, arrays)
    assert old.arrays().keys() == arrays.keys()
    np.testing.assert_array_equal(*(HEAD.logits(x, others[0]) for x in (old, state)))
    share = np.trace(scatter_of(photos[1:])) / np.trace(state.scatter)
    np.testing.assert_allclose(old.without([0]).scatter, share * state.scatter, atol=1e-5)


@pytest.mark.parametrize("shares_photos", [False, True])
def test_a_parents_photos_show_whether_a_child_is_untaught(shares_photos):
    random = np.random.default_rng(0)
    kinds = np.tile(np.arange(5), 25)
    features = 2 + random.normal(size=(5, 64))[kinds] + random.normal(size=(125, 64))
    for taught, bounds in ((2, (0.5, 1)), (5, (0, 0.02))):
        parents = np.array([-1] + [0] * taught + [-1] * (7 - taught))
        rows = np.flatnonzero(kinds[:25] < taught) + (0 if shares_photos else 100)
        state = learned(features[:100], [0] * 100, parents)
        classes = Classes.of(learned(features[rows], 1 + kinds[rows], parents, state))
        assert bounds[0] <= untaught_shares(classes, fit_metric(classes))[0] <= bounds[1]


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

    along_axes = accuracy()
    monkeypatch.setattr(scorer, "reliance_on_axes", lambda classes, _: 0 * classes.counts)
    turned = accuracy()
    monkeypatch.setattr(scorer, "turned_means", lambda _, metric: metric.means)
    assert min(turned, along_axes) > accuracy() + 0.05
