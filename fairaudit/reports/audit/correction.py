"""The report's section on the correction: whether it helped, and what it changes."""

from __future__ import annotations

from collections.abc import Sequence

from fairaudit.contract import Scale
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
from fairaudit.contract.kinds import kind_named
from fairaudit.contract.privacy import FEWEST_SHOWN
from fairaudit.contract.wording import ABSENT, count, number, percent, span
from fairaudit.evidence.summary import Blind, Summary
from fairaudit.fitting.result import CORRECTED, FULL_FIT, LABELS_ONLY, UNCORRECTED
from fairaudit.reports.audit.advice import bias_left, correction_advice, is_detailed
from fairaudit.reports.audit.families import ShownFamily
from fairaudit.reports.audit.sentences import scale_of
from fairaudit.reports.drawing import BLUE, GREY, INK, ORANGE
from fairaudit.reports.wording import bias_label, digits_apart, with_band
from fairaudit.results.record import Record

FEWEST_FOR_HISTOGRAM = 100  # rows, below which its bars would be single people
LEGAL = (
    "The law restricts adjusting scores by protected attributes in places: in the US, "
    "42 USC 2000e-2(l) for employment tests, and Regulation B for age in credit. "
    "Using a correction needs legal review."
)
HELD_OUT = (
    "Held out means that each label is predicted by a fit that never saw it, with every choice "
    "made afresh. The typical error is the root of the mean squared error (RMSE)."
)
DISTANCE = "The distance (W1) is how far scores must move on average to match the reference."
METHODS = {
    UNCORRECTED: "The score as it is",
    CORRECTED: "The correction that is stored and applied",
    FULL_FIT: "The full fit, which also rescales the score and may use every column",
    LABELS_ONLY: "The full fit's start, refined on the labels alone",
    "linear": "A straight-line fit to the labels",
    "quantile-mapping": "Scores moved, rank by rank, onto the reference",
    "sighted": "The correction that sees the attributes",
    "parity": "Scores repaired until they no longer depend on the attributes",
    "iv-landweber": "A regression through the instruments",
    "default": "The default method: a local estimate, refined",
}
CANDIDATES = {
    "shift": "One shift for everyone",
    "less-bias": "The score less the bias that was shown",
    "full": "The full fit",
}
EQUAL_LABEL = (
    "A correction can lower the error and still take from a group at equal merit. Here each group "
    "is set against everyone else with the same label. A gap is widened if it grows by enough to "
    "matter, and is then surely not zero."
)
WIDENED = {None: "no", "average": "on average", "equal-label": "at an equal label"}
SERIES: dict[str, tuple[SeriesStyle, int]] = {
    "reference": ("filled", GREY),
    CORRECTED: ("steps", BLUE),
    UNCORRECTED: ("steps", ORANGE),
}


def distribution_figures(record: Record) -> list[Chart]:
    """Return a histogram of the scores and the reference, if enough rows and bins fill it."""
    histograms, summary = record.node("distributions"), record.summary
    if (
        summary.rows["used"] < FEWEST_FOR_HISTOGRAM
        or (histograms["share"] > 0).sum("bin").max() <= 2
    ):
        return []
    edges, sources = histograms["edges"].values, list(histograms["series"].values)
    bins = list(zip(map(span, edges, edges[1:]), histograms["share"].values.T, strict=True))
    subject = "outcomes that the scores predict" if summary.calibration else "scores"
    caption = f"The distribution of the {subject}"
    if "reference" in sources:
        caption += " and of the reference"
    if "below" in histograms:
        bins.insert(0, (f"below {number(edges[0], 6)}", histograms["below"].values))
        bins.append((f"above {number(edges[-1], 6)}", histograms["above"].values))
        outside = float((histograms["below"] + histograms["above"]).max())
        if outside > 0:
            caption += f". Up to {percent(outside, 1)} lie outside the plot"
    else:
        caption += ". The two end bins also hold all that lies beyond them"
    rows = [[place, *(percent(share, 1) for share in shares)] for place, shares in bins]
    name = "predicted outcome" if summary.calibration else summary.score
    titles = {source: source for source in sources} | {UNCORRECTED: "as scored"}
    series = []
    for source, shares in zip(sources, histograms["share"].values.tolist(), strict=True):
        style, colour = SERIES[source]
        series.append(
            Series(titles[source], edges.tolist(), [*shares, 0], style=style, colour=colour)
        )
    table = Table([name, *map(titles.__getitem__, sources)], rows)
    return [
        Chart("distributions", f"{caption}.", name, "rows", series[::-1], table=table, percent=True)
    ]


def _change_figures(record: Record, families: Sequence[ShownFamily]) -> list[Chart]:
    """Return a chart of the correction's mean change along each attribute. It needs no labels."""
    figures, unit = [], scale_of(record.summary).score_unit
    for index, family in enumerate(families):
        if not kind_named(family.stored.attrs["kind"]).curve:
            continue
        name, frame = family.stored["column"].item(), family.frame
        is_tenth = (frame["stage"] == "before") & (frame["width"] == "tenth")
        windows = frame[is_tenth & (frame["rows"] >= FEWEST_SHOWN)]
        x = ((windows["x_from"] + windows["x_to"]) / 2).tolist()
        series = Series("mean change", x, windows["change"].tolist())
        caption = (
            "How far the correction moves the "
            f"{'predicted outcome' if record.summary.calibration else 'score'}, in tenths of "
            f"{name}."
        )
        if len(windows):
            figures.append(Chart(f"change-{index}", caption, name, unit, [series], [0]))
    return figures


