"""The two towers. Layers carry their names in `transformers`."""

import functools
import re
from typing import NamedTuple

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np

from knowe_jax.encoders.layers.blocks import Sizes, blocks
from knowe_jax.encoders.layers.transformer import PatchProjection, dense, exact_gelu, layer_norm
from knowe_jax.encoders.weights.pytorch import split_name

TOKEN_TABLE = "owlvit.text_model.embeddings.token_embedding.weight"

clip_sizes = functools.partial(Sizes, hidden_act="quick_gelu", layer_norm_eps=1e-5)


class Outputs(NamedTuple):
    """One of each for every patch. A text's log odds are `(vectors @ text + shifts) * scales`.

    Attributes:
        boxes: [n, patches, 4], as left, top, right and bottom, in shares of the sides.
        vectors: [n, patches, dim], of length 1.
        shifts, scales: [n, patches].
    """

    boxes: jax.Array
    vectors: jax.Array
    shifts: jax.Array
    scales: jax.Array


class OwlImageTower(nn.Module):
    tower: Sizes
    patch: int
    dim: int

    @nn.compact
    def __call__(self, images: jax.Array) -> Outputs:
        """Images are [n, side, side, 3]."""
        width, epsilon = self.tower.hidden_size, self.tower.layer_norm_eps
        patches = PatchProjection(width, self.patch, False, name="patch_embedding")(images)
        count, grid = patches.shape[:2]
        token = self.param("class_embedding", nn.initializers.zeros, (width,))
        places = self.param("position_embedding", nn.initializers.zeros, (grid**2 + 1, width))
        tokens = jnp.broadcast_to(token, (count, 1, width)), patches.reshape(count, -1, width)
        x = (jnp.concatenate(tokens, 1) + places).astype(images.dtype)
        x = blocks(self, self.tower, layer_norm(x, "pre_layernorm", epsilon))[-1]
        x = layer_norm(x.astype(jnp.float32), "post_layernorm", epsilon)
        x = layer_norm(x[:, 1:] * x[:, :1], "layer_norm", epsilon)

        hidden = exact_gelu(dense(x, width, "box_head.dense0"))
        hidden = exact_gelu(dense(hidden, width, "box_head.dense1"))
        boxes = jax.nn.sigmoid(dense(hidden, 4, "box_head.dense2") + _box_bias(grid))
        centres, halves = boxes[..., :2], boxes[..., 2:] / 2
        return Outputs(
            jnp.concatenate([centres - halves, centres + halves], -1),
            _unit(dense(x, self.dim, "class_head.dense0")),
            dense(x, 1, "class_head.logit_shift")[..., 0],
            jax.nn.elu(dense(x, 1, "class_head.logit_scale")[..., 0]) + 1,
        )


class OwlTextTower(nn.Module):
    """It holds no token table, of which a text needs only a few rows."""

    tower: Sizes

    @nn.compact
    def __call__(self, rows: jax.Array, ends: jax.Array) -> jax.Array:
        """Map rows of that table [n, length, width], and each text's last place [n], to vectors."""
        places = self.param("position_embedding", nn.initializers.zeros, rows.shape[1:])
        x = blocks(self, self.tower, rows + places, is_causal=True)[-1]
        x = layer_norm(x[jnp.arange(len(x)), ends], "final_layer_norm", self.tower.layer_norm_eps)
        return _unit(nn.Dense(self.tower.hidden_size, use_bias=False, name="text_projection")(x))


def _unit(x: jax.Array) -> jax.Array:
    return x / (jnp.linalg.norm(x, axis=-1, keepdims=True) + 1e-6)


def _box_bias(grid: int) -> np.ndarray:
    """Return [patches, 4]: each box starts as large as a patch, at its patch's far corner."""
    down, across = (np.indices((grid, grid)).reshape(2, -1) + 1) / grid
    start = np.stack([across, down, *np.full((2, grid**2), 1 / grid)], 1)
    return np.log((start + 1e-4) / (1 - start + 1e-4)).astype(np.float32)


def image_weight_names(name: str) -> tuple[str, ...] | None:
    name = name.removeprefix("owlvit.vision_model.")
    return None if name.startswith("owlvit.") else _within_tower(name)


def text_weight_names(name: str) -> tuple[str, ...] | None:
    if name == TOKEN_TABLE or not name.startswith("owlvit.text_"):
        return None
    return _within_tower(name.removeprefix("owlvit.").removeprefix("text_model."))


def _within_tower(name: str) -> tuple[str, ...] | None:
    name = re.sub(r"^(embeddings|encoder)\.", "", name)
    if name == "position_embedding.weight":
        return ("position_embedding",)
    return None if name == "position_ids" else split_name(name, block=r"layers\.\d+")
