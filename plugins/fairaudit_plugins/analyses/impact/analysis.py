"""Selection and scoring rates with their impact ratios and significance.

The definitions are those of New York City's Local Law 144 (6 RCNY 5-300 to 5-303), and the least
ratio is the four-fifths guide's (29 CFR 1607.4(D)).
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from fairaudit.contract import Analysed, Array, Audited, Case, Clause, Finding, InputError, Metric
from fairaudit.contract.grades import Grades, grades_in
from fairaudit.contract.metric import StageName, by_interval, by_significance
from fairaudit.contract.privacy import FEWEST_PEOPLE
from fairaudit.contract.rates import Outcome, pairs_among
from fairaudit.contract.roles import UNKNOWN_NAME, is_answer
from fairaudit.contract.splits import Split
from fairaudit.contract.splitting import category_splits, range_splits, sliding_splits
from fairaudit.contract.wording import joined
from fairaudit.stats import ALPHA
from fairaudit.stats.counts import Ratios
from fairaudit_plugins.analyses import ImpactOptions
from fairaudit_plugins.analyses.common import pages
from fairaudit_plugins.analyses.common.comparators import require_an_answer
from fairaudit_plugins.analyses.common.decision_rule import ComparedRate, DecisionRule
from fairaudit_plugins.analyses.common.steps import at_step
from fairaudit_plugins.analyses.impact import page as impact_page
from fairaudit_plugins.analyses.impact import report

DECIMALS = 3  # of a rate and of a ratio
MOST_LISTED = 500  # categories of one split; only an intersection can have more
LEAST_COMPARATOR_SHARE = 0.18  # so that among sliding windows only quarters can serve
CLAUSES = [
    Clause("Rates and impact ratios", "New York City Local Law 144"),
    Clause("The four-fifths guide, with significance", "29 CFR 1607.4(D)"),
]


def _unanswered(case: Case) -> Iterator[Finding]:
    """Yield a note on the categories that were taken as no answer."""
    for column, group in case.census.groups.items():
        if names := [repr(name) for name in group.names if not is_answer(name)]:
            message = (
                f"For the impact ratios, {joined(names)} in {column!r} was taken as no answer. "
                "Those people are counted apart."
            )
            yield Finding("categories-unanswered", message, "note")


def _candidates(split: Split, eligible: Array) -> Array:
    """Return the windows that may be the comparator: the eligible ones, or else the largest."""
    return np.flatnonzero(eligible) if eligible.any() else np.argsort(-split.rows)[:1]


@dataclass(frozen=True)
class RateComparison:
    """A split whose windows' rates are set against the highest among the `candidates`.

    In its methods, `pairs` is the number of comparisons that the tests allow for.
    """

    split: Split
    candidates: Array  # the positions of the windows that may be the comparator
    excluded: Array  # the categories that the auditor left out of the ratios
    least: float  # the least acceptable ratio

    @property
    def decimals(self) -> int | None:
        """The decimal places of a page to publish. Overlapping ranges are left to the core."""
        return None if self.split.kind.overlaps else DECIMALS

    def among(self, split: Split) -> "RateComparison":
        """Return the comparison in a split that counts fewer people, and may lack some windows."""
        filled = np.flatnonzero(np.isin(self.split.names, split.names))
        eligible = np.isin(filled, self.candidates) & (split.rows >= FEWEST_PEOPLE)
        return RateComparison(
            split, _candidates(split, eligible), self.excluded[filled], self.least
        )

    def _tests(self, name: str, ratios: Ratios, pairs: int, stage: StageName) -> list[Metric]:
        """Return a row for each window's ratio, with its limit and its rule.

        Ranges that were searched for the lowest, and chances, fail only by their interval.
        """
        split = self.split
        rule = by_interval if split.kind.overlaps or split.kind.estimated else by_significance
        numbers = np.array([ratios.value, ratios.lower, ratios.upper])
        if np.sum(~self.excluded) < 2:  # a lone category has nobody to be compared with
            numbers = np.full_like(numbers, np.nan)
        significant = (ratios.p_value < ALPHA / max(pairs, 1)) & (ratios.value < 1)
        fields = {"least": self.least, "rule": rule, "against": split.names[ratios.comparator]}
        fields["decimals"] = self.decimals
        return [
            split.metric(
                index,
                name,
                numbers[:, index],
                stage=stage,
                significant=significant[index],
                **fields,
            )
            for index in np.flatnonzero(~self.excluded)
        ]

    def _against_largest(
        self, name: str, outcome: Outcome, pairs: int, comparator: int
    ) -> Iterator[Metric]:
        """Yield the ratios to the largest category, if that is not the comparator.

        A small comparator's rate is too uncertain to show what the largest category's does. The
        comparator is among those tested, since one that was named may itself be far behind.
        """
        split = self.split
        largest = int(split.rows.argmax())
        if largest != comparator and not split.kind.overlaps:
            ratios = outcome.ratios(np.array([largest]), pairs).ratios
            for row in self._tests(name, ratios, pairs, "before"):
                if row.where != split.names[largest] and (
                    row.where != split.names[comparator] or row.excess > 0
                ):
                    yield replace(row, required=False)

    def metrics(
        self, rate: ComparedRate, outcome: Outcome, pairs: int, significance: bool = True
    ) -> Iterator[Metric]:
        """Yield each window's rate and ratio, and the ratio by the other method if there is one."""
        split, kind, stage = self.split, rate.kind, rate.stage
        measured = outcome.ratios(self.candidates, pairs)
        ratios, comparator = measured.ratios, measured.ratios.comparator
        for index in range(len(split)):
            fields = {
                "stage": stage,
                "excused": bool(self.excluded[index]),
                "decimals": self.decimals,
            }
            yield split.metric(index, f"{kind}_rate", measured.rate[:, index], **fields)
        yield from self._tests(f"{kind}_ratio", ratios, pairs, stage)
        if measured.beside is not None:
            name = f"{'weighted' if split.kind.estimated else 'pooled'}_{kind}_ratio"
            yield from (
                replace(row, least=None) for row in self._tests(name, measured.beside, pairs, stage)
            )
        if stage == "before":
            require_an_answer(split, comparator)
            yield from self._against_largest(f"{kind}_ratio_to_largest", outcome, pairs, comparator)
            if significance:
                yield from self._significance(report.PREFIXES.get(kind, ""), ratios)

    def _significance(self, prefix: str, ratios: Ratios) -> Iterator[Metric]:
        """Yield the p-value, the difference in standard errors and the shortfall of each window."""
        split = self.split
        for index in np.flatnonzero(~self.excluded & (np.arange(len(split)) != ratios.comparator)):
            yield split.metric(index, f"{prefix}p_value", ratios.p_value[index])
            yield split.metric(
                index, f"{prefix}standard_deviations", ratios.deviations[index], decimals=2
            )
            yield split.metric(index, f"{prefix}shortfall", ratios.shortfall[index], decimals=1)

    def of_rate(
        self, rate: ComparedRate, grades: Grades, rule: DecisionRule, pairs: int
    ) -> Iterator[Metric]:
        """Yield all the rows of one rate."""
        outcome = grades.reaching(rate.way, rate.grade, rate.among)
        if rate.kind == "scoring" and rule.kind != "scoring":  # the page marks it, so it can fail
            rows = self.metrics(rate, outcome, 2 * pairs, significance=False)
            yield from (replace(row, required=False) for row in rows)
        elif len(outcome.split):
            comparison = self.among(outcome.split) if rate.among else self
            yield from comparison.metrics(rate, outcome, pairs)


