"""An analysis's blocks as a report's: its charts are drawn from their descriptions."""

from __future__ import annotations

from collections.abc import Iterable
from functools import partial
from itertools import groupby
from typing import TYPE_CHECKING

import numpy as np

from fairaudit import contract
from fairaudit.contract import Chart, Series
from fairaudit.contract.wording import number, span
from fairaudit.reports.drawing import (
    INK,
    MARKERS,
    SERIES_COLOURS,
    category_axis,
    label,
    legend,
    tick,
)
from fairaudit.reports.model import Block, Figure, Gallery, Table, Text

if TYPE_CHECKING:
    from matplotlib.axes import Axes

MOST_DOTS = 20
DODGE = 0.5  # of a category's row, over which the dots of several series are spread


def _numbers(series: Series) -> list[contract.Array]:
    return [np.array(v, dtype=float) for v in (series.y, series.lower, series.upper)]


def draw_chart(axes: Axes, chart: Chart) -> None:
    names = list(dict.fromkeys(x for one in chart.series for x in one.x if isinstance(x, str)))
    for at, one in enumerate(chart.series):
        colour, marker = SERIES_COLOURS[at % len(SERIES_COLOURS)], MARKERS[at % len(MARKERS)]
        y, lower, upper = _numbers(one)
        banded = len(lower) and len(upper)
        if names:
            place = np.array([names.index(str(x)) for x in one.x], dtype=float)
            place += DODGE * ((at + 0.5) / len(chart.series) - 0.5)
            if banded:
                axes.hlines(place, lower, upper, color=colour)
            axes.plot(y, place, marker, color=colour, label=label(one.name, 30))
        else:
            if banded:
                axes.fill_between(
                    np.array(one.x), lower, upper, color=colour, alpha=0.2, linewidth=0
                )
            dots = marker if len(y) <= MOST_DOTS else ""
            axes.plot(one.x, y, marker=dots, color=colour, label=label(one.name, 30))
    for guide in chart.guides:
        (axes.axvline if names else axes.axhline)(guide, color=INK, linestyle="--", linewidth=0.8)
    if names:
        category_axis(axes, names)
        axes.set(xlabel=label(chart.y_label))
    else:
        axes.set(xlabel=label(chart.x_label), ylabel=label(chart.y_label, 32))
        if chart.log_x:
            axes.set_xscale("log")
            axes.xaxis.set_major_formatter(tick)
            axes.xaxis.set_minor_formatter("")
    legend(axes)


def _table(table: contract.Table) -> Table:
    return Table(table.columns, table.rows, table.caption, table.marked)


def figure_of(chart: Chart) -> Figure:
    rows = [
        [one.name, span(x, x) if isinstance(x, int | float) else str(x), number(y, 4)]
        for one in chart.series
        for x, y in zip(one.x, one.y, strict=True)
    ]
    table = (
        _table(chart.table)
        if chart.table
        else Table(["Series", chart.x_label, chart.y_label], rows)
    )
    draw = partial(draw_chart, chart=chart)
    return Figure(chart.name, chart.caption, chart.caption, table, draw, chart.x_label)


def report_blocks(blocks: Iterable[contract.Block]) -> list[Block]:
    """Charts that follow one another share a gallery."""
    made: list[Block] = []
    for _, run in groupby(blocks, key=lambda block: block.kind):
        figures = []
        for block in run:
            if isinstance(block, Chart):
                figures.append(figure_of(block))
            else:
                made.append(
                    _table(block) if block.kind == "table" else Text(block.text, block.lead)
                )
        made += [Gallery(figures)] if figures else []
    return made
