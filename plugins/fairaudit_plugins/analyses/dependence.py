"""How the score itself varies with each attribute. It needs no labels, and is no verdict."""

from dataclasses import dataclass

import numpy as np
from scipy.stats import random_table

from fairaudit.contract import (
    Analysed,
    Array,
    Audited,
    Case,
    Categorical,
    Chart,
    Metric,
    Options,
    Series,
    Table,
    Text,
)
from fairaudit.contract.privacy import blurred, blurred_quantile, step_for
from fairaudit.contract.robust import is_wild
from fairaudit.contract.wording import count, number, percent
from fairaudit_plugins.analyses.common.tenths import TENTHS, Tenths
from fairaudit_plugins.integral import QuantileIntegral

LEVELS = (0.1, 0.25, 0.5, 0.75, 0.9)
MOST_ROWS = 150_000  # which describe a score to about three digits
PERMUTATIONS = 999  # so that the smallest p-value is 0.001
METHOD = (
    "This describes the score, and is no test: a score may rightly depend on an attribute. The "
    "maximal correlation, between tenths of the attribute and of the score, runs from 0 "
    "(unrelated) to 1; its p-value is the share of 999 shuffles that reach it. The distance is "
    "how far, on average, a tenth's scores would have to move to be distributed as everyone's are."
)


def maximal_correlation(tables: Array) -> Array:
    """Return the Hirschfeld–Gebelein–Rényi correlation of contingency tables.

    That is the largest correlation of any function of the row with any function of the column, and
    the first singular value of the standardised residuals. `tables` is (..., row, column).
    """
    rows, columns = tables.sum(axis=-1, keepdims=True), tables.sum(axis=-2, keepdims=True)
    expected = rows * columns / rows.sum(axis=-2, keepdims=True)
    residuals = (tables - expected) / np.sqrt(np.maximum(rows * columns, 1))
    return np.asarray(np.linalg.svd(residuals, compute_uv=False)[..., 0])


def _correlation(
    case: Case, tenths: Tenths, scores: Categorical, rng: np.random.Generator
) -> tuple[float, float]:
    """Return the maximal correlation, and its permutation p-value at Kish's effective size."""
    weight, score_ranges = case.weight, len(scores.names)
    table = np.array(
        [np.bincount(scores.codes[rows], weight[rows], score_ranges) for rows in tenths.members]
    )
    counts = np.rint(table * weight.sum() / (weight**2).sum()).astype(int)
    observed = float(maximal_correlation(counts))
    shuffled = random_table.rvs(counts.sum(1), counts.sum(0), size=PERMUTATIONS, random_state=rng)
    reached = np.sum(maximal_correlation(shuffled) >= observed - 1e-12)
    return observed, float((1 + reached) / (1 + PERMUTATIONS))


def _distance(case: Case, rows: Array, everyone: QuantileIntegral) -> float:
    """Return the Wasserstein-1 distance of these rows' scores from everyone's.

    The case is sorted by score, so a row's position is its rank.
    """
    ends = np.append(0, np.cumsum(case.weight[rows]))
    return everyone.w1(case.score[rows], ends / ends[-1], rows, rows)[0]


def _quantiles(case: Case, rows: Array) -> list[float]:
    """Return the score's quantiles at `LEVELS`, rounded, since each may be one person's score."""
    ordered, cumulative = case.score[rows], np.cumsum(case.weight[rows])
    exact = ordered[np.searchsorted(cumulative, np.multiply(LEVELS, cumulative[-1]))]
    step = step_for(4 * np.ptp(exact) / np.sqrt(len(rows)))
    return [float(blurred(blurred_quantile(ordered, value), step)) for value in exact]


def _chart(index: int, name: str, audited: Audited, case: Case, tenths: Tenths) -> Chart:
    quantiles = [_quantiles(case, rows) for rows in tenths.members]
    rows = [
        [place, count(len(members)), *map(number, values)]
        for place, members, values in zip(tenths.names, tenths.members, quantiles, strict=True)
    ]
    lowest, _, median, _, highest = zip(*quantiles, strict=True)
    return Chart(
        name=f"dependence-{index}",
        caption=f"The score in each tenth of {name}.",
        x_label=name,
        y_label=audited.score_name,
        series=[Series("median, and the middle 80%", tenths.middles, median, lowest, highest)],
        table=Table([name, "Rows", *map(percent, LEVELS)], rows),
    )


@dataclass
class Dependence:
    """The `dependence` analysis. It describes, and has no status."""

    options: Options

    def analyse(self, audited: Audited, rng: np.random.Generator) -> Analysed:
        case = audited.case
        tame = np.flatnonzero(~is_wild(case.score))
        stride = len(tame) // MOST_ROWS + 1
        order = tame[np.argsort(case.score[tame], kind="stable")][::stride]
        case = case if np.array_equal(order, np.arange(len(case))) else case.take(order)
        scores = Categorical.ranges(case.score, TENTHS, case.weight if case.weighted else None)
        everyone = QuantileIntegral(case.score, case.weight)
        measures, charts, rows, metrics = {}, [], [], []
        for index, name in enumerate(case.attribute_names):
            tenths = Tenths.of(case, name)
            correlation, p_value = _correlation(case, tenths, scores, rng)
            distances = [_distance(case, members, everyone) for members in tenths.members]
            masses = [case.weight[members].sum() for members in tenths.members]
            distance = np.average(distances, weights=masses)
            measures[name] = {
                "maximal_correlation": correlation,
                "p_value": p_value,
                "conditional_w1": distance,
            }
            metrics += [
                Metric(metric, value, along=name) for metric, value in measures[name].items()
            ]
            p_text = "0.001 or less" if p_value <= 0.001 else f"{p_value:.3f}"
            rows.append([name, f"{correlation:.3f}", p_text, number(distance)])
            if tenths.can_be_shown:
                charts.append(_chart(index, name, audited, case, tenths))
        strongest = max(measures, key=lambda name: measures[name]["maximal_correlation"])
        method = METHOD
        if stride > 1:
            method += f" It rests on one row in {stride}, in the order of the score."
        return Analysed(
            title="How the score depends on the attributes",
            headline=f"The score's strongest tie to an attribute is to {strongest}: "
            f"{measures[strongest]['maximal_correlation']:.2f}, on a scale from 0 to 1.",
            metrics=metrics,
            blocks=[
                Text(method),
                Table(["Attribute", "Maximal correlation", "p-value", "Distance"], rows),
                *charts,
            ],
            details=measures,
        )
