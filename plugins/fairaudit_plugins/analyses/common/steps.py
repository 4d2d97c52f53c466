"""The steps of a decision with several cut-offs, and the rows of each step."""

from dataclasses import replace

from fairaudit.contract import Audited, Metric
from fairaudit.contract.wording import number


def step_names(audited: Audited, below: bool = False) -> tuple[str, ...]:
    """Return a name for each cut-off: its number, or for a score in words, a level.

    That is the nearest level at or above the cut-off, or with `below`, the nearest under it.
    """
    cuts, levels = audited.stages[0].thresholds, audited.levels
    if not levels:
        return tuple(number(cut, 8) for cut in cuts)
    if below:
        return tuple(levels[max(value for value in levels if value < cut)] for cut in cuts)
    return tuple(levels[cut] for cut in cuts)


def step_levels(audited: Audited, below: bool = False) -> tuple[str, ...]:
    """Return the levels at or above each cut-off, as in "Med or High", or those `below` it."""
    levels = sorted(audited.levels.items())
    return tuple(
        " or ".join(name for value, name in levels if (value < cut) == below)
        for cut in audited.stages[0].thresholds
        if levels
    )


def at_step(row: Metric, step: str) -> Metric:
    """Return the row with the step named after its window, as in "F × Hired"."""
    return replace(row, where=f"{row.where} × {step}") if step else row


def without_step(row: Metric) -> tuple[str, Metric]:
    """Undo `at_step`: return the row's step, and the row with only its window in `where`."""
    places, columns = row.where.split(" × "), row.along.split(" × ")
    if len(places) <= len(columns):
        return "", row
    return places[-1], replace(row, where=" × ".join(places[:-1]))
