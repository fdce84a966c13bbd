"""The floor that every method should be read against."""

from dataclasses import dataclass
from typing import Any, final

import jax

from knowe_jax.heads.head import Head, Lesson


@final
@dataclass(frozen=True)
class CoarseOnly(Head):
    """Learns the coarse lesson with `inner` and ignores all others."""

    inner: Head

    @property
    def needs_coarse_session(self) -> bool:
        return True

    def init(self, key: jax.Array, dim: int, capacity: int) -> Any:
        return self.inner.init(key, dim, capacity)

    def learn(self, state: Any, lesson: Lesson, key: jax.Array) -> Any:
        return self.inner.learn(state, lesson, key) if lesson.is_base else state

    def forget(self, state: Any, column: int) -> Any:
        return state

    def logits(self, state: Any, features: Any) -> jax.Array:
        return self.inner.logits(state, features)

    def grow(self, state: Any, capacity: int) -> Any:
        return self.inner.grow(state, capacity)

    def base_head(self) -> Head:
        return self.inner.base_head()
