"""From features to predictions, under the options of `predict`."""

import collections
import functools
import itertools
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

import numpy as np

from knowe_jax.classifier.answers.prediction import Prediction, candidate, prediction
from knowe_jax.classifier.classes.names import Name
from knowe_jax.classifier.heads.driver import Driver
from knowe_jax.classifier.store.contents import Contents
from knowe_jax.errors import InputError, KnoweError, UnreadablePhoto, all_readable, first_line
from knowe_jax.heads.head import Head
from knowe_jax.numerics import pad_rows
from knowe_jax.taxonomy import Label

_ROWS_AT_ONCE = 64

Embedded = tuple[np.ndarray | UnreadablePhoto, Path | None]


@dataclass(frozen=True, eq=False)
class Question:
    """`columns` has the classes that may be answers, and `None` elsewhere."""

    driver: Driver
    head: Head
    columns: tuple[Label | None, ...]
    top: int
    min_confidence: float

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
        if not 0 <= min_confidence <= 1:
            raise InputError(
                f"The least confidence must be from 0 to 1, such as 0.8, not {min_confidence}."
            )
        if top < 1:
            raise InputError(f"top must be at least 1, not {top}.")
        names = contents.now.names
        branch = Label() if within is None else names.find(within)
        barred = names.parents if complete else ()
        columns = tuple(
            label if label and label.is_within(branch) and label not in barred else None
            for label in contents.now.columns
        )
        head = contents.choice.answering(caution, bool(complete))
        return cls(contents.driver, head, columns, top, min_confidence)

    def answers(
        self, outcomes: Iterator[Embedded], are_slow: bool = False
    ) -> Iterator[Prediction | UnreadablePhoto]:
        blank = np.zeros(self.driver.dim, np.float32)
        is_barred = np.array([label is None for label in self.columns])
        if are_slow:
            with ThreadPoolExecutor(1) as pool:  # It compiles while the first photo is embedded.
                pool.submit(self._scores, blank[None])
                first = list(itertools.islice(outcomes, 1))
            outcomes = itertools.chain(first, outcomes)
        while batch := list(itertools.islice(outcomes, _ROWS_AT_ONCE)):
            features = np.stack([x if isinstance(x, np.ndarray) else blank for x, _ in batch])
            logits, familiarities = self._scores(features)
            logits = np.where(is_barred, -np.inf, logits[: len(batch)].astype(float))
            odds = np.exp(logits - logits.max(1, keepdims=True))
            for (outcome, path), row, familiarity in zip(
                batch, odds / odds.sum(1, keepdims=True), familiarities, strict=False
            ):
                if isinstance(outcome, UnreadablePhoto):
                    yield outcome
                else:
                    best = prediction(row, self.columns, self.top, path, familiarity)
                    yield (
                        best
                        if best.confidence >= self.min_confidence
                        else self._backed_off(best, row)
                    )

    def _backed_off(self, best: Prediction, probabilities: np.ndarray) -> Prediction:
        """A branch's probability is that of all classes in it."""
        for branch in reversed(Label(*best.lineage).from_the_top()):
            # Rounding must not keep the whole of the probability from reaching 1.
            total = round(float(probabilities[self._within[branch]].sum()), 12)
            if total >= self.min_confidence:
                answer = candidate(branch, total)
                rest = [guess for guess in best.top if guess.lineage != branch]
                return replace(best, **vars(answer), top=(answer, *rest)[: self.top])
        return replace(best, unsure=True)

    @functools.cached_property
    def _within(self) -> dict[tuple[str, ...], list[int]]:
        found = collections.defaultdict(list)
        for column, label in enumerate(self.columns):
            for branch in label.from_the_top() if label else ():
                found[tuple(branch)].append(column)
        return found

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
