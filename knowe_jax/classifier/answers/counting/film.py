"""The video with boxes, trails, lines, zones and running totals.

A frame waits, as a JPEG, until every track in it is certain and has its name.
"""

import collections
import contextlib
import io
import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw

from knowe_jax.classifier.answers.counting.results import Event, Lineage
from knowe_jax.classifier.answers.objects.drawing import colour_of
from knowe_jax.classifier.answers.pictures.sheets import font_of, shortened
from knowe_jax.data.photos.videos.footage import Footage
from knowe_jax.data.photos.videos.frames import TimedFrame
from knowe_jax.data.photos.videos.writing import video_writer
from knowe_jax.detection.boxes import box_centres
from knowe_jax.tracking.following import Point
from knowe_jax.tracking.places import Places

_TRAIL = 1.5  # Seconds.
_MOST_CLASSES = 6
_PLACE_COLOUR = 255, 214, 0


@dataclass
class _Path:
    """`rows` [n, 5] are times with boxes."""

    lineage: Lineage
    rows: np.ndarray
    has_ended: bool = False


class Film:
    """Attributes:
    footage: the given one, whose frames are kept here as they are read.
    """

    def __init__(
        self, footage: Footage, places: Places, write: Callable[[float, Image.Image], None]
    ) -> None:
        self.footage = footage._replace(frames=map(self._kept, footage.frames))
        self._places, self._write = places, write
        self._frames = collections.deque[tuple[float, io.BytesIO]]()
        self._paths, self._events = dict[int, _Path](), list[Event]()
        self._classes = collections.Counter[Lineage]()
        self._numbers: dict[Lineage, int] = {}
        self._tallies = collections.Counter[tuple[int | None, int | None, str]]()
        self._unit = max(round(math.prod(footage.size) ** 0.5 / 220), 1)
        self._font = font_of(max(5 * self._unit, 10))

    def add(
        self,
        number: int,
        lineage: Lineage,
        points: Sequence[Point],
        events: Sequence[Event],
        has_ended: bool,
    ) -> None:
        path = self._paths.setdefault(number, _Path(lineage, np.zeros((0, 5))))
        path.rows = np.r_[path.rows, np.reshape([(x.seconds, *x.box) for x in points], (-1, 5))]
        path.has_ended = has_ended
        self._numbers.setdefault(lineage, len(self._numbers) + 1)
        self._events += events

    def draw_until(self, until: float) -> None:
        while self._frames and self._frames[0][0] < until:
            seconds, content = self._frames.popleft()
            pen = ImageDraw.Draw(image := Image.open(content).convert("RGB"), "RGBA")
            self._draw_places(pen)
            for number, path in [*self._paths.items()]:
                if path.has_ended and path.rows[-1, 0] < seconds:
                    del self._paths[number]
                elif path.rows[0, 0] <= seconds:
                    self._draw_track(pen, number, path, seconds)
            self._draw_totals(pen, seconds)
            self._write(seconds, image)

    def _kept(self, frame: TimedFrame) -> TimedFrame:
        frame.image(self.footage.size).save(content := io.BytesIO(), "JPEG", quality=95)
        self._frames.append((frame.seconds, content))
        return frame

    def _draw_places(self, pen: ImageDraw.ImageDraw) -> None:
        for number, zone in enumerate(self._places.zones, 1):
            corners = zone.corners.ravel().tolist()
            pen.polygon(corners, (*_PLACE_COLOUR, 40))
            pen.line([*corners, *corners[:2]], _PLACE_COLOUR, self._unit)
            self._tag(
                pen, zone.corners[zone.corners.sum(1).argmax()], f"Zone {number}", _PLACE_COLOUR
            )
        for number, line in enumerate(self._places.lines, 1):
            pen.line(line.ends.ravel().tolist(), _PLACE_COLOUR, self._unit)
            self._tag(pen, line.ends[1], f"Line {number}", _PLACE_COLOUR)

    def _draw_track(
        self, pen: ImageDraw.ImageDraw, number: int, path: _Path, seconds: float
    ) -> None:
        path.rows = path.rows[max(np.searchsorted(path.rows[:, 0], seconds - _TRAIL) - 1, 0) :]
        times = np.linspace(seconds - _TRAIL, seconds, 16)
        boxes = np.array([np.interp(times, path.rows[:, 0], x) for x in path.rows.T[1:]]).T
        colour = self._colour(path.lineage)
        pen.line(box_centres(boxes).ravel().tolist(), colour, self._unit)
        pen.rectangle(boxes[-1].tolist(), outline=colour, width=self._unit)
        # In a crowd, long tags would hide the objects. The totals give the colours' names.
        text = f"{number} {path.lineage[-1] if path.lineage else 'unfamiliar'}"
        fits = self._font.getlength(text := shortened((text,))) <= boxes[-1, 2] - boxes[-1, 0]
        self._tag(pen, boxes[-1, :2], text if fits else str(number), colour)

    def _draw_totals(self, pen: ImageDraw.ImageDraw, seconds: float) -> None:
        for event in (x for x in self._events if x.seconds <= seconds):
            self._classes[event.lineage] += event.what == "appears"
            self._tallies[event.line, event.zone, event.what] += 1
        self._events, tallies = [x for x in self._events if x.seconds > seconds], self._tallies
        rows = [(f"Objects: {self._classes.total()}", colour_of(None))]
        for lineage, count in self._classes.most_common(_MOST_CLASSES):
            rows.append((f"{shortened(lineage) or 'unfamiliar'}: {count}", self._colour(lineage)))
        for number, line in enumerate(self._places.lines, 1):
            ways = ", ".join(f"{tallies[number, None, x]} {x}" for x in line.directions)
            rows.append((f"Line {number}: {ways}", _PLACE_COLOUR))
        for number in range(1, len(self._places.zones) + 1):
            entered, left = (tallies[None, number, x] for x in ("in", "out"))
            rows.append((f"Zone {number}: {entered - left} now, {entered} entered", _PLACE_COLOUR))
        gap, height = 2 * self._unit, 1.3 * self._font.size
        width = max(self._font.getlength(text) for text, _ in rows)
        pen.rectangle((0, 0, width + 2 * gap, len(rows) * height + 2 * gap), (0, 0, 0, 170))
        for row, (text, colour) in enumerate(rows):
            pen.text((gap, gap + row * height), text, colour, self._font)

    def _colour(self, lineage: Lineage) -> tuple[int, ...]:
        return colour_of(self._numbers[lineage] if lineage else None)

    def _tag(
        self, pen: ImageDraw.ImageDraw, corner: np.ndarray, text: str, colour: tuple[int, ...]
    ) -> None:
        """It stands on the corner, and within the frame."""
        sides = np.array([self._font.getlength(text) + 2 * self._unit, 1.25 * self._font.size])
        left, top = np.minimum(corner - [0, sides[1]], self.footage.size - sides).clip(0)
        pen.rectangle((left, top, left + sides[0], top + sides[1]), colour)
        pen.text((left + self._unit, top), text, "black", self._font)


@contextlib.contextmanager
def film_of(path: Path, footage: Footage, places: Places) -> Iterator[Film]:
    with video_writer(path, footage.size, footage.rate) as write:
        yield (film := Film(footage, places, write))
        film.draw_until(math.inf)