def _methods_table(summary: Summary) -> Table:
    """Return each method's held-out RMSE and distance, without the columns that are empty."""
    raw_rmse = summary.methods[UNCORRECTED].heldout_rmse
    digits = max(4, digits_apart(raw_rmse, summary.methods[CORRECTED].heldout_rmse))
    columns = {
        "Method": list(summary.methods),
        "What it is": [METHODS.get(name, "A baseline, for comparison") for name in summary.methods],
        "Typical error": [
            number(method.heldout_rmse, digits) for method in summary.methods.values()
        ],
        "Change (95% interval)": [
            ABSENT if name == UNCORRECTED else with_band(Scale(), method.rmse_change)
            for name, method in summary.methods.items()
        ],
        "Distance": [number(method.w1) for method in summary.methods.values()],
    }
    filled = {title: cells for title, cells in columns.items() if set(cells) != {ABSENT}}
    caption = f"Amounts are in {scale_of(summary).score_unit}."
    return Table(list(filled), list(zip(*filled.values(), strict=True)), caption)


def _methods_figure(summary: Summary) -> Chart:
    changes = {
        name: method.rmse_change
        for name, method in summary.methods.items()
        if method.rmse_change and name != UNCORRECTED
    }
    values, lower, upper = (
        [dict(change)[key] for change in changes.values()] for key in ("value", "lower", "upper")
    )
    series = Series("change, with 95% interval", list(changes), values, lower, upper)
    caption = "Each method's typical error on held-out labels, less the score's. Left is better."
    unit = scale_of(summary).score_unit
    return Chart("methods", caption, "Method", unit, [series], [0])


def _equal_label(summary: Summary) -> list[Block]:
    """Return the table of each group's gap at an equal label, before and after."""
    scale, changes = scale_of(summary), summary.correction.at_equal_label
    rows = [
        [
            f"{group.along} {group.where}",
            count(group.labels),
            *(scale.figure(gap, True, 2) for gap in (group.before, group.after)),
            with_band(scale, group.change),
            WIDENED[group.widened],
        ]
        for group in changes
    ]
    columns = ["Group", "Labels", "Gap before", "Gap after", "Change (95% interval)", "Widened"]
    marked = [index for index, group in enumerate(changes) if group.widened]
    table = Table(columns, rows, f"Amounts are in {scale.bias_unit}.", marked)
    return [heading("Each group's change at an equal label"), Text(EQUAL_LABEL), table]


def _blind(summary: Summary, blind: Blind) -> list[Block]:
    """Return the blind correction's trade-off between error and bias."""
    scale, raw_rmse = scale_of(summary), summary.methods[UNCORRECTED].heldout_rmse
    points = [point for point in blind.trade_off if point.bias_weight is not None]
    landmarks = {
        "stored": [(p.bias, p.rmse) for p in points if p.chosen],
        "sees the attributes": [(p.bias, p.rmse) for p in blind.trade_off if p not in points],
        "uncorrected": [(blind.uncorrected_bias, raw_rmse)],
    }

    series = [Series("blind", [p.bias for p in points], [p.rmse for p in points], colour=GREY)]
    series += [
        Series(name, [bias], [error], style="points", colour=colour)
        for (name, pairs), colour in zip(landmarks.items(), (BLUE, INK, ORANGE), strict=True)
        for bias, error in pairs
    ]
    named = [(f"blind, weight {number(p.bias_weight)} on bias", p.bias, p.rmse) for p in points]
    named += [(name, *point) for name, pairs in landmarks.items() for point in pairs]
    rows = [[name, scale.figure(bias), number(error, 4)] for name, bias, error in named]
    caption = "Error against bias, the latter as the correction that sees the attributes finds it."
    table = Table(["Correction", "Typical bias left", "Typical error"], rows)
    revealed = [(name, percent(share)) for name, share in blind.revealed.items()]
    return [
        heading("Without the attributes"),
        Text("This correction was trained with the attributes, and is applied without them."),
        Chart(
            "blind",
            caption,
            "typical bias left",
            "typical error",
            series,
            table=table,
            printed=True,
        ),
        Table(["Attribute or group", "Share that the features reveal"], revealed),
    ]


def section(record: Record, families: Sequence[ShownFamily]) -> Section | None:
    """Return the section on the correction, or None if none was fitted."""
    summary, correction, scale = record.summary, record.summary.correction, scale_of(record.summary)
    if not correction.fitted:
        return None
    if not is_detailed(record):
        return Section("correction", "The correction", [Text(correction_advice(summary))])
    pairs = [
        ("Method", f"{correction.method}, blind" if correction.blind else f"{correction.method}"),
        ("What is stored", CANDIDATES[correction.candidate]),
        ("Reference", summary.reference or "none, so the fit uses the labels alone"),
    ]
    if left := correction.after:
        pairs += [("Bias left", bias_left(scale, left))]
        pairs += [(bias_label(scale, "Average gap left"), with_band(scale, left.offset))]
    if correction.half_width is not None:
        title = f"{percent(correction.coverage)} interval"
        pairs.append((title, scale.interval_words(correction.half_width)))
    table = _methods_table(summary)
    definitions = {"Typical error": HELD_OUT, "Distance": DISTANCE}
    if sampled := summary.rows.get("sampled"):
        definitions["Distance"] += (
            f" A method's is that of a random sample of {count(sampled)} rows."
        )
    terms = [text for column, text in definitions.items() if column in table.columns]
    figures = [_methods_figure(summary)] if summary.methods[CORRECTED].rmse_change else []
    blocks: list[Block] = [
        Text(correction_advice(summary)),
        Text(LEGAL),
        facts(pairs),
        Text(" ".join(terms)),
        table,
        *(figures + distribution_figures(record) + _change_figures(record, families)),
        *(_equal_label(summary) if correction.at_equal_label else ()),
        *(_blind(summary, correction.blind) if correction.blind else ()),
    ]
    return Section("correction", "The correction", blocks)
