import dataclasses
import os
import re
import subprocess
import sys

import jax
import numpy as np
import pytest

from knowe_jax import load_config
from knowe_jax.config.schema import EncoderSettings, PretrainSettings
from knowe_jax.encoders.catalogue import build_network
from knowe_jax.encoders.preprocessing import Preprocessing
from knowe_jax.pretrain import batches
from knowe_jax.pretrain.network import PretrainNetwork
from knowe_jax.pretrain.objectives.catalogue import OBJECTIVES, build_objective
from knowe_jax.pretrain.objectives.objective import Objective
from knowe_jax.pretrain.optimiser import build_optimiser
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
        if len(devices) == 1:
            step = RUN.compiled_step(mesh)
            for number in range(3):
                state, metrics = step(state, *source[number])
        else:
            with batches.BatchesOnDevice(source, 3).between(0, 3) as (call,):
                program = RUN.compiled_steps(mesh).lower(state, *call.arguments).compile()
            # Each device picks only its own rows. JAX 0.12 gives them an axis of size 1.
            assert re.search(r"u8\[4,(1,)?16,16,3\]", program.as_text())
            state, metrics = program(state, *call.arguments)
            metrics = metrics[2]
        outcomes.append(jax.device_get((state, metrics)))
    assert outcomes[0][1][1] > 0.1  # The contrastive loss is in play.
    jax.tree.map(lambda a, b: np.testing.assert_allclose(a, b, atol=2e-5, rtol=1e-4), *outcomes)


@pytest.mark.parametrize(
    ("encoder", "config"), [("resnet12", "cifar100"), ("narrow", "cifar100-best")]
)
def test_the_step_lowers_for_cuda_and_tpu(monkeypatch, encoder, config):
    monkeypatch.setattr(jax, "default_backend", lambda: "gpu")  # For its convolutions and bfloat16.
    settings = dataclasses.replace(load_config(config).pretrain, queue_size=6, projection_dim=8)
    network = PretrainNetwork(build_network(EncoderSettings(encoder)), 8, classes=2)
    shape = Preprocessing(32, 32, (0.5,) * 3, (0.25,) * 3)
    run = Pretraining(network, build_objective(settings), shape, settings, 10)

    def first_step(images, labels):
        return jax.tree.leaves(run.step(run.init(0), images, labels))

    images = jax.ShapeDtypeStruct((16, 32, 32, 3), np.uint8)
    exported = jax.export.export(jax.jit(first_step), platforms=("cuda", "tpu"))(images, LABELS)
    assert "bf16" in exported.mlir_module()


def test_one_call_on_four_devices_agrees_with_single_steps_on_one():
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


def test_maskcons_recipe_has_plain_keys_one_queue_and_no_coarse_loss(compiled):
    step, first = compiled
    changes = {"coarse_weight": 0, "weight_decay": 0, "greyscale": 1, "distort_keys": False}
    settings = SETTINGS.updated(changes | {"loss": "maskcon", "queue_size": 20})
    run = dataclasses.replace(RUN, objective=build_objective(settings), settings=settings)
    soft = run.compiled_step(data_mesh())
    start = dataclasses.replace(first, queue=run.objective.empty_queue(2, 20, 8))
    second, metrics = jax.device_get(soft(start, IMAGES, LABELS))
    plain, plain_metrics = jax.device_get(step(first, IMAGES, LABELS))
    assert second.queue.owners.tolist() == [*LABELS, -1, -1, -1, -1]
    np.testing.assert_allclose(second.queue.keys[:16:4], plain.queue.keys[1, :4], atol=1e-5)
    assert abs(metrics[2] - plain_metrics[2]) > 1e-4  # The queries are grey.

    third, (loss, contrast, coarse, *_) = jax.device_get(soft(second, IMAGES, LABELS))
    assert loss == contrast > 0 and coarse > 0
    moved = jax.tree.map(lambda a, b: (a != b).any(), third.params, first.params)
    assert moved["hidden"]["kernel"] and not moved["classifier"]["kernel"]


def test_muon_moves_convolutions_by_an_orthogonal_step_and_leaves_the_rest_to_sgd():
    random = np.random.default_rng(0)
    params, grads = (
        {
            x: random.standard_normal(y, np.float32)
            for x, y in (("conv", (3, 3, 4, 5)), ("dense", (4, 5)))
        }
        for _ in range(2)
    )
    settings = SETTINGS.updated({"muon_rate": 0.2, "muon_decay": 0.5})
    optimiser = build_optimiser(settings, lambda _: settings.learning_rate / 2)
    moves, _ = jax.jit(optimiser.update)(grads, optimiser.init(params), params)
    plain = -0.015 * (grads["dense"] + 1e-4 * params["dense"])
    np.testing.assert_allclose(moves["dense"], plain, rtol=1e-5)
    step = (moves["conv"] / -0.1 - 0.5 * params["conv"]).reshape(36, 5)
    left, _, right = np.linalg.svd(grads["conv"].reshape(36, 5), full_matrices=False)
    # Five Newton-Schulz steps bring the singular values only near 1.
    np.testing.assert_allclose(left.T @ step @ right.T, np.eye(5), atol=0.33)

    once = build_optimiser(settings.updated({"muon_steps": 1, "muon_decay": 0}), lambda _: 0.03)
    step = jax.jit(once.update)(grads, once.init(params), params)[0]["conv"].reshape(36, 5) / -0.2
    values = np.linalg.svdvals(grads["conv"].reshape(36, 5)) / np.linalg.norm(grads["conv"])
    quintic = 3.4445 * values - 4.775 * values**3 + 2.0315 * values**5
    np.testing.assert_allclose(left.T @ step @ right.T, np.diag(quintic), atol=1e-4)


def test_the_projector_has_its_own_width():
    network = dataclasses.replace(NETWORK, width=5)
    state = jax.eval_shape(dataclasses.replace(RUN, network=network).init, 0)
    assert state.params["hidden"]["kernel"].shape == (16, 5)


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


def test_a_linear_schedule_falls_evenly_to_zero():
    settings = SETTINGS.updated({"schedule": "linear", "epochs": 4})
    rates = dataclasses.replace(RUN, settings=settings).learning_rate(np.arange(40))
    np.testing.assert_allclose(rates, np.linspace(0.03, 0, 41)[:40], rtol=1e-5)


def test_mixed_views_have_mixed_targets_until_the_last_tenth_of_the_steps():
    class LargestShare(Objective):
        needs_keys = False

        def contrastive(self, outputs, keys, labels):
            return 0.0

        def coarse(self, outputs, targets):
            return targets.max(1).mean()

    settings = SETTINGS.updated({"cutmix": 1, "shift": 1, "epochs": 10})
    run = dataclasses.replace(RUN, objective=LargestShare(), settings=settings)

    @jax.jit
    def share_at(step):
        return run.step(dataclasses.replace(run.init(0), step=step), IMAGES, LABELS)[1][2]

    assert share_at(89) < 0.95 and share_at(90) == 1


def test_an_epoch_shows_each_image_once():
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
