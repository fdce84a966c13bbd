"""From photos to their objects, each named by the model's head from its crop."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

from PIL import Image

from knowe_jax.classifier.answers.asking import Question
from knowe_jax.classifier.inputs import Given, require_encoder
from knowe_jax.classifier.objects.choosing import Candidates, Chooser, chooser_for
from knowe_jax.classifier.objects.drawing import Album
from knowe_jax.classifier.objects.found import Found, Sighting
from knowe_jax.classifier.store.contents import Contents
from knowe_jax.data.photos.crops import cut_out
from knowe_jax.encoders.embed import embed_few
from knowe_jax.encoders.encoder import Encoder
from knowe_jax.encoders.owlvit import detector
from knowe_jax.errors import InputError, UnreadablePhoto, all_readable
from knowe_jax.runtime.parallel import map_ahead
from knowe_jax.runtime.progress import Progress


@dataclass(frozen=True, eq=False)
class Finder:
    """`threshold` replaces the chooser's own."""

    encoder: Encoder
    chooser: Chooser
    question: Question
    threshold: float | None

    @classmethod
    def of(
        cls, contents: Contents, question: Question, words: str | None, threshold: float | None
    ) -> Self:
        if threshold is not None and not 0 <= threshold <= 1:
            raise InputError(f"The least objectness must be from 0 to 1, not {threshold}.")
        encoder = require_encoder(contents.encoder)
        chooser = chooser_for(contents.now, words, detector.published())
        detector.published().load()
        _ = encoder.variables  # Once, and not by each thread.
        return cls(encoder, chooser, question, threshold)

    def candidates(self, image: Image.Image) -> Candidates:
        found = self.chooser.candidates(detector.published(), image)
        return found if self.threshold is None else found._replace(threshold=self.threshold)

    def named(
        self, image: Image.Image, found: Candidates, path: Path | None, seconds: float | None
    ) -> tuple[Found, ...]:
        boxes = [tuple(x) for x in found.objects.round().astype(int).tolist()]
        features = embed_few(self.encoder, (cut_out(image, box) for box in boxes))
        answers = all_readable(self.question.answers((row, path) for row in features))
        return tuple(
            Found(**vars(replace(answer, seconds=seconds)), box=box, objectness=float(score))
            for answer, box, score in zip(answers, boxes, found.scores, strict=False)
        )


def sightings(
    finder: Finder, inputs: Given, album: Album | None
) -> Iterator[Sighting | UnreadablePhoto]:
    """Yield one for each photo or frame, in order. Two are in memory at a time."""
    paths, times = inputs.paths(), inputs.times()

    def look(row: int) -> Sighting | UnreadablePhoto:
        try:
            image = inputs.decoded(row).image
        except UnreadablePhoto as error:
            return UnreadablePhoto(error.path, error.cause)  # A traceback would hold its pixels.
        objects = finder.named(image, finder.candidates(image), paths[row], times[row])
        if album:
            album.draw(row, image, objects)
        return Sighting(paths[row], times[row], image.size, objects)

    with Progress("Finding", len(paths), "photos") as progress:
        for outcome in map_ahead(look, range(len(paths)), 2, threads=2):
            progress.advance()
            yield outcome
