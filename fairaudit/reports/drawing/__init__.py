"""Charts, drawn in one style that is safe for colour-blind readers and for any text in a label.

`layout` makes every choice: the marks, limits, ticks and margins of a `Plot`. `as_figure` puts a
plot on matplotlib axes, for users to work on. `as_svg` gives the same plot straight to matplotlib's
SVG renderer, for reports, since making the axes takes most of a figure's time.
"""

from fairaudit.reports.drawing.as_figure import drawn
from fairaudit.reports.drawing.as_svg import data_uri, svg
from fairaudit.reports.drawing.labels import width_of
from fairaudit.reports.drawing.style import BLUE, GREEN, GREY, INK, ORANGE, PALETTE, WIDTH

__all__ = [
    "BLUE",
    "GREEN",
    "GREY",
    "INK",
    "ORANGE",
    "PALETTE",
    "WIDTH",
    "data_uri",
    "drawn",
    "svg",
    "width_of",
]
