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
from fairaudit.contract.wording import FEWEST_SHOWN, count, number, percent, span
from fairaudit.evidence.estimates import FEWEST_LABELS
from fairaudit.evidence.summary import Judged, Summary, in_words
from fairaudit.reports.audit.first_screen import can_be_shown
from fairaudit.reports.audit.sentences import scale_of
from fairaudit.reports.drawing import BLUE, INK, ORANGE
from fairaudit.reports.wording import band, beside_band, bias_label, with_band
from fairaudit.results.frames import family_windows
from fairaudit.results.record import Record

CAPTIONS = {"before": "The score as it is", "after": "After correction, on held-out labels"}
COLOURS = {"before": ORANGE, "after": BLUE}
BAND = ("bias", "lower", "upper")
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
        x, y = ([span(*[float(f"{at:.4g}")] * 2) for at in part[n].values] for n in "xy")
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

    def figure(self, at: int) -> Chart:
        name, scale = " × ".join(self.family["column"].values), scale_of(self.summary)
        table, before = self.table(name), self.stage == "before"
        chart = Chart(
            name=f"bias-{at}" + "-after" * (not before),
            caption=f"{CAPTIONS[self.stage]}: {self.judged.verdict}. Dashes mark the tolerance.",
            x_label=name,
            y_label=bias_label(scale),
            series=(),
            guides=self.guides,
            table=table,
            percent=scale.relative,
            printed=before and bool(table.marked or len(table.rows) <= MOST_PRINTED),
        )
        forms = {"attribute": self.curve, "pair": self.surface}
        return forms.get(self.family.attrs["kind"], self.categories)(chart)


def _levels(at: int, panel: Panel) -> list[Chart]:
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
    table = Table([name, "Expected", "Observed", "Observed over expected"], rows)
    caption = f"Expected and observed, {'in tenths of' if slides else 'by'} {name}."
    chart = Chart(f"levels-{at}", caption, name, scale.score_unit, series, table=table)
    return [chart] if rows else []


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
        blocks += [heading(title), *figures, *[thin] * (not figures)]
    return Section("bias", "Evidence: where the score is biased", blocks)
