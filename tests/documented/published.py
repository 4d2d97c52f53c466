"""Looks up the numbers that a reader sees in the table of comparisons."""

import re

import numpy as np

from fairaudit.contract import Chart, Table, Text
from fairaudit.reports.audit import published_pages

NUMBER = re.compile(r"(?<![\w.])\d+(?:,\d{3})*(?:\.\d+)?")
# These state the method, a date or a guess at the labels needed, and are no findings.
NO_FINDING = re.compile(
    r"\d{4}-\d\d-\d\d|(about a|with|give) 9?5%|About [\d,]+ |the \d+ warnings|worst of \d+"
    r"|\d+ (of [\d,]+ are drawn|others|smaller)|up to [\d.]+% of people|(90|10)th|Law 144"
    r"|--smallest-share [\d.]+"
)


def numbers_in(text):
    return [float(one.replace(",", "")) for one in NUMBER.findall(text)]


def _known(result):
    table = result.comparisons
    figures = table[["value", "lower", "upper", "least", "most"]].to_numpy(float).ravel()
    # A default tolerance and a correction's error are not rounded in the table.
    loose = table.query("analysis == 'correction' or metric == 'tolerance'")["value"].dropna()
    figures = [*figures, *(float(f"{one:.{digits}g}") for one in loose for digits in (3, 4))]
    names = " ".join([*table["where"].unique(), *table["along"].unique()])
    given = [*numbers_in(names), *numbers_in(result._record.settings.model_dump_json())]
    counts = [*table["rows"].dropna(), *result.summary["rows"].values()]
    return np.abs([*figures, *np.multiply(figures, 100), *given, *counts])


def _shown(block):
    if isinstance(block, Text):
        return numbers_in(NO_FINDING.sub("", block.text))
    if isinstance(block, Table):
        cells = [block.caption, *(cell for row in block.rows for cell in row)]
        return numbers_in(NO_FINDING.sub("", " | ".join(cells)))
    drawn = np.array([n for one in block.series for n in (*one.y, *one.lower, *one.upper)], float)
    within = drawn[np.abs(drawn) < 9 * (block.y_range or (0, np.inf))[1]]  # or it is cut off
    return [*np.abs(within), *numbers_in(NO_FINDING.sub("", block.caption))]


def unpublished(result):
    """The numbers of the first screen, the tests' charts and the pages that the table lacks."""
    report, analyses = result.report, result._record.summary.analyses
    blocks = [Text(report.headline), *report.sections[0].blocks]
    for section in report.sections:
        charts = [block for block in section.blocks if isinstance(block, Chart)]
        is_test = section.name in analyses and analyses[section.name].counts
        blocks += [chart for chart in charts if is_test or chart.name.startswith("bias-")]
    blocks += [block for page in published_pages(result._record).values() for block in page]
    known = _known(result)
    return [
        (number, getattr(block, "text", None) or block.caption)
        for block in blocks
        for number in _shown(block)
        if not np.isclose(known, number, rtol=1e-9, atol=0).any()
    ]
