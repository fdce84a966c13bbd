"""What differs between a CPU and an accelerator. Here an accelerator's choices run on a CPU."""

import os

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
import pytest

from knowe_jax import InputError, load_config, run, study
from knowe_jax.encoders.layers.convolution import convolve
from knowe_jax.encoders.layers.convolutional import halve
from knowe_jax.runtime import determinism


@pytest.fixture
def on_gpu(monkeypatch):
    monkeypatch.setattr(jax, "default_backend", lambda: "gpu")
    monkeypatch.setenv("XLA_FLAGS", "--other")


@pytest.mark.accelerator
def test_products_and_slices_give_the_values_and_gradients_of_the_stock_operations():
    def ours(x, kernel):
        return jnp.sin(halve(convolve(x, kernel, 2))).sum()

    def stock(x, kernel):
        axes = "NHWC", "HWIO", "NHWC"
        maps = jax.lax.conv_general_dilated(x, kernel, (2, 2), "VALID", dimension_numbers=axes)
        return jnp.sin(nn.max_pool(maps, (2, 2), (2, 2))).sum()

    random = np.random.default_rng(0)
    arrays = [random.standard_normal(x, np.float32) for x in ((2, 11, 10, 3), (1, 1, 3, 4))]
    with jax.default_matmul_precision("highest"):
        outcomes = [jax.jit(jax.value_and_grad(x, (0, 1)))(*arrays) for x in (ours, stock)]
    jax.tree.map(lambda a, b: np.testing.assert_allclose(a, b, atol=1e-5), *outcomes)


def test_determinism_on_a_gpu_needs_its_flag_and_avoids_the_scatter(on_gpu):
    with pytest.raises(InputError, match="XLA_FLAGS=--xla_gpu_deterministic_ops=true"):
        determinism.require()
    for _ in range(2):
        determinism.request()
    determinism.require()
    assert os.environ["XLA_FLAGS"] == "--other --xla_gpu_deterministic_ops=true"
    # A window's gradient is a scatter, which that flag makes slow.
    gradient = jax.jit(jax.grad(lambda x: halve(x).sum())).lower(np.ones((1, 4, 4, 1)))
    assert "scatter" not in gradient.as_text()


@pytest.mark.parametrize(
    ("command", "before", "after"),
    [("info --model=x", None, "false"), ("info --model=x", "true", "true"), ("run x", None, None)],
)
def test_only_experiments_let_jax_take_most_of_a_gpu(knowe, monkeypatch, command, before, after):
    name = "XLA_PYTHON_CLIENT_PREALLOCATE"
    monkeypatch.delenv(name, raising=False)
    if before:
        monkeypatch.setenv(name, before)
    knowe(*command.split()).refused("x")
    assert os.environ.get(name) == after


def test_the_setting_reaches_xla_from_the_command_and_is_checked_in_python(
    run_embeddings, on_gpu, monkeypatch
):
    config = load_config("embeddings", {"deterministic": True})
    for experiment in (run, study):
        with pytest.raises(InputError, match="before JAX starts"):
            experiment(config, "out")
    run_embeddings(sessions__shots=1000).refused("Too few")
    assert not determinism.is_requested()
    run_embeddings(sessions__shots=1000, deterministic="true").refused("Too few")
    assert determinism.is_requested()
