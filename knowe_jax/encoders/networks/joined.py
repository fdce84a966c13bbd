"""Several networks as one. Each takes its own view of one picture."""

from dataclasses import dataclass

import flax.linen as nn
import jax
import jax.numpy as jnp

from knowe_jax.config.schema import EncoderSettings
from knowe_jax.encoders.layers.convolutional import Training
from knowe_jax.encoders.preprocessing import Preprocessing
from knowe_jax.numerics import unit

_GREY = (0.299, 0.587, 0.114)  # As Pillow weighs the channels.


@dataclass(frozen=True)
class Branch:
    """`length` is that of its features, among joined ones of length 1."""

    network: nn.Module
    preprocessing: Preprocessing
    length: float

    @property
    def crop(self) -> float:
        return 1.0 if self.preprocessing.whole_from == 1 else self.preprocessing.crop

    def view(self, images: jax.Array) -> jax.Array:
        """Map pictures [n, side, side, 3], from −1 to 1, to the network's input."""
        own, side = self.preprocessing, images.shape[1]
        margin = round(side * (1 - self.crop) / 2)
        pixels = images[:, margin : side - margin, margin : side - margin].astype(jnp.float32)
        pixels = jax.image.resize(pixels, (len(images), own.height, own.width, 3), "bilinear")
        if len(own.mean) == 1:
            pixels = jnp.sum(pixels * jnp.array(_GREY), 3, keepdims=True)
        inputs = ((pixels + 1) / 2 - jnp.array(own.mean)) / jnp.array(own.std)
        return inputs.astype(images.dtype)


@dataclass(frozen=True)
class Joined(EncoderSettings):
    parts: tuple[Branch, ...] = ()

    def preprocessing(self, mirror: bool) -> Preprocessing:
        """The whole picture, squashed to a square that has enough pixels for every part."""
        side = max(round(x.preprocessing.width / x.crop) for x in self.parts)
        half = (0.5,) * 3
        return Preprocessing(side, side, half, half, mirror=mirror, whole_from=1.0, bicubic=True)


class SideBySide(nn.Module):
    joined: Joined

    @nn.compact
    def __call__(self, images: jax.Array, training: Training | None = None) -> jax.Array:
        """Map images [n, side, side, 3] to features [n, dim], of length 1."""
        features = []
        for place, part in enumerate(self.joined.parts):
            network = part.network.clone(parent=self, name=str(place))
            features.append(part.length * unit(network(part.view(images), training)))
        return jnp.concatenate(features, 1)
