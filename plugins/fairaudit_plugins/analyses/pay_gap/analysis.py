"""The figures of a pay report, as Directive (EU) 2023/970 and the UK's SI 2017/172 ask."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import product

import numpy as np

from fairaudit.contract import Analysed, Array, Audited, Categorical, Clause, InputError, Metric
from fairaudit.contract.analysis import RANGES
from fairaudit.contract.kinds import CROSSED
from fairaudit.contract.metric import by_value
from fairaudit.contract.privacy import FEWEST_PEOPLE
from fairaudit.contract.roles import UNKNOWN_NAME, is_answer
from fairaudit.contract.splits import Split
from fairaudit.contract.splitting import category_splits, range_splits
from fairaudit.stats.basics import Status, weighted_median
from fairaudit_plugins.analyses import PayGapOptions
from fairaudit_plugins.analyses.common import pages
from fairaudit_plugins.analyses.pay_gap import report
from fairaudit_plugins.analyses.pay_gap.comparator import (
    comparator_of,
    is_named_sex,
    men_among,
    with_men_as_comparator,
)
from fairaudit_plugins.analyses.pay_gap.pay import Pay
from fairaudit_plugins.analyses.pay_gap.report import QUARTILES

DECIMALS = 3  # of a gap and of a share: a tenth of a percent
CLAUSES = [
    Clause("The seven figures of a pay report", "Directive (EU) 2023/970, Art. 9(1)"),
    Clause("The mean gap in each category of workers", "Directive (EU) 2023/970, Art. 10"),
    Clause("Gaps, bonuses and quartile bands", "UK SI 2017/172"),
]


def quartile_shares(split: Split, pay: Array) -> Array:
    """Shape (band, category). People who tie across an edge are split in their own proportions."""
    weight = split.case.weight * split.spread(np.ones(len(split)), 0) * np.isfinite(pay)
    rank = np.unique(np.nan_to_num(pay), return_inverse=True)[1]
    mass = np.bincount(rank, weight)
    edges, past = np.linspace(0, mass.sum(), len(QUARTILES) + 1)[:, None], mass.cumsum()
    inside = (np.minimum(past, edges[1:]) - np.maximum(past - mass, edges[:-1])).clip(0)
    totals = np.array([split.sums((band / mass.clip(1e-300))[rank] * weight) for band in inside])
    return np.asarray(totals / totals.sum(axis=1, keepdims=True))


def _is_answered(intersection: str) -> bool:
    return all(map(is_answer, intersection.split(" × ")))


def _gap(pay: Array, weight: Array, sides: list[Array], median: bool) -> float:
    """(The comparator's pay − the category's) / the comparator's."""
    if not min(map(len, sides)):
        return np.nan
    ours, theirs = (
        weighted_median(pay[rows], weight[rows])
        if median
        else np.average(pay[rows], weights=weight[rows])
        for rows in sides
    )
    return float(1 - ours / theirs) if theirs > 0 else np.nan


def _shares(split: Split, pay: Pay) -> Iterator[Metric]:
    """Who receives variable pay, and who is in each quartile."""
    split = split.only(np.flatnonzero(split.rows >= FEWEST_PEOPLE)).pooled()
    weight = split.case.weight
    if pay.receives_variable is not None:
        for at, share in enumerate(split.plain_means(weight * pay.receives_variable, weight)):
            yield split.metric(at, "variable_share", share, decimals=DECIMALS)
    for prefix in dict.fromkeys(["", pay.tested]):
        by_band = quartile_shares(split, pay.amounts[prefix])
        for band, shares in zip(QUARTILES, by_band, strict=True):
            for at, name in enumerate(split.names):
                where = f"{name} × {band}"
                yield split.metric(
                    at, f"{prefix}quartile_share", shares[at], where=where, decimals=DECIMALS
                )
    if unknown := split.outside:
        yield Metric("rows", unknown, along=split.along, where=UNKNOWN_NAME, rows=unknown)


