"""Steps of pretraining, as pure functions."""

import functools
from dataclasses import dataclass

import jax
import jax.numpy as jnp
import optax
from flax import struct
from jax.sharding import Mesh
from jax.typing import ArrayLike

from knowe_jax.config.schema import PretrainSettings
from knowe_jax.data.augment.colour import distort
from knowe_jax.data.augment.crops import random_flip, random_view, shifted_view
from knowe_jax.data.augment.cutmix import cutmix
from knowe_jax.encoders.layers.convolutional import Training
from knowe_jax.encoders.preprocessing import Preprocessing
from knowe_jax.numerics import PyTree
from knowe_jax.pretrain.network import PretrainNetwork
from knowe_jax.pretrain.objectives.objective import Keys, Objective, QueryOutputs
from knowe_jax.pretrain.optimiser import build_optimiser
from knowe_jax.pretrain.queue import Queue, SharedQueue
from knowe_jax.runtime.devices import by_rows, replicated

METRICS = ("loss", "contrastive_loss", "coarse_loss", "coarse_accuracy", "learning_rate")
_MIXED_SHARE = 0.9  # Of the steps. The rest fit BatchNorm's statistics to whole images.


@struct.dataclass
class TrainState:
    """All that a step reads and writes. Its randomness follows from `seed` and `step`.

    For an objective without keys, `key_params` and `queue` are `None`.
    """

    seed: jax.Array
    step: jax.Array
    params: PyTree
    batch_stats: PyTree
    key_params: PyTree
    optimiser_state: optax.OptState
    queue: Queue | SharedQueue | None


