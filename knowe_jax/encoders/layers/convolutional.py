"""Layers that the convolutional encoders share. Feature maps are [n, height, width, channels]."""

import flax.linen as nn
import jax
import jax.numpy as jnp
from flax import struct

from knowe_jax.encoders.layers.convolution import convolve


@struct.dataclass
class Training:
    """Puts a network in training mode; `None` in its place means evaluation.

    Attributes:
        step: steps taken so far, for DropBlock's ramp.
        groups: one-hot [n, groups]. Each image is normalised with the statistics of its own
            group. `None` makes the whole batch one group.
    """

    step: jax.Array
    groups: jax.Array | None = None


class Conv(nn.Module):
    """A bias-free convolution, padded as PyTorch pads, in the type of its input."""

    features: int
    size: int = 3
    stride: int = 1

    @nn.compact
    def __call__(self, x: jax.Array) -> jax.Array:
        initialise = nn.initializers.variance_scaling(2.0, "fan_out", "normal")
        shape = (self.size, self.size, x.shape[-1], self.features)
        kernel = self.param("kernel", initialise, shape).astype(x.dtype)
        return convolve(x, kernel, self.stride)


class BatchNorm(nn.Module):
    """Batch normalisation over the whole batch or within groups of it.

    Groups are a membership matrix, not a split among devices. So the result is the same on any
    number of devices, a batch need not divide evenly, and no image moves between devices.
    """

    momentum: float = 0.9
    epsilon: float = 1e-5

    @nn.compact
    def __call__(self, x: jax.Array, training: Training | None) -> jax.Array:
        channels = x.shape[-1]
        scale = self.param("scale", nn.initializers.ones, (channels,))
        bias = self.param("bias", nn.initializers.zeros, (channels,))
        running_mean = self.variable("batch_stats", "mean", jnp.zeros, channels)
        running_variance = self.variable("batch_stats", "var", jnp.ones, channels)
        exact = x.astype(jnp.float32)
        if training is None:
            mean, variance = running_mean.value, running_variance.value
        else:
            mean, variance = _moments(exact, training.groups)
            if training.groups is None and self.is_mutable_collection("batch_stats"):
                running_mean.value += (1 - self.momentum) * (mean - running_mean.value)
                running_variance.value += (1 - self.momentum) * (variance - running_variance.value)
        gain = scale * jax.lax.rsqrt(variance + self.epsilon)
        return (exact * gain + (bias - mean * gain)).astype(x.dtype)


def _moments(x: jax.Array, groups: jax.Array | None) -> tuple[jax.Array, jax.Array]:
    """Return the mean and variance: [channels], or with groups each image's own [n, 1, 1, c]."""

    def average(values: jax.Array) -> jax.Array:
        if groups is None:
            return values.mean((0, 1, 2))
        shares = groups / jnp.maximum(groups.sum(0), 1)
        per_group = jnp.matmul(shares.T, values.mean((1, 2)), precision="highest")
        return jnp.matmul(groups, per_group, precision="highest")[:, None, None]

    mean = average(x)
    return mean, jnp.maximum(average(x * x) - mean * mean, 0)


def fold(x: jax.Array) -> jax.Array:
    """Move each 2×2 square of pixels into channels: [n, h, w, c] to [n, h // 2, w // 2, 4c]."""
    count, height, width, channels = x.shape
    rows, columns = height // 2, width // 2
    x = x[:, : 2 * rows, : 2 * columns].reshape(count, rows, 2, columns, 2, channels)
    return x.swapaxes(2, 3).reshape(count, rows, columns, 4 * channels)


def halve(x: jax.Array) -> jax.Array:
    """2×2 max-pooling. On a CPU the gradient of slices is many times faster than a window's."""
    height, width = x.shape[1] // 2 * 2, x.shape[2] // 2 * 2
    rows = jnp.maximum(x[:, 0:height:2], x[:, 1:height:2])
    return jnp.maximum(rows[:, :, 0:width:2], rows[:, :, 1:width:2])


def drop_blocks(key: jax.Array, x: jax.Array, rate: jax.Array | float, size: int) -> jax.Array:
    """DropBlock: zero squares of side `size`, about a share `rate` of each map, and rescale."""
    count, height, width, channels = x.shape
    size = min(size, height, width)
    corners = (height - size + 1, width - size + 1)
    chance = rate / size**2 * (height * width) / (corners[0] * corners[1])
    seeds = jax.random.bernoulli(key, chance, (count, *corners, channels)).astype(jnp.float32)
    kept = 1 - nn.max_pool(seeds, (size, size), padding=[(size - 1, size - 1)] * 2)
    return x * (kept * kept.size / jnp.maximum(kept.sum(), 1)).astype(x.dtype)
