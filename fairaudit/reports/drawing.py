"""Figures: one style, safe for colour-blind readers and for any text in a label."""

from __future__ import annotations

import base64
import io
import re
import textwrap
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

from fairaudit.contract import Scale
from fairaudit.contract.wording import span
from fairaudit.reports.model import Figure

if TYPE_CHECKING:
    import matplotlib.figure
    from matplotlib.axes import Axes
    from matplotlib.axis import Axis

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
LONGEST_LABEL = 36
LEGEND_WIDTH = 72  # characters across a figure; an entry's mark and padding take seven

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


def legend(axes: Axes) -> None:
    """Above the plot, in as many columns as fit."""
    if names := axes.get_legend_handles_labels()[1]:
        columns = max(LEGEND_WIDTH // (max(map(len, names)) + 7), 1)
        axes.figure.legend(
            loc="outside upper center", ncols=columns, handlelength=1.6, columnspacing=1.2
        )


def tick(value: float, position: object = None) -> str:
    """Money with separators, and years without."""
    return span(*[round(value, 12)] * 2)


def bias_axis(axis: Axis, scale: Scale, title: str = "bias") -> None:
    axis.set_major_formatter(lambda value, _: scale.figure(round(value, 12), digits=6))
    axis.set_label_text(title + f" ({label(scale.bias_unit, 16)})" * (scale.bias_unit != "%"))


def logarithmic(axes: Axes) -> None:
    axes.set_yscale("log")
    axes.yaxis.set_major_formatter("{x:g}")
    axes.minorticks_off()


def category_axis(axes: Axes, names: list[str]) -> None:
    """Categories down the side, the first at the top."""
    lines = min(max(14 // len(names), 1), 3)  # more would run into each other
    wrapped = [textwrap.wrap(label(name, 200), 24) or [""] for name in names]
    texts = [[*parts[: lines - 1], label(" ".join(parts[lines - 1 :]), 24)] for parts in wrapped]
    axes.set_yticks(range(len(names)), ["\n".join(filter(None, parts)) for parts in texts])
    axes.set_ylim(len(names) - 0.5, -0.5)
    axes.locator_params(axis="x", nbins=4)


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
        canvas = matplotlib.figure.Figure(figsize=(5, 3.4), layout="constrained")
        axes = canvas.add_subplot()
        axes.locator_params(nbins=5)
        for axis in (axes.xaxis, axes.yaxis):
            axis.set_major_formatter(tick)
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
