import dataclasses
import functools

import jax
import numpy as np
import pytest
from support import unit

from knowe_jax import Classifier, InputError
from knowe_jax.config.schema import ParentFirstSettings
from knowe_jax.heads.head import Lesson
from knowe_jax.heads.parent_first import parents, untaught
from knowe_jax.heads.parent_first.children import Gate, no_children
from knowe_jax.heads.parent_first.head import ParentFirst
from knowe_jax.metrics import calibration_error
from knowe_jax.numerics import key_for

fit = functools.partial(Classifier.fit, head="parent-first")


class World:
    """Gaussian children around Gaussian parents. `sizes` says how many children each parent has."""

    def __init__(self, sizes, dim=64, noise=0.8, seed=0):
        self.random, self.noise = np.random.default_rng(seed), noise
        self.centres = {}
        for parent, size in enumerate(sizes):
            centre = 1.5 * self.random.normal(size=dim)
            for child in range(size):
                self.centres[f"p{parent}", f"c{child}"] = centre + self.random.normal(size=dim)

    def draw(self, count, classes=None):
        labels = [
            label for label in (self.centres if classes is None else classes) for _ in range(count)
        ]
        centres = np.array([self.centres[label] for label in labels])
        return centres + self.noise * self.random.normal(size=centres.shape), labels

    def family(self, parent):
        return [label for label in self.centres if label[0] == parent]


@pytest.mark.parametrize("shots", [1, 5])
def test_a_taught_child_does_not_capture_its_siblings(shots):
    world = World([5, 5, 5])
    model = fit(*world.draw(20)).teach(*world.draw(shots, [("p0", "c0")]))
    result = model.evaluate(*world.draw(20, world.family("p0")))
    assert min(result.fine, result.coarse) > 85


@pytest.mark.parametrize("seed", range(4))
def test_uneven_shots_and_an_only_child(seed):
    world = World([1, 4, 4], seed=seed)
    model = fit(*world.draw(20))
    for shots, label in zip((5, 1, 30, 2, 8, 1, 3, 5, 15), world.centres, strict=True):
        model = model.teach(*world.draw(shots, [label]))
    for label in world.centres:
        assert model.evaluate(*world.draw(20, [label])).fine >= 85, label


def test_a_parent_with_hundreds_of_children():
    world = World([300, 3])
    model, family = fit(*world.draw(4)), world.family("p0")
    some = model.teach(*world.draw(5, family[:30])).evaluate(*world.draw(2, family))
    assert min(some.fine, some.coarse) > 85
    assert model.teach(*world.draw(5, family)).evaluate(*world.draw(2, family)).fine > 95


def test_a_parent_with_three_photos_and_fewer_photos_than_dimensions():
    world = World([3, 3, 3], dim=256)
    few, many = (
        world.draw(1, world.family("p0")),
        world.draw(20, world.family("p1") + world.family("p2")),
    )
    model = fit(np.vstack([few[0], many[0]]), few[1] + many[1])
    assert model.evaluate(*world.draw(10)).coarse > 95
    result = model.teach(*world.draw(5, [("p0", "c0")])).evaluate(
        *world.draw(20, world.family("p0"))
    )
    assert min(result.fine, result.coarse) > 85


@pytest.mark.parametrize("looks_like", ["p0", "p1"])
def test_a_child_that_fit_never_saw_even_if_it_looks_like_another_parents(looks_like):
    world = World([4, 4, 4])
    model, known = fit(*world.draw(20)), world.draw(10)
    family_centre = np.mean([world.centres[label] for label in world.family(looks_like)], axis=0)
    world.centres["p0", "new"] = family_centre + world.random.normal(size=64)
    model = model.teach(*world.draw(5, [("p0", "new")]))
    assert model.evaluate(*world.draw(20, [("p0", "new")])).fine > 85
    assert model.evaluate(*known).coarse > 90


def test_caution_trades_fine_guesses_for_the_parent():
    world = World([5, 5, 5], noise=2.5)
    taught = [label for label in world.centres if label[1] < "c2"]
    model, queries = fit(*world.draw(30)).teach(*world.draw(5, taught)), world.draw(30)
    bold, usual, wary = (model.evaluate(*queries, caution=x) for x in (-2, 0, 2))
    assert bold.fine > usual.fine > wary.fine and bold.coarse < usual.coarse < wary.coarse
    with pytest.raises(InputError, match="has no caution"):
        fit(*queries, head="knowe").predict(queries[0], caution=1)


def test_confidence_is_calibrated_where_the_task_is_hard():
    world = World([5] * 8, noise=3.5)
    model, outcomes, taught = fit(*world.draw(40)), [], set()
    for child in range(5):
        taught |= (new := {label for label in world.centres if label[1] == f"c{child}"})
        model, (features, labels) = model.teach(*world.draw(5, sorted(new))), world.draw(15)
        answers = model.predict(features)
        right = [
            (x.coarse, x.fine) == (y if y in taught else (y[0], None))
            for x, y in zip(answers, labels, strict=True)
        ]
        outcomes.append((np.array([x.confidence for x in answers]), np.array(right)))
    assert 0.3 < np.mean([right for _, right in outcomes]) < 0.8
    assert calibration_error(outcomes) < 0.1


