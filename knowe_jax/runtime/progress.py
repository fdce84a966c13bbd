"""Progress on standard error: bars in a terminal, plain lines elsewhere."""

import contextlib
import contextvars
import logging
import sys
from collections.abc import Iterator
from time import monotonic
from typing import Self

from tqdm import tqdm

from knowe_jax.errors import printable

log = logging.getLogger("knowe_jax")

_SECONDS_BETWEEN_LINES = 20
_SECONDS_BEFORE_BAR = 1

_is_shown = contextvars.ContextVar("is_shown", default=True)


class Progress:
    """Counts work towards `total` and shows the time left. Silent unless `log` shows INFO.

    With `warms_up`, the first piece of work also compiles, and so says nothing of the time left.
    Without a `total`, it shows the pace instead.
    """

    def __init__(
        self, title: str, total: int | None, unit: str, done: int = 0, warms_up: bool = False
    ) -> None:
        self._warms_up = warms_up
        self._title, self._total, self._unit, self._done = title, total, unit, done
        self._first, self._started = done, monotonic()
        self._last_line = self._started
        self._bar, self._is_shown = None, _is_shown.get()
        if self._is_shown and log.isEnabledFor(logging.INFO) and sys.stderr.isatty():
            self._bar = tqdm(
                desc=title,
                total=total,
                initial=done,
                unit=f" {unit}",
                dynamic_ncols=True,
                delay=_SECONDS_BEFORE_BAR,
            )

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if self._bar is not None:
            self._bar.close()

    def advance(self, count: int = 1, note: str = "") -> None:
        self._done += count
        if not self._is_shown:
            return
        if self._warms_up:
            return self._start_afresh()
        if self._bar is not None:
            self._bar.set_postfix_str(note, refresh=False)
            self._bar.update(count)
            return
        now = monotonic()
        status = f"{self._title}: {self._done}/{self._total} {self._unit}"
        if self._total is None:
            if now - self._last_line < _SECONDS_BETWEEN_LINES:
                return
            pace = (self._done - self._first) / (now - self._started)
            status = f"{self._title}: {self._done} {self._unit}, {pace:.1f} a second"
        elif self._done >= self._total and now - self._started > 3:
            status += f" in {duration(now - self._started)}"
        elif now - self._last_line >= _SECONDS_BETWEEN_LINES:
            pace = (now - self._started) / max(self._done - self._first, 1)
            status += f", {duration(pace * (self._total - self._done))} left"
        else:
            return
        self._last_line = now
        log.info("%s%s", status, f", {note}" if note else "")

    def _start_afresh(self) -> None:
        self._warms_up, self._first, self._started = False, self._done, monotonic()
        if self._bar is not None:
            self._bar.reset()
            self._bar.n = self._bar.initial = self._bar.last_print_n = self._done
        elif self._started - self._last_line >= _SECONDS_BETWEEN_LINES:
            self._last_line = self._started
            log.info("%s: %d/%d %s", self._title, self._done, self._total, self._unit)


@contextlib.contextmanager
def without_progress() -> Iterator[None]:
    """For a piece of some larger work, which shows its own."""
    token = _is_shown.set(False)
    try:
        yield
    finally:
        _is_shown.reset(token)


class _ConsoleHandler(logging.Handler):
    """Writes log lines to standard error without breaking a progress bar."""

    def emit(self, record: logging.LogRecord) -> None:
        prefix = "warning: " if record.levelno >= logging.WARNING else ""
        lines = map(printable, record.getMessage().split("\n"))
        tqdm.write(prefix + "\n".join(lines), file=sys.stderr)


@contextlib.contextmanager
def console_logging(level: int) -> Iterator[None]:
    """Show the package's messages, once: some dependencies put a handler on the root logger."""
    handler, before = _ConsoleHandler(), (log.level, log.propagate)
    log.addHandler(handler)
    log.setLevel(level)
    log.propagate = False
    try:
        yield
    finally:
        log.removeHandler(handler)
        log.setLevel(before[0])
        log.propagate = before[1]


def duration(seconds: float) -> str:
    for name, length in (("days", 86400), ("h", 3600), ("min", 60)):
        if seconds >= 1.5 * length:
            return f"{seconds / length:.1f} {name}"
    return f"{seconds:.0f} s"
