"""A published table's figures for each band: a mean with its sd, se and n, or percentiles."""

import re
from dataclasses import dataclass

import numpy as np
from scipy.special import ndtri

from fairaudit.contract import Array, Finding
from fairaudit.contract.breakdown import Range, Stratum
from fairaudit.errors import InputError, listed
from fairaudit.inputs.questions import ask
from fairaudit.inputs.settings import Settings
from fairaudit.inputs.table import InputTable, normalised

STATISTICS = {
    "mean": ("mean", "average", "avg"),
    "std": ("sd", "std", "stdev", "std dev", "standard deviation"),
    "error": ("se", "sem", "std error", "standard error", "standard error of the mean"),
    "size": ("n", "count", "size", "sample size", "people"),
}
PERCENTILE = r"(?:p|pct|percentile) ?([\d.]+)|([\d.]+) ?(?:%|st|nd|rd|th)(?: percentile)?"
LEVELS = (np.arange(100) + 0.5) / 100  # of the quantiles that stand for a stratum


def column_of(table: InputTable, statistic: str) -> str | None:
    """Return the header of the column that holds this statistic, under any of its usual names."""
    column = next(filter(table.has, STATISTICS[statistic]), None)
    return None if column is None else table.headers[table.position(column)]


def _percentiles(table: InputTable) -> dict[float, str]:
    """Return the percentile columns by level, if there are at least two."""
    by_level = {0.5: table.headers[table.position("median")]} if table.has("median") else {}
    for header in table.headers:
        if match := re.fullmatch(PERCENTILE, normalised(header)):
            by_level[float(match[1] or match[2]) / 100] = header
    return dict(sorted(by_level.items())) if len(by_level) > 1 else {}


def has_bands(table: InputTable, settings: Settings) -> bool:
    """Return whether the table's rows are bands, and not people."""
    ranged = any(
        not table.is_numeric(name) for name in settings.reference_by if name in settings.attributes
    )
    spread = column_of(table, "std") or column_of(table, "error")
    return bool(ranged or spread or column_of(table, "mean") or _percentiles(table))


def _from_percentiles(levels: Array, values: Array) -> Array:
    """Return the quantiles at `LEVELS`, by linear interpolation in the normal score.

    Beyond the first and last percentile, the nearest slope is extended.
    """
    known, wanted = ndtri(levels.clip(1e-4, 1 - 1e-4)), ndtri(LEVELS)
    first_slope, last_slope = np.diff(values)[[0, -1]] / np.diff(known)[[0, -1]]
    beyond = first_slope * np.minimum(wanted - known[0], 0) + last_slope * np.maximum(
        wanted - known[-1], 0
    )
    return np.asarray(np.interp(wanted, known, values) + beyond)


@dataclass(frozen=True)
class Figures:
    """A table of bands, with the header of each statistic and of each percentile's level."""

    table: InputTable
    statistics: dict[str, str | None]
    percentiles: dict[float, str]

    @classmethod
    def of(cls, table: InputTable, settings: Settings) -> "Figures":
        """Find the columns, and ask if nothing tells how precise the means are."""
        columns = {name: column_of(table, name) for name in STATISTICS}
        percentiles = _percentiles(table)
        if settings.reference_column is not None:
            columns["mean"] = table.headers[table.position(settings.reference_column)]
        if not columns["mean"] and not percentiles:
            raise InputError(
                f"{table.name} is a table of bands, with no column `mean` and no percentiles. If "
                f"one of {listed(table.wanted)} holds the means, name it with --reference-column."
            )
        if not (columns["size"] or columns["error"] or percentiles):
            ask(
                f"{table.name} does not say how sure its means are, so their noise would show as "
                "bias. Add a column `n` with each band's number of people, or `se` with its "
                "mean's standard error."
            )
        used = {*columns.values(), *percentiles.values()}
        if unused := [
            header
            for header in table.wanted
            if header and header not in used and table.is_numeric(header)
        ]:
            message = f"The reference's columns {listed(unused)} were not used."
            table.findings.append(Finding("reference-columns-unused", message, "note"))
        return cls(table, columns, percentiles)

    def stratum(self, row: int, name: str, where: dict[str, str | Range]) -> Stratum:
        """Return one row as a stratum, deriving what it lacks from its other figures."""
        table = self.table
        mean, std, error, size = (
            table.numbers(column)[row] if column else np.nan for column in self.statistics.values()
        )
        by_level = {level: table.numbers(column)[row] for level, column in self.percentiles.items()}
        levels = np.array([level for level in by_level if np.isfinite(by_level[level])])
        quantiles = np.zeros(0)
        if len(levels) > 1:
            quantiles = _from_percentiles(levels, np.array([by_level[level] for level in levels]))
            # Percentiles pin a mean only roughly, as a sample of modest size would.
            if np.isnan(mean) or np.isnan([size, error]).all():
                size = np.fmin(size, (10 * len(levels)) ** 2)
            mean = quantiles.mean() if np.isnan(mean) else mean
            std = quantiles.std() if np.isnan(std) else std
        if np.isnan(mean) or std < 0 or error < 0 or size <= 0 or (np.diff(quantiles) < 0).any():
            raise InputError(
                f"{table.name}, {table.row(row)} needs a mean or rising percentiles. An sd or se "
                "is never negative, and an n is above zero."
            )
        if np.isnan([size, error]).all() and (self.statistics["size"] or self.statistics["error"]):
            raise InputError(f"{table.name}, {table.row(row)} needs its `n` or its `se`.")
        if error >= 0 and np.isnan([std, size]).all():
            return Stratum(name, where, float(mean), error=float(error))
        if error > 0 and std != 0:  # a survey's mean is often less sure than its n suggests
            std = error * size**0.5 if np.isnan(std) else std
            size = np.fmin(size, (std / error) ** 2)
        spread, people = (None if np.isnan(value) else float(value) for value in (std, size))
        return Stratum(name, where, float(mean), spread, people, tuple(quantiles.tolist()))
