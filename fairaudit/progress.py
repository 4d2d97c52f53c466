"""Progress bars on standard error, shown only on a terminal."""

import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import TypeVar

from rich.console import Console
from rich.markup import escape
from rich.progress import Progress

Item = TypeVar("Item")

_display: ContextVar[Progress | None] = ContextVar("display", default=None)


@contextmanager
def shown() -> Iterator[None]:
    """Show a bar for every `tracked` loop inside this context. The bars vanish afterwards."""
    if _display.get() is not None or not sys.stderr.isatty():
        yield
        return
    with Progress(console=Console(stderr=True), transient=True, redirect_stdout=False) as display:
        token = _display.set(display)
        try:
            yield
        finally:
            _display.reset(token)


def tracked(items: Iterable[Item], description: str, total: int | None = None) -> Iterator[Item]:
    """Yield the items, and advance a progress bar if bars are being shown."""
    display = _display.get()
    if display is None:
        yield from items
        return
    task = display.add_task(escape(description), total=total)
    try:
        yield from display.track(items, total=total, task_id=task)
    finally:
        display.remove_task(task)
