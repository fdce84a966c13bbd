"""From photos to their objects, each named by the model's head from its crop."""

import functools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from PIL import Image

from knowe_jax.classifier.answers.asking import Question
from knowe_jax.classifier.answers.objects.drawing import Album
from knowe_jax.classifier.answers.objects.found import Found, Sighting
from knowe_jax.classifier.embedding.embedder import Embedder
from knowe_jax.classifier.embedding.proposals import load_detector, propose, text_vectors
from knowe_jax.classifier.embedding.texts import prompt
from knowe_jax.classifier.sample import Sample
from knowe_jax.classifier.state.state import State
from knowe_jax.data.photos.crops import cut_out
from knowe_jax.detection.selection import ByBoxes, ByWords, Detections, Selector
from knowe_jax.errors import InputError, UnreadablePhoto
from knowe_jax.numerics import host_unit
from knowe_jax.runtime.parallel import map_ahead
from knowe_jax.runtime.progress import Progress

_MOST_NAMES, _MOST_WORDS = 64, 100


@dataclass(frozen=True, eq=False)
class Finder:
    """`threshold` replaces the selector's own."""

    question: Question
    embedder: Embedder
    selector: Selector
    threshold: float | None

    @classmethod
    def of(
        cls,
        question: Question,
        embedder: Embedder,
        words: str | None = None,
        threshold: float | None = None,
    ) -> Self:
        if threshold is not None and not 0 <= threshold <= 1:
            raise InputError(f"The least objectness must be from 0 to 1, not {threshold}.")
        encoder, selector = embedder.require_encoder(), _selector(question.contents.state, words)
        load_detector()
        _ = encoder.variables  # Once, and not by each thread.
        return cls(question, embedder, selector, threshold)

    def detect(self, image: Image.Image) -> Detections:
        found = self.selector.detect(functools.partial(propose, image), image.size)
        return found if self.threshold is None else found._replace(threshold=self.threshold)

    def named(
        self, image: Image.Image, found: Detections, sample: Sample | None = None
    ) -> tuple[Found, ...]:
        boxes = [tuple(x) for x in found.objects.round().astype(int).tolist()]
        answers = self.question.answers(self.embedder.few(cut_out(image, x) for x in boxes), sample)
        return tuple(
            Found(**vars(answer), box=box, objectness=float(score))
            for answer, box, score in zip(answers, boxes, found.scores, strict=False)
        )

    def sightings(
        self, samples: Sequence[Sample], album: Album | None
    ) -> Iterator[Sighting | UnreadablePhoto]:
        """Yield one for each photo or frame, in order. Two are in memory at a time."""

        def look(sample: Sample) -> Sighting | UnreadablePhoto:
            try:
                image = sample.decoded(self.question.contents.state.scale).image
            except UnreadablePhoto as error:  # Its traceback would hold the pixels.
                return UnreadablePhoto(error.path, error.cause)
            objects = self.named(image, self.detect(image), sample)
            if album:
                album.draw(sample.number, image, objects)
            return Sighting(sample.path, sample.seconds, image.size, objects)

        with Progress("Finding", len(samples), "photos") as progress:
            for outcome in map_ahead(look, samples, 2, threads=2):
                progress.advance()
                yield outcome


def _selector(state: State, words: str | None) -> Selector:
    if words is not None:
        things = [x.strip().removeprefix("a ").removeprefix("an ") for x in words.split(",")]
        if not 0 < len(things := [*filter(None, things)]) <= _MOST_WORDS:
            raise InputError(f"Give 1 to {_MOST_WORDS} things as words, such as 'bottle, can'.")
        return ByWords(text_vectors([f"a photo of a {thing}" for thing in things]))
    if state.scenes.labels:
        return ByBoxes(state.scenes.total, state.scenes.relative_corners())
    # One text for all: each name alone would find its own class far more readily than the others.
    labels = sorted(state.column_of)
    names = [prompt(label) for label in labels[:: -(-len(labels) // _MOST_NAMES)]]
    anything, *vectors = text_vectors(["a photo of an object", *names])
    return ByWords(host_unit(anything + host_unit(np.mean(vectors, 0, keepdims=True))))
