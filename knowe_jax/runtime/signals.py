"""Ctrl-C and SIGTERM: holding them back until the state is saved, or leaving in good order."""

import contextlib
import signal
import threading
from collections.abc import Iterator

from knowe_jax.errors import Terminated


@contextlib.contextmanager
def deferred_signals() -> Iterator[list[int]]:
    """Yield a list that receives the first stop signal. A second one acts at once."""
    received: list[int] = []
    is_main = threading.current_thread() is threading.main_thread()
    numbers = (signal.SIGINT, signal.SIGTERM) if is_main else ()
    before = {number: signal.getsignal(number) for number in numbers}

    def restore() -> None:
        for number, handler in before.items():
            signal.signal(number, signal.SIG_DFL if handler is None else handler)

    def note(number: int, _: object) -> None:
        received.append(number)
        restore()

    for number in numbers:
        signal.signal(number, note)
    try:
        yield received
    finally:
        restore()


def raise_any(received: list[int]) -> None:
    """Act on what `deferred_signals` held back."""
    if received:
        raise Terminated if received[0] == signal.SIGTERM else KeyboardInterrupt


@contextlib.contextmanager
def orderly_termination() -> Iterator[None]:
    """Make SIGTERM raise, as Ctrl-C does, so that work is saved and other hosts are told."""

    def stop(number: int, _: object) -> None:
        signal.signal(number, signal.SIG_DFL)
        raise Terminated

    if threading.current_thread() is not threading.main_thread():
        yield
        return
    before = signal.signal(signal.SIGTERM, stop)
    try:
        yield
    finally:
        signal.signal(signal.SIGTERM, signal.SIG_DFL if before is None else before)
