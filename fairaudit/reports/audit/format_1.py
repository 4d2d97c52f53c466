"""Groups, decisions and dependence: who gets which score."""

from __future__ import annotations

from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np
import xarray as xr

from fairaudit.reports.audit.correction import distribution_figure
from fairaudit.reports.drawing import BLUE, GREY, ORANGE, label, legend
from fairaudit.reports.model import Block, Figure, Gallery, Heading, Section, Table, Text
from fairaudit.reports.wording import ABSENT, band, count, number, p_value, percent, signed, span
from fairaudit.results.record import Record

if TYPE_CHECKING:
    from matplotlib.axes import Axes

MOST_ROWS = 60
TOO_SMALL = "too small to judge"
RATES = (
    "A scoring rate is the share of a category that scores above the whole sample's median, and "
    "the impact ratio divides it by the highest rate, as in New York City's Local Law 144. "
    "Categories under 2% of the rows are shown, but never taken as the highest. Those under ten "
    "rows get no rate."
)
DEPENDENCE = (
    "This is description, not a verdict: a fair score may depend on an attribute too. The maximal "
    "correlation, between tenths of the attribute and of the score, runs from 0 (unrelated) to 1; "
    "its p-value comes from 999 permutations. Conditional W1 is the mean distance, in points, "
    "from a tenth's scores to everyone's."
)
EVENTS = {
    "gain": "Gain",
    "lose": "Lose",
    "cross_up": "Cross upward",
    "cross_down": "Cross downward",
}


def _largest(columns: list[str], rows: list[list[str]], sizes: list[float], caption: str) -> Table:
    """Kept short however many categories there are."""
    shown = np.sort(np.argsort(sizes, kind="stable")[::-1][:MOST_ROWS])
    if len(shown) < len(rows):
        caption += f" (the {MOST_ROWS} largest categories; the stored result has more)"
    return Table(columns, [[label(rows[at][0], 120), *rows[at][1:]] for at in shown], caption)


def _gaps(group: xr.Dataset, corrected: bool) -> Table:
    stages, rows = [0, 1] if corrected else [0], []
    bias, lower, upper = (group[name].values for name in ("bias", "lower", "upper"))
    for at, name in enumerate(group["category"].values):
        judged = [
            TOO_SMALL
            if np.isnan(lower[s, at])
            else f"{signed(bias[s, at])} ({band(lower[s, at], upper[s, at])})"
            for s in stages
        ]
        rows.append(
            [name, count(group["rows"].values[at]), count(group["labels"].values[at]), *judged]
        )
    columns = ["Category", "Rows", "Labels", *["Bias (band)", "After correction"][: len(stages)]]
    return _largest(columns, rows, list(group["rows"].values), "Mean gap, less the offset")


def _rates(rates: dict[str, Any], corrected: bool) -> Table:
    rows = []
    for entry in rates["categories"]:
        name = " / ".join(entry["category"]) + (" (under 2%)" if entry["under_2_percent"] else "")
        row = [name, count(entry["rows"])]
        for prefix in ("", "corrected_") if corrected else ("",):
            rate, ratio = entry[f"{prefix}scoring_rate"], entry[f"{prefix}impact_ratio"]
            row += [
                TOO_SMALL if entry["too_small"] else percent(rate, 1),
                ABSENT if ratio is None else f"{ratio:.3f}",
            ]
        rows.append(row)
    columns = ["Category", "Rows", "Scoring rate", "Impact ratio"]
    columns += ["Rate, corrected", "Ratio, corrected"] if corrected else []
    caption = f"Scoring rates. Rows of unknown category: {count(rates['unknown'])}"
    return _largest(columns, rows, [entry["rows"] for entry in rates["categories"]], caption)


def groups_section(record: Record) -> Section | None:
    summary = record.stored_summary
    if not summary["scoring_rates"]:
        return None
    correction = summary["correction"]
    gaps = {g["column"].item(): g for g in record.numbered("bias") if g.attrs["kind"] == "group"}
    blocks: list[Block] = [Text(RATES)]
    for rates in summary["scoring_rates"]:
        name, *others = rates["groups"]
        blocks.append(Heading(" × ".join(rates["groups"])))
        if not others and name in gaps and summary["offset"] is not None:
            blocks.append(_gaps(gaps[name], correction["verified"]))
        blocks.append(_rates(rates, correction["fitted"]))
    return Section("groups", "Groups", blocks)


