"""Independent pieces of work, run in this process or on a Dask cluster."""

import logging
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

from fairaudit import registry
from fairaudit.contract.records import Spec
from fairaudit.errors import InputError
from fairaudit.inputs.settings import Computing

Mapper = Callable[[Callable[[Any], Any], Iterable[Any]], Iterator[Any]]

CONNECT_SECONDS = 10
WORKER_SECONDS = 120

# torch's seed and thread count belong to the whole process, so a worker runs one piece at a time.
_one_at_a_time = threading.Lock()


def _on_worker(function: Callable[[Any], Any], item: Any, registered: list[Spec]) -> Any:
    with _one_at_a_time:
        registry.register(*registered)
        return function(item)


def _connect(computing: Computing, stack: ExitStack) -> Any:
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


@contextmanager
def mapper(computing: Computing) -> Iterator[Mapper]:
    """Yield a `map` that keeps the order. Dask reruns the pieces of a worker that dies."""
    if computing.workers is not None and computing.scheduler is not None:
        raise InputError("Give --workers or --scheduler, not both.")
    if computing.workers is None and computing.scheduler is None:
        yield map
        return
    with ExitStack() as stack:
        client = _connect(computing, stack)

        def on_cluster(function: Callable[[Any], Any], items: Iterable[Any]) -> Iterator[Any]:
            # Only a few pieces are under way at once, so that results never pile up in memory.
            pending: deque[Any] = deque()
            for item in items:
                pending.append(
                    client.submit(_on_worker, function, item, registry.registered(), pure=False)
                )
                if len(pending) > 4 * len(client.nthreads()):
                    yield pending.popleft().result()
            while pending:
                yield pending.popleft().result()

        yield on_cluster
