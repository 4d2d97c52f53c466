"""A reference given as a table: which column holds the values, and what the others mean."""

import re
from dataclasses import dataclass
from typing import Literal

import numpy as np
import pandas as pd

from fairaudit.contract import Array, Finding
from fairaudit.errors import InputError, listed
from fairaudit.inputs.questions import ask
from fairaudit.inputs.settings import Settings
from fairaudit.inputs.suspects import measurements
from fairaudit.inputs.table import NO_SEPARATOR, InputTable, normalised

Meaning = Literal["cumulative", "level", "count", "share", "weight"]

VALUE_COLUMNS = ("fair", "fair_score", "reference", "value", "score")
MEANINGS: dict[Meaning, str] = {
    "cumulative": r"(.* )?(cum\b.*|cumul.*|cum(pct|freq|sum|prob).*|e?cdf|at or below.*)",
    "level": r"(percentile|quantile|centile|pctl|pctile|%ile)s?( rank| level)?|level",
    "count": (
        r"n|#|counts?|freq(uency|\.)?|people|persons|cases|(number|no\.?|"
        r"num|n) ?(of)? \w+|number"
    ),
    "share": r"(valid )?(share|proportion|percent(age)?|pct|%|prob(ability)?)",
    "weight": r"weights?|wt|density|mass",
}
HOPED_FOR = (*VALUE_COLUMNS, "quantile", "percentile", "level", "weight", "count", "frequency")
ROW_NAMES = r"(.* )?(id|index|row( number)?)|unnamed: \d+|"


@dataclass(frozen=True)
class ReferenceLayout:
    """A reference's values, and the numbers `beside` them if those have a `meaning`."""

    column: str
    values: Array
    meaning: Meaning | None = None
    beside: Array | None = None


def _meaning(header: str) -> Meaning | None:
    """Return what a column's header says that it holds, ignoring a unit in brackets."""
    bare = re.sub(r" ?[(\[].*[)\]]$", "", normalised(header))
    return next((kind for kind, words in MEANINGS.items() if re.fullmatch(words, bare)), None)


def from_series(series: pd.Series, settings: Settings) -> pd.Series | pd.DataFrame:
    """Return a Series as a table if part of it is in its index, and otherwise as it is.

    That is the case for what `value_counts`, `size` and `quantile` return.
    """
    index = series.index
    if isinstance(index, pd.CategoricalIndex) and isinstance(index.categories, pd.IntervalIndex):
        index = pd.IntervalIndex(index).mid.rename(index.name)
    of_values = index.name in (*VALUE_COLUMNS, *settings.fair_columns, settings.score)
    grouped = index.name not in (None, settings.id) and (series.name is None or of_values)
    counted = (
        grouped and series.dtype.kind in "iu" and index.is_unique and index.dtype.kind in "iuf"
    )
    if counted or (series.name in ("count", "proportion") and not isinstance(index, pd.RangeIndex)):
        return pd.DataFrame({"value": index, "count" if counted else series.name: series.array})
    if index.dtype.kind == "f" and index.is_unique and ((index >= 0) & (index <= 1)).all():
        return pd.DataFrame({"quantile": index, "value": series.array})
    return series


def _are_levels(values: Array, beside: Array) -> bool:
    """Return whether supposed shares are levels: they rise with the values, and do not add up."""
    ordered = beside[np.argsort(values)]
    adds_up = np.isclose(beside.sum(), (1, 100), rtol=0.02).any()
    rises = (
        len(beside) > 2
        and (np.diff(ordered) >= 0).all()
        and ordered[0] < ordered[-1]
        and ordered[-1] <= 100
    )
    return bool(rises and not adds_up)


def _refuse_two_bare_columns(table: InputTable) -> None:
    """Refuse a file without a header whose lines may be one number or two, such as 5,12."""
    if table.separator != NO_SEPARATOR or any(table.headers) or table.reading.decimal == ",":
        return
    if (split := table.texts("").str.contains(r"[,;\t]").to_numpy()).any():
        reason = (
            "may be one number or two, and the file has no header. Add one that names the "
            'columns, such as percentile,score; or give --decimal ","'
        )
        raise table.fault(int(split.argmax()), "", reason)


def value_column(table: InputTable, others: list[str], settings: Settings) -> str:
    """Return the header of the fair scores: the one named, a usual name, or the only other."""
    if settings.reference_column is not None:
        return table.headers[table.position(settings.reference_column)]
    for name in (*settings.fair_columns, *VALUE_COLUMNS, settings.score):
        if table.has(name):
            return table.headers[table.position(name)]
    if len(others) != 1:
        raise InputError(
            f"{table.name} has the columns {listed(filter(None, table.headers))}. "
            "Name the one with fair scores by --reference-column."
        )
    return others[0]


