"""A chart, drawn: one style, safe for colour-blind readers and for any text in a label.

The margins are worked out from the lengths of the labels. Matplotlib's own layout engines draw
each figure twice to find them.
"""

from __future__ import annotations

import base64
import io
import re
import textwrap
import unicodedata
import warnings
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

import numpy as np

from fairaudit.contract import Array, Chart, Series
from fairaudit.contract.wording import number, span

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.axis import Axis
    from matplotlib.figure import Figure

# Okabe and Ito's palette. Series also differ in line style or marker.
PALETTE = ("#d55e00", "#0072b2", "#009e73", "#cc79a7", "#56b4e9", "#e69f00", "#6b7280", "#1f2933")
ORANGE, BLUE, GREEN, GREY, INK = 0, 1, 2, 6, 7
MARKERS = "os^Dv<>"
LINES = {"dashed": "--", "dotted": ":", "points": ""}
MOST_DOTS = 20  # on a line
MOST_TICKS = 8
LONGEST_NAME = 160  # characters of a name that are shown whole: two races and a sex fit
LEGEND_CHARACTERS, BELOW_CHARACTERS = 52, 16  # of a line of the legend, and of a name below a plot
IDEOGRAPH = 1.7  # characters, as wide as one that is Chinese, Japanese or Korean
LEGEND_LINES = 3  # that a figure of the usual height has room for
SIDE_CHARACTERS, SIDE_LINES = 22, 13  # of the names beside a plot of the usual size
DODGE = 0.5  # of a category's row, over which the dots of several series are spread
WIDTH, HEIGHT = 360, 245  # in points, as are the next three
CHARACTER, LINE, PAD = 6.2, 13, 10
STYLE: dict[Any, Any] = {
    "text.parse_math": False,
    "text.usetex": False,
    "svg.fonttype": "none",
    "svg.hashsalt": "fairaudit",
    "font.size": 9.5,
    "font.sans-serif": ["DejaVu Sans", "Verdana", "Arial"],
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.edgecolor": PALETTE[GREY],
    "lines.markersize": 4,
    "legend.frameon": False,
    "legend.fontsize": 8.5,
}


def width_of(text: str) -> float:
    """Return the text's width, in characters of the Latin alphabet."""
    return sum(
        IDEOGRAPH if unicodedata.east_asian_width(character) in "WF" else 1 for character in text
    )


def _widest_line(texts: Iterable[str]) -> float:
    return max((width_of(line) for text in texts for line in text.split("\n")), default=0)


def _label(text: str, longest: int = 36) -> str:
    """Return users' text, shortened in the middle, and without the characters that XML forbids."""
    text = re.sub(r"[\x00-\x1f\x7f-\x9f\ufffe\uffff]", " ", text)
    text = "\u200b" + text if text.startswith("_") else text  # a legend hides names like _this
    if width_of(text) <= longest:
        return text
    length = int(longest * len(text) / width_of(text))
    return f"{text[: length - length // 3 - 1]}…{text[-(length // 3) :]}"


def _wrapped(name: str, width: int = SIDE_CHARACTERS) -> str:
    """Return a name on as many lines as it takes. An equation such as "k = 2" stays on one."""
    text = re.sub(r"\b(\w) = ", "\\1\u00a0=\u00a0", _label(name, LONGEST_NAME))
    tries = (textwrap.wrap(text, characters) for characters in range(width, 0, -1))
    return "\n".join(next(lines for lines in tries if _widest_line(lines) <= width))


def _height(names: Sequence[str]) -> float:
    """Return a height at which the names at the side do not run into each other."""
    lines = max((_wrapped(name).count("\n") + 1 for name in names), default=0)
    return HEIGHT + LINE * max(lines * len(names) - SIDE_LINES, 0)


def _numbers(series: Series) -> list[Array]:
    """Return a series' y, lower and upper, with NaN for whatever is not finite."""
    values = (np.array(v, dtype=float) for v in (series.y, series.lower, series.upper))
    return [np.where(np.isfinite(v), v, np.nan) for v in values]


def _colour(series: Series, position: int) -> str:
    return PALETTE[(position if series.colour is None else series.colour) % len(PALETTE)]


def _set_ticks(axis: Axis, logarithmic: bool, percent: bool = False, most: int = 5) -> list[str]:
    """Give an axis of numbers fixed ticks, and return their texts."""
    from matplotlib.ticker import LogLocator, MaxNLocator

    low, high = sorted(axis.get_view_interval())
    locator: Any = MaxNLocator(most, steps=[1, 2, 2.5, 5, 10])
    if logarithmic and high > 10 * low:
        locator = LogLocator(subs=(1,) if high > 100 * low else (1, 3), numticks=most + 2)
    places = [place for place in locator.tick_values(low, high) if low <= place <= high]
    rounded = [float(f"{place:.10g}") if logarithmic else round(place, 12) for place in places]
    texts = [f"{number(100 * place, 6)}%" if percent else span(place, place) for place in rounded]
    axis.set_ticks(places, texts)
    axis.set_ticks([], minor=True)
    return texts


