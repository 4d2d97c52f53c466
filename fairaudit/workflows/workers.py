"""Independent pieces of work, run in this process or on a Dask cluster."""

import logging
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import partial
from typing import Any, Protocol

from fairaudit import registry
from fairaudit.contract.records import Spec
from fairaudit.errors import InputError, PluginError
from fairaudit.inputs.settings import Computing

Lost = Callable[[Any, str], Any]  # given an item that could not be run and why, its result


class Mapper(Protocol):
    """A `map` that keeps the order. `lost` gives the result of an item that kills its workers."""

    def __call__(
        self, function: Callable[[Any], Any], items: Iterable[Any], lost: Lost | None = None
    ) -> Iterator[Any]: ...


KILLS_WORKERS = "kept killing the workers that ran it. It may need more memory than they have."
CONNECT_SECONDS = 10
WORKER_SECONDS = 120

# torch's seed and thread count belong to the whole process, so a worker runs one piece at a time.
_one_at_a_time = threading.Lock()


def _on_worker(function: Callable[[Any], Any], item: Any, registered: list[Spec]) -> Any:
    with _one_at_a_time:
        registry.register(*registered)
        return function(item)


def _connect(computing: Computing, stack: ExitStack) -> Any:
    """Return a Dask client, for a local cluster or the scheduler. The `stack` closes it."""
    try:
        from distributed import Client, LocalCluster
    except ImportError:
        raise InputError(
            "--workers and --scheduler need Dask: install fairaudit with the extra [distributed]."
        ) from None
    if computing.scheduler is None:
        cluster = LocalCluster(
            n_workers=computing.workers,
            threads_per_worker=1,
            host="127.0.0.1",
            dashboard_address=None,
            silence_logs=logging.ERROR,
        )
        return stack.enter_context(Client(stack.enter_context(cluster), set_as_default=False))
    try:
        client = stack.enter_context(
            Client(computing.scheduler, timeout=CONNECT_SECONDS, set_as_default=False)
        )
        client.wait_for_workers(1, timeout=WORKER_SECONDS)
    except (OSError, ValueError) as error:
        raise InputError(
            f"The Dask scheduler {computing.scheduler} cannot be used: {error}"
        ) from None
    return client


def _in_this_process(
    function: Callable[[Any], Any], items: Iterable[Any], lost: Lost | None = None
) -> Iterator[Any]:
    return map(function, items)


def _on_cluster(
    client: Any, function: Callable[[Any], Any], items: Iterable[Any], lost: Lost | None = None
) -> Iterator[Any]:
    from distributed import KilledWorker, wait

    pending: deque[tuple[Any, Any]] = deque()

    def submit(item: Any) -> Any:
        return client.submit(_on_worker, function, item, registry.registered(), pure=False)

    def next_result() -> Any:
        item, future = pending.popleft()
        with suppress(KilledWorker):
            return future.result()
        # It may only have shared a worker with the guilty piece, so it gets one more try alone.
        with client.as_current():
            wait([other for _, other in pending])
        try:
            return submit(item).result()
        except KilledWorker:
            if lost is None:
                raise PluginError(f"A piece of the work, {item}, {KILLS_WORKERS}") from None
            return lost(item, f"It {KILLS_WORKERS}")

    for item in items:
        pending.append((item, submit(item)))
        # Only a few pieces are under way at once, so that results never pile up in memory.
        if len(pending) > 4 * len(client.nthreads()):
            yield next_result()
    while pending:
        yield next_result()


@contextmanager
def mapper(computing: Computing) -> Iterator[Mapper]:
    """Yield a `map` that keeps the order. Dask reruns the pieces of a worker that dies."""
    if computing.workers is not None and computing.scheduler is not None:
        raise InputError("Give --workers or --scheduler, not both.")
    if computing.workers is None and computing.scheduler is None:
        yield _in_this_process
        return
    with ExitStack() as stack:
        yield partial(_on_cluster, _connect(computing, stack))
