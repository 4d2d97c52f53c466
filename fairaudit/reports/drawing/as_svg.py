"""A chart as SVG, for pages, notebooks and PDFs."""

import base64

from fairaudit.contract import Chart
from fairaudit.reports.drawing.layout import laid_out
from fairaudit.reports.drawing.style import styled


def svg(chart: Chart) -> str:
    """Return the chart as SVG on one line, in which text stays text."""
    from fairaudit.reports.drawing.painting import painted  # which imports matplotlib

    with styled():
        return painted(laid_out(chart))


def data_uri(drawing: str) -> str:
    return "data:image/svg+xml;base64," + base64.b64encode(drawing.encode()).decode()
