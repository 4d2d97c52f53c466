"""Independent work on several cores, with results that do not depend on how many there are."""

import os
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import ContextVar, copy_context
from functools import cache
from typing import Any, TypeVar

Item = TypeVar("Item")
Output = TypeVar("Output")

MOST_THREADS = 8  # more would wait for the interpreter's lock, and each holds its own arrays
MANY_ROWS = 50_000  # With fewer, a sum is over before a thread would have the lock.

_in_turn: ContextVar[bool] = ContextVar("in_turn", default=False)


def usable_cores() -> int:
    """Return how many threads may work at once: the process's CPUs, or OMP_NUM_THREADS if fewer."""
    affinity = getattr(os, "sched_getaffinity", None)  # which macOS and Windows lack
    cpus = len(affinity(0)) if affinity else os.cpu_count() or 1
    limit = os.environ.get("OMP_NUM_THREADS", "").partition(",")[0].strip()
    return min(cpus, int(limit) if limit.isdecimal() and int(limit) else cpus, MOST_THREADS)


@cache
def _blas() -> Any:
    import scipy.linalg  # noqa: F401  (loads its BLAS before the controller looks for thread pools)
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController().select(user_api="blas")


@contextmanager
def single_blas_thread() -> Iterator[None]:
    """Limit BLAS to one thread, so that it sums in the same order everywhere and never spins."""
    with _blas().limit(limits=1):
        yield


@contextmanager
def in_turn() -> Iterator[None]:
    """Make `side_by_side` start no thread inside this context."""
    token = _in_turn.set(True)
    try:
        yield
    finally:
        _in_turn.reset(token)


def side_by_side(
    function: Callable[[Item], Output],
    items: Iterable[Item],
    watched: Callable[[Any], Iterable[Any]] = iter,
) -> list[Output]:
    """Return `function(item)` for each item, in order, from a thread per usable core.

    The calls must be independent: none may write what another reads, and each needs its own random
    generator. They see the caller's context variables, and one BLAS thread. A call that itself uses
    `side_by_side` runs its items in turn. Of several errors, the earliest item's is raised.
    `watched` wraps the loop over the results, as a progress bar does.

    On Python 3.11, a `cached_property` has one lock for all instances. So if this is called from
    one, the calls must not read the same property of any object.
    """
    items = list(items)
    threads = 1 if _in_turn.get() else min(usable_cores(), len(items))

    def call(item: Item) -> Output:
        with in_turn(), single_blas_thread():  # some builds of BLAS keep a limit for each thread
            return function(item)

    with single_blas_thread():
        if threads <= 1:
            return [function(item) for item in watched(items)]
        pool = ThreadPoolExecutor(threads, "fairaudit")
        try:
            futures = [pool.submit(copy_context().run, call, item) for item in items]
            return [future.result() for future in watched(futures)]
        finally:
            pool.shutdown(cancel_futures=True)


def over_rows(rows: int, function: Callable[[Item], Output], items: Iterable[Item]) -> list[Output]:
    """Return `function(item)` for each item, side by side if each call works on so many `rows`."""
    return side_by_side(function, items) if rows >= MANY_ROWS else list(map(function, items))
