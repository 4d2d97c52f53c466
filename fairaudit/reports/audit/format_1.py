"""What format 1 stored under names of its own, and later formats store as analyses."""

import numpy as np

from fairaudit.contract.blocks import (
    Block,
    Chart,
    Section,
    Series,
    Table,
    Text,
    filled,
)
from fairaudit.contract.wording import count, number, percent
from fairaudit.results.record import Record

RATES = (
    "A scoring rate is the share of a category that scores above the whole sample's median, and "
    "the impact ratio divides it by the highest rate. Categories under 2% of the rows are never "
    "taken as the highest, and those under ten rows have no rate."
)
DEPENDENCE = (
    "This is description, not a verdict: a fair score may depend on an attribute too. The maximal "
    "correlation runs from 0 (unrelated) to 1."
)
EVENTS = {
    "rows": "Rows",
    "above_before": "At or above the cut-off",
    "above_after": "After correction",
    "gain": "Score raised",
    "lose": "Score lowered",
    "cross_up": "Moved above",
    "cross_down": "Moved below",
}


def _groups(record: Record) -> Section:
    blocks: list[Block] = []
    for rates in record.stored_summary["scoring_rates"]:
        rows = [
            [
                *(" / ".join(entry["category"]), count(entry["rows"])),
                *(percent(entry["scoring_rate"], 1), number(entry["impact_ratio"])),
                percent(entry.get("corrected_scoring_rate"), 1),
                number(entry.get("corrected_impact_ratio")),
            ]
            for entry in rates["categories"]
        ]
        columns = ["Rows", "Scoring rate", "Impact ratio", "Rate, corrected", "Ratio, corrected"]
        caption = f"Rows of unknown category: {count(rates['unknown'])}"
        blocks.append(Table([" × ".join(rates["groups"]), *columns], rows, caption))
    return Section("groups", "Groups", [Text(RATES), *blocks] if blocks else [])


def _decisions(record: Record) -> Section:
    totals, figures = record.stored_summary["decisions"] or {}, []
    along = zip(record.summary.attributes, record.numbered("decisions"), strict=False)
    for at, (name, counts) in enumerate(along):
        series = [
            Series(
                title,
                counts["x"].values.tolist(),
                (100 * counts[e] / counts["rows"]).values.tolist(),
            )
            for e, title in (("above_before", "uncorrected"), ("above_after", "corrected"))
            if e in counts
        ]
        caption = f"The share at or above the cut-off, in each tenth of {name}."
        figures.append(Chart(f"decisions-{at}", caption, name, "% of rows", series))
    rows = [[title, count(totals[event])] for event, title in EVENTS.items() if event in totals]
    table = Table(["", "Count"], rows, f"The cut-off is {number(totals.get('threshold'), 8)}.")
    return Section("decisions", "Decisions at the cut-off", [table, *figures])


def _dependence(record: Record) -> Section:
    summary, rows, figures = record.summary, [], []
    along = zip(summary.attributes.items(), record.numbered("dependence"), strict=True)
    for at, ((name, judged), tenths) in enumerate(along):
        found = judged.dependence or {}
        rows.append([name, *(number(found[key]) for key in ("maximal_correlation", "p_value"))])
        lowest, _, median, _, highest = np.transpose(tenths["score"].values).tolist()
        series = Series(
            "median, and the middle 80%", tenths["x"].values.tolist(), median, lowest, highest
        )
        caption = f"The score in each tenth of {name}."
        figures.append(Chart(f"dependence-{at}", caption, name, summary.score, [series]))
    table = Table(["Attribute", "Maximal correlation", "p-value"], rows)
    blocks: tuple[Block, ...] = (Text(DEPENDENCE), table, *figures)
    return Section("dependence", "How the score depends on the attributes", blocks)


def sections(record: Record) -> list[Section]:
    every = (_groups(record), _decisions(record), _dependence(record))
    return filled(every)
