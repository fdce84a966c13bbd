"""The two towers of SigLIP and SigLIP 2. Layers carry their names in `transformers`."""

import re
from dataclasses import dataclass

import flax.linen as nn
import jax
import jax.numpy as jnp

from knowe_jax.config.schema import EncoderSettings
from knowe_jax.encoders.family import Family, Published
from knowe_jax.encoders.layers.blocks import Sizes, blocks, mlp
from knowe_jax.encoders.layers.convolutional import Training
from knowe_jax.encoders.layers.texture import middle_of, with_texture
from knowe_jax.encoders.layers.transformer import PatchProjection, dense, layer_norm
from knowe_jax.encoders.preprocessing import Preprocessing
from knowe_jax.encoders.weights.checkpoint import Checkpoint
from knowe_jax.encoders.weights.pytorch import split_name

ANY = "siglip"  # The name of every encoder whose settings are a `Tower`.
PREPROCESSING = Preprocessing(224, 224, mean=(0.5,) * 3, std=(0.5,) * 3, whole_from=1.0)
TOKEN_TABLE = "text_model.embeddings.token_embedding.weight"


@dataclass(frozen=True)
class Tower(Sizes, EncoderSettings):
    """A tower as a checkpoint's config states it, under that file's names and defaults.

    Attributes:
        grid: the patches along a side of the images that it was trained on.
        takes_mean: whether its features are the mean of its tokens, and not its pooling head's.
    """

    patch_size: int = 16
    grid: int = 14
    takes_mean: bool = False


class Pooling(nn.Module):
    """Attention with one learned query.

    No token is projected: the query is taken back through the keys' matrix, and the values'
    matrix is applied after the weighted mean. The keys' bias cancels in the softmax.
    """

    heads: int

    @nn.compact
    def __call__(self, x: jax.Array, probe: jax.Array) -> jax.Array:
        """Map tokens [n, t, width] and the probe [width] to [n, width]."""
        width, zeros = x.shape[-1], nn.initializers.zeros
        matrices = self.param("in_proj_weight", zeros, (3 * width, width))
        biases = self.param("in_proj_bias", zeros, (3 * width,)).reshape(3, self.heads, -1)
        to_query, to_keys, to_values = matrices.reshape(3, self.heads, -1, width)
        query = (to_query @ probe + biases[0]) * (width // self.heads) ** -0.5
        directions = jnp.einsum("hd,hdw->hw", query, to_keys)
        weights = jax.nn.softmax(jnp.einsum("hw,ntw->nht", directions, x))
        return (jnp.einsum("nhw,hdw->nhd", weights @ x, to_values) + biases[2]).reshape(-1, width)


class ImageTower(nn.Module):
    tower: Tower

    @nn.compact
    def __call__(self, images: jax.Array, training: Training | None = None) -> jax.Array:
        """Map images [n, h, w, 3] to features [n, width], or twice as wide with their texture."""
        tower, zeros = self.tower, nn.initializers.zeros
        width, epsilon = tower.hidden_size, tower.layer_norm_eps
        patches = PatchProjection(width, tower.patch_size, name="patch_embedding")(images)
        places = self.param("position_embedding", zeros, (tower.grid**2, width))
        places = places.reshape(tower.grid, tower.grid, width)
        if places.shape != patches.shape[1:]:
            places = jax.image.resize(places, patches.shape[1:], "cubic-pytorch", antialias=False)
        x = (patches + places).reshape(len(images), -1, width).astype(images.dtype)
        states = blocks(self, tower, x, grid=(patches.shape[1], patches.shape[2]))
        x = layer_norm(states[-1].astype(jnp.float32), "post_layernorm", epsilon)
        x = x.mean(axis=1) if tower.takes_mean else self._pooled(x)
        return with_texture(x, states[middle_of(tower.num_hidden_layers)]) if tower.texture else x

    @nn.nowrap
    def _pooled(self, x: jax.Array) -> jax.Array:
        tower, width, epsilon = self.tower, x.shape[-1], self.tower.layer_norm_eps
        probe = self.param("head.probe", nn.initializers.zeros, (1, 1, width))[0, 0]
        x = Pooling(tower.num_attention_heads, name="head.attention")(x, probe)
        x = dense(x, width, "head.attention.out_proj")
        return x + mlp(layer_norm(x, "head.layernorm", epsilon), tower, "head.")


class TextTower(nn.Module):
    """It holds no token table, which would be most of its weights."""

    tower: Tower
    dim: int

    @nn.compact
    def __call__(self, rows: jax.Array) -> jax.Array:
        """Map the tokens' rows of that table, [n, length, width], to features [n, dim]."""
        places = self.param("position_embedding", nn.initializers.zeros, rows.shape[1:])
        x = blocks(self, self.tower, rows + places.astype(rows.dtype), last_token_only=True)[-1]
        x = layer_norm(x[:, -1].astype(jnp.float32), "final_layer_norm", self.tower.layer_norm_eps)
        return dense(x, self.dim, "head")


def image_weight_names(name: str) -> tuple[str, ...] | None:
    if name.startswith(("text_model.", "logit_", "classifier.")):
        return None
    return _within_tower(name.removeprefix("vision_model."))


def headless_weight_names(name: str) -> tuple[str, ...] | None:
    is_in_head = name.removeprefix("vision_model.").startswith("head.")
    return None if is_in_head else image_weight_names(name)


def text_weight_names(name: str) -> tuple[str, ...] | None:
    if name == TOKEN_TABLE or not name.startswith("text_model."):
        return None
    return _within_tower(name.removeprefix("text_model."))


def _within_tower(name: str) -> tuple[str, ...] | None:
    name = re.sub(r"^(embeddings|encoder)\.", "", name)
    if name == "position_ids":  # A buffer, which some releases of `transformers` saved.
        return None
    if name in ("position_embedding.weight", "head.probe"):
        return (name.removesuffix(".weight"),)
    return split_name(name, block=r"layers\.\d+")


FAMILY = Family(
    networks={"siglip2-base": lambda x: ImageTower(Tower(texture=x.texture))},
    is_trainable=False,
    published=Published(
        description="a transformers SigLIP with its config.json",
        sources={
            "siglip2-base": Checkpoint(
                files={
                    "config.json": (
                        "fe8b5fe6d5734360678fd71c11c21e1ea3364bd8598d34295d9206335973ffd7"
                    ),
                    "model.safetensors": (
                        "612923381c76ec5a9bed335d1c48827e3f2e506ac31b044b63b2031fadee6a0b"
                    ),
                    "tokenizer.json": (
                        "cb9140fae3ac5122c972d37adf83e1248471a38147ad76f8215c8872c6fd8322"
                    ),
                },
                image_sha256="5071cb931425094e78a77f482438971ca7a3171183463f454923207c63f85b33",
                repository="google/siglip2-base-patch16-224",
                revision="75de2d55ec2d0b4efc50b3e9ad70dba96a7b2fa2",
                size="1.5 GB, three quarters of it the text tower",
            )
        },
        preprocessing=PREPROCESSING,
        weight_names=image_weight_names,
        recognise=lambda _: None,  # Its config says what it is.
        keeps_size=True,
    ),
)
