"""Work on each of many photos, with two in memory at a time. It needs no JAX."""

from collections.abc import Callable, Iterator, Sequence
from typing import TypeVar

from knowe_jax.classifier.sample import Sample
from knowe_jax.data.photos.pictures.decoding import Decoded
from knowe_jax.data.photos.pictures.scales import Scale
from knowe_jax.errors import UnreadablePhoto
from knowe_jax.runtime.parallel import map_ahead
from knowe_jax.runtime.progress import Progress

Outcome = TypeVar("Outcome")


def each_decoded(
    title: str,
    samples: Sequence[Sample],
    scale: Scale | None,
    work: Callable[[Sample, Decoded], Outcome],
) -> Iterator[Outcome | UnreadablePhoto]:
    """Yield, in order, the outcome for each sample, or why it has none."""

    def one(sample: Sample) -> Outcome | UnreadablePhoto:
        try:
            picture = sample.decoded(scale)
        except UnreadablePhoto as error:  # Its traceback would hold the pixels.
            return UnreadablePhoto(error.path, error.cause)
        return work(sample, picture)

    with Progress(title, len(samples), "photos") as progress:
        for outcome in map_ahead(one, samples, 2, threads=2):
            progress.advance()
            yield outcome
