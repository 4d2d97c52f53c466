"""The report as a notebook: outputs filled in, and cells that reload the result and redraw."""

from collections.abc import Iterator, Mapping, Sequence
from html import escape
from typing import Any

import nbformat
from nbformat import NotebookNode

from fairaudit.reports.drawing import data_uri
from fairaudit.reports.markdown import escaped, markdown
from fairaudit.reports.model import Exercise, Figure, Gallery, Report

NEEDS = (
    "You can read this notebook as it is. To run it, you need fairaudit installed, and the whole "
    "folder that it came with: the next cell opens that folder. Running and saving is fine. To "
    "change cells, work on a copy, since the folder's manifest covers this file."
)
KERNEL = {"display_name": "Python 3", "language": "python", "name": "python3"}


def _text(source: str) -> dict[str, Any]:
    return {"cell_type": "markdown", "source": source}


def _code(source: str, outputs: list[dict[str, Any]]) -> dict[str, Any]:
    return {"cell_type": "code", "source": source, "outputs": outputs, "execution_count": None}


def _figure_cells(figure: Figure, drawing: str) -> Iterator[dict[str, Any]]:
    # Jupyter hides an untrusted notebook's SVG outputs, but shows an image inside HTML.
    shown = {
        "image/svg+xml": drawing,
        "text/html": f'<img alt="{escape(figure.description)}" src="{data_uri(drawing)}">',
        "text/plain": figure.description,
    }
    yield _text(f"*{escaped(figure.caption)}*")
    output = {"output_type": "display_data", "data": shown, "metadata": {}}
    yield _code(f"result.figure({figure.name!r})", [output])
    yield _text(
        f"<details><summary>Its numbers</summary>\n\n{markdown(figure.table)}\n\n</details>"
    )


def notebook(
    report: Report, loading: str, drawings: Mapping[str, str], exercises: Sequence[Exercise]
) -> str:
    """`loading` is the Python expression that opens the result."""
    opening = [f"# {escaped(report.title)}", escaped(report.subtitle)]
    if report.verdict:
        opening.append(
            f"**{escaped(report.judged or 'Verdict')}: {report.verdict}.** "
            f"{escaped(report.headline)}"
        )
    cells = [
        _text("\n\n".join([*opening, NEEDS])),
        _code(f"%matplotlib inline\nimport fairaudit\n\nresult = {loading}", []),
    ]
    for section in report.sections:
        cells.append(_text(f"## {escaped(section.title)}"))
        for block in section.blocks:
            if isinstance(block, Gallery):
                cells += [c for f in block.figures for c in _figure_cells(f, drawings[f.name])]
            elif cells[-1]["cell_type"] == "markdown":
                cells[-1]["source"] += "\n\n" + markdown(block)
            else:
                cells.append(_text(markdown(block)))
        if exercises and section is report.sections[0]:
            cells.append(_text("## Work with the result"))
            cells += [c for one in exercises for c in (_text(one.text), _code(one.source, []))]
    # Numbered ids, since nbformat's own are random and would make every rendering differ.
    numbered = [cell | {"id": f"cell-{at}", "metadata": {}} for at, cell in enumerate(cells)]
    content = {
        "nbformat": 4,
        "nbformat_minor": 5,
        "metadata": {"kernelspec": KERNEL},
        "cells": numbered,
    }
    node: NotebookNode = nbformat.from_dict(content)
    return str(nbformat.v4.writes(node)) + "\n"
