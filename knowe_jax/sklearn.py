"""The head `tree` as a scikit-learn classifier of embeddings. It needs scikit-learn."""

from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.multiclass import check_classification_targets, unique_labels
from sklearn.utils.validation import check_is_fitted, validate_data

from knowe_jax.config.schema import TreeSettings
from knowe_jax.heads import teaching
from knowe_jax.heads.tree.head import Tree
from knowe_jax.heads.tree.sums import Sums
from knowe_jax.numerics import key_for
from knowe_jax.taxonomy import NO_PARENT

__all__ = ["TreeClassifier"]

_HEAD = Tree(TreeSettings())
_ROWS_AT_ONCE = 256


class TreeClassifier(ClassifierMixin, BaseEstimator):
    """The head `tree` as a scikit-learn estimator, for flat classes. It has no parameters.

    It passes scikit-learn's estimator checks. Only a row's direction counts, so use it for
    embeddings, and not for tables of unrelated measurements. Unlike most estimators, `partial_fit`
    takes new classes. Import it from `knowe_jax.sklearn`.

    Examples:
        >>> model = TreeClassifier().fit(np.eye(3)[:2], ["juice", "milk"])
        >>> model.partial_fit(np.eye(3)[2:], ["apple"]).predict(np.eye(3)).tolist()
        ['juice', 'milk', 'apple']
    """

    classes_: np.ndarray
    sums_: Sums

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        """Learn rows [n, dim] with labels [n], and forget any earlier ones."""
        return self._learn(X, y, None, afresh=True)

    def partial_fit(self, X: ArrayLike, y: ArrayLike, classes: ArrayLike | None = None) -> Self:
        """Learn more rows. Any `classes` that have none yet get a probability of zero."""
        return self._learn(X, y, classes, afresh=not hasattr(self, "sums_"))

    def predict_proba(self, X: ArrayLike) -> np.ndarray:
        """Return [n, classes], in the order of `classes_`."""
        check_is_fitted(self)
        features = validate_data(self, X, dtype=np.float32, reset=False)
        batches = teaching.logits_in_batches(_HEAD, self.sums_, features, _ROWS_AT_ONCE)
        odds = np.exp(np.concatenate([x[:, : len(self.classes_)] for x in batches]), dtype=float)
        return odds / odds.sum(1, keepdims=True)

    def predict(self, X: ArrayLike) -> np.ndarray:
        best = self.predict_proba(X).argmax(1)
        return self.classes_[best]

    def _learn(self, X: ArrayLike, y: ArrayLike, classes: ArrayLike | None, afresh: bool) -> Self:
        features, labels = validate_data(self, X, y, dtype=np.float32, reset=afresh)
        check_classification_targets(labels)
        known = labels[:0] if afresh else self.classes_
        names = unique_labels(labels, known, labels[:0] if classes is None else classes)
        parents = np.full(teaching.capacity_for(len(names)), NO_PARENT)
        sums = Sums.empty(features.shape[1], len(parents)) if afresh else self.sums_
        sums = sums.rearranged(np.arange(len(known)), np.searchsorted(names, known), parents)
        lesson = teaching.tree_lesson(features, np.searchsorted(names, labels), parents)
        self.classes_, self.sums_ = names, _HEAD.learn(sums, lesson, key_for(0))
        return self
