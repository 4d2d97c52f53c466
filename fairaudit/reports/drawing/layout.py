"""From a chart to its plot: the marks, the limits and ticks, the legend and the margins.

The margins are worked out from the lengths of the labels. Matplotlib's layout engines would draw
each figure twice to find them.
"""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from fairaudit.contract import Array, Chart, Series
from fairaudit.contract.wording import number, span
from fairaudit.reports.drawing.labels import (
    LONGEST_NAME,
    shortened,
    widest_line,
    width_of,
    wrapped,
)
from fairaudit.reports.drawing.plot import (
    Area,
    ErrorBars,
    HeatCells,
    Mark,
    Plot,
    PlotAxis,
    PlotFrame,
    Polyline,
)
from fairaudit.reports.drawing.style import HEIGHT, INK, PALETTE, WIDTH

MARKERS = "os^Dv<>"
LINESTYLES = {"dashed": "--", "dotted": ":", "points": ""}
MOST_DOTS = 20  # on a line
MOST_TICKS = 8
LEGEND_CHARACTERS, BELOW_CHARACTERS = 52, 16  # of a line of the legend, and of a name below a plot
LEGEND_LINES = 3  # that a figure of the usual height has room for
SIDE_CHARACTERS, SIDE_LINES = 22, 13  # of the names beside a plot of the usual size
DODGE = 0.5  # of a category's row, over which the dots of several series are spread
MARGIN = 0.05  # of the data's range, left free at each end of an axis
CHARACTER, LINE, PAD = 6.2, 13, 10  # in points
NO_POINTS = np.zeros(0)


def _numbers(series: Series) -> list[Array]:
    """Return a series' y, lower and upper, with NaN for whatever is not finite."""
    arrays = (np.array(values, dtype=float) for values in (series.y, series.lower, series.upper))
    return [np.where(np.isfinite(values), values, np.nan) for values in arrays]


def _colour(series: Series, index: int) -> str:
    return PALETTE[(index if series.colour is None else series.colour) % len(PALETTE)]


def _extent(marks: Sequence[Mark]) -> tuple[Array, Array]:
    """Return the x and y of every point that the marks draw."""
    xs, ys = [NO_POINTS], [NO_POINTS]
    for mark in marks:
        if isinstance(mark, HeatCells):
            continue
        if isinstance(mark, Area):
            x, y = np.column_stack([mark.x, mark.x]), np.column_stack([mark.lower, mark.upper])
        elif isinstance(mark, Polyline):
            x, y = mark.x[:, None], mark.y[:, None]
        else:
            x, y = mark.x, mark.y
        is_drawn = (np.isfinite(x) & np.isfinite(y)).all(axis=1)
        xs.append(x[is_drawn].ravel())
        ys.append(y[is_drawn].ravel())
    return np.concatenate(xs), np.concatenate(ys)


def _limits(values: Array, logarithmic: bool) -> tuple[float, float]:
    """Return limits that hold the values with a margin, also if there is one value or none."""
    values = values[np.isfinite(values)]
    if logarithmic:
        values = np.log10(values[values > 0])
    low, high = (float(values.min()), float(values.max())) if len(values) else (0.0, 0.0)
    if high - low <= 1e-13 * abs(high):
        half_range = 0.5 if logarithmic else MARGIN * (abs(high) or 1)
        low, high = low - half_range, high + half_range
    low, high = low - MARGIN * (high - low), high + MARGIN * (high - low)
    return (10**low, 10**high) if logarithmic else (low, high)


def _numeric_axis(
    label: str,
    limits: tuple[float, float],
    logarithmic: bool,
    most_ticks: int = 5,
    percent: bool = False,
    guides: Sequence[float] = (),
) -> PlotAxis:
    """Return an axis with ticks at round numbers."""
    from matplotlib.ticker import LogLocator, MaxNLocator

    low, high = sorted(limits)
    locator: Any = MaxNLocator(most_ticks, steps=[1, 2, 2.5, 5, 10])
    if logarithmic and high > 10 * low:
        locator = LogLocator(subs=(1,) if high > 100 * low else (1, 3), numticks=most_ticks + 2)
    ticks = [float(tick) for tick in locator.tick_values(low, high) if low <= tick <= high]
    rounded = [float(f"{tick:.10g}") if logarithmic else round(tick, 12) for tick in ticks]
    texts = [f"{number(100 * tick, 6)}%" if percent else span(tick, tick) for tick in rounded]
    return PlotAxis(label, limits, ticks, texts, logarithmic, guides)


