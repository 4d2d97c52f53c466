"""Output for people, in which users' text cannot act as markup or move the cursor."""

import re
import sys
from collections.abc import Iterable, Sequence
from typing import TextIO

FAULT, BAD_INPUT, TRIPPED = 1, 2, 3
STYLES = {
    "fail": "bold red",
    "pass": "bold blue",
    "inconclusive": "bold yellow",
    "not-assessed": "bold",
}


def _inert(text: object, stream: TextIO) -> str:
    """Return the text with control characters escaped, in the stream's encoding."""
    visible = re.sub(
        r"[\x00-\x09\x0b-\x1f\x7f-\x9f]", lambda match: repr(match[0])[1:-1], str(text)
    )
    encoding = stream.encoding or "utf-8"
    return visible.replace("−", "-").encode(encoding, "backslashreplace").decode(encoding)


def say(text: object = "", style: str = "") -> None:
    """Print text, wrapped on a terminal and left whole for a pipe or a log."""
    from rich.console import Console
    from rich.text import Text

    Console(soft_wrap=not sys.stdout.isatty()).print(Text(_inert(text, sys.stdout), style))


def complain(text: str) -> None:
    """Print text to standard error."""
    print(_inert(text, sys.stderr), file=sys.stderr)


def table(columns: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Print a table, with each status in its colour."""
    from rich.console import Console
    from rich.table import Table
    from rich.text import Text

    grid = Table(box=None, pad_edge=False)
    for column in columns:
        grid.add_column(Text(_inert(column, sys.stdout)), overflow="fold")
    for row in rows:
        grid.add_row(*(Text(_inert(cell, sys.stdout), STYLES.get(str(cell), "")) for cell in row))
    Console(width=None if sys.stdout.isatty() else 160).print(grid)