def _with_the_rest(split: Split) -> Split:
    """Add everyone else to windows that pick out some people, so that they have a comparator."""
    if split.kind.analyses_adapt or split.kind.estimated or split.outside < FEWEST_PEOPLE:
        return split
    return split.with_window("everyone else", split.membership.sum(axis=1) == 0, required=True)


@dataclass
class Impact:
    """The `impact` analysis."""

    options: ImpactOptions

    def _comparison(self, split: Split, audited: Audited) -> RateComparison:
        """Decide which windows may be the comparator, and which the auditor may leave out."""
        share = split.weights / audited.case.census.weight
        named = split.named_comparator
        excusable = bool(audited.filing.get("exclusion_reason")) and not split.kind.overlaps
        excluded = (share < self.options.minor_share) & excusable & (np.arange(len(split)) != named)
        if split.kind.overlaps:
            eligible = share >= LEAST_COMPARATOR_SHARE
        else:  # a ratio to a category of under five people would give its rate away
            eligible = ~excluded & (split.rows >= FEWEST_PEOPLE)
        listed = split.listed & (split.rows >= np.sort(split.rows)[-MOST_LISTED:][0])
        return RateComparison(
            replace(split, listed=listed),
            _candidates(split, eligible) if named is None else np.array([named]),
            excluded,
            self.options.least_ratio,
        )

    def _splits(self, audited: Audited) -> list[Split]:
        case, slices = audited.case, self.options.slices
        if not (case.groups or case.attribute_names or case.chances):
            raise InputError("it needs a group or an attribute to compare by.")
        if unanswered := [name for name in case.comparators.values() if not is_answer(name)]:
            raise InputError(f"{unanswered[0]!r} is no answer, so it cannot be the comparator.")
        ranges = range_splits(case, [slices], 0, promised=False) if slices else sliding_splits(case)
        categories = category_splits(case, answered=True, pooled=not audited.named)
        splits = [*map(_with_the_rest, categories), *ranges]
        return [split for split in splits if split.required.any()]

    def _metrics(
        self,
        audited: Audited,
        rule: DecisionRule,
        splits: list[Split],
        outcomes: list[ComparedRate],
    ) -> Iterator[Metric]:
        comparisons = [self._comparison(split, audited) for split in splits]
        steps = max(sum(rate.stage == "before" and bool(rate.step) for rate in outcomes), 1)
        everyone = len(audited.case.census)
        yield Metric("rows", everyone, rows=everyone)
        counted = grades_in(audited.case, [c.split for c in comparisons], rule.grading())
        for comparison, grades in zip(comparisons, counted, strict=True):
            split = comparison.split
            # The many windows along an attribute must not make a category harder to fail.
            alike = [
                other for other in comparisons if other.split.kind.overlaps == split.kind.overlaps
            ]
            pairs = steps * sum(pairs_among(other.split, other.candidates) for other in alike)
            for index, people in enumerate(split.rows):
                yield split.metric(index, "rows", people, overlapping=False)
            if unknown := split.outside:
                yield Metric("rows", unknown, along=split.along, where=UNKNOWN_NAME, rows=unknown)
            for outcome in outcomes:
                rows = comparison.of_rate(outcome, grades, rule, pairs)
                yield from (replace(at_step(row, outcome.step), counted=True) for row in rows)

    def analyse(self, audited: Audited, rng: np.random.Generator) -> Analysed:
        rule, splits = DecisionRule.of(audited), self._splits(audited)
        if self.options.funnel and len(rule.steps) < 2 and not rule.in_words:
            raise InputError("a funnel needs its stages. Give --levels, or --threshold for each.")
        outcomes = rule.outcomes(self.options.funnel)
        metrics = list(self._metrics(audited, rule, splits, outcomes))
        findings = list(_unanswered(audited.case))
        rates = [(rate.kind, rate.step) for rate in outcomes if rate.stage == "before"]
        doubts = report.objections(metrics, rule)
        judged, least = audited.judge(metrics, doubts), self.options.least_ratio
        if not rule.share:
            cause = "the median" if rule.kind == "scoring" else "the cut-off"
            message = f"Nobody scores {rule.side} {cause}, so no {rule.kind} rate has a ratio."
            findings.append(Finding("nobody-favoured", message))
        page_splits = (
            [split for split in splits if split.kind.categorical or " × " in split.along]
            if audited.named
            else []
        )
        revealed = audited.judge(metrics, doubts, reveal=True) if page_splits else judged
        ratios = judged.named(f"{rule.kind}_ratio")
        headline = report.headline(judged, rule, splits, least)
        page = impact_page.publication(revealed, rule, rates, page_splits, audited, self.options)
        return Analysed(
            title="Impact ratios",
            headline=headline,
            status=None if splits else "inconclusive",
            metrics=metrics,
            doubts=doubts,
            findings=[*findings, *impact_page.exposure(page_splits)],
            blocks=list(report.blocks(judged, rule, rates, splits, audited, least)),
            page=[pages.result(judged, headline), *page] if page else [],
            details={
                "comparators": {row.along: row.against for row in ratios},
                **({"median": rule.median} if "scoring" in rule.kinds else {}),
            },
            clauses=CLAUSES,
            limitations=list(report.limitations(splits)),
            limits=[("Least acceptable impact ratio", f"{least:g}")],
        )
