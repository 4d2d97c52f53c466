"""Selection and scoring rates with their impact ratios, significance, and error rates.

The definitions are those of New York City's Local Law 144 (6 RCNY 5-300 to 5-303), and the least
ratio is the four-fifths guide's (29 CFR 1607.4(D)).
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from fairaudit.contract import (
    Analysed,
    Array,
    Audited,
    Case,
    Clause,
    Finding,
    InputError,
    Metric,
    worst_status,
)
from fairaudit.contract.privacy import FEWEST_PEOPLE, blurred, step_for
from fairaudit.contract.roles import is_answer
from fairaudit.contract.wording import joined
from fairaudit.stats.counts import Rates
from fairaudit_plugins.analyses import ImpactOptions, impact_page, impact_report, impact_sentences
from fairaudit_plugins.analyses.comparisons import Measured, comparisons_of, measure
from fairaudit_plugins.analyses.impact_rule import Judged, Rule
from fairaudit_plugins.analyses.parts import require_an_answer

MOST_LISTED = 500  # categories of one comparison; only an intersection can have more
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


def _blurred(found: Measured, rows: Array) -> Measured:
    """Exact counts in overlapping windows could be subtracted to give one person's outcome."""
    step, ratios = step_for(found.rate[2] - found.rate[1]), found.ratios
    fine = step / (found.rate[0, ratios.comparator] or 1)
    exact = np.where(ratios.value == 1, 0, step_for(16 * fine))
    ratios = replace(
        ratios,
        value=blurred(ratios.value, exact),
        lower=ratios.lower.round(3),
        upper=ratios.upper.round(3),
        p_value=np.array([float(f"{p:.1g}") for p in ratios.p_value]),
        deviations=blurred(ratios.deviations, 0.25),
        shortfall=blurred(ratios.shortfall, step_for(16 * step * rows)),
    )
    return replace(found, rate=blurred(found.rate, step), ratios=ratios)


def _error_rates(audited: Audited, rule: Rule, judged: list[Judged]) -> None:
    """Of predicting the label 1 from the cut-off. After correction, on held-out labels."""
    case, before = audited.case, audited.stages[0]
    rows = np.flatnonzero(case.labelled)
    if not len(rows) or not np.isin(case.fair[rows], (0, 1)).all() or np.isnan(rule.cut(before)):
        return
    known = rows[np.isfinite(before.estimate[rows])]
    unit = case.units[rows] if case.clustered else None
    falling = len(known) > 1 and np.cov(before.score[known], before.estimate[known])[0, 1] < 0
    for stage in audited.stages:
        score = (stage.score if stage is before else stage.estimate * (-1 if falling else 1))[rows]
        flagged = (score >= rule.cut(stage)) != falling
        for name, label in (("false_positive_rate", 0), ("false_negative_rate", 1)):
            weight = case.label_weight[rows] * (case.fair[rows] == label) * np.isfinite(score)
            for one in (one for one in judged if one.who.kind != "chances" and weight.any()):
                rates = Rates.of(
                    one.who.cell[rows], one.who.membership, flagged != label, weight, unit
                )
                numbers = np.where(
                    rates.size >= FEWEST_PEOPLE - 1e-9, [rates.rate, *rates.limits()], np.nan
                )
                step = step_for(numbers[2] - numbers[1]) * (one.who.kind == "sliding")
                one.errors[name, stage.name] = blurred(numbers, step)


