"""Heads that learn from augmented images, as in the official code.

Its coarse head sees the encoder in training mode, which also moves BatchNorm's statistics for
every later session.
"""

import functools
from dataclasses import replace

import flax.linen as nn
import jax
import numpy as np
from PIL import Image, ImageOps

from knowe_jax.config.schema import Config, SessionSettings
from knowe_jax.data.dataset import Split
from knowe_jax.data.inputs import Embeddings, Images
from knowe_jax.data.photos.pictures.decoding import open_picture
from knowe_jax.encoders.catalogue import build_network
from knowe_jax.encoders.embed import embed
from knowe_jax.encoders.encoder import Encoder
from knowe_jax.encoders.layers.convolutional import Training
from knowe_jax.encoders.preprocessing import Preprocessing
from knowe_jax.encoders.weights.pytorch import Variables
from knowe_jax.errors import InputError
from knowe_jax.experiments.features import Features
from knowe_jax.numerics import PyTree, key_for
from knowe_jax.runtime import hosts
from knowe_jax.runtime.parallel import map_ahead
from knowe_jax.runtime.progress import Progress

_LONG_TRAINED = 10**6  # A step past the end of DropBlock's ramp.


def check_augmenting(settings: SessionSettings, has_images: bool) -> None:
    if (settings.base_passes or settings.augment_support) and not has_images:
        raise InputError(
            "sessions.base_passes and sessions.augment_support need images, and the data are "
            "embeddings. Leave both out."
        )


def with_augmented(source: Features, config: Config) -> Features:
    """Add what `config.sessions` asks for. It follows from `base_seed`, and is not cached."""
    images, encoder, settings = source.images, source.encoder, config.sessions
    if images is None or encoder is None:
        return source
    if settings.base_passes:
        base, encoder = _in_training_mode(encoder, images.base, config)
        train, test = (
            Split(Embeddings(embed(encoder, x.inputs.rows, open_picture)), x.labels)
            for x in (images.train, images.test)
        )
        dataset = replace(source.dataset, train=train, test=test)
        source = replace(source, dataset=dataset, encoder=encoder, base=base)
    if settings.augment_support:
        crop = functools.partial(_padded_crop, encoder, images.train, config, 0)
        # The crops have the encoder's size already, and must not be cropped again.
        whole = replace(encoder, preprocessing=replace(encoder.preprocessing, crop=1.0))
        rows = embed(whole, range(len(images.train.labels)), crop, "Embedding crops")
        source = replace(source, support=Split(Embeddings(rows), images.train.labels))
    return source


def _padded_crop(
    encoder: Encoder, split: Split[Images], config: Config, number: int, row: int
) -> Image.Image:
    """Shift what the encoder sees of an image over a black border, and mirror it half the time."""
    pixels = encoder.preprocessing.prepare(open_picture(split.inputs.rows[row]))
    random, padding = (
        np.random.default_rng([config.base_seed, number, row]),
        config.sessions.padding,
    )
    (height, width, _), (left, top) = pixels.shape, random.integers(-padding, padding + 1, 2)
    crop = Image.fromarray(pixels.squeeze()).crop((left, top, left + width, top + height))
    return ImageOps.mirror(crop) if random.random() < 0.5 else crop


def _in_training_mode(
    encoder: Encoder, split: Split[Images], config: Config
) -> tuple[Split[Embeddings], Encoder]:
    """Return the features of every pass, and the encoder with the statistics that they leave."""
    network, variables = build_network(encoder.settings), encoder.variables
    count, passes = len(split.labels), config.sessions.base_passes
    size, random = (
        min(config.coarse_head.batch_size, count),
        np.random.default_rng(config.base_seed),
    )
    order = np.concatenate([random.permutation(count) for _ in range(passes)])
    batches = order[: len(order) // size * size].reshape(-1, size)

    def crops(number: int) -> np.ndarray:
        own = (_padded_crop(encoder, split, config, 1 + number, row) for row in batches[number])
        return np.stack([np.atleast_3d(np.asarray(crop)) for crop in own])

    features = []
    with Progress("Embedding crops", batches.size, "images") as progress:
        for number, pixels in enumerate(map_ahead(crops, range(len(batches)), ahead=4)):
            hosts.raise_if_another_failed()
            key = key_for(config.base_seed, number)
            found, statistics = _forward(network, encoder.preprocessing, variables, pixels, key)
            variables = variables | statistics
            features.append(np.asarray(found, np.float32))
            progress.advance(size)
    seen = Split(Embeddings(np.concatenate(features)), split.labels[batches.ravel()])
    return seen, replace(encoder, weights=variables)


@functools.partial(jax.jit, static_argnums=(0, 1))
def _forward(
    network: nn.Module,
    shape: Preprocessing,
    variables: Variables,
    pixels: np.ndarray,
    key: jax.Array,
) -> PyTree:
    """Return the features [n, dim] and the new statistics. A transformer has no training mode."""
    mode = [Training(jax.numpy.int32(_LONG_TRAINED))] if "batch_stats" in variables else []
    inputs = shape.normalise(pixels)
    return network.apply(variables, inputs, *mode, rngs={"dropout": key}, mutable="batch_stats")