@dataclass(frozen=True)
class Pretraining:
    """The fixed parts of a pretraining run."""

    network: PretrainNetwork
    objective: Objective
    preprocessing: Preprocessing
    settings: PretrainSettings
    steps_per_epoch: int

    @property
    def total_steps(self) -> int:
        return self.settings.epochs * self.steps_per_epoch

    def learning_rate(self, step: jax.Array | int) -> jax.Array:
        """A fall to zero that starts again every `restart_epochs`, under a linear warm-up."""
        settings = self.settings
        period = min(settings.restart_epochs or settings.epochs, settings.epochs)
        phase = step % (period * self.steps_per_epoch) / (period * self.steps_per_epoch)
        warmup = jnp.minimum((step + 1) / max(settings.warmup_epochs * self.steps_per_epoch, 1), 1)
        fall = 1 - phase if settings.schedule == "linear" else (1 + jnp.cos(jnp.pi * phase)) / 2
        return settings.learning_rate * warmup * fall

    def optimiser(self) -> optax.GradientTransformation:
        return build_optimiser(self.settings, self.learning_rate)

    def init(self, seed: ArrayLike) -> TrainState:
        shape = self.preprocessing
        images = jnp.zeros((1, shape.height, shape.width, len(shape.mean)))
        variables = self.network.init(jax.random.key(seed), images)
        params, settings = variables["params"], self.settings
        contrasts = self.objective.needs_keys
        queue = self.objective.empty_queue(
            self.network.classes, settings.queue_size, settings.projection_dim
        )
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

        key_params, keys = None, None
        if state.queue is not None:
            key_params = optax.incremental_update(
                state.params, state.key_params, 1 - settings.key_momentum
            )
            # Queries are normalised over the whole batch. Keys get the statistics of random
            # groups, so that shared statistics cannot tell the positive from the queued negatives.
            groups = random_groups(for_groups, len(labels), settings.key_groups)
            view = self._view(images, 1, for_keys, state.step)
            outputs, _ = self._encode(key_params, state, view, for_keys, groups)
            keys = Keys(outputs.queries, state.queue)

        view = self._view(images, 0, for_queries, state.step)
        targets = jax.nn.one_hot(labels, self.network.classes)
        if settings.cutmix and keys is None:  # A mixture has no key of its own.
            chance = settings.cutmix * (state.step < _MIXED_SHARE * self.total_steps)
            view, targets = cutmix(for_keys, view, targets, chance)

        def loss(params: PyTree) -> tuple[jax.Array, tuple[PyTree, tuple[jax.Array, ...]]]:
            outputs, batch_stats = self._encode(params, state, view, for_queries)
            contrast = self.objective.contrastive(outputs, keys, labels)
            coarse = self.objective.coarse(outputs, targets)
            accuracy = 100 * jnp.mean(outputs.logits.argmax(1) == targets.argmax(1))
            weight = 1 if keys is None else settings.coarse_weight
            return contrast + weight * coarse, (batch_stats, (contrast, coarse, accuracy))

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
            queue=None if keys is None else keys.queue.push(keys.own, labels),
        )
        return stepped, jnp.stack([total, *parts, self.learning_rate(state.step)])

    def steps(
        self,
        mesh: Mesh,
        state: TrainState,
        images: jax.Array,
        labels: jax.Array,
        rows: jax.Array,
        count: jax.Array,
    ) -> tuple[TrainState, jax.Array]:
        """Take `count` steps on a whole dataset, each on its own `rows` [most, n] of it.

        Also returns `METRICS` [most, metrics]. `count` is traced, so that calls of every length
        run the same program and give the same bits.
        """

        def one(number: jax.Array, so_far: tuple[TrainState, jax.Array]) -> PyTree:
            batch = images[rows[number]], labels[rows[number]]
            state, metrics = self.step(
                so_far[0], *jax.lax.with_sharding_constraint(batch, by_rows(mesh))
            )
            return state, so_far[1].at[number].set(metrics)

        return jax.lax.fori_loop(0, count, one, (state, jnp.zeros((len(rows), len(METRICS)))))

    def compiled_steps(self, mesh: Mesh) -> jax.stages.Wrapped:
        """Return `steps` with everything replicated over `mesh`, and its state donated."""
        return jax.jit(
            functools.partial(self.steps, mesh),
            in_shardings=replicated(mesh),
            out_shardings=replicated(mesh),
            donate_argnums=0,
        )

    def compiled_step(self, mesh: Mesh) -> jax.stages.Wrapped:
        """Return `step` with its batch split over `mesh` and its state replicated and donated."""
        return jax.jit(
            self.step,
            in_shardings=(replicated(mesh), by_rows(mesh), by_rows(mesh)),
            out_shardings=replicated(mesh),
            donate_argnums=0,
        )

    def _view(
        self, images: jax.Array, number: int, randomness: jax.Array, step: jax.Array
    ) -> jax.Array:
        """Return view `number` of `images`, [n, h, w, c] in [0, 255]."""
        settings, (key, _) = self.settings, jax.random.split(randomness)
        if images.ndim == 5:
            view = random_flip(key, images[:, number], settings.flip)
        elif settings.shift:
            epoch = step // self.steps_per_epoch
            view = shifted_view(key, images, settings.shift, settings.flip, epoch + number)
        else:
            view = random_view(key, images, settings.min_crop_area, settings.flip)
        if number and not settings.distort_keys:
            return view
        for_colours = jax.random.fold_in(key, 2)
        return distort(for_colours, view, settings.jitter, settings.greyscale, settings.blur)

    def _encode(
        self,
        params: PyTree,
        state: TrainState,
        view: jax.Array,
        randomness: jax.Array,
        groups: jax.Array | None = None,
    ) -> tuple[QueryOutputs, PyTree]:
        """Run the network in training mode. Returns its outputs and statistics."""
        _, for_dropout = jax.random.split(randomness)
        (queries, logits), changed = self.network.apply(
            {"params": params, "batch_stats": state.batch_stats},
            self.preprocessing.normalise(view),
            Training(state.step, groups),
            rngs={"dropout": for_dropout},
            mutable="batch_stats",
        )
        return QueryOutputs(queries, logits, params["classifier"]["kernel"].T), changed[
            "batch_stats"
        ]


def random_groups(key: jax.Array, size: int, groups: int) -> jax.Array:
    """Deal `size` rows into near-equal groups of at least two. Returns one-hot [size, groups]."""
    groups = max(1, min(groups, size // 2))
    return jax.nn.one_hot(jax.random.permutation(key, size) % groups, groups)
