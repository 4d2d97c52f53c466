"""The evidence: bias curves, surfaces and categories, before and after the correction."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
import xarray as xr

from fairaudit import contract
from fairaudit.contract import Chart, Series
from fairaudit.contract.wording import FEWEST_SHOWN, count, number, percent, span
from fairaudit.evidence.estimates import FEWEST_LABELS
from fairaudit.evidence.summary import Judged, Summary, in_words
from fairaudit.reports import drawing
from fairaudit.reports.audit.first_screen import can_be_shown
from fairaudit.reports.audit.sentences import scale_of
from fairaudit.reports.charts import figure_of
from fairaudit.reports.drawing import BLUE, GREY, INK, ORANGE, bias_axis, label, legend
from fairaudit.reports.model import Block, Figure, Gallery, Heading, Section, Table, Text
from fairaudit.reports.wording import band, beside_band, with_band
from fairaudit.results.frames import family_windows
from fairaudit.results.record import Record

if TYPE_CHECKING:
    from matplotlib.axes import Axes

CAPTIONS = {"before": "The score as it is", "after": "After correction, on held-out labels"}
COLOURS = {"before": ORANGE, "after": BLUE}
MOST_DRAWN, MOST_LISTED = 16, 200  # categories
MOST_PRINTED = 20  # rows; of a longer table, style.css prints only the marked ones
METHOD = (
    "A window is a part of the population: a tenth or a quarter of the rows along an attribute, a "
    "third by a third along two, or a category. Its bias sets its gap against everyone's, so above "
    "zero means scored too high. A band is the range in which a bias likely lies; the bands hold "
    "together with {confidence} confidence. The verdict is a fail if a band lies wholly beyond the "
    "tolerance, or if an attribute's two ends differ by more than it allows. A pass needs every "
    "band inside it. Everyone's gap, the offset, is {offset}."
)
TWO_VIEWS = (
    "The verdict compares each window's mean score with its mean fair score. Among people with the "
    "same fair score, the difference can be another, even in its sign. The analysis adjusted-gap "
    "gives that second view."
)


@dataclass(frozen=True)
class Panel:
    """One family's windows at one stage, without those too small to be shown."""

    summary: Summary
    family: xr.Dataset
    stage: str
    judged: Judged

    @cached_property
    def windows(self) -> pd.DataFrame:
        frame = family_windows(self.family, self.summary.tolerance.value)
        frame = frame[(frame["stage"] == self.stage) & (frame["rows"] > 0)]
        small = frame["rows"] < FEWEST_SHOWN
        if "category" not in self.family.dims:
            return frame[~small]
        frame.loc[small & (frame["labels"] < FEWEST_LABELS), ["bias", "lower", "upper", "gap"]] = (
            None
        )
        return frame

    @cached_property
    def grids(self) -> xr.Dataset:
        return self.family[["bias", "lower", "upper"]].where(self.family["rows"] >= FEWEST_SHOWN)

    def foremost(self, most: int) -> pd.DataFrame:
        """The failing windows and then the largest, in their own order."""
        ranked = self.windows.assign(fine=self.windows["verdict"] != "fail")
        return ranked.sort_values(["fine", "rows"], ascending=[True, False])[:most].sort_index()

    def tolerance_lines(self, line: Any) -> None:
        line(0, color=GREY, linewidth=0.6)
        for sign, name in ((1, "tolerance"), (-1, None)):
            limit = sign * self.summary.tolerance.value
            line(limit, color=INK, linestyle="--", linewidth=0.8, label=name)

    def draw_curve(self, axes: Axes) -> None:
        colour, x, name = COLOURS[self.stage], self.family["x"].values, self.family["column"].item()
        # Both stages share a scale, which one thinly labelled window may not stretch.
        limits = np.abs([self.grids["lower"].values, self.grids["upper"].values])
        limits = np.append(limits[np.isfinite(limits)], 0)
        reach = min(limits.max(), 1.5 * np.quantile(limits, 0.9))
        biases = np.abs(self.grids["bias"].values)
        reach = 1.1 * biases[np.isfinite(biases)].max(
            initial=max(reach, self.summary.tolerance.value)
        )
        for width, style in (("tenth", ":"), ("quarter", "-")):
            part = self.grids.sel(stage=self.stage, width=width).clip(-9 * reach, 9 * reach)
            axes.fill_between(x, part["lower"], part["upper"], color=colour, alpha=0.2, linewidth=0)
            axes.plot(x, part["bias"], style, color=colour, label=f"{width}s, with band")
            if len(np.unique(x)) < len(x) / 3:  # so few distinct values that a line would hide them
                axes.vlines(x, part["lower"], part["upper"], color=colour, alpha=0.3)
        self.tolerance_lines(axes.axhline)
        own = [one.clearest for one in self.summary.affected if self.stage == "before"]
        own = [w for w in own if list(w.where) == [name]] or list(
            filter(None, [self.judged.deciding])
        )
        for at, window in enumerate(own):
            if isinstance(ends := window.where[name], tuple) and can_be_shown(self.summary, window):
                title = None if at else "reported window"
                axes.plot(
                    ends, np.full(2, window.bias, float), "|-", color=INK, markersize=9, label=title
                )
        axes.set(xlabel=label(name), ylim=(-reach, reach) if reach else None)
        bias_axis(axes.yaxis, scale_of(self.summary))
        legend(axes)

    def draw_surface(self, axes: Axes) -> None:
        part, tolerance = self.grids.sel(stage=self.stage), self.summary.tolerance.value
        biases = np.abs(self.grids["bias"].values)
        reach = biases[np.isfinite(biases)].max(initial=tolerance) or 1
        values = part["bias"].where(part["lower"].notnull()).values.T
        mesh = axes.pcolormesh(values, cmap="PuOr_r", vmin=-reach, vmax=reach)
        beyond = (part["lower"] > tolerance) | (part["upper"] < -tolerance)
        for cells, marker, name in (
            (beyond.values, "o", "surely beyond the tolerance"),
            (np.isnan(values.T), "x", "too few labels"),
        ):
            if cells.any():
                x, y = np.array(np.nonzero(cells)) + 0.5
                axes.plot(x, y, marker, label=name, color=INK, markersize=6, mfc="white")
        columns = self.family["column"].values
        for axis, name, column in zip((axes.xaxis, axes.yaxis), "xy", columns, strict=True):
            middles = [float(f"{value:.4g}") for value in part[name].values[::2]]
            axis.set_ticks(np.arange(part.sizes[name])[::2] + 0.5, [span(v, v) for v in middles])
            axis.set_label_text(label(column, 28))
        bar = axes.figure.colorbar(mesh)
        bias_axis(bar.ax.yaxis, scale_of(self.summary))
        if bar.solids is not None:
            bar.solids.set_rasterized(True)
        legend(axes)

    def draw_categories(self, axes: Axes) -> None:
        shown, colour = self.foremost(MOST_DRAWN), COLOURS[self.stage]
        upper = shown["upper"].replace(np.inf, np.nan).fillna(shown["bias"])
        axes.hlines(range(len(shown)), shown["lower"], upper, color=colour)
        axes.plot(shown["bias"], range(len(shown)), "o", color=colour, label="bias, with band")
        self.tolerance_lines(axes.axvline)
        drawing.category_axis(axes, list(shown["where"]))
        bias_axis(axes.xaxis, scale_of(self.summary))
        legend(axes)

    def table(self, name: str) -> Table:
        scale, shown = scale_of(self.summary), self.foremost(MOST_LISTED)
        rows = [
            [
                *(place, count(rows), count(labels)),
                beside_band(scale, bias, lower, upper),
                band(scale, lower, upper),
                beside_band(scale, gap, lower, upper),
            ]
            for place, rows, labels, bias, lower, upper, gap in shown[
                ["where", "rows", "labels", "bias", "lower", "upper", "gap"]
            ].itertuples(index=False)
        ]
        marked = np.flatnonzero(shown["verdict"] == "fail").tolist()
        caption = "Marked rows are surely beyond the tolerance." * bool(marked)
        if len(shown) < len(self.windows):
            caption += f" These are {len(shown)} of {len(self.windows):,}; result.windows has all."
        return Table([name, "Rows", "Labels", "Bias", "Band", "Gap"], rows, caption, marked)

    def figure(self, at: int) -> Figure:
        name, kind = " × ".join(self.family["column"].values), self.family.attrs["kind"]
        table, caption = self.table(name), f"{CAPTIONS[self.stage]}: {self.judged.verdict}."
        if kind not in ("attribute", "pair") and len(self.windows) > MOST_DRAWN:
            caption += f" {MOST_DRAWN} of {len(self.windows):,} categories are drawn."
        return Figure(
            name=f"bias-{at}" + "-after" * (self.stage == "after"),
            caption=caption,
            description=f"Bias along {name}. {caption}",
            table=table,
            draw={"attribute": self.draw_curve, "pair": self.draw_surface}.get(
                kind, self.draw_categories
            ),
            subject=name,
            printed=self.stage == "before"
            and bool(table.marked or len(table.rows) <= MOST_PRINTED),
        )


