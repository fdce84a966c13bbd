"""The networks, by name."""

from collections.abc import Callable

import flax.linen as nn

from knowe_jax.config import EncoderSettings
from knowe_jax.encoders.narrow import Narrow
from knowe_jax.encoders.resnet import ResNet
from knowe_jax.encoders.resnet12 import ResNet12
from knowe_jax.encoders.vit import Dinov2
from knowe_jax.errors import unknown

TRAINABLE: dict[str, Callable[[EncoderSettings], nn.Module]] = {
    "narrow": lambda settings: Narrow(settings.widths),
    "resnet12": lambda _: ResNet12(),
    "resnet18": lambda _: ResNet((2, 2, 2, 2), bottleneck=False),
    "resnet50": lambda _: ResNet((3, 4, 6, 3), bottleneck=True),
}
ARCHITECTURES = TRAINABLE | {
    "dinov2-small": lambda _: Dinov2(384),
    "dinov2-base": lambda _: Dinov2(768),
}
SMALLEST_IMAGE = 16  # ResNet-12 halves its maps four times.


def build_network(settings: EncoderSettings) -> nn.Module:
    if settings.name not in ARCHITECTURES:
        raise unknown("encoder", settings.name, ARCHITECTURES)
    return ARCHITECTURES[settings.name](settings)
