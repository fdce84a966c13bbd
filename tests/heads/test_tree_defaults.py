"""What a user expects of `tree`, on features with a few strong directions, as photos have."""

import numpy as np
import pytest

from knowe_jax import Classifier

DIM, KINDS, EACH = 128, 6, 4
LABELS = [(f"kind {c // EACH}", f"product {c}") for c in range(KINDS * EACH)]


class Shop:
    def __init__(self, seed, variety=1):
        self.random = random = np.random.default_rng(seed)
        kinds = random.normal(size=(KINDS, DIM)).repeat(EACH, 0)
        self.centres = 1 + kinds + 0.45 * random.normal(size=kinds.shape)
        self.views = (
            variety * random.normal(size=(DIM, DIM)) / np.arange(2, DIM + 2)[:, None] ** 0.6
        )

    def photos(self, count, products=range(KINDS * EACH), depth=2):
        rows = np.repeat(products, count)
        features = self.centres[rows] + self.random.normal(size=(len(rows), DIM)) @ self.views
        return features, [LABELS[row][:depth] for row in rows]


def accuracy(model, features, labels):
    return np.mean([x.lineage == y for x, y in zip(model.predict(features), labels, strict=True)])


@pytest.mark.parametrize("are_moved", [False, True])
def test_coarse_first_ends_as_well_as_the_products_alone(are_moved):
    gains = []
    for shop in map(Shop, range(3)):
        (own, kinds), lesson, asked = shop.photos(10, depth=1), shop.photos(5), shop.photos(20)
        if are_moved:
            own, kinds = np.r_[own, lesson[0]], kinds + [x[:1] for x in lesson[1]]
        model = Classifier.new(own, kinds, force=True).teach(*lesson, force=True)
        gains.append(
            accuracy(model, *asked) - accuracy(Classifier.new(*lesson, force=True), *asked)
        )
    assert np.mean(gains) > -0.015


def test_parents_still_answer_for_the_products_that_are_not_taught():
    shop, taught, others = Shop(0, variety=0.7), range(0, 24, 2), range(1, 24, 2)
    model = Classifier.new(*shop.photos(10, depth=1), force=True)
    model = model.teach(*shop.photos(5, taught), force=True)
    assert accuracy(model, *shop.photos(20, taught)) > 0.7
    assert accuracy(model, *shop.photos(20, others, depth=1)) > 0.7


def taught(model, features, name="misc", **options):
    return model.teach(features, [name] * len(features), force=True, **options)


WAYS = {
    "at once": lambda m, x: taught(m, x[:24]),
    "in two lessons": lambda m, x: taught(taught(m, x[:9]), x[9:24]),
    "with some taken back": lambda m, x: taught(m, x[:28]).forget_photos(x[24:28]),
    "merged": lambda m, x: taught(taught(m, x[:12]), x[12:24], "more").move("more", "misc", True),
    "pooled": lambda m, x: taught(m, x[:12]).pooled(Classifier.new(x[12:24], ["misc"] * 12)),
    "replaced": lambda m, x: taught(taught(m, x[:24]), x[24:], add=False),
}


@pytest.mark.parametrize("way", WAYS)
def test_a_mixed_class_that_is_forgotten_leaves_the_other_answers_alone(way, tmp_path):
    shop = Shop(0)
    before, asked = (
        Classifier.new(*shop.photos(5, range(16)), force=True),
        shop.photos(30, range(16))[0],
    )
    mixed = shop.random.permutation(shop.photos(5, range(16, 24))[0])
    WAYS[way](before, mixed + 1.5 * shop.random.normal(size=mixed.shape)).save(tmp_path)
    after = Classifier.load(tmp_path).forget("misc")
    pairs = zip(before.predict(asked), after.predict(asked), strict=True)
    assert (
        np.mean([(x.lineage, x.unfamiliar) != (y.lineage, y.unfamiliar) for x, y in pairs]) < 0.02
    )


@pytest.mark.parametrize("classes", [1, 2])
def test_a_model_of_few_classes_marks_what_is_far_from_them(classes):
    # As with milk and a ship, its own photos have cosines of 0.8, and another shop's of 0.35.
    shop = Shop(0, variety=0.45)
    model = Classifier.new(*shop.photos(8, range(classes)), force=True)
    own, far = shop.photos(100, range(classes))[0], Shop(1, variety=0.45).photos(5)[0]
    assert np.mean([x.unfamiliar for x in model.predict(own)]) < 0.05
    assert np.mean([x.unfamiliar for x in model.predict(far)]) > 0.95


@pytest.mark.parametrize("photos", [1, 5])
def test_in_wide_features_a_photo_far_behind_its_class_is_marked(photos):
    """It lies in the class's direction, so its cosine alone would pass it."""
    random = np.random.default_rng(0)
    common, centres = 4 * random.normal(size=300), random.normal(size=(8, 300))
    labels = np.repeat(np.arange(8), photos)
    rows = common + centres[labels] + 0.5 * random.normal(size=(len(labels), 300))
    model = Classifier.new(rows, labels.astype(str), force=True)
    near = common + centres + 0.5 * random.normal(size=centres.shape)
    assert not any(x.unfamiliar for x in model.predict(near))
    assert all(x.unfamiliar for x in model.predict(near + 3 * centres))
