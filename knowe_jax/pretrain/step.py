"""One step of pretraining, as a pure function."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import jax
import jax.numpy as jnp
import optax
from flax import struct
from jax.sharding import Mesh

from knowe_jax.config import PretrainSettings
from knowe_jax.data.augment import random_flip, random_view
from knowe_jax.data.colour import distort
from knowe_jax.devices import by_rows, replicated
from knowe_jax.encoders.layers import Training
from knowe_jax.encoders.preprocessing import Preprocessing
from knowe_jax.pretrain.losses import ancor_loss, soft_loss
from knowe_jax.pretrain.network import PretrainNetwork
from knowe_jax.pretrain.queue import Queue

METRICS = ("loss", "contrastive_loss", "coarse_loss", "coarse_accuracy", "learning_rate")


@struct.dataclass
class TrainState:
    """All that a step reads and writes. Its randomness follows from `seed` and `step`.

    Without a contrastive loss, `key_params` and `queue` are `None`.
    """

    seed: jax.Array
    step: jax.Array
    params: Any
    batch_stats: Any
    key_params: Any
    optimiser_state: Any
    queue: Queue | None


@dataclass(frozen=True)
class Pretraining:
    """The fixed parts of a pretraining run."""

    network: PretrainNetwork
    preprocessing: Preprocessing
    settings: PretrainSettings
    steps_per_epoch: int

    @property
    def total_steps(self) -> int:
        return self.settings.epochs * self.steps_per_epoch

    def learning_rate(self, step: Any) -> jax.Array:
        """A cosine that starts again every `restart_epochs`, under a linear warm-up."""
        settings = self.settings
        period = min(settings.restart_epochs or settings.epochs, settings.epochs)
        phase = step % (period * self.steps_per_epoch) / (period * self.steps_per_epoch)
        warmup = jnp.minimum((step + 1) / max(settings.warmup_epochs * self.steps_per_epoch, 1), 1)
        return settings.learning_rate * warmup * (1 + jnp.cos(jnp.pi * phase)) / 2

    def optimiser(self) -> optax.GradientTransformation:
        return optax.chain(
            optax.add_decayed_weights(self.settings.weight_decay),
            optax.sgd(self.learning_rate, self.settings.momentum),
        )

    def init(self, seed: Any) -> TrainState:
        shape = self.preprocessing
        images = jnp.zeros((1, shape.height, shape.width, len(shape.mean)))
        variables = self.network.init(jax.random.key(seed), images)
        params, settings = variables["params"], self.settings
        contrasts = settings.loss != "none"
        queue = Queue.empty(self.network.classes, settings.queue_size, settings.projection_dim)
        return TrainState(
            seed=jnp.asarray(seed, jnp.int32),
            step=jnp.zeros((), jnp.int32),
            params=params,
            batch_stats=variables["batch_stats"],
            key_params=jax.tree.map(jnp.copy, params) if contrasts else None,
            optimiser_state=self.optimiser().init(params),
            queue=queue if contrasts else None,
        )

    def step(
        self, state: TrainState, images: jax.Array, labels: jax.Array
    ) -> tuple[TrainState, jax.Array]:
        """Train on uint8 images [n, h, w, c] with coarse labels [n]. Also returns `METRICS`.

        Images that are cropped already come as [n, views, h, w, c].
        """
        settings = self.settings
        randomness = jax.random.fold_in(jax.random.key(state.seed), state.step)
        for_queries, for_keys, for_groups = jax.random.split(randomness, 3)

        key_params: Any = None
        keys: Any = None
        if state.queue is not None:
            key_params = optax.incremental_update(
                state.params, state.key_params, 1 - settings.key_momentum
            )
            # Queries are normalised over the whole batch. Keys get the statistics of random
            # groups, so that shared statistics cannot tell the positive from the queued negatives.
            groups = random_groups(for_groups, len(labels), settings.key_groups)
            (keys, _), _ = self._encode(key_params, state, images, 1, for_keys, groups)

        def loss(params: Any) -> tuple[jax.Array, Any]:
            (queries, logits), batch_stats = self._encode(params, state, images, 0, for_queries)
            contrast = self._contrast(params, queries, keys, state.queue, labels)
            coarse = optax.softmax_cross_entropy_with_integer_labels(logits, labels).mean()
            accuracy = 100 * jnp.mean(logits.argmax(1) == labels)
            return contrast + coarse, (batch_stats, (contrast, coarse, accuracy))

        (total, (batch_stats, parts)), grads = jax.value_and_grad(loss, has_aux=True)(state.params)
        updates, optimiser_state = self.optimiser().update(
            grads, state.optimiser_state, state.params
        )
        stepped = TrainState(
            seed=state.seed,
            step=state.step + 1,
            params=optax.apply_updates(state.params, updates),
            batch_stats=batch_stats,
            key_params=key_params,
            optimiser_state=optimiser_state,
            queue=None if state.queue is None else state.queue.push(keys, labels),
        )
        return stepped, jnp.stack([total, *parts, self.learning_rate(state.step)])

    def compiled_step(self, mesh: Mesh) -> Any:
        """Return `step` with its batch split over `mesh` and its state replicated and donated."""
        step: Callable[..., Any] = self.step
        return jax.jit(
            step,
            in_shardings=(replicated(mesh), by_rows(mesh), by_rows(mesh)),
            out_shardings=replicated(mesh),
            donate_argnums=0,
        )

    def _contrast(
        self, params: Any, queries: jax.Array, keys: Any, queue: Queue | None, labels: jax.Array
    ) -> jax.Array:
        settings = self.settings
        if queue is None:
            return jnp.zeros(())
        if settings.loss == "soft":
            softness = (settings.target_temperature, settings.soft_weight)
            return soft_loss(queries, keys, queue, labels, settings.temperature, *softness)
        weights = params["classifier"]["kernel"].T if settings.angular else None
        return ancor_loss(queries, keys, queue, labels, weights, settings.temperature)

    def _encode(
        self,
        params: Any,
        state: TrainState,
        images: jax.Array,
        number: int,
        randomness: jax.Array,
        groups: jax.Array | None = None,
    ) -> tuple[Any, Any]:
        """Run the network on view `number` of `images`. Returns its outputs and statistics."""
        for_view, for_dropout = jax.random.split(randomness)
        settings, for_colours = self.settings, jax.random.fold_in(for_view, 2)
        if images.ndim == 5:
            view = random_flip(for_view, images[:, number], settings.flip)
        else:
            view = random_view(for_view, images, settings.min_crop_area, settings.flip)
        view = distort(for_colours, view, settings.jitter, settings.greyscale, settings.blur)
        outputs, changed = self.network.apply(
            {"params": params, "batch_stats": state.batch_stats},
            self.preprocessing.normalise(view),
            Training(state.step, groups),
            rngs={"dropout": for_dropout},
            mutable="batch_stats",
        )
        return outputs, changed["batch_stats"]


def random_groups(key: jax.Array, size: int, groups: int) -> jax.Array:
    """Deal `size` rows into near-equal groups of at least two. Returns one-hot [size, groups]."""
    groups = max(1, min(groups, size // 2))
    return jax.nn.one_hot(jax.random.permutation(key, size) % groups, groups)
