"""The report as a notebook: outputs filled in, and cells that reload the result and redraw."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from html import escape
from typing import Any

from fairaudit.contract.blocks import Chart, Report
from fairaudit.reports.drawing import data_uri
from fairaudit.reports.markdown import escaped, markdown

HOW_TO_RUN = (
    "You can read this notebook as it is. To run it, you need fairaudit installed, and the whole "
    "folder that it came with: the next cell opens that folder. Running and saving is fine. To "
    "change cells, work on a copy, since the folder's manifest covers this file."
)
KERNEL = {"display_name": "Python 3", "language": "python", "name": "python3"}


@dataclass(frozen=True)
class Exercise:
    """A code cell for the reader to run and change, with the text that introduces it."""

    text: str
    source: str


def _markdown_cell(source: str) -> dict[str, Any]:
    return {"cell_type": "markdown", "source": source}


def _code_cell(source: str, outputs: list[dict[str, Any]]) -> dict[str, Any]:
    return {"cell_type": "code", "source": source, "outputs": outputs, "execution_count": None}


def _figure_cells(figure: Chart, drawing: str) -> Iterator[dict[str, Any]]:
    # Jupyter hides an untrusted notebook's SVG outputs, but shows an image inside HTML.
    formats = {
        "image/svg+xml": drawing,
        "text/html": f'<img alt="{escape(figure.caption)}" src="{data_uri(drawing)}">',
        "text/plain": figure.caption,
    }
    yield _markdown_cell(f"*{escaped(figure.caption)}*")
    output = {"output_type": "display_data", "data": formats, "metadata": {}}
    yield _code_cell(f"result.figure({figure.name!r})", [output])
    yield _markdown_cell(
        f"<details><summary>Its numbers</summary>\n\n{markdown(figure.numbers)}\n\n</details>"
    )


def notebook(
    report: Report, loading: str, drawings: Mapping[str, str], exercises: Sequence[Exercise]
) -> str:
    """Return the notebook's JSON. `loading` is the Python expression that opens the result."""
    import nbformat  # which is slow to import

    opening = [f"# {escaped(report.title)}", escaped(report.subtitle)]
    if report.status:
        opening.append(
            f"**{escaped(report.judged or 'Status')}: {report.status}.** {escaped(report.headline)}"
        )
    cells = [
        _markdown_cell("\n\n".join([*opening, HOW_TO_RUN])),
        _code_cell(f"%matplotlib inline\nimport fairaudit\n\nresult = {loading}", []),
    ]
    for section in report.sections:
        cells.append(_markdown_cell(f"## {escaped(section.title)}"))
        for block in section.blocks:
            if isinstance(block, Chart):
                cells += _figure_cells(block, drawings[block.name])
            elif cells[-1]["cell_type"] == "markdown":
                cells[-1]["source"] += "\n\n" + markdown(block)
            else:
                cells.append(_markdown_cell(markdown(block)))
        if exercises and section is report.sections[0]:
            cells.append(_markdown_cell("## Work with the result"))
            for exercise in exercises:
                cells += [_markdown_cell(exercise.text), _code_cell(exercise.source, [])]
    # Numbered ids, since nbformat's own are random and would make every rendering differ.
    numbered = [cell | {"id": f"cell-{index}", "metadata": {}} for index, cell in enumerate(cells)]
    content = {
        "nbformat": 4,
        "nbformat_minor": 5,
        "metadata": {"kernelspec": KERNEL},
        "cells": numbered,
    }
    return str(nbformat.v4.writes(nbformat.from_dict(content))) + "\n"
