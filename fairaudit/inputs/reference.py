"""The distribution of fair scores, from whichever form the user has it in."""

from __future__ import annotations

import operator
import re
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from fairaudit.contract import Array, Case, Finding, WeightedSample
from fairaudit.contract.case import Breakdown
from fairaudit.contract.census import SPACED
from fairaudit.contract.wording import joined
from fairaudit.errors import InputError, suggestion
from fairaudit.inputs import breakdown, reference_table
from fairaudit.inputs.columnar import is_table
from fairaudit.inputs.numbers import TRUTH, widened
from fairaudit.inputs.reader import is_path, read_table
from fairaudit.inputs.settings import Settings
from fairaudit.inputs.suspects import measurements
from fairaudit.inputs.table import InputTable, category, normalised

KNOTS = 4000  # equally likely values that stand for a continuous distribution
LEVELS = (np.arange(KNOTS) + 0.5) / KNOTS
LAST_PERCENTILE = 90  # a cumulative column that ends between this and 100 is in percent
IN_REFERENCE = "in_reference"  # a variable that marks such rows while the reference is made
COMPARISONS = {"<=": operator.le, ">=": operator.ge, "<": operator.lt, ">": operator.gt}


def _floats(values: ArrayLike, what: str) -> Array:
    try:
        single = getattr(values, "dtype", None) == np.float32
        numbers = widened(
            np.ma.filled(np.ma.asarray(values, np.float32 if single else float), np.nan)
        )
    except (TypeError, ValueError) as error:
        raise InputError(f"The reference's {what} must be numbers: {error}") from None
    # A grid of fair scores is a sample, but a few long columns are a table.
    if numbers.ndim == 2 and 1 < min(numbers.shape) <= 3:
        raise InputError(
            f"The reference's {what} have the shape {numbers.shape}. Give one flat column, or a "
            "table with named columns."
        )
    return numbers.ravel()


def _with_modest_size(sample: WeightedSample, rows: int) -> WeightedSample:
    """Give a table that does not count its people the precision of a sample of modest size."""
    return replace(sample, size=float(min(rows**2, KNOTS)))


@dataclass(frozen=True)
class Reference:
    """The distribution of fair scores, to pass as `reference`. Build one with a `from_` method.

    Examples:
        >>> rng = np.random.default_rng(0)
        >>> table = pd.DataFrame({"age": rng.uniform(20, 70, 200), "score": rng.normal(50, 9, 200)})
        >>> reference = fairaudit.Reference.from_sample(rng.normal(50, 9, 500))
        >>> result = fairaudit.audit(
        ...     table, score="score", attributes="age", reference=reference, correct=False
        ... )
        >>> result.summary["reference"]
        'a sample of 500 values'
    """

    _description: str
    _sample: WeightedSample | None = None
    _breakdown: Breakdown | None = None
    _conditions: tuple[tuple[str, str, str], ...] = ()  # the ways to read one (column, sign, value)

    @classmethod
    def from_sample(cls, values: ArrayLike, weights: ArrayLike | None = None) -> Reference:
        """Build a reference from a sample of fair scores.

        Args:
            values: Fair scores in any order. Missing values are left out.
            weights: A weight for each value. By default they count alike.

        Examples:
            >>> reference = fairaudit.Reference.from_sample([48, 52, 55], weights=[1, 2, 1])
        """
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
        """Build a reference from a table of quantiles.

        The quantile function is linear between the table's rows, and constant beyond them.

        Args:
            levels: Two or more probabilities, between 0 and 1.
            values: The fair score at each level. They must rise with the levels.

        Examples:
            >>> reference = fairaudit.Reference.from_quantiles([0, 0.5, 1], [20, 50, 80])
        """
        levels, values = _floats(levels, "levels"), _floats(values, "values")
        if len(levels) != len(values) or len(levels) < 2 or not np.isfinite([levels, values]).all():
            raise InputError(
                "A quantile table needs two rows or more, each with a level and a value."
            )
        if levels.min() < 0 or levels.max() > 1:
            raise InputError(
                "Quantile levels lie between 0 and 1. Call the column `percentile` for 0–100."
            )
        order = np.lexsort([values, levels])
        if not np.ptp(levels) or (np.diff(values[order]) < 0).any():
            raise InputError("In a quantile table, the values rise with the levels.")
        sample = WeightedSample.of(np.interp(LEVELS, levels[order], values[order]))
        return cls(f"a table of {len(levels):,} quantiles", _with_modest_size(sample, len(levels)))

    @classmethod
    def from_subpopulation(cls, column: str, value: object, comparison: str = "=") -> Reference:
        """Build a reference from the audited scores of some rows, which are taken as fair.

        Args:
            column: The column of the data that selects the rows.
            value: The category or number that it is compared with.
            comparison: One of "=", "<", "<=", ">" and ">=".

        Examples:
            >>> men = fairaudit.Reference.from_subpopulation("sex", "Male")
            >>> young = fairaudit.Reference.from_subpopulation("age", 40, "<")
        """
        if comparison not in ("=", *COMPARISONS):
            raise InputError(f"{comparison!r} is no comparison. Use =, <, <=, > or >=.")
        return cls("a sub-population", _conditions=((column, comparison, str(value)),))


