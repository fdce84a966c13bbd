"""The race between a change and its sender's wish to cancel it, which exactly one of them wins."""

import threading
from typing import Literal

_REMEMBERED = 10_000

Fate = Literal["cancelled", "saved"]


class Jobs:
    """Changes go by their header `X-Job`. A cancellation may overtake its change."""

    def __init__(self) -> None:
        self._fates: dict[int, Fate] = {}
        self._lock = threading.Lock()

    def decide(self, job: str, fate: Fate) -> bool:
        """Give a job this fate unless it has the other. Return whether it has this one."""
        with self._lock:
            if len(self._fates) > _REMEMBERED:
                del self._fates[next(iter(self._fates))]
            return self._fates.setdefault(hash(job), fate) == fate  # A header may be long.
