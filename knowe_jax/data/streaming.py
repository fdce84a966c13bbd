"""Pretraining batches of images that stay on the disk, read through Grain."""

import contextlib
import multiprocessing
import os
import signal
import threading
from collections.abc import Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
from PIL import Image

from knowe_jax.data.augment.crops import ASPECT, CROP_TRIES
from knowe_jax.data.photos.pictures.decoding import open_picture
from knowe_jax.errors import UnreadablePhoto

if TYPE_CHECKING:
    from grain import MapDataset

_MOST_THREADS = 16  # Each holds one batch.

Batch = tuple[np.ndarray, np.ndarray]


@dataclass(frozen=True, eq=False)
class Stream:
    """Shuffled batches of random crops.

    A row depends only on the seed, the step and its place in the whole batch. So the step is all
    that a checkpoint needs, and any number of hosts, threads or processes gives the same batches.

    Attributes:
        pictures: [n], anything that `open_picture` reads.
        size: images in a step, over all hosts.
        side: of a crop, in pixels.
        views: crops of each image. It is decoded once for all of them.
        share: this host's index, and the number of hosts.
    """

    pictures: np.ndarray
    labels: np.ndarray
    size: int
    side: int
    min_area: float
    seed: int
    views: int = 2
    share: tuple[int, int] = (0, 1)

    @property
    def steps_per_epoch(self) -> int:
        """An epoch drops its last, short batch. A dataset smaller than one batch repeats."""
        return max(1, len(self.labels) // self.size)

    @contextlib.contextmanager
    def batches(self, start: int, stop: int, processes: int = 0) -> Iterator[Iterator[Batch]]:
        """Yield this host's uint8 crops [rows, views, side, side, 3] and labels [rows], by step."""
        import grain

        order = grain.MapDataset.range(len(self.labels)).shuffle(self.seed).repeat()
        steps = grain.MapDataset.range(start, stop).map(lambda step: self._batch(order, step))
        threads = 1 if processes else min(_MOST_THREADS, os.cpu_count() or 1)
        batches = steps.to_iter_dataset(
            grain.ReadOptions(threads, prefetch_buffer_size=threads + 1)
        )
        if processes:
            _parse_no_flags()
            batches = batches.mp_prefetch(grain.MultiprocessingOptions(processes), _outlive_signals)
        iterator = iter(batches)
        try:
            yield map(_raising, iterator)
        finally:
            iterator.close()

    def _batch(self, order: "MapDataset[int]", step: int) -> Batch | UnreadablePhoto:
        (epoch, index), (host, hosts) = divmod(step, self.steps_per_epoch), self.share
        places = np.arange(self.size).reshape(hosts, -1)[host]
        count = len(self.labels)
        rows = [order[epoch * count + (index * self.size + int(x)) % count] for x in places]
        crops = np.empty((len(rows), self.views, self.side, self.side, 3), np.uint8)
        for own, place, row in zip(crops, places, rows, strict=True):
            try:
                image = open_picture(self.pictures[row])
            except UnreadablePhoto as error:  # Grain would wrap it in a traceback.
                return UnreadablePhoto(error.path, error.cause)
            random = np.random.default_rng([self.seed, step, place])
            for view in range(self.views):
                box = random_box(random, *image.size, self.min_area)
                crop = image.resize((self.side, self.side), Image.Resampling.BILINEAR, box)
                own[view] = np.asarray(crop)
        return crops, self.labels[rows]


def random_box(
    random: np.random.Generator, width: int, height: int, min_area: float
) -> tuple[float, float, float, float]:
    """Return left, top, right and bottom of a crop, drawn as `augment.random_boxes` draws them."""
    whole = size = np.array([width, height], float)
    for _ in range(CROP_TRIES):
        area, aspect = width * height * random.uniform(min_area, 1), ASPECT ** random.uniform(-1, 1)
        if ((tried := np.sqrt([area * aspect, area / aspect])) <= whole).all():
            size = tried
            break
    else:  # A very long image: take the longest crop that is allowed.
        size = np.minimum(whole, ASPECT * whole.min())
    left, top = corner = random.random(2) * (whole - size)
    right, bottom = np.minimum(corner + size, whole)
    return left, top, right, bottom


def _raising(batch: Batch | UnreadablePhoto) -> Batch:
    if isinstance(batch, UnreadablePhoto):
        raise batch
    return batch


def _outlive_signals(index: int, count: int) -> None:
    """A stop signal reaches the workers too, and they must feed the run until it has saved."""
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, signal.SIG_IGN)

    def end_with_parent() -> None:
        if parent := multiprocessing.parent_process():
            parent.join()
            os._exit(1)

    threading.Thread(target=end_with_parent, daemon=True).start()


def _parse_no_flags() -> None:
    """Grain's worker processes read Abseil's flags, which raises unless they were parsed."""
    from absl import flags

    if not flags.FLAGS.is_parsed():
        flags.FLAGS.mark_as_parsed()
