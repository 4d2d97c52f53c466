"""Figures: one style, safe for colour-blind readers and for any text in a label."""

from __future__ import annotations

import base64
import io
import re
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

from fairaudit.reports.model import Figure

if TYPE_CHECKING:
    import matplotlib.figure
    from matplotlib.axes import Axes

# Okabe and Ito's palette. Series also differ in line style or marker.
BLUE, ORANGE, GREEN, PINK, SKY, GOLD = (
    "#0072b2",
    "#d55e00",
    "#009e73",
    "#cc79a7",
    "#56b4e9",
    "#e69f00",
)
GREY, INK = "#6b7280", "#1f2933"
COLOURS = (BLUE, ORANGE, GREEN, PINK, SKY, GOLD, GREY)
SERIES_COLOURS = (ORANGE, BLUE, *COLOURS[2:])  # before and after the correction, then any others
MARKERS = "os^Dv<>"
LONGEST_LABEL = 44

STYLE: dict[Any, Any] = {
    "text.parse_math": False,
    "text.usetex": False,
    "svg.fonttype": "none",
    "svg.hashsalt": "fairaudit",
    "font.size": 9.5,
    "font.sans-serif": ["DejaVu Sans", "Verdana", "Arial"],
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.edgecolor": GREY,
    "axes.formatter.limits": (-4, 7),
    "axes.formatter.useoffset": False,
    "lines.markersize": 4,
    "legend.frameon": False,
    "legend.fontsize": 8.5,
}


def label(text: str, longest: int = LONGEST_LABEL) -> str:
    """Users' text, shortened to fit and without the control characters that XML forbids."""
    text = re.sub(r"[\x00-\x1f\x7f-\x9f\ufffe\uffff]", " ", text)
    text = "\u200b" + text if text.startswith("_") else text  # a legend hides names like _this
    return text if len(text) <= longest else text[: longest - 1] + "…"


def legend(axes: Axes, columns: int = 3) -> None:
    axes.legend(
        loc="lower left",
        bbox_to_anchor=(0, 1),
        ncols=columns,
        borderaxespad=0.2,
        handlelength=1.6,
        columnspacing=1.2,
    )


def category_axis(axes: Axes, names: list[str]) -> None:
    """Categories down the side, the first at the top."""
    axes.set_yticks(range(len(names)), [label(name, 20) for name in names])
    axes.set_ylim(len(names) - 0.5, -0.5)
    axes.figure.subplots_adjust(left=0.33)


@contextmanager
def _styled() -> Iterator[None]:
    import matplotlib

    with matplotlib.rc_context(STYLE), warnings.catch_warnings():
        warnings.filterwarnings(
            "ignore", "Glyph .* missing"
        )  # the reader's own fonts draw the text
        yield


def drawn(figure: Figure) -> matplotlib.figure.Figure:
    import matplotlib.figure

    with _styled():
        canvas = matplotlib.figure.Figure(figsize=(5, 3.4))
        # Fixed margins: measuring the text would double the time to draw.
        canvas.subplots_adjust(left=0.16, right=0.97, bottom=0.15, top=0.86)
        axes = canvas.add_subplot()
        axes.locator_params(nbins=6)
        figure.draw(axes)
    return canvas


def svg(figure: Figure) -> str:
    text = io.StringIO()
    with _styled():
        drawn(figure).savefig(
            text, format="svg", metadata=dict.fromkeys(("Date", "Creator", "Format", "Type"))
        )
    drawing = text.getvalue()
    return re.sub(r"\s*\n\s*", " ", drawing[drawing.index("<svg") :])


def data_uri(drawing: str) -> str:
    return "data:image/svg+xml;base64," + base64.b64encode(drawing.encode()).decode()
