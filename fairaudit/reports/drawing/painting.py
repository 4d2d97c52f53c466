"""A plot on a canvas, with the spacing that matplotlib's axes and legends have by default."""

import math
from collections.abc import Iterable

import numpy as np
from matplotlib import colormaps
from matplotlib.transforms import Bbox
from numpy.typing import ArrayLike

from fairaudit.contract import Array
from fairaudit.reports.drawing.canvas import Canvas, text_width
from fairaudit.reports.drawing.plot import Area, ErrorBars, HeatCells, Plot, PlotAxis, Polyline
from fairaudit.reports.drawing.style import (
    COLOUR_MAP,
    COLUMN_GAP,
    GREY,
    INK,
    KEY_LENGTH,
    LEGEND_SIZE,
    PALETTE,
    TEXT_SIZE,
    THIN,
    WIDTH,
)

TICK, TICK_GAP, LABEL_GAP = 3.5, 3.5, 4  # in points
ASCENT, DESCENT, LINE_SPACING = 0.76, 0.24, 1.2  # in font sizes, as are the next
LEGEND_TOP, KEY_GAP, KEY_HEIGHT, ENTRY_GAP = 0.9, 0.8, 0.7, 0.5


def _positions(values: ArrayLike, axis: PlotAxis, start: float, length: float) -> Array:
    """Return where the values lie along an axis, in points."""
    scaled, limits = np.asarray(values, dtype=float), np.array(axis.limits)
    if axis.logarithmic:  # on which zero and less lie far outside the plot
        scaled, limits = np.log10(np.maximum(scaled, 1e-300)), np.log10(limits)
    return np.asarray(start + length * (scaled - limits[0]) / (limits[1] - limits[0]))


def _across(plot: Plot, values: ArrayLike) -> Array:
    return _positions(values, plot.x, plot.frame.left, plot.frame.width)


def _up(plot: Plot, values: ArrayLike) -> Array:
    return _positions(values, plot.y, plot.frame.bottom, plot.frame.height)


def _points(plot: Plot, x: ArrayLike, y: ArrayLike) -> Array:
    return np.column_stack([_across(plot, x), _up(plot, y)])


def _widest(texts: Iterable[str], size: float) -> float:
    return max((text_width(line, size) for text in texts for line in text.split("\n")), default=0)


def _paint_line(canvas: Canvas, line: Polyline, path: ArrayLike, marked: ArrayLike) -> None:
    if line.linestyle:
        canvas.line(path, line.colour, line.width, line.linestyle)
    if line.marker:
        canvas.markers(marked, line.marker, line.marker_size, line.colour, line.hollow)


def _paint_area(canvas: Canvas, plot: Plot, area: Area) -> None:
    """Shade each stretch over which both curves are known."""
    lower, upper = _points(plot, area.x, area.lower), _points(plot, area.x, area.upper)
    known = np.isfinite(lower + upper).all(axis=1)
    stretches = np.flatnonzero(np.diff(known, prepend=False, append=False)).reshape(-1, 2)
    for start, stop in stretches:
        outline = np.vstack([lower[start:stop], upper[start:stop][::-1]])
        canvas.polygon(outline, area.colour, area.opacity)


def _paint_cells(canvas: Canvas, plot: Plot, cells: HeatCells) -> None:
    rows, columns = cells.values.shape
    x, y = _across(plot, range(columns + 1)), _up(plot, range(rows + 1))
    colours = colormaps[COLOUR_MAP]((cells.values / cells.reach + 1) / 2)
    for row, column in np.argwhere(np.isfinite(cells.values)):
        canvas.rectangle(x[column], y[row], x[column + 1], y[row + 1], tuple(colours[row, column]))


def _paint_marks(canvas: Canvas, plot: Plot) -> None:
    """Paint the cells and areas, the lines over them, and the guides on top."""
    frame = Bbox.from_bounds(*plot.frame)
    canvas.clip = frame
    for mark in plot.marks:
        if isinstance(mark, HeatCells):
            _paint_cells(canvas, plot, mark)
        elif isinstance(mark, Area):
            _paint_area(canvas, plot, mark)
    for mark in plot.marks:
        if isinstance(mark, ErrorBars):
            starts, ends = (_points(plot, mark.x[:, end], mark.y[:, end]) for end in (0, 1))
            canvas.segments(starts, ends, mark.colour, mark.width)
        elif isinstance(mark, Polyline):
            points = _points(plot, mark.x, mark.y)
            _paint_line(canvas, mark, points, points)
    for x in _across(plot, plot.x.guides):
        canvas.line([(x, frame.y0), (x, frame.y1)], PALETTE[INK], THIN, "--")
    for y in _up(plot, plot.y.guides):
        canvas.line([(frame.x0, y), (frame.x1, y)], PALETTE[INK], THIN, "--")
    canvas.clip = None


