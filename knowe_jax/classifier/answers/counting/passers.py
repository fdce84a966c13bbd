"""One followed object: its best views, its name, and what it did at the lines and zones."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np
from PIL import Image

from knowe_jax.classifier.answers.counting.results import Crossing, Event, Stay, Track
from knowe_jax.classifier.answers.counting.stretches import KeyFrame
from knowe_jax.classifier.answers.objects.finder import Finder
from knowe_jax.classifier.answers.objects.found import counted_as
from knowe_jax.classifier.answers.prediction import Prediction
from knowe_jax.data.photos.crops import cut_out
from knowe_jax.tracking import constants
from knowe_jax.tracking.following import Point, are_at_edge
from knowe_jax.tracking.places import Journey, Passing, Places


class _View(NamedTuple):
    """`content` is a crop, or the detection's details."""

    is_whole: bool
    score: float
    seconds: float
    content: Image.Image | np.ndarray


class Passer:
    """Attributes:
    number, answer: it gets both when it is named.
    points: in the frame's pixels. They wait here until it has its name.
    """

    def __init__(self, places: Places) -> None:
        self.number, self.points = 0, list[Point]()
        self.answer: Prediction | None = None
        self._views, self._journey = list[_View](), Journey(places)
        self._passings, self._crossings = list[Passing](), list[Crossing]()
        self._first = self._last = 0.0

    def see(self, seen: KeyFrame, row: int, seconds: float) -> None:
        box, score = seen.found.boxes[row], float(seen.found.scores[row])
        if self.answer or any(x.score == score for x in self._views):  # The same look again.
            return
        details, corners = seen.found.details, tuple(box.astype(int).tolist())
        content = cut_out(seen.image, corners) if details is None else details[row].copy()
        view = _View(not are_at_edge(box[None], seen.image.size)[0], score, seconds, content)
        views = sorted([*self._views, view], key=lambda x: x[:2], reverse=True)
        self._views = [x for x in views if x.is_whole == views[0].is_whole][: constants.VIEWS]

    def go(self, points: Sequence[Point], has_ended: bool) -> None:
        self.points += points
        self._passings += self._journey.go(points)
        self._passings += self._journey.end() if has_ended else []
        self._last = points[-1].seconds if points else self._last

    @property
    def needs_name(self) -> bool:
        """The later it is named, the better its views."""
        return (
            bool(self._passings)
            or self._last - self.points[0].seconds >= constants.LONGEST_NAMELESS
        )

    def name(self, number: int, finder: Finder, path: Path | None) -> None:
        answer = finder.named_together([x.content for x in self._views])
        self.answer = replace(answer, path=path, seconds=self._views[0].seconds)
        self.number, self._first, self._views = number, self.points[0].seconds, []
        self._passings.insert(0, Passing(self._first, "appears", 0))

    @property
    def lineage(self) -> tuple[str, ...]:
        return counted_as(self.answer) if self.answer else ()

    def take_events(self) -> list[Event]:
        events, passings, self._passings = [], self._passings, []
        for seconds, what, place in passings:
            event = Event(round(seconds, 3), self.number, self.lineage, what)
            if what in ("in", "out"):
                event = replace(event, zone=place + 1)
            elif what != "appears":
                event = replace(event, line=place + 1)
                self._crossings.append(Crossing(place + 1, what, event.seconds))
            events.append(event)
        return events

    def track(self) -> Track:
        return Track(
            **vars(self.answer),
            track=self.number,
            first_seconds=self._first,
            last_seconds=self._last,
            crossings=tuple(self._crossings),
            zones=tuple(Stay(x + 1, round(y, 3)) for x, y in sorted(self._journey.stays.items())),
        )
