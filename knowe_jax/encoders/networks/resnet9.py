"""A shallow residual network that a CPU can pretrain in an hour."""

import flax.linen as nn
import jax
import jax.numpy as jnp

from knowe_jax.encoders.family import Family
from knowe_jax.encoders.layers.convolutional import BatchNorm, Conv, Training, fold, halve
from knowe_jax.encoders.layers.probes import LAST_MAP, probed
from knowe_jax.errors import InputError


class ResNet9(nn.Module):
    """`Narrow`'s start and end, around a stage for each width but the first and the last.

    A stage is a convolution, pooling, and a residual pair of convolutions. The last layer is 1×1,
    which gives wide features for little work.
    """

    widths: tuple[int, ...]

    @nn.compact
    def __call__(self, images: jax.Array, training: Training | None = None) -> jax.Array:
        """Map images [n, h, w, c] to features [n, widths[-1]]."""

        def activated(x: jax.Array) -> jax.Array:
            return nn.relu(BatchNorm()(x, training))

        if (side := min(images.shape[1:3])) < 2 ** (len(self.widths) - 1):
            raise InputError(
                f"resnet9 cannot halve {side} pixels so often. Give it at most "
                f"{side.bit_length()} encoder.widths."
            )
        x = activated(Conv(self.widths[0])(fold(images)))
        for features in self.widths[1:-1]:
            x = activated(halve(Conv(features)(x)))
            inner = activated(Conv(features)(x))
            x += activated(Conv(features)(inner))
        x = activated(Conv(self.widths[-1], size=1)(x))
        pooled = probed(self, LAST_MAP, x.astype(jnp.float32)).mean((1, 2), keepdims=True)
        return BatchNorm()(pooled, training)[:, 0, 0]


FAMILY = Family({"resnet9": lambda settings: ResNet9(settings.widths)})
