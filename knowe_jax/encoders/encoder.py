"""A network with its weights and its preprocessing."""

import dataclasses
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import jax
import jax.numpy as jnp
from flax import traverse_util

from knowe_jax.config import EncoderSettings
from knowe_jax.devices import compute_dtype
from knowe_jax.storage import load_arrays, save_arrays

FORMAT = 1


@dataclass(frozen=True)
class Preprocessing:
    """The images that a network expects. `mean` and `std` are per channel, for values in [0, 1]."""

    height: int
    width: int
    mean: tuple[float, ...]
    std: tuple[float, ...]

    def normalise(self, images: jax.Array) -> jax.Array:
        """Map pixels [n, h, w, c] in [0, 255] to the network's input."""
        mean, std = 255 * jnp.array(self.mean), 255 * jnp.array(self.std)
        return ((images - mean) / std).astype(compute_dtype())


@dataclass(frozen=True)
class Encoder:
    settings: EncoderSettings
    preprocessing: Preprocessing
    variables: dict[str, Any]

    def save(self, path: Path) -> None:
        header = {
            "format": FORMAT,
            "encoder": self.settings.flat(),
            "preprocessing": dataclasses.asdict(self.preprocessing),
        }
        save_arrays(path, traverse_util.flatten_dict(self.variables, sep="/"), header)

    @classmethod
    def load(cls, path: Path) -> Self:
        arrays, header = load_arrays(path, FORMAT)
        stored = header["preprocessing"]
        stored |= {"mean": tuple(stored["mean"]), "std": tuple(stored["std"])}
        return cls(
            EncoderSettings().updated(header["encoder"]),
            Preprocessing(**stored),
            traverse_util.unflatten_dict(arrays, sep="/"),
        )
