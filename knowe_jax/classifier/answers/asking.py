"""From features to predictions, under the options of `predict`."""

import itertools
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np

from knowe_jax.classifier.answers.answering import Answering
from knowe_jax.classifier.answers.prediction import Prediction
from knowe_jax.classifier.classes.names import Name
from knowe_jax.classifier.heads.driver import Driver
from knowe_jax.classifier.store.contents import Contents
from knowe_jax.errors import KnoweError, UnreadablePhoto, all_readable, first_line
from knowe_jax.heads.head import Head
from knowe_jax.numerics import pad_rows

_ROWS_AT_ONCE = 64

Embedded = tuple[np.ndarray | UnreadablePhoto, Path | None]


@dataclass(frozen=True, eq=False)
class Question:
    driver: Driver
    head: Head
    answering: Answering

    @classmethod
    def of(
        cls,
        contents: Contents,
        top: int,
        caution: float,
        complete: bool,
        within: Name | None,
        min_confidence: float = 0,
    ) -> Self:
        now = contents.now
        barred = now.names.parents if complete else ()
        answering = Answering.of(now.columns, now.names, top, within, min_confidence, barred)
        return cls(contents.driver, contents.choice.answering(caution, bool(complete)), answering)

    def answers(
        self, outcomes: Iterator[Embedded], are_slow: bool = False
    ) -> Iterator[Prediction | UnreadablePhoto]:
        blank = np.zeros(self.driver.dim, np.float32)
        if are_slow:
            with ThreadPoolExecutor(1) as pool:  # It compiles while the first photo is embedded.
                pool.submit(self._scores, blank[None])
                first = list(itertools.islice(outcomes, 1))
            outcomes = itertools.chain(first, outcomes)
        while batch := list(itertools.islice(outcomes, _ROWS_AT_ONCE)):
            features = np.stack([x if isinstance(x, np.ndarray) else blank for x, _ in batch])
            logits, familiarities = self._scores(features)
            for (outcome, path), row, familiarity in zip(
                batch, logits, familiarities, strict=False
            ):
                if isinstance(outcome, UnreadablePhoto):
                    yield outcome
                else:
                    yield self.answering.answer(row, path, familiarity)

    def _scores(self, features: np.ndarray) -> tuple[np.ndarray, list[float | None]]:
        logits, familiarity = self.driver.scores(self.head, pad_rows(features, _ROWS_AT_ONCE))
        return logits, [None] * len(features) if familiarity is None else familiarity.tolist()


def require_answers(contents: Contents) -> None:
    """Refuse a model that cannot answer, so that it never replaces one that can."""
    if not contents.choice.is_at_hand:  # Only `undo` and `redo` work without the head.
        return
    probe = np.linspace(0.5, 1, contents.dim, dtype=np.float32)
    try:
        (answer,) = all_readable(
            Question.of(contents, 1, 0, False, None).answers(iter([(probe, None)]))
        )
        if not np.isfinite([answer.confidence, answer.familiarity or 0]).all():
            raise ArithmeticError("its scores are not finite")
    except Exception as error:
        raise KnoweError(
            f"The model would not be able to answer ({first_line(error)}), so it was not saved. "
            "That is a fault of its head. What is on the disk is as it was."
        ) from error
