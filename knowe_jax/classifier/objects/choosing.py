"""Which of the detector's proposals are objects: by what boxes taught, or else by words."""

import abc
import functools
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple, final

import numpy as np
from PIL import Image

from knowe_jax.classifier.lessons.reading import prompt
from knowe_jax.classifier.objects import constants
from knowe_jax.classifier.objects.geometry import areas, clashing, distinct, holds, sides
from knowe_jax.classifier.objects.objectness import weights_from
from knowe_jax.classifier.objects.scenes import Scenes
from knowe_jax.classifier.objects.views import OVERLAP, View, are_cut, tiles_for, view
from knowe_jax.classifier.store.snapshot import Snapshot
from knowe_jax.encoders.owlvit.detector import Detector
from knowe_jax.encoders.owlvit.network import Outputs
from knowe_jax.errors import InputError
from knowe_jax.numerics import host_unit

_MOST_NAMES, _MOST_WORDS = 64, 100
_MOST_CANDIDATES = 5000


class Candidates(NamedTuple):
    """`boxes` [n, 4] with their `scores` [n], the best first. Objects reach `threshold`."""

    boxes: np.ndarray
    scores: np.ndarray
    threshold: float

    @property
    def objects(self) -> np.ndarray:
        return self.boxes[self.scores >= self.threshold]

    @property
    def crowd(self) -> np.ndarray:
        """The boxes that hint at objects, if many do. One that is too small scores low."""
        hints = self.boxes[self.scores >= constants.HINT * self.threshold]
        return hints if len(hints) >= constants.FEWEST_HINTS else hints[:0]


class Chooser(abc.ABC):
    least: float  # A proposal below this is not worth comparing with the others.

    @abc.abstractmethod
    def scores(self, seen: Outputs) -> np.ndarray:
        """Return [proposals]."""

    @abc.abstractmethod
    def sifted(self, boxes: np.ndarray, scores: np.ndarray) -> Candidates:
        """Settle which of distinct boxes [n, 4], the best first, only show parts or groups."""

    def expected(self, size: tuple[int, int]) -> np.ndarray:
        """Return boxes [n, 4] as large as objects may be in a photo that shows no crowd."""
        return np.zeros((0, 4))

    def candidates(self, detector: Detector, image: Image.Image) -> Candidates:
        """Look at the whole photo, and then at ever smaller tiles while its objects are small."""
        whole = view(detector, image)
        found, area = self._merged(whole, [], image.size), whole.area
        hint = found.crowd if len(found.crowd) else self.expected(image.size)
        while tiles := tiles_for(hint, image.size, area):
            found = self._merged(whole, [view(detector, image, x) for x in tiles], image.size)
            hint, area = found.crowd, tiles[0]
        return found

    def _merged(self, whole: View, tiles: Sequence[View], size: tuple[int, int]) -> Candidates:
        """Of the whole photo, only what is too large to lie whole in a tile is kept."""
        fitting = OVERLAP * sides(tiles[0].area[None]).max() if tiles else 0
        parts = [(whole, sides(np.asarray(whole.seen.boxes)).max(1) > fitting)]
        parts += [(own, ~are_cut(own, size)) for own in tiles]
        boxes = np.concatenate([own.seen.boxes[is_kept] for own, is_kept in parts])
        scores = np.concatenate([self.scores(own.seen)[is_kept] for own, is_kept in parts])
        rows = np.flatnonzero((scores >= self.least) & (sides(boxes).min(1) >= 2))
        rows = rows[distinct(boxes[rows], scores[rows], constants.MOST_OVERLAP)][:_MOST_CANDIDATES]
        return self.sifted(boxes[rows], scores[rows])


@final
class ByBoxes(Chooser):
    least = 0.05

    def __init__(self, scenes: Scenes) -> None:
        self._weights = weights_from(scenes.sums)
        self._shares = (scenes.boxes / np.tile(scenes.sizes, 2))[scenes.is_object]

    def scores(self, seen: Outputs) -> np.ndarray:
        return np.asarray(seen.vectors) @ self._weights[:-1] + self._weights[-1]

    def sifted(self, boxes: np.ndarray, scores: np.ndarray) -> Candidates:
        # A small thing on a large one, such as a dent on a can, may be an object of its own.
        is_part = holds(boxes) & (5 * areas(boxes) > areas(boxes)[:, None])
        scores = scores.clip(max=1) * np.where(clashing(is_part | is_part.T), 0.45, 1)
        order = np.argsort(-scores, kind="stable")
        return Candidates(boxes[order], scores[order], constants.THRESHOLD)

    def expected(self, size: tuple[int, int]) -> np.ndarray:
        return self._shares * np.tile(size, 2)


@final
@dataclass(frozen=True, eq=False)
class ByWords(Chooser):
    """`texts` are vectors [n, dim]. Their probabilities differ tenfold with the words and the
    scene, so the threshold follows each photo's best."""

    texts: np.ndarray
    least = constants.LEAST_FIT / 2

    def scores(self, seen: Outputs) -> np.ndarray:
        cosines = (np.asarray(seen.vectors) @ self.texts.T).max(1)
        return 0.5 + 0.5 * np.tanh(
            (cosines + np.asarray(seen.shifts)) * np.asarray(seen.scales) / 2
        )

    def sifted(self, boxes: np.ndarray, scores: np.ndarray) -> Candidates:
        inside, crowd = holds(boxes), constants.CROWD
        rows = np.flatnonzero((inside.sum(1) < crowd) | (inside @ scores <= crowd * scores))
        rows = rows[~clashing((inside | inside.T)[np.ix_(rows, rows)])]
        threshold = max(constants.SHARE_OF_BEST * scores[rows].max(initial=0), constants.LEAST_FIT)
        return Candidates(boxes[rows], scores[rows], threshold)


@functools.lru_cache(maxsize=8)
def _read(detector: Detector, *texts: str) -> np.ndarray:
    """A server is asked for the same words again and again."""
    return detector.read(texts)


def chooser_for(now: Snapshot, words: str | None, detector: Detector) -> Chooser:
    if words is not None:
        things = [x.strip().removeprefix("a ").removeprefix("an ") for x in words.split(",")]
        if not 0 < len(things := [*filter(None, things)]) <= _MOST_WORDS:
            raise InputError(f"Give 1 to {_MOST_WORDS} things as words, such as 'bottle, can'.")
        return ByWords(_read(detector, *(f"a photo of a {thing}" for thing in things)))
    if now.objects:
        return ByBoxes(Scenes.of(now.objects))
    # One text for all: each name alone would find its own class far more readily than the others.
    labels = sorted(now.column_of)
    names = [prompt(label) for label in labels[:: -(-len(labels) // _MOST_NAMES)]]
    anything, *vectors = _read(detector, "a photo of an object", *names)
    return ByWords(host_unit(anything + host_unit(np.mean(vectors, 0, keepdims=True))))
