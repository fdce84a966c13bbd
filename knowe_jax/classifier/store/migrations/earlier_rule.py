"""How models of formats 1 to 3, which have no range, go on converting deep pictures."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, final

import numpy as np

from knowe_jax.data.photos.pictures.ranges import MOST_NORMALISED, ROUNDING, Range
from knowe_jax.data.photos.pictures.samples import Extent, Samples
from knowe_jax.data.photos.pictures.scales import Scale, shades_of

_DEPTHS = (8, 10, 12, 14, 16)


@final
@dataclass(frozen=True)
class EarlierRule:
    """The conversion that the photos of a model of `format` 2 or 3 went through. 1 is as 2.

    Such a model does not say whether any of them was deep, so its sums fit no other.
    """

    format: int

    @property
    def is_by_picture(self) -> bool:
        return self.format == 3

    def shades(self, samples: Samples) -> np.ndarray:
        """Return uint8 [h, w, c]."""
        values, (low, high, _) = samples.values, samples.extent
        if samples.origin == "array" and samples.batch:
            shades = self._of_array(samples, samples.batch.low, samples.batch.high)
        else:
            shades = _by_depth(samples) if self.is_by_picture else _by_type(values)
        shades = shades.clip(0, 255).astype(np.uint8)
        if (shades == shades[0, 0]).all() and not (values == values[0, 0]).all():
            raise ValueError(
                f"its samples go from {low:.7g} to {high:.7g}, which is blank to a model from "
                "an earlier release. Make the model again from its photos"
            )
        return shades

    def holds(self, extent: Extent) -> bool:
        return not self.is_by_picture

    def stored(self) -> dict[str, object]:
        return {"earlier_rule": self.format}

    def __str__(self) -> str:
        return "each picture's own depth" if self.is_by_picture else "the whole of 16 bits"

    def _of_array(self, samples: Samples, low: float, high: float) -> np.ndarray:
        values, white = samples.values, 255 if high > MOST_NORMALISED else 1
        if samples.is_float and high <= (1 + ROUNDING) * white:
            return np.rint(values * (255 / white))
        if samples.is_float or low < 0 or high >= 2**16:  # No release took these.
            return shades_of(samples, None)
        if self.is_by_picture:
            return _shifted(values, int(high))
        return values >> 8 if values.dtype == np.uint16 or high > 255 else values


def scale_in(stored: Mapping[str, Any]) -> Scale | None:
    """The inverse of `Scale.stored`, for a model or an exported file of any format."""
    if "range" in stored:
        return Range(*map(float, stored["range"]))
    return (
        EarlierRule(np.asarray(stored["earlier_rule"]).item()) if "earlier_rule" in stored else None
    )


def _by_type(values: np.ndarray) -> np.ndarray:
    if values.dtype.name == "uint16" or values.max() > 255:
        return np.nan_to_num(values // 256)
    is_fraction = values.dtype.kind == "f" and values.max() <= 1
    return np.rint(255 * values) if is_fraction else np.nan_to_num(values)


def _by_depth(samples: Samples) -> np.ndarray:
    values = samples.values
    if samples.has_profile or (samples.origin == "image" and values.shape[2] == 3):
        return values >> 8
    if samples.is_float:
        values = np.nan_to_num(values, posinf=0, neginf=0).clip(0, 2**30)
        values = np.rint(255 * values.clip(0, 1) if values.max() < 2 else values).astype(np.int32)
    return _shifted(values, int(values.max()))


def _shifted(values: np.ndarray, top: int) -> np.ndarray:
    bits = next((x for x in _DEPTHS if top < 1 << x), top.bit_length())
    if 8 < bits < 16 and any(top % x == 0 and not (values % x).any() for x in (256, 257)):
        bits = 16
    return values.astype(np.int64) >> (bits - 8)
