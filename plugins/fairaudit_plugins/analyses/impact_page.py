"""The summary that Local Law 144 has published, which a candidate can read alone."""

from collections.abc import Iterator

import numpy as np

from fairaudit.contract import Audited, Finding, Table, Text
from fairaudit.contract.blocks import facts, heading
from fairaudit.contract.wording import NOT_SUPPLIED, count, counted
from fairaudit_plugins.analyses import ImpactOptions
from fairaudit_plugins.analyses import impact_report as report
from fairaudit_plugins.analyses.impact_rule import Judged, Rule

FACTS = {
    "audit_date": "Date of the audit",
    "system": "Tool",
    "system_version": "Version",
    "distribution_date": "Distribution date of the tool",
    "data_source": "Source of the data",
    "auditor": "Auditor",
    "auditor_independence": "The auditor's independence",
}
KEY = (
    "A ratio of 1 means the same rate as the comparator. A ratio under {least:g} is the limit "
    "that this audit takes as a sign of adverse impact. Brackets give the range in which the true "
    "figure likely lies, with 95% confidence: the fewer the people, the wider it is."
)
MARKED = (
    " A highlighted row is under that limit, and differs from the comparator by more than chance."
)


def _published(judged: list[Judged], audited: Audited) -> list[Judged]:
    case = audited.case
    return [one for one in judged if one.who.columns[0] in (*case.categories, *case.chances)]


def exposure(judged: list[Judged], audited: Audited) -> Iterator[Finding]:
    tiny = sum(one.tiny.sum() for one in _published(judged, audited))
    message = "The page to publish gives every category's rate, as Local Law 144 asks."
    if tiny:
        message += (
            f" That includes {counted(tiny, 'category', 'categories')} of under five people, so it "
            "can reveal a person's own outcome. Read it before you publish."
        )
        yield Finding("page-reveals-small-categories", message)


def publication(
    judged: list[Judged], rule: Rule, audited: Audited, options: ImpactOptions
) -> list[Text | Table]:
    if not (groups := _published(judged, audited)):
        return []
    pairs = [(title, audited.filing.get(key) or NOT_SUPPLIED) for key, title in FACTS.items()]
    if any(one.excluded.any() for one in groups):
        title = f"Why categories under {options.minor_share:.0%} are left out of the ratios"
        pairs.append((title, audited.filing["exclusion_reason"]))
    tables = [
        report.table_of(
            one,
            np.arange(len(one.tiny)),
            report.rate_columns(one, kind),
            f"{kind.capitalize()} rates by {one.who.title}. "
            + report.comparator_words(one, one.measured[kind, "before"]),
            report.failing(one, kind),
            np.zeros(len(one.tiny), dtype=bool),
        )
        for kind in rule.kinds
        for one in groups
    ]
    kinds = {one.who.kind for one in groups}
    return [
        facts(pairs),
        heading("How to read the tables"),
        Text(
            f"{count(len(audited.case))} people were assessed. {rule.definitions()} "
            f"{report.ratio_definition(groups, options)}"
        ),
        Text(KEY.format(least=options.least_ratio) + MARKED * any(t.marked for t in tables)),
        *(Text(text) for kind, text in report.KINDS.items() if kind in kinds),
        *[Text(report.STRATA)] * (audited.case.strata is not None),
        heading("Results"),
        *tables,
    ]
