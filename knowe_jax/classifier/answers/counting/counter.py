"""From a video to events and tracks."""

import collections
import contextlib
import itertools
import math
import os
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any

import numpy as np

from knowe_jax.classifier.answers.counting.film import Film, film_of
from knowe_jax.classifier.answers.counting.passers import Passer
from knowe_jax.classifier.answers.counting.results import Count, Event, Totals, Track
from knowe_jax.classifier.answers.counting.stretches import looked_at
from knowe_jax.classifier.answers.objects.finder import Finder
from knowe_jax.data.photos.videos.footage import Footage, VideoSource, footage_of
from knowe_jax.errors import InputError
from knowe_jax.runtime.progress import Progress, log
from knowe_jax.runtime.signals import deferred_signals, raise_any
from knowe_jax.storage.paths import require_room_for, user_path
from knowe_jax.tracking.pace import grey_size
from knowe_jax.tracking.places import Places
from knowe_jax.tracking.tracker import Tracker, Tracklet

Shapes = Iterable[Any]  # Each is a list of points, or of their coordinates.

_TOO_FAST = (
    "Things crossed the whole frame between two looks, so some may have passed unseen. Use an "
    "8-bit export, a faster machine, a wider view or more frames a second."
)


class Counter:
    """Iterate over it, once, for each `Event` as it is known and each `Track` as it ends.

    Attributes:
        totals: of the tracks that have ended.
        seconds, length: how far it has come, and how long the video is, if that is known.
        is_live: whether the source is a camera or a stream. It is known once it has started.
        warnings: why objects may be missing.
    """

    def __init__(
        self,
        finder: Callable[[], Finder],
        source: VideoSource,
        lines: Shapes,
        zones: Shapes,
        draw: str | os.PathLike[str] | None,
    ) -> None:
        self._finder, self._source, self._places = finder, source, Places.of(lines, zones)
        self._draw = draw
        self._is_stopped, self._signals = False, list[int]()
        self.seconds, self.is_live, self.warnings = 0.0, False, list[str]()
        self.length: float | None = None
        self.totals = Totals()
        for number, line in enumerate(self._places.lines, 1):
            self.totals.lines |= {(number, x): collections.Counter() for x in line.directions}
        for number in range(1, len(self._places.zones) + 1):
            self.totals.zones[number], self.totals.seconds[number] = collections.Counter(), {}

    def stop(self) -> None:
        """Have the video end here. Any thread may call it."""
        self._is_stopped = True

    def whole(self) -> Count:
        tracks = sorted((x for x in self if isinstance(x, Track)), key=lambda x: x.track)
        return Count(tuple(tracks), self.totals, tuple(self.warnings))

    def __iter__(self) -> Iterator[Event | Track]:
        """Ctrl-C ends the video, and is raised after the last track unless the source is live."""
        with contextlib.ExitStack() as stack:
            footage = stack.enter_context(footage_of(self._source, self._is_over))
            self._places.require_within(footage.size)
            path = None if self._draw is None else _film_path(self._draw, footage.path)
            self.is_live, self.length = footage.is_live, footage.seconds
            if (finder := self._finder()).detector is None:
                raise InputError("The model knows only normal photos. Teach boxes, or give words.")
            film = stack.enter_context(film_of(path, footage, self._places)) if path else None
            self._signals = stack.enter_context(deferred_signals())
            self._warn(finder.warning)
            for outcome in self._followed(film.footage if film else footage, finder, film):
                if isinstance(outcome, Track):
                    self.totals.add(outcome)
                yield outcome
        if not self.is_live:
            raise_any(self._signals)

    def _followed(
        self, footage: Footage, finder: Finder, film: Film | None
    ) -> Iterator[Event | Track]:
        tracker, numbers = Tracker(), itertools.count(1)
        passers = collections.defaultdict[Tracklet, Passer](lambda: Passer(self._places))
        scale = np.tile(np.divide(footage.size, grey_size(footage.size)), 2)

        def told(track: Tracklet) -> Iterator[Event | Track]:
            passer = passers.pop(track) if track.has_ended else passers[track]
            if not track.is_confirmed:
                return
            passer.go([x._replace(box=x.box * scale) for x in track.take_path()], track.has_ended)
            if not passer.answer and (track.has_ended or passer.needs_name):
                passer.name(next(numbers), finder, footage.path)
            if passer.answer:
                events, points, passer.points = passer.take_events(), passer.points, []
                if film:
                    film.add(passer.number, passer.lineage, points, events, track.has_ended)
                yield from events
                yield from [passer.track()] if track.has_ended else []

        if footage.is_live:
            log.info("Counting from %s. Ctrl-C ends it.", footage.name)
        with Progress("Counting", math.ceil(footage.seconds or 0), "seconds") as progress:
            for stretch, seen in looked_at(footage, finder):
                now = stretch.steps[-1].seconds
                self._warn(_TOO_FAST if stretch.travel > 1 else None)
                for track in tracker.update(stretch.steps, seen.look):
                    if track.row is not None:
                        passers[track].see(seen, track.row, now)
                    yield from told(track)
                if film:
                    open_since = [x.open_since for x in tracker.tracks]
                    waiting = [x.points[0].seconds for x in passers.values() if x.points]
                    film.draw_until(min([now, *open_since, *waiting]))
                if footage.seconds:
                    progress.advance(math.ceil(now) - math.ceil(self.seconds))
                self.seconds = now
            for track in tracker.finish():
                yield from told(track)

    def _is_over(self) -> bool:
        return self._is_stopped or bool(self._signals)

    def _warn(self, warning: str | None) -> None:
        if warning and warning not in self.warnings:
            self.warnings.append(warning)
            log.warning("%s", warning)


def _film_path(given: str | os.PathLike[str], source: Path | None) -> Path:
    path = user_path(given)
    if path.suffix.lower() != ".mp4" or path.is_dir():
        raise InputError(f"The drawing is a video. Give a file that ends in .mp4, not {path}.")
    if source and path.exists() and source.exists() and path.samefile(source):
        raise InputError(f"The drawing would replace the video {path}. Give it another name.")
    require_room_for(path.parent)
    return path
