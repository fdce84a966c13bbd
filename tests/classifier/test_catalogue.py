"""A model whose tree of classes grows and is rearranged."""

import io

import numpy as np
import pytest
from sklearn.linear_model import LogisticRegression
from support import write_photos

from knowe_jax import Classifier, InputError, UnreadablePhoto

PATHS = [
    "Fruit/Apple/Gala",
    "Fruit/Apple/Fuji",
    "Fruit/Pear/Anjou",
    "Fruit/Pear/Plain",
    "Fruit/Banana",
    "Dairy/Milk/Plain",
    "Dairy/Milk/Oat",
    "Bread",
]


def centre(path):
    """Each name on the path adds a direction of its own."""
    names = path.split("/")
    seeds = (list("/".join(names[: i + 1]).encode()) for i in range(len(names)))
    return sum(np.random.default_rng(seed).normal(size=48) for seed in seeds)


def photos(paths=PATHS, count=5, seed=0, noise=0.6):
    labels = [path for path in paths for _ in range(count)]
    noises = noise * np.random.default_rng(seed).normal(size=(len(labels), 48))
    return np.array([centre(path) for path in labels]) + noises, labels


QUERIES = photos(count=2, seed=9, noise=1.5)[0]


def chances(model, **options):
    answers = model.predict(QUERIES, top=99, **options)
    return [{guess.lineage: guess.confidence for guess in x.top} for x in answers]


def assert_alike(model, other):
    assert model.photo_counts == other.photo_counts
    for ours, theirs in zip(chances(model), chances(other), strict=True):
        assert ours == pytest.approx(theirs, abs=1e-3)


def paths_of(model):
    return {
        "/".join(x.replace("/", "//") for x in lineage)
        for lineage, count in model.photo_counts.items()
        if count
    }


@pytest.fixture(scope="module")
def shop():
    return Classifier.new(*photos())


def test_it_learns_every_level_of_a_ragged_tree(shop):
    features, labels = photos(seed=1)
    answers = shop.predict(features)
    assert ["/".join(x.lineage) for x in answers] == labels
    assert [(x.coarse, x.fine, x.label) for x in (answers[0], answers[-1])] == [
        ("Fruit", "Gala", "Gala"),
        ("Bread", None, "Bread"),
    ]
    assert shop.classes == {"Bread": (), "Dairy": ("Milk",), "Fruit": ("Apple", "Banana", "Pear")}
    assert shop.photo_counts["Fruit", "Apple"] == 0 and shop.photo_counts[("Bread",)] == 5


@pytest.mark.parametrize("count", [1, 3, 8])
def test_it_keeps_up_with_logistic_regression(count):
    (features, labels), test = photos(count=count, noise=2), photos(count=60, seed=1, noise=2)
    theirs = 100 * LogisticRegression().fit(features, labels).score(*test)
    assert Classifier.new(features, labels).evaluate(*test).total > theirs - 3


@pytest.mark.parametrize("seed", range(5))
def test_any_order_of_lessons_with_added_photos_agrees_with_teaching_at_once(shop, seed):
    random, (features, labels) = np.random.default_rng(seed), photos()
    first, *rest = np.array_split(random.permutation(len(labels)), random.integers(2, 7))
    model = Classifier.new(features[first], [labels[i] for i in first])
    for rows in rest:
        model = model.teach(features[rows], [labels[i] for i in rows], add=True)
    assert_alike(model, shop)


