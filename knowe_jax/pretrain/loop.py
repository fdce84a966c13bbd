"""The pretraining loop: steps, progress, checkpoints and a clean stop."""

import itertools
import time
from collections.abc import Iterator

import jax
import numpy as np
from jax.sharding import Mesh

from knowe_jax.config.schema import Config
from knowe_jax.data.inputs import Images, PhotoFiles, Pixels, StoredImages
from knowe_jax.data.photos.pictures.resizing import as_pixels
from knowe_jax.data.streaming import Stream
from knowe_jax.encoders.catalogue import build_network
from knowe_jax.encoders.encoder import Encoder
from knowe_jax.encoders.preprocessing import Preprocessing
from knowe_jax.encoders.view import View
from knowe_jax.errors import DivergenceError, InputError, Interrupted
from knowe_jax.numerics import all_finite
from knowe_jax.pretrain.batches import (
    Batches,
    BatchesInMemory,
    BatchesOnDevice,
    Call,
    StreamedBatches,
)
from knowe_jax.pretrain.history import TrainingCurves
from knowe_jax.pretrain.network import PretrainNetwork
from knowe_jax.pretrain.objectives.catalogue import build_objective
from knowe_jax.pretrain.step import Pretraining, TrainState
from knowe_jax.runtime import hosts
from knowe_jax.runtime.devices import (
    data_mesh,
    describe_devices,
    fits_on_device,
    on_cpu,
    on_every_device,
    warn_if_long,
)
from knowe_jax.runtime.progress import Progress, log
from knowe_jax.runtime.signals import deferred_signals
from knowe_jax.storage.checkpoints import Checkpoints
from knowe_jax.storage.paths import Location

_STEPS_AHEAD = 32  # That an accelerator takes before the host reads its metrics, or a signal.
_LIGHTER = (
    "`knowe run cifar100-cpu` is the lighter config for a CPU; on other data, set "
    "encoder.name=narrow and fewer pretrain.epochs."
)


def check_pretraining(config: Config, images: Images) -> None:
    """Raise what `pretrain` would, before any long work."""
    if config.pretrain.batch_size % jax.device_count():
        raise InputError(
            f"pretrain.batch_size is {config.pretrain.batch_size}, which does not divide among "
            f"{jax.device_count()} devices. Choose a multiple of {jax.device_count()}."
        )
    View.of_run(config).pretraining_size(images.size)


def pretrain(
    config: Config, images: Images, labels: np.ndarray, classes: int, folder: Location
) -> tuple[Encoder, dict[str, list[float]]]:
    """Train an encoder on images and their coarse labels [n], resuming in `folder`.

    Returns:
        The encoder, and the training curves by name.
    """
    mesh, view, objective = data_mesh(), View.of_run(config), build_objective(config.pretrain)
    size = view.pretraining_size(images.size)
    if size and not _streams(images, config):
        images = as_pixels(images, size)
    batches = _batches(config, images, labels, size, 1 + objective.needs_keys, mesh)
    backbone, settings = build_network(config.encoder), config.pretrain
    projection_dim = settings.projection_dim if objective.needs_projector else 0
    network = PretrainNetwork(backbone, projection_dim, classes, settings.projector_width)
    preprocessing = _preprocessing(images, size, view)
    run = Pretraining(network, objective, preprocessing, settings, batches.steps_per_epoch)
    history = TrainingCurves(run.total_steps, run.steps_per_epoch)
    checkpoints = Checkpoints(folder / "checkpoints", shared=True)

    shapes = jax.eval_shape(run.init, config.base_seed)
    if restored := checkpoints.restore({"state": shapes, "history": history.sums}):
        start, saved = restored
        log.info("Resuming pretraining at step %d of %d.", start, run.total_steps)
        state, history.sums = saved["state"], np.array(saved["history"])
    else:
        start, state = 0, jax.jit(run.init)(config.base_seed)
    state = on_every_device(state, mesh)

    if start < run.total_steps:
        log.info("Pretraining %s on %s.", config.encoder.name, describe_devices())
        with (
            batches.between(start, run.total_steps) as rest,
            history.writing_to(folder / "tensorboard", start),
        ):
            first = next(rest)
            many = isinstance(batches, BatchesOnDevice)
            function = run.compiled_steps(mesh) if many else run.compiled_step(mesh)
            step = function.lower(state, *first.arguments).compile()
            flops = (step.cost_analysis() or {}).get("flops", 0)  # A loop's body counts once.
            warn_if_long("Pretraining", flops * (run.total_steps - start), _LIGHTER)
            feed = itertools.chain([first], rest)
            state = _train(step, state, feed, history, checkpoints, config.checkpoint_seconds)

    variables = {"params": state.params["backbone"], "batch_stats": state.batch_stats["backbone"]}
    return Encoder(config.encoder, run.preprocessing, jax.device_get(variables)), history.curves()


