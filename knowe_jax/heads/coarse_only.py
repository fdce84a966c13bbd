"""The floor that every method should be read against."""

from dataclasses import dataclass
from typing import final

import jax

from knowe_jax.heads.head import Head, Lesson, State
from knowe_jax.numerics import Array


@final
@dataclass(frozen=True)
class CoarseOnly(Head[State]):
    """Learns the coarse lesson with `inner` and ignores all others."""

    inner: Head[State]

    @property
    def needs_coarse_session(self) -> bool:
        return True

    def init(self, key: jax.Array, dim: int, capacity: int) -> State:
        return self.inner.init(key, dim, capacity)

    def learn(self, state: State, lesson: Lesson, key: jax.Array) -> State:
        return self.inner.learn(state, lesson, key) if lesson.is_base else state

    def forget(self, state: State, column: int) -> State:
        return state

    def logits(self, state: State, features: Array) -> jax.Array:
        return self.inner.logits(state, features)

    def grow(self, state: State, capacity: int) -> State:
        return self.inner.grow(state, capacity)

    def base_head(self) -> Head[State]:
        return self.inner.base_head()
