"""From features to predictions, under the options of `predict`."""

import itertools
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Self

import numpy as np

from knowe_jax.classifier.answers.answering import Answering, Scores
from knowe_jax.classifier.answers.prediction import Prediction
from knowe_jax.classifier.answers.taught import recalled
from knowe_jax.classifier.embedding.embedder import Embedded, Embedder
from knowe_jax.classifier.sample import Sample
from knowe_jax.classifier.state.names import Name
from knowe_jax.classifier.store.contents import Contents
from knowe_jax.data.photos.pictures.decoding import Decoded
from knowe_jax.errors import KnoweError, UnreadablePhoto, first_line
from knowe_jax.heads.head import Head
from knowe_jax.numerics import PyTree, pad_rows
from knowe_jax.taxonomy import Label

_ROWS_AT_ONCE = 64


@dataclass(frozen=True, eq=False)
class Question:
    """`other_state` of the head has the same columns, but is for other features."""

    contents: Contents
    head: Head
    answering: Answering
    other_state: PyTree | None = None

    @classmethod
    def of(
        cls,
        contents: Contents,
        top: int = 1,
        caution: float = 0,
        complete: bool = False,
        within: Name | None = None,
        min_confidence: float = 0,
    ) -> Self:
        state = contents.state
        barred = state.names.parents if complete else ()
        answering = Answering.of(state.columns, state.names, top, within, min_confidence, barred)
        return cls(contents, contents.choice.answering(caution, bool(complete)), answering)

    def about(
        self, samples: Sequence[Sample], embedder: Embedder
    ) -> Iterator[Prediction | UnreadablePhoto]:
        """Yield answers as the samples are embedded."""
        state, taught = self.contents.state, dict[int, Sequence[Label]]()

        def note(row: int, picture: Decoded) -> None:
            taught[row] = recalled(state, samples[row], picture).classes

        outcomes = embedder.each(samples, state.scale, note)
        if samples[0].has_pixels and not embedder.runner:  # A server's head is warm already.
            outcomes = self._compiled_meanwhile(outcomes)
        return self._answers(enumerate(outcomes), samples, taught)

    def answers(
        self, features: Iterable[np.ndarray], sample: Sample | None = None
    ) -> list[Prediction]:
        """Answer for features [n, dim], which may all be of crops of one `sample`."""
        return [self.answering.answer(x, sample, y) for x, y in self.scores(features)]

    def scores(self, features: Iterable[np.ndarray]) -> Iterator[Scores]:
        waiting = iter(features)
        while rows := list(itertools.islice(waiting, _ROWS_AT_ONCE)):
            logits, familiarities = self._scores(np.array(rows, np.float32))
            yield from zip(logits[: len(rows)], familiarities, strict=False)

    def _compiled_meanwhile(self, outcomes: Iterator[Embedded]) -> Iterator[Embedded]:
        with ThreadPoolExecutor(1) as pool:
            pool.submit(self._scores, np.zeros((1, self.contents.dim), np.float32))
            first = list(itertools.islice(outcomes, 1))
        yield from itertools.chain(first, outcomes)

    def _answers(
        self,
        outcomes: Iterator[tuple[int, Embedded]],
        samples: Sequence[Sample],
        taught: dict[int, Sequence[Label]],
    ) -> Iterator[Prediction | UnreadablePhoto]:
        blank = np.zeros(self.contents.dim, np.float32)
        while batch := list(itertools.islice(outcomes, _ROWS_AT_ONCE)):
            scores = self.scores(x if isinstance(x, np.ndarray) else blank for _, x in batch)
            for (row, outcome), (logits, familiarity) in zip(batch, scores, strict=True):
                own = taught.pop(row, ())
                yield (
                    outcome
                    if isinstance(outcome, UnreadablePhoto)
                    else self.answering.answer(logits, samples[row], familiarity, own)
                )

    def _scores(self, features: np.ndarray) -> tuple[np.ndarray, list[float | None]]:
        model = self.contents
        state = model.pytree if self.other_state is None else self.other_state
        return model.choice.scores(self.head, state, pad_rows(features, _ROWS_AT_ONCE))


def require_answers(contents: Contents) -> None:
    """Refuse a model that cannot answer, so that it never replaces one that can."""
    if not contents.choice.is_at_hand:  # Only `undo` and `redo` work without the head.
        return
    probe = np.linspace(0.5, 1, contents.dim, dtype=np.float32)
    try:
        (answer,) = Question.of(contents).answers([probe])
        if not np.isfinite([answer.confidence, answer.familiarity or 0]).all():
            raise ArithmeticError("its scores are not finite")
    except Exception as error:
        raise KnoweError(
            f"The model would not be able to answer ({first_line(error)}), so it was not saved. "
            "That is a fault of its head. What is on the disk is as it was."
        ) from error
