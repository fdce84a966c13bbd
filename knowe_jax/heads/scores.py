"""How a column scores a feature. Every parameter has the columns as its last axis."""

import abc
from dataclasses import dataclass
from typing import final

import jax

from knowe_jax.numerics import inverse_length, unit

Params = dict[str, jax.Array]


class Score(abc.ABC):
    def init(self, key: jax.Array, dim: int, columns: int) -> Params:
        """Return `weights` [dim, columns], uniform in ±1/√dim."""
        bound = dim**-0.5
        return {"weights": jax.random.uniform(key, (dim, columns), minval=-bound, maxval=bound)}

    @abc.abstractmethod
    def __call__(self, params: Params, features: jax.Array) -> jax.Array:
        """Map features [n, dim] to logits [n, columns]."""


@final
@dataclass(frozen=True)
class Dot(Score):
    """A linear layer without a bias."""

    def __call__(self, params: Params, features: jax.Array) -> jax.Array:
        return features @ params["weights"]


@final
@dataclass(frozen=True)
class Cosine(Score):
    """The cosine over a temperature: the paper's equation 2."""

    temperature: float

    def __call__(self, params: Params, features: jax.Array) -> jax.Array:
        weights = params["weights"]  # Scaling the logits is less work than scaling the weights.
        return unit(features) @ weights * (inverse_length(weights, axis=0) / self.temperature)