def _levels(at: int, panel: Panel) -> list[Figure]:
    """Predicted beside observed, which is how a probability or a price is usually judged."""
    scale, kind = scale_of(panel.summary), panel.family.attrs["kind"]
    if scale.linear or kind == "pair":
        return []
    name, slides = " × ".join(panel.family["column"].values), kind == "attribute"
    shown = panel.windows.query("width == 'tenth'") if slides else panel.foremost(MOST_DRAWN)
    known = (shown["labels"] >= FEWEST_LABELS) | (panel.summary.basis != "labels")
    shown = shown[known & (shown["rows"] >= FEWEST_SHOWN)].dropna(subset="fair")
    shown = shown.assign(fair=shown["fair"].clip(*scale.label_range))  # it is an estimate
    x = list((shown["x_from"] + shown["x_to"]) / 2 if slides else shown["where"])
    series = [
        Series("expected: mean score", x, list(shown["score"])),
        Series("observed: mean fair score", x, list(shown["fair"])),
    ]
    rows = [
        [place, number(score), number(fair), number(fair / score if score else None)]
        for place, score, fair in shown[["where", "score", "fair"]].itertuples(index=False)
    ]
    table = contract.Table([name, "Expected", "Observed", "Observed over expected"], rows)
    caption = f"Expected and observed, {'in tenths of' if slides else 'by'} {name}."
    chart = Chart(f"levels-{at}", caption, name, scale.score_unit, series, table=table)
    return [figure_of(chart)] if rows else []


