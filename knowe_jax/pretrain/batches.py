"""The batch of each pretraining step, on the devices."""

import contextlib
from collections.abc import Iterator
from typing import Protocol

import jax
import numpy as np
from jax.sharding import Mesh

from knowe_jax.data.streaming import Stream
from knowe_jax.runtime import hosts
from knowe_jax.runtime.devices import by_rows, fits_on_device, replicated

Batch = tuple[jax.Array, jax.Array]


class Batches(Protocol):
    """Shuffled batches that depend only on the seed and the step, so that a run can resume."""

    steps_per_epoch: int

    def between(self, start: int, stop: int) -> contextlib.AbstractContextManager[Iterator[Batch]]:
        """Yield the images and the labels of each step, split over the devices."""


class BatchesInMemory:
    """Images [size, h, w, c]. An epoch drops its last, short batch; a tiny dataset repeats."""

    def __init__(
        self, images: np.ndarray, labels: np.ndarray, size: int, seed: int, mesh: Mesh
    ) -> None:
        self.steps_per_epoch = max(1, len(labels) // size)
        self._size, self._seed, self._sharding = size, seed, by_rows(mesh)
        self._data = (images, labels)
        self._epoch, self._order = -1, np.empty(0)
        self._on_device = None
        if hosts.count() == 1 and fits_on_device(images.nbytes):
            self._on_device = jax.device_put(self._data, replicated(mesh))
        self._gather = jax.jit(_rows_of, out_shardings=self._sharding)

    def between(self, start: int, stop: int) -> contextlib.AbstractContextManager[Iterator[Batch]]:
        return contextlib.nullcontext(self[step] for step in range(start, stop))

    def __getitem__(self, step: int) -> Batch:
        epoch, index = divmod(step, self.steps_per_epoch)
        if epoch != self._epoch:
            order = np.random.default_rng([self._seed, epoch]).permutation(len(self._data[1]))
            self._epoch, self._order = epoch, np.resize(order, (self.steps_per_epoch, self._size))
        if self._on_device is not None:
            return self._gather(self._on_device, self._order[index])
        own = self._order[index].reshape(hosts.count(), -1)[hosts.index()]
        return jax.make_array_from_process_local_data(self._sharding, _rows_of(self._data, own))


class StreamedBatches:
    """Crops [size, views, h, w, c], of which each host decodes its own rows."""

    def __init__(self, stream: Stream, processes: int, mesh: Mesh) -> None:
        self.steps_per_epoch = stream.steps_per_epoch
        self._stream, self._processes, self._sharding = stream, processes, by_rows(mesh)

    @contextlib.contextmanager
    def between(self, start: int, stop: int) -> Iterator[Iterator[Batch]]:
        with self._stream.batches(start, stop, self._processes) as batches:
            yield (jax.make_array_from_process_local_data(self._sharding, own) for own in batches)


def _rows_of(arrays: tuple[np.ndarray, ...], rows: np.ndarray) -> tuple[np.ndarray, ...]:
    return tuple(array[rows] for array in arrays)
