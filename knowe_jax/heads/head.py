"""What every head does, and what it learns from."""

import abc
import dataclasses
from collections.abc import Callable
from typing import Any, Generic, Self, TypeVar

import jax
import numpy as np
from flax import struct

from knowe_jax.numerics import Array, PyTree, bucket, pad_rows
from knowe_jax.taxonomy import NO_PARENT

State = TypeVar("State")


@struct.dataclass
class Lesson:
    """The training data of one session. Each class is a column of the head.

    A run starts with session 0, which has all training features under their coarse labels. A study
    has no session 0 and no parents, and its classes may recur.

    Attributes:
        features: [n, dim].
        labels: [n], the column of each row.
        mask: [n], false for rows of padding, which must have no effect.
        new: [capacity], true for the columns that this lesson teaches. Some may be known already.
        parents: [capacity], each fine column's coarse column, and −1 elsewhere.
        children: [capacity], how many children each coarse column has in all. It is zero except
            in session 0 of a head that `reads_child_counts`.
        is_base: whether this is session 0, which teaches the coarse classes. It is static.
    """

    features: Array
    labels: Array
    mask: Array
    new: Array
    parents: Array
    children: Array
    is_base: bool = struct.field(pytree_node=False)

    @classmethod
    def of(
        cls,
        features: np.ndarray,
        labels: np.ndarray,
        parents: np.ndarray,
        rows: int = 0,
        children: np.ndarray | None = None,
        *,
        is_base: bool | None = None,
    ) -> Self:
        """Build the lesson that teaches the columns in `labels`.

        A fine lesson is padded to a power of two, and at least `rows`, so that lessons of similar
        size share a compilation. Unless told, it is session 0 if none of its classes has a parent.

        >>> lesson = Lesson.of(np.eye(2), labels=np.array([1, 2]), parents=np.array([-1, 0, 0]))
        >>> lesson.is_base, lesson.new.tolist(), int(lesson.mask.sum()), len(lesson.mask)
        (False, [False, True, True], 2, 8)
        """
        if is_base is None:
            is_base = bool((parents[labels] == NO_PARENT).all())
        size = len(labels) if is_base else bucket(max(len(labels), rows))
        return cls(
            features=pad_rows(np.asarray(features, np.float32), size),
            labels=pad_rows(np.asarray(labels, np.int32), size),
            mask=np.arange(size) < len(labels),
            new=np.isin(np.arange(len(parents)), labels),
            parents=np.array(parents, np.int32),
            children=np.zeros(len(parents), np.int32) + (0 if children is None else children),
            is_base=is_base,
        )

    @classmethod
    def of_images(cls, images: np.ndarray, labels: np.ndarray, parents: np.ndarray) -> Self:
        """Build an unpadded lesson whose `features` are images [n, h, w, c], for `FineTune`."""
        padded = cls.of(np.zeros((len(labels), 0)), labels, parents)
        labels, mask = np.asarray(labels, np.int32), np.ones(len(labels), bool)
        return dataclasses.replace(padded, features=images, labels=labels, mask=mask)


class Head(abc.ABC, Generic[State]):
    """The base class of classifiers on features. Subclass it as a frozen dataclass of settings.

    Its arrays are a separate pytree, the state, which its methods never change in place.
    Saved sessions are filed under the head's `repr`, and a state is stored under its field names.
    """

    @property
    def keeps_features(self) -> bool:
        """Whether the state holds single images' features. Reports mark that; `fit` refuses it."""
        return False

    @property
    def is_traceable(self) -> bool:
        """Whether `learn` and `logits` are pure JAX, so that task orders can run under `vmap`."""
        return False

    @property
    def needs_coarse_session(self) -> bool:
        """Whether it cannot learn without session 0. A study then refuses it."""
        return False

    @property
    def reads_child_counts(self) -> bool:
        """Whether session 0 must fill in `Lesson.children`."""
        return False

    @abc.abstractmethod
    def init(self, key: jax.Array, dim: int, capacity: int) -> State:
        """Return a state with room for `capacity` classes, none of them known."""

    @abc.abstractmethod
    def learn(self, state: State, lesson: Lesson, key: jax.Array) -> State:
        """Return the state after a lesson, the coarse one included."""

    @abc.abstractmethod
    def forget(self, state: State, column: int) -> State:
        """Return the state without one fine class. A later lesson may reuse its column."""

    @abc.abstractmethod
    def logits(self, state: State, features: Array) -> jax.Array:
        """Map features [n, dim] to [n, capacity]. Columns not in use get `MASKED`."""

    @abc.abstractmethod
    def grow(self, state: State, capacity: int) -> State:
        """Return the same classifier with room for `capacity` classes."""

    def base_head(self) -> "Head[State]":
        """Return a head that learns session 0 just as this one does.

        Heads whose answers are equal share one trained state.
        """
        return self

    def learn_recorded(
        self, state: State, lesson: Lesson, key: jax.Array, record: Callable[[State], PyTree]
    ) -> tuple[State, PyTree]:
        """`learn`, with `record(state)` after each epoch stacked along a new first axis.

        A head that learns in closed form counts as having one epoch.
        """
        state = self.learn(state, lesson, key)
        return state, jax.tree.map(lambda value: value[None], record(state))

    def logits_of(self, features: Array) -> Callable[[State], jax.Array]:
        """Return the logits of fixed features as a function of a state that keeps learning.

        A head may then reuse its work from one state to the next.
        """
        return lambda state: self.logits(state, features)


def repr_without_none(part: Any) -> str:
    """A dataclass's `repr` without what is `None`, so that a new optional part orphans no cache."""
    values = {field.name: getattr(part, field.name) for field in dataclasses.fields(part)}
    given = ", ".join(f"{name}={value!r}" for name, value in values.items() if value is not None)
    return f"{type(part).__name__}({given})"
