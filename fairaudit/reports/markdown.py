"""Report blocks as Markdown, in which users' text stays text."""

import re
from collections.abc import Iterable

from fairaudit.reports.model import Block, Bullets, Facts, Findings, Heading, Signature, Table, Text

# Character references are inert in every Markdown dialect, and to the formula typesetter too.
SPECIAL = re.compile(
    r"[\\`*\[\]<>&#|$~@]|(?<![^\W_])_|_(?![^\W_])|:(?=//)|(?<=www)\.|^[-+=]|(?<=^\d)[.)]"
)


def escaped(text: object) -> str:
    one_line = re.sub(r"[\s\x00-\x1f\x7f-\x9f]+", " ", str(text)).strip()
    inert = SPECIAL.sub(lambda found: f"&#{ord(found[0])};", one_line)
    return inert.replace("&#36;", "<span>&#36;</span>")  # two signs in one text node make a formula


def _row(cells: Iterable[object]) -> str:
    return "| " + " | ".join(map(escaped, cells)) + " |"


def markdown(block: Block) -> str:
    match block:
        case Text(text, lead):
            return f"**{escaped(lead)}** {escaped(text)}" if lead else escaped(text)
        case Heading(text):
            return f"### {escaped(text)}"
        case Bullets(items):
            return "\n".join(f"- {escaped(item)}" for item in items)
        case Facts(pairs):
            return "\n".join(f"- **{escaped(name)}:** {escaped(value)}" for name, value in pairs)
        case Findings(findings):
            return markdown(Facts([(f"{f.code} ({f.severity})", f.message) for f in findings]))
        case Signature(lines):
            return "\n\n".join(f"{line}: {'…' * 20}" for line in lines)
        case Table(columns, rows, caption):
            lines = [_row(columns), "|" + "---|" * len(columns), *map(_row, rows)]
            return "\n".join([f"*{escaped(caption)}*\n", *lines] if caption else lines)
    raise TypeError(f"{block.kind} has no Markdown form")
