"""How the score itself varies with each attribute. It needs no labels, and is no verdict."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from fairaudit.contract import (
    Analysed,
    Array,
    Audited,
    Case,
    Chart,
    Metric,
    Options,
    Series,
    Table,
    Text,
)
from fairaudit.contract.ordered import TIE, Ordered
from fairaudit.contract.privacy import FEWEST_SHOWN, blurred, blurred_quantile, step_for
from fairaudit.contract.wording import count, number, percent
from fairaudit_plugins.analyses.common.tenths import TENTHS, Tenths

LEVELS = (0.1, 0.25, 0.5, 0.75, 0.9)
MOST_SCORES = 20_000  # evenly spaced quantiles, which describe a score to about three digits
PERMUTATIONS = 999  # so that the smallest p-value is 0.001
MOST_SHUFFLED = 500_000_000  # people, since numpy's hypergeometric draws take under a billion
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
    rows, columns = (tables.sum(axis, dtype=float, keepdims=True) for axis in (-1, -2))
    expected = rows * columns / rows.sum(axis=-2, keepdims=True)
    residuals = (tables - expected) / np.sqrt(np.maximum(rows * columns, 1))
    return np.asarray(np.linalg.svd(residuals, compute_uv=False)[..., 0])


@dataclass(frozen=True)
class Histogram:
    """The `people` and the `weight` at each of the `scores`, of shape (tenth, score).

    One more line, the last, has those who lack the attribute. Absurd scores are left out.
    """

    scores: Array
    people: Array
    weight: Array

    def ordered(self, tenth: int | slice = slice(None)) -> Ordered:
        """Return the scores of one tenth, or of everyone."""
        people, weight = (np.atleast_2d(v[tenth]).sum(axis=0) for v in (self.people, self.weight))
        return Ordered.of(*(column[people > 0] for column in (self.scores, people, weight)))

    def table(self) -> Array:
        """Return the weight by tenth of the attribute and tenth of the score."""
        edges, _ = self.ordered().ranges(TENTHS)
        return np.add.reduceat(self.weight[:-1], [0, *self.scores.searchsorted(edges)], axis=1)

    def distance(self) -> float:
        """Return the tenths' mean Wasserstein-1 distance from everyone's scores."""
        below = self.weight.cumsum(axis=1)
        everyone, masses = below.sum(axis=0) / self.weight.sum(), below[:-1, -1:]
        apart = np.abs(below[:-1] - masses * everyone).sum(axis=0)
        return float(apart[:-1] @ np.diff(self.scores) / masses.sum())


def _histograms(case: Case, tenths: Sequence[Tenths]) -> tuple[list[Histogram], float]:
    """Return each attribute's histogram, and the effective number of people per unit of weight.

    Of more people than `MOST_SCORES`, each has the nearest of so many evenly spaced quantiles.
    """
    census, (low, high) = case.census, case.census.fences
    scores = np.unique(census.scores.spaced(MOST_SCORES)[0])
    scores = scores[(scores > low) & (scores < high)]
    between = scores[:-1] + np.diff(scores) / 2

    def of_rows(rows: Case) -> Array:
        tame = census.tame(rows)
        place = np.searchsorted(between, rows.score[tame])
        columns = [None if rows.count is None else rows.count[tame]]
        if rows.weighted:
            columns += [rows.counted(rows.weight**power)[tame] for power in (1, 2)]
        sums = np.zeros((len(tenths), len(columns), (TENTHS + 1) * len(scores)))
        for index, ranges in enumerate(tenths):
            key = ranges.axis.cells(rows)[tame].astype(int) * len(scores) + place
            sums[index] = [np.bincount(key, column, sums.shape[-1]) for column in columns]
        return sums

    # Without weights, the people are also the weight and its squares.
    sums = census.summed(of_rows).reshape(len(tenths), -1, TENTHS + 1, len(scores))
    people, weight, squares = np.broadcast_to(sums.swapaxes(0, 1), (3, *sums[:, 0].shape))
    histograms = [
        Histogram(scores, people[index, : len(ranges) + 1], weight[index, : len(ranges) + 1])
        for index, ranges in enumerate(tenths)
    ]
    return histograms, weight[0].sum() / squares[0].sum()


def shuffled_tables(counts: Array, rng: np.random.Generator) -> Array:
    """Return random tables with the margins of `counts`, of shape (permutation, row, column)."""
    tables = np.zeros((*counts.shape, PERMUTATIONS), dtype=int)
    unplaced = np.repeat(counts.sum(axis=0)[:, None], PERMUTATIONS, axis=1)
    for row, size in enumerate(counts.sum(axis=1)[:-1]):
        wanted, later = np.full(PERMUTATIONS, size), unplaced.sum(axis=0)
        for column, available in enumerate(unplaced[:-1]):
            later -= available
            tables[row, column] = rng.hypergeometric(available, later, wanted)
            wanted -= tables[row, column]
        tables[row, -1] = wanted
        unplaced -= tables[row]
    tables[-1] = unplaced
    return np.moveaxis(tables, -1, 0)


def _correlation(table: Array, rng: np.random.Generator) -> tuple[float, float]:
    """Return the maximal correlation of effective counts, and its permutation p-value.

    By chance alone it falls as the root of the people, so fewer may be shuffled in their place.
    """
    counts = np.rint(table).astype(int)
    observed = float(maximal_correlation(counts))
    fewer = np.ceil(counts * min(MOST_SHUFFLED / counts.sum(), 1)).astype(int)
    by_chance = maximal_correlation(shuffled_tables(fewer, rng))
    reached = np.sum(by_chance * np.sqrt(fewer.sum() / counts.sum()) >= observed - 1e-12)
    return observed, float((1 + reached) / (1 + PERMUTATIONS))


def _quantiles(ordered: Ordered) -> list[float]:
    """Return the score's quantiles at `LEVELS`, rounded, since each may be one person's score."""
    exact = ordered.at_weight(np.multiply(LEVELS, ordered.weight * (1 - TIE)))
    step = step_for(4 * np.ptp(exact) / np.sqrt(min(len(ordered), MOST_SCORES)))
    return [float(blurred(blurred_quantile(ordered, value), step)) for value in exact]


def _chart(index: int, audited: Audited, tenths: Tenths, histogram: Histogram) -> Chart:
    name, by_tenth = tenths.axis.column, list(map(histogram.ordered, range(len(tenths))))
    quantiles = list(map(_quantiles, by_tenth))
    rows = [
        [place, count(len(ordered)), *map(number, values)]
        for place, ordered, values in zip(tenths.names, by_tenth, quantiles, strict=True)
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
        tenths = [Tenths.of(case, name) for name in case.attribute_names]
        histograms, effective_people = _histograms(case, tenths)
        measures, charts, rows, metrics = {}, [], [], []
        for index, (ranges, histogram) in enumerate(zip(tenths, histograms, strict=True)):
            name, distance = ranges.axis.column, histogram.distance()
            correlation, p_value = _correlation(effective_people * histogram.table(), rng)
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
            if histogram.people[:-1].sum(axis=1).min() >= FEWEST_SHOWN:
                charts.append(_chart(index, audited, ranges, histogram))
        strongest = max(measures, key=lambda name: measures[name]["maximal_correlation"])
        method = METHOD
        if len(case.census) > MOST_SCORES:
            method += (
                " Everyone is counted, with their score taken as the nearest of "
                f"{count(MOST_SCORES)} evenly spaced quantiles."
            )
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
