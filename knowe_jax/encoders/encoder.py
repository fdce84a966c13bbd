"""A network with its weights and its preprocessing."""

import dataclasses
import functools
from dataclasses import dataclass, field
from typing import Self

import jax
import numpy as np
from flax import traverse_util

from knowe_jax.config.schema import EncoderSettings
from knowe_jax.encoders.catalogue import PUBLISHED, build_network
from knowe_jax.encoders.description import in_words
from knowe_jax.encoders.layers.texture import OUTPUT_LENGTH
from knowe_jax.encoders.networks.dinov2 import Dinov2
from knowe_jax.encoders.preprocessing import Preprocessing
from knowe_jax.encoders.siglip import network as siglip
from knowe_jax.encoders.view import View
from knowe_jax.encoders.weights.checkpoint import Checkpoint
from knowe_jax.encoders.weights.hub import HubFile
from knowe_jax.encoders.weights.pytorch import Variables, read_tensors, to_flax
from knowe_jax.errors import InputError
from knowe_jax.runtime.devices import local_mesh, replicated
from knowe_jax.storage.arrays import Arrays, save_arrays
from knowe_jax.storage.files import Json, digest
from knowe_jax.storage.paths import Location

FORMAT = 1
ENCODER_FILE = "encoder.safetensors"


@dataclass(frozen=True, eq=False)
class Encoder:
    """`weights` are Flax variables, or files that are fetched and read when first needed."""

    settings: EncoderSettings
    preprocessing: Preprocessing
    weights: Variables | HubFile | Checkpoint = field(repr=False)

    @property
    def reads_text(self) -> bool:
        """Whether `embed_texts` takes it. Asking loads nothing."""
        return isinstance(self.weights, Checkpoint) and self.weights.tokenizer_file is not None

    @property
    def reader(self) -> tuple["Encoder", int, float]:
        """The part of it that would read text, and where its features start, and their length."""
        return self, 0, OUTPUT_LENGTH if self.settings.texture else 1.0

    @property
    def is_on_hub(self) -> bool:
        """Whether its description is all that has to be stored."""
        if isinstance(self.weights, Checkpoint):
            return bool(self.weights.repository)
        return isinstance(self.weights, HubFile)

    @functools.cached_property
    def variables(self) -> Variables:
        """The weights, on every device of this host."""
        weights = self.weights
        if isinstance(weights, Checkpoint):
            return weights.image_variables(siglip.image_weight_names)
        if isinstance(weights, HubFile):
            weights = to_flax(
                read_tensors(weights.fetch()), PUBLISHED[self.settings.name].weight_names
            )
        return jax.device_put(weights, replicated(local_mesh()))

    @functools.cached_property
    def fingerprint(self) -> str:
        """A hash of all that decides its features."""
        arrays = self.own_arrays()
        return digest(self.description(), *(arrays[name] for name in sorted(arrays)))[:16]

    @property
    def dim(self) -> int:
        return _width(self.settings, self.preprocessing)

    @functools.cached_property
    def flops(self) -> float:
        """The floating-point operations of embedding one image."""
        shape = self.preprocessing
        images = np.zeros((8, shape.height, shape.width, len(shape.mean)), np.float32)
        lowered = jax.jit(build_network(self.settings).apply).lower(self.variables, images)
        return (lowered.cost_analysis() or {}).get("flops", 0) / len(images)

    def __str__(self) -> str:
        return in_words(self.description(), self.fingerprint)

    def with_view(self, view: View) -> Self:
        if isinstance(self.settings, siglip.Tower) and 0 < view.size < self.settings.patch_size:
            raise InputError(
                f"The image size must be at least {self.settings.patch_size}, the side of this "
                f"encoder's patches, not {view.size}."
            )
        settings, preprocessing = self.settings, view.applied_to(self.preprocessing)
        if view.texture and isinstance(build_network(settings), siglip.ImageTower | Dinov2):
            settings = dataclasses.replace(settings, texture=True)
        return dataclasses.replace(self, settings=settings, preprocessing=preprocessing)

    def description(self) -> Json:
        """Return all but its own arrays, for JSON. That is the whole of a Hub encoder."""
        preprocessing = dataclasses.asdict(self.preprocessing)
        for name in ("whole_from", "bicubic"):  # Stored fingerprints were taken without them.
            if not preprocessing[name]:
                del preprocessing[name]
        description = {
            "format": FORMAT,
            "encoder": {"name": self.settings.name} | self.settings.changed(),
            "preprocessing": preprocessing,
            "hub": dataclasses.asdict(self.weights) if isinstance(self.weights, HubFile) else None,
        }
        if isinstance(self.weights, Checkpoint):
            description["checkpoint"] = self.weights.description()
        return description

    @classmethod
    def from_description(cls, description: Json, arrays: Arrays) -> Self:
        stored, hub = description["preprocessing"], description.get("hub")
        weights: Variables | HubFile | Checkpoint
        if "checkpoint" in description:
            weights = Checkpoint(**description["checkpoint"])
        else:
            weights = HubFile(**hub) if hub else traverse_util.unflatten_dict(arrays, sep="/")
        kind = siglip.Tower if description["encoder"]["name"] == siglip.ANY else EncoderSettings
        return cls(
            kind().updated(description["encoder"]),
            Preprocessing(**stored | {"mean": tuple(stored["mean"]), "std": tuple(stored["std"])}),
            weights,
        )

    def save(self, path: Location) -> None:
        """Write it. A checkpoint from a folder is copied into a folder named as `path` is."""
        self.copy_files(path.with_suffix(""))
        save_arrays(path, self.own_arrays(), self.description())

    def copy_files(self, folder: Location) -> None:
        if isinstance(self.weights, Checkpoint):
            self.weights.copy_to(folder)

    def with_files_in(self, folder: Location) -> Self:
        if isinstance(self.weights, Checkpoint):
            return dataclasses.replace(self, weights=self.weights.located(folder))
        return self

    def own_arrays(self) -> Arrays:
        if isinstance(self.weights, HubFile | Checkpoint):
            return {}
        return jax.device_get(traverse_util.flatten_dict(self.weights, sep="/"))


def give_same_features(one: Encoder | None, other: Encoder | None) -> bool:
    """Whether they differ at most in how they take in very long pictures."""
    if one is None or other is None:
        return one is other
    view = View.of_model("", None, mirror=False, of_photos=True)
    return one.with_view(view).fingerprint == other.with_view(view).fingerprint


@functools.lru_cache(8)
def _width(settings: EncoderSettings, shape: Preprocessing) -> int:
    images = np.zeros((1, shape.height, shape.width, len(shape.mean)), np.float32)
    network = build_network(settings)
    return jax.eval_shape(network.init_with_output, jax.random.key(0), images)[0].shape[1]
