"""The evidence: bias curves, surfaces and categories, before and after the correction."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd
import xarray as xr

from fairaudit.contract.blocks import (
    Block,
    Chart,
    Section,
    Series,
    SeriesStyle,
    Table,
    Text,
    heading,
)
from fairaudit.contract.kinds import kind_named
from fairaudit.contract.privacy import FEWEST_SHOWN
from fairaudit.contract.wording import ABSENT, count, counted, number, percent, span
from fairaudit.evidence.summary import ColumnVerdict, Scope, Summary
from fairaudit.reports.audit.advice import is_detailed
from fairaudit.reports.audit.families import ShownFamily
from fairaudit.reports.audit.first_screen import can_be_shown, foremost
from fairaudit.reports.audit.sentences import failing, scale_of, share_words
from fairaudit.reports.drawing import BLUE, INK, ORANGE
from fairaudit.reports.wording import band, bias_label, with_band
from fairaudit.results.frames import family_windows
from fairaudit.results.record import Record
from fairaudit.stats import FEWEST_UNITS

CAPTIONS = {"before": "The score as it is", "after": "After correction, on held-out labels"}
COLOURS = {"before": ORANGE, "after": BLUE}
BAND = ("bias", "lower", "upper")
MOST_DRAWN, MOST_LISTED = 16, 200  # categories
MOST_PRINTED = 20  # rows; of a longer table, style.css prints only the marked ones
METHOD = (
    "A window is a part of the population: a range of an attribute, a category, or two of these "
    "together. Its bias is its mean gap set against everyone's, so above zero means {high}. A "
    "band is the range in which a bias likely lies; the bands hold together with {confidence} "
    "confidence. The verdict is a fail if a band lies wholly beyond the tolerance, or if an "
    "attribute's two ends differ by more than it allows. A pass needs the band inside the "
    "tolerance for every category, and for every window with {share} of the people. Everyone's "
    "mean gap, the offset, is {offset}. Biases and gaps are in {unit}."
)
FURTHER = (
    "{count} further windows were examined: narrow ranges, categories crossed with another "
    "column, and each column by the score's level, where a window is set against the others at "
    "that level."
)
TWO_VIEWS = (
    "The verdict compares each window's mean score with its mean fair score. Among people with the "
    "same fair score, the difference can be another, even in its sign. The analysis adjusted-gap "
    "gives that second view."
)


def _without_unused_labels(summary: Summary, table: Table) -> Table:
    """Return the table without its third column, of labels, if the audit had none."""
    if summary.rows["labelled"]:
        return table
    columns, *rows = ([*row[:2], *row[3:]] for row in (table.columns, *table.rows))
    return replace(table, columns=columns, rows=rows)


@dataclass(frozen=True)
class Panel:
    """One family's windows at one stage, without those too small to be shown."""

    summary: Summary
    family: xr.Dataset
    frame: pd.DataFrame  # the family's windows at every stage
    stage: str
    judged: ColumnVerdict

    along: str = ""  # which of the further windows, if `family` has those

    @property
    def title(self) -> str:
        return self.along or " × ".join(self.family["column"].values)

    @cached_property
    def windows(self) -> pd.DataFrame:
        """The windows that may be shown, with a row for each."""
        fewest = 1 if "category" in self.family.dims else FEWEST_SHOWN
        return self.frame[(self.frame["stage"] == self.stage) & (self.frame["rows"] >= fewest)]

    @cached_property
    def grids(self) -> xr.Dataset:
        """The bias and its band, over the family's dimensions."""
        return self.family[list(BAND)]

    def foremost(self, most: int) -> pd.DataFrame:
        """Return at most this many windows, in order: those that fail, and then the largest."""
        if len(self.windows) <= most:
            return self.windows
        ranked = self.windows.assign(fine=self.windows["verdict"] != "fail")
        return ranked.sort_values(["fine", "rows"], ascending=[True, False])[:most].sort_index()

    @property
    def guides(self) -> list[float]:
        return [-self.summary.tolerance.value, self.summary.tolerance.value]

    def _axis_limit(self, bands: bool) -> float:
        """Return the half-range of the bias axis.

        Both stages share it, and one thinly labelled window may not stretch it.
        """
        limits = np.abs([self.grids["lower"].values, self.grids["upper"].values])
        limits = np.append(limits[np.isfinite(limits) & bands], 0)
        least = max(min(limits.max(), 1.5 * np.quantile(limits, 0.9)), self.guides[1])
        return float(1.1 * np.nanmax(np.abs(self.grids["bias"].values), initial=least)) or 1

    def curve(self, chart: Chart) -> Chart:
        """Fill the chart with the bias along one attribute, and mark the reported windows."""
        x, limit, series = self.family["x"].values.tolist(), self._axis_limit(bands=True), []
        styles: dict[str, SeriesStyle] = {"tenth": "dotted", "quarter": "line"}
        for width, style in styles.items():
            part = self.grids.sel(stage=self.stage, width=width)
            band_values = np.array([part[key].values for key in BAND])
            y, lower, upper = band_values.clip(-9 * limit, 9 * limit).tolist()
            name = f"{width}s, with band"
            series.append(Series(name, x, y, lower, upper, style=style, colour=COLOURS[self.stage]))
        reported = []
        if self.stage == "before":
            clearest = (people.clearest for people in self.summary.affected)
            reported = [window for window in clearest if list(window.where) == [chart.x_label]]
        for index, window in enumerate(reported or filter(None, [self.judged.deciding])):
            ends = window.where.get(chart.x_label)
            if isinstance(ends, tuple) and can_be_shown(self.summary, window):
                extent = np.clip(np.nan_to_num(np.array(ends, float), nan=x[-1]), x[0], x[-1])
                if ends[0] is None:
                    extent[0] = x[0]
                title = "reported window" if index == 0 else ""
                series.append(
                    Series(title, list(extent), [window.bias] * 2, style="span", colour=INK)
                )
        return replace(chart, series=series, y_range=(-limit, limit))

    def surface(self, chart: Chart) -> Chart:
        """Fill the chart with a heat map of the bias over two attributes."""
        part, limit = self.grids.sel(stage=self.stage), self._axis_limit(bands=False)

        def ticks(axis: str) -> list[str]:
            centres = (float(f"{centre:.3g}") for centre in part[axis].values)
            return [span(centre, centre) for centre in centres]

        x, y = ticks("x"), ticks("y")
        rows = zip(y, *(part[key].values.T.tolist() for key in BAND), strict=True)
        first, second = self.family["column"].values
        series = [Series(name, x, *numbers) for name, *numbers in rows]
        y_range = (-limit, limit)
        return replace(
            chart, x_label=first, y_label=second, series=series, heat_map=True, y_range=y_range
        )

    def categories(self, chart: Chart) -> Chart:
        """Fill the chart with a dot and a band for each category."""
        windows, caption = self.foremost(MOST_DRAWN), chart.caption
        if len(self.windows) > MOST_DRAWN:
            caption += f" {MOST_DRAWN} of {len(self.windows):,} are drawn."
        y, lower, upper = (list(windows[key]) for key in BAND)
        x, colour = list(windows["where"]), COLOURS[self.stage]
        series = Series("bias, with band", x, y, lower, upper, colour=colour)
        return replace(chart, series=[series], caption=caption)

    def table(self, name: str) -> Table:
        """Return the numbers behind the figure, with the failing windows marked."""
        scale, windows = scale_of(self.summary), self.foremost(MOST_LISTED)
        rows = [
            [
                *(place, count(rows), count(labels)),
                scale.figure(bias, True),
                band(scale, lower, upper),
                scale.figure(gap, True),
            ]
            for place, rows, labels, bias, lower, upper, gap in windows[
                ["where", "rows", "labels", "bias", "lower", "upper", "gap"]
            ].itertuples(index=False)
        ]
        marked = np.flatnonzero(windows["verdict"] == "fail").tolist()
        caption = "Marked rows are surely beyond the tolerance." if marked else ""
        if len(windows) < len(self.windows):
            caption += (
                f" These are {len(windows)} of {len(self.windows):,}; result.windows has all."
            )
        return _without_unused_labels(
            self.summary,
            Table([name, "Rows", "Labels", "Bias", "Band", "Gap"], rows, caption, marked),
        )

    def figure(self, index: int) -> Chart:
        """Return the chart that suits the family. `index` goes into its name."""
        name, scale = self.title, scale_of(self.summary)
        table, before = self.table(name), self.stage == "before"
        chart = Chart(
            name=f"bias-{index}" if before else f"bias-{index}-after",
            caption=f"{CAPTIONS[self.stage]}: {self.judged.verdict}. Dashes mark the tolerance.",
            x_label=name,
            y_label=bias_label(scale),
            series=(),
            guides=self.guides,
            table=table,
            percent=scale.in_percent,
            printed=before and bool(table.marked or len(table.rows) <= MOST_PRINTED),
        )
        if "x" not in self.family.dims:
            return self.categories(chart)
        return self.surface(chart) if "y" in self.family.dims else self.curve(chart)


