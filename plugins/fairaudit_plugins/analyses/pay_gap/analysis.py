"""The figures of a pay report, as Directive (EU) 2023/970 and the UK's SI 2017/172 ask."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from fairaudit.contract import Analysed, Array, Audited, Case, Clause, InputError, Metric
from fairaudit.contract.analysis import RANGES
from fairaudit.contract.metric import by_value
from fairaudit.contract.pieces import RowFunction
from fairaudit.contract.privacy import FEWEST_PEOPLE
from fairaudit.contract.roles import UNKNOWN_NAME, is_answer
from fairaudit.contract.splits import Split
from fairaudit.contract.splitting import category_splits, range_splits
from fairaudit.stats.basics import Status
from fairaudit_plugins.analyses import PayGapOptions
from fairaudit_plugins.analyses.common import pages
from fairaudit_plugins.analyses.pay_gap import report
from fairaudit_plugins.analyses.pay_gap.comparator import (
    comparator_of,
    is_named_sex,
    men_among,
    with_men_as_comparator,
)
from fairaudit_plugins.analyses.pay_gap.figures import Averages, quartile_shares
from fairaudit_plugins.analyses.pay_gap.pay import Pay
from fairaudit_plugins.analyses.pay_gap.report import QUARTILES

DECIMALS = 3  # of a gap and of a share: a tenth of a percent
CLAUSES = [
    Clause("The seven figures of a pay report", "Directive (EU) 2023/970, Art. 9(1)"),
    Clause("The mean gap in each category of workers", "Directive (EU) 2023/970, Art. 10"),
    Clause("Gaps, bonuses and quartile bands", "UK SI 2017/172"),
]


def _is_answered(intersection: str) -> bool:
    return all(map(is_answer, intersection.split(" × ")))


def _gap(pay: float, comparator_pay: float) -> float:
    """Return (the comparator's pay − the category's) / the comparator's."""
    return float(1 - pay / comparator_pay) if comparator_pay > 0 else np.nan


def _shares(split: Split, pay: Pay) -> Iterator[Metric]:
    """Yield the share that receives variable pay, and the shares of each quartile."""
    split = split.only(np.flatnonzero(split.rows >= FEWEST_PEOPLE)).pooled()
    if receives := pay.receives_variable:
        receiving = split.sums(lambda rows: rows.weight * receives(rows))
        for index, share in enumerate(receiving / split.weights):
            yield split.metric(index, "variable_share", share, decimals=DECIMALS)
    for prefix in dict.fromkeys(["", pay.tested]):
        by_band = quartile_shares(split, pay.amounts[prefix])
        for band, shares in zip(QUARTILES, by_band, strict=True):
            for index, name in enumerate(split.names):
                where = f"{name} × {band}"
                yield split.metric(
                    index, f"{prefix}quartile_share", shares[index], where=where, decimals=DECIMALS
                )
    if unknown := split.outside:
        yield Metric("rows", unknown, along=split.along, where=UNKNOWN_NAME, rows=unknown)


@dataclass
class PayGap:
    """The `pay-gap` analysis."""

    options: PayGapOptions

    def _statutory(self, split: Split, pay: Pay) -> Iterator[Metric]:
        """Yield the law's gaps: among all workers, and in each stratum that has both sides."""
        overall = Averages.of(split.pooled(), pay)
        mean_pay = overall.averages["", "mean"][list(overall.entries[0].values())]
        comparator = comparator_of(split, mean_pay)
        yield from self._gaps(split, overall, [""], comparator, pay.tested)
        if strata := split.case.strata:
            yield from self._gaps(
                split, Averages.of(split, pay), strata.names, comparator, pay.tested
            )

    def _gaps(
        self, split: Split, figures: Averages, strata: Sequence[str], comparator: int, tested: str
    ) -> Iterator[Metric]:
        """Yield the headcounts and the gaps in these strata. The `tested` pay has a limit."""
        limit = self.options.limit
        for code, entries in figures.entries.items():
            stratum, other = strata[code], entries.get(comparator)
            for index, entry in entries.items():
                people = int(figures.workers[entry])
                where = " × ".join(filter(None, [split.names[index], stratum]))
                headcount = split.metric(
                    index, "rows", people, where=where, rows=people, listed=people >= FEWEST_PEOPLE
                )
                yield headcount
                if index == comparator or other is None:
                    continue
                for (prefix, average), amounts in figures.averages.items():
                    row = replace(
                        headcount,
                        metric=f"{prefix}{average}_gap",
                        value=_gap(amounts[entry], amounts[other]),
                        against=split.names[comparator],
                        decimals=DECIMALS,
                        support=int(min(figures.paid[prefix][entry], figures.paid[prefix][other])),
                        listed=min(people, int(figures.workers[other])) >= FEWEST_PEOPLE,
                    )
                    if (prefix, average) == (tested, "mean") and (stratum or not split.case.strata):
                        row = replace(row, least=-limit, most=limit, rule=by_value)
                    yield row

    def _estimated(self, split: Split, pay: RowFunction) -> Iterator[Metric]:
        """Yield the gaps of ranges, intersections and chances, which an interval decides."""
        comparator, limit = split.comparator, self.options.limit
        against = "" if comparator is None else split.names[comparator]
        ratios = split.estimate(pay, "ratio", "others" if comparator is None else "comparator")
        for index, ratio in enumerate(ratios):
            if index != comparator:
                gap = replace(ratio.scaled(-1), value=1 - ratio.value)
                yield split.metric(
                    index, "estimated_gap", gap, least=-limit, most=limit, against=against
                )

    def analyse(self, audited: Audited, rng: np.random.Generator) -> Analysed:
        pay, case = Pay.of(audited, self.options), with_men_as_comparator(audited.case)
        for name in (name for group in case.groups.values() for name in group.names):
            if " × " in name:
                raise InputError(f"its tables join names with ×, so rename the category {name!r}.")
        tested, workers, metrics = pay.amounts[pay.tested], len(case.census), list[Metric]()
        ranges = [
            split for split in range_splits(case, RANGES, workers) if split.along not in case.cuts
        ]
        ranges += [
            split.only(np.flatnonzero(list(map(_is_answered, split.names))))
            for split in category_splits(case)
            if not split.kind.categorical
        ]
        splits = [*category_splits(case, answered=True, pooled=False), *filter(len, ranges)]
        splits.sort(
            key=lambda split: (not men_among(split.names), not is_named_sex(case, split.along))
        )
        for split in splits:  # sex leads
            if split.kind.estimated or split in ranges:
                metrics += self._estimated(split, tested)
            elif split.kind.categorical and np.sum(split.rows >= FEWEST_PEOPLE) > 1:
                metrics += [*self._statutory(split, pay), *_shares(split, pay)]
        if not metrics:
            raise InputError("it needs a group with two categories of five people or more.")
        metrics.append(Metric("rows", workers, rows=workers))

        def lacks_hours(rows: Case) -> Array:
            return np.asarray(np.isnan(tested(rows)))

        if doubts := audited.lacking(lacks_hours, "hours-lacking", "without paid hours"):
            metrics.append(Metric("without_hours", case.census.total(lacks_hours), rows=workers))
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
            details={
                "comparators": {row.along: row.against for row in metrics if row.against},
                "in_percent": sorted({row.metric for row in metrics if row.is_test}),
            },
            clauses=CLAUSES,
            limitations=[
                "The pay gaps are those of these workers, with no test of significance. Whether "
                "one is justified is not examined."
            ],
            limits=[
                (f"Mean gap in {words.tested} at which a category of workers fails", words.limit)
            ],
        )