def _metrics(one: Judged, rule: Rule) -> Iterator[Metric]:
    listed, names, title = one.listed(rule.kind), one.who.names, one.who.title
    listed = np.sort(listed[np.argsort(-one.who.rows[listed], kind="stable")[:MOST_LISTED]])
    yield from (Metric("rows", one.who.rows[at], along=title, where=names[at]) for at in listed)
    listed = listed[~one.tiny[listed]]
    for (name, stage), numbers in one.errors.items():
        yield from (Metric.banded(name, numbers[:, at], title, names[at], stage) for at in listed)
    for (kind, stage), found in one.measured.items():
        ratios, statuses = found.ratios, one.statuses(found.ratios)
        ranges = impact_report.with_range(one, found)
        for at in listed:
            place = Metric("", None, None, None, title, names[at], stage)
            yield Metric.banded(f"{kind}_rate", found.rate[:, at], title, names[at], stage)
            if one.excluded[at]:
                continue
            yield Metric.banded(
                f"{kind}_ratio", ranges[:, at], title, names[at], stage, statuses[at]
            )
            if (other := found.beside) is not None:
                name = f"{'weighted' if one.who.kind == 'chances' else 'pooled'}_{kind}_ratio"
                yield replace(
                    place,
                    metric=name,
                    value=other.value[at],
                    lower=other.lower[at],
                    upper=other.upper[at],
                )
            if (kind, stage) == (rule.kind, "before") and at != ratios.comparator:
                yield replace(place, metric="p_value", value=ratios.p_value[at])
                yield replace(place, metric="standard_deviations", value=ratios.deviations[at])
                yield replace(place, metric="shortfall", value=ratios.shortfall[at])


@dataclass
class Impact:
    options: ImpactOptions

    def _judged(self, audited: Audited, rule: Rule, rng: np.random.Generator) -> list[Judged]:
        case, options = audited.case, self.options
        if not (case.groups or case.attribute_names or case.chances):
            raise InputError("it needs a group or an attribute to compare by.")
        every = comparisons_of(case, options.minor_share, options.slices, pooled=not audited.named)
        judged = []
        for one in every:
            excluded = one.minor & bool(
                audited.filing.get("exclusion_reason") and one.kind != "sliding"
            )
            excluded[one.candidates] = False
            # The many windows along an attribute must not make a category harder to fail.
            pairs = sum(o.pairs for o in every if (o.kind == "sliding") == (one.kind == "sliding"))
            judged.append(Judged(one, options.least_ratio, pairs, excluded))
        for kind, stage, favoured in rule.favoured(audited):
            for own in judged:
                found = measure(own.who, case, favoured, own.pairs, rng)
                if own.who.kind == "sliding":
                    found = _blurred(found, own.who.rows)
                own.measured[kind, stage] = found
        for own in (own for own in judged if not own.who.named):
            top = own.measured[rule.kind, "before"].ratios.comparator
            if own.who.title in case.groups:
                require_an_answer(own.who.title, own.who.names[top])
        if audited.covered:  # or the people who would show one kind of error have no labels
            _error_rates(audited, rule, judged)
        return judged

    def analyse(self, audited: Audited, rng: np.random.Generator) -> Analysed:
        rule, findings = Rule.of(audited), list(_unanswered(audited.case))
        judged = self._judged(audited, rule, rng)
        ratios = [one.measured[rule.kind, "before"].ratios for one in judged]
        status = worst_status(list(map(Judged.status, judged, ratios)))
        if not next(rule.favoured(audited))[2].any():
            cause = "the median" if rule.kind == "scoring" else "the cut-off"
            message = (
                f"Nobody scores {rule.side} {cause}, so every {rule.kind} rate is zero and has no "
                "ratio."
            )
            findings.append(Finding("nobody-favoured", message))
        page = impact_page.publication(judged, rule, audited, self.options) if audited.named else []
        if page:
            findings += impact_page.exposure(judged, audited)
        objection = impact_sentences.objection(judged, rule)
        comparators = {
            one.who.title: one.who.names[own.comparator]
            for one, own in zip(judged, ratios, strict=True)
        }
        return Analysed(
            title="Impact ratios",
            headline=impact_sentences.headline(judged, rule, status, audited.judging),
            status=status or "inconclusive",
            metrics=[metric for one in judged for metric in _metrics(one, rule)],
            findings=findings
            + [Finding("correction-worsens-impact", objection or "")] * bool(objection),
            blocks=list(impact_report.blocks(judged, rule, audited, self.options)),
            page=page,
            details={
                "comparators": comparators,
                **({} if rule.values else {"median": rule.median}),
            },
            clauses=CLAUSES,
            limitations=list(impact_report.limitations(judged, audited)),
            limits=[("Least acceptable impact ratio", f"{self.options.least_ratio:g}")],
            objection=objection,
        )
