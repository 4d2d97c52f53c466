"""A chart as a matplotlib figure with ordinary axes, which users can change and save."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from fairaudit.contract import Chart
from fairaudit.reports.drawing.layout import laid_out
from fairaudit.reports.drawing.plot import Area, ErrorBars, Mark, Polyline
from fairaudit.reports.drawing.style import COLOUR_MAP, INK, PALETTE, THIN, WIDTH, styled

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure


def _add(axes: Axes, mark: Mark) -> None:
    from matplotlib.collections import LineCollection

    if isinstance(mark, Polyline):
        axes.plot(
            mark.x,
            mark.y,
            color=mark.colour,
            label=mark.label,
            linestyle=mark.linestyle,
            linewidth=mark.width,
            marker=mark.marker,
            markersize=mark.marker_size,
            markerfacecolor="white" if mark.hollow else mark.colour,
        )
    elif isinstance(mark, Area):
        shading: dict[str, Any] = {"color": mark.colour, "alpha": mark.opacity, "linewidth": 0}
        axes.fill_between(mark.x, mark.lower, mark.upper, label=mark.label, **shading)
    elif isinstance(mark, ErrorBars):
        segments = list(np.stack([mark.x, mark.y], axis=-1))
        axes.add_collection(LineCollection(segments, colors=mark.colour, linewidths=mark.width))
    else:
        axes.pcolormesh(mark.values, cmap=COLOUR_MAP, vmin=-mark.reach, vmax=mark.reach)


def drawn(chart: Chart) -> Figure:
    """Return the chart as a matplotlib figure."""
    from matplotlib.figure import Figure

    plot = laid_out(chart)
    x, y, (left, bottom, width, height) = plot.x, plot.y, plot.frame
    with styled():
        figure = Figure(figsize=(WIDTH / 72, plot.height / 72))
        axes = figure.add_subplot()
        axes.set_position((left / WIDTH, bottom / plot.height, width / WIDTH, height / plot.height))
        axes.set_autoscale_on(False)
        axes.set_xscale("log" if x.logarithmic else "linear")
        axes.set_yscale("log" if y.logarithmic else "linear")
        for mark in plot.marks:
            _add(axes, mark)
        for add_line, guides in ((axes.axvline, x.guides), (axes.axhline, y.guides)):
            for guide in guides:
                add_line(guide, color=PALETTE[INK], linestyle="--", linewidth=THIN)
        alignment = "right" if x.rotation else "center"
        axes.set_xticks(x.ticks, x.tick_labels, rotation=x.rotation, ha=alignment)
        axes.set_yticks(y.ticks, y.tick_labels)
        axes.minorticks_off()
        axes.set(xlabel=x.label, ylabel=y.label, xlim=x.limits, ylim=y.limits)
        if plot.legend_columns:
            figure.legend(loc="upper center", ncols=len(plot.legend_columns))
    return figure
