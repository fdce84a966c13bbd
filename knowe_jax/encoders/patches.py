"""The features of each patch of a photo, from DINOv2-small, which is loaded only for finding.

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
from knowe_jax.encoders.tiling import by_tiles
from knowe_jax.encoders.weights.pytorch import Variables
from knowe_jax.numerics import orthonormal_columns, unit

_BLOCKS = (6, 12)  # The middle one sees flaws, and the last whole things.
_FLAW_BLOCKS, _FLAW_GRID = (4, 6, 8), 16  # The later ones vary too much among normal photos.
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
        return by_tiles(lambda x: self._compiled(self.variables, x), self.side, image, zoom)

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


@functools.cache
def published() -> PatchEncoder:
    """That of boxes."""
    return PatchEncoder(functools.partial(patch_features, _BLOCKS), _dinov2(), _GRID * PATCH, _GRID)


@functools.cache
def for_flaws() -> PatchEncoder:
    """That of normal photos."""
    network = functools.partial(patch_features, _FLAW_BLOCKS)
    return PatchEncoder(network, _dinov2(), _FLAW_GRID * PATCH, _FLAW_GRID)


def patch_features(blocks: tuple[int, ...], variables: Variables, tiles: jax.Array) -> jax.Array:
    images = IMAGENET.normalise(tiles, exact=True)
    tokens, width = (
        cast(jax.Array, Dinov2(_WIDTH, blocks).apply(variables, images)),
        len(blocks) * _WIDTH,
    )
    rows = jnp.reshape(unit(tokens[:, 1:]), (-1, width)) @ orthonormal_columns(width, _DIM)
    return rows.reshape(len(tiles), tiles.shape[1] // PATCH, tiles.shape[2] // PATCH, _DIM)


@functools.cache
def _dinov2() -> Encoder:
    return open_encoder("dinov2-small")