def _deciding(summary: Summary) -> Table:
    windows = [one.clearest for one in summary.affected]
    failing, scale = len(windows), scale_of(summary)
    for _, along in summary.families():
        windows += filter(None, [along.lowest, along.highest, along.unsettled])
    distinct = {in_words(w.where): w for w in windows}
    rows = [
        [
            place if can_be_shown(summary, w) else "A window of very few rows",
            *(percent(w.share, 1), count(w.labels)),
            *(with_band(scale, w), beside_band(scale, w.gap, w.lower, w.upper)),
        ]
        for at, (place, w) in enumerate(distinct.items())
        if at < failing or can_be_shown(summary, w)
    ]
    caption = "The numbers behind the verdict: everyone affected, then the extremes."
    return Table(["Window", "Share", "Labels", "Bias (band)", "Gap"], rows, caption, range(failing))


def section(record: Record) -> Section | None:
    summary, scale = record.summary, scale_of(record.summary)
    if summary.verdict == "not-assessed":
        return None
    method = METHOD.format(
        offset=with_band(scale, summary.offset), confidence=percent(summary.confidence)
    )
    blocks: list[Block] = [Text(f"{scale.gap_definition} {method}"), _deciding(summary)]
    blocks += [Text(TWO_VIEWS)] * bool(summary.rows["labelled"])
    for at, family in enumerate(record.numbered("bias")):
        name = " × ".join(family["column"].values)
        along = dict(summary.families())[name]
        panels = [
            Panel(summary, family, stage, judged)
            for stage, judged in (("before", along), ("after", along.after))
            if judged
        ]
        figures = [one.figure(at) for one in panels if one.windows["lower"].notna().any()]
        figures += _levels(at, panels[0]) if figures else []
        title = name + ", in the reference's bands" * (family.attrs["kind"] == "bands")
        thin = Text("No window has enough rows and labels to be shown.")
        blocks += [Heading(title), Gallery(figures) if figures else thin]
    return Section("bias", "Evidence: where the score is biased", blocks)