def _named_axis(
    label: str, names: Sequence[str], first: float = 0
) -> tuple[PlotAxis, list[Polyline]]:
    """Return an x axis with a name at each position, and any entries for the legend.

    Names that are too long to stand below the plot are numbered, and the legend spells them out.
    """
    every = -(-len(names) // MOST_TICKS)
    texts, keys = [shortened(name, LONGEST_NAME) for name in names[::every]], []
    if widest_line(texts) > BELOW_CHARACTERS:
        entries = (f"({key}) {text}" for key, text in enumerate(texts, 1))
        keys = [
            Polyline(NO_POINTS, NO_POINTS, PALETTE[INK], wrapped(entry, LEGEND_CHARACTERS))
            for entry in entries
        ]
        texts = [f"({key})" for key in range(1, len(texts) + 1)]
    rotation = 30 if sum(map(width_of, texts)) > 34 else 0
    ticks = [first + position for position in range(0, len(names), every)]
    limits = (first - 0.5, first + len(names) - 0.5)
    return PlotAxis(label, limits, ticks, texts, rotation=rotation), keys


def _line_count(text: str) -> int:
    return text.count("\n") + 1


def _height_for(side_labels: Sequence[str]) -> float:
    """Return a height at which the names at the side do not run into each other."""
    lines = max(map(_line_count, side_labels), default=0)
    return HEIGHT + LINE * max(lines * len(side_labels) - SIDE_LINES, 0)


def _legend_columns(marks: Sequence[Mark]) -> list[list[Polyline | Area]]:
    """Return the labelled marks, in as many columns as fit across the figure."""
    entries = [mark for mark in marks if isinstance(mark, Polyline | Area) and mark.label]
    if not entries:
        return []
    widths = [0.9 * CHARACTER * widest_line([entry.label]) + 30 for entry in entries]
    count = len(entries) if sum(widths) < WIDTH else max(int(WIDTH // max(widths)), 1)
    columns = np.array_split(np.arange(len(entries)), count)
    return [[entries[index] for index in column] for column in columns]


def _framed(marks: Sequence[Mark], x: PlotAxis, y: PlotAxis, height: float = HEIGHT) -> Plot:
    """Leave room for the legend above, and for the labels at the side and below."""
    columns = _legend_columns(marks)
    column_lines = (sum(_line_count(entry.label) for entry in column) for column in columns)
    legend_lines = max(column_lines, default=0)
    height += (LINE + 1.5) * max(legend_lines - LEGEND_LINES, 0)
    slanted_width = overhang = 0.0
    if x.rotation:
        slanted_width = CHARACTER * widest_line(x.tick_labels)
    elif x.tick_labels:
        overhang = CHARACTER * width_of(x.tick_labels[-1]) / 2
    left = CHARACTER * widest_line(y.tick_labels) + PAD + (LINE + 5 if y.label else 0)
    left = max(left, 0.85 * slanted_width)
    bottom = LINE * (2 if x.label else 1) + PAD + slanted_width / 2
    right, top = max(PAD, overhang), PAD + (LINE + 1.5) * legend_lines
    frame = PlotFrame(left, bottom, WIDTH - left - right, height - bottom - top)
    return Plot(marks, x, y, columns, height, frame)


def _by_category(chart: Chart, names: list[str]) -> Plot:
    """Lay out dots with error bars, with the categories down the side and the first at the top."""
    share_rows = sum(len(series.x) for series in chart.series) > len(names)
    marks: list[Mark] = []
    for index, series in enumerate(chart.series):
        (values, lower, upper), colour = _numbers(series), _colour(series, index)
        rows = np.array([names.index(str(name)) for name in series.x], dtype=float)
        if share_rows:
            rows += DODGE * ((index + 0.5) / len(chart.series) - 0.5)
        if len(lower) and len(upper):
            ends = np.column_stack([lower, np.where(np.isnan(upper), values, upper)])
            marks.append(ErrorBars(ends, np.column_stack([rows, rows]), colour, 1.5))
        label = wrapped(series.name, LEGEND_CHARACTERS)
        marks.append(Polyline(values, rows, colour, label, marker=MARKERS[index % len(MARKERS)]))
    limits = _limits(np.append(_extent(marks)[0], chart.guides), chart.log_y)
    label = shortened(chart.y_label, 32)
    x = _numeric_axis(label, limits, chart.log_y, 3, chart.percent, chart.guides)
    side_labels = [wrapped(name, SIDE_CHARACTERS) for name in names]
    y = PlotAxis("", (len(names) - 0.5, -0.5), range(len(names)), side_labels)
    return _framed(marks, x, y, _height_for(side_labels))


def _histogram(series: Series, index: int, edges: Array, heights: Array) -> Mark:
    """Return a histogram's outline, which starts and ends at zero, or the area under it."""
    x, y = np.repeat(edges, 2), np.concatenate([[0], np.repeat(heights, 2), [0]])
    colour, label = _colour(series, index), wrapped(series.name, LEGEND_CHARACTERS)
    if series.style == "filled":
        return Area(x, np.zeros(len(x)), y, colour, 0.3, label)
    return Polyline(x, y, colour, label, "--" if index % 2 else "-", width=1.4)


def _series_marks(series: Series, index: int, shift: float) -> Iterator[Mark]:
    """Yield a series' band and its line, moved along x by `shift`."""
    (y, lower, upper), x = _numbers(series), np.array(series.x, dtype=float) + shift
    if series.style in ("steps", "filled"):
        yield _histogram(series, index, x, y[:-1])
        return
    colour, label = _colour(series, index), wrapped(series.name, LEGEND_CHARACTERS)
    if len(lower) and len(upper):
        if shift or len(np.unique(x)) < max(len(x) / 3, 2):  # too few places to show an area
            yield ErrorBars(np.column_stack([x, x]), np.column_stack([lower, upper]), colour, 1)
        else:
            yield Area(x, lower, upper, colour, 0.2)
    marker, size = MARKERS[index % len(MARKERS)], 4
    if series.style == "span":
        marker, size = "|", 9
    elif len(y) > MOST_DOTS:
        marker, size = marker if series.style == "points" else "", 2
    linestyle = LINESTYLES.get(series.style, "-")
    yield Polyline(x, y, colour, label, linestyle, marker=marker, marker_size=size)


def _y_limits(chart: Chart, values: Array) -> tuple[float, float]:
    """Return the chart's `y_range`, or else limits that fit the values and the guides."""
    if chart.y_range:
        low, high = chart.y_range
        if low != high and (min(low, high) > 0 or not chart.log_y):
            return low, high
    values = np.append(values, chart.guides)
    low, high = _limits(values, chart.log_y)
    has_histogram = any(series.style in ("steps", "filled") for series in chart.series)
    if has_histogram and not chart.log_y and values.min(initial=0) >= 0:
        low = 0  # the bars stand on the axis
    return low, high


def _over_numbers(chart: Chart) -> Plot:
    """Lay out the series over a numeric x axis, whose positions may have names."""
    marks: list[Mark] = []
    for index, series in enumerate(chart.series):
        shift = 0.06 * (index - len(chart.series) / 2 + 0.25) if chart.x_names else 0
        marks += _series_marks(series, index, shift)
    x_values, y_values = _extent(marks)
    if chart.x_names:
        x, keys = _named_axis(shortened(chart.x_label), chart.x_names)
        marks += keys
    else:
        limits = _limits(x_values, chart.log_x)
        most_ticks = 5 if max(limits) < 1e5 else 3
        x = _numeric_axis(shortened(chart.x_label), limits, chart.log_x, most_ticks)
    label, limits = shortened(chart.y_label, 28), _y_limits(chart, y_values)
    y = _numeric_axis(label, limits, chart.log_y, percent=chart.percent, guides=chart.guides)
    return _framed(marks, x, y)


def _heat_map(chart: Chart) -> Plot:
    """Lay out each series as a row of cells, and mark those beyond the guides or unknown."""
    values, lower, upper = np.array([_numbers(series) for series in chart.series]).swapaxes(0, 1)
    limit = max(chart.guides, default=0)
    reach = chart.y_range[1] if chart.y_range else np.nanmax(np.abs(values), initial=limit)
    marks: list[Mark] = [HeatCells(values, reach or 1)]
    for value, colour in ((reach, "#7f3b08"), (-reach, "#2d004b")):
        amount = f"{number(100 * value, 2, True)}%" if chart.percent else number(value, 2, True)
        marks.append(Polyline(NO_POINTS, NO_POINTS, colour, amount, marker="s", marker_size=7))
    for cells, marker, label in (
        ((lower > limit) | (upper < -limit), "o", "surely beyond"),
        (np.isnan(values), "x", "unknown"),
    ):
        if cells.any():
            rows, columns = np.array(np.nonzero(cells)) + 0.5
            marks.append(
                Polyline(
                    columns, rows, PALETTE[INK], label, marker=marker, marker_size=6, hollow=True
                )
            )
    names = [str(name) for name in chart.series[0].x]
    x, keys = _named_axis(shortened(chart.x_label, 28), names, 0.5)
    side_labels = [wrapped(series.name, SIDE_CHARACTERS) for series in chart.series]
    ticks = [row + 0.5 for row in range(len(values))]
    y = PlotAxis(shortened(chart.y_label, 24), (0, len(values)), ticks, side_labels)
    return _framed([*marks, *keys], x, y, _height_for(side_labels))


def laid_out(chart: Chart) -> Plot:
    """Return the chart's plot: a heat map, dots by category, or lines over numbers."""
    if chart.heat_map:
        return _heat_map(chart)
    names = [x for series in chart.series for x in series.x if isinstance(x, str)]
    return _by_category(chart, list(dict.fromkeys(names))) if names else _over_numbers(chart)
