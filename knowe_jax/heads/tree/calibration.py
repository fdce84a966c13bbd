"""How far a cosine can be trusted, as the stand-ins show."""

from typing import NamedTuple

import jax.numpy as jnp
import numpy as np

from knowe_jax.heads.tree.classes import Classes
from knowe_jax.heads.tree.constants import CONSTANTS
from knowe_jax.heads.tree.grouping import spaced_rows
from knowe_jax.heads.tree.metric import Metric
from knowe_jax.heads.tree.naming import Naming
from knowe_jax.heads.tree.stand_ins import HeldOut, StandIns
from knowe_jax.numerics import Array, bucket, host_log_softmax


class Calibration(NamedTuple):
    """Attributes:
    sharpness: log odds between classes, for each unit of cosine.
    known, stranger: the usual best cosine of a photo whose class is taught, and is not.
    measured: the share of classes that have enough photos to be measured.
    vouched: how far names make the poor photos familiar, where no class is measured.
    """

    sharpness: Array | float
    known: Array | float
    stranger: Array | float
    measured: Array | float
    vouched: Array | float = 0.0

    @property
    def deviation(self) -> Array | float:
        """Of either cosine. Stand-ins cannot show it, but it is nearly the same in every domain."""
        return CONSTANTS.deviation * self.known**0.5

    @property
    def limit(self) -> Array | float:
        """The least cosine that is familiar. A poor photo falls further if no class is near."""
        gap = (1 - self.vouched) * jnp.maximum(self.known - self.stranger, 0)
        return self.known - CONSTANTS.limit_deviations * self.deviation - CONSTANTS.limit_gap * gap


def stand_ins_for(classes: Classes, metric: Metric, naming: Naming | None) -> StandIns:
    """Few classes get many draws each."""
    return StandIns(
        classes, metric, naming, max(2048 // bucket(int(classes.is_plain.sum()), 2), 64)
    )


def calibrated(classes: Classes, metric: Metric, naming: Naming | None) -> Calibration:
    plain = int(classes.is_plain.sum())
    guess = CONSTANTS.lone_sharpness * np.log(max(int(classes.has_photos.sum()), 2))
    named = naming.weight if naming else 0.0
    guess *= 1 - CONSTANTS.name_overlap * named  # Good names say much the same as the photos.
    measurable = np.flatnonzero(classes.is_plain & ~classes.is_lone)
    if not len(measurable):
        vouched = named if naming and naming.vouches_for_photos else 0.0
        return Calibration(guess, CONSTANTS.lone_cosine, _between(classes, metric), 0.0, vouched)
    held = stand_ins_for(classes, metric, naming).held_out(spaced_rows(classes.means, measurable))
    measured, photos = len(measurable) / plain, np.sum(classes.counts[measurable] - 1)
    # Temperatures are averaged, so that a few photos that are all right prove no certainty.
    weight = measured * (1 - 1 / np.sqrt(photos + 1))
    # The model has the photo that each stand-in's class had to do without.
    best = _best_sharpness(held) * np.sqrt(1 + len(measurable) / photos)
    sharpness = 1 / (weight / best + (1 - weight) / guess) if plain > 1 else guess
    known = measured * held.usual.max(1).mean() + (1 - measured) * CONSTANTS.lone_cosine
    known = max(float(known), CONSTANTS.lone_cosine)
    stranger = held.usual[:, 1:].max(1).mean() if plain > 1 else 0
    return Calibration(float(sharpness), known, float(stranger), measured)


def _best_sharpness(held: HeldOut) -> float:
    """Halve the range until the likelihood is level. It is concave, so that is its peak."""
    low, high, margins = 1.0, 1000.0, held.cosines - held.cosines[..., :1]
    for _ in range(16):
        middle = float(np.sqrt(low * high))
        slope = np.sum(np.exp(host_log_softmax(middle * margins + held.names)) * margins)
        low, high = (low, middle) if slope > 0 else (middle, high)
    return low


def _between(classes: Classes, metric: Metric) -> float:
    """The usual best cosine of a class with another."""
    means = metric.means[classes.has_photos]
    sample = spaced_rows(means, np.arange(len(means)))
    lengths = np.sqrt(np.sum(means**2, 1) + metric.lift)
    cosines = (means[sample] @ means.T + metric.lift) / lengths / lengths[sample, None]
    cosines[np.arange(len(sample)), sample] = 0
    return float(cosines.max(1).mean())
