"""A deep picture: one whose numbers are not 8-bit shades, and need a range to become such."""

import functools
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Literal, NamedTuple, Self

import numpy as np

_STRIP = 1_000_000  # Pixels, so that a large picture is never held as float64.
_MOST_STRAYS = 20  # Hot or dead pixels, at each end. At most one sample in 1,000 is one.


class Extent(NamedTuple):
    """The darkest and the brightest of some samples."""

    low: float
    high: float
    is_float: bool

    @classmethod
    def around(cls, extents: Iterable[Self]) -> Self:
        lows, highs, are_float = zip(*extents, strict=True)
        return cls(min(lows), max(highs), any(are_float))


@dataclass(frozen=True, eq=False)
class Samples:
    """Attributes:
    values: [h, w, 1 or 3], integers or floats.
    alpha: uint8 [h, w], if it has any.
    batch: that of the whole array that it came in.
    has_profile: whether a colour profile says what each of its 16-bit values means.
    """

    values: np.ndarray
    alpha: np.ndarray | None
    origin: Literal["file", "image", "array"]
    batch: Extent | None = None
    has_profile: bool = False

    @property
    def is_float(self) -> bool:
        return self.values.dtype.kind == "f"

    @functools.cached_property
    def extent(self) -> Extent:
        """That of its finite, visible samples. A few strays count only if the rest is blank."""
        shown = self.alpha if self.alpha is not None and self.alpha.any() else None
        kept, ends = 1 + min(_MOST_STRAYS, self.values.size // 1000), []
        for rows in strips(self.values):
            part = self.values[rows] if shown is None else self.values[rows][shown[rows] > 0]
            part = part[np.isfinite(part)] if self.is_float else part.ravel()
            if len(part) > 2 * kept:
                part = np.partition(part, (kept, len(part) - kept))
                part = np.concatenate([part[:kept], part[-kept:]])
            ends.append(part)
        order = np.sort(np.concatenate(ends))
        if not len(order):
            raise ValueError("all its samples are NaN or infinite. Export it again")
        if len(order) < 2 * kept or order[kept - 1] == order[-kept]:
            kept = 1
        return Extent(float(order[kept - 1]), float(order[-kept]), self.is_float)

    @functools.cached_property
    def widened_from(self) -> np.ndarray | None:
        """The uint8 [h, w, c] that it is an exact copy of, times 257 or 256 or divided by 255."""
        # A blank frame or a mask may be such a copy by chance, and so may a few round numbers.
        for step, fewest in ((1 / 255, 2),) if self.is_float else ((257, 2), (256, 8)):
            if (shades := _whole_steps(self.values, step)) is not None:
                is_used = np.zeros(256, bool)
                is_used[shades] = True
                if is_used.sum() >= fewest and is_used[1:-1].any():
                    return shades
        return None


def strips(values: np.ndarray) -> Iterator[slice]:
    """Cut the rows of [h, w, ...] into parts."""
    rows = max(1, _STRIP // values.shape[1])
    return (slice(top, top + rows) for top in range(0, len(values), rows))


def _whole_steps(values: np.ndarray, step: float) -> np.ndarray | None:
    shades = np.empty(values.shape, np.uint8)
    error = max(1e-6, float(np.finfo(values.dtype).eps)) if values.dtype.kind == "f" else 0
    for rows in (slice(1), *strips(values)):  # The first row nearly always settles it.
        exact = values[rows].astype(float) / step
        if not np.isfinite(exact).all():
            return None
        shades[rows] = np.rint(exact).clip(0, 255)
        if (np.abs(exact - shades[rows]) > error * exact).any():
            return None
    return shades