def _by_category(axes: Axes, chart: Chart, names: list[str]) -> list[str]:
    """Plot categories down the side, the first at the top, and return their labels."""
    shared = sum(len(series.x) for series in chart.series) > len(names)
    for index, series in enumerate(chart.series):
        y, lower, upper = _numbers(series)
        place = np.array([names.index(str(x)) for x in series.x], dtype=float)
        if shared:
            place += DODGE * ((index + 0.5) / len(chart.series) - 0.5)
        if len(lower) and len(upper):
            axes.hlines(
                place, lower, np.where(np.isnan(upper), y, upper), color=_colour(series, index)
            )
        marker = MARKERS[index % len(MARKERS)]
        name = _wrapped(series.name, LEGEND_CHARACTERS)
        axes.plot(y, place, marker, color=_colour(series, index), label=name)
    for guide in chart.guides:
        axes.axvline(guide, color=PALETTE[INK], linestyle="--", linewidth=0.8)
    axes.set(xscale="log" if chart.log_y else "linear", xlabel=_label(chart.y_label, 32))
    _set_ticks(axes.xaxis, chart.log_y, chart.percent, most=3)
    axes.set_yticks(range(len(names)), texts := [_wrapped(name) for name in names])
    axes.set_ylim(len(names) - 0.5, -0.5)
    return texts


def _plot_series(axes: Axes, series: Series, index: int, shift: float) -> None:
    (y, lower, upper), x = _numbers(series), np.array(series.x, dtype=float) + shift
    colour, name = _colour(series, index), _wrapped(series.name, LEGEND_CHARACTERS)
    if series.style in ("steps", "filled"):
        look: Any = {"fill": True, "alpha": 0.3} if series.style == "filled" else {"linewidth": 1.4}
        axes.stairs(
            y[:-1], x, color=colour, label=name, linestyle="--" if index % 2 else "-", **look
        )
        return
    if len(lower) and len(upper):
        if shift or len(np.unique(x)) < max(len(x) / 3, 2):  # too few places to show an area
            axes.vlines(x, lower, upper, color=colour, linewidth=1)
        else:
            axes.fill_between(x, lower, upper, color=colour, alpha=0.2, linewidth=0)
    marker, size = MARKERS[index % len(MARKERS)], 4
    if series.style == "span":
        marker, size = "|", 9
    elif len(y) > MOST_DOTS:
        marker, size = marker if series.style == "points" else "", 2
    axes.plot(x, y, ls=LINES.get(series.style, "-"), marker=marker, ms=size, c=colour, label=name)