def _train(
    step: jax.stages.Compiled,
    state: TrainState,
    calls: Iterator[Call],
    history: TrainingCurves,
    checkpoints: Checkpoints,
    checkpoint_seconds: float,
) -> TrainState:
    done, total = int(state.step), history.total_steps
    # Reading a step's metrics waits for it, so an accelerator is left to run ahead.
    read_every = 1 if on_cpu() else _STEPS_AHEAD
    unread: list[tuple[jax.Array, int]] = []
    read, saved_at = done, time.monotonic()
    call, fault = next(calls), None
    with deferred_signals() as signals, Progress("Pretraining", total, "steps", done) as progress:
        hosts.exchange()  # From here on a host leaves the loop only where all of them meet.
        while done < total:
            state, metrics = step(state, *call.arguments)
            done += call.steps
            unread.append((metrics, call.steps))
            try:
                call = next(calls, call)
            except Exception as error:  # The other hosts are inside a step, so it must wait.
                fault = fault or error
            if done - read < read_every and done < total:
                continue
            values = np.vstack([np.atleast_2d(x)[:steps] for x, steps in jax.device_get(unread)])
            unread, read = [], done
            if fault or not all_finite(values):
                raise fault or _divergence(done, checkpoints)
            history.record(done, values)
            progress.advance(len(values), f"loss {values[-1, 0]:.3f}")
            is_due = done == total or time.monotonic() - saved_at >= checkpoint_seconds
            stop, is_due = np.max(hosts.exchange([max(signals, default=0), is_due]), axis=0)
            if stop or is_due:
                if not all_finite(state):  # Weights can overflow a step before the loss does.
                    raise _divergence(done, checkpoints)
                checkpoints.save(done, {"state": state, "history": history.sums})
                saved_at = time.monotonic()
                # A signal may have come during the save.
                if stop := stop or max(hosts.exchange(max(signals, default=0))):
                    message = f"Stopped and saved at step {done}. Run the same command to resume."
                    raise Interrupted(message, int(stop))
    return state


def _streams(images: Images, config: Config) -> bool:
    return isinstance(images, StoredImages) or (
        config.data.stream and isinstance(images, PhotoFiles)
    )


def _batches(
    config: Config, images: Images, labels: np.ndarray, size: int, views: int, mesh: Mesh
) -> Batches:
    settings = config.pretrain
    if isinstance(images, Pixels):
        batches = BatchesInMemory(images.rows, labels, settings.batch_size, config.base_seed, mesh)
        if not all(hosts.exchange(fits_on_device(images.rows.nbytes))):
            return batches
        return BatchesOnDevice(batches, config.steps_per_call or (1 if on_cpu() else _STEPS_AHEAD))
    stream = Stream(
        images.rows,
        labels,
        settings.batch_size,
        size,
        settings.min_crop_area,
        config.base_seed,
        views,
        share=(hosts.index(), hosts.count()),
    )
    return StreamedBatches(stream, config.decoding_processes, mesh)


def _preprocessing(images: Images, size: int, view: View) -> Preprocessing:
    chosen = images.take(np.linspace(0, len(images) - 1, 256).astype(int))
    sample = (as_pixels(chosen, size) if size else chosen).rows / np.float32(255)
    mean = sample.mean((0, 1, 2), np.float64)
    std = np.maximum(sample.std((0, 1, 2), np.float64), 0.01)
    _, height, width, _ = sample.shape
    scales = tuple(mean.tolist()), tuple(std.tolist())
    return Preprocessing(height, width, *scales, view.crop)


def _divergence(step: int, checkpoints: Checkpoints) -> DivergenceError:
    saved = checkpoints.steps()
    kept = f"The last good checkpoint is {checkpoints.folder / str(saved[-1])}. " if saved else ""
    return DivergenceError(
        f"The pretraining loss stopped being finite by step {step}. {kept}"
        "Lower pretrain.learning_rate or set pretrain.warmup_epochs."
    )
