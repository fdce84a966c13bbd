"""Videos whose truth is known, for `count.py`, and the peer and the measure from `trackers`."""

import collections
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple, Self

import numpy as np
from PIL import Image, ImageDraw

from knowe_jax.classifier.answers.answering import Answering
from knowe_jax.classifier.answers.objects.finder import Finder
from knowe_jax.data.photos.videos.writing import video_writer
from knowe_jax.detection.boxes import Detections, box_iou
from knowe_jax.detection.metrics import matches
from knowe_jax.taxonomy import Label
from knowe_jax.tracking.following import Point, seen_shares

RATE, SECONDS = 15, 2  # Frames a second, and the time in which a photo passes.

Tracks = Mapping[float, tuple[np.ndarray, np.ndarray]]  # Numbers [n] and boxes [n, 4] by time.


class Belt(NamedTuple):
    """Photos of one size side by side, between two blanks. `boxes` [n, 4] are on that strip."""

    strip: Image.Image
    size: tuple[int, int]
    boxes: np.ndarray
    labels: list[str]

    @classmethod
    def of(cls, photos: Sequence[Path], rows: Mapping[Path, list[list[str]]]) -> Self:
        width, height = size = Image.open(photos[0]).size
        strip, boxes = Image.new("RGB", (width * (len(photos) + 2), height), "grey"), []
        for number, photo in enumerate(photos, 1):
            strip.paste(Image.open(photo), (number * width, 0))
            boxes += [np.array(x[1:], float) + [number * width, 0] * 2 for x in rows[photo]]
        return cls(strip, size, np.array(boxes), [x[0] for photo in photos for x in rows[photo]])

    @property
    def times(self) -> list[float]:
        count = (self.strip.width // self.size[0] - 1) * SECONDS * RATE + 1
        return [round(x / RATE, 3) for x in range(count)]

    @property
    def line(self) -> list[float]:
        return [self.size[0] / 2, 0, self.size[0] / 2, self.size[1]]

    def shift(self, seconds: float) -> np.ndarray:
        return np.array([round(seconds * self.size[0] / SECONDS), 0] * 2)

    def write(self, path: Path) -> None:
        with video_writer(path, self.size, RATE) as add:
            for seconds in self.times:
                add(seconds, self.strip.crop(tuple(self.shift(seconds) + np.r_[0, 0, self.size])))

    def shown(self, numbers: np.ndarray, boxes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Keep the boxes of which a quarter is in the frame, and cut them to it."""
        is_shown = seen_shares(boxes, self.size) >= 0.25
        return numbers[is_shown], boxes[is_shown].clip(0, np.tile(self.size, 2))

    def tracks_of(self, paths: Sequence[Sequence[Point]]) -> Tracks:
        rows = collections.defaultdict(list)
        for number, path in enumerate(paths):
            for point in path:
                rows[point.seconds].append([number, *point.box])
        tables = {x: np.reshape(rows[x], (-1, 5)) for x in self.times}
        return {x: self.shown(own[:, 0].astype(int), own[:, 1:]) for x, own in tables.items()}

    def placed(self, path: Sequence[Point]) -> np.ndarray:
        """Return a track's box on the strip, as if it were in the first photo's frame."""
        return np.median([x.box + self.shift(x.seconds - SECONDS) for x in path], 0)


def bytetrack(looks: Sequence[tuple[float, np.ndarray, np.ndarray]]) -> Tracks:
    """`looks` have times, boxes, and scores over our threshold, at which it starts tracks too."""
    import supervision
    import trackers

    rate, found = len(looks) / looks[-1][0], {}
    tracker = trackers.ByteTrackTracker(
        frame_rate=rate, track_activation_threshold=0.4, high_conf_det_threshold=0.4
    )
    for seconds, boxes, strengths in looks:
        own = tracker.update(supervision.Detections(boxes, confidence=0.4 * strengths))
        found[seconds] = own.tracker_id[own.tracker_id >= 0], own.xyxy[own.tracker_id >= 0]
    return found


def idf1(belt: Belt, tracks: Tracks, times: Sequence[float]) -> float:
    from trackers.eval.identity import compute_identity_metrics

    truths = [belt.shown(np.arange(len(belt.boxes)), belt.boxes - belt.shift(x)) for x in times]
    ours = [tracks[x] for x in times]
    ious = [box_iou(x[1], y[1]) for x, y in zip(truths, ours, strict=True)]
    return (
        100 * compute_identity_metrics([x for x, _ in truths], [x for x, _ in ours], ious)["IDF1"]
    )


def named_rightly(belt: Belt, found: Sequence[tuple[Sequence[float], int, tuple]]) -> float:
    """Of those that are boxed. Each has its box, the number of its photo, and its lineage."""
    boxes = np.array([box + belt.shift(SECONDS * (number + 1)) for box, number, _ in found])
    pairs = zip(found, matches(box_iou(boxes, belt.boxes)), strict=True)
    return 100 * np.mean([belt.labels[y].endswith(x[2][-1]) for x, y in pairs if y >= 0])


def write_hour(path: Path) -> Finder:
    """A bright box passes every three seconds. Return what finds it."""
    with video_writer(path, (160, 96), 5) as add:
        for number in range(3600 * 5):
            left, top = number % 15 * 14 - 30, number // 15 % 5 * 12 + 5
            ImageDraw.Draw(image := Image.new("RGB", (160, 96))).rectangle(
                (left, top, left + 30, top + 30), "white"
            )
            add(number / 5, image)

    def detect(image: Image.Image) -> Detections:
        box = image.convert("L").point(lambda x: x > 128).getbbox()
        return Detections(np.reshape(box or [], (-1, 4)), np.ones(int(bool(box))), 0.5)

    def scores(crops: Sequence[Image.Image]) -> list[tuple[np.ndarray, float]]:
        return [(np.zeros(1), 1.0) for _ in crops]

    return Finder(detect, scores, scores, Answering((Label("box"),), 1, 0), None, None, None)
