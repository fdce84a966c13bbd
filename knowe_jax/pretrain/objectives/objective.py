"""What the pretraining step needs from a loss."""

import abc
from dataclasses import dataclass
from typing import ClassVar, NamedTuple, final

import jax
import jax.numpy as jnp
import optax

from knowe_jax.pretrain.queue import Queue, SharedQueue


class QueryOutputs(NamedTuple):
    """The query network's outputs for a batch.

    Attributes:
        queries: [n, dim], the projections.
        logits: [n, classes], and `class_weights` [classes, dim], of the coarse classifier.
    """

    queries: jax.Array
    logits: jax.Array
    class_weights: jax.Array


class Keys(NamedTuple):
    """The key network's projections [n, dim] of another view, and those of earlier batches."""

    own: jax.Array
    queue: Queue | SharedQueue


class Objective(abc.ABC):
    """A frozen dataclass of settings. The step minimises `contrastive` plus `coarse`."""

    # Without keys there is no second view, no key network and no queue.
    needs_keys: ClassVar[bool] = True
    needs_projector: ClassVar[bool] = True

    def empty_queue(self, classes: int, slots: int, dim: int) -> Queue | SharedQueue:
        return Queue.empty(classes, slots, dim)

    @abc.abstractmethod
    def contrastive(self, outputs: QueryOutputs, keys: Keys | None, labels: jax.Array) -> jax.Array:
        """Return the mean over a batch of coarse `labels` [n]."""

    def coarse(self, outputs: QueryOutputs, targets: jax.Array) -> jax.Array:
        """`targets` [n, classes] are each class's share of a view."""
        return optax.softmax_cross_entropy(outputs.logits, targets).mean()


@final
@dataclass(frozen=True)
class NoContrast(Objective):
    """The coarse cross-entropy alone."""

    needs_keys: ClassVar[bool] = False

    def contrastive(self, outputs: QueryOutputs, keys: Keys | None, labels: jax.Array) -> jax.Array:
        return jnp.zeros(())
