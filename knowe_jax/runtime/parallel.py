"""Work on threads that stays a bounded distance ahead of its reader."""

import collections
import os
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")

_MOST_THREADS = 8  # Each may hold one photo at full size.


def map_ahead(
    function: Callable[[Item], Result],
    items: Iterable[Item],
    ahead: int = 32,
    threads: int = _MOST_THREADS,
) -> Iterator[Result]:
    """Like `Executor.map`, which would start all items and keep all of their results."""
    pending: collections.deque[Future[Result]] = collections.deque()
    pool = ThreadPoolExecutor(min(threads, os.cpu_count() or 1))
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