def _paint_x_axis(canvas: Canvas, plot: Plot) -> None:
    axis, (left, bottom, width, _) = plot.x, plot.frame
    ticks = np.array([(x, bottom) for x in _across(plot, axis.ticks)]).reshape(-1, 2)
    canvas.segments(ticks, ticks - (0, TICK), "black", THIN)
    angle, top = math.radians(axis.rotation), bottom - TICK - TICK_GAP
    baseline = top - ASCENT * TEXT_SIZE * math.cos(angle)
    for (x, _), text in zip(ticks, axis.tick_labels, strict=True):
        end = x - DESCENT * TEXT_SIZE * math.sin(angle)
        canvas.text(text, end, baseline, TEXT_SIZE, "right" if angle else "center", axis.rotation)
    if axis.label:
        depth = TEXT_SIZE * math.cos(angle)
        if angle:
            depth += _widest(axis.tick_labels, TEXT_SIZE) * math.sin(angle)
        baseline = top - depth - LABEL_GAP - ASCENT * TEXT_SIZE
        canvas.text(axis.label, left + width / 2, baseline, TEXT_SIZE, "center")


def _paint_y_axis(canvas: Canvas, plot: Plot) -> None:
    axis, (left, bottom, _, height) = plot.y, plot.frame
    ticks = np.array([(left, y) for y in _up(plot, axis.ticks)]).reshape(-1, 2)
    canvas.segments(ticks, ticks - (TICK, 0), "black", THIN)
    right = left - TICK - TICK_GAP
    for (_, y), text in zip(ticks, axis.tick_labels, strict=True):
        lines = text.split("\n")
        for index, line in enumerate(lines):
            rise = LINE_SPACING * ((len(lines) - 1) / 2 - index) - ASCENT / 2
            canvas.text(line, right, y + rise * TEXT_SIZE, TEXT_SIZE, "right")
    if axis.label:
        baseline = right - _widest(axis.tick_labels, TEXT_SIZE) - LABEL_GAP - DESCENT * TEXT_SIZE
        canvas.text(axis.label, baseline, bottom + height / 2, TEXT_SIZE, "center", 90)


def _paint_key(canvas: Canvas, mark: Polyline | Area, left: float, baseline: float) -> None:
    """Paint the sample of a mark that stands before its name in the legend."""
    right, top = left + KEY_LENGTH * LEGEND_SIZE, baseline + KEY_HEIGHT * LEGEND_SIZE
    if isinstance(mark, Area):
        canvas.rectangle(left, baseline, right, top, mark.colour, mark.opacity)
    else:
        y = (baseline + top) / 2
        _paint_line(canvas, mark, [(left, y), (right, y)], [((left + right) / 2, y)])


def _paint_legend(canvas: Canvas, plot: Plot) -> None:
    """Paint the legend's columns side by side, centred at the top of the figure."""
    indent, gap = (KEY_LENGTH + KEY_GAP) * LEGEND_SIZE, COLUMN_GAP * LEGEND_SIZE
    widths = [
        indent + _widest((mark.label for mark in column), LEGEND_SIZE)
        for column in plot.legend_columns
    ]
    left = (WIDTH - sum(widths) - gap * (len(widths) - 1)) / 2
    for column, width in zip(plot.legend_columns, widths, strict=True):
        baseline = plot.height - (LEGEND_TOP + ASCENT) * LEGEND_SIZE
        for mark in column:
            _paint_key(canvas, mark, left, baseline)
            for line in mark.label.split("\n"):
                canvas.text(line, left + indent, baseline, LEGEND_SIZE, "left")
                baseline -= LINE_SPACING * LEGEND_SIZE
            baseline -= (1 + ENTRY_GAP - LINE_SPACING) * LEGEND_SIZE
        left += width + gap


def painted(plot: Plot) -> str:
    """Return the plot as an SVG element."""
    canvas, (left, bottom, width, height) = Canvas(WIDTH, plot.height), plot.frame
    _paint_marks(canvas, plot)
    _paint_x_axis(canvas, plot)
    _paint_y_axis(canvas, plot)
    spines = [(left, bottom + height), (left, bottom), (left + width, bottom)]
    canvas.line(spines, PALETTE[GREY], THIN)
    _paint_legend(canvas, plot)
    return canvas.finished()