def test_lessons_commute_and_forgetting_is_exact():
    world = World([3, 3])
    model, queries = fit(*world.draw(10)), world.draw(3)[0]
    a, b = world.draw(5, [("p0", "c0")]), world.draw(5, [("p0", "c1")])

    def confidences(model):
        return [
            {(x.coarse, x.fine): x.confidence for x in answer.top}
            for answer in model.predict(queries, top=9)
        ]

    assert confidences(model.teach(*a).teach(*b).forget("c1")) == confidences(model.teach(*a))
    for one, other in zip(
        confidences(model.teach(*a).teach(*b)), confidences(model.teach(*b).teach(*a)), strict=True
    ):
        assert one == pytest.approx(other, abs=1e-5)


def test_only_the_closed_head_is_told_and_it_stops_naming_a_complete_parent():
    world = World([2, 3])
    features, labels = world.draw(10)
    coarse_only = [label[0] for label in labels]
    assert fit(features, labels).predict(features) == fit(features, coarse_only).predict(features)
    with pytest.raises(InputError, match="how many children"):
        fit(features, coarse_only, head="parent-first-closed")
    lesson = world.draw(1, world.family("p0"))
    for total, is_named in ((2, False), (3, True)):
        model = fit(
            features, coarse_only, head="parent-first-closed", children={"p0": total, "p1": 3}
        )
        top = model.teach(*lesson).predict(features[:20].mean(0), top=9)[0].top
        assert any(guess.label == "p0" and guess.confidence > 1e-6 for guess in top) == is_named


def test_probabilities_match_the_documented_equations_in_numpy():
    world = World([4, 4], dim=12, noise=2.0)
    head, key = ParentFirst(ParentFirstSettings(feedback=False), closed=True), key_for(0)
    base, support, queries = (
        world.draw(20)[0],
        world.draw(3, world.family("p0")[:2])[0],
        world.draw(2)[0],
    )
    columns = np.array([-1, -1, 0, 0])
    state = head.learn(
        head.init(key, 12, 2),
        Lesson.of(base, np.repeat([0, 1], 80), columns[:2], children=np.array([4, 4])),
        key,
    )
    state = head.learn(head.grow(state, 4), Lesson.of(support, np.repeat([2, 3], 3), columns), key)

    whitened = unit(base[:80]) @ state.whitening
    raw = unit(whitened - whitened.mean(0))
    own, shots, asked = (
        unit(unit(x) @ state.whitening - whitened.mean(0)) - raw.mean(0)
        for x in (base[:80], support, queries)
    )
    shots, covariance, gate = np.reshape(shots, (2, 3, 12)), own.T @ own / 80, Gate()
    means = unit(shots.mean(1))
    pull, usual = means @ covariance, np.sqrt(np.sum(np.linalg.eigvalsh(covariance) ** 3))
    directions = unit(
        means + 4 / 3**0.5 * pull / np.maximum(np.linalg.norm(pull, axis=1, keepdims=True), usual)
    )
    measured = np.array([(s @ s.T)[np.triu_indices(3, 1)].mean() for s in shots])
    coherence = (2 * measured + gate.trust * (measured.sum() + gate.coherence) / 3) / (
        2 + gate.trust
    )
    reach = coherence / np.sqrt(coherence + (1 - coherence) / 3)
    odds = np.exp(gate.slope * reach**gate.growth * (asked @ directions.T - gate.threshold * reach))
    within = np.c_[np.full(len(odds), 2), odds] / (2 + odds.sum(1, keepdims=True))
    parent = np.exp(np.asarray(state.classifier.logits(unit(queries) @ state.whitening), float))
    expected = within * (parent / parent.sum(1, keepdims=True))[:, :1]
    np.testing.assert_allclose(
        np.exp(head.logits(state, queries))[:, [0, 2, 3]], expected, atol=1e-4
    )


def test_the_parent_classifier_separates_what_no_line_can_and_stores_no_single_image():
    random, corners = np.random.default_rng(0), np.r_[np.eye(8)[:2], -np.eye(8)[:2]]
    points = (np.tile(corners, (30, 1)) + 0.2 * random.normal(size=(120, 8))).astype(np.float32)
    labels = np.arange(120) % 2
    kernel, linear = (
        parents.fit_classifier(points, labels, 2, subclusters) for subclusters in (48, 0)
    )
    assert np.mean(kernel.logits(points).argmax(1) == labels) > 0.97
    assert np.mean(linear.logits(points).argmax(1) == labels) < 0.8
    assert (kernel.centroids @ unit(points - kernel.centre).T).max() < 0.999


