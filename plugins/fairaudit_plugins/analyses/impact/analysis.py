"""Selection and scoring rates with their impact ratios and significance.

The definitions are those of New York City's Local Law 144 (6 RCNY 5-300 to 5-303), and the least
ratio is the four-fifths guide's (29 CFR 1607.4(D)).
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from fairaudit.contract import Analysed, Array, Audited, Case, Clause, Finding, InputError, Metric
from fairaudit.contract.metric import StageName, by_interval, by_significance
from fairaudit.contract.privacy import FEWEST_PEOPLE
from fairaudit.contract.rates import pairs_among, rate_ratios
from fairaudit.contract.roles import UNKNOWN_NAME, is_answer
from fairaudit.contract.splits import Split
from fairaudit.contract.splitting import category_splits, range_splits, sliding_splits
from fairaudit.contract.wording import joined
from fairaudit.stats import ALPHA
from fairaudit.stats.counts import Ratios
from fairaudit_plugins.analyses import ImpactOptions
from fairaudit_plugins.analyses.common import pages
from fairaudit_plugins.analyses.common.comparators import require_an_answer
from fairaudit_plugins.analyses.common.decision_rule import RateKind, Rule
from fairaudit_plugins.analyses.common.steps import at_step
from fairaudit_plugins.analyses.impact import page as impact_page
from fairaudit_plugins.analyses.impact import report

DECIMALS = 3  # of a rate and of a ratio
MOST_LISTED = 500  # categories of one split; only an intersection can have more
WIDE = 0.18  # of the people: among sliding windows, the quarters can be the comparator
CLAUSES = [
    Clause("Rates and impact ratios", "New York City Local Law 144"),
    Clause("The four-fifths guide, with significance", "29 CFR 1607.4(D)"),
]


def _unanswered(case: Case) -> Iterator[Finding]:
    for column, group in case.groups.items():
        if names := [repr(name) for name in group.names if not is_answer(name)]:
            message = (
                f"For the impact ratios, {joined(names)} in {column!r} was taken as no answer. "
                "Those people are counted apart."
            )
            yield Finding("categories-unanswered", message, "note")


def _candidates(split: Split, eligible: Array) -> Array:
    """The eligible windows, or else the largest one."""
    return np.flatnonzero(eligible) if eligible.any() else np.argsort(-split.rows)[:1]


@dataclass(frozen=True)
class Contest:
    """A split whose windows are set against the highest rate among the `candidates`."""

    split: Split
    candidates: Array
    excluded: Array  # the categories that the auditor left out of the ratios
    least: float

    @property
    def decimals(self) -> int | None:
        """As a page to publish has them, but for ranges that share their people."""
        return None if self.split.kind.overlaps else DECIMALS

    def among(self, rows: Array) -> "Contest":
        """The contest of these people alone, in the windows that hold any of them."""
        split = replace(self.split, case=self.split.case.take(rows), cell=self.split.cell[rows])
        filled = np.flatnonzero(split.rows)
        split = split.only(filled)
        eligible = np.isin(filled, self.candidates) & (split.rows >= FEWEST_PEOPLE)
        return Contest(split, _candidates(split, eligible), self.excluded[filled], self.least)

    def _tests(self, name: str, ratios: Ratios, pairs: int, stage: StageName) -> list[Metric]:
        """Ranges that were searched for the lowest, and chances, fail only by their interval."""
        split, alone = self.split, np.sum(~self.excluded) < 2
        rule = by_interval if split.kind.overlaps or split.kind.estimated else by_significance
        numbers = np.array([ratios.value, ratios.lower, ratios.upper]) + (np.nan if alone else 0)
        significant = (ratios.p_value < ALPHA / max(pairs, 1)) & (ratios.value < 1)
        fields = {"least": self.least, "rule": rule, "against": split.names[ratios.comparator]}
        fields["decimals"] = self.decimals
        return [
            split.metric(
                at, name, numbers[:, at], stage=stage, significant=significant[at], **fields
            )
            for at in np.flatnonzero(~self.excluded)
        ]

    def _against_largest(
        self, name: str, favoured: Array, pairs: int, top: int
    ) -> Iterator[Metric]:
        """A small comparator's rate is too uncertain to show what the largest category's does.

        The comparator is among those tested, since one that was named may itself be far behind.
        """
        split = self.split
        largest = int(split.rows.argmax())
        if largest != top and not split.kind.overlaps:
            ratios = rate_ratios(split, favoured, np.array([largest]), pairs).ratios
            for row in self._tests(name, ratios, pairs, "before"):
                if row.where != split.names[largest] and (
                    row.where != split.names[top] or row.excess > 0
                ):
                    yield replace(row, required=False)

    def metrics(self, kind: str, stage: StageName, favoured: Array, pairs: int) -> Iterator[Metric]:
        split, found = self.split, rate_ratios(self.split, favoured, self.candidates, pairs)
        ratios, top = found.ratios, found.ratios.comparator
        for at in range(len(split)):
            fields = {"stage": stage, "excused": bool(self.excluded[at]), "decimals": self.decimals}
            yield split.metric(at, f"{kind}_rate", found.rate[:, at], **fields)
        yield from self._tests(f"{kind}_ratio", ratios, pairs, stage)
        if found.beside is not None:
            name = f"{'weighted' if split.kind.estimated else 'pooled'}_{kind}_ratio"
            yield from (
                replace(row, least=None) for row in self._tests(name, found.beside, pairs, stage)
            )
        if stage == "before":
            require_an_answer(split, top)
            yield from self._against_largest(f"{kind}_ratio_to_largest", favoured, pairs, top)

    def significance(self, prefix: str, favoured: Array, pairs: int) -> Iterator[Metric]:
        split, ratios = self.split, rate_ratios(self.split, favoured, self.candidates, pairs).ratios
        for at in np.flatnonzero(~self.excluded & (np.arange(len(split)) != ratios.comparator)):
            yield split.metric(at, f"{prefix}p_value", ratios.p_value[at])
            yield split.metric(
                at, f"{prefix}standard_deviations", ratios.deviations[at], decimals=2
            )
            yield split.metric(at, f"{prefix}shortfall", ratios.shortfall[at], decimals=1)

    def of_outcome(self, outcome: RateKind, rule: Rule, pairs: int) -> Iterator[Metric]:
        kind, _, stage, favoured, among = outcome
        if kind == "scoring" != rule.kind:  # the page marks it too, so it can fail
            rows = self.metrics(kind, stage, favoured, 2 * pairs)
            yield from (replace(row, required=False) for row in rows)
            return
        contest, favoured = (
            (self, favoured) if among is None else (self.among(among), favoured[among])
        )
        if not len(contest.split):
            return
        yield from contest.metrics(kind, stage, favoured, pairs)
        if stage == "before":
            yield from contest.significance(report.PREFIXES.get(kind, ""), favoured, pairs)


@dataclass
class Impact:
    options: ImpactOptions

    def _contest(self, split: Split, audited: Audited) -> Contest:
        share, named = (
            split.sums(audited.case.weight) / audited.case.weight.sum(),
            split.named_comparator,
        )
        excusable = bool(audited.filing.get("exclusion_reason")) and not split.kind.overlaps
        excluded = (share < self.options.minor_share) & excusable & (np.arange(len(split)) != named)
        # A ratio to a category of under five people would give its rate away.
        eligible = (
            share >= WIDE if split.kind.overlaps else ~excluded & (split.rows >= FEWEST_PEOPLE)
        )
        listed = split.listed & (split.rows >= np.sort(split.rows)[-MOST_LISTED:][0])
        return Contest(
            replace(split, listed=listed),
            _candidates(split, eligible) if named is None else np.array([named]),
            excluded,
            self.options.least_ratio,
        )

    def _splits(self, audited: Audited) -> list[Split]:
        case, slices = audited.case, self.options.slices
        if not (case.groups or case.attribute_names or case.chances):
            raise InputError("it needs a group or an attribute to compare by.")
        if silent := [name for name in case.comparators.values() if not is_answer(name)]:
            raise InputError(f"{silent[0]!r} is no answer, so it cannot be the comparator.")
        ranges = range_splits(case, [slices], 0, promised=False) if slices else sliding_splits(case)
        splits = [*category_splits(case, answered=True, pooled=not audited.named), *ranges]
        return [split for split in splits if split.required.any()]

    def _metrics(
        self, audited: Audited, rule: Rule, splits: list[Split], outcomes: list[RateKind]
    ) -> Iterator[Metric]:
        contests = [self._contest(split, audited) for split in splits]
        steps = max(sum(one.stage == "before" and bool(one.step) for one in outcomes), 1)
        yield Metric("rows", len(audited.case), rows=len(audited.case))
        for contest in contests:
            split = contest.split
            # The many windows along an attribute must not make a category harder to fail.
            alike = [c for c in contests if c.split.kind.overlaps == split.kind.overlaps]
            pairs = steps * sum(pairs_among(c.split, c.candidates) for c in alike)
            for at, people in enumerate(split.rows):
                yield split.metric(at, "rows", people, overlapping=False)
            if unknown := split.outside:
                yield Metric("rows", unknown, along=split.along, where=UNKNOWN_NAME, rows=unknown)
            for outcome in outcomes:
                rows = contest.of_outcome(outcome, rule, pairs)
                yield from (replace(at_step(row, outcome.step), counted=True) for row in rows)

    def analyse(self, audited: Audited, rng: np.random.Generator) -> Analysed:
        rule, splits = Rule.of(audited), self._splits(audited)
        if self.options.funnel and len(rule.steps) < 2 and not rule.in_words:
            raise InputError("a funnel needs its stages. Give --levels, or --threshold for each.")
        outcomes = rule.outcomes(audited, self.options.funnel)
        metrics = list(self._metrics(audited, rule, splits, outcomes))
        findings = list(_unanswered(audited.case))
        rates = [(one.kind, one.step) for one in outcomes if one.stage == "before"]
        doubts = report.objections(metrics, rule)
        judged, least = audited.judge(metrics, doubts), self.options.least_ratio
        if not next(rule.favoured(audited))[2].any():
            cause = "the median" if rule.kind == "scoring" else "the cut-off"
            message = f"Nobody scores {rule.side} {cause}, so no {rule.kind} rate has a ratio."
            findings.append(Finding("nobody-favoured", message))
        public = (
            [s for s in splits if s.kind.categorical or " × " in s.along] if audited.named else []
        )
        whole = audited.judge(metrics, doubts, reveal=True) if public else judged
        ratios = judged.named(f"{rule.kind}_ratio")
        headline = report.headline(judged, rule, splits, least)
        page = impact_page.publication(whole, rule, rates, public, audited, self.options)
        return Analysed(
            title="Impact ratios",
            headline=headline,
            status=None if splits else "inconclusive",
            metrics=metrics,
            doubts=doubts,
            findings=[*findings, *impact_page.exposure(public)],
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
