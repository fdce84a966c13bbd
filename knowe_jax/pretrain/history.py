"""Training curves, for the report and for TensorBoard."""

import contextlib
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from knowe_jax.errors import KnoweError
from knowe_jax.pretrain.step import METRICS
from knowe_jax.runtime import hosts
from knowe_jax.storage.buckets import BucketPath
from knowe_jax.storage.folders import copy
from knowe_jax.storage.paths import Location

if TYPE_CHECKING:
    from tensorboardX.event_file_writer import EventsWriter

_MOST_POINTS = 200
_SECONDS_BETWEEN_UPLOADS = 5


class TrainingCurves:
    """Means of `METRICS` over windows of steps. `sums` [windows, metrics] is its whole state."""

    def __init__(self, total_steps: int, steps_per_epoch: int) -> None:
        self.total_steps, self._steps_per_epoch = total_steps, steps_per_epoch
        self._window = -(-total_steps // _MOST_POINTS)
        starts = np.arange(0, total_steps, self._window)
        self._ends = np.minimum(starts + self._window, total_steps)
        self._lengths = self._ends - starts
        self.sums = np.zeros((len(starts), len(METRICS)))
        self._writer: EventsWriter | None = None
        self._upload: Callable[[], None] = lambda: None

    @contextlib.contextmanager
    def writing_to(self, folder: Location, start: int) -> Iterator[None]:
        """Also write TensorBoard scalars, hiding those that a killed run left after `start`."""
        if not hosts.is_primary():
            yield
            return
        # `SummaryWriter` writes on a thread, whose death on a full disk would hang the run.
        from tensorboardX.event_file_writer import EventsWriter
        from tensorboardX.proto.event_pb2 import SessionLog

        with _on_a_disk(folder) as (local, self._upload):
            # It would take a relative path that starts with `s3:` or `gs:` for a bucket.
            self._writer = EventsWriter(str(local.absolute() / "events"))
            try:
                self._write(start + 1, file_version="brain.Event:2")
                self._write(start + 1, session_log=SessionLog(status=SessionLog.START))
                yield
            finally:
                with contextlib.suppress(OSError):
                    self._writer.close()
                self._writer = None

    def _write(self, step: int, **content: object) -> None:
        from tensorboardX.proto.event_pb2 import Event

        assert self._writer is not None
        with contextlib.suppress(OSError):  # The next checkpoint will report a full disk.
            self._writer.write_event(Event(wall_time=time.time(), step=step, **content))
            self._writer.flush()

    def record(self, done: int, values: np.ndarray) -> None:
        """Add the metrics [k, metrics] of the `k` steps that brought the count to `done`."""
        for step, row in enumerate(values, start=done - len(values)):
            window = step // self._window
            self.sums[window] += row
            if self._writer is not None and step + 1 == self._ends[window]:
                means = zip(METRICS, self.sums[window] / self._lengths[window], strict=True)
                scalars = [{"tag": f"pretrain/{name}", "simple_value": x} for name, x in means]
                self._write(step + 1, summary={"value": scalars})
                self._upload()

    def curves(self) -> dict[str, list[float]]:
        means = self.sums / self._lengths[:, None]
        columns = {"epoch": self._ends / self._steps_per_epoch}
        columns |= dict(zip(METRICS, means.T, strict=True))
        return {name: [float(f"{x:.6g}") for x in column] for name, column in columns.items()}


@contextlib.contextmanager
def _on_a_disk(folder: Location) -> Iterator[tuple[Path, Callable[[], None]]]:
    """Yield a folder whose files can grow, and what to call when they have.

    A bucket's files cannot, so they grow here and are uploaded whole, now and then and at the end.
    """
    if not isinstance(folder, BucketPath):
        folder.mkdir(parents=True, exist_ok=True)
        yield folder, lambda: None
        return
    due = 0.0

    def upload(now: bool = False) -> None:
        nonlocal due
        if now or time.monotonic() >= due:
            with contextlib.suppress(KnoweError, OSError):  # The next checkpoint will report it.
                copy(Path(scratch), folder)
            due = time.monotonic() + _SECONDS_BETWEEN_UPLOADS

    with tempfile.TemporaryDirectory(prefix="knowe-events-") as scratch:
        try:
            yield Path(scratch), upload
        finally:
            upload(now=True)
