"""The part of the migration that makes analyses of what format 1 stored under names of its own."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING

from fairaudit.contract.wording import count, number, percent
from fairaudit.migration.step import Json

if TYPE_CHECKING:
    import xarray as xr

WORDING = {
    "impact": (
        "Impact ratios",
        "A scoring rate is the share of a category that scores above the whole sample's median, "
        "and the impact ratio divides it by the highest rate. Categories under 2% of the rows are "
        "never taken as the highest, and those under ten rows have no rate.",
    ),
    "decisions": ("Decisions at the cut-off", "These are the counts of rows at the cut-off."),
    "dependence": (
        "How the score depends on the attributes",
        "This is description, not a verdict: a fair score may depend on an attribute too. The "
        "maximal correlation runs from 0 (unrelated) to 1.",
    ),
}
RATES = {
    "scoring_rate": ("scoring_rate", "before", "Scoring rate"),
    "impact_ratio": ("scoring_ratio", "before", "Impact ratio"),
    "corrected_scoring_rate": ("scoring_rate", "after", "Rate, corrected"),
    "corrected_impact_ratio": ("scoring_ratio", "after", "Ratio, corrected"),
}
EVENTS = {
    "rows": "Rows",
    "above_before": "At or above the cut-off",
    "above_after": "After correction",
    "gain": "Score raised",
    "lose": "Score lowered",
    "cross_up": "Moved above",
    "cross_down": "Moved below",
}


def summaries(summary: Json) -> dict[str, Json]:
    """Return the summary's `analyses`, from format 1's scoring rates, decisions and dependence."""
    details = {
        "impact": summary["scoring_rates"] and {"scoring_rates": summary["scoring_rates"]},
        "decisions": summary["decisions"],
        "dependence": {name: along["dependence"] for name, along in summary["attributes"].items()},
    }
    analyses = {
        name: {"title": title, "headline": headline, "details": details[name], "metrics": []}
        for name, (title, headline) in WORDING.items()
        if details[name]
    }
    for rates in summary["scoring_rates"]:
        along = " × ".join(rates["groups"])
        analyses["impact"]["metrics"] += [
            {"metric": metric, "value": entry[key], "stage": stage, "along": along, "where": where}
            for entry in rates["categories"]
            for where in [" × ".join(entry["category"])]
            for key, (metric, stage, _) in RATES.items()
            if key in entry
        ]
    return analyses


def _table(columns: list[str], rows: list[list[str]], caption: str = "") -> Json:
    return {"kind": "table", "columns": columns, "rows": rows, "caption": caption}


def _chart(name: str, caption: str, x_label: str, y_label: str, series: list[Json]) -> Json:
    labels = {"name": name, "caption": caption, "x_label": x_label, "y_label": y_label}
    return {"kind": "chart", **labels, "series": series}


def _rates(summary: Json) -> Iterator[Json]:
    for rates in summary["scoring_rates"]:
        rows = [
            [" × ".join(entry["category"]), count(entry["rows"])]
            + [(percent if key.endswith("rate") else number)(entry.get(key)) for key in RATES]
            for entry in rates["categories"]
        ]
        columns = [" × ".join(rates["groups"]), "Rows", *(title for *_, title in RATES.values())]
        yield _table(columns, rows, f"Rows of unknown category: {count(rates['unknown'])}")


def sections(summary: Json, nodes: dict[str, xr.Dataset]) -> dict[str, list[Json]]:
    """Return the report's blocks for those analyses, by name."""
    totals, attributes = summary["decisions"] or {}, summary["attributes"]
    counts = [[title, count(totals[event])] for event, title in EVENTS.items() if event in totals]
    correlations = [
        [name, *(number(along["dependence"][key]) for key in ("maximal_correlation", "p_value"))]
        for name, along in attributes.items()
    ]
    decisions = [
        _table(["", "Count"], counts, f"The cut-off is {number(totals.get('threshold'), 8)}.")
    ]
    dependence = [_table(["Attribute", "Maximal correlation", "p-value"], correlations)]
    for index, name in enumerate(attributes):
        tenths = nodes[f"/dependence/{index}"]
        x, (lowest, _, median, _, highest) = tenths["x"].values, tenths["score"].values.T.tolist()
        band = {"x": x.tolist(), "y": median, "lower": lowest, "upper": highest}
        spread = [{"name": "median, and the middle 80%", **band}]
        caption = f"The score in each tenth of {name}."
        dependence.append(_chart(f"dependence-{index}", caption, name, summary["score"], spread))
        if (events := nodes.get(f"/decisions/{index}")) is not None:
            places, rows = events["x"].values.tolist(), events["rows"]
            shares = [
                {"name": title, "x": places, "y": (events[event] / rows).values.tolist()}
                for event, title in (("above_before", "uncorrected"), ("above_after", "corrected"))
                if event in events
            ]
            caption = f"The share at or above the cut-off, in each tenth of {name}."
            chart = _chart(f"decisions-{index}", caption, name, "rows", shares)
            decisions.append(chart | {"percent": True})
    return {"impact": list(_rates(summary)), "decisions": decisions, "dependence": dependence}
