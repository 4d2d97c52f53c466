"""The technical appendix: how the correction was trained, and the theorem's bounds."""

from __future__ import annotations

import numpy as np
import xarray as xr

from fairaudit.contract.blocks import (
    Block,
    Chart,
    Section,
    Series,
    SeriesStyle,
    Table,
    Text,
    facts,
    heading,
)
from fairaudit.contract.wording import count, number, signed
from fairaudit.evidence.summary import Bound
from fairaudit.reports.drawing import BLUE, GREEN, ORANGE
from fairaudit.results.record import Record

OBJECTIVE = (
    "Training minimises J = L + λ·W + Ω: the error on the labels, the distance to the reference, "
    "and a penalty. For a ratio or a probability, W and the shift are on the logarithm or logit."
)
BY_DISTANCE = "Training minimises the distance W to the reference, and a penalty."
THEOREM = (
    "Theorem 1 of arXiv:2402.15477 bounds L by a specialist trained on the labels alone, and W by "
    "one trained on the reference alone. The slack allows for specialists that are not perfect. "
    "The margin is a specialist's J minus the joint fit's. These bounds certify the optimisation, "
    "not fairness."
)
BY_CONSTRUCTION = (
    "The joint fit started from the label specialist, so the fidelity bound holds by construction."
)
FITS: dict[str, tuple[str, SeriesStyle, int]] = {
    "joint": ("joint fit", "line", BLUE),
    "labels": ("label specialist", "dashed", ORANGE),
    "distribution": ("distribution specialist", "dotted", GREEN),
}
TERMS = {"label_loss": "L, the error on the labels", "distance": "W, the distance"}
BOUNDS = {
    "fidelity": "Fidelity: L ≤ the label specialist's λ·W + slack",
    "distribution": "Distribution: W ≤ the distribution specialist's L / λ + slack",
}


def _figure(curves: dict[str, xr.Dataset], term: str) -> Chart:
    """Return a chart of one term of the objective over the training steps, for each fit."""
    rows, series = [], []
    for name, curve in curves.items():
        title, style, colour = FITS[name]
        steps, losses = curve["step"].values, curve[term].values
        rows.append([title, count(steps[-1]), number(losses[0], 4), number(losses[-1], 4)])
        series.append(Series(title, list(steps), list(losses), style=style, colour=colour))
    values = np.concatenate([curve[term].values for curve in curves.values()])
    return Chart(
        name=f"training-{term.replace('_', '-')}",
        caption=f"{TERMS[term]}, during training.",
        x_label="step",
        y_label=TERMS[term],
        series=series,
        table=Table(["Fit", "Steps", "At the start", "At the end"], rows),
        log_y=bool(values.max() > 100 * values.min() > 0),
    )


def _inequality(bound: Bound) -> str:
    left, right, slack = bound.lhs or 0, bound.rhs or 0, bound.slack or 0
    sign = "≤" if left <= right + slack else "≈"
    if bound.status == "violated":
        sign = ">"
    total = f"{number(right, 4)} + {number(slack, 4)} = {number(right + slack, 4)}"
    return f"{number(left, 4)} {sign} {total}"


def _theorem(theorem: dict[str, Bound]) -> list[Block]:
    rows = [
        [BOUNDS[name], _inequality(bound), number(bound.margin, 4), bound.status]
        for name, bound in theorem.items()
        if bound.status != "not-applicable"
    ]
    if not rows:
        return [Text("The theorem's bounds need labels, a reference, and a λ above zero.")]
    return [
        heading("The theorem's bounds"),
        Text(THEOREM),
        Table(["Bound", "In numbers", "Margin", "Status"], rows),
        *([Text(BY_CONSTRUCTION)] if theorem["fidelity"].by_construction else []),
    ]


def section(record: Record) -> Section | None:
    """Return the appendix on training, or None if nothing was trained."""
    summary, correction = record.summary, record.summary.correction
    if "training" not in record.tree.children:
        return None
    trained = record.tree.children["training"].children
    curves = {name: trained[name].to_dataset() for name in FITS if name in trained}
    start = "the local estimate" if correction.start == "estimate" else "the score"
    pairs = [("Refined from", start)]
    if summary.reference:
        pairs += [("λ, the distance's weight", number(correction.distance_weight))]
        pairs += [("Shift toward the reference's mean", signed(correction.shift))]
    present = {"label_loss": summary.rows["labelled"], "distance": summary.reference}
    stepped = any(curve.sizes["step"] > 1 for curve in curves.values())
    rows = [[number(value, 4) for _, value in point] for point in correction.trade_off]
    blocks: list[Block] = [
        Text(OBJECTIVE if summary.rows["labelled"] else BY_DISTANCE),
        facts(pairs),
        *(_figure(curves, term) for term in TERMS if present[term] and stepped),
        Table(["λ", "L", "W"], rows, "The trade-off between labels and reference"),
        *(_theorem(summary.theorem) if summary.rows["labelled"] else ()),
    ]
    return Section("training", "Technical appendix: training", blocks)