def _is_cumulative(values: Array, beside: Array) -> bool:
    """Return whether `beside` rises with the values, which are all different, up to everyone."""
    known = np.isfinite(values) & np.isfinite(beside)
    ordered, distinct = beside[known][np.argsort(values[known])], len(np.unique(values[known]))
    ends = known.any() and ordered[0] >= 0 and (0.9 <= ordered[-1] <= 1 or 90 <= ordered[-1] <= 100)
    return bool(ends and 2 < distinct == len(ordered) and (np.diff(ordered) >= 0).all())


def _check_ignored(table: InputTable, values: Array, ignored: list[str], named: bool) -> None:
    """Ask about unused numeric columns that may be counts or levels, and note any others.

    Beside distinct, sorted values, numbers are probably counts or levels by an unknown name.
    """
    steps = np.diff(values[np.isfinite(values)])
    tabular = not named and ((steps > 0).all() or (steps < 0).all())
    if tabular or any(_is_cumulative(values, table.numbers(name)) for name in ignored):
        ask(
            f"{table.name} has numbers in {listed(ignored)} beside its values. If they are counts "
            "or cumulative shares, name the one for these people with --reference-weight. If the "
            "values are a sample, name them with --reference-column, or remove the other columns."
        )
    elif not named:
        message = f"The reference's columns {listed(ignored)} were not used: its rows count alike."
        table.findings.append(Finding("reference-columns-unused", message, "note"))


def layout_of(table: InputTable, settings: Settings) -> ReferenceLayout:
    """Find the column of values and the one that weights them, or ask which they are."""
    _refuse_two_bare_columns(table)
    filled = [
        header
        for position, header in enumerate(table.headers)
        if header or table.frame.iloc[:, position].ne("").any()
    ]
    table.wanted = filled
    meanings = {header: kind for header in filled if (kind := _meaning(header))}
    if settings.reference_weight:
        name = table.headers[table.position(settings.reference_weight)]
        meanings = {name: "count" if meanings.get(name) == "count" else "weight"}
    if len(filled) == 1:
        meanings = {}
    column = value_column(table, [header for header in filled if header not in meanings], settings)
    meanings.pop(column, None)
    values = measurements(table, column)
    rest = [header for header in filled if header != column and header not in meanings]
    ignored = [
        header
        for header in rest
        if not re.fullmatch(ROW_NAMES, normalised(header)) and table.is_numeric(header)
    ]
    if ignored and not settings.reference_weight:  # in a table of people, `weight` may be in kg
        unclear = [
            header
            for header, kind in meanings.items()
            if not re.match("percentile|quantile", normalised(header))
        ]
        if unclear and settings.reference_column is None:
            raise InputError(
                f"{table.name} has a column {unclear[0]!r}. Weight the reference by it with "
                "--reference-weight, or ignore it by naming the values with --reference-column."
            )
        meanings = {header: kind for header, kind in meanings.items() if header not in unclear}
        ignored = ignored + unclear
    if not meanings:
        if ignored:
            _check_ignored(table, values, ignored, settings.reference_column is not None)
        return ReferenceLayout(column, values)
    order = ("count", "weight", "share", "level", "cumulative")  # the most exact first
    name = min(meanings, key=lambda header: order.index(meanings[header]))
    beside = table.numbers(name)
    alike = [header for header, kind in meanings.items() if kind == meanings[name]]
    shapes = [values / np.nanmax(values) for values in (beside, *map(table.numbers, alike))]
    if not np.allclose(shapes, shapes[0], atol=0.01, equal_nan=True):
        ask(
            f"{table.name} has the columns {listed(alike)}. Name the one for these people with "
            "--reference-weight."
        )
    if (
        meanings[name] == "weight"
        and _is_cumulative(values, beside)
        and _are_levels(values, beside)
    ):
        meanings[name] = "cumulative"
    if (blank := np.isfinite(values) & np.isnan(beside)).any():
        raise table.fault(int(blank.argmax()), name, "is missing, but the row has a value")
    has_value = np.isfinite(values)
    if meanings[name] == "share" and _are_levels(values[has_value], beside[has_value]):
        meanings[name] = "level"
    usable = np.isfinite(beside if meanings[name] == "level" else values)
    if meanings[name] == "level" and "quantile" not in normalised(name) and (beside > 1).any():
        beside = beside / 100
    return ReferenceLayout(column, values[usable], meanings[name], beside[usable])
