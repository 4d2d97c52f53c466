"""Did the correction help, and how was it trained?"""

from __future__ import annotations

from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np
import xarray as xr

from fairaudit.fitting.outcome import CORRECTED, UNCORRECTED
from fairaudit.reports.audit.bias import change_figures
from fairaudit.reports.audit.verdict import correction_advice
from fairaudit.reports.drawing import BLUE, GREEN, GREY, INK, ORANGE, label, legend
from fairaudit.reports.model import Block, Facts, Figure, Gallery, Heading, Section, Table, Text
from fairaudit.reports.wording import ABSENT, count, number, percent, signed, span, with_band
from fairaudit.results.record import Record

if TYPE_CHECKING:
    from matplotlib.axes import Axes

LEGAL = (
    "The correction adjusts scores by the audited attributes, which the law restricts in places "
    "(in the US, 42 USC 2000e-2(l) for employment tests and Regulation B for age in credit). "
    "Using it needs legal review."
)
HELD_OUT = (
    "Each label is predicted by a fit that never saw it, with every choice made afresh in each of "
    "five folds. RMSE is the typical error, in points. W1 is the distance of the whole "
    "distribution from the reference, in points."
)
THEOREM = (
    "Training minimises J = L + λ·W + Ω: the squared error on the labels, the distance to the "
    "reference, and a penalty. Theorem 1 of arXiv:2402.15477 bounds L by a specialist trained on "
    "the labels alone, and W by one trained on the reference alone. The slack allows for "
    "specialists that are not perfect. The margin is a specialist's J minus the joint fit's. "
    "These bounds certify the optimisation, not fairness."
)
BY_CONSTRUCTION = (
    "The joint fit started from the label specialist, so the fidelity bound holds by construction."
)
SERIES = {UNCORRECTED: (ORANGE, "--"), CORRECTED: (BLUE, "-")}
FITS = {
    "joint": ("joint fit", BLUE, "-"),
    "labels": ("label specialist", ORANGE, "--"),
    "distribution": ("distribution specialist", GREEN, ":"),
}
TERMS = {
    "label_loss": "L, the squared error on the labels",
    "distance": "W, the distance to the reference",
}


def _draw_distributions(axes: Axes, histograms: xr.Dataset, score: str) -> None:
    edges = histograms["edges"].values
    for name in histograms["series"].values[::-1]:
        shares = 100 * histograms["share"].sel(series=name).values
        if name == "reference":
            axes.stairs(shares, edges, fill=True, color=GREY, alpha=0.3, label=name)
        else:
            colour, style = SERIES[name]
            axes.stairs(shares, edges, color=colour, linestyle=style, linewidth=1.4, label=name)
    axes.set(xlabel=label(score), ylabel="% of rows")
    legend(axes)


def distribution_figure(record: Record) -> Figure:
    histograms, summary = record.node("distributions"), record.stored_summary
    edges, series = histograms["edges"].values, list(histograms["series"].values)
    rows = [
        [span(low, high), *(percent(share, 1) for share in shares)]
        for low, high, shares in zip(edges, edges[1:], histograms["share"].values.T, strict=False)
    ]
    caption = "The distribution of the scores."
    if summary["reference"]:
        distances = [f"{number(summary['methods'][name]['w1'])} {name}" for name in series[:-1]]
        caption = f"The scores against the reference. W1: {', '.join(distances)}."
    draw = partial(_draw_distributions, histograms=histograms, score=summary["score"])
    return Figure(
        "distributions", caption, f"Histograms. {caption}", Table(["Score", *series], rows), draw
    )


def _draw_methods(axes: Axes, methods: dict[str, Any]) -> None:
    for at, (name, method) in enumerate(methods.items()):
        change, colour = method["rmse_change"], BLUE if name == CORRECTED else GREY
        axes.plot([change["lower"], change["upper"]], [at, at], color=colour)
        axes.plot(change["value"], at, "o", color=colour)
    axes.axvline(0, color=INK, linestyle="--", linewidth=0.8)
    axes.set_yticks(range(len(methods)), [label(name, 18) for name in methods])
    axes.set(xlabel="change in held-out RMSE (left is better)", ylim=(len(methods) - 0.5, -0.5))
    axes.figure.subplots_adjust(left=0.28)


def _methods_table(methods: dict[str, Any]) -> Table:
    rows = [
        [
            name,
            number(method["heldout_rmse"], 4),
            ABSENT if name == UNCORRECTED else with_band(method["rmse_change"]),
            number(method["w1"]),
        ]
        for name, method in methods.items()
    ]
    return Table(["Method", "Held-out RMSE", "Change (95% interval)", "W1"], rows)


