"""The evidence: bias curves, surfaces and categories, before and after the correction."""

from __future__ import annotations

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
from fairaudit.evidence.summary import Judged, Scope, Summary
from fairaudit.reports.audit.advice import is_detailed
from fairaudit.reports.audit.first_screen import can_be_shown, foremost
from fairaudit.reports.audit.sentences import failing, scale_of, share_words
from fairaudit.reports.drawing import BLUE, INK, ORANGE
from fairaudit.reports.wording import band, bias_label, with_band
from fairaudit.results.frames import family_windows
from fairaudit.results.record import Record
from fairaudit.results.rows import shown_windows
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


def _counted(summary: Summary, table: Table) -> Table:
    """Without its third column, of labels, if the audit had none."""
    if summary.rows["labelled"]:
        return table
    columns, *rows = ([*row[:2], *row[3:]] for row in (table.columns, *table.rows))
    return replace(table, columns=columns, rows=rows)


@dataclass(frozen=True)
class Panel:
    """One family's windows at one stage, without those too small to be shown."""

    summary: Summary
    family: xr.Dataset
    stage: str
    judged: Judged

    along: str = ""  # which of the further windows, if `family` has those

    @property
    def title(self) -> str:
        return self.along or " × ".join(self.family["column"].values)

    @cached_property
    def windows(self) -> pd.DataFrame:
        frame = family_windows(self.family, self.summary)
        frame = frame[(frame["stage"] == self.stage) & (frame["rows"] > 0)]
        return frame if "category" in self.family.dims else frame[frame["rows"] >= FEWEST_SHOWN]

    @property
    def grids(self) -> xr.Dataset:
        return self.family[list(BAND)]

    def foremost(self, most: int) -> pd.DataFrame:
        """The failing windows and then the largest, in their own order."""
        ranked = self.windows.assign(fine=self.windows["verdict"] != "fail")
        return ranked.sort_values(["fine", "rows"], ascending=[True, False])[:most].sort_index()

    @property
    def guides(self) -> list[float]:
        return [-self.summary.tolerance.value, self.summary.tolerance.value]

    def _reach(self, bands: bool) -> float:
        """Both stages share a scale, which one thinly labelled window may not stretch."""
        limits = np.abs([self.grids["lower"].values, self.grids["upper"].values])
        limits = np.append(limits[np.isfinite(limits) & bands], 0)
        least = max(min(limits.max(), 1.5 * np.quantile(limits, 0.9)), self.guides[1])
        return float(1.1 * np.nanmax(np.abs(self.grids["bias"].values), initial=least)) or 1

    def curve(self, chart: Chart) -> Chart:
        x, reach, series = self.family["x"].values.tolist(), self._reach(bands=True), []
        styles: dict[str, SeriesStyle] = {"tenth": "dotted", "quarter": "line"}
        for width, style in styles.items():
            part = self.grids.sel(stage=self.stage, width=width).clip(-9 * reach, 9 * reach)
            y, lower, upper = (part[key].values.tolist() for key in BAND)
            name = f"{width}s, with band"
            series.append(Series(name, x, y, lower, upper, style=style, colour=COLOURS[self.stage]))
        own = [one.clearest for one in self.summary.affected if self.stage == "before"]
        own = [w for w in own if list(w.where) == [chart.x_label]]
        for at, window in enumerate(own or filter(None, [self.judged.deciding])):
            ends = window.where.get(chart.x_label)
            if isinstance(ends, tuple) and can_be_shown(self.summary, window):
                drawn = np.clip(np.nan_to_num(np.array(ends, float), nan=x[-1]), x[0], x[-1])
                drawn[0] = x[0] if ends[0] is None else drawn[0]
                title = "" if at else "reported window"
                series.append(
                    Series(title, list(drawn), [window.bias] * 2, style="span", colour=INK)
                )
        return replace(chart, series=series, y_range=(-reach, reach))

    def surface(self, chart: Chart) -> Chart:
        part, reach = self.grids.sel(stage=self.stage), self._reach(bands=False)
        x, y = (
            [span(at, at) for at in map(float, map("{:.3g}".format, part[n].values))] for n in "xy"
        )
        rows = zip(y, *(part[key].values.T.tolist() for key in BAND), strict=True)
        first, second = self.family["column"].values
        series = [Series(name, x, *numbers) for name, *numbers in rows]
        reached = (-reach, reach)
        return replace(
            chart, x_label=first, y_label=second, series=series, heat_map=True, y_range=reached
        )

    def categories(self, chart: Chart) -> Chart:
        shown, caption = self.foremost(MOST_DRAWN), chart.caption
        if len(self.windows) > MOST_DRAWN:
            caption += f" {MOST_DRAWN} of {len(self.windows):,} are drawn."
        y, lower, upper = (list(shown[key]) for key in BAND)
        x, colour = list(shown["where"]), COLOURS[self.stage]
        series = Series("bias, with band", x, y, lower, upper, colour=colour)
        return replace(chart, series=[series], caption=caption)

    def table(self, name: str) -> Table:
        scale, shown = scale_of(self.summary), self.foremost(MOST_LISTED)
        rows = [
            [
                *(place, count(rows), count(labels)),
                scale.figure(bias, True),
                band(scale, lower, upper),
                scale.figure(gap, True),
            ]
            for place, rows, labels, bias, lower, upper, gap in shown[
                ["where", "rows", "labels", "bias", "lower", "upper", "gap"]
            ].itertuples(index=False)
        ]
        marked = np.flatnonzero(shown["verdict"] == "fail").tolist()
        caption = "Marked rows are surely beyond the tolerance." * bool(marked)
        if len(shown) < len(self.windows):
            caption += f" These are {len(shown)} of {len(self.windows):,}; result.windows has all."
        return _counted(
            self.summary,
            Table([name, "Rows", "Labels", "Bias", "Band", "Gap"], rows, caption, marked),
        )

    def figure(self, at: int) -> Chart:
        name, scale = self.title, scale_of(self.summary)
        table, before = self.table(name), self.stage == "before"
        chart = Chart(
            name=f"bias-{at}" + "-after" * (not before),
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


def _levels(at: int, panel: Panel) -> list[Chart]:
    """Predicted beside observed, which is how a probability or a price is usually judged."""
    scale, kind = scale_of(panel.summary), kind_named(panel.family.attrs["kind"])
    if scale.linear or kind.surface:
        return []
    name, slides = " × ".join(panel.family["column"].values), kind.curve
    shown = panel.windows.query("width == 'tenth'") if slides else panel.foremost(MOST_DRAWN)
    known = (shown["labels"] >= 2 * FEWEST_UNITS) | (panel.summary.basis != "labels")
    shown = shown[known & (shown["rows"] >= FEWEST_SHOWN)].dropna(subset="fair")
    shown = shown.assign(fair=shown["fair"].clip(*scale.label_range))  # it is an estimate
    x = list((shown["x_from"] + shown["x_to"]) / 2 if slides else shown["where"])
    series = [
        Series("expected", x, list(shown["score"])),
        Series("observed", x, list(shown["fair"])),
    ]
    rows = [
        [place, number(score), number(fair), number(fair / score if score else None)]
        for place, score, fair in shown[["where", "score", "fair"]].itertuples(index=False)
    ]
    table = Table([name, "Expected", "Observed", "Observed over expected"], rows)
    caption = (
        "What the scores lead one to expect, and the mean fair score, "
        f"{'in tenths of' if slides else 'by'} {name}."
    )
    chart = Chart(f"levels-{at}", caption, name, scale.score_unit, series, table=table)
    return [chart] if rows else []


def _deciding(summary: Summary) -> Table:
    windows = [one.clearest for one in summary.affected]
    marked, scale = len(windows), scale_of(summary)
    every = [along for _, along in summary.families()]
    for along in (
        *(along for _, along in foremost(summary)),
        max(every, key=lambda a: a.reach or 0),
    ):
        windows += filter(None, [along.lowest, along.highest, along.widest or along.unsettled])
    distinct = {summary.words(w.where): w for w in windows}
    rows = [
        [
            place if can_be_shown(summary, w) else "A window of very few rows",
            *(percent(w.share, 1), count(w.labels)),
            *(with_band(scale, w), scale.figure(w.gap, True)),
        ]
        for at, (place, w) in enumerate(distinct.items())
        if at < marked or can_be_shown(summary, w)
    ]
    rows += [
        [
            f"{summary.words(ends.low)}, against {summary.words(ends.high)}",
            *(
                percent(ends.share, 1),
                ABSENT,
                f"at least {scale.figure(ends.least_bias)} at one of the two",
                ABSENT,
            ),
        ]
        for along in every
        if (ends := along.contrast)
        and ends.least_bias > (along.clearest.sure if along.clearest else 0)
    ]
    caption = (
        "The numbers behind the verdict: "
        + "everyone affected, then " * bool(marked)
        + "the extremes and the widest bands."
    )
    return _counted(
        summary,
        Table(["Window", "Share", "Labels", "Bias (band)", "Gap"], rows, caption, range(marked)),
    )


def _further(summary: Summary, windows: xr.Dataset, first: int) -> list[Block]:
    """Cuts and estimated categories, and any other windows along which the verdict fails."""
    alongs, kinds = (windows[name].values for name in ("along", "kind"))
    before = windows.sel(stage="before")
    fails = (before["status"] == "fail").values
    listed = np.array([kind_named(name).listed for name in kinds], dtype=bool)
    drawn = listed | fails & np.isin(alongs, failing(summary))
    blocks: list[Block] = [heading("Further windows")]
    if searched := int(np.sum(~listed & np.isfinite(before["lower"].values))):
        blocks.append(
            Text(
                FURTHER.format(count=count(searched))
                + f" {counted(np.sum(fails & ~listed), 'is', 'are')} surely beyond the tolerance."
            )
        )
    for at, title in enumerate(dict.fromkeys(alongs[drawn]), first):
        own = windows.isel(
            window=(alongs == title) & np.isin(kinds, kinds[drawn & (alongs == title)])
        )
        blocks.append(
            Panel(summary, own, "before", dict(summary.families())[title], title).figure(at)
        )
    return blocks if len(blocks) > 1 else []


def section(record: Record) -> Section | None:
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
    blocks: list[Block] = [Text(f"{scale.gap_definition} {method}"), _deciding(summary)]
    blocks += [Text(TWO_VIEWS)] * bool(summary.rows["labelled"])
    families, further = (
        [shown_windows(one, record.tree, summary.tolerance.value) for one in datasets]
        for datasets in (record.numbered("bias"), record.further_windows())
    )
    for at, family in enumerate(families):
        name = " × ".join(family["column"].values)
        along = dict(summary.families())[name]
        panels = [
            Panel(summary, family, stage, judged)
            for stage, judged in (("before", along), ("after", along.after))
            if judged and (stage == "before" or is_detailed(record))
        ]
        figures = [one.figure(at) for one in panels if one.windows["lower"].notna().any()]
        figures += _levels(at, panels[0]) if figures else []
        from_table = kind_named(family.attrs["kind"]).from_table
        title = f"{name}, in the reference's bands" if from_table else name
        thin = Text("No window has enough evidence to be shown.")
        blocks += [heading(title), *figures, *[thin] * (not figures)]
    blocks += [block for windows in further for block in _further(summary, windows, len(families))]
    return Section("bias", "Evidence on the bias", blocks)
