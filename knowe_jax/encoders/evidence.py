"""Which parts of a photo move its features in one direction: gradient times activation.

It is HiResCAM (Draelos and Carin, 2020), summed over a network's probes.
"""

import functools
from typing import cast

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
from flax import traverse_util
from PIL import Image

from knowe_jax.encoders.catalogue import build_network
from knowe_jax.encoders.encoder import Encoder
from knowe_jax.encoders.layers.probes import LAST_MAP, PROBES
from knowe_jax.encoders.networks.joined import Joined
from knowe_jax.encoders.preprocessing import Preprocessing
from knowe_jax.encoders.weights.pytorch import Variables

GRID = 56


def evidence(encoder: Encoder, image: Image.Image, direction: np.ndarray) -> np.ndarray:
    """Return [GRID, GRID] over the whole photo, for a direction [dim]. What is not seen is 0."""
    shape, settings = encoder.preprocessing, encoder.settings
    given = encoder.variables, shape.prepare(image)[None], direction
    maps, total = _gradients(build_network(settings), shape, *given), np.zeros((GRID, GRID))
    for path, own in traverse_util.flatten_dict(jax.device_get(maps)).items():
        crop = settings.parts[int(path[0])].crop if isinstance(settings, Joined) else 1
        own = own if path[-1] == LAST_MAP else _without_spikes(own)
        total += own.size * _spread(own, crop * shape.shares_seen(image.size))
    return total / GRID**2


@functools.partial(jax.jit, static_argnums=(0, 1))
def _gradients(
    network: nn.Module,
    shape: Preprocessing,
    variables: Variables,
    pixels: jax.Array,
    direction: jax.Array,
) -> Variables:
    images = shape.normalise(pixels, exact=True)
    _, made = jax.eval_shape(functools.partial(network.apply, mutable=PROBES), variables, images)

    def along(probes: Variables) -> jax.Array:
        return cast(jax.Array, network.apply(variables | {PROBES: probes}, images))[0] @ direction

    return jax.grad(along)(jax.tree.map(jnp.zeros_like, made[PROBES]))


def _without_spikes(cells: np.ndarray) -> np.ndarray:
    """A lone token may gather from the whole photo, so none counts for more than its neighbours."""
    from scipy import ndimage

    around = np.arange(9).reshape(3, 3) != 4
    most = ndimage.maximum_filter(np.abs(cells), footprint=around, mode="constant")
    return cells.clip(-most, most)


def _spread(cells: np.ndarray, shares: np.ndarray) -> np.ndarray:
    """Lay cells over the middle of the grid, across these shares [2] of its width and height."""
    width, height = np.maximum(np.round(GRID * shares / 2).astype(int), 1) * 2
    enlarged = Image.fromarray(cells).resize((width, height), Image.Resampling.BILINEAR)
    return np.pad(np.asarray(enlarged), [((GRID - height) // 2,) * 2, ((GRID - width) // 2,) * 2])