def section(record: Record) -> Section | None:
    summary = record.stored_summary
    correction, methods = summary["correction"], summary["methods"]
    if not correction["fitted"]:
        return None
    facts = [("Reference", summary["reference"] or "none, so the fit uses the labels alone")]
    if after := correction["after"]:
        facts.append(("Bias left, on held-out labels", after["verdict"]))
        facts.append(("Offset left", with_band(after["offset"])))
    if correction["half_width"] is not None:
        interval = f"± {number(correction['half_width'])} points around each corrected score"
        facts.append((f"{percent(correction['coverage'])} interval", interval))
    table, figures = _methods_table(methods), [distribution_figure(record)]
    if correction["verified"]:
        others = {name: method for name, method in methods.items() if name != UNCORRECTED}
        caption = "Each method against the uncorrected score, with 95% intervals."
        described = f"{caption} The correction: {with_band(methods['corrected']['rmse_change'])}."
        figures.insert(
            0, Figure("methods", caption, described, table, partial(_draw_methods, methods=others))
        )
    blocks: list[Block] = [
        Text(correction_advice(summary)),
        Text(LEGAL),
        Facts(facts),
        *([Text(HELD_OUT)] if correction["verified"] else []),
        table,
        Gallery(figures + change_figures(record)),
    ]
    return Section("correction", "The correction", blocks)


def _draw_training(axes: Axes, curves: dict[str, xr.Dataset], term: str) -> None:
    for name, curve in curves.items():
        title, colour, style = FITS[name]
        axes.plot(
            curve["step"], curve[term], style, color=colour, label=title, marker="o", markevery=[-1]
        )
    values = np.concatenate([curve[term].values for curve in curves.values()])
    if values.max() > 100 * values.min() > 0:
        axes.set_yscale("log")
        axes.yaxis.set_major_formatter("{x:g}")
        axes.minorticks_off()
    axes.set(xlabel="step", ylabel=TERMS[term])
    legend(axes, 2)


def _training_figure(curves: dict[str, xr.Dataset], term: str) -> Figure:
    rows = [
        [
            FITS[name][0],
            count(curve["step"].values[-1]),
            *(number(v, 4) for v in curve[term].values[[0, -1]]),
        ]
        for name, curve in curves.items()
    ]
    caption = f"{TERMS[term]}, during training."
    return Figure(
        name=f"training-{term.replace('_', '-')}",
        caption=caption,
        description=f"{caption} The joint fit goes from {rows[0][2]} to {rows[0][3]}.",
        table=Table(["Fit", "Steps", "At the start", "At the end"], rows),
        draw=partial(_draw_training, curves=curves, term=term),
    )


def _theorem(theorem: dict[str, Any]) -> list[Block]:
    names = {
        "fidelity": "Fidelity: L ≤ λ·W of the label specialist",
        "distribution": "Distribution: W ≤ L of the distribution specialist / λ",
    }
    rows = [
        [
            names[name],
            *(number(bound[key], 4) for key in ("lhs", "rhs", "slack", "margin")),
            bound["status"],
        ]
        for name, bound in theorem.items()
    ]
    blocks: list[Block] = [
        Heading("The theorem's bounds"),
        Text(THEOREM),
        Table(["Bound", "Left", "Right", "Slack", "Margin", "Status"], rows),
    ]
    if theorem["fidelity"]["by_construction"]:
        blocks.append(Text(BY_CONSTRUCTION))
    if theorem["fidelity"]["status"] == "not-applicable":
        blocks.append(Text("The bounds need labels, a reference, and a λ above zero."))
    return blocks


def training_section(record: Record) -> Section | None:
    summary = record.stored_summary
    correction = summary["correction"]
    if "training" not in record.tree.children:
        return None
    trained = record.tree.children["training"].children
    curves = {name: trained[name].to_dataset() for name in FITS if name in trained}
    present = {"label_loss": summary["rows"]["labelled"], "distance": summary["reference"]}
    facts = [
        (
            "Refined from",
            "the local estimate" if correction["start"] == "estimate" else "the raw score",
        ),
        (
            "λ, the distance's weight",
            f"{number(correction['distance_weight'])} points (L is in squared points, W in points)",
        ),
        (
            "Shift toward the reference's mean, after training",
            f"{signed(correction['shift'])} points",
        ),
    ]
    blocks: list[Block] = [
        Facts(facts),
        Gallery([_training_figure(curves, t) for t in TERMS if present[t]]),
    ]
    if correction["trade_off"]:
        rows = [[number(value, 4) for value in point.values()] for point in correction["trade_off"]]
        blocks.append(Table(["λ", "L", "W"], rows, "The trade-off between labels and reference"))
    return Section("training", "Training", blocks + _theorem(summary["theorem"]))