@dataclass
class PayGap:
    options: PayGapOptions

    def _statutory(self, split: Split, pay: Pay) -> Iterator[Metric]:
        """Among all workers, and in each category of workers that has people on both sides."""
        case, top, limit = split.case, comparator_of(split, pay.amounts[""]), self.options.limit
        window = split.spread(np.arange(len(split)), -1).astype(int)
        strata = zip(case.strata.names, case.strata.members(), strict=True) if case.strata else ()
        for stratum, rows in [("", np.arange(len(case))), *strata]:
            members = [rows[at] for at in Categorical(window[rows], tuple(split.names)).members()]
            for at in np.flatnonzero(list(map(len, members))):
                people, compared = len(members[at]), len(members[top])
                where = " × ".join(filter(None, [split.names[at], stratum]))
                counted = split.metric(
                    at, "rows", people, where=where, rows=people, listed=people >= FEWEST_PEOPLE
                )
                yield counted
                if at == top or not compared:
                    continue
                for (prefix, amount), average in product(pay.amounts.items(), ("mean", "median")):
                    sides = [
                        side[np.isfinite(amount[side])] for side in (members[at], members[top])
                    ]
                    row = replace(
                        counted,
                        metric=f"{prefix}{average}_gap",
                        value=_gap(amount, case.weight, sides, average == "median"),
                        against=split.names[top],
                        decimals=DECIMALS,
                        support=min(map(len, sides)),
                        listed=min(people, compared) >= FEWEST_PEOPLE,
                    )
                    if (prefix, average) == (pay.tested, "mean") and (stratum or not case.strata):
                        row = replace(row, least=-limit, most=limit, rule=by_value)
                    yield row

    def _estimated(self, split: Split, pay: Array) -> Iterator[Metric]:
        """Ranges, intersections and chances are searched or estimated, so an interval decides."""
        top, limit = split.comparator, self.options.limit
        against = "" if top is None else split.names[top]
        ratios = split.estimate(pay, "ratio", "others" if top is None else "comparator")
        for at, ratio in enumerate(ratios):
            if at != top:
                gap = replace(ratio.scaled(-1), value=1 - ratio.value)
                yield split.metric(
                    at, "estimated_gap", gap, least=-limit, most=limit, against=against
                )

    def analyse(self, audited: Audited, rng: np.random.Generator) -> Analysed:
        pay, case = Pay.of(audited, self.options), with_men_as_comparator(audited.case)
        if odd := [n for group in case.groups.values() for n in group.names if " × " in n]:
            raise InputError(f"its tables join names with ×, so rename the category {odd[0]!r}.")
        tested, metrics = pay.amounts[pay.tested], list[Metric]()
        ranges = [s for s in range_splits(case, RANGES, len(case)) if s.along not in case.cuts]
        pairs = [split for split in category_splits(case) if split.kind is CROSSED]
        ranges += [
            split.only(np.flatnonzero(list(map(_is_answered, split.names)))) for split in pairs
        ]
        splits = [*category_splits(case, answered=True, pooled=False), *filter(len, ranges)]
        splits.sort(key=lambda s: (not men_among(s.names), not is_named_sex(case, s.along)))
        for split in splits:  # sex leads
            if split.kind.estimated or split in ranges:
                metrics += self._estimated(split, tested)
            elif split.kind.categorical and np.sum(split.rows >= FEWEST_PEOPLE) > 1:
                metrics += [*self._statutory(split, pay), *_shares(split, pay)]
        if not metrics:
            raise InputError("it needs a group with two categories of five people or more.")
        metrics.append(Metric("rows", len(case), rows=len(case)))
        if (idle := np.isnan(tested)).any():
            metrics.append(Metric("without_hours", idle.sum(), rows=len(case)))
        doubts = audited.lacking(idle, "hours-lacking", "without paid hours")
        claimed: Status | None = None if any(row.is_test for row in metrics) else "inconclusive"
        judged = audited.judge(metrics, doubts, claimed)
        limit = f"{100 * self.options.limit:g}%"
        words = report.PayReport(judged, pay, case.design.strata, limit, report.too_small(metrics))
        headline, blocks = words.headline(), list(words.blocks())
        return Analysed(
            title="Pay gaps",
            headline=headline,
            status=claimed,
            metrics=metrics,
            doubts=doubts,
            blocks=[*words.charts(), *blocks],
            page=[pages.result(judged, headline), words.about(audited), *blocks],
            details={"comparators": {row.along: row.against for row in metrics if row.against}},
            clauses=CLAUSES,
            limitations=[
                "The pay gaps are those of these workers, with no test of significance. Whether "
                "one is justified is not examined."
            ],
            limits=[
                (f"Mean gap in {words.tested} at which a category of workers fails", words.limit)
            ],
        )
