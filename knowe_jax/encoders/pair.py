"""Two encoders as one, such as `siglip2-base+dinov2-small`."""

import dataclasses
import functools
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self, final

import numpy as np

from knowe_jax.encoders.catalogue import build_network
from knowe_jax.encoders.encoder import FORMAT, Encoder
from knowe_jax.encoders.networks.joined import Branch, Joined
from knowe_jax.encoders.siglip.network import ImageTower
from knowe_jax.encoders.view import View
from knowe_jax.encoders.weights.pytorch import Variables
from knowe_jax.storage.arrays import Arrays, below, load_arrays
from knowe_jax.storage.files import Json
from knowe_jax.storage.paths import Location

# Within a domain, SigLIP's features vary less than others' do. This evens the two out.
_BESIDE_SIGLIP = 0.6


@final
@dataclass(frozen=True, eq=False)
class EncoderPair(Encoder):
    """Its `parts` hold the weights. It has its own only once a method has tuned them."""

    settings: Joined
    parts: tuple[Encoder, ...]

    @classmethod
    def of(cls, parts: Sequence[Encoder]) -> Self:
        networks = [build_network(x.settings) for x in parts]
        lengths = np.array([1 if isinstance(x, ImageTower) else _BESIDE_SIGLIP for x in networks])
        shapes, lengths = [x.preprocessing for x in parts], lengths / np.linalg.norm(lengths)
        name = "+".join(x.settings.name for x in parts)
        joined = Joined(name, parts=tuple(map(Branch, networks, shapes, lengths.tolist())))
        return cls(joined, joined.preprocessing(any(x.mirror for x in shapes)), {}, tuple(parts))

    @property
    def reads_text(self) -> bool:
        return any(part.reads_text for part in self.parts)

    @property
    def reader(self) -> tuple[Encoder, int, float]:
        place = int(np.argmax([part.reads_text for part in self.parts]))
        start = sum(part.dim for part in self.parts[:place])
        return self.parts[place], start, self.settings.parts[place].length

    @property
    def is_on_hub(self) -> bool:
        return all(part.is_on_hub for part in self.parts)

    @functools.cached_property
    def variables(self) -> Variables:
        if self.weights:
            return super().variables
        joined: Variables = {}
        for place, part in enumerate(self.parts):
            for collection, arrays in part.variables.items():
                joined.setdefault(collection, {})[str(place)] = arrays
        return joined

    def with_view(self, view: View) -> Self:
        """A SigLIP was trained at one size, so a size is for the part beside it."""
        view = dataclasses.replace(view, texture=False)  # It is as wide already.
        is_fixed = [isinstance(part.network, ImageTower) for part in self.settings.parts]
        other = view if all(is_fixed) else dataclasses.replace(view, size=0)
        pairs = zip(self.parts, is_fixed, strict=True)
        return self.of([part.with_view(other if fixed else view) for part, fixed in pairs])

    def description(self) -> Json:
        return {"format": FORMAT, "parts": [part.description() for part in self.parts]}

    def copy_files(self, folder: Location) -> None:
        for place, part in enumerate(self.parts):
            part.copy_files(folder / str(place))

    def with_files_in(self, folder: Location) -> Self:
        return self.of([x.with_files_in(folder / str(place)) for place, x in enumerate(self.parts)])

    def own_arrays(self) -> Arrays:
        return {
            f"{place}/{name}": array
            for place, part in enumerate(self.parts)
            for name, array in part.own_arrays().items()
        }


def described_encoder(description: Json, arrays: Arrays) -> Encoder:
    """The inverse of `description` and `own_arrays`."""
    if "parts" not in description:
        return Encoder.from_description(description, arrays)
    parts = enumerate(description["parts"])
    return EncoderPair.of([described_encoder(x, below(f"{place}/", arrays)) for place, x in parts])


def load_encoder(path: Location) -> Encoder:
    """The inverse of `save`."""
    arrays, description = load_arrays(path, FORMAT)
    return described_encoder(description, arrays).with_files_in(path.with_suffix(""))
