"""A small network that a CPU can pretrain in minutes."""

import flax.linen as nn
import jax
import jax.numpy as jnp

from knowe_jax.encoders.family import Family
from knowe_jax.encoders.layers.convolutional import BatchNorm, Conv, Training, fold, halve
from knowe_jax.encoders.layers.probes import LAST_MAP, probed

_POOLED_LAYERS = (0, 2)


class Narrow(nn.Module):
    """Folds 2×2 pixels into channels, then applies one 3×3 convolution for each width.

    Pooling comes before normalisation, which then has a quarter of the work. The pooled features
    are normalised too: after ReLU they share a large mean, which would dominate every cosine.

    The last convolution has the side `last_size`. At 1 it gives wide features for little work.
    """

    widths: tuple[int, ...]
    last_size: int = 3

    @nn.compact
    def __call__(self, images: jax.Array, training: Training | None = None) -> jax.Array:
        """Map images [n, h, w, c] to features [n, widths[-1]]."""
        x = fold(images)
        for layer, features in enumerate(self.widths):
            x = Conv(features, 3 if layer < len(self.widths) - 1 else self.last_size)(x)
            if layer in _POOLED_LAYERS:
                x = halve(x)
            x = nn.relu(BatchNorm()(x, training))
        pooled = probed(self, LAST_MAP, x.astype(jnp.float32)).mean((1, 2), keepdims=True)
        return BatchNorm()(pooled, training)[:, 0, 0]


FAMILY = Family(
    {
        "narrow": lambda settings: Narrow(settings.widths),
        "narrow-1x1": lambda settings: Narrow(settings.widths, last_size=1),
    }
)