def _tenths(dataset: xr.Dataset) -> list[list[str]]:
    columns = (dataset[name].values for name in ("x_from", "x_to", "rows"))
    return [[span(low, high), count(rows)] for low, high, rows in zip(*columns, strict=True)]


def _draw_decisions(axes: Axes, counts: xr.Dataset, name: str) -> None:
    for event, title, colour, style in (
        ("above_before", "uncorrected", ORANGE, "s--"),
        ("above_after", "corrected", BLUE, "o-"),
    ):
        if event in counts:
            axes.plot(
                counts["x"], 100 * counts[event] / counts["rows"], style, color=colour, label=title
            )
    axes.set(xlabel=label(name), ylabel="% at or above the cut-off")
    axes.set_ylim(bottom=0)
    legend(axes)


def decisions_section(record: Record) -> Section | None:
    totals = record.stored_summary["decisions"]
    if totals is None:
        return None
    text = (
        f"{count(totals['above_before'])} of {count(totals['rows'])} rows score at or above the "
        f"cut-off of {number(totals['threshold'], 8)}."
    )
    titles = {"above_before": "At or above"}
    if "gain" in totals:
        titles |= {"above_after": "After correction", **EVENTS}
        text += (
            f" The correction raises {count(totals['gain'])} scores and lowers "
            f"{count(totals['lose'])}; {count(totals['cross_up'])} cross the cut-off upward and "
            f"{count(totals['cross_down'])} downward."
        )
    figures, tables = [], []
    for at, (name, counts) in enumerate(
        zip(record.stored_summary["attributes"], record.numbered("decisions"), strict=True)
    ):
        rows = [
            [*row, *(count(counts[e].values[i]) for e in titles)]
            for i, row in enumerate(_tenths(counts))
        ]
        tables.append(Table([name, "Rows", *titles.values()], rows, f"Decisions along {name}"))
        caption = f"The share at or above the cut-off, in each tenth of {name}."
        draw = partial(_draw_decisions, counts=counts, name=name)
        figures.append(Figure(f"decisions-{at}", caption, caption, tables[-1], draw))
    return Section("decisions", "Decisions at the cut-off", [Text(text), Gallery(figures), *tables])


def _draw_dependence(axes: Axes, tenths: xr.Dataset, name: str, score: str) -> None:
    x, quantiles = tenths["x"].values, tenths["score"].values.T
    for outer, alpha, title in ((0, 0.15, "middle 80%"), (1, 0.3, "middle half")):
        axes.fill_between(
            x,
            quantiles[outer],
            quantiles[-1 - outer],
            color=GREY,
            alpha=alpha,
            linewidth=0,
            label=title,
        )
    axes.plot(x, quantiles[2], "o-", color=ORANGE, label="median")
    axes.set(xlabel=label(name), ylabel=label(score, 32))
    legend(axes)


def dependence_section(record: Record) -> Section:
    summary, rows, figures = record.stored_summary, [], []
    for at, (name, tenths) in enumerate(
        zip(summary["attributes"], record.numbered("dependence"), strict=True)
    ):
        found = summary["attributes"][name]["dependence"]
        correlation = f"{found['maximal_correlation']:.3f}"
        rows.append([name, correlation, p_value(found["p_value"]), number(found["conditional_w1"])])
        numbers = [
            [*row, *(number(value, 5) for value in quantiles), number(w1)]
            for row, quantiles, w1 in zip(
                _tenths(tenths), tenths["score"].values, tenths["w1"].values, strict=True
            )
        ]
        table = Table([name, "Rows", *map(percent, tenths["level"].values), "W1"], numbers)
        caption = f"The score in each tenth of {name}."
        draw = partial(_draw_dependence, tenths=tenths, name=name, score=summary["score"])
        figures.append(
            Figure(
                f"dependence-{at}",
                caption,
                f"{caption} Maximal correlation {correlation}.",
                table,
                draw,
            )
        )
    if not summary["correction"]["fitted"]:
        figures.append(distribution_figure(record))
    table = Table(["Attribute", "Maximal correlation", "p-value", "Conditional W1"], rows)
    return Section(
        "dependence",
        "How the score depends on the attributes",
        [Text(DEPENDENCE), table, Gallery(figures)],
    )
