"""The summary that Local Law 144 has published, which a candidate can read alone."""

from collections.abc import Iterator

from fairaudit.contract import Audited, Finding, Table, Text
from fairaudit.contract.blocks import facts, heading
from fairaudit.contract.judging import Judgement
from fairaudit.contract.privacy import FEWEST_PEOPLE
from fairaudit.contract.splits import Split
from fairaudit.contract.wording import count, counted
from fairaudit_plugins.analyses import ImpactOptions
from fairaudit_plugins.analyses.common.decision_rule import DecisionRule
from fairaudit_plugins.analyses.common.pages import filed
from fairaudit_plugins.analyses.impact.report import Rate, methods, rate_table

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
    "A ratio of 1 means the same rate as the comparator. This audit takes a ratio under {least:g} "
    "as a sign of adverse impact. Brackets give the range in which the true "
    "figure likely lies, with 95% confidence: the fewer the people, the wider it is."
)
MARKED = "A marked row is under that limit, and differs by more than chance."


def exposure(splits: list[Split]) -> Iterator[Finding]:
    """Yield a warning if the page shows the rate of a category of under five people."""
    # The rate of a few people whose category is unknown follows from the other tables.
    sizes = (size for split in splits for size in (*split.rows, split.outside))
    if tiny := sum(0 < size < FEWEST_PEOPLE for size in sizes):
        yield Finding(
            "page-reveals-small-categories",
            "The page to publish gives every category's rate, as Local Law 144 asks. That includes "
            f"{counted(tiny, 'category', 'categories')} of under five people, so it can reveal a "
            "person's own outcome. Read it before you publish.",
        )


def publication(
    judged: Judgement,
    rule: DecisionRule,
    rates: list[Rate],
    splits: list[Split],
    audited: Audited,
    options: ImpactOptions,
) -> list[Text | Table]:
    """Return the page: the facts of the audit, how to read it, and the table of each rate."""
    if not splits:
        return []
    audit_facts = filed(audited, FACTS)
    if any(row.excused for row in judged.metrics):
        title = f"Why categories under {options.minor_share:.0%} are left out of the ratios"
        audit_facts.append((title, audited.filing["exclusion_reason"]))
    tables = [
        rate_table(judged, rule, split, rate, most=len(split)) for rate in rates for split in splits
    ]
    key = KEY.format(least=options.least_ratio)
    return [
        facts(audit_facts),
        heading("How to read the tables"),
        Text(f"{count(judged.named('rows')[0].rows or 0)} people were assessed."),
        *methods(judged, rule, splits),
        Text(f"{key} {MARKED}" if any(table.marked for table in tables) else key),
        heading("Results"),
        *tables,
    ]
