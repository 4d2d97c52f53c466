"""The distribution of fair scores, from whichever form the user has it in."""

from __future__ import annotations

import operator
import re
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from fairaudit.contract import Array, Finding, WeightedSample
from fairaudit.errors import InputError, listed, suggestion
from fairaudit.inputs.reader import is_path, read_table
from fairaudit.inputs.settings import Settings
from fairaudit.inputs.table import InputTable, normalised

KNOTS = 4000  # equally likely values that stand for a continuous distribution
LEVELS = (np.arange(KNOTS) + 0.5) / KNOTS
VALUE_COLUMNS = ("fair", "fair_score", "reference", "value", "score")
LEVEL_COLUMNS = ("quantile", "percentile", "level")
WEIGHT_COLUMNS = ("weight", "weights", "count", "frequency")
COMPARISONS = {"<=": operator.le, ">=": operator.ge, "<": operator.lt, ">": operator.gt}


def _floats(values: ArrayLike, what: str) -> Array:
    try:
        return np.asarray(values, dtype=float).ravel()
    except (TypeError, ValueError) as error:
        raise InputError(f"The reference's {what} must be numbers: {error}") from None


@dataclass(frozen=True)
class Reference:
    """A reference distribution. Build one with a `from_` method."""

    _description: str
    _sample: WeightedSample | None = None
    _condition: tuple[str, str, str] | None = None

    @classmethod
    def from_sample(cls, values: ArrayLike, weights: ArrayLike | None = None) -> Reference:
        """Fair scores in any order, optionally weighted. Missing values are left out."""
        values = _floats(values, "values")
        weights = None if weights is None else _floats(weights, "weights")
        present = ~np.isnan(values)
        if weights is not None and len(weights) == len(values):
            weights = weights[present]
        kind = "sample" if weights is None else "weighted sample"
        sample = WeightedSample.of(values[present], weights)
        return cls(f"a {kind} of {present.sum():,} values", sample)

    @classmethod
    def from_quantiles(cls, levels: ArrayLike, values: ArrayLike) -> Reference:
        """A quantile table with levels in [0, 1]: linear between its rows, level beyond them."""
        levels, values = _floats(levels, "levels"), _floats(values, "values")
        if len(levels) != len(values) or len(levels) < 2 or not np.isfinite([levels, values]).all():
            raise InputError(
                "A quantile table needs two rows or more, each with a level and a value."
            )
        if levels.min() < 0 or levels.max() > 1:
            raise InputError(
                "Quantile levels lie between 0 and 1. Call the column `percentile` for 0–100."
            )
        order = np.argsort(levels)
        if (np.diff(levels[order]) == 0).any() or (np.diff(values[order]) < 0).any():
            raise InputError("In a quantile table, levels are distinct and values rise with them.")
        sample = WeightedSample.of(np.interp(LEVELS, levels[order], values[order]))
        # A coarse table pins the mean only roughly, so it counts as a sample of modest size.
        size = float(min(len(levels) ** 2, KNOTS))
        return cls(f"a table of {len(levels):,} quantiles", replace(sample, size=size))

    @classmethod
    def from_subpopulation(cls, column: str, value: object, comparison: str = "=") -> Reference:
        """The scores of the rows where `column` is `value`, or compares to it by <, <=, > or >=."""
        if comparison not in ("=", *COMPARISONS):
            raise InputError(f"{comparison!r} is no comparison. Use =, <, <=, > or >=.")
        description = f"the scores of the rows where {column} {comparison} {value}"
        return cls(description, _condition=(column, comparison, str(value)))


def _from_condition(text: str) -> Reference:
    found = re.fullmatch(r"(.+?)\s*(<=|>=|==?|<|>)\s*(.+)", text.strip())
    if not found:
        raise InputError(f"reference_where: {text!r} should look like sex=Male or age>=40.")
    return Reference.from_subpopulation(found[1], found[3], found[2].replace("==", "="))


def _from_distribution(distribution: Any) -> Reference:
    inverse = getattr(distribution, "ppf", None) or distribution.icdf
    try:
        sample = WeightedSample.of(inverse(LEVELS))
    except TypeError as error:
        raise InputError(f"The reference distribution lacks its parameters: {error}") from None
    name = getattr(getattr(distribution, "dist", None), "name", type(distribution).__name__)
    return Reference(f"the distribution {name}", replace(sample, size=np.inf))


