"""What every head in the catalogue must do."""

import dataclasses

import jax
import numpy as np
import pytest
from support import clustered_dataset

from knowe_jax.config.schema import Config
from knowe_jax.heads.head import Lesson
from knowe_jax.methods.catalogue import CATALOGUE, FLOOR, build_method

KEY = jax.random.key(0)
DATA = clustered_dataset()
QUERIES = DATA.test.inputs.rows
PARENTS = np.array([-1] * 3 + list(DATA.taxonomy.parents) + [-1] * 4)
COARSE_LESSON = Lesson.of(
    DATA.train.inputs.rows,
    DATA.taxonomy.coarse_labels(DATA.train.labels),
    PARENTS[:3],
    children=np.full(3, 3),
)


def fine_lesson(name, *classes):
    # Under knn, a class's images that still carry the coarse label outvote five that do not.
    rows, shots = DATA.train.rows_by_class(9), 12 if name == "knn" else 5
    support = DATA.train.take(np.concatenate([rows[c][:shots] for c in classes]))
    parents = np.where(np.isin(np.arange(16), 3 + np.array(classes)), PARENTS, -1)
    return Lesson.of(support.inputs.rows, 3 + support.labels, parents)


@pytest.fixture(scope="module", params=CATALOGUE)
def name(request):
    return request.param


@pytest.fixture(scope="module")
def head(name):
    return build_method(name, Config()).head


@pytest.fixture(scope="module")
def base(head):
    return head.learn(head.init(KEY, 16, 3), COARSE_LESSON, KEY)


@pytest.fixture(scope="module")
def taught(name, head, base):
    return head.learn(head.grow(base, 16), fine_lesson(name, 0, 1, 2), KEY)


def answers(head, state):
    return np.asarray(head.logits(state, QUERIES)).argmax(1)


def test_it_learns_the_coarse_classes(head, base):
    assert np.mean(answers(head, base) == DATA.taxonomy.coarse_labels(DATA.test.labels)) > 0.95


def test_its_base_head_learns_the_same_state(head, base):
    twin = head.base_head()
    jax.tree.map(
        np.testing.assert_array_equal, twin.learn(twin.init(KEY, 16, 3), COARSE_LESSON, KEY), base
    )


def test_growing_changes_no_answer(head, base):
    np.testing.assert_array_equal(answers(head, head.grow(base, 16)), answers(head, base))


def test_it_learns_fine_classes_and_names_no_untaught_one(name, head, taught):
    predicted, own = answers(head, taught), DATA.test.labels < 3
    accuracy = np.mean(predicted[own] == 3 + DATA.test.labels[own])
    assert accuracy == 0 if name == FLOOR else accuracy > 0.9
    assert predicted.max() < 6


def test_padding_has_no_effect(name, head, base, taught):
    lesson = fine_lesson(name, 0, 1, 2)
    assert not lesson.mask.all()
    noisy = dataclasses.replace(
        lesson, features=np.where(lesson.mask[:, None], lesson.features, np.float32(7))
    )
    jax.tree.map(np.testing.assert_array_equal, head.learn(head.grow(base, 16), noisy, KEY), taught)


def test_each_query_is_judged_alone(head, taught):
    np.testing.assert_allclose(
        head.logits(taught, QUERIES[:1]), head.logits(taught, QUERIES)[:1], rtol=1e-4, atol=1e-4
    )


def test_a_forgotten_class_is_never_the_answer(head, taught):
    assert 4 not in answers(head, head.forget(taught, 4))


def test_a_zero_feature_gives_finite_logits(head, taught):
    assert np.isfinite(head.logits(taught, np.zeros((1, 16), np.float32))).all()


def test_it_lowers_for_accelerators_and_asks_them_for_full_precision(name, head, taught):
    if name == "knn":
        pytest.skip("Its search is driven from the host, so it is no one program.")

    def learn_and_answer(queries, lesson):
        return head.logits(
            head.learn(taught, lesson, KEY) if head.is_traceable else taught, queries
        )

    leaves, shape = jax.tree.flatten((QUERIES, fine_lesson(name, 3, 4, 5)))
    flat = jax.jit(lambda *own: learn_and_answer(*jax.tree.unflatten(shape, own)))
    program = jax.export.export(flat, platforms=("cuda", "tpu"))(*leaves).mlir_module()
    products = [line for line in program.splitlines() if "stablehlo.dot_general" in line]
    assert products and not [line for line in products if "HIGHEST" not in line]


@pytest.mark.accelerator
def test_it_answers_on_an_accelerator_as_on_a_cpu(name, head, taught):
    if jax.default_backend() == "cpu":
        pytest.skip("It needs `pytest --accelerator`.")
    with jax.default_device(jax.devices("cpu")[0]):
        state = head.grow(head.learn(head.init(KEY, 16, 3), COARSE_LESSON, KEY), 16)
        state = head.learn(state, fine_lesson(name, 0, 1, 2), KEY)
        expected = jax.nn.softmax(head.logits(state, QUERIES))
    np.testing.assert_allclose(jax.nn.softmax(head.logits(taught, QUERIES)), expected, atol=1e-3)


def test_its_identity_is_its_settings(name, head):
    twin = build_method(name, Config()).head
    assert (twin, hash(twin), repr(twin)) == (head, hash(head), repr(head))
    assert " at 0x" not in repr(head)
