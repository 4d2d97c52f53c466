"""The report as a PDF/A-2b, to sign and archive. The same audit and fonts give the same bytes."""

import hashlib
import json
import re
import tempfile
from collections.abc import Sequence
from dataclasses import asdict, replace
from datetime import datetime
from importlib.resources import files
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

from fairaudit.contract.blocks import Block, Chart, Report, Table
from fairaudit.errors import InputError
from fairaudit.reports.auditors_parts import Image, Part, parts_of
from fairaudit.reports.drawing import WIDTH, svg, width_of
from fairaudit.reports.fonts import fonts_for, printable
from fairaudit.reports.html import auditors_parts

PDF = "report.pdf"
MOST_PRINTED = 20  # rows of a figure's table; of a longer one, only the marked rows are printed
WIDEST = 45  # characters: a column of longer texts gets no more room


def _column_width(cells: Sequence[str]) -> float:
    """Return a width that fits the longest word, and grows with the texts below the header."""
    longest_text = min(max(map(width_of, cells[1:]), default=0), WIDEST)
    longest_word = max((width_of(word) for cell in cells for word in cell.split()), default=0)
    return 2 + float(max(longest_text**0.9, min(longest_word, 24) + 1))


def _table(table: Table) -> dict[str, Any]:
    widths = [_column_width(cells) for cells in zip(table.columns, *table.rows, strict=False)]
    return asdict(replace(table, marked=list(table.marked), links=())) | {"widths": widths}


def _label(text: ElementTree.Element) -> dict[str, Any]:
    """Return an SVG text's content, the start of its baseline in points, and how it is set."""
    style = dict(re.findall(r"([\w-]+): ([^;]+)", text.attrib["style"]))
    moves = dict(re.findall(r"(\w+)\((.*?)\)", text.get("transform", "")))
    x, y = moves.get("translate", f"{text.get('x')} {text.get('y')}").split()
    return {
        "text": text.text or "",
        "x": float(x),
        "y": float(y),
        "angle": float(moves.get("rotate", "0").split()[0]),
        "size": float(re.findall(r"([\d.]+)px", text.attrib["style"])[0]),
        "anchor": style.get("text-anchor", "start"),
    }


def _drawing(chart: Chart) -> dict[str, Any]:
    """Return a chart's SVG without its texts, and those texts.

    Typst sets them itself, since it cannot mix fonts reliably within an SVG.
    """
    drawing = svg(chart)
    texts = ElementTree.fromstring(drawing).iterfind(".//{*}text")
    return {
        "svg": re.sub(r"<text\b.*?</text>", "", drawing),
        "width": WIDTH,
        "labels": list(map(_label, texts)),
    }


def _block(block: Block) -> dict[str, Any]:
    """Return a block as the JSON that report.typ reads."""
    if not isinstance(block, Chart):
        return _table(block) if isinstance(block, Table) else asdict(block)
    table = block.numbers
    if len(table.rows) > MOST_PRINTED:
        table = replace(
            table,
            rows=[table.rows[index] for index in table.marked],
            marked=range(len(table.marked)),
        )
    return _drawing(block) | {
        "caption": block.caption,
        "table": _table(table) if block.printed and table.rows else None,
    }


def _part(part: Part, folder: Path) -> dict[str, Any]:
    """Return a block of the auditor's templates. An image goes into the folder that Typst reads."""
    if not isinstance(part, Image):
        return _block(part)
    name = hashlib.sha256(part.content).hexdigest()
    (folder / name).write_bytes(part.content)
    # The text of an SVG is included so that the search for fonts sees it.
    text = part.content.decode(errors="ignore") if b"<svg" in part.content else ""
    sides = {"width": part.width, "height": part.height}
    return {"kind": "image", "file": name, "alt": part.alt, "text": text, **sides}


def pdf_bytes(report: Report, digest: str, created: str, templates: Path | None) -> bytes:
    """Return the PDF, with the audit's `digest` on every page and `created` as its date."""
    try:
        import typst
    except ImportError:
        raise InputError("A PDF needs fairaudit's extra [pdf].") from None
    content = {
        key: getattr(report, key) for key in ("title", "subtitle", "status", "banner", "headline")
    }
    content["digest"] = digest
    content["sections"] = [
        {
            "name": section.name,
            "title": section.title,
            "runs": [(kind, list(map(_block, run))) for kind, run in section.runs()],
        }
        for section in report.sections
    ]
    with tempfile.TemporaryDirectory() as folder:
        content["parts"] = {
            name: [_part(part, Path(folder)) for part in parts_of(html)]
            for name, html in auditors_parts(report, templates).items()
        }
        content = printable(content)
        content["fonts"] = fonts_for(json.dumps(content, ensure_ascii=False), Path(folder))
        try:
            return bytes(
                typst.compile(  # type: ignore[misc]
                    (files("fairaudit_templates") / "report" / "report.typ").read_bytes(),
                    root=folder,
                    font_paths=[folder],
                    ignore_system_fonts=True,
                    sys_inputs={"report": json.dumps(content)},
                    pdf_standards=["a-2b"],
                    timestamp=int(datetime.fromisoformat(created).timestamp()),
                )
            )
        except typst.TypstError as error:
            if templates is None:
                raise
            raise InputError(f"The PDF cannot be set with {templates}: {error}") from error
