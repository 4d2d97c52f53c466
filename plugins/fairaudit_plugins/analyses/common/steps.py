"""The steps of a decision with several cut-offs, and the rows of each step."""

from dataclasses import replace

from fairaudit.contract import Audited, Metric
from fairaudit.contract.wording import number


def step_names(audited: Audited, below: bool = False) -> tuple[str, ...]:
    """For each cut-off, its number, or the nearest level at or above it, or else `below` it."""
    cuts, levels = audited.stages[0].thresholds, audited.levels
    if not levels:
        return tuple(number(cut, 8) for cut in cuts)
    return tuple(levels[max(at for at in levels if at < cut) if below else cut] for cut in cuts)


def at_step(row: Metric, step: str) -> Metric:
    """The row with its step after its window, as in "F × Hired"."""
    return replace(row, where=f"{row.where} × {step}") if step else row


def without_step(row: Metric) -> tuple[str, Metric]:
    """The row's step, and the row as it would be if that were the only one."""
    places, columns = row.where.split(" × "), row.along.split(" × ")
    if len(places) <= len(columns):
        return "", row
    return places[-1], replace(row, where=" × ".join(places[:-1]))
