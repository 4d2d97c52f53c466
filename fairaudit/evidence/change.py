"""What changed between two periods: the population, the scores, the bias or the reference.

Scores and bias are compared like with like: each row is weighted by its chance of belonging to
the other period (overlap weights), so a shift in who is scored is not mistaken for either.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.special import chdtrc, expit

from fairaudit.contract import Array, Case, WeightedSample
from fairaudit.evidence import bands, heldout
from fairaudit.evidence.bias import Bias
from fairaudit.evidence.distributions import difference
from fairaudit.evidence.population import Population

# The chances of a false alarm, which sum to 5% over the four kinds of change.
BIAS_ALPHA = 0.035
OTHER_ALPHA = 0.005
COMPARED_ROWS = 100_000


@dataclass(frozen=True)
class Snapshot:
    population: Population
    labelled: Case


class _Overlap:
    """A logistic regression of the period on each attribute's rank, and on the groups."""

    def __init__(self, earlier: Case, later: Case, groups: dict[str, list[str]]) -> None:
        self.groups = groups
        pooled = np.vstack([earlier.attributes, later.attributes])
        self.knots = [np.unique(np.quantile(c, np.linspace(0, 1, 11))) for c in pooled.T]
        self.slopes = np.zeros(0)

    def design(self, case: Case) -> Array:
        blocks, ranks = [], []
        for values, knots in zip(case.attributes.T, self.knots, strict=True):
            position = np.interp(values, knots, np.arange(len(knots)))
            blocks.append(np.maximum(1 - np.abs(position[:, None] - np.arange(len(knots))), 0))
            ranks.append(2 * position / len(knots) - 1)
        blocks += [(a * b)[:, None] for i, a in enumerate(ranks) for b in ranks[:i]]
        for group, shared in self.groups.items():
            codes = case.groups[group].recoded(tuple(shared)).codes
            blocks.append(codes[:, None] == np.arange(len(shared)))
        return np.hstack(blocks)

    def fit(self, earlier: Array, later: Array) -> None:
        design = np.vstack([earlier, later])
        is_later = np.arange(len(design)) >= len(earlier)
        self.slopes = np.zeros(design.shape[1])
        for _ in range(12):  # Newton's method, with a slight ridge
            chance = expit(design @ self.slopes)
            curvature = (design.T * chance * (1 - chance)) @ design + 0.1 * np.eye(design.shape[1])
            gradient = design.T @ (is_later - chance) - 0.1 * self.slopes
            self.slopes = self.slopes + np.linalg.solve(curvature, gradient)

    def weights(self, design: Array, is_later: bool) -> Array:
        odds = design @ self.slopes
        return np.asarray(np.maximum(expit(-odds if is_later else odds), 1e-9))


def _thinned(population: Population, rng: np.random.Generator) -> Case:
    case = population.case.take(population.tame)
    if len(case) <= COMPARED_ROWS:
        return case
    return case.take(rng.choice(len(case), COMPARED_ROWS, replace=False))


def _category_counts(population: Population, group: str, names: list[str]) -> Array:
    codes = population.case.groups[group].recoded(tuple(names)).codes
    return np.bincount(codes + 1, minlength=len(names) + 1)


def _group_shift(earlier: Population, later: Population, group: str) -> dict[str, float]:
    """Pearson's test on the categories' shares, and the largest change of a share."""
    names = sorted({*earlier.case.groups[group].names, *later.case.groups[group].names})
    table = np.array([_category_counts(side, group, names) for side in (earlier, later)])
    table = table[:, table.sum(axis=0) > 0]
    expected = np.outer(table.sum(axis=1), table.sum(axis=0)) / table.sum()
    statistic = np.sum((table - expected) ** 2 / expected)
    shares = table / table.sum(axis=1, keepdims=True)
    p_value = chdtrc(max(table.shape[1] - 1, 1), statistic)
    return {"largest_share_change": np.abs(shares[1] - shares[0]).max(), "p_value": p_value}


