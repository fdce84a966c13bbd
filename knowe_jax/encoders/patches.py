"""The features of each patch of a photo, from DINOv2-small, which is loaded only for boxes.

Stored sums are of these very features, so any change here needs a new format of models.
"""

import functools
from collections.abc import Callable
from dataclasses import dataclass
from typing import cast

import jax
import jax.numpy as jnp
import numpy as np
from PIL import Image

from knowe_jax.encoders.encoder import Encoder
from knowe_jax.encoders.networks.dinov2 import PATCH, Dinov2
from knowe_jax.encoders.preprocessing import IMAGENET
from knowe_jax.encoders.pretrained import open_encoder
from knowe_jax.encoders.weights.pytorch import Variables
from knowe_jax.numerics import unit

_BLOCKS = (6, 12)  # The middle one sees flaws, and the last whole things.
_WIDTH, _DIM = 384, 384
_GRID = 24  # Attention costs the square of a tile's patches, so a larger view is more tiles.


@dataclass(frozen=True, eq=False)
class PatchEncoder:
    """Attributes:
    network: from the variables and uint8 tiles [n, side, side, 3] to [n, grid, grid, dim].
    """

    network: Callable[[Variables, jax.Array], jax.Array]
    encoder: Encoder
    side: int
    grid: int

    def look(self, image: Image.Image, zoom: int) -> np.ndarray:
        """Squash a photo to `zoom` tiles a side, and return [zoom · grid, zoom · grid, dim]."""
        pixels = image.convert("RGB").resize((zoom * self.side,) * 2, Image.Resampling.BICUBIC)
        tiles = split(np.asarray(pixels), zoom)
        return joined(
            np.concatenate([self._compiled(self.variables, x[None]) for x in tiles]), zoom
        )

    def load(self) -> None:
        """Do it now, or two threads that first look at the same time would each do it."""
        _ = self._compiled

    @property
    def variables(self) -> Variables:
        return self.encoder.variables

    @functools.cached_property
    def _compiled(self) -> jax.stages.Compiled:
        example = np.zeros((1, self.side, self.side, 3), np.uint8)
        with jax.default_matmul_precision("highest"):  # Any device must be able to take back.
            return jax.jit(self.network).lower(self.variables, example).compile()


def split(pixels: np.ndarray, zoom: int) -> np.ndarray:
    """Cut a square [zoom · side, zoom · side, k] into tiles [zoom², side, side, k]."""
    side = len(pixels) // zoom
    return (
        pixels.reshape(zoom, side, zoom, side, -1).swapaxes(1, 2).reshape(zoom**2, side, side, -1)
    )


def joined(tiles: np.ndarray, zoom: int) -> np.ndarray:
    """The inverse of `split`."""
    side = zoom * tiles.shape[1]
    return tiles.reshape(zoom, zoom, *tiles.shape[1:]).swapaxes(1, 2).reshape(side, side, -1)


@functools.cache
def published() -> PatchEncoder:
    return PatchEncoder(patch_features, open_encoder("dinov2-small"), _GRID * PATCH, _GRID)


def patch_features(variables: Variables, tiles: jax.Array) -> jax.Array:
    images = IMAGENET.normalise(tiles, exact=True)
    tokens = cast(jax.Array, Dinov2(_WIDTH, _BLOCKS).apply(variables, images))
    rows = jnp.reshape(unit(tokens[:, 1:]), (-1, len(_BLOCKS) * _WIDTH)) @ _projection()
    return rows.reshape(len(tiles), tiles.shape[1] // PATCH, tiles.shape[2] // PATCH, _DIM)


@functools.cache
def _projection() -> np.ndarray:
    """Random orthogonal columns, which shrink the sums. A patch keeps a length of about 1."""
    # The stream of `RandomState` never changes, and the signs make the factors unique.
    axes, rest = np.linalg.qr(np.random.RandomState(0).randn(len(_BLOCKS) * _WIDTH, _DIM))
    return (axes * np.sign(rest.diagonal()) * (_WIDTH / _DIM) ** 0.5).astype(np.float32)
