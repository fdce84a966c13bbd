"""How a model turns deep samples into 8-bit shades."""

from typing import Protocol

import numpy as np

from knowe_jax.data.photos.pictures.ranges import Range
from knowe_jax.data.photos.pictures.samples import Extent, Samples


class Scale(Protocol):
    """A `Range`, or the rule that a model of an earlier release goes on with."""

    def shades(self, samples: Samples) -> np.ndarray:
        """Return uint8 [h, w, c]."""

    def holds(self, extent: Extent) -> bool:
        """Whether such a picture keeps its brightness beside the others."""

    def stored(self) -> dict[str, object]:
        """Return it as a model and an exported file keep it."""


def shades_of(samples: Samples, scale: Scale | None) -> np.ndarray:
    """Return uint8 [h, w, c]. Without a `scale`, the picture or its batch has its own range."""
    if samples.widened_from is not None:
        return samples.widened_from
    return (scale or Range.holding(samples.batch or samples.extent)).shades(samples)