@pytest.mark.parametrize("seed", range(5))
def test_moving_and_merging_agree_with_teaching_at_once(shop, seed):
    random, (features, labels) = np.random.default_rng(seed), photos()
    # Each class starts as up to two, under any of three wrong parents or none.
    piles = [2 * PATHS.index(label) + random.integers(2) for label in labels]
    wrong = {pile: ("", "x/", "x/y/", "z/")[random.integers(4)] + str(pile) for pile in piles}
    model = Classifier.new(features, [wrong[pile] for pile in piles])
    for pile in random.permutation(list(wrong)):
        model = model.move(str(pile), "/" + PATHS[pile // 2], merge=True)
    assert_alike(model, shop)


def test_parents_photos_may_come_before_or_after_their_children():
    (features, labels), lesson = photos(count=12, seed=3), photos(PATHS[:3])
    tops = [label.split("/")[0] for label in labels]
    before = Classifier.fit(features, tops).teach(*lesson)
    assert_alike(before, Classifier.new(*lesson).teach(features, tops))


def test_an_untaught_kind_gets_its_parent_unless_all_is_said_to_be_taught():
    kinds = [f"{parent}/{number}" for parent in "AB" for number in range(4)]
    features, labels = photos(kinds, 20)
    model = Classifier.fit(features, [x[0] for x in labels]).teach(*photos(kinds[:2], seed=1))
    queries = photos(kinds[1:5], 1, seed=2)[0]
    assert [x.label for x in model.predict(queries)] == ["1", "A", "A", "B"]
    assert [len(x.lineage) for x in model.predict(queries, complete=True)] == [2, 2, 2, 1]
    assert model.evaluate(*photos(kinds, seed=2)).total == 100
    assert model.evaluate(*photos(kinds, seed=2), complete=True).total == 75


@pytest.mark.parametrize(
    ("old", "new", "merge", "gone", "come"),
    [
        ("Gala", "Royal", False, [0], ["Fruit/Apple/Royal"]),
        ("Pear/Plain", "Comice", False, [3], ["Fruit/Pear/Comice"]),
        ("Gala", "gala", False, [0], ["Fruit/Apple/gala"]),
        ("Gala", "Pear", False, [0], ["Fruit/Pear/Gala"]),
        ("Gala", "Pear/Red", False, [0], ["Fruit/Pear/Red"]),
        ("Gala", "Fuji", True, [0], []),
        ("Gala", "Fuji/", False, [0], ["Fruit/Apple/Fuji/Gala"]),
        ("Gala", "Apple", True, [0], ["Fruit/Apple"]),
        ("Anjou", "Plain", True, [2], []),
        ("Banana", "/", False, [4], ["Banana"]),
        ("Fruit/Banana", "Banana", False, [4], ["Banana"]),
        ("Bread", "Food/Baked/", False, [7], ["Food/Baked/Bread"]),
        ("Milk", "Drinks/Milk", False, [5, 6], ["Drinks/Milk/Plain", "Drinks/Milk/Oat"]),
        ("Pear", "Milk", True, [2, 3], ["Dairy/Milk/Anjou"]),
        (("Bread",), ("a/b",), False, [7], ["a//b"]),
    ],
)
def test_move_works_as_mv_does_and_is_undone_exactly(shop, old, new, merge, gone, come):
    moved = shop.move(old, new, merge)
    assert paths_of(moved) == set(PATHS) - {PATHS[i] for i in gone} | set(come)
    assert sum(moved.photo_counts.values()) == 40
    assert moved.undo().predict(QUERIES) == shop.predict(QUERIES)
    assert all(moved.forget(path).history[-1].classes == (path,) for path in come)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda m: m.move("Gala", "Fuji"), "Add --merge .* or give Fruit/Apple/Fuji/"),
        (lambda m: m.move("Pear/Plain", "Milk"), "Dairy/Milk/Plain exists. Add --merge"),
        (lambda m: m.move("Fruit", "Apple"), "inside itself"),
        (lambda m: m.move("Gala", "Apple"), "there already"),
        (lambda m: m.move("Bread", "Friut/"), "'Friut' is nearly 'Fruit'"),
        (lambda m: m.move("Gala", "fuji"), "nearly 'Fruit/Apple/Fuji'"),
        (lambda m: m.move("Gala", ""), "is empty"),
        (lambda m: m.move("Gaal", "x"), "Did you mean 'Gala'"),
        (lambda m: m.forget("Plain"), "could be Dairy/Milk/Plain, Fruit/Pear/Plain"),
        (lambda m: m.forget("Fruit").forget("Dairy").forget("Bread"), "all that the model knows"),
        (lambda m: m.teach(QUERIES[:1], ["fruit/Kiwi"]), "'fruit' is nearly 'Fruit'.*--force"),
        (lambda m: m.teach(QUERIES[:1], ["Kiwi"], under="Aple"), "nearly 'Fruit/Apple'"),
        (lambda m: m.teach(QUERIES[:1], under="/"), "has no class"),
        (lambda m: m.teach(QUERIES[:1], ["x/" * 33]), "33 levels"),
        (lambda m: m.new(QUERIES[:2], ["Oat milk", "oat-milk"]), "--force"),
        (lambda m: m.predict(QUERIES, within="Meat"), "Unknown class 'Meat'"),
        (lambda m: m.evaluate(QUERIES[:2], ["Bread", "Diary"]), "Did you mean 'Dairy'"),
    ],
)
def test_bad_input_is_explained(shop, call, message):
    with pytest.raises(InputError, match=message):
        call(shop)


