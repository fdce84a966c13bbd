"""The ImageNet ResNets, version 1.5. Layers carry their usual PyTorch names."""

import flax.linen as nn
import jax
import jax.numpy as jnp

from knowe_jax.encoders.layers import BatchNorm, Conv, Training


class Block(nn.Module):
    width: int
    stride: int
    bottleneck: bool

    @nn.compact
    def __call__(self, x: jax.Array, training: Training | None) -> jax.Array:
        width, stride = self.width, self.stride
        if self.bottleneck:
            layers = [(width, 1, 1), (width, 3, stride), (4 * width, 1, 1)]
        else:
            layers = [(width, 3, stride), (width, 3, 1)]
        y = x
        for number, layer in enumerate(layers, start=1):
            y = Conv(*layer, name=f"conv{number}")(y if number == 1 else nn.relu(y))
            y = BatchNorm(name=f"bn{number}")(y, training)
        if x.shape != y.shape:
            x = Conv(y.shape[-1], 1, stride, name="downsample.0")(x)
            x = BatchNorm(name="downsample.1")(x, training)
        return nn.relu(x + y)


class ResNet(nn.Module):
    depths: tuple[int, ...]
    bottleneck: bool

    @nn.compact
    def __call__(self, images: jax.Array, training: Training | None = None) -> jax.Array:
        """Map images [n, h, w, c] to features [n, 2048], or [n, 512] without bottlenecks."""
        x = nn.relu(BatchNorm(name="bn1")(Conv(64, 7, 2, name="conv1")(images), training))
        x = nn.max_pool(x, (3, 3), (2, 2), [(1, 1), (1, 1)])
        for stage, depth in enumerate(self.depths):
            for index in range(depth):
                stride = 2 if stage > 0 and index == 0 else 1
                name = f"layer{stage + 1}.{index}"
                x = Block(64 << stage, stride, self.bottleneck, name=name)(x, training)
        return x.astype(jnp.float32).mean((1, 2))
