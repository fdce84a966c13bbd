"""How much the server takes on. Beyond that it refuses at once, so that no queue can grow."""

import contextlib
from collections.abc import Iterator
from dataclasses import dataclass

from knowe_jax.serve.refusal import Refusal

MB = 2**20


@dataclass(frozen=True)
class Limits:
    photo_bytes: int = 32 * MB
    photo_pixels: int = 80_000_000
    request_photos: int = 1000  # The multipart parser takes no more.
    request_bytes: int = 256 * MB
    json_bytes: int = MB // 16
    silent_seconds: float = 30  # How far an upload may fall behind the slowest rate.
    slowest_bytes: int = 16 * 1024  # A second. A poor mobile link is quicker.
    quick_seconds: float = 2  # After that, an upload may have to give way to a new request.
    # Of all requests that are under way together:
    open_requests: int = 128
    open_photos: int = 2000
    open_bytes: int = 512 * MB


class Budget:
    """Counts what is in use. Only the event loop touches it, so it needs no lock.

    Small requests have a further quarter to themselves, so that large ones cannot shut them out.
    """

    def __init__(self, most: int, unit: str) -> None:
        self.used, self._most, self._unit = 0, most, unit

    @contextlib.contextmanager
    def taking(self, amount: int) -> Iterator[None]:
        self.take(amount)
        try:
            yield
        finally:
            self.used -= amount

    def take(self, amount: int, held: int = 0) -> None:
        """`held` is what the same request has taken before."""
        is_small = held + amount <= self._most // 64
        if self.used + amount > self._most + is_small * (self._most // 4):
            raise Refusal.busy(self._unit)
        self.used += amount
