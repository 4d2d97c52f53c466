"""The figures of a pay report, as Directive (EU) 2023/970 and the UK's SI 2017/172 ask."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import product

import numpy as np

from fairaudit.contract import Analysed, Array, Audited, Categorical, Clause, InputError, Metric
from fairaudit.contract.analysis import RANGES
from fairaudit.contract.metric import by_value
from fairaudit.contract.privacy import FEWEST_PEOPLE
from fairaudit.contract.splits import Split
from fairaudit.contract.splitting import category_splits, range_splits
from fairaudit.stats.basics import Status, weighted_median
from fairaudit_plugins.analyses import PayGapOptions
from fairaudit_plugins.analyses import pay_gap_report as report
from fairaudit_plugins.analyses.comparators import require_an_answer
from fairaudit_plugins.analyses.pay_gap_report import QUARTILES

TESTED = ("mean_gap", "total_mean_gap")
MEN, WOMEN = r"(?i)m|males?|m[ae]n", r"(?i)[fw]|females?|wom[ae]n"
CLAUSES = [
    Clause("The seven figures of a pay report", "Directive (EU) 2023/970, Art. 9(1)"),
    Clause("The mean gap in each category of workers", "Directive (EU) 2023/970, Art. 10"),
    Clause("Gaps, bonuses and quartile bands", "UK SI 2017/172"),
]


def quartile_shares(split: Split) -> Array:
    """Shape (band, category). People who tie across an edge are split in their own proportions."""
    weight = split.case.weight * split.spread(np.ones(len(split)), 0)
    rank = np.unique(split.case.score, return_inverse=True)[1]
    mass = np.bincount(rank, weight)
    edges, past = np.linspace(0, mass.sum(), len(QUARTILES) + 1)[:, None], mass.cumsum()
    inside = (np.minimum(past, edges[1:]) - np.maximum(past - mass, edges[:-1])).clip(0)
    totals = np.array([split.sums((band / mass.clip(1e-300))[rank] * weight) for band in inside])
    return np.asarray(totals / totals.sum(axis=1, keepdims=True))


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


def _comparator(split: Split) -> int:
    """The named one; or men, as the law has it; or else the best-paid large category."""
    case = split.case
    if split.named_comparator is not None:
        return split.named_comparator
    merit = split.pooled().plain_means(case.weight * case.score, case.weight)
    large = split.rows >= max(0.02 * len(case), FEWEST_PEOPLE)
    merit = np.where(large, merit, merit - np.ptp(merit) - 1)
    if any(re.fullmatch(WOMEN, name) for name in split.names):
        merit = np.where([bool(re.fullmatch(MEN, name)) for name in split.names], np.inf, merit)
    require_an_answer(split, top := int(merit.argmax()))
    return top


@dataclass
class PayGap:
    options: PayGapOptions

    def _variable(self, audited: Audited) -> Array | None:
        if (name := self.options.variable) is None:
            return None
        if isinstance(values := audited.case.extras.get(name), Categorical | None):
            raise InputError(f"the data has no column of numbers {name!r} for the variable pay.")
        if (values < 0).any():
            raise InputError(f"the variable pay in {name!r} has negative amounts.")
        return np.asarray(np.nan_to_num(values))

    def _pays(self, basic: Array, variable: Array | None) -> dict[str, Array]:
        """By the name of a gap, the pay that it is in. A worker whose pay is NaN does not count."""
        pays = dict.fromkeys(["mean_gap", "median_gap"], basic)
        if variable is not None:
            counted = np.where(
                (variable > 0) | (not self.options.recipients_only), variable, np.nan
            )
            pays |= dict.fromkeys(["variable_mean_gap", "variable_median_gap"], counted)
            pays |= {"total_mean_gap": basic + variable} if self.options.on_top else {}
        return pays

    def _statutory(self, split: Split, pays: dict[str, Array]) -> Iterator[Metric]:
        """Among all workers, and in each category of workers that has people on both sides."""
        case, top, limit = split.case, _comparator(split), self.options.limit
        window = split.spread(np.arange(len(split)), -1).astype(int)
        strata = zip(case.strata.names, case.strata.members(), strict=True) if case.strata else ()
        for stratum, rows in [("", np.arange(len(case))), *strata]:
            members = [rows[at] for at in Categorical(window[rows], tuple(split.names)).members()]
            for at, (name, pay) in product(range(len(split)), pays.items()):
                if at == top or not (len(members[at]) and len(members[top])):
                    continue
                sides = [side[np.isfinite(pay[side])] for side in (members[at], members[top])]
                row = split.metric(
                    at,
                    name,
                    _gap(pay, case.weight, sides, "median" in name),
                    where=" × ".join(filter(None, [split.names[at], stratum])),
                    against=split.names[top],
                    rows=len(members[at]),
                    support=min(map(len, sides)),
                    listed=min(len(members[at]), len(members[top])) >= FEWEST_PEOPLE,
                )
                tested = name in TESTED and (stratum or case.strata is None)
                yield replace(row, least=-limit, most=limit, rule=by_value) if tested else row
            for at in range(len(split)):
                if len(members[at]):
                    where = " × ".join(filter(None, [split.names[at], stratum]))
                    shown = len(members[at]) >= FEWEST_PEOPLE
                    yield split.metric(
                        at,
                        "rows",
                        len(members[at]),
                        where=where,
                        rows=len(members[at]),
                        listed=shown,
                    )

    def _shares(self, split: Split, variable: Array | None) -> Iterator[Metric]:
        split, weight = (
            split.only(np.flatnonzero(split.rows >= FEWEST_PEOPLE)).pooled(),
            split.case.weight,
        )
        if variable is not None:
            for at, share in enumerate(split.plain_means(weight * (variable > 0), weight)):
                yield split.metric(at, "variable_share", share)
        for band, shares in zip(QUARTILES, quartile_shares(split), strict=True):
            for at, name in enumerate(split.names):
                yield split.metric(at, "quartile_share", shares[at], where=f"{name} × {band}")

    def _estimated(self, split: Split, pay: Array) -> Iterator[Metric]:
        """Ranges are searched and chances are estimated, so these fail only by their interval."""
        top, limit = split.comparator, self.options.limit
        for at, ratio in enumerate(
            split.estimate(pay, "ratio", "others" if top is None else "comparator")
        ):
            if at != top:
                gap, against = (
                    replace(ratio.scaled(-1), value=1 - ratio.value),
                    "" if top is None else split.names[top],
                )
                yield split.metric(
                    at, "estimated_gap", gap, least=-limit, most=limit, against=against
                )

    def analyse(self, audited: Audited, rng: np.random.Generator) -> Analysed:
        case, variable, metrics = audited.case, self._variable(audited), list[Metric]()
        if (case.score < 0).any():
            raise InputError("it needs pay that is not negative.")
        pays, named = self._pays(case.score, variable), []
        ranges = [s for s in range_splits(case, RANGES, len(case)) if s.along not in case.cuts]
        for split in (*category_splits(case, answered=True, pooled=False), *ranges):
            if split.kind.estimated or split.along in (s.along for s in ranges):
                metrics += self._estimated(split, pays.get("total_mean_gap", case.score))
            elif split.kind.categorical and np.sum(split.rows >= FEWEST_PEOPLE) > 1:
                metrics += [*self._statutory(split, pays), *self._shares(split, variable)]
                named.append(split)
        if not metrics:
            raise InputError("it needs a group with two categories of five people or more.")
        claimed: Status | None = None if any(row.is_test for row in metrics) else "inconclusive"
        judged = audited.judge(metrics, claimed=claimed)
        blocks = list(report.blocks(judged, named, self.options))
        return Analysed(
            title="Pay gaps",
            headline=report.headline(judged, case, self.options),
            status=claimed,
            metrics=metrics,
            blocks=[*report.charts(judged), *blocks],
            page=[report.about(audited), *blocks],
            details={"comparators": {row.along: row.against for row in metrics if row.against}},
            clauses=CLAUSES,
            limitations=[
                "The pay gaps are those of these workers, with no test of significance. Whether "
                "one is justified is not examined."
            ],
            limits=[
                (
                    "Mean pay gap at which a category of workers fails",
                    f"{100 * self.options.limit:g}%",
                )
            ],
        )
