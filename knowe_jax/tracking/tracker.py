"""Tracks from a detector that looks only now and then. Boxes are in the grey frames' pixels."""

import collections
import statistics
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from knowe_jax.tracking import constants
from knowe_jax.tracking.following import Follower, Point, are_at_edge, follow
from knowe_jax.tracking.matching import best_pairs, overlaps, resemblances
from knowe_jax.tracking.pace import GreyFrame


class Look(NamedTuple):
    """Detections [n, 4], their scores over the threshold [n], and their `colours_in` [n, k]."""

    boxes: np.ndarray
    strengths: np.ndarray
    colours: np.ndarray


@dataclass(eq=False)
class Tracklet:
    """Attributes:
    row: its detection in the last look, if it had one.
    legs: its path, look by look, as far as that is certain and has not been taken.
    is_confirmed: whether it has proved to be an object. It then stays so.
    """

    follower: Follower
    colours: np.ndarray
    row: int | None
    legs: list[list[Point]]
    votes: collections.deque[float] = field(
        default_factory=lambda: collections.deque(maxlen=constants.VOTES)
    )
    misses: int = 0
    was_whole: bool = False
    is_confirmed: bool = False
    has_ended: bool = False

    def take_path(self) -> list[Point]:
        legs, self.legs = self.legs, []
        return [point for leg in legs for point in leg]

    @property
    def open_since(self) -> float:
        """The time from which its path is not certain, or has not been taken."""
        return (self.legs[0] if self.legs else self.follower.points)[0].seconds


class Tracker:
    def __init__(self) -> None:
        self.tracks = list[Tracklet]()

    def update(self, steps: Sequence[GreyFrame], look: Look) -> list[Tracklet]:
        """Take the frames up to a look. Return all tracks, with those that have ended now."""
        tracks, now = self.tracks, steps[-1]
        for step in steps:
            follow([x.follower for x in tracks], step)
        rows = _matched(tracks, look, now)
        for place, track in enumerate(tracks):
            track.row = rows.get(place)
            if track.row is None:
                _miss(track, now)
            else:
                _continue(track, look.boxes[track.row], look.colours[track.row], now)
        tracks = tracks + _started(
            sorted({*range(len(look.boxes))} - {*rows.values()}), look, steps
        )
        for track in tracks:
            _vote(track, look, now)
        self.tracks = [x for x in tracks if not x.has_ended]
        return tracks

    def finish(self) -> list[Tracklet]:
        tracks, self.tracks = self.tracks, []
        for track in tracks:
            track.row = None
            _end(track)
        return tracks


def _matched(tracks: Sequence[Tracklet], look: Look, now: GreyFrame) -> dict[int, int]:
    """Return the detection of each track that has one, by its place."""
    if not tracks or not len(look.boxes):
        return {}
    followers, size = [x.follower for x in tracks], now.grey.size
    anchors, boxes = (np.array([x.points[end].box for x in followers]) for end in (0, -1))
    is_here = np.array([[x.last.seconds == now.seconds] for x in followers])
    fits = is_here * overlaps(
        boxes.clip(0, np.tile(size, 2)), look.boxes, are_at_edge(anchors, size)
    )
    ranks = 1 + np.array([[x.is_confirmed] for x in tracks]) + (look.strengths >= 1)
    rows = dict(best_pairs(fits * ranks))

    unseen = np.array(
        [now.seconds - [x.points[0], *x.locked_points][-1].seconds for x in followers]
    )
    reaches = constants.REACH * max(size) * np.minimum(unseen, 1)
    likeness = np.array([x.colours for x in tracks]) @ look.colours.T
    merits = resemblances(boxes, look.boxes, likeness, reaches) * (look.strengths >= 1)
    merits[[x.has_left for x in followers] | (unseen == 0)] = 0
    merits[[*rows]] = merits[:, [*rows.values()]] = 0
    return rows | dict(best_pairs(merits))


def _continue(track: Tracklet, box: np.ndarray, colours: np.ndarray, now: GreyFrame) -> None:
    """Bend the followed path so that it ends at the detection. Where it was lost, go straight."""
    follower, end = track.follower, Point(now.seconds, box)
    start, sure, velocity = follower.points[0], follower.locked_points, follower.velocity
    if len(sure) == len(follower.points) - 1:
        error, span = box - follower.last.box, now.seconds - start.seconds
        leg = [x._replace(box=x.box + error * (x.seconds - start.seconds) / span) for x in sure]
    else:
        lost, leg = [start, *sure][-1], [*sure, end]
        velocity = (box - lost.box).reshape(2, 2).mean(0) / (now.seconds - lost.seconds)
    track.legs.append(leg)
    track.follower, track.colours, track.misses = Follower(now.grey, [end], velocity), colours, 0


def _miss(track: Tracklet, now: GreyFrame) -> None:
    track.misses += 1
    is_long = now.seconds - track.follower.points[0].seconds > constants.OCCLUSION
    if track.follower.has_left or (is_long and track.misses >= constants.VOTES):
        _end(track)


def _end(track: Tracklet) -> None:
    track.legs.append(track.follower.locked_points)
    track.has_ended = True
    _judge(track)


def _started(rows: Sequence[int], look: Look, steps: Sequence[GreyFrame]) -> list[Tracklet]:
    """A new object came at some time since the last look, so it is followed back to there."""
    now, tracks = steps[-1], []
    backwards = [Follower(now.grey, [Point(now.seconds, look.boxes[row])]) for row in rows]
    for step in reversed(steps[:-1]):
        follow([x for x in backwards if x.last.is_locked], step)
    for row, follower in zip(rows, backwards, strict=True):
        start, earlier = follower.points[0], follower.locked_points
        recent = [x for x in earlier if now.seconds - x.seconds <= constants.INERTIA] or earlier[:1]
        velocity = None
        if recent:
            velocity = (start.box - recent[-1].box)[:2] / (now.seconds - recent[-1].seconds)
        own, leg = Follower(now.grey, [start], velocity), [*reversed(earlier), start]
        tracks.append(track := Tracklet(own, look.colours[row], row, [leg]))
        if len(leg) == len(steps) > 1 and not are_at_edge(leg[0].box[None], now.grey.size)[0]:
            track.votes.append(0)  # It was in plain view, and the last look did not find it.
    return tracks


def _vote(track: Tracklet, look: Look, now: GreyFrame) -> None:
    """It is not held against a track that the detector misses it at the frame's edge."""
    if track.is_confirmed or track.has_ended:
        return
    strength = 0 if track.row is None else float(look.strengths[track.row])
    is_whole = not are_at_edge(track.follower.last.box[None], now.grey.size)[0]
    if strength >= 1 or is_whole:
        track.votes.append(strength)
    track.was_whole |= is_whole
    _judge(track)
    if not track.is_confirmed:
        del track.legs[: -constants.VOTES]


def _judge(track: Tracklet) -> None:
    """One that ends early goes by the votes that it has, but one glimpse at the edge is too few."""
    if len(track.votes) >= (2 - track.was_whole if track.has_ended else constants.VOTES):
        track.is_confirmed |= statistics.median_low(track.votes) >= 1
