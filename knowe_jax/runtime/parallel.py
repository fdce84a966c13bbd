"""Work on threads that stays a bounded distance ahead of its reader."""

import collections
import os
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")

_MOST_THREADS = 8  # Each may hold one photo at full size.
_MOST_REQUESTS = 32


def map_ahead(
    function: Callable[[Item], Result],
    items: Iterable[Item],
    ahead: int = 32,
    threads: int = _MOST_THREADS,
) -> Iterator[Result]:
    """Like `Executor.map`, which would start all items and keep all of their results."""
    return _mapped(function, items, ahead, min(threads, os.cpu_count() or 1))


def map_waiting(function: Callable[[Item], Result], items: Iterable[Item]) -> Iterator[Result]:
    """The same for requests, which need no core while they wait."""
    return _mapped(function, items, _MOST_REQUESTS, _MOST_REQUESTS)


def _mapped(
    function: Callable[[Item], Result], items: Iterable[Item], ahead: int, threads: int
) -> Iterator[Result]:
    pending: collections.deque[Future[Result]] = collections.deque()
    pool = ThreadPoolExecutor(threads)
    try:
        for item in items:
            pending.append(pool.submit(function, item))
            if len(pending) > ahead:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
    finally:
        pool.shutdown(wait=False, cancel_futures=True)


def side_by_side(function: Callable[[Item], Result], items: Iterable[Item]) -> list[Result]:
    """Map over pieces of linear algebra that are too small for its own threads to divide."""
    from threadpoolctl import threadpool_limits  # The smallest install has none.

    with threadpool_limits(1):
        return list(map_ahead(function, items))
