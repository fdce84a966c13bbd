"""What `count` returns."""

import collections
from dataclasses import dataclass, field

from knowe_jax.classifier.answers.objects.found import counted_as
from knowe_jax.classifier.answers.prediction import Prediction

Lineage = tuple[str, ...]


@dataclass(frozen=True)
class Crossing:
    """`line` counts from 1. `direction` is `up` or `down`, or at a steep line `left` or `right`."""

    line: int
    direction: str
    seconds: float


@dataclass(frozen=True)
class Stay:
    """`zone` counts from 1, and `seconds` is all the time that was spent in it."""

    zone: int
    seconds: float


@dataclass(frozen=True)
class Track(Prediction):
    """One object that was followed through a video. `seconds` is the time of its best view.

    Attributes:
        track: its number, as in the drawing.
        first_seconds: when it appeared.
        last_seconds: when it was last seen.
        crossings: each has its `line`, `direction` and `seconds`.
        zones: each has its `zone`, and the `seconds` spent there.
    """

    track: int = 0
    first_seconds: float = 0.0
    last_seconds: float = 0.0
    crossings: tuple[Crossing, ...] = ()
    zones: tuple[Stay, ...] = ()


@dataclass(frozen=True)
class Event:
    """Something that a tracked object did, at `seconds` into the video.

    Attributes:
        what: `appears`, the direction in which it crosses a `line`, or `in` or `out` of a `zone`.
        lineage: its class, which is `()` if it is unfamiliar.
    """

    seconds: float
    track: int
    lineage: Lineage
    what: str
    line: int | None = None
    zone: int | None = None


@dataclass
class Totals:
    """Each counts by lineage, with the unfamiliar under `()`.

    Attributes:
        counts: the objects.
        lines: the crossings, for each line's number and direction.
        zones, seconds: the objects that were in each zone, and their time there together.
    """

    counts: collections.Counter[Lineage] = field(default_factory=collections.Counter)
    lines: dict[tuple[int, str], collections.Counter[Lineage]] = field(default_factory=dict)
    zones: dict[int, collections.Counter[Lineage]] = field(default_factory=dict)
    seconds: dict[int, dict[Lineage, float]] = field(default_factory=dict)

    def add(self, track: Track) -> None:
        lineage = counted_as(track)
        self.counts[lineage] += 1
        for crossing in track.crossings:
            self.lines[crossing.line, crossing.direction][lineage] += 1
        for stay in track.zones:
            self.zones[stay.zone][lineage] += 1
            so_far = self.seconds[stay.zone].get(lineage, 0)
            self.seconds[stay.zone][lineage] = round(so_far + stay.seconds, 3)


@dataclass(frozen=True)
class Count:
    """The result of counting a whole video.

    Attributes:
        tracks: in the order of their numbers.
        totals: `counts`, `lines[number, direction]` and `zones[number]`, each a `Counter` by
            lineage, such as `{("car",): 4}`. Unfamiliar objects are under `()`.
        warnings: reasons why objects may have been missed.
    """

    tracks: tuple[Track, ...]
    totals: Totals
    warnings: tuple[str, ...]
