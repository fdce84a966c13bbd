"""ResNet-12, the paper's encoder for CIFAR-100 and tieredImageNet."""

import flax.linen as nn
import jax
import jax.numpy as jnp

from knowe_jax.encoders.family import Family
from knowe_jax.encoders.layers.convolutional import BatchNorm, Conv, Training, drop_blocks, halve
from knowe_jax.encoders.layers.probes import LAST_MAP, probed

_WIDTHS = (64, 160, 320, 640)
_SLOPE = 0.1
_DROP_RATE = 0.1
_DROP_BLOCK_RAMP_STEPS = 40_000


class Block(nn.Module):
    """Its weights are stored under this name, as `Block_0` and so on."""

    features: int

    @nn.compact
    def __call__(self, x: jax.Array, training: Training | None) -> jax.Array:
        shortcut = BatchNorm()(Conv(self.features, size=1)(x), training)
        for _ in range(2):
            x = nn.leaky_relu(BatchNorm()(Conv(self.features)(x), training), _SLOPE)
        x = BatchNorm()(Conv(self.features)(x), training)
        # The activation is increasing, so pooling first gives the same for less work.
        return nn.leaky_relu(halve(x + shortcut), _SLOPE)


class ResNet12(nn.Module):
    @nn.compact
    def __call__(self, images: jax.Array, training: Training | None = None) -> jax.Array:
        """Map images [n, h, w, c] to features [n, 640]. Training needs a `dropout` key."""
        block_size = 5 if min(images.shape[1:3]) >= 84 else 2
        x = images
        for stage, features in enumerate(_WIDTHS):
            x = Block(features)(x, training)
            if training is not None and stage < 2:
                x = nn.Dropout(_DROP_RATE, deterministic=False)(x)
            elif training is not None:
                rate = _DROP_RATE * jnp.minimum(training.step / _DROP_BLOCK_RAMP_STEPS, 1)
                x = drop_blocks(self.make_rng("dropout"), x, rate, block_size)
        return probed(self, LAST_MAP, x.astype(jnp.float32)).mean((1, 2))


FAMILY = Family({"resnet12": lambda _: ResNet12()})
