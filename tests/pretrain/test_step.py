import dataclasses
import os
import subprocess
import sys

import jax
import numpy as np
import pytest

from knowe_jax.config.schema import EncoderSettings, PretrainSettings
from knowe_jax.encoders.catalogue import build_network
from knowe_jax.encoders.preprocessing import Preprocessing
from knowe_jax.pretrain import batches
from knowe_jax.pretrain.network import PretrainNetwork
from knowe_jax.pretrain.objectives.catalogue import OBJECTIVES, build_objective
from knowe_jax.pretrain.step import Pretraining, random_groups
from knowe_jax.runtime.devices import data_mesh, replicated

SETTINGS = PretrainSettings(queue_size=6, projection_dim=8, key_momentum=0.9, key_groups=3)
NETWORK = PretrainNetwork(build_network(EncoderSettings("narrow", (16, 16))), 8, classes=2)
RUN = Pretraining(
    NETWORK, build_objective(SETTINGS), Preprocessing(16, 16, (0.5,) * 3, (0.25,) * 3), SETTINGS, 10
)
IMAGES = np.random.default_rng(0).integers(0, 256, (16, 16, 16, 3), np.uint8)
LABELS = (np.arange(16) % 4 == 0).astype(np.int32)


def compare_one_device_with_four():
    assert jax.device_count() == 4
    first = jax.device_get(jax.jit(RUN.init)(0))
    outcomes = []
    for devices in (jax.devices()[:1], jax.devices()):
        mesh = data_mesh(devices)
        source, state = (
            batches.BatchesInMemory(IMAGES, LABELS, 16, 0, mesh),
            jax.device_put(first, replicated(mesh)),
        )
        assert source[0][0].addressable_shards[0].data.shape[0] == 16 // len(devices)
        step = RUN.compiled_step(mesh)
        for number in range(3):
            state, metrics = step(state, *source[number])
        outcomes.append(jax.device_get((state, metrics)))
    assert outcomes[0][1][1] > 0.1  # The contrastive loss is in play.
    jax.tree.map(lambda a, b: np.testing.assert_allclose(a, b, atol=2e-5, rtol=1e-4), *outcomes)


def test_steps_on_four_devices_agree_with_one():
    # The number of devices is fixed when JAX starts.
    environment = os.environ | {"JAX_NUM_CPU_DEVICES": "4"}
    child = subprocess.run(
        [sys.executable, __file__], env=environment, capture_output=True, text=True
    )
    assert child.returncode == 0, child.stderr


@pytest.fixture(scope="module")
def compiled():
    return RUN.compiled_step(data_mesh()), jax.device_get(jax.jit(RUN.init)(0))


def test_a_step_donates_its_state_and_moves_the_key_encoder_by_its_momentum(compiled):
    step, first = compiled
    state, _ = step(first, IMAGES, LABELS)
    before = jax.tree.map(np.array, jax.tree.map(jax.numpy.copy, state))
    after, _ = step(state, IMAGES, LABELS)
    assert all(leaf.is_deleted() for leaf in jax.tree.leaves(state))
    expected = jax.tree.map(
        lambda key, query: 0.9 * key + 0.1 * query, before.key_params, before.params
    )
    jax.tree.map(
        lambda a, b: np.testing.assert_allclose(a, b, atol=1e-6), after.key_params, expected
    )
    assert not np.allclose(before.key_params["hidden"]["kernel"], before.params["hidden"]["kernel"])
    assert after.queue.filled.tolist() == [6, 6]


def test_the_soft_loss_trains_too(compiled):
    step, first = compiled
    soft = dataclasses.replace(RUN, objective=build_objective(PretrainSettings(loss="soft")))
    second = jax.device_get(step(first, IMAGES, LABELS)[0])
    a, b = (
        jax.device_get(f(second, IMAGES, LABELS)) for f in (step, soft.compiled_step(data_mesh()))
    )
    assert a[1][2] == pytest.approx(b[1][2], rel=1e-5) and np.isfinite(b[1]).all()
    assert not np.allclose(a[0].params["hidden"]["kernel"], b[0].params["hidden"]["kernel"])


def test_every_choice_of_loss_has_its_objective():
    (setting,) = (x for x in dataclasses.fields(PretrainSettings) if x.name == "loss")
    assert setting.metadata["choices"] == tuple(OBJECTIVES)


def test_only_keys_depend_on_the_groups(compiled):
    step, first = compiled
    ungrouped = dataclasses.replace(RUN, settings=dataclasses.replace(SETTINGS, key_groups=1))
    a, b = (f(first, IMAGES, LABELS)[0] for f in (step, ungrouped.compiled_step(data_mesh())))
    assert not np.allclose(a.queue.keys, b.queue.keys, atol=1e-3)
    jax.tree.map(
        lambda x, y: np.testing.assert_allclose(x, y, atol=1e-6), a.batch_stats, b.batch_stats
    )


def test_groups_are_random_and_never_a_single_image():
    a, b = (np.asarray(random_groups(jax.random.key(seed), 11, 4)) for seed in (0, 1))
    assert sorted(a.sum(0)) == [2, 3, 3, 3]
    assert (a != b).any()
    assert random_groups(jax.random.key(0), 3, 4).shape == (3, 1)


def test_the_rate_restarts_every_twenty_epochs_after_any_warm_up():
    rates = [float(RUN.learning_rate(10 * epoch)) for epoch in (0, 10, 20, 30)]
    assert rates == pytest.approx([0.03, 0.015, 0.03, 0.015])
    warmed = dataclasses.replace(RUN, settings=dataclasses.replace(SETTINGS, warmup_epochs=1))
    assert float(warmed.learning_rate(0)) == pytest.approx(0.003)


@pytest.mark.parametrize("fits", [True, False])
def test_an_epoch_shows_each_image_once_on_or_off_the_device(fits, monkeypatch):
    monkeypatch.setattr(batches, "fits_on_device", lambda _: fits)
    source = batches.BatchesInMemory(IMAGES, np.arange(16, dtype=np.int32), 4, 0, data_mesh())
    epochs = [np.concatenate([source[4 * epoch + i][1] for i in range(4)]) for epoch in (0, 1, 0)]
    assert sorted(epochs[0]) == sorted(epochs[1]) == list(range(16))
    assert epochs[0].tolist() == epochs[2].tolist() != epochs[1].tolist()
    np.testing.assert_array_equal(source[1][0], IMAGES[epochs[0][4:8]])


def test_a_dataset_smaller_than_a_batch_fills_it():
    source = batches.BatchesInMemory(IMAGES[:3], np.arange(3, dtype=np.int32), 8, 0, data_mesh())
    assert sorted(np.bincount(source[5][1])) == [2, 3, 3]


if __name__ == "__main__":
    compare_one_device_with_four()
