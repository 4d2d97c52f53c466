"""A chart that has been laid out: its marks in the data's units, and its frame in points."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from fairaudit.contract import Array


@dataclass(frozen=True)
class Polyline:
    """Points that are joined, marked, or both, in matplotlib's codes. A NaN breaks the line.

    A line with a label and no points is only an entry in the legend.
    """

    x: Array
    y: Array
    colour: str
    label: str = ""
    linestyle: str = ""
    width: float = 1.5
    marker: str = ""
    marker_size: float = 4
    hollow: bool = False


@dataclass(frozen=True)
class Area:
    """The shaded region between two curves."""

    x: Array
    lower: Array
    upper: Array
    colour: str
    opacity: float
    label: str = ""


@dataclass(frozen=True)
class ErrorBars:
    """Straight lines, whose ends `x` and `y` each have the shape (bars, 2)."""

    x: Array
    y: Array
    colour: str
    width: float


@dataclass(frozen=True)
class HeatCells:
    """Unit squares of shape (rows, columns), coloured by values from −`reach` to `reach`."""

    values: Array
    reach: float


Mark = Polyline | Area | ErrorBars | HeatCells


@dataclass(frozen=True)
class PlotAxis:
    """One axis. `guides` are the positions of dashed lines across it."""

    label: str
    limits: tuple[float, float]
    ticks: Sequence[float]
    tick_labels: Sequence[str]
    logarithmic: bool = False
    guides: Sequence[float] = ()
    rotation: float = 0  # of the tick labels, in degrees


class PlotFrame(NamedTuple):
    """The rectangle inside the axes, measured from the figure's lower left corner."""

    left: float
    bottom: float
    width: float
    height: float


@dataclass(frozen=True)
class Plot:
    """All that a renderer needs. `height` is the whole figure's."""

    marks: Sequence[Mark]
    x: PlotAxis
    y: PlotAxis
    legend_columns: Sequence[Sequence[Polyline | Area]]
    height: float
    frame: PlotFrame
