"""Features of many images, computed in batches of one shape."""

import functools
from typing import Any

import flax.linen as nn
import jax
import numpy as np

from knowe_jax.devices import by_rows, data_mesh, on_cpu, replicated
from knowe_jax.encoders.architectures import build_network
from knowe_jax.encoders.encoder import Encoder, Preprocessing
from knowe_jax.numerics import pad_rows
from knowe_jax.progress import Progress


def embed(encoder: Encoder, images: np.ndarray, title: str = "Embedding") -> np.ndarray:
    """Map uint8 images [n, h, w, c] to float32 features [n, dim], in evaluation mode."""
    mesh, network = data_mesh(), build_network(encoder.settings)
    variables = jax.device_put(encoder.variables, replicated(mesh))
    size = _images_per_device(encoder.preprocessing) * mesh.size
    features = []
    with Progress(title, len(images), "images") as progress:
        for start in range(0, len(images), size):
            rows = images[start : start + size]
            batch = jax.device_put(pad_rows(rows, size), by_rows(mesh))
            output = _forward(network, encoder.preprocessing, variables, batch)
            features.append(np.asarray(output)[: len(rows)])
            progress.advance(len(rows))
    return np.concatenate(features)


def _images_per_device(preprocessing: Preprocessing) -> int:
    # A CPU is fastest while a batch's feature maps fit its cache; an accelerator needs many.
    pixels = 2**16 if on_cpu() else 2**21
    return max(1, pixels // (preprocessing.height * preprocessing.width))


@functools.partial(jax.jit, static_argnums=(0, 1))
def _forward(
    network: nn.Module, preprocessing: Preprocessing, variables: Any, images: jax.Array
) -> Any:
    return network.apply(variables, preprocessing.normalise(images))
