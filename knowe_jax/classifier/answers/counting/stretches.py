"""A video cut into stretches, each of which ends in one look of the detector."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np
from PIL import Image

from knowe_jax.classifier.answers.objects.finder import Finder
from knowe_jax.data.photos.videos.footage import Footage
from knowe_jax.detection.boxes import Detections
from knowe_jax.runtime.parallel import map_ahead
from knowe_jax.tracking import constants
from knowe_jax.tracking.matching import colours_in
from knowe_jax.tracking.pace import Pace, Stretch, grey_size
from knowe_jax.tracking.tracker import Look


class KeyFrame(NamedTuple):
    """A frame and its detections in its own pixels, and the same for the tracker."""

    image: Image.Image
    found: Detections
    look: Look


def looked_at(footage: Footage, finder: Finder) -> Iterator[tuple[Stretch, KeyFrame]]:
    """Where nothing has changed, the last look stands."""
    scale = np.tile(np.divide(grey_size(footage.size), footage.size), 2)

    def look(cut: tuple[Stretch, Image.Image | None]) -> tuple[Stretch, KeyFrame | None]:
        if (image := cut[1]) is None:
            return cut[0], None
        found = finder.detect(image)
        strengths = found.scores / max(found.threshold, 1e-6)
        found = found.take(is_kept := strengths >= constants.LEAST_STRENGTH)
        own = Look(found.boxes * scale, strengths[is_kept], colours_in(image, found.boxes))
        return cut[0], KeyFrame(image, found, own)

    # A live source is looked at when the detector is free, and so at its newest frame.
    cuts, last = _cuts(footage, Pace(finder.usual_side or constants.UNKNOWN_SIDE)), None
    looks: Iterable[tuple[Stretch, KeyFrame | None]]
    looks = map(look, cuts) if footage.is_live else map_ahead(look, cuts, 2, threads=2)
    for stretch, seen in looks:
        last = seen or last
        assert last  # The first frame is always a change.
        yield stretch, last


def _cuts(footage: Footage, pace: Pace) -> Iterator[tuple[Stretch, Image.Image | None]]:
    size, waiting = grey_size(footage.size), None

    def cut() -> tuple[Stretch, Image.Image | None]:
        stretch = pace.cut(frame.seconds, frame.grey(size))
        return stretch, frame.image(footage.size) if stretch.has_changed else None

    for frame in footage.frames:
        if pace.wants(frame.seconds):
            pace.add(frame.seconds, frame.grey(size))
        if not (waiting := frame.is_stale or not (frame.is_last or pace.is_due(frame.seconds))):
            yield cut()
    if waiting:
        yield cut()
