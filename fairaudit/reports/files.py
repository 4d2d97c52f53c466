"""Both renderings of one report, from figures that are drawn once."""

from collections.abc import Sequence
from pathlib import Path

from fairaudit.contract.blocks import Report
from fairaudit.reports.html import drawings_of, html_page
from fairaudit.reports.notebook import Exercise, notebook
from fairaudit.results.manifest import NOTEBOOK

PAGE = "report.html"


def report_files(
    report: Report, loading: str, templates: Path | None, exercises: Sequence[Exercise] = ()
) -> dict[str, bytes]:
    """Return the page and the notebook by file name.

    `loading` is the Python expression with which the notebook opens the result.
    """
    drawings = drawings_of(report)
    return {
        PAGE: html_page(report, templates, drawings).encode(),
        NOTEBOOK: notebook(report, loading, drawings, exercises).encode(),
    }
