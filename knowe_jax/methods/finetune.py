"""Learning a session with the encoder inside the loss."""

import functools
from dataclasses import dataclass, replace
from typing import Any, final

import flax.linen as nn
import jax
import jax.numpy as jnp
import optax

from knowe_jax.encoders.architectures import build_network
from knowe_jax.encoders.encoder import Encoder
from knowe_jax.encoders.layers import Training
from knowe_jax.encoders.preprocessing import Preprocessing
from knowe_jax.heads.gradient import Columns, GradientHead, columns_optimiser
from knowe_jax.heads.head import Lesson
from knowe_jax.heads.trainer import Position, minimise
from knowe_jax.numerics import MASKED


@final
@dataclass(frozen=True)
class Distillation:
    """Li and Hoiem's Learning without Forgetting: stay near the last session's outputs.

    Attributes:
        weight: its share of the loss. The cross-entropy has the rest.
    """

    weight: float
    temperature: float

    def __call__(self, logits: jax.Array, before: jax.Array, old: jax.Array) -> jax.Array:
        """The cross-entropy between two softened outputs [n, capacity], over the `old` columns."""
        now, then = (jnp.where(old, x / self.temperature, MASKED) for x in (logits, before))
        return optax.softmax_cross_entropy(now, jax.nn.softmax(then)).mean()


@final
@dataclass(frozen=True)
class FineTune:
    """Trains the encoder, in training mode, with the head's optimiser but at its own rate."""

    head: GradientHead
    encoder_rate: float
    distillation: Distillation | None = None

    def learn(
        self, encoder: Encoder, state: Columns, lesson: Lesson, key: jax.Array
    ) -> tuple[Encoder, Columns]:
        """Learn a lesson whose `features` are prepared uint8 images [n, h, w, c].

        It must have no padding, which would enter BatchNorm's statistics.
        """
        network = build_network(encoder.settings)
        variables, state = self._learn(
            network, encoder.preprocessing, encoder.variables, state, lesson, key
        )
        return replace(encoder, weights=variables), jax.block_until_ready(state)

    @functools.partial(jax.jit, static_argnums=(0, 1, 2))
    def _learn(
        self,
        network: nn.Module,
        preprocessing: Preprocessing,
        variables: dict[str, Any],
        before: Columns,
        lesson: Lesson,
        key: jax.Array,
    ) -> tuple[dict[str, Any], Columns]:
        head, rows = self.head, len(lesson.labels)
        lesson = replace(lesson, features=preprocessing.normalise(lesson.features))
        for_columns, for_steps = jax.random.split(key)
        problem = head.problem(head.opened(before, lesson, for_columns), lesson)
        if self.distillation is not None:
            teacher = head.logits(before, network.apply(variables, lesson.features))

        def loss(params: Any, statistics: Any, batch: Lesson, key: jax.Array) -> Any:
            features, statistics = network.apply(
                {"params": params["encoder"], **statistics},
                batch.features,
                Training(step=jnp.zeros((), int)),
                rngs={"dropout": key},
                mutable=list(statistics),
            )
            state = problem.columns(params)
            total = problem.loss(state, replace(batch, features=features))
            if (distillation := self.distillation) is not None:
                kept = distillation(head.logits(state, features), teacher, before.known)
                total = (1 - distillation.weight) * total + distillation.weight * kept
            return total, statistics

        for_encoder = replace(problem.descent, learning_rate=self.encoder_rate).optimiser(rows)
        optimiser = columns_optimiser(problem.descent, rows, encoder=for_encoder)
        params = problem.start.params | {"encoder": variables["params"]}
        statistics = {name: value for name, value in variables.items() if name != "params"}
        start = Position(params, optimiser.init(params), statistics)
        # Every step takes the whole lesson, which keeps it in line with the teacher's rows.
        end, _ = minimise(loss, start, optimiser, lesson, (problem.descent.epochs, 1), for_steps)
        state = head.corrected(problem.columns(end.params), lesson)
        return {"params": end.params["encoder"], **end.statistics}, state
