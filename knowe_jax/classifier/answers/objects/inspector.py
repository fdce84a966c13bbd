"""From a photo to what departs in it from its product's normal photos. It needs no JAX."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from PIL import Image

from knowe_jax.classifier.answers.objects.found import Found
from knowe_jax.classifier.answers.prediction import Prediction, prediction
from knowe_jax.classifier.sample import Sample
from knowe_jax.detection.departures import THRESHOLD, Normal, flaws_in
from knowe_jax.taxonomy import Label


class Inspection(NamedTuple):
    """`heat` [grid, grid] is each patch's strength, or `None` if its product has no threshold."""

    flaws: tuple[Found, ...]
    heat: np.ndarray | None


@dataclass(frozen=True, eq=False)
class Inspector:
    """Attributes:
    look: from a photo and a zoom to its patches [grid, grid, dim].
    identify: answers which of the products a photo shows.
    """

    products: Mapping[Label, Normal | None]
    look: Callable[[Image.Image, int], np.ndarray]
    identify: Callable[[Image.Image, Sample | None], Prediction]

    def inspect(
        self, image: Image.Image, sample: Sample | None, known: np.ndarray, threshold: float | None
    ) -> Inspection:
        """`known` are the boxes [n, 4] of the photo's taught objects, in its pixels."""
        if len(self.products) > 1:
            answer = self.identify(image, sample)
        else:
            answer = prediction(np.ones(1), [*self.products], 1, sample, None)
        if not (normal := self.products[Label(*answer.lineage)]):
            return Inspection((), None)
        strengths, sides = normal.strengths(self.look(image, normal.zoom)), np.tile(image.size, 2)
        found = flaws_in(strengths, THRESHOLD if threshold is None else threshold, known / sides)
        # Outwards, so that a box in a tiny photo keeps an area.
        boxes = np.c_[np.floor(found.boxes * sides)[:, :2], np.ceil(found.boxes * sides)[:, 2:]]
        flaws = (
            Found(**vars(replace(answer, unfamiliar=True, familiarity=-x)), box=(*y,), objectness=x)
            for x, y in zip(found.scores.tolist(), boxes.astype(int).tolist(), strict=True)
        )
        return Inspection(tuple(flaws), strengths.max(0))
