"""Which samples are black and white. One range serves many pictures, so brightness counts."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Self, final

import numpy as np

from knowe_jax.data.photos.pictures.samples import Extent, Samples, strips

FEWEST_SHADES = 8  # Of 256. A picture that spans fewer is as good as blank.
ROUNDING = 0.01  # How far floats may stray from their range, as a share of it.
MOST_NORMALISED = 4  # White is 2.64 under ImageNet's mean and deviation.

_ANCHOR = 1 / 8  # Where in its range a sample keeps its shade, when a picture is compressed.
_WHITES = (1, 2**8 - 1, 2**10 - 1, 2**12 - 1, 2**14 - 1, 2**16 - 1)


@final
@dataclass(frozen=True)
class Range:
    black: float
    white: float

    @classmethod
    def holding(cls, extent: Extent) -> Self:
        """Return the least usual range that holds `extent`, or one around it if that is too wide.

        >>> [str(Range.holding(Extent(*x, False))) for x in ((90, 3000), (30000, 30100))]
        ['0 to 4095', '29950 to 30150']
        """
        low, high, span = extent.low, extent.high, extent.high - extent.low
        usual = (cls(0, white) for white in _WHITES[0 if extent.is_float else 1 :])
        least = next((x for x in usual if x.holds(extent)), None)
        # Up to 255 they may be ordinary photos, which must look as their files do.
        if least and not 0 < span < least.white / (64 if least.white <= 255 else 8):
            return least
        room = span / 2 or abs(high)  # For later pictures.
        return cls(low - room if low < 0 else max(0, low - room), high + room)

    def holds(self, extent: Extent) -> bool:
        slack = ROUNDING * (self.white - self.black) * extent.is_float
        return self.black - slack <= extent.low and extent.high <= self.white + slack

    def shades(self, samples: Samples) -> np.ndarray:
        """Return uint8 [h, w, c]. A faint picture keeps its brightness, and gains contrast."""
        if samples.has_profile and self != _PROFILED:
            return _PROFILED.shades(samples)
        self._require_same_unit(samples)
        extent, gain = samples.extent, 256 / (self.white - self.black)
        low, high = self._compressed(np.array(extent[:2]), extent)
        start, span = gain * (low - self.black), gain * (high - low)
        origin, offset = self.black, 0.0
        if 0 < span < 2 * FEWEST_SHADES:
            wider = FEWEST_SHADES + span / 2  # Of two faint pictures, the fainter stays so.
            origin, gain = low, wider / (high - low)
            offset = min(max(0, start - (wider - span) / 2), 255 - wider)
        # NaN is black, unless it would then vanish in a picture that has nothing else.
        missing = 255 if not span and start < FEWEST_SHADES else 0
        shades = np.empty(samples.values.shape, np.uint8)
        for rows in strips(shades):
            values = self._compressed(samples.values[rows].astype(float), extent)
            exact = (values - origin) * gain + offset
            shades[rows] = np.nan_to_num(exact, copy=False, nan=missing).clip(0, 255)
        return shades

    def __str__(self) -> str:
        return f"{self.black:.7g} to {self.white:.7g}"

    def stored(self) -> dict[str, object]:
        return {"range": [float(self.black), float(self.white)]}

    def _compressed(self, values: np.ndarray, extent: Extent) -> np.ndarray:
        """Bring the samples of a picture that goes beyond the range into it.

        The range cannot grow, since what was taught would no longer fit. So such a picture is
        scaled to fit, under a gamma that keeps its dark parts as they were and the rest brighter.
        """
        if self.holds(extent):
            return values
        low, high = min(extent.low, self.black), max(extent.high, self.white)
        gamma = np.log(_ANCHOR) / np.log(_ANCHOR * (self.white - low) / (high - low))
        shares = ((values - low) / (high - low)).clip(0, 1) ** gamma
        return self.black + (self.white - self.black) * shares

    def _require_same_unit(self, samples: Samples) -> None:
        """Fractions among counts would pass for black frames, and counts among them for glare."""
        extent, whole = samples.extent, samples.batch or samples.extent
        is_fraction = whole.is_float and whole.low < whole.high and _FRACTIONS.holds(whole)
        if (is_fraction and self.white - self.black >= 255) or (
            self == _FRACTIONS and extent.high > MOST_NORMALISED
        ):
            raise ValueError(
                f"its samples go from {extent.low:.7g} to {extent.high:.7g}, and the model's range "
                f"is {self}. Scale it to that range"
            )


_FRACTIONS, _PROFILED = Range(0, 1), Range(0, 2**16 - 1)


def range_for(extents: Iterable[Extent | None]) -> Range | None:
    """Decide one range for some pictures. Those that are not deep have `None`, and need none."""
    deep = [extent for extent in extents if extent]
    return Range.holding(Extent.around(deep)) if deep else None


def opacity(alpha: np.ndarray) -> np.ndarray:
    """Return uint8 [h, w] of deep alpha. Opaque may be 65535, or as little as white is."""
    top, is_float = float(alpha.max()), alpha.dtype.kind == "f"
    opaque = Range.holding(Extent(top, top, is_float)).white if top > 0 else 1
    return (alpha * np.float32(256 / opaque)).clip(0, 255).astype(np.uint8)
