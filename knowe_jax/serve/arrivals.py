"""A request's body on its way in. It pays for the bytes that have come, and must keep coming."""

import asyncio
import time

from starlette.types import Message, Receive

from knowe_jax.serve.limits import MB, Budget, Limits
from knowe_jax.serve.refusal import Refusal


class Arrival:
    """Attributes:
    received: how many bytes have come. They are taken from `held`, until `release`.
    """

    def __init__(self, receive: Receive, most: int, limits: Limits, held: Budget) -> None:
        self.received, self.is_whole, self.started = 0, False, time.monotonic()
        self._receive, self._most, self._limits, self._held = receive, most, limits, held
        self._patience = limits.silent_seconds
        self._waiting: asyncio.Timeout | None = None

    async def receive(self) -> Message:
        if self.is_whole:  # Only the news that the client has left can follow.
            return await self._receive()
        limits, start = self._limits, time.monotonic()
        try:
            async with asyncio.timeout(self._patience) as self._waiting:
                message = await self._receive()
        except TimeoutError:
            raise Refusal(408, "The upload is too slow. Send it again, or fewer photos.") from None
        finally:
            self._waiting = None
        size, self.is_whole = len(message.get("body", b"")), not message.get("more_body")
        self.check_size(self.received + size)  # A chunked body states no length.
        self._held.take(size, self.received)
        self.received += size
        # Bytes earn time, but none can be saved up: a quick start buys no long trickle.
        gained = size / limits.slowest_bytes - (time.monotonic() - start)
        self._patience = min(self._patience + gained, limits.silent_seconds)
        return message

    def check_size(self, size: int) -> None:
        if size > self._most:
            raise Refusal(
                413,
                f"The request is too large. Send photos as a multipart form of at most "
                f"{self._limits.request_bytes / MB:g} MB, and JSON of at most "
                f"{self._limits.json_bytes // 1024} KB.",
            )

    def give_way(self) -> bool:
        """End now, if it has been slow and is waiting for its client. Return whether it does."""
        is_slow = time.monotonic() - self.started >= self._limits.quick_seconds
        if not (is_slow and self._waiting) or self._waiting.expired():
            return False
        self._waiting.reschedule(0)
        self._waiting = None
        return True

    def release(self) -> None:
        self._held.used -= self.received
