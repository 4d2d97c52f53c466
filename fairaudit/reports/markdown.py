"""Report blocks as Markdown, in which users' text stays text."""

import re
from collections.abc import Iterable

from fairaudit.contract import Table, Text

# Character references are inert in every Markdown dialect, and to the formula typesetter too.
SPECIAL = re.compile(
    r"[\\`*\[\]<>&#|$~@]|(?<![^\W_])_|_(?![^\W_])|:(?=//)|(?<=www)\.|^[-+=]|(?<=^\d)[.)]"
)


def escaped(text: object) -> str:
    """Return the text on one line, with nothing that Markdown or MathJax would interpret."""
    one_line = re.sub(r"[\s\x00-\x1f\x7f-\x9f]+", " ", str(text)).strip()
    inert = SPECIAL.sub(lambda match: f"&#{ord(match[0])};", one_line)
    return inert.replace("&#36;", "<span>&#36;</span>")  # two signs in one text node make a formula


def _row(cells: Iterable[object]) -> str:
    return "| " + " | ".join(map(escaped, cells)) + " |"


def markdown(block: Text | Table) -> str:
    """Return a text or a table as Markdown."""
    if isinstance(block, Text):
        lead = f"**{escaped(block.lead)}** " if block.lead else ""
        prefixes = {"heading": "### ", "bullet": "- ", "note": "- ", "warning": "- "}
        suffix = f": {'…' * 20}" if block.style == "signature" else ""
        return prefixes.get(block.style, "") + lead + escaped(block.text) + suffix
    if not block.columns:
        return "\n".join(f"- **{escaped(name)}:** {escaped(value)}" for name, value in block.rows)
    lines = [_row(block.columns), "|" + "---|" * len(block.columns), *map(_row, block.rows)]
    return "\n".join([f"*{escaped(block.caption)}*\n", *lines] if block.caption else lines)
