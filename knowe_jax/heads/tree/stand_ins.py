"""Held-out scores without the photos.

If a class's photos are Gaussian, then any photos with the same counts, means and scatter are as
likely as the real ones. So a stand-in is drawn from those sums, taken out of them again in closed
form, and scored by what is left: leave-one-out, with no photo kept.
"""

import functools
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from knowe_jax.heads.tree.classes import Classes
from knowe_jax.heads.tree.constants import CONSTANTS
from knowe_jax.heads.tree.metric import Metric
from knowe_jax.heads.tree.naming import Naming


class HeldOut(NamedTuple):
    """Of k classes, each with its stand-ins and its nearest classes, itself first.

    Attributes:
        rivals: [k, r], columns.
        cosines, names: [k, draws, r], the second as log odds. They vary as real photos' would.
        usual: [k, r], the mean cosines.
    """

    rivals: np.ndarray
    cosines: np.ndarray
    names: np.ndarray
    usual: np.ndarray


@dataclass(frozen=True, eq=False)
class StandIns:
    """All classes share the `draws`, so that the order of columns does not matter."""

    classes: Classes
    metric: Metric
    naming: Naming | None
    draws: int

    def held_out(self, subjects: np.ndarray) -> HeldOut:
        """Score stand-ins of the columns [k], each of which has two photos or more."""
        classes, metric, means = self.classes, self.metric, self.metric.means
        rivals, products = self._rivals(subjects)
        is_own = np.arange(rivals.shape[1]) == 0
        counts, squares = classes.counts[rivals][:, None], self._squares[rivals][:, None]
        whitened = self._contrasts @ metric.whitening
        leverage = np.minimum(np.sum(whitened**2, 1, keepdims=True), np.float32(0.999))
        along = np.einsum("nd,krd->knr", whitened, means[rivals], optimize=True)

        # The stand-in lies `out` contrasts from its class's mean. Without it, that mean moves back,
        # and the centre with it, so each class's offset from the centre moves by `moved`.
        count = counts[..., :1]
        back = 1 / np.sqrt(count * (count - 1))
        drift = back / np.float32(classes.has_photos.sum())
        out, moved = (count - 1) * back + drift, drift - back * is_own

        def product(
            plain: np.ndarray,
            one: np.ndarray,
            step: np.ndarray,
            other: np.ndarray,
            other_step: np.ndarray,
        ) -> np.ndarray:
            """Of two means, each moved along the contrast, in the metric of the other photos.

            That metric follows from this one by the formula of Sherman and Morrison.
            """
            plain = plain + step * other + other_step * one + step * other_step * leverage
            return plain + (one + step * leverage) * (other + other_step * leverage) / (
                1 - leverage
            )

        own = along[..., :1]
        length = np.sqrt(product(squares[..., :1], own, out, own, out) + metric.lift)
        lengths = metric.lengths(product(squares, along, moved, along, moved), counts - is_own)
        cosines = (
            (product(products[:, None], own, out, along, moved) + metric.lift) / length / lengths
        )
        names = np.zeros_like(cosines)
        if self.naming:
            vectors = self.naming.weight * self.naming.vectors[rivals]
            fits = (
                np.einsum("kd,krd->kr", classes.means[subjects], vectors)
                + self.naming.offsets[rivals]
            )
            steps = (count - 1) * back + (drift + back * is_own) / 2
            names += fits[:, None] + steps * np.einsum(
                "nd,krd->knr", self._contrasts, vectors, optimize=True
            )
        return HeldOut(
            rivals, self._spread(cosines, count), self._spread(names, count), cosines.mean(1)
        )

    @functools.cached_property
    def _squares(self) -> np.ndarray:
        return np.einsum("kd,kd->k", self.metric.means, self.metric.means)

    @functools.cached_property
    def _contrasts(self) -> np.ndarray:
        """[draws, dim]: what one photo could have added to the scatter, in opposite pairs."""
        axes, is_real = self.metric.axes, self.metric.is_real
        # The stream of `RandomState` never changes, and so neither do a stored model's answers.
        normal = (
            np.random.RandomState(0).randn(self.draws // 2, len(axes)).astype(np.float32) @ axes
        )
        unseen = max(self.classes.freedom - is_real.sum(), 0)
        lengths = np.sqrt(normal**2 @ is_real + unseen + 1e-9)[:, None]
        contrasts = (normal / lengths @ self.metric.root).astype(np.float32)
        return np.r_[contrasts, -contrasts]

    def _rivals(self, subjects: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return each subject's nearest classes [k, r], and its products with them [k, r]."""
        plain = np.flatnonzero(self.classes.is_plain)
        products = (self.metric.means[subjects] @ self.metric.means.T)[:, plain]
        apart = -(products + self.metric.lift) / np.sqrt(self._squares[plain] + self.metric.lift)
        apart[subjects[:, None] == plain] = -np.inf
        nearest = np.argsort(apart, axis=1)[:, : CONSTANTS.most_rivals]
        return plain[nearest], np.take_along_axis(products, nearest, 1)

    def _spread(self, scores: np.ndarray, counts: np.ndarray) -> np.ndarray:
        """Real photos differ from stand-ins in two ways, which both make for more mistakes.

        The pooled scatter shares out among all classes what is really between a class and its few
        rivals. And some photos are far worse than others: these get Laplace's tails.
        """
        gathered = np.clip(
            (self.classes.is_plain.sum() - 1) ** CONSTANTS.spread_growth, 1, CONSTANTS.most_spread
        )
        # The rest of the way to a rival is the noise of the means, along which nothing gathers.
        reliability = self.metric.signal / (self.metric.signal + self.metric.noise / counts)
        gathered = 1 + (gathered - 1) * reliability
        tails = (-np.log((np.arange(self.draws // 2) + 0.5) / (self.draws // 2))) ** CONSTANTS.tails
        factors = (gathered * np.tile(tails, 2)[:, None]).astype(np.float32)
        usual = scores.mean(1, keepdims=True)
        return usual + factors * (scores - usual)
