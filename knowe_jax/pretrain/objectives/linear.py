"""Plain supervised training, for classes that are to be told apart and never divided."""

from dataclasses import dataclass
from typing import ClassVar, final

import jax
import jax.numpy as jnp
import optax

from knowe_jax.pretrain.objectives.objective import Keys, Objective, QueryOutputs


@final
@dataclass(frozen=True)
class LinearClassifier(Objective):
    """The cross-entropy of one layer on the features. `smoothing` is shared among all classes."""

    needs_keys: ClassVar[bool] = False
    needs_projector: ClassVar[bool] = False

    smoothing: float

    def contrastive(self, outputs: QueryOutputs, keys: Keys | None, labels: jax.Array) -> jax.Array:
        return jnp.zeros(())

    def coarse(self, outputs: QueryOutputs, targets: jax.Array) -> jax.Array:
        return super().coarse(outputs, optax.smooth_labels(targets, self.smoothing))