def _calibration_charts(index: int, panel: Panel) -> list[Chart]:
    """Return a chart of expected beside observed, as a probability or a price is usually judged."""
    scale, kind = scale_of(panel.summary), kind_named(panel.family.attrs["kind"])
    if scale.linear or kind.surface:
        return []
    name, is_curve = " × ".join(panel.family["column"].values), kind.curve
    windows = panel.windows.query("width == 'tenth'") if is_curve else panel.foremost(MOST_DRAWN)
    enough_labels = (windows["labels"] >= 2 * FEWEST_UNITS) | (panel.summary.basis != "labels")
    windows = windows[enough_labels & (windows["rows"] >= FEWEST_SHOWN)].dropna(subset="fair")
    windows = windows.assign(fair=windows["fair"].clip(*scale.label_range))  # it is an estimate
    x = list((windows["x_from"] + windows["x_to"]) / 2 if is_curve else windows["where"])
    series = [
        Series("expected", x, list(windows["score"])),
        Series("observed", x, list(windows["fair"])),
    ]
    rows = [
        [place, number(score), number(fair), number(fair / score if score else None)]
        for place, score, fair in windows[["where", "score", "fair"]].itertuples(index=False)
    ]
    table = Table([name, "Expected", "Observed", "Observed over expected"], rows)
    caption = (
        "What the scores lead one to expect, and the mean fair score, "
        f"{'in tenths of' if is_curve else 'by'} {name}."
    )
    chart = Chart(f"levels-{index}", caption, name, scale.score_unit, series, table=table)
    return [chart] if rows else []


