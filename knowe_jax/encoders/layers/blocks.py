"""The stack of blocks of CLIP's descendants. Layers carry their names in `transformers`."""

import functools
from typing import Protocol, cast

import flax.linen as nn
import jax

from knowe_jax.encoders.layers.transformer import attend, dense, exact_gelu, layer_norm, quick_gelu
from knowe_jax.numerics import PyTree

ACTIVATIONS = {"gelu_pytorch_tanh": jax.nn.gelu, "gelu": exact_gelu, "quick_gelu": quick_gelu}


class Sizes(Protocol):
    """A tower, under the names of a checkpoint's config."""

    @property
    def hidden_size(self) -> int: ...
    @property
    def intermediate_size(self) -> int: ...
    @property
    def num_hidden_layers(self) -> int: ...
    @property
    def num_attention_heads(self) -> int: ...
    @property
    def hidden_act(self) -> str: ...
    @property
    def layer_norm_eps(self) -> float: ...


def mlp(x: jax.Array, tower: Sizes, prefix: str = "") -> jax.Array:
    hidden = ACTIVATIONS[tower.hidden_act](dense(x, tower.intermediate_size, f"{prefix}mlp.fc1"))
    return dense(hidden, tower.hidden_size, f"{prefix}mlp.fc2")


class Block(nn.Module):
    """With `last_token_only` it skips the other outputs, as a text tower's last block can."""

    tower: Sizes
    last_token_only: bool = False
    is_causal: bool = False

    @nn.compact
    def __call__(self, x: jax.Array) -> jax.Array:
        width, epsilon = self.tower.hidden_size, self.tower.layer_norm_eps
        first = -1 if self.last_token_only else 0
        y = layer_norm(x, "layer_norm1", epsilon)
        y = attend(
            dense(y[:, first:], width, "self_attn.q_proj"),
            dense(y, width, "self_attn.k_proj"),
            dense(y, width, "self_attn.v_proj"),
            self.tower.num_attention_heads,
            self.is_causal,
        )
        x = x[:, first:] + dense(y, width, "self_attn.out_proj")
        return x + mlp(layer_norm(x, "layer_norm2", epsilon), self.tower)


def blocks(
    owner: nn.Module,
    tower: Sizes,
    x: jax.Array,
    last_token_only: bool = False,
    is_causal: bool = False,
) -> jax.Array:
    """Map tokens [n, t, width] through all the blocks, whose weights `owner` holds."""
    for layer in range(tower.num_hidden_layers):
        name, is_cut = f"layers.{layer}", last_token_only and layer == tower.num_hidden_layers - 1
        if owner.is_initializing():
            x = Block(tower, is_cut, is_causal, name=name)(x)
        else:
            x = _applied(tower, is_cut, is_causal, owner.get_variable("params", name), x)
    return x


@functools.partial(jax.jit, static_argnums=(0, 1, 2))
def _applied(
    tower: Sizes, is_cut: bool, is_causal: bool, params: PyTree, x: jax.Array
) -> jax.Array:
    """Traced once for all equal blocks, which shortens the wait for a first answer."""
    block = Block(tower, is_cut, is_causal, parent=None)
    return cast(jax.Array, block.apply({"params": params}, x))
