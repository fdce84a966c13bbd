"""The ImageNet ResNets, version 1.5. Layers carry their usual PyTorch names."""

import re
from dataclasses import replace

import flax.linen as nn
import jax
import jax.numpy as jnp

from knowe_jax.encoders.family import Family, Published
from knowe_jax.encoders.layers.convolutional import BatchNorm, Conv, Training
from knowe_jax.encoders.layers.probes import LAST_MAP, probed
from knowe_jax.encoders.preprocessing import IMAGENET
from knowe_jax.encoders.weights.hub import HubFile
from knowe_jax.encoders.weights.pytorch import Tensors, split_name


class ResidualBlock(nn.Module):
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
                x = ResidualBlock(64 << stage, stride, self.bottleneck, name=name)(x, training)
        return probed(self, LAST_MAP, x.astype(jnp.float32)).mean((1, 2))


def _weight_names(name: str) -> tuple[str, ...] | None:
    if re.fullmatch(r"fc\.(weight|bias)|.*\.num_batches_tracked", name):
        return None
    return split_name(name, block=r"layer\d\.\d+")


def _recognise(tensors: Tensors) -> str | None:
    if "layer1.0.conv1.weight" not in tensors:
        return None
    return "resnet50" if "layer1.0.conv3.weight" in tensors else "resnet18"


FAMILY = Family(
    networks={
        "resnet18": lambda _: ResNet((2, 2, 2, 2), bottleneck=False),
        "resnet50": lambda _: ResNet((3, 4, 6, 3), bottleneck=True),
    },
    published=Published(
        description="a timm ResNet",
        sources={
            "resnet18": HubFile(
                "timm/resnet18.a1_in1k",
                "491b427b45c94c7fb0e78b5474cc919aff584bbf",
                "80c49dee3da4822c009c5a7fe591e9223c5a2cfcf95a4067ca4dfb5a7b89c612",
            ),
            "resnet50": HubFile(
                "timm/resnet50.a1_in1k",
                "767268603ca0cb0bfe326fa87277f19c419566ef",
                "773525d5821de224f8f30c33377b7a795d7863e08522698200d3217d3f2a41bb",
            ),
        },
        preprocessing=replace(IMAGENET, crop=0.95, round_offsets=True),
        weight_names=_weight_names,
        recognise=_recognise,
    ),
)
