import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
import pytest

from knowe_jax.config.schema import EncoderSettings
from knowe_jax.data.photos.pictures.decoding import open_picture
from knowe_jax.encoders.catalogue import build_network
from knowe_jax.encoders.embed import embed
from knowe_jax.encoders.encoder import Encoder
from knowe_jax.encoders.layers.convolutional import BatchNorm, Conv, Training, drop_blocks, halve
from knowe_jax.encoders.pair import load_encoder
from knowe_jax.encoders.preprocessing import Preprocessing
from knowe_jax.errors import InputError

KEY = jax.random.key(0)


def normal(*shape, seed=0):
    return np.random.default_rng(seed).normal(size=shape).astype(np.float32)


@pytest.mark.parametrize(
    ("name", "size", "width", "parameters"),
    [
        ("resnet12", 32, 640, 12_424_320),
        ("resnet12", 84, 640, 12_424_320),
        # torchvision's counts, less the 1,000-way classifier.
        ("resnet18", 224, 512, 11_689_512 - 513_000),
        ("resnet50", 224, 2048, 25_557_032 - 2_049_000),
    ],
)
def test_networks_have_their_published_size(name, size, width, parameters):
    network = build_network(EncoderSettings(name))
    output, variables = jax.eval_shape(network.init_with_output, KEY, jnp.zeros((2, size, size, 3)))
    assert output.shape == (2, width)
    assert sum(leaf.size for leaf in jax.tree.leaves(variables["params"])) == parameters


def test_only_the_last_convolution_of_narrow_1x1_is_1x1():
    network = build_network(EncoderSettings("narrow-1x1", (4, 5, 6)))
    weights = jax.eval_shape(network.init, KEY, jnp.zeros((2, 16, 16, 3)))["params"]
    shapes = [weights[f"Conv_{i}"]["kernel"].shape for i in range(3)]
    assert shapes == [(3, 3, 12, 4), (3, 3, 4, 5), (1, 1, 5, 6)]


def test_resnet9_refuses_more_stages_than_its_images_allow():
    def outputs(layers):
        network = build_network(EncoderSettings("resnet9", (4,) * layers))
        return jax.eval_shape(network.init_with_output, KEY, jnp.zeros((2, 16, 20, 3)))[0]

    assert outputs(5).shape == (2, 4)
    with pytest.raises(InputError, match="at most 5"):
        outputs(6)


@pytest.mark.parametrize("name", ["narrow", "resnet9", "resnet12", "resnet50"])
def test_bfloat16_images_are_convolved_in_bfloat16_with_float32_weights(name):
    network, images = build_network(EncoderSettings(name)), jnp.zeros((2, 32, 32, 3), jnp.bfloat16)
    traced = jax.jit(lambda x: network.init_with_output(KEY, x, Training(jnp.array(1)))).trace(
        images
    )
    products = [
        e for e in traced.jaxpr.eqns if e.primitive.name in ("conv_general_dilated", "dot_general")
    ]
    assert products and all(e.outvars[0].aval.dtype == jnp.bfloat16 for e in products)
    assert all(leaf.dtype == jnp.float32 for leaf in jax.tree.leaves(traced.out_info))


@pytest.mark.parametrize(
    "shape", [(4, 4, 16), (8, 8, 16), (7, 10, 20), (4, 9, 16), (6, 5, 3), (2, 2, 16), (32, 32, 16)]
)
def test_fast_convolutions_match_the_stock_one_with_gradients(shape):
    x, kernel = normal(3, *shape), normal(3, 3, shape[-1], 5, seed=1)

    def outputs(layer):
        y, back = jax.vjp(lambda x, k: layer.apply({"params": {"kernel": k}}, x), x, kernel)
        return y, *back(normal(*y.shape, seed=2))

    assert "conv_general" not in str(jax.make_jaxpr(outputs, static_argnums=0)(Conv(5)))
    layers = (Conv(5), nn.Conv(5, (3, 3), use_bias=False))
    for fast, stock in zip(
        *(jax.jit(outputs, static_argnums=0)(layer) for layer in layers), strict=True
    ):
        np.testing.assert_allclose(fast, stock, atol=2e-5 * np.abs(stock).max())


