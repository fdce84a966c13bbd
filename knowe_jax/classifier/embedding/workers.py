"""The passes over a lesson's photos, which a cluster may take over."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any, Protocol, TypeVar

from knowe_jax.classifier.sample import Sample

Result = TypeVar("Result")


class Workers(Protocol):
    def each(
        self,
        title: str,
        work: Callable[[Any, Sequence[Sample]], Iterable[Result]],
        samples: Sequence[Sample],
        needs_model: bool = False,
    ) -> list[Result]:
        """Give `work` a worker's model, or `None`, and a few samples. Return all, in order."""


def spread(
    workers: Workers | None,
    title: str,
    function: Callable[[Sequence[Sample]], Iterable[Result]],
    samples: Sequence[Sample],
) -> list[Result]:
    """Return `function(samples)`, from the workers if there are any."""
    if workers is None or not samples or not samples[0].has_pixels:
        return [*function(samples)]
    return workers.each(title, lambda _, piece: [*function(piece)], samples)
