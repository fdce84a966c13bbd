"""One encoder for all requests. Photos that wait at the same time are embedded together."""

import queue
from concurrent.futures import Future, ThreadPoolExecutor

import jax
import numpy as np

from knowe_jax.encoders.catalogue import build_network
from knowe_jax.encoders.embed import batch_size, forward
from knowe_jax.encoders.encoder import Encoder
from knowe_jax.numerics import pad_rows
from knowe_jax.runtime.devices import by_rows, local_mesh

_LANES = 2  # Two batches run at once: each fills the other's serial parts.
_LARGEST = 64

Waiting = tuple[np.ndarray, Future[np.ndarray]]


class Batcher:
    """No photo waits for company: a batch is whatever came while the encoder was busy.

    Making one compiles and runs every size of batch, so no request pays for that.

    Attributes:
        window: how many photos keep the encoder full.
    """

    def __init__(self, encoder: Encoder) -> None:
        self.encoder, self._rows = encoder, by_rows(local_mesh())
        self._waiting: queue.SimpleQueue[Waiting] = queue.SimpleQueue()
        self._lanes = ThreadPoolExecutor(_LANES)
        self._compiled = {}
        network, shape = build_network(encoder.settings), encoder.preprocessing
        for size in sorted({batch_size(encoder, count) for count in range(1, _LARGEST + 1)}):
            blank = np.zeros((size, shape.height, shape.width, len(shape.mean)), np.uint8)
            example = jax.device_put(blank, self._rows)
            lowered = forward.lower(network, shape, encoder.variables, example, True)
            self._compiled[size] = lowered.compile()
            self.dim = self._features(blank).shape[1]
        self._most = max(self._compiled)
        self.window = _LANES * self._most

    def submit(self, pixels: np.ndarray) -> Future[np.ndarray]:
        """Promise the features [dim] of prepared pixels [h, w, c]."""
        promise: Future[np.ndarray] = Future()
        self._waiting.put((pixels, promise))
        self._lanes.submit(self._run_batch)  # It finds nothing if an earlier one took this photo.
        return promise

    def _run_batch(self) -> None:
        batch: list[Waiting] = []
        while len(batch) < self._most:
            try:
                pixels, promise = self._waiting.get_nowait()
            except queue.Empty:
                break
            if promise.set_running_or_notify_cancel():
                batch.append((pixels, promise))
        if not batch:
            return
        try:
            features = self._features(np.stack([pixels for pixels, _ in batch]))
        except Exception as error:  # It belongs to the requests, which would otherwise hang.
            for _, promise in batch:
                promise.set_exception(error)
        else:
            for (_, promise), row in zip(batch, features, strict=False):
                promise.set_result(row)

    def _features(self, pixels: np.ndarray) -> np.ndarray:
        size = min(size for size in self._compiled if size >= len(pixels))
        images = jax.device_put(pad_rows(pixels, size), self._rows)
        return np.array(self._compiled[size](self.encoder.variables, images))