def _beside(values: Array, table: InputTable, column: str) -> Array:
    """The levels or weights, which every row with a value must have."""
    numbers = table.numbers(column)
    if (blank := np.isfinite(values) & np.isnan(numbers)).any():
        raise table.fault(int(blank.argmax()), column, "is missing, but the row has a value")
    return numbers


def _from_table(table: InputTable, settings: Settings) -> Reference:
    filled = [h for i, h in enumerate(table.headers) if h or table.frame.iloc[:, i].ne("").any()]
    level = next((name for name in LEVEL_COLUMNS[:2] if table.has(name)), None)
    weight = settings.reference_weight
    likely_weight = next((name for name in WEIGHT_COLUMNS if table.has(name)), None)
    column = settings.reference_column
    if len(filled) == 2 and not level and not weight:
        weight, level = likely_weight, "level" if table.has("level") else None
    if column is None:
        if likely_weight and not weight:
            raise InputError(
                f"{table.name} has a column {likely_weight!r}. Weight the reference by it with "
                "--reference-weight, or ignore it by naming the values with --reference-column."
            )
        others = [h for h in filled if normalised(h) not in (level, normalised(weight))]
        known = [
            name
            for name in (settings.fair, *VALUE_COLUMNS, settings.score)
            if name and table.has(name)
        ]
        if not known and len(others) != 1:
            raise InputError(
                f"{table.name} has the columns {listed(filled)}. "
                "Name the one with fair scores by --reference-column."
            )
        column = (known or others)[0]
    values = table.numbers(column)
    if level:
        levels = _beside(values, table, level)
        values, levels = values[np.isfinite(levels)], levels[np.isfinite(levels)]
        in_percent = level == "percentile" and (levels > 1).any()
        reference = Reference.from_quantiles(levels / 100 if in_percent else levels, values)
    else:
        weights = _beside(values, table, weight) if weight else None
        reference = Reference.from_sample(values, weights)
    return replace(
        reference, _description=f"{reference._description}, column {normalised(column)!r}"
    )


def read_reference(settings: Settings) -> tuple[Reference | None, list[Finding]]:
    """The reference that the settings describe, and what was noticed while reading it."""
    source = settings.reference
    if settings.reference_where is not None:
        if source is not None:
            raise InputError("Give a reference or reference_where, not both.")
        return _from_condition(settings.reference_where), []
    if source is None or isinstance(source, Reference):
        return source, []
    if is_path(source) or isinstance(source, pd.DataFrame):
        named = [
            settings.reference_column,
            settings.reference_weight,
            settings.fair,
            settings.score,
        ]
        names = [*filter(None, named), *VALUE_COLUMNS, *LEVEL_COLUMNS, *WEIGHT_COLUMNS]
        table = read_table(source, names, settings, "reference", settings.reference_sheet)
        return _from_table(table, settings), table.findings
    if hasattr(source, "ppf") or hasattr(source, "icdf"):
        return _from_distribution(source), []
    return Reference.from_sample(source), []


def columns_needed(reference: Reference | None) -> list[str]:
    return [reference._condition[0]] if reference and reference._condition else []


def resolve(reference: Reference, data: InputTable, score: Array) -> tuple[WeightedSample, str]:
    """The reference as a sample, and in words. `score` is NaN in rows that are not to count."""
    if reference._condition is None:
        if reference._sample is None:
            raise InputError(
                "Build a Reference with from_sample, from_quantiles or from_subpopulation."
            )
        return reference._sample, reference._description
    column, comparison, value = reference._condition
    if comparison == "=" and (not data.is_numeric(column) or value in ("True", "False")):
        texts = data.texts(column)
        chosen, hint = (texts == value).to_numpy(), suggestion(value, texts.unique()[:1000])
    else:
        compare = COMPARISONS.get(comparison, operator.eq)
        chosen, hint = compare(data.numbers(column), _floats(value, "cut-off")[0]), ""
    values = score[chosen & np.isfinite(score)]
    if len(values) < 2:
        raise InputError(
            f"The reference is {reference._description}, but there are {len(values)}. {hint}"
        )
    return WeightedSample.of(values), reference._description
