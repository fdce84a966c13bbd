"""The vision transformer of DINOv2. Layers carry their names in `transformers`."""

import re
from dataclasses import replace

import flax.linen as nn
import jax
import jax.numpy as jnp

from knowe_jax.encoders.family import Family, Published
from knowe_jax.encoders.layers.convolutional import Training
from knowe_jax.encoders.layers.probes import probed_tokens
from knowe_jax.encoders.layers.texture import middle_of, with_texture
from knowe_jax.encoders.layers.transformer import (
    PatchProjection,
    apply_block,
    attend,
    dense,
    exact_gelu,
    layer_norm,
)
from knowe_jax.encoders.preprocessing import IMAGENET
from knowe_jax.encoders.weights.hub import HubFile
from knowe_jax.encoders.weights.pytorch import Tensors, split_name

PATCH = 14
_TRAINED_GRID = 37  # Patches along a side of the 518-pixel images of its last training stage.
_HEAD_WIDTH = 64
_DEPTH = 12
_BACKBONE = "dinov2."  # `Dinov2ForImageClassification` saves it there, beside `classifier`.


class Dinov2Block(nn.Module):
    """With `class_token_only` it skips the outputs of the patches, as the last block can."""

    class_token_only: bool

    @nn.compact
    def __call__(self, x: jax.Array) -> jax.Array:
        width = x.shape[-1]
        kept = 1 if self.class_token_only else None

        def scaled(branch: jax.Array, name: str) -> jax.Array:
            return branch * self.param(name, nn.initializers.ones, (width,)).astype(branch.dtype)

        y = layer_norm(x, "norm1")
        y = attend(
            dense(y[:, :kept], width, "attention.attention.query"),
            dense(y, width, "attention.attention.key"),
            dense(y, width, "attention.attention.value"),
            width // _HEAD_WIDTH,
        )
        x = x[:, :kept] + scaled(dense(y, width, "attention.output.dense"), "layer_scale1")

        y = exact_gelu(dense(layer_norm(x, "norm2"), 4 * width, "mlp.fc1"))
        return x + scaled(dense(y, width, "mlp.fc2"), "layer_scale2")


class Dinov2(nn.Module):
    """`after` numbers blocks from 1. With any, it gives their tokens [n, tokens, blocks, width],
    the class token first, and then the patches row by row."""

    width: int
    after: tuple[int, ...] = ()
    texture: bool = False

    @nn.compact
    def __call__(self, images: jax.Array, training: Training | None = None) -> jax.Array:
        """Map images [n, h, w, 3] to their class tokens [n, width], and any texture beside them."""
        count, rows, columns = len(images), images.shape[1] // PATCH, images.shape[2] // PATCH
        zeros, width = nn.initializers.zeros, self.width
        class_token = self.param("cls_token", zeros, (1, 1, width))
        places = self.param("position_embeddings", zeros, (1, 1 + _TRAINED_GRID**2, width))
        grid = places[0, 1:].reshape(_TRAINED_GRID, _TRAINED_GRID, width)
        grid = jax.image.resize(grid, (rows, columns, width), "cubic-pytorch", antialias=False)

        patches = PatchProjection(width, PATCH, name="patch_embeddings.projection")(images) + grid
        first = jnp.broadcast_to(class_token + places[:, :1], (count, 1, width))
        x = jnp.concatenate([first, patches.reshape(count, -1, width)], 1).astype(images.dtype)
        states = [x]
        for layer in range(max(self.after, default=_DEPTH)):
            block = Dinov2Block(layer == _DEPTH - 1 and not self.after, parent=None)
            x = probed_tokens(self, layer, _DEPTH, x, (rows, columns))
            states.append(x := apply_block(self, f"layer.{layer}", block, x))
        x = jnp.stack([states[number] for number in self.after], 2) if self.after else states[-1]
        x = layer_norm(x.astype(jnp.float32), "layernorm")
        if self.texture:
            return with_texture(x[:, 0], states[middle_of(_DEPTH)][:, 1:])
        return x if self.after else x[:, 0]


def _weight_names(name: str) -> tuple[str, ...] | None:
    name = name.removeprefix(_BACKBONE)
    if name == "embeddings.mask_token" or name.startswith("classifier."):
        return None
    return split_name(re.sub(r"^(embeddings|encoder)\.|\.lambda1$", "", name), block=r"layer\.\d+")


def _recognise(tensors: Tensors) -> str | None:
    token = tensors.get("embeddings.cls_token", tensors.get(f"{_BACKBONE}embeddings.cls_token"))
    if token is None:
        return None
    return "dinov2-small" if token.size == 384 else "dinov2-base"


FAMILY = Family(
    networks={
        "dinov2-small": lambda x: Dinov2(384, texture=x.texture),
        "dinov2-base": lambda x: Dinov2(768, texture=x.texture),
    },
    is_trainable=False,
    published=Published(
        description="a transformers DINOv2",
        sources={
            "dinov2-small": HubFile(
                "facebook/dinov2-small",
                "ed25f3a31f01632728cabb09d1542f84ab7b0056",
                "ae1e99fcefd534ed978cdeb8326f08030c96e28b7a81ffcbc98a857c84d14be1",
            ),
            "dinov2-base": HubFile(
                "facebook/dinov2-base",
                "f9e44c814b77203eaa57a6bdbbd535f21ede1415",
                "d73036b56966966d07975d696bde331762f37297e2f095de8cea0040c3aa0841",
            ),
        },
        preprocessing=replace(IMAGENET, crop=224 / 256),
        weight_names=_weight_names,
        recognise=_recognise,
        photo_sizes={"dinov2-small": 308},  # Chosen on validation photos: see encoders/view.py.
    ),
)
