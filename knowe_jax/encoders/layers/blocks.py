"""The stack of blocks of CLIP's descendants. Layers carry their names in `transformers`."""

from dataclasses import dataclass

import flax.linen as nn
import jax

from knowe_jax.encoders.layers.probes import probed_tokens
from knowe_jax.encoders.layers.transformer import (
    apply_block,
    attend,
    dense,
    exact_gelu,
    layer_norm,
    quick_gelu,
)

ACTIVATIONS = {"gelu_pytorch_tanh": jax.nn.gelu, "gelu": exact_gelu, "quick_gelu": quick_gelu}


@dataclass(frozen=True)
class Sizes:
    """A tower, under the names of a checkpoint's config. The defaults are SigLIP's."""

    hidden_size: int = 768
    intermediate_size: int = 3072
    num_hidden_layers: int = 12
    num_attention_heads: int = 12
    hidden_act: str = "gelu_pytorch_tanh"
    layer_norm_eps: float = 1e-6


def mlp(x: jax.Array, tower: Sizes, prefix: str = "") -> jax.Array:
    hidden = ACTIVATIONS[tower.hidden_act](dense(x, tower.intermediate_size, f"{prefix}mlp.fc1"))
    return dense(hidden, tower.hidden_size, f"{prefix}mlp.fc2")


class TransformerBlock(nn.Module):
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
    grid: tuple[int, int] | None = None,
) -> list[jax.Array]:
    """Return tokens [n, t, width], and then what each block makes of them.

    `owner` holds the weights. The tokens of a photo have a `grid`.
    """
    states = [x]
    for layer in range(tower.num_hidden_layers):
        is_cut = last_token_only and layer == tower.num_hidden_layers - 1
        block = TransformerBlock(tower, is_cut, is_causal, parent=None)
        x = probed_tokens(owner, layer, tower.num_hidden_layers, x, grid) if grid else x
        states.append(x := apply_block(owner, f"layers.{layer}", block, x))
    return states
