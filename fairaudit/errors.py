"""The errors that a user can meet, and helpers for their messages."""

import difflib
import logging
from collections.abc import Iterable

BULLET = "\n- "


class InputError(ValueError):
    """Bad input or usage. The command line exits with 2.

    Examples:
        >>> try:
        ...     fairaudit.load("nowhere")
        ... except fairaudit.InputError as error:
        ...     print(error.problems)
        ['There is no folder nowhere.']
    """

    @property
    def problems(self) -> list[str]:
        """The separate mistakes, since one error may report several."""
        return str(self).split(BULLET)[1:] or [str(self)]


class QuestionError(InputError):
    """Input that can be read in two ways with different results.

    The message names the setting that settles it.
    """


class RowError(InputError):
    """Bad input whose message quotes people's ids or values.

    Attributes:
        shareable: The same message without them, which may be stored.
    """

    def __init__(self, message: str, shareable: str = "") -> None:
        super().__init__(message)
        self.shareable = shareable


def tell_privately(detail: str) -> None:
    """Log a warning for the terminal alone, since storing it in a report would expose a person."""
    logging.getLogger("fairaudit").warning("%s", detail)


class PluginError(RuntimeError):
    """A component broke its contract or failed. The command line exits with 1."""


def listed(values: Iterable[object], limit: int = 8) -> str:
    """Quote the first few values and count the rest."""
    texts = [repr(str(value)) for value in values]
    rest = f" and {len(texts) - limit:,} more" if len(texts) > limit else ""
    return ", ".join(texts[:limit]) + rest


def suggestion(name: str, known: Iterable[str]) -> str:
    """Return a sentence that offers the known names nearest to a misspelt one."""
    by_folded = {option.casefold(): option for option in known}
    nearest = difflib.get_close_matches(name.casefold(), by_folded, n=3)
    if nearest:
        return f"Did you mean {' or '.join(repr(by_folded[key]) for key in nearest)}?"
    return f"Choose from {listed(by_folded.values(), 20)}." if by_folded else "There are none."


def raise_all(problems: list[str]) -> None:
    """Report every problem in one error, if there is any."""
    if len(problems) == 1:
        raise InputError(problems[0])
    if problems:
        raise InputError(BULLET.join([f"{len(problems)} problems:", *problems]))
