"""Accuracy for outcomes of 0 and 1: how well the score ranks the people of each window."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from fairaudit.contract import (
    Array,
    Case,
    Doubt,
    Metric,
)
from fairaudit.contract.scale import FEWEST_EVENTS
from fairaudit.contract.splits import Split
from fairaudit.stats.estimate import ABSENT, Estimate, auc
from fairaudit_plugins.analyses.accuracy.terms import (
    failing_rows,
    levels_of,
    set_against,
)


def _differences_by_chances(split: Split, areas: list[Estimate]) -> list[Estimate]:
    """Return each category's AUC less that of the largest other category.

    Categories that are known as chances share their rows, so their errors are added.
    """
    by_size, differences = np.argsort(-split.rows), []
    for index, area in enumerate(areas):
        other = next((areas[window] for window in by_size if window != index), ABSENT)
        differences.append(
            Estimate(
                area.value - other.value,
                area.error + other.error,
                second_distance=area.second_distance - other.second_distance,
                second_error=area.second_error + other.second_error,
            )
        )
    return differences


def areas_of(split: Split, score: Array, shortfall: float) -> Iterator[Metric]:
    """Yield each window's AUC, whose limit is the other people's less the `shortfall`."""
    case = split.case
    enough = np.minimum(*(split.sums(case.fair == side) for side in (0, 1))) >= FEWEST_EVENTS

    def auc_of(rows: Array, weight: Array) -> tuple[float, Array]:
        stratum = None if case.stratum is None else case.stratum[rows]
        return auc(score[rows], case.fair[rows], weight, stratum)

    if split.kind.estimated:
        estimates = split.measure(auc_of, case.labelled)
        areas, differences = (
            [area.value for area in estimates],
            _differences_by_chances(split, estimates),
        )
    else:  # each row gets a pseudo-value, whose mean over its window is that window's AUC
        areas, pseudo_values = [], np.full(len(score), np.nan)
        for (rows, weight), has_enough in zip(split.members(case.labelled), enough, strict=True):
            area, influence = auc_of(rows, weight) if has_enough else (np.nan, np.nan)
            pseudo_values[rows] = area + influence * weight.sum() / weight
            areas.append(area)
        differences = [
            replace(difference, unseen=0)
            for difference in split.pooled().estimate(
                lambda _: pseudo_values, against=set_against(split)
            )
        ]
    for index, (area, difference) in enumerate(zip(areas, differences, strict=True)):
        others_area = area - difference.value
        estimate = replace(difference, value=area) if enough[index] else ABSENT
        yield split.metric(
            index, "auc", estimate, least=others_area - shortfall, neutral=others_area
        )


def _expected_areas(split: Split, score: Array, risk: Array) -> Array:
    """Return the AUC that each window would have if `risk` were each row's true chance.

    Each row stands twice, as an event and as none, weighted by the chance of either.
    """
    stratum, areas = split.case.stratum, []
    for rows, weight in split.members(split.case.labelled):
        is_event = np.arange(2 * len(rows)) < len(rows)
        weights = np.append(risk[rows], 1 - risk[rows]) * np.tile(weight, 2)
        strata = None if stratum is None else np.tile(stratum[rows], 2)
        areas.append(auc(np.tile(score[rows], 2), is_event, weights, strata)[0])
    return np.array(areas)


def explained(case: Case, splits: list[Split], rows: list[Metric], score: Array) -> list[Doubt]:
    """Return a doubt for each column whose fails could all come from the spread of true risks.

    Even a perfect score has a lower AUC among people whose risks are more alike. `case` has the
    labelled rows.
    """
    failing = failing_rows(rows)
    if not failing:
        return []
    level = levels_of(score)
    events, labels = np.bincount(level, case.fair), np.bincount(level)
    risk = (events / labels.clip(1))[level]
    columns, unexplained = {row.along for row in failing}, set()
    for split in (split for split in splits if split.along in columns):
        expected = _expected_areas(split, score, risk)
        for row in failing:
            if row.along != split.along or row.where not in split.names:
                continue
            others = np.isfinite(expected) & (np.array(split.names) != row.where)
            others_expected = np.average(expected[others], weights=split.rows[others])
            expected_shortfall = others_expected - expected[split.names.index(row.where)]
            if row.interval[1] + expected_shortfall < row.limits[0]:
                unexplained.add(row.along)
    return [
        Doubt(
            "accuracy-explained",
            f"the AUC along {along} is lower only where scores vary less, as true risks may",
            bars=("pass", "fail"),
            along=along,
        )
        for along in sorted(columns - unexplained)
    ]
