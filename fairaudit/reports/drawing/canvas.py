"""Lines, shapes, markers and text on matplotlib's SVG renderer.

Positions are in points from the lower left corner. Arrays of them have the shape (points, 2).
"""

import io
import re
from functools import cache, lru_cache
from typing import Any, Literal

import numpy as np
from matplotlib.backend_bases import GraphicsContextBase
from matplotlib.backends.backend_svg import RendererSVG
from matplotlib.colors import to_rgba
from matplotlib.font_manager import FontProperties
from matplotlib.markers import MarkerStyle
from matplotlib.path import Path
from matplotlib.text import Text
from matplotlib.textpath import text_to_path
from matplotlib.transforms import Affine2D, Bbox, IdentityTransform
from matplotlib.typing import ColorType
from numpy.typing import ArrayLike

from fairaudit.reports.drawing.labels import is_ideograph

Alignment = Literal["left", "center", "right"]
DASHES = {"--": (3.7, 1.6), ":": (1, 1.65)}  # matplotlib's patterns, in line widths
IDENTITY = IdentityTransform()


@cache
def _font(size: float) -> FontProperties:
    """Return the plain font, whatever the user's settings make the default."""
    return FontProperties(
        family=["sans-serif"],
        style="normal",
        variant="normal",
        weight="normal",
        stretch="normal",
        size=size,
    )


@cache
def _marker_style(marker: str) -> MarkerStyle:
    return MarkerStyle(marker, "full")


@lru_cache(1024)
def text_width(line: str, size: float) -> float:
    """Return the width of one line. An ideograph, which matplotlib's font lacks, is a square."""
    narrow = "".join(character for character in line if not is_ideograph(character))
    width = text_to_path.get_text_width_height_descent(narrow, _font(size), ismath=False)[0]
    return float(width + size * (len(line) - len(narrow)))


class Canvas:
    """One SVG image. While `clip` is set, nothing is drawn outside it."""

    def __init__(self, width: float, height: float) -> None:
        self.clip: Bbox | None = None
        self._height, self._file = height, io.StringIO()
        no_metadata = dict.fromkeys(("Date", "Creator", "Format", "Type"))
        self._renderer: Any = RendererSVG(width, height, self._file, metadata=no_metadata)  # type: ignore[no-untyped-call]
        self._anchor = Text(rotation_mode="anchor")  # tells the renderer how a text is aligned
        self.rectangle(0, 0, width, height, "white")

    def _pen(self, colour: ColorType, width: float) -> GraphicsContextBase:
        pen = GraphicsContextBase()
        pen.set_foreground(colour)
        pen.set_linewidth(width)
        pen.set_clip_rectangle(self.clip)
        return pen

    def line(self, points: ArrayLike, colour: str, width: float, linestyle: str = "-") -> None:
        """Join the points. A NaN breaks the line."""
        pen = self._pen(colour, width)
        if linestyle in DASHES:
            pen.set_dashes(0, [length * width for length in DASHES[linestyle]])
        self._renderer.draw_path(pen, Path(points), IDENTITY)

    def segments(self, starts: ArrayLike, ends: ArrayLike, colour: str, width: float) -> None:
        """Join each start to its end."""
        breaks = np.full(np.shape(starts), np.nan)
        self.line(np.hstack([starts, ends, breaks]).reshape(-1, 2), colour, width)

    def polygon(self, corners: ArrayLike, colour: ColorType, opacity: float = 1) -> None:
        pen = self._pen("black", 0)
        self._renderer.draw_path(pen, Path(corners), IDENTITY, to_rgba(colour, opacity))

    def rectangle(
        self, x0: float, y0: float, x1: float, y1: float, colour: ColorType, opacity: float = 1
    ) -> None:
        self.polygon([(x0, y0), (x1, y0), (x1, y1), (x0, y1)], colour, opacity)

    def markers(
        self, points: ArrayLike, marker: str, size: float, colour: str, hollow: bool
    ) -> None:
        style, pen = _marker_style(marker), self._pen(colour, 1)
        pen.set_joinstyle(style.get_joinstyle())
        scaled = style.get_transform() + Affine2D().scale(size)
        face = to_rgba("white" if hollow else colour)
        self._renderer.draw_markers(pen, style.get_path(), scaled, Path(points), IDENTITY, face)

    def text(
        self, line: str, x: float, y: float, size: float, alignment: Alignment, angle: float = 0
    ) -> None:
        """Write one line whose baseline starts, is centred or ends at the position."""
        self._anchor.set_position((x, y))
        self._anchor.set_horizontalalignment(alignment)
        pen, from_top = self._pen("black", 0), self._height - y
        self._renderer.draw_text(pen, x, from_top, line, _font(size), angle, mtext=self._anchor)

    def finished(self) -> str:
        """Return the SVG element, on one line."""
        self._renderer.finalize()
        document = self._file.getvalue()
        return re.sub(r"\s*\n\s*", " ", document[document.index("<svg") :])
