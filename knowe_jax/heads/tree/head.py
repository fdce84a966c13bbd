"""The head: it keeps sums, and derives its scores from them when it is first asked."""

from dataclasses import dataclass
from typing import final

import jax
import numpy as np

from knowe_jax.config.schema import TreeSettings
from knowe_jax.heads.head import Head, Lesson
from knowe_jax.heads.tree.constants import CONSTANTS
from knowe_jax.heads.tree.scorer import scorer_of
from knowe_jax.heads.tree.scores import scores
from knowe_jax.heads.tree.sums import Sums
from knowe_jax.numerics import Array
from knowe_jax.taxonomy import NO_PARENT


@final
@dataclass(frozen=True)
class Tree(Head[Sums]):
    """Any column may be any other's parent, and all lessons are alike: their photos add up.

    >>> head, key = Tree(TreeSettings()), jax.random.key(0)
    >>> lesson = Lesson.of(np.eye(4)[:3], np.array([1, 2, 3]), parents=np.array([-1, 0, 0, -1]))
    >>> head.logits(head.learn(head.init(key, 4, 4), lesson, key), np.eye(4)[:3]).argmax(1).tolist()
    [1, 2, 3]
    """

    settings: TreeSettings

    def __repr__(self) -> str:
        """Saved sessions are filed under this, so other constants must change it."""
        return f"Tree({self.settings!r}, {CONSTANTS!r})"

    def init(self, key: jax.Array, dim: int, capacity: int) -> Sums:
        return Sums.empty(dim, capacity)

    def learn(self, state: Sums, lesson: Lesson, key: jax.Array) -> Sums:
        state, lesson = jax.device_get((state, lesson))
        features, labels = np.asarray(lesson.features), np.asarray(lesson.labels)
        if not np.all(lesson.mask):
            features, labels = features[lesson.mask], labels[lesson.mask]
        is_given = lesson.new | (lesson.parents != NO_PARENT)
        parents = np.where(is_given, lesson.parents, state.parents)
        return state.with_parents(parents).with_photos(
            features, labels, state.weights_of(features, labels)
        )

    def logits(self, state: Sums, features: Array) -> jax.Array:
        """Return log probabilities [n, capacity]."""
        return self.scores(state, features)[0]

    def scores(self, state: Sums, features: Array) -> tuple[jax.Array, jax.Array]:
        """Return the logits, and familiarities [n]: below zero, a photo is of nothing known."""
        return scores(scorer_of(state), features, self.settings.caution, self.settings.complete)

    def forget(self, state: Sums, column: int) -> Sums:
        sums = jax.device_get(state).without([column])
        is_free = (np.arange(len(sums.parents)) == column) & (column not in sums.parents)
        return sums.with_parents(np.where(is_free, NO_PARENT, sums.parents))

    def grow(self, state: Sums, capacity: int) -> Sums:
        spare = np.full(capacity - len(state.parents), NO_PARENT)
        return state.with_parents(np.concatenate([state.parents, spare]))

    def base_head(self) -> Head[Sums]:
        return Tree(TreeSettings())