def test_children_that_surround_their_parent_suggest_that_none_are_left():
    def chance(directions):
        children = dataclasses.replace(
            no_children(4, 4),
            shots=np.full(4, 5.0),
            direction=directions,
            coherence=np.full(4, 0.5),
        )
        return float(untaught.estimated(children, 1, Gate()).chance[0])

    assert chance(unit(np.eye(4) - 0.25)) < 0.5 < 0.9 < chance(unit(np.eye(4) + 0.1))


@pytest.mark.parametrize("photos", [1, 3, 5])
def test_an_only_child_taught_from_the_very_photos_of_fit(photos):
    world = World([1, 4])
    examples = world.draw(photos)
    model = fit(*examples).teach(*examples)
    assert model.evaluate(*world.draw(20, world.family("p0"))).fine > 90


def winding(random, count):
    """Two children that are half circles around each other."""
    angles, kinds = random.uniform(0, np.pi, count), np.arange(count) % 2
    signs = 1 - 2 * kinds[:, None]
    points = signs * np.c_[np.cos(angles) - 0.5, np.sin(angles) - 0.25]
    rows = np.c_[points, np.full(count, 4.0), np.zeros((count, 9))]
    return (rows + 0.1 * random.normal(size=rows.shape)).astype(np.float32), kinds


def taught_with(neighbourhoods, base, support, kinds):
    head = ParentFirst(ParentFirstSettings(neighbourhoods=neighbourhoods), closed=True)
    columns, key = np.array([-1, 0, 0]), key_for(0)
    first = Lesson.of(base, np.zeros(len(base), int), columns[:1], children=np.array([2]))
    state = head.grow(head.learn(head.init(key, base.shape[1], 1), first, key), 3)
    return head, head.learn(state, Lesson.of(support, 1 + kinds, columns), key)


def test_neighbourhoods_match_the_documented_equations_in_numpy():
    random = np.random.default_rng(0)
    (base, _), (support, kinds), (queries, _) = (winding(random, n) for n in (300, 10, 40))
    _, state = taught_with(30, base, support, kinds)
    centroids = np.asarray(state.neighbourhoods.centroids[0], float)
    centroids, families = centroids[centroids.any(1)], jax.device_get(state.families)

    def offsets(rows):
        return unit(unit(rows) @ state.whitening - families.means[0]) - families.mean_offsets[0]

    def shares(rows):
        axes = families.axes[0, : base.shape[1]]
        cosines = unit(offsets(rows) @ unit(axes).T) @ centroids[:, : len(axes)].T
        bar = cosines.mean(1, keepdims=True) + 1.4 * cosines.std(1, keepdims=True)
        near = np.maximum(cosines - bar, 0) + 1e-9
        return near / near.sum(1, keepdims=True)

    usual = shares(base).mean(0)
    values, vectors = np.linalg.eigh(np.cov(shares(base).T / np.sqrt(usual)[:, None], bias=True))
    shots, asked = (
        unit((shares(x) - usual) / np.sqrt(usual) @ (vectors * values)[:, -16:])
        for x in (support, queries)
    )
    places = unit(np.array([shots[kinds == kind].mean(0) for kind in (0, 1)]))
    along, weight = offsets(queries) @ np.asarray(state.children.direction[1:]).T, 300 / 1300
    expected = (1 - weight) * along + weight * 0.4 * asked @ places.T
    np.testing.assert_allclose(state.projections(state.see(queries))[:, 1:], expected, atol=2e-3)


@pytest.mark.parametrize(("images", "is_used"), [(99, False), (100, True)])
def test_a_parent_of_few_images_has_no_neighbourhoods(images, is_used):
    random = np.random.default_rng(0)
    (base, _), lesson, (queries, _) = (winding(random, n) for n in (images, 10, 40))
    plain, near = (
        head.logits(state, queries)
        for head, state in (taught_with(clusters, base, *lesson) for clusters in (0, 64))
    )
    assert np.allclose(plain, near, atol=1e-3) != is_used


def test_forgetting_clears_a_childs_place_too():
    random = np.random.default_rng(0)
    (base, _), (support, kinds) = (winding(random, n) for n in (200, 10))
    head, both = taught_with(16, base, support, kinds)
    _, one = taught_with(16, base, support[kinds == 0], kinds[kinds == 0])
    assert np.asarray(both.children.place[2]).any()
    np.testing.assert_allclose(head.forget(both, 2).children.place, one.children.place, atol=1e-6)


def test_neighbourhoods_lower_for_accelerators_at_full_precision():
    random = np.random.default_rng(0)
    (base, _), lesson = (winding(random, n) for n in (200, 10))
    head, state = taught_with(16, base, *lesson)
    answer = jax.jit(lambda queries: head.logits(state, queries))
    program = jax.export.export(answer, platforms=("cuda", "tpu"))(base).mlir_module()
    products = [line for line in program.splitlines() if "stablehlo.dot_general" in line]
    assert products and all("HIGHEST" in line for line in products)