@dataclass(frozen=True)
class ParsedReference:
    """The reference that the settings describe, and what was noticed while reading it."""

    reference: Reference
    findings: list[Finding] = field(default_factory=list)


def _from_condition(text: str) -> Reference:
    """Parse a condition such as age>=40, in every way that it can be read.

    A column's name or a category may hold a sign too, so the data settles which one is meant.
    """
    readings = tuple(
        (column, sign[0].replace("==", "="), value)
        for sign in re.finditer("<=|>=|==?|<|>", text)
        if (column := text[: sign.start()].strip()) and (value := text[sign.end() :].strip())
    )
    if not readings:
        raise InputError(f"reference_where: {text!r} should look like sex=Male or age>=40.")
    return Reference("a sub-population", _conditions=readings)


def _from_distribution(distribution: Any) -> Reference:
    """Build a reference from a scipy distribution, which has no sampling error."""
    inverse = getattr(distribution, "ppf", None) or distribution.icdf
    try:
        sample = WeightedSample.of(inverse(LEVELS))
    except TypeError as error:
        raise InputError(f"The reference distribution lacks its parameters: {error}") from None
    name = getattr(getattr(distribution, "dist", None), "name", type(distribution).__name__)
    return Reference(f"the distribution {name}", replace(sample, size=np.inf))


def _from_counts(values: Array, counts: Array) -> Reference:
    """Build a reference from a frequency table, which is as precise as a sample of its people."""
    sample = WeightedSample.of(values, counts)
    if (counts != counts.round()).any():
        return Reference(f"a weighted sample of {len(values):,} values", sample)
    people = int(counts.sum())
    return Reference(f"a frequency table of {people:,} people", replace(sample, size=float(people)))


def _from_shares(values: Array, shares: Array) -> Reference:
    sample = WeightedSample.of(values, shares)
    return Reference(
        f"a table of {len(values):,} shares", _with_modest_size(sample, len(sample.values))
    )


def _from_cumulative(values: Array, cumulative: Array) -> Reference:
    """Build a reference from cumulative counts, shares or percentages."""
    order = np.argsort(values)
    values, cumulative = values[order], cumulative[order]
    steps, total = np.diff(cumulative, prepend=0), cumulative[-1]
    if (steps < 0).any() or total <= 0:
        raise InputError("In a cumulative table, the share at or below a value never falls.")
    in_percent = LAST_PERCENTILE <= total <= 100
    is_counted = total > 1 and not in_percent and (cumulative == cumulative.round()).all()
    whole = 1.0 if total <= 1 else 100.0
    if is_counted:
        whole = total
    # A table of every value that occurs is exact. One that starts at nothing or stops short of
    # everyone marks points along a continuous distribution.
    consecutive = (np.diff(values) == 1).all()
    if np.isclose(total, whole, rtol=1e-3) and (cumulative[0] > 0 or consecutive):
        counted = (_from_counts if is_counted else _from_shares)(values, steps)
        return replace(counted, _description=f"a cumulative table of {len(values):,} values")
    return Reference.from_quantiles(cumulative / whole, values)


def _from_table(table: InputTable, settings: Settings) -> Reference:
    layout = reference_table.layout_of(table, settings)
    if layout.beside is None or layout.meaning is None or layout.meaning == "weight":
        reference = Reference.from_sample(layout.values, layout.beside)
    elif layout.meaning == "level":
        reference = Reference.from_quantiles(layout.beside, layout.values)
    else:
        readers = {"count": _from_counts, "share": _from_shares, "cumulative": _from_cumulative}
        reference = readers[layout.meaning](layout.values, layout.beside)
    column = f", column {normalised(layout.column)!r}" if layout.column else ""
    return replace(reference, _description=reference._description + column)


