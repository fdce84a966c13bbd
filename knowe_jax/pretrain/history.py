"""Training curves, for the report and for TensorBoard."""

import contextlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from knowe_jax.pretrain.step import METRICS

_MOST_POINTS = 200


class History:
    """Means of `METRICS` over windows of steps. `sums` [windows, metrics] is its whole state."""

    def __init__(self, total_steps: int, steps_per_epoch: int) -> None:
        self.total_steps, self._steps_per_epoch = total_steps, steps_per_epoch
        self._window = -(-total_steps // _MOST_POINTS)
        starts = np.arange(0, total_steps, self._window)
        self._ends = np.minimum(starts + self._window, total_steps)
        self._lengths = self._ends - starts
        self.sums = np.zeros((len(starts), len(METRICS)))
        self._writer: Any = None

    @contextlib.contextmanager
    def writing_to(self, folder: Path, start: int) -> Iterator[None]:
        """Also write TensorBoard scalars, hiding those that a killed run left after `start`."""
        from tensorboardX import SummaryWriter

        with SummaryWriter(str(folder), purge_step=start + 1, flush_secs=10) as self._writer:
            yield
        self._writer = None

    def record(self, done: int, values: np.ndarray) -> None:
        """Add the metrics [k, metrics] of the `k` steps that brought the count to `done`."""
        for step, row in enumerate(values, start=done - len(values)):
            window = step // self._window
            self.sums[window] += row
            if self._writer is not None and step + 1 == self._ends[window]:
                for name, total in zip(METRICS, self.sums[window], strict=True):
                    mean = total / self._lengths[window]
                    self._writer.add_scalar(f"pretrain/{name}", mean, step + 1)

    def curves(self) -> dict[str, list[float]]:
        means = self.sums / self._lengths[:, None]
        columns = {"epoch": self._ends / self._steps_per_epoch}
        columns |= dict(zip(METRICS, means.T, strict=True))
        return {name: [float(f"{x:.6g}") for x in column] for name, column in columns.items()}
