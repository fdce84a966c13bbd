"""The batch of each pretraining step."""

import jax
import numpy as np
from jax.sharding import Mesh

from knowe_jax.devices import by_rows, fits_on_device, replicated


class Batches:
    """Shuffled batches that depend only on the seed and the step, so that a run can resume.

    An epoch drops its last, short batch. A dataset smaller than one batch repeats to fill it.
    """

    def __init__(
        self, images: np.ndarray, labels: np.ndarray, size: int, seed: int, mesh: Mesh
    ) -> None:
        self.steps_per_epoch = max(1, len(labels) // size)
        self._size, self._seed, self._sharding = size, seed, by_rows(mesh)
        self._data = (images, labels)
        self._epoch, self._order = -1, np.empty(0)
        self._on_device = None
        if fits_on_device(images.nbytes):
            self._on_device = jax.device_put(self._data, replicated(mesh))
        self._gather = jax.jit(_rows_of, out_shardings=self._sharding)

    def __getitem__(self, step: int) -> tuple[jax.Array, jax.Array]:
        """Return images [size, h, w, c] and labels [size], split over the devices."""
        epoch, index = divmod(step, self.steps_per_epoch)
        if epoch != self._epoch:
            order = np.random.default_rng([self._seed, epoch]).permutation(len(self._data[1]))
            self._epoch, self._order = epoch, np.resize(order, (self.steps_per_epoch, self._size))
        if self._on_device is not None:
            return self._gather(self._on_device, self._order[index])
        return jax.device_put(_rows_of(self._data, self._order[index]), self._sharding)


def _rows_of(arrays: tuple[np.ndarray, ...], rows: np.ndarray) -> tuple[np.ndarray, ...]:
    return tuple(array[rows] for array in arrays)