def read_reference(settings: Settings) -> ParsedReference | None:
    """Return the reference that the settings describe, or None if there is none."""
    source = settings.reference
    if isinstance(source, pd.Series):
        source = reference_table.from_series(source, settings)
    is_tabular = is_path(source) or (is_table(source) and not hasattr(source, "dims"))
    if settings.reference_by and not is_tabular:
        raise InputError("reference_by needs a reference that is a table with those columns.")
    if settings.reference_where is not None:
        if source is not None:
            raise InputError("Give a reference or reference_where, not both.")
        return ParsedReference(_from_condition(settings.reference_where))
    if source is None:
        return None
    if isinstance(source, Reference):
        return ParsedReference(source)
    if hasattr(source, "ppf") or hasattr(source, "icdf"):
        return ParsedReference(_from_distribution(source))
    if is_tabular:
        named = [settings.reference_column, settings.reference_weight, settings.score]
        names = [*filter(None, named), *settings.fair_columns, *reference_table.HOPED_FOR]
        reading = settings.reading(settings.reference_sheet, settings.reference_encoding)
        if settings.reference_by:  # a row called Total is one for everyone
            reading = reading.model_copy(update={"totals": reading.totals or "keep"})
        table = read_table(source, [*names, *settings.reference_by], reading, "reference")
        if settings.reference_by:
            by_strata = breakdown.read_breakdown(table, settings)
            form = f"{len(by_strata.people):,} people" if by_strata.people else "a table"
            description = f"{form}, broken down by {joined(sorted(settings.reference_by))}"
            return ParsedReference(Reference(description, _breakdown=by_strata), table.findings)
        return ParsedReference(_from_table(table, settings), table.findings)
    column = pd.DataFrame({"values": _floats(source, "values")})
    table = InputTable("The reference", column, ["values"], settings)
    return ParsedReference(Reference.from_sample(measurements(table, "values")), table.findings)


def columns_needed(parsed: ParsedReference | None) -> list[str]:
    """Return the columns of the data by which the reference may select its rows."""
    return [column for column, _, _ in parsed.reference._conditions] if parsed else []


@dataclass(frozen=True)
class Subpopulation:
    """The table's own rows that are the reference. Their column is compared `by_name` or number."""

    column: str
    comparison: str
    value: str
    by_name: bool

    @property
    def words(self) -> str:
        return f"the scores of the rows where {self.column} {self.comparison} {self.value}"

    def rows(self, data: InputTable) -> Array:
        """Return a mask of those rows in the table, or in a part of it."""
        if self.by_name:
            wanted = category(self.value)
            return data.codes(self.column, [wanted, TRUTH.get(wanted.lower(), wanted)]) >= 0
        compare = COMPARISONS.get(self.comparison, operator.eq)
        return np.asarray(compare(data.numbers(self.column), _floats(self.value, "cut-off")[0]))


def subpopulation(reference: Reference, data: InputTable) -> Subpopulation | None:
    """Return the reading of the reference's condition that suits the data, if it has one."""
    if not reference._conditions:
        return None
    readable = [reading for reading in reference._conditions if data.has(reading[0])]
    column, comparison, value = readable[-1] if readable else reference._conditions[0]
    by_name = comparison == "=" and (not data.is_numeric(column) or value.lower() in TRUTH)
    return Subpopulation(column, comparison, value, by_name)


def marked(case: Case, rows: Array) -> Case:
    """Return the case with a mask of the rows that are the reference."""
    return replace(case, dataset=case.dataset.assign({IN_REFERENCE: ("record", rows)}))


def resolve(reference: Reference, data: InputTable, case: Case, everyone: Case) -> tuple[Case, str]:
    """Return the case of the data's rows with its reference, and the reference's description.

    `everyone` has the people with a score. In a large table they are more than those rows, and any
    subpopulation is `marked` already.
    """
    if reference._breakdown is not None:
        by_strata, pooled = breakdown.pooled(reference._breakdown, everyone)
        return replace(case, reference=pooled, breakdown=by_strata), reference._description
    if (own := subpopulation(reference, data)) is None:
        if reference._sample is None:
            raise InputError(
                "Build a Reference with from_sample, from_quantiles or from_subpopulation."
            )
        return replace(case, reference=reference._sample), reference._description
    if IN_REFERENCE not in everyone.dataset:
        everyone = marked(everyone, own.rows(data)[np.isfinite(case.score) & (case.weight > 0)])
    census = everyone.census
    scores = census.ordered(lambda rows: np.where(rows.dataset[IN_REFERENCE], rows.score, np.nan))
    if len(scores) < 2:
        hint = suggestion(own.value, data.texts(own.column).unique()[:1000])
        hint = hint if own.by_name and not len(scores) else ""
        raise InputError(f"The reference is {own.words}, but there are {len(scores)}. {hint}")
    squares = census.total(lambda rows: rows.dataset[IN_REFERENCE].values * rows.weight**2)
    sample = replace(WeightedSample.of(*scores.spaced(SPACED)), size=scores.weight**2 / squares)
    return replace(case, reference=sample), own.words
