"""Lines and zones, and what one track's path does at them. An object is where its centre is."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np

from knowe_jax.detection.boxes import box_centres, box_sides
from knowe_jax.detection.tiles import Size
from knowe_jax.errors import InputError
from knowe_jax.tracking.constants import MARGIN
from knowe_jax.tracking.following import Point

MOST_PLACES, MOST_CORNERS = 100, 1000


@dataclass(frozen=True, eq=False)
class Line:
    """`ends` are [2, 2]."""

    ends: np.ndarray

    @property
    def directions(self) -> tuple[str, str]:
        """Against its normal, and along it."""
        return ("up", "down") if self.normal[1] >= abs(self.normal[0]) else ("left", "right")

    @property
    def normal(self) -> np.ndarray:
        """[2], of length 1. It points mostly down or right, whichever end comes first."""
        x, y = self.ends[1] - self.ends[0]
        normal = np.array([-y, x]) / np.hypot(x, y)
        return normal * np.sign(normal[int(abs(x) >= abs(y))])

    def spans(self, point: np.ndarray) -> bool:
        along = self.ends[1] - self.ends[0]
        return bool(0 <= (point - self.ends[0]) @ along <= along @ along)


@dataclass(frozen=True, eq=False)
class Zone:
    """`corners` are [n, 2]."""

    corners: np.ndarray

    def distances(self, points: np.ndarray) -> np.ndarray:
        """Return [n]: how far points [n, 2] are outside. Inside, by the even-odd rule, it is 0."""
        edges, offsets = np.roll(self.corners, -1, 0) - self.corners, points[:, None] - self.corners
        straddles = (offsets[..., 1] >= 0) != (offsets[..., 1] >= edges[:, 1])
        turns = edges[:, 0] * offsets[..., 1] - edges[:, 1] * offsets[..., 0]
        is_inside = (straddles & ((turns > 0) == (edges[:, 1] > 0))).sum(1) % 2 == 1
        shares = ((offsets * edges).sum(2) / (edges**2).sum(1).clip(1e-9)).clip(0, 1)
        nearest = np.linalg.norm(offsets - shares[..., None] * edges, axis=2).min(1)
        return np.where(is_inside, 0, nearest)


class Places(NamedTuple):
    lines: list[Line]
    zones: list[Zone]

    @classmethod
    def of(cls, lines: Iterable[Any], zones: Iterable[Any]) -> Self:
        """Each is given as points, or as their coordinates in one list."""
        own = cls(
            [Line(_points("line", x)) for x in lines], [Zone(_points("zone", x)) for x in zones]
        )
        if len(own.lines) + len(own.zones) > MOST_PLACES:
            raise InputError(f"Give at most {MOST_PLACES} lines and zones.")
        return own

    def require_within(self, size: Size) -> None:
        shapes = [("line", x.ends) for x in self.lines] + [("zone", x.corners) for x in self.zones]
        for kind, points in shapes:
            is_outside = (points.min(0) >= size).any() or (points.max(0) <= 0).any()
            if is_outside or points.max() <= 1:
                fault = "is outside the frame" if is_outside else "is within one pixel"
                raise InputError(
                    f"The {kind} {','.join(f'{x:g}' for x in points.flat)} {fault}. Give pixels "
                    f"from the top left. The upright frame is {size[0]} wide and {size[1]} high."
                )


def _points(kind: str, given: Any) -> np.ndarray:
    try:
        points = np.array(given.split(",") if isinstance(given, str) else given, float)
        points = points.reshape(-1, 2)
    except (TypeError, ValueError):
        points = np.zeros((0, 2))
    fewest, most = (2, 2) if kind == "line" else (3, MOST_CORNERS)
    if fewest <= len(points) <= most and np.abs(points).max() < 1e6:
        if np.linalg.matrix_rank(points - points[0]) == fewest - 1:
            return points
        raise InputError(f"The {kind} {given} has no {'length' if most == 2 else 'area'}.")
    form = "X,Y,X,Y: its two ends" if most == 2 else f"X,Y,X,Y,X,Y: 3 to {most:,} corners"
    raise InputError(f"A {kind} is {form}, in pixels. {str(given)[:80]!r} is not.")


class Passing(NamedTuple):
    """`what` is a line's direction, or `in` or `out` of a zone. `place` counts from 0 in each."""

    seconds: float
    what: str
    place: int


class Journey:
    """One track's way among the places.

    It has crossed a line or left a zone only when it is well past it, so jitter counts once.

    Attributes:
        stays: the seconds in each zone that it has entered.
    """

    def __init__(self, places: Places) -> None:
        self._places, self._last = places, list[Point]()
        self._sides: dict[int, bool] = {}  # Whether it counts as on the side of a line's normal.
        self._met: dict[int, float | None] = {}  # When it last met a line, if between its ends.
        self._inside: dict[int, float] = {}  # When it was last in the zones that it has not left.
        self.stays: dict[int, float] = {}

    def go(self, points: Sequence[Point]) -> list[Passing]:
        if not points:
            return []
        points, self._last = [*self._last, *points], [points[-1]]
        times, boxes = np.array([x.seconds for x in points]), np.array([x.box for x in points])
        path = times, box_centres(boxes), box_sides(boxes)
        return sorted([*self._at_lines(*path), *self._at_zones(*path)], key=lambda x: x.seconds)

    def end(self) -> list[Passing]:
        return [Passing(seconds, "out", place) for place, seconds in self._inside.items()]

    def _at_lines(
        self, times: np.ndarray, centres: np.ndarray, sides: np.ndarray
    ) -> Iterator[Passing]:
        for place, line in enumerate(self._places.lines):
            offsets = (centres - line.ends[0]) @ line.normal
            are_clear = np.abs(offsets) > MARGIN * sides @ np.abs(line.normal)
            self._sides.setdefault(place, offsets[0] > 0)
            for row in range(1, len(times)):
                if (side := offsets[row] > 0) != (offsets[row - 1] > 0):
                    share = offsets[row] / (offsets[row] - offsets[row - 1])
                    when, where = (x[row] + share * (x[row - 1] - x[row]) for x in (times, centres))
                    self._met[place] = float(when) if line.spans(where) else None
                if are_clear[row] and side != self._sides[place]:
                    self._sides[place] = side
                    if (met := self._met[place]) is not None:
                        yield Passing(met, line.directions[int(side)], place)

    def _at_zones(
        self, times: np.ndarray, centres: np.ndarray, sides: np.ndarray
    ) -> Iterator[Passing]:
        for place, zone in enumerate(self._places.zones):
            distances = zone.distances(centres)
            is_in = (distances == 0).astype(float)
            if is_in.any():
                self.stays[place] = self.stays.get(place, 0) + float(np.trapezoid(is_in, times))
            for seconds, distance, own in zip(times.tolist(), distances, sides, strict=True):
                if not distance:
                    if place not in self._inside:
                        yield Passing(seconds, "in", place)
                    self._inside[place] = seconds
                elif distance > MARGIN * own.min() and place in self._inside:
                    yield Passing(self._inside.pop(place), "out", place)