@pytest.mark.parametrize(
    ("shape", "size", "stride"),
    [
        ((2, 9, 12, 3), 7, 2),
        ((2, 7, 8, 16), 3, 2),
        ((1, 66, 5, 16), 3, 1),
        ((2, 7, 8, 16), 1, 1),
        ((2, 7, 8, 16), 1, 2),
    ],
)
def test_other_convolutions_match_the_stock_one_and_avoid_it_in_training(shape, size, stride):
    x, variables = normal(*shape), {"params": {"kernel": normal(size, size, shape[-1], 5, seed=1)}}

    def trained(layer):
        y, back = jax.vjp(layer.apply, variables, x)
        return y, back(normal(*y.shape, seed=2))

    ours = Conv(5, size, stride)
    assert "conv_general" not in str(jax.make_jaxpr(trained, static_argnums=0)(ours))
    stock = nn.Conv(5, (size, size), stride, size // 2, use_bias=False)
    fast, expected = (jax.jit(trained, static_argnums=0)(layer) for layer in (ours, stock))
    np.testing.assert_allclose(ours.apply(variables, x), expected[0], atol=1e-4)
    for a, b in zip(jax.tree.leaves(fast), jax.tree.leaves(expected), strict=True):
        np.testing.assert_allclose(a, b, atol=2e-5 * np.abs(b).max())


def test_batch_norm_matches_flax():
    x = 3 + 2 * normal(6, 4, 4, 5)
    theirs = nn.BatchNorm(momentum=0.9)
    variables = theirs.init(KEY, x, use_running_average=False)
    expected = theirs.apply(variables, x, use_running_average=False, mutable="batch_stats")
    actual = BatchNorm().apply(variables, x, Training(0), mutable="batch_stats")
    jax.tree.map(lambda a, b: np.testing.assert_allclose(a, b, atol=1e-5), actual, expected)
    variables |= actual[1]
    np.testing.assert_allclose(
        BatchNorm().apply(variables, x, None),
        theirs.apply(variables, x, use_running_average=True),
        atol=1e-5,
    )


def test_each_group_is_normalised_alone():
    x, group = (
        normal(7, 2, 2, 3) + np.arange(7)[:, None, None, None],
        np.array([0, 1, 1, 0, 2, 2, 0]),
    )
    x = x.astype(np.float32)
    output = BatchNorm().apply(
        BatchNorm().init(KEY, x, None), x, Training(0, jax.nn.one_hot(group, 3))
    )
    for rows in (group == number for number in range(3)):
        expected = (x[rows] - x[rows].mean((0, 1, 2))) / np.sqrt(x[rows].var((0, 1, 2)) + 1e-5)
        np.testing.assert_allclose(output[rows], expected, atol=1e-4)


def test_pooling_matches_flax_on_odd_sizes():
    x = normal(2, 21, 10, 3)
    np.testing.assert_array_equal(halve(x), nn.max_pool(x, (2, 2), (2, 2)))


def test_drop_block_zeroes_squares_and_keeps_the_mean():
    output = np.asarray(
        jax.jit(drop_blocks, static_argnums=3)(KEY, jnp.ones((32, 10, 10, 32)), 0.1, 5)
    )
    zeros = (output == 0).sum((1, 2))
    assert zeros[zeros > 0].min() == 25
    assert (output == 0).mean() == pytest.approx(0.1, abs=0.02)
    assert output.mean() == pytest.approx(1, abs=1e-4)


def test_a_saved_encoder_embeds_each_image_as_it_would_alone(tmp_path):
    settings, shape = EncoderSettings("narrow", (4, 8)), Preprocessing(64, 64, (0.4,), (0.2,))
    network = build_network(settings)
    images = np.random.default_rng(0).integers(0, 256, (67, 64, 64, 1), np.uint8)
    variables = jax.jit(network.init)(KEY, jnp.zeros((1, 64, 64, 1)))
    Encoder(settings, shape, variables).save(tmp_path / "encoder")
    features = embed(load_encoder(tmp_path / "encoder"), images, open_picture)
    assert features.shape == (67, 8)
    alone = jax.jit(network.apply)(variables, (images[-1:] / 255 - 0.4) / 0.2)
    np.testing.assert_allclose(features[-1:], alone, atol=1e-5)