def _name_positions(axes: Axes, names: Sequence[str], first: float = 0) -> None:
    """Name the positions on the x axis. Long names are numbered, and go into the legend."""
    every = -(-len(names) // MOST_TICKS)
    texts = [_label(name, LONGEST_NAME) for name in names[::every]]
    if _widest_line(texts) > BELOW_CHARACTERS:
        for key, text in enumerate(texts, 1):
            axes.plot([], [], " ", label=_wrapped(f"({key}) {text}", LEGEND_CHARACTERS))
        texts = [f"({key})" for key in range(1, len(texts) + 1)]
    slanted = sum(map(width_of, texts)) > 34
    places = first + np.arange(len(names))[::every]
    axes.set_xticks(
        places, texts, rotation=30 if slanted else 0, ha="right" if slanted else "center"
    )
    axes.set_xlim(first - 0.5, first + len(names) - 0.5)


def _over_numbers(axes: Axes, chart: Chart) -> list[str]:
    """Plot the series over a numeric x axis, and return the labels of the y ticks."""
    for index, series in enumerate(chart.series):
        shift = 0.06 * (index - len(chart.series) / 2 + 0.25) if chart.x_names else 0
        _plot_series(axes, series, index, shift)
    for guide in chart.guides:
        axes.axhline(guide, color=PALETTE[INK], linestyle="--", linewidth=0.8)
    if chart.log_x or chart.log_y:
        axes.set(**{f"{n}scale": "log" for n, on in (("x", chart.log_x), ("y", chart.log_y)) if on})
    axes.set(xlabel=_label(chart.x_label), ylabel=_label(chart.y_label, 28), ylim=chart.y_range)
    if chart.x_names:
        _name_positions(axes, chart.x_names)
    else:
        _set_ticks(axes.xaxis, chart.log_x, most=5 if max(axes.get_xlim()) < 1e5 else 3)
    return _set_ticks(axes.yaxis, chart.log_y, chart.percent)


def _heat_map(axes: Axes, chart: Chart) -> list[str]:
    """Plot each series as a row of cells, and return the rows' labels."""
    values, lower, upper = np.array([_numbers(series) for series in chart.series]).swapaxes(0, 1)
    limit = max(chart.guides, default=0)
    reach = chart.y_range[1] if chart.y_range else np.nanmax(np.abs(values), initial=limit)
    axes.pcolormesh(values, cmap="PuOr_r", vmin=-(reach or 1), vmax=reach or 1)
    for value, colour in ((reach, "#7f3b08"), (-reach, "#2d004b")):
        amount = f"{number(100 * value, 2, True)}%" if chart.percent else number(value, 2, True)
        axes.plot([], [], "s", color=colour, markersize=7, label=amount)
    for cells, marker, name in (
        ((lower > limit) | (upper < -limit), "o", "surely beyond"),
        (np.isnan(values), "x", "unknown"),
    ):
        if cells.any():
            y, x = np.array(np.nonzero(cells)) + 0.5
            axes.plot(x, y, marker, label=name, color=PALETTE[INK], markersize=6, mfc="white")
    _name_positions(axes, [str(x) for x in chart.series[0].x], 0.5)
    texts = [_wrapped(series.name) for series in chart.series]
    axes.set_yticks(np.arange(len(texts)) + 0.5, texts)
    axes.set(xlabel=_label(chart.x_label, 28), ylabel=_label(chart.y_label, 24))
    return texts


def _legend(axes: Axes) -> int:
    """Put the legend above the plot, and return how many lines high it is."""
    if not (names := axes.get_legend_handles_labels()[1]):
        return 0
    widths = [0.9 * CHARACTER * _widest_line([name]) + 30 for name in names]
    columns = len(names) if sum(widths) < WIDTH else max(int(WIDTH // max(widths)), 1)
    axes.figure.legend(loc="upper center", ncols=columns, handlelength=1.4, columnspacing=1)
    lines = np.array([name.count("\n") + 1 for name in names])
    return int(max(column.sum() for column in np.array_split(lines, columns)))


def _lay_out(figure: Figure, axes: Axes, side: list[str], height: float = HEIGHT) -> None:
    """Leave room for the legend, the texts at the `side`, and those below."""
    legend = _legend(axes)
    height += (LINE + 1.5) * max(legend - LEGEND_LINES, 0)
    figure.set_figheight(height / 72)
    left = CHARACTER * _widest_line(side) + PAD + (LINE + 5 if axes.get_ylabel() else 0)
    below = axes.get_xticklabels()
    slant = _widest_line(t.get_text() for t in below if t.get_rotation()) * CHARACTER
    last = width_of(below[-1].get_text()) * CHARACTER / 2 if below and not slant else 0
    left, bottom = max(left, 0.85 * slant), LINE * (2 if axes.get_xlabel() else 1) + PAD + slant / 2
    across, up = WIDTH - left - max(PAD, last), height - bottom - PAD - (LINE + 1.5) * legend
    axes.set_position((left / WIDTH, bottom / height, across / WIDTH, up / height))


@contextmanager
def _styled() -> Iterator[None]:
    import matplotlib

    with matplotlib.rc_context(STYLE), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")  # the reader's fonts draw the text
        yield


def drawn(chart: Chart) -> Figure:
    """Return the chart as a matplotlib figure."""
    from matplotlib.figure import Figure

    with _styled():
        figure = Figure(figsize=(WIDTH / 72, HEIGHT / 72))
        axes = figure.add_subplot()
        names = list(
            dict.fromkeys(x for series in chart.series for x in series.x if isinstance(x, str))
        )
        if chart.heat_map:
            height = _height([series.name for series in chart.series])
            _lay_out(figure, axes, _heat_map(axes, chart), height)
        elif names:
            _lay_out(figure, axes, _by_category(axes, chart, names), _height(names))
        else:
            _lay_out(figure, axes, _over_numbers(axes, chart))
    return figure


def svg(chart: Chart) -> str:
    """Return the chart as SVG on one line, in which text stays text."""
    text, nothing = io.StringIO(), dict.fromkeys(("Date", "Creator", "Format", "Type"))
    with _styled():
        drawn(chart).savefig(text, format="svg", metadata=nothing)
    drawing = text.getvalue()
    return re.sub(r"\s*\n\s*", " ", drawing[drawing.index("<svg") :])


def data_uri(drawing: str) -> str:
    return "data:image/svg+xml;base64," + base64.b64encode(drawing.encode()).decode()