def _shift(earlier: WeightedSample, later: WeightedSample, alpha: float) -> dict[str, Any]:
    found = difference(earlier, later)
    return {"changed": found["p_value"] < alpha, "mean_change": later.mean - earlier.mean, **found}


def _population_change(
    sides: list[Population], samples: list[Case], alpha: float
) -> dict[str, Any]:
    alpha /= len(sides[1].columns) + len(sides[1].case.groups)
    columns = {}
    for axis, name in enumerate(sides[1].columns):
        before, after = (WeightedSample.of(sample.attributes[:, axis]) for sample in samples)
        columns[name] = _shift(before, after, alpha)
    for group in sides[1].case.groups:
        found = _group_shift(sides[0], sides[1], group)
        columns[group] = {"changed": found["p_value"] < alpha, **found}
    return {"changed": any(column["changed"] for column in columns.values()), "columns": columns}


def _bias_change(
    sides: list[Snapshot], overlap: _Overlap, alpha: float, rng: np.random.Generator
) -> dict[str, Any]:
    if not all(len(side.labelled) for side in sides):
        return {"changed": None}
    population, estimates = sides[1].population, []
    for is_later, side in enumerate(sides):
        labelled = side.labelled
        weight = overlap.weights(overlap.design(labelled), bool(is_later))
        labelled = labelled.with_weight(weight * labelled.weight)
        gap = labelled.scale.gap(labelled.score, labelled.fair)
        estimates.append(bands.estimate(labelled, gap, population.families, rng))
    change = Bias.banded(population, estimates[1].minus(estimates[0]), rng, alpha)
    if np.isnan(change.lower[:-1]).all():
        return {"changed": None}
    return {
        "changed": change.excludes_zero[:-1].any(),
        "offset": {"changed": change.excludes_zero[-1], **change.offset.model_dump()},
        "families": {
            family.title: {
                "changed": change.excludes_zero[span].any(),
                **change.judged(family, span, 0).model_dump(exclude={"verdict"}),
            }
            for family, span in population.spans()
        },
    }


def compare(earlier: Snapshot, later: Snapshot, comparisons: int, seed: int) -> dict[str, Any]:
    """`changed` is None where it cannot be tested. The `comparisons` made share the error rate."""
    rng, alpha = np.random.default_rng(seed), OTHER_ALPHA / comparisons
    populations = [earlier.population, later.population]
    samples = [_thinned(population, rng) for population in populations]
    shared = {
        group: [name for name in known.names if name in earlier.labelled.groups[group].names][:30]
        for group, known in later.labelled.groups.items()
    }
    overlap = _Overlap(samples[0], samples[1], shared)
    designs = [overlap.design(sample) for sample in samples]
    overlap.fit(*designs)
    scores = [
        WeightedSample.of(samples[side].score, overlap.weights(designs[side], bool(side)))
        for side in (0, 1)
    ]
    before, after = (population.case.reference for population in populations)
    reference: dict[str, Any] = {"changed": None if before is after else True}
    if before is not None and after is not None:
        reference = _shift(before, after, alpha)
    return {
        "population": _population_change(populations, samples, alpha),
        "scores": _shift(scores[0], scores[1], alpha),
        "bias": _bias_change([earlier, later], overlap, BIAS_ALPHA / comparisons, rng),
        "reference": reference,
    }


def still_works(now: Snapshot, corrected: Array, tolerance: float, seed: int) -> dict[str, Any]:
    """Judge an earlier correction by its scores on labels that it has never seen."""
    error = heldout.error_of(corrected, now.labelled).model_dump(exclude={"w1"})
    left = Bias.of(now.population, now.labelled, corrected, seed)
    verdict, change = left.verdict(tolerance), error["rmse_change"]
    drifted = left.verdict(tolerance, slice(-1, None)) == "fail"
    if verdict == "fail" or drifted or change["lower"] > 0:
        status = "stale"
    else:
        status = "works" if change["upper"] < 0 else "unclear"
    return {"status": status, "verdict": verdict, "offset": left.offset.model_dump(), **error}
