import numpy as np
import pytest

from knowe_jax import Classifier

RANDOM = np.random.default_rng(0)
CENTRES = 2 * RANDOM.normal(size=(3, 64))[np.arange(9) // 3] + RANDOM.normal(size=(9, 64))


def shots(kinds, seed=1):
    return CENTRES[kinds] + 0.6 * np.random.default_rng(seed).normal(size=(len(kinds), 64))


@pytest.fixture
def warnings(caplog):
    """Teaches a model that knows kinds 0 and 1 under A, and 3 and 4 under B."""
    kinds = np.repeat([0, 1, 3, 4], 6)
    model = Classifier.new(shots(kinds, 0), [("AB"[k // 3], str(k)) for k in kinds])

    def teach(features, labels, **options):
        model.teach(features, labels, **options)
        return caplog.messages

    return teach


def test_a_sound_lesson_gets_none(warnings):
    assert not warnings(shots([2] * 5 + [6] * 5 + [5]), ["A/2"] * 5 + ["C"] * 5 + ["B/5"])


def test_copies_are_named(warnings):
    (message,) = warnings(shots([2] * 3)[[0, 1, 2, 1]], ["A/2"] * 4)
    assert "A/2 has copies" in message and "image 3 of image 1" in message


def test_one_photo_in_two_classes_is_named_unless_one_holds_the_other(warnings):
    features = shots([2, 2, 5, 5])[[0, 1, 2, 3, 0, 1]]
    clashes = [x for x in warnings(features, [*["A/2"] * 2, *["B/5"] * 3, "A"]) if "one photo" in x]
    assert clashes == [
        "image 0 and image 4 are one photo, as A/2 and as B/5. Both are learned. If one is wrong, "
        "delete it and teach again."
    ]


def test_a_photo_unlike_its_class_is_named(warnings):
    assert warnings(shots([2, 2, 7, 2, 2]), ["A/2"] * 5) == ["image 2 is unlike the rest of A/2."]


def test_a_known_class_under_a_new_name_is_mostly_named(caplog):
    for seed in range(20):
        model = Classifier.new(shots([0] * 5 + [1] * 5, [seed, 0]), ["0"] * 5 + ["1"] * 5)
        model.teach(shots([1] * 5, [seed, 1]), ["again"] * 5)
    assert len(caplog.messages) >= 14
    assert all("again (image 0) looks like 1" in message for message in caplog.messages)


def test_a_class_in_the_wrong_branch_is_named(warnings):
    (message,) = warnings(shots([5] * 5), ["A/5"] * 5)
    assert "A/5 (image 0) is more like B/" in message


def test_a_whole_folder_added_to_the_wrong_class_is_named(warnings):
    assert not warnings(shots([0] * 5), ["A/0"] * 5, add=True)
    assert (
        "and 2 more are unlike the rest of A/0"
        in warnings(shots([3] * 5), ["A/0"] * 5, add=True)[0]
    )
