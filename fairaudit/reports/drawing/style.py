"""The colours, sizes and fonts of every chart. Lengths are in points."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

# Okabe and Ito's palette. Series also differ in line style or marker.
PALETTE = ("#d55e00", "#0072b2", "#009e73", "#cc79a7", "#56b4e9", "#e69f00", "#6b7280", "#1f2933")
ORANGE, BLUE, GREEN, GREY, INK = 0, 1, 2, 6, 7
COLOUR_MAP = "PuOr_r"
WIDTH, HEIGHT = 360, 245
TEXT_SIZE, LEGEND_SIZE = 9.5, 8.5
THIN = 0.8  # the width of axes, ticks and guides
KEY_LENGTH, COLUMN_GAP = 1.4, 1.0  # in the legend, as multiples of its font size
RC_PARAMS: dict[Any, Any] = {
    "text.parse_math": False,
    "text.usetex": False,
    "svg.fonttype": "none",
    "svg.hashsalt": "fairaudit",
    "font.size": TEXT_SIZE,
    "font.sans-serif": ["DejaVu Sans", "Verdana", "Arial"],
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.edgecolor": PALETTE[GREY],
    "legend.frameon": False,
    "legend.fontsize": LEGEND_SIZE,
    "legend.handlelength": KEY_LENGTH,
    "legend.columnspacing": COLUMN_GAP,
}


@contextmanager
def styled() -> Iterator[None]:
    """Put matplotlib into this style."""
    import matplotlib

    with matplotlib.rc_context(RC_PARAMS), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")  # the reader's fonts draw the text
        yield
