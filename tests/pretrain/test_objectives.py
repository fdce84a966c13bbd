import collections

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from support import REFERENCE, unit

from knowe_jax.pretrain.objectives import negatives
from knowe_jax.pretrain.objectives.ancor import ancor_loss
from knowe_jax.pretrain.objectives.linear import LinearClassifier
from knowe_jax.pretrain.objectives.objective import QueryOutputs
from knowe_jax.pretrain.objectives.soft import soft_loss
from knowe_jax.pretrain.queue import Queue, SharedQueue, own_class_products

CASE = np.load(REFERENCE / "ancor-loss.npz")


def loss(queries, queue, weights):
    return ancor_loss(
        queries, CASE["k"], queue, CASE["labels"], weights, float(CASE["temperature"])
    )


def queue_of(keys, filled):
    return Queue(jnp.array(keys), jnp.zeros(len(keys), int), jnp.full(len(keys), filled))


@pytest.mark.parametrize("on_cpu", [True, False])
@pytest.mark.parametrize("kind", ["angular", "plain"])
def test_loss_and_gradient_match_the_official_code(kind, on_cpu, monkeypatch):
    monkeypatch.setattr(negatives, "on_cpu", lambda: on_cpu)
    weights = CASE["class_weights"] if kind == "angular" else None
    value, gradient = jax.jit(jax.value_and_grad(loss))(
        CASE["q"], queue_of(CASE["queue"], 24), weights
    )
    np.testing.assert_allclose(value, CASE[f"loss_{kind}"], atol=1e-5, rtol=0)
    np.testing.assert_allclose(gradient, CASE[f"grad_q_{kind}"], atol=1e-5, rtol=0)


@pytest.mark.parametrize("seed", range(3))
def test_negatives_in_blocks_match_numpy_for_any_fill_and_class_size(seed, monkeypatch):
    monkeypatch.setattr(negatives, "_KEYS_AT_ONCE", 8)
    random = np.random.default_rng(seed)
    keys, centres = 3 * random.normal(size=(4, 21, 5)), unit(random.normal(size=(4, 5)))
    queries, labels = 4 * random.normal(size=(50, 5)), random.choice(4, 50, p=[0.7, 0.2, 0, 0.1])
    filled = random.permutation([1, 8, 17, 21])
    queue = Queue(jnp.array(keys), jnp.zeros(4, int), jnp.array(filled))
    values, back = jax.vjp(lambda q: negatives.in_blocks(q, queue, labels, centres), queries)
    (slopes,) = back(jnp.ones(50))
    for query, label, value, slope in zip(queries, labels, values, slopes, strict=True):
        own = unit(unit(keys[label, : filled[label]]) - centres[label])
        odds = np.exp(own @ query)
        np.testing.assert_allclose(value, np.log(odds.sum()), atol=1e-4)
        np.testing.assert_allclose(slope, odds @ own / odds.sum(), atol=1e-4)


def test_no_gradient_reaches_the_class_weights():
    gradient = jax.jit(jax.grad(loss, 2))(
        CASE["q"], queue_of(CASE["queue"], 24), CASE["class_weights"]
    )
    assert not gradient.any()


def test_unfilled_slots_are_not_negatives():
    partly, short = queue_of(CASE["queue"], 5), queue_of(CASE["queue"][:, :5], 5)
    values = [jax.jit(loss)(CASE["q"], queue, CASE["class_weights"]) for queue in (partly, short)]
    np.testing.assert_allclose(*values, rtol=1e-6)


def test_an_empty_queue_gives_no_loss_and_a_finite_gradient():
    value, gradient = jax.jit(jax.value_and_grad(loss))(
        CASE["q"], Queue.empty(4, 8, 16), CASE["class_weights"]
    )
    assert value == 0
    assert np.isfinite(gradient).all()


@pytest.mark.parametrize(("slots", "batch"), [(7, 5), (3, 16), (1, 4), (200, 3)])
def test_the_queue_holds_the_newest_keys_of_each_class(slots, batch):
    random, push = np.random.default_rng(slots), jax.jit(Queue.push)
    queue, expected = Queue.empty(3, slots, 1), [collections.deque(maxlen=slots) for _ in range(3)]
    for step in range(12):
        labels = random.choice(3, batch, p=[0.7, 0.25, 0.05])
        keys = 1.0 + step * batch + np.arange(batch)
        queue = push(queue, keys[:, None], labels)
        for key, label in zip(keys, labels, strict=True):
            expected[label].append(key)
        filled = np.asarray(queue.is_filled(np.arange(3)))
        for label in range(3):
            assert sorted(np.asarray(queue.keys)[label, filled[label], 0]) == list(expected[label])


@pytest.mark.parametrize("classes", [2, 30])
def test_each_query_meets_only_the_keys_of_its_class(classes):
    random = np.random.default_rng(0)
    vectors, keys = random.normal(size=(16, 4)), random.normal(size=(classes, 5, 4))
    labels = random.integers(classes, size=16)
    expected = [keys[label] @ vector for vector, label in zip(vectors, labels, strict=True)]
    np.testing.assert_allclose(
        jax.jit(own_class_products)(vectors, keys, labels), expected, atol=1e-5
    )


@pytest.mark.parametrize("filled", [0, 5, 24])
def test_the_soft_loss_matches_explicit_targets(filled):
    queued, losses = unit(CASE["queue"].astype(float))[:, :filled], []
    for query, key, label in zip(unit(CASE["q"]), unit(CASE["k"]), CASE["labels"], strict=True):
        shares = np.zeros((4, filled))
        shares[label] = np.exp(queued[label] @ key / 0.05)
        soft = np.r_[1, shares.ravel() / shares.max(initial=1e-30)]
        targets = 0.7 * soft / soft.sum() + 0.3 * np.eye(len(soft))[0]
        odds = np.exp(np.r_[query @ key, (queued @ query).ravel()] / 0.1)
        losses.append(-targets @ np.log(odds / odds.sum()))
    queue = queue_of(CASE["queue"], filled)
    value = jax.jit(soft_loss)(CASE["q"], CASE["k"], queue, CASE["labels"], 0.1, 0.05, 0.7)
    np.testing.assert_allclose(value, np.mean(losses), atol=1e-5)


@pytest.mark.parametrize("slots", [3, 7, 40])
def test_a_shared_queue_keeps_the_newest_keys_of_any_class(slots):
    random = np.random.default_rng(slots)
    keys, labels = random.normal(size=(4, 5, 2)).astype(np.float32), random.integers(3, size=(4, 5))
    queue = SharedQueue.empty(slots, 2)
    for batch in zip(keys, labels, strict=True):
        queue = jax.jit(SharedQueue.push)(queue, *batch)
    kept = [
        (*key, label)
        for key, label in zip(*jax.device_get(queue.flat()), strict=True)
        if label >= 0
    ]
    assert sorted(kept) == sorted(map(tuple, np.c_[keys.reshape(-1, 2), labels.ravel()][-slots:]))


def test_the_linear_loss_shares_its_smoothing_among_all_classes():
    chances = np.array([[0.5, 0.3, 0.2]])
    found = LinearClassifier(0.3).coarse(QueryOutputs(None, np.log(chances), None), np.eye(3)[[1]])
    assert found == pytest.approx(-np.log(chances[0]) @ [0.1, 0.8, 0.1])