def test_a_lesson_finds_its_place_by_an_ending_or_under(shop):
    def added(*labels, **options):
        return paths_of(shop.teach(QUERIES[:1], *labels, **options)) - set(PATHS)

    assert added(["Apple/Cox"]) == added([("Apple", "Cox")]) == {"Fruit/Apple/Cox"}
    assert added(["Cox"], under="Apple") == added(under="Apple/Cox") == {"Fruit/Apple/Cox"}
    assert added(["Apple/Cox"], under="/") == added(["/Apple/Cox"]) == {"Apple/Cox"}
    assert not added([("Fruit", "Fuji")]) and added(["/Fruit/Fuji"]) == {"Fruit/Fuji"}
    assert added(["Meat/Ham"]) == {"Meat/Ham"}
    assert added(["Milk"]) == {"Dairy/Milk"}
    assert added(["fruit"], force=True) == {"fruit"}


def test_forgetting_takes_a_branch_and_frees_its_columns(shop):
    model = shop.forget("Milk")
    assert "Dairy" not in model.classes
    assert not any(x.coarse == "Dairy" for x in model.predict(QUERIES))
    again = model.teach(*photos(PATHS[5:7]))
    assert again.evaluate(*photos(seed=1)).total == 100


def test_within_keeps_answers_in_one_branch(shop):
    for found in chances(shop, within="Pear"):
        assert all(lineage[:2] == ("Fruit", "Pear") for lineage in found)
        assert sum(found.values()) == pytest.approx(1)


def test_what_is_like_nothing_known_is_unfamiliar(shop):
    known, strange = (shop.predict(photos(x, seed=1)[0]) for x in (PATHS, ["Tools/Saw", "Hats"]))
    assert not any(x.unfamiliar for x in known) and all(x.unfamiliar for x in strange)
    assert max(x.familiarity for x in strange) < 0 < min(x.familiarity for x in known)
    assert strange[0].label == strange[0].lineage[-1] and strange[0].confidence > 0


def test_evaluation_asks_for_the_deepest_known_class_and_leaves_out_unknown_tops(shop, caplog):
    features = photos(["Fruit/Apple/Gala"], 5, seed=1)[0]
    result = shop.evaluate(features, ["Gala", "Apple", "Apple/Cox", "Gala/Small", "Meat"])
    assert (result.total, result.parent, result.fine_photos) == (75, 100, 4)
    assert (result.confused[0].truth, result.confused[0].count) == ("Fruit/Apple", 1)
    assert "Leaving out the photos of Meat" in caplog.text


def test_bytes_and_open_files_are_photos(tmp_path, tiny_encoder):
    model = Classifier.new(write_photos(tmp_path), encoder=tiny_encoder)
    path = tmp_path / "milk/oat/0.png"
    content, written = path.read_bytes(), io.BytesIO()
    written.write(content)
    with path.open("rb") as file, path.open(encoding="utf-8") as text:
        for given in (content, bytearray(content), file, written, [file]):
            assert model.predict(given)[0].top == model.predict(path)[0].top
        with pytest.raises(InputError, match="'rb'"):
            model.predict(text)
    with pytest.raises(UnreadablePhoto, match="image 1"):
        model.predict([content, b"no picture"])
