"""From probabilities to predictions, under the options of `predict`. It needs no JAX."""

import collections
import functools
from collections.abc import Container, Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from knowe_jax.classifier.answers.prediction import Prediction, candidate, prediction
from knowe_jax.classifier.sample import Sample
from knowe_jax.classifier.state.names import Name, Names
from knowe_jax.errors import InputError
from knowe_jax.taxonomy import Label

Scores = tuple[np.ndarray, float | None]  # An image's logits [columns] and its familiarity.


@dataclass(frozen=True, eq=False)
class Answering:
    """`columns` has the classes that may be answers, and `None` elsewhere."""

    columns: tuple[Label | None, ...]
    top: int
    min_confidence: float

    @classmethod
    def of(
        cls,
        columns: Sequence[Label | None],
        names: Names,
        top: int,
        within: Name | None,
        min_confidence: float,
        barred: Container[Label] = (),
    ) -> Self:
        if not 0 <= min_confidence <= 1:
            raise InputError(
                f"The least confidence must be from 0 to 1, such as 0.8, not {min_confidence}."
            )
        if top < 1:
            raise InputError(f"top must be at least 1, not {top}.")
        branch = Label() if within is None else names.find(within)
        own = (x if x and x.is_within(branch) and x not in barred else None for x in columns)
        return cls(tuple(own), top, min_confidence)

    def among(self, classes: Container[Label]) -> Self:
        """Answer only with these classes, unless none of them may be an answer."""
        columns = tuple(x if x and x in classes else None for x in self.columns)
        return replace(self, columns=columns) if any(columns) else self

    def answer(
        self,
        logits: np.ndarray,
        sample: Sample | None,
        familiarity: float | None,
        taught: Sequence[Label] = (),
    ) -> Prediction:
        """`logits` are [columns]. The first of `taught` that may be an answer is the answer."""
        logits = np.where(self._is_barred, -np.inf, logits.astype(float))
        odds = np.exp(logits - logits.max())
        best = prediction(odds := odds / odds.sum(), self.columns, self.top, sample, familiarity)
        if label := next((x for x in taught if x in self.columns), None):
            own = candidate(label, float(odds[self.columns.index(label)]))
            top = (own, *(x for x in best.top if x.lineage != label))[: self.top]
            return replace(best, **vars(own), top=top, unfamiliar=False, taught=True)
        return best if best.confidence >= self.min_confidence else self._backed_off(best, odds)

    @functools.cached_property
    def _is_barred(self) -> np.ndarray:
        return np.array([label is None for label in self.columns])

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
