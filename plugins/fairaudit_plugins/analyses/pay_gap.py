"""The figures of a pay report, as Directive (EU) 2023/970 and the UK's SI 2017/172 ask."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from fairaudit.contract import (
    Analysed,
    Array,
    Audited,
    Case,
    Categorical,
    Clause,
    InputError,
    Metric,
    worst_status,
)
from fairaudit.contract.privacy import FEWEST_PEOPLE
from fairaudit.stats import weighted_median
from fairaudit_plugins.analyses import PayGapOptions
from fairaudit_plugins.analyses import pay_gap_report as report
from fairaudit_plugins.analyses.parts import comparator_of
from fairaudit_plugins.analyses.pay_gap_report import QUARTILES, Figures, Gap

MEN, WOMEN = r"(?i)m|males?|m[ae]n", r"(?i)[fw]|females?|wom[ae]n"
CLAUSES = [
    Clause("The seven figures of a pay report", "Directive (EU) 2023/970, Art. 9(1)"),
    Clause("The mean gap in each category of workers", "Directive (EU) 2023/970, Art. 10"),
    Clause("Gaps, bonuses and quartile bands", "UK SI 2017/172"),
]


def quartile_shares(pay: Array, weight: Array, group: Categorical) -> Array:
    """Shape (band, category). People who tie across an edge are split in their own proportions."""
    known, bands = group.codes >= 0, len(QUARTILES)
    rank = np.unique(pay[known], return_inverse=True)[1]
    mass = np.bincount(rank, weight[known])
    edges, past = np.linspace(0, mass.sum(), bands + 1)[:, None], mass.cumsum()
    inside = (np.minimum(past, edges[1:]) - np.maximum(past - mass, edges[:-1])).clip(0) / mass
    totals = np.array(
        [
            np.bincount(group.codes[known], own[rank] * weight[known], len(group.names))
            for own in inside
        ]
    )
    return np.asarray(totals / totals.sum(axis=1, keepdims=True))


def _gap(pay: Array, weight: Array, own: Array, other: Array, median: bool = False) -> float:
    """(The comparator's pay − the category's) / the comparator's. NaN pay does not count."""
    sides = [rows[np.isfinite(pay[rows])] for rows in (own, other)]
    if not min(map(len, sides)):
        return np.nan
    ours, theirs = (
        weighted_median(pay[rows], weight[rows])
        if median
        else np.average(pay[rows], weights=weight[rows])
        for rows in sides
    )
    return float(1 - ours / theirs) if theirs > 0 else np.nan


def _comparator(case: Case, along: str, group: Categorical) -> int:
    """The named one; or men, as the law has it; or else the best-paid large category."""
    merit = np.array(
        [np.average(case.score[rows], weights=case.weight[rows]) for rows in group.members()]
    )
    merit = np.where(group.counts >= 0.02 * len(case), merit, merit - np.ptp(merit) - 1)
    if any(re.fullmatch(WOMEN, name) for name in group.names):
        merit = np.where([bool(re.fullmatch(MEN, name)) for name in group.names], np.inf, merit)
    return comparator_of(case, along, group.names, merit)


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

    def _numbers(
        self, case: Case, variable: Array | None, own: Array, other: Array
    ) -> dict[str, float]:
        pays = {"": case.score}
        if variable is not None:
            pays["variable_"] = np.where(
                (variable > 0) | (not self.options.recipients_only), variable, np.nan
            )
        found = {}
        for prefix, pay in pays.items():
            shown = (
                min(np.isfinite(pay[rows]).sum() for rows in (own, other)) >= FEWEST_PEOPLE
                or not prefix
            )
            for name in ("mean", "median"):
                found[f"{prefix}{name}_gap"] = (
                    _gap(pay, case.weight, own, other, name == "median") if shown else np.nan
                )
        if variable is not None and self.options.on_top:
            found["total_mean_gap"] = _gap(case.score + variable, case.weight, own, other)
        return found

    def _gaps(
        self, case: Case, variable: Array | None, group: Categorical, top: int
    ) -> Iterator[Gap]:
        strata = case.strata
        places = [
            ("", np.arange(len(case))),
            *(zip(strata.names, strata.members(), strict=True) if strata else ()),
        ]
        for stratum, rows in places:
            members = [rows[own] for own in Categorical(group.codes[rows], group.names).members()]
            for at, name in enumerate(group.names):
                if at != top and len(rows):
                    numbers = self._numbers(case, variable, members[at], members[top])
                    tested = np.abs(
                        [numbers.get(key, np.nan) for key in ("mean_gap", "total_mean_gap")]
                    )
                    beyond = bool((tested >= self.options.limit - 1e-12).any())
                    counts = len(members[at]), len(members[top])
                    yield Gap(
                        name, stratum, counts, numbers, beyond, tested=bool(stratum or not strata)
                    )

    def analyse(self, audited: Audited, rng: np.random.Generator) -> Analysed:
        case, variable, every = audited.case, self._variable(audited), []
        for along, whole in case.groups.items():
            answered = whole.answered()
            sizeable = [
                n
                for n, size in zip(answered.names, answered.counts, strict=True)
                if size >= FEWEST_PEOPLE
            ]
            if len(sizeable) < 2:
                continue
            group = answered.recoded(tuple(sizeable))
            top, receiving = _comparator(case, along, group), None
            if variable is not None:
                receiving = np.array(
                    [np.average(variable[r] > 0, weights=case.weight[r]) for r in group.members()]
                )
            gaps = list(self._gaps(case, variable, group, top))
            bands = quartile_shares(case.score, case.weight, group)
            every.append(
                Figures(
                    along, group.names, top, gaps, bands, receiving, int(np.sum(group.codes < 0))
                )
            )
        if not every or (case.score < 0).any():
            raise InputError(
                "it needs pay that is not negative, and a group with two categories of five "
                "people or more."
            )
        statuses = [gap.status for figures in every for gap in figures.gaps]
        blocks = list(report.blocks(every, self.options))
        return Analysed(
            title="Pay gaps",
            headline=report.headline(every, self.options),
            status=worst_status(statuses) or "inconclusive",
            metrics=[metric for figures in every for metric in _metrics(figures)],
            blocks=[*report.charts(every, self.options), *blocks],
            page=[report.about(audited), *blocks],
            details={"comparators": {one.along: one.names[one.top] for one in every}},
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


def _metrics(figures: Figures) -> Iterator[Metric]:
    along = figures.along
    for gap in (gap for gap in figures.gaps if gap.shown):
        where = " × ".join(filter(None, [gap.category, gap.stratum]))
        for name, value in gap.numbers.items():
            yield Metric(
                name,
                value,
                along=along,
                where=where,
                status=gap.status if name == "mean_gap" else None,
            )
    for at, name in enumerate(figures.names):
        if figures.receiving is not None:
            yield Metric("variable_share", figures.receiving[at], along=along, where=name)
        for band, shares in zip(QUARTILES, figures.bands, strict=True):
            yield Metric("quartile_share", shares[at], along=along, where=f"{name} × {band}")
