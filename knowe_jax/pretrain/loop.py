"""The pretraining loop: steps, progress, checkpoints and a clean stop."""

import itertools
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import jax
import numpy as np
from jax.sharding import Mesh

from knowe_jax import hosts
from knowe_jax.checkpoint import Checkpoints
from knowe_jax.config import Config
from knowe_jax.data.resizing import as_pixels
from knowe_jax.data.streaming import Stream
from knowe_jax.devices import data_mesh, describe_devices, on_cpu, on_every_device, warn_if_long
from knowe_jax.encoders.architectures import build_network
from knowe_jax.encoders.encoder import Encoder
from knowe_jax.encoders.preprocessing import Preprocessing
from knowe_jax.errors import DivergenceError, InputError, Interrupted
from knowe_jax.numerics import all_finite
from knowe_jax.pretrain.batches import Batch, Batches, BatchesInMemory, StreamedBatches
from knowe_jax.pretrain.history import History
from knowe_jax.pretrain.network import PretrainNetwork
from knowe_jax.pretrain.step import Pretraining, TrainState
from knowe_jax.progress import Progress, log
from knowe_jax.signals import deferred_signals

PHOTO_SIZE = 64  # For images of many sizes, unless data.image_size is set.

_LIGHTER = (
    "`knowe run cifar100-cpu` is the lighter config for a CPU; on other data, set "
    "encoder.name=narrow and fewer pretrain.epochs."
)


def check_batch_size(config: Config) -> None:
    if config.pretrain.batch_size % jax.device_count():
        raise InputError(
            f"pretrain.batch_size is {config.pretrain.batch_size}, which does not divide among "
            f"{jax.device_count()} devices. Choose a multiple of {jax.device_count()}."
        )


def pretrain(
    config: Config, images: np.ndarray, labels: np.ndarray, classes: int, folder: Path
) -> tuple[Encoder, dict[str, list[float]]]:
    """Train an encoder on uint8 images [n, h, w, c] and coarse labels [n], resuming in `folder`.

    If `images` are pictures on the disk, [n], they are streamed.

    Returns:
        The encoder, and the training curves by name.
    """
    mesh = data_mesh()
    batches = _batches(config, images, labels, mesh)
    backbone = build_network(config.encoder)
    network = PretrainNetwork(backbone, config.pretrain.projection_dim, classes)
    preprocessing = _preprocessing(config, images)
    run = Pretraining(network, preprocessing, config.pretrain, batches.steps_per_epoch)
    history = History(run.total_steps, run.steps_per_epoch)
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
            step = run.compiled_step(mesh).lower(state, *first).compile()
            flops = (step.cost_analysis() or {}).get("flops", 0)
            warn_if_long("Pretraining", flops * (run.total_steps - start), _LIGHTER)
            feed = itertools.chain([first], rest)
            state = _train(step, state, feed, history, checkpoints, config.checkpoint_seconds)

    variables = {"params": state.params["backbone"], "batch_stats": state.batch_stats["backbone"]}
    return Encoder(config.encoder, run.preprocessing, jax.device_get(variables)), history.curves()


def _train(
    step: Any,
    state: TrainState,
    batches: Iterator[Batch],
    history: History,
    checkpoints: Checkpoints,
    checkpoint_seconds: float,
) -> TrainState:
    start, total = int(state.step), history.total_steps
    # Reading a step's metrics waits for it, so an accelerator is left to run ahead.
    read_every = 1 if on_cpu() else 32
    unread: list[jax.Array] = []
    saved_at = time.monotonic()
    batch, fault = next(batches), None
    with deferred_signals() as signals, Progress("Pretraining", total, "steps", start) as progress:
        hosts.exchange()  # From here on a host leaves the loop only where all of them meet.
        for done in range(start + 1, total + 1):
            state, metrics = step(state, *batch)
            unread.append(metrics)
            try:
                batch = next(batches, batch)
            except Exception as error:  # The other hosts are inside a step, so it must wait.
                fault = fault or error
            if len(unread) < read_every and done < total:
                continue
            values, unread = np.stack(jax.device_get(unread)), []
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


def _batches(config: Config, images: np.ndarray, labels: np.ndarray, mesh: Mesh) -> Batches:
    settings = config.pretrain
    if images.dtype != object:
        return BatchesInMemory(images, labels, settings.batch_size, config.base_seed, mesh)
    stream = Stream(
        images,
        labels,
        settings.batch_size,
        config.data.image_size or PHOTO_SIZE,
        settings.min_crop_area,
        config.base_seed,
        views=1 if settings.loss == "none" else 2,
        share=(hosts.index(), hosts.count()),
    )
    return StreamedBatches(stream, config.decoding_processes, mesh)


def _preprocessing(config: Config, images: np.ndarray) -> Preprocessing:
    sample = images[np.linspace(0, len(images) - 1, 256).astype(int)]
    if images.dtype == object:
        sample = as_pixels(sample, config.data.image_size or PHOTO_SIZE)
    sample = sample / np.float32(255)
    mean = sample.mean((0, 1, 2), np.float64)
    std = np.maximum(sample.std((0, 1, 2), np.float64), 0.01)
    return Preprocessing(
        sample.shape[1],
        sample.shape[2],
        tuple(mean.tolist()),
        tuple(std.tolist()),
        config.data.crop,
    )


def _divergence(step: int, checkpoints: Checkpoints) -> DivergenceError:
    saved = checkpoints.steps()
    kept = f"The last good checkpoint is {checkpoints.folder / str(saved[-1])}. " if saved else ""
    return DivergenceError(
        f"The pretraining loss stopped being finite by step {step}. {kept}"
        "Lower pretrain.learning_rate or set pretrain.warmup_epochs."
    )
