"""A change that is sent twice with one `Idempotency-Key` is made once, and answered alike."""

import asyncio
import functools
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field
from typing import Any

from fastapi import Request

from knowe_jax.serve.routes.schemas import ChangeResult

Route = Callable[..., Awaitable[ChangeResult]]

_REMEMBERED = 1000


@dataclass
class _Attempts:
    turn: asyncio.Lock = field(default_factory=asyncio.Lock)
    result: ChangeResult | None = None


class Repeats:
    """Only the event loop touches it. A refusal is not remembered, so it may be tried again."""

    def __init__(self) -> None:
        self._attempts: dict[int, _Attempts] = {}

    def once(self, route: Route) -> Route:
        @functools.wraps(route)
        async def answer(request: Request, **given: Any) -> ChangeResult:
            if not (key := request.headers.get("idempotency-key")):
                return await route(request=request, **given)
            if len(self._attempts) > _REMEMBERED:
                del self._attempts[next(iter(self._attempts))]
            own = self._attempts.setdefault(hash((route, key)), _Attempts())
            async with own.turn:
                own.result = own.result or await route(request=request, **given)
                return own.result

        return answer