def _deciding_table(summary: Summary) -> Table:
    """Return the windows and contrasts that decide the verdict, with the affected ones marked."""
    windows = [people.clearest for people in summary.affected]
    marked, scale = len(windows), scale_of(summary)
    families = [along for _, along in summary.families()]
    least_settled = max(families, key=lambda along: along.reach or 0)
    for along in (*(along for _, along in foremost(summary)), least_settled):
        windows += filter(None, [along.lowest, along.highest, along.widest or along.unsettled])
    distinct = {summary.words(window.where): window for window in windows}
    rows = [
        [
            place if can_be_shown(summary, window) else "A window of very few rows",
            percent(window.share, 1),
            count(window.labels),
            with_band(scale, window),
            scale.figure(window.gap, True),
        ]
        for index, (place, window) in enumerate(distinct.items())
        if index < marked or can_be_shown(summary, window)
    ]
    for along in families:
        ends, surest_window = along.contrast, along.clearest.least_size if along.clearest else 0
        if ends and ends.least_bias > surest_window:
            place = f"{summary.words(ends.low)}, against {summary.words(ends.high)}"
            bias = f"at least {scale.figure(ends.least_bias)} at one of the two"
            rows.append([place, percent(ends.share, 1), ABSENT, bias, ABSENT])
    affected = "everyone affected, then " if marked else ""
    caption = f"The numbers behind the verdict: {affected}the extremes and the widest bands."
    table = Table(["Window", "Share", "Labels", "Bias (band)", "Gap"], rows, caption, range(marked))
    return _without_unused_labels(summary, table)


def _further_blocks(summary: Summary, windows: xr.Dataset, first_index: int) -> list[Block]:
    """Return figures for cuts, estimated categories, and other windows where the verdict fails."""
    titles, kinds = (windows[name].values for name in ("along", "kind"))
    before = windows.sel(stage="before")
    fails = (before["status"] == "fail").values
    listed = np.array([kind_named(name).listed for name in kinds], dtype=bool)
    drawn = listed | (fails & np.isin(titles, failing(summary)))
    blocks: list[Block] = [heading("Further windows")]
    if searched := int(np.sum(~listed & np.isfinite(before["lower"].values))):
        beyond = f"{counted(np.sum(fails & ~listed), 'is', 'are')} surely beyond the tolerance."
        blocks.append(Text(f"{FURTHER.format(count=count(searched))} {beyond}"))
    for index, title in enumerate(dict.fromkeys(titles[drawn]), first_index):
        in_family = titles == title
        family = windows.isel(window=in_family & np.isin(kinds, kinds[drawn & in_family]))
        judged = dict(summary.families())[title]
        panel = Panel(summary, family, family_windows(family, summary), "before", judged, title)
        blocks.append(panel.figure(index))
    return blocks if len(blocks) > 1 else []


def section(record: Record, families: Sequence[ShownFamily]) -> Section | None:
    """Return the evidence on the bias, or None if the bias was not assessed."""
    summary, scale = record.summary, scale_of(record.summary)
    if summary.verdict == "not-assessed":
        return None
    method = METHOD.format(
        offset=with_band(scale, summary.offset),
        share=share_words((summary.scope or Scope()).smallest_share),
        confidence=percent(summary.confidence),
        unit="percent" if scale.relative else scale.bias_unit,
        high="that the score overstates the outcome" if summary.calibration else "scored too high",
    )
    blocks: list[Block] = [Text(f"{scale.gap_definition} {method}"), _deciding_table(summary)]
    if summary.rows["labelled"]:
        blocks.append(Text(TWO_VIEWS))
    for index, shown in enumerate(families):
        family = shown.dataset
        name = " × ".join(family["column"].values)
        along = dict(summary.families())[name]
        panels = [
            Panel(summary, family, shown.frame, stage, judged)
            for stage, judged in (("before", along), ("after", along.after))
            if judged and (stage == "before" or is_detailed(record))
        ]
        figures = [panel.figure(index) for panel in panels if panel.windows["lower"].notna().any()]
        from_table = kind_named(family.attrs["kind"]).from_table
        blocks.append(heading(f"{name}, in the reference's bands" if from_table else name))
        if figures:
            blocks += [*figures, *_calibration_charts(index, panels[0])]
        else:
            blocks.append(Text("No window has enough evidence to be shown."))
    for stored in record.further_windows():
        blocks += _further_blocks(summary, ShownFamily(record, stored).dataset, len(families))
    return Section("bias", "Evidence on the bias", blocks)
