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
from fairaudit.contract.splits import ABSENT, Split
from fairaudit.stats.estimate import Estimate, auc
from fairaudit_plugins.analyses.accuracy.terms import (
    failing_rows,
    levels_of,
    set_against,
)


def areas_of(split: Split, score: Array, shortfall: float) -> Iterator[Metric]:
    case, values = split.case, np.full(len(score), np.nan)
    enough = np.minimum(*(split.sums(case.fair == side) for side in (0, 1))) >= FEWEST_EVENTS

    def ranked(rows: Array, weight: Array) -> tuple[float, Array]:
        stratum = None if case.stratum is None else case.stratum[rows]
        return auc(score[rows], case.fair[rows], weight, stratum)

    areas = split.measure(ranked, case.labelled)
    if split.kind.estimated:  # whose categories share their rows, so that the errors add up
        other = np.argsort(-split.rows)[:2]
        others = [
            areas[other[int(at == other[0])]] if len(other) > 1 else ABSENT
            for at in range(len(split))
        ]
        apart = [
            Estimate(
                a.value - b.value,
                a.error + b.error,
                second_distance=a.second_distance - b.second_distance,
                second_error=a.second_error + b.second_error,
            )
            for a, b in zip(areas, others, strict=True)
        ]
    else:  # each row gets a value whose mean over its window is that window's AUC
        for rows, weight in (
            pair for pair, ok in zip(split.members(case.labelled), enough, strict=True) if ok
        ):
            whole, influence = ranked(rows, weight)
            values[rows] = whole + influence * weight.sum() / weight
        apart = [
            replace(found, unseen=0)
            for found in split.pooled().estimate(values, against=set_against(split))
        ]
    for at, area in enumerate(areas):
        others_area = area.value - apart[at].value
        found = replace(apart[at], value=area.value) if enough[at] else ABSENT
        yield split.metric(
            at,
            "auc",
            found,
            least=others_area - shortfall,
            neutral=others_area,
        )


def explained(case: Case, splits: list[Split], rows: list[Metric], score: Array) -> list[Doubt]:
    """Even a perfect score has a lower AUC among people whose risks are more alike."""
    failing = failing_rows(rows)
    if not failing:
        return []
    level = levels_of(np.where(case.labelled, score, np.nan))
    events, labels = (np.bincount(level, np.nan_to_num(v)) for v in (case.fair, case.labelled))
    risk, unexplained = (events / labels.clip(1))[level], set()
    for split in (split for split in splits if split.along in {row.along for row in failing}):
        # Each row stands twice, as an event and as none, by the risk at its level of the score.
        expected = np.array(
            [
                auc(
                    np.tile(score[at], 2),
                    np.arange(2 * len(at)) < len(at),
                    np.append(risk[at], 1 - risk[at]) * np.tile(weight, 2),
                    None if case.stratum is None else np.tile(case.stratum[at], 2),
                )[0]
                for at, weight in split.members(case.labelled)
            ]
        )
        for row in (r for r in failing if r.along == split.along and r.where in split.names):
            others = np.isfinite(expected) & (np.array(split.names) != row.where)
            excuse = (
                np.average(expected[others], weights=split.rows[others])
                - expected[split.names.index(row.where)]
            )
            unexplained |= {row.along} if row.interval[1] + excuse < row.limits[0] else set()
    return [
        Doubt(
            "accuracy-explained",
            f"the AUC along {along} is lower only where scores vary less, as true risks may",
            bars=("pass", "fail"),
            along=along,
        )
        for along in sorted({row.along for row in failing} - unexplained)
    ]
