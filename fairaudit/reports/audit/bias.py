"""Bias curves and surfaces, before and after the correction."""

from __future__ import annotations

from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
import xarray as xr

from fairaudit.reports.drawing import BLUE, GREY, INK, ORANGE, label, legend
from fairaudit.reports.model import Block, Figure, Gallery, Heading, Section, Table, Text
from fairaudit.reports.wording import band, count, number, signed, span, surest, where, with_band
from fairaudit.results.record import Record

if TYPE_CHECKING:
    from matplotlib.axes import Axes

CAPTIONS = {"before": "The score as it is", "after": "After correction, on held-out labels"}
COLOURS = {"before": ORANGE, "after": BLUE}
METHOD = (
    "A gap is a score minus its fair score. The mean gap of everyone is the offset: {offset}. "
    "The bias in a window of the population is its mean gap minus the offset, so above zero "
    "means scored too high. Curves slide over tenths and quarters of the rows, and surfaces over "
    "thirds by thirds. The bands hold for all windows at once with {confidence:.0%} confidence. "
    "A band wholly beyond the tolerance in any window is a fail; a pass needs every band inside."
)


def _draw_curve(axes: Axes, curve: xr.Dataset, stage: str, tolerance: float) -> None:
    colour, x = COLOURS[stage], curve["x"].values
    for width, style in (("tenth", ":"), ("quarter", "-")):
        part = curve.sel(stage=stage, width=width)
        axes.fill_between(x, part["lower"], part["upper"], color=colour, alpha=0.2, linewidth=0)
        axes.plot(x, part["bias"], style, color=colour, label=f"{width}s, with band")
        if len(np.unique(x)) < len(x) / 3:  # so few distinct values that a line would hide them
            axes.vlines(x, part["lower"], part["upper"], color=colour, alpha=0.3)
    axes.axhline(0, color=GREY, linewidth=0.6)
    for sign, name in ((1, "tolerance"), (-1, None)):
        axes.axhline(sign * tolerance, color=INK, linestyle="--", linewidth=0.8, label=name)
    # Both stages share a scale, which one thinly labelled window may not stretch.
    limits = np.abs([curve["lower"].values, curve["upper"].values])
    reach = min(np.nanmax(limits), 1.5 * np.nanquantile(limits, 0.9))
    reach = 1.1 * max(reach, float(np.abs(curve["bias"]).max()), tolerance)
    axes.set(xlabel=label(curve["column"].item()), ylabel="bias, in points")
    if reach:
        axes.set_ylim(-reach, reach)
    legend(axes)


def _draw_surface(axes: Axes, surface: xr.Dataset, stage: str, tolerance: float) -> None:
    part = surface.sel(stage=stage)
    reach = max(float(np.abs(surface["bias"]).max()), tolerance) or 1
    mesh = axes.pcolormesh(part["bias"].values.T, cmap="PuOr_r", vmin=-reach, vmax=reach)
    axes.set_facecolor("#c9ced4")
    across, up = np.nonzero(((part["lower"] > tolerance) | (part["upper"] < -tolerance)).values)
    marks: dict[str, Any] = {"color": "white", "markeredgecolor": INK, "markersize": 6}
    axes.plot(across + 0.5, up + 0.5, "o", label="surely beyond the tolerance", **marks)
    for axis, name, column in zip(
        (axes.xaxis, axes.yaxis), "xy", part["column"].values, strict=True
    ):
        axis.set_ticks(
            np.arange(part.sizes[name])[::2] + 0.5, [number(v) for v in part[name].values[::2]]
        )
        axis.set_label_text(label(column, 32))
    bar = axes.figure.colorbar(
        mesh, label="bias, in points", ticks=[-reach, 0, reach], format="%.2g"
    )
    if bar.solids is not None:
        bar.solids.set_rasterized(True)
    legend(axes)


def _draw_change(axes: Axes, curve: xr.Dataset) -> None:
    axes.plot(curve["x"], curve["change"].sel(width="tenth"), color=BLUE)
    axes.axhline(0, color=GREY, linewidth=0.6)
    axes.set(xlabel=label(curve["column"].item()), ylabel="mean change, in points")


def _windows(dataset: xr.Dataset) -> pd.DataFrame:
    """A row per distinct window, with its place in words."""
    frame = dataset.drop_vars("column").to_dataframe().reset_index().dropna(subset="rows")
    axes = [axis for axis in "xy" if axis in dataset.dims]
    frame["place"] = [
        " × ".join(span(row[f"{axis}_from"], row[f"{axis}_to"]) for axis in axes)
        for row in frame.to_dict("records")
    ]
    return frame.drop_duplicates("place")


def _figure(
    at: int, dataset: xr.Dataset, stage: str, family: dict[str, Any], tolerance: float
) -> Figure:
    name = " × ".join(dataset["column"].values)
    rows = [
        [w.place, count(w.rows), count(w.labels), signed(w.bias), band(w.lower, w.upper)]
        for w in _windows(dataset.sel(stage=stage)).itertuples()
    ]
    window = surest(family)
    clearest = f" It is clearest at {where(window)}: {with_band(window, 'bias')}." if window else ""
    is_curve = dataset.attrs["kind"] == "attribute"
    draw, remark = (_draw_curve, "") if is_curve else (_draw_surface, " Grey is too few labels.")
    return Figure(
        name=f"bias-{at}" + ("-after" if stage == "after" else ""),
        caption=f"{CAPTIONS[stage]}: {family['verdict']}.{remark}",
        description=f"Bias along {name}. {CAPTIONS[stage]}: {family['verdict']}.{clearest}",
        table=Table([name, "Rows", "Labels", "Bias", "Band"], rows),
        draw=lambda axes: draw(axes, dataset, stage, tolerance),
    )


def change_figures(record: Record) -> list[Figure]:
    """What the correction does along each attribute. It needs no labels."""
    figures = []
    for at, curve in enumerate(record.numbered("bias")):
        if curve.attrs["kind"] == "attribute":
            name = curve["column"].item()
            windows = _windows(curve.sel(stage="before", width="tenth"))
            rows = [[w.place, count(w.rows), signed(w.change)] for w in windows.itertuples()]
            caption = f"Corrected minus uncorrected score along {name}."
            extent = f"It runs from {band(windows['change'].min(), windows['change'].max())}."
            table = Table([name, "Rows", "Mean change"], rows)
            draw = partial(_draw_change, curve=curve)
            figures.append(Figure(f"change-{at}", caption, f"{caption} {extent}", table, draw))
    return figures


def section(record: Record) -> Section | None:
    summary = record.stored_summary
    if summary["offset"] is None:
        return None
    method = METHOD.format(offset=with_band(summary["offset"]), confidence=summary["confidence"])
    blocks: list[Block] = [Text(method)]
    for at, dataset in enumerate(record.numbered("bias")):
        if dataset.attrs["kind"] == "group":
            continue
        name = " × ".join(dataset["column"].values)
        family = summary[f"{dataset.attrs['kind']}s"][name]
        stages = {"before": family, "after": family["after"]}
        figures = [
            _figure(at, dataset, stage, judged, summary["tolerance"]["value"])
            for stage, judged in stages.items()
            if judged and judged["reach"] is not None
        ]
        blocks += [
            Heading(name),
            Gallery(figures) if figures else Text("No window has enough labels."),
        ]
    return Section("bias", "Where the score is biased", blocks)
