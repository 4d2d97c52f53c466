"""The manual's pages, and the examples in them."""

import re
from dataclasses import dataclass

from markdown_it import MarkdownIt

from support import ROOT

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
INLINE, INDENTED = "inline", "indented"
SAVED_FILE = re.compile(r"\S*\.toml|test_\w+\.py")


@dataclass(frozen=True)
class Example:
    """`language` is a fence's, or INLINE for code in a sentence, or INDENTED.

    `file` is the last TOML file or test file that the paragraph before a block names.
    """

    place: str
    language: str
    code: str
    file: str | None = None


def examples_in(page):
    named_files = []
    for token in MarkdownIt().enable("table").parse(page.read_text(encoding="utf-8")):
        place = f"{page.name}, line {token.map[0] + 1}" if token.map else page.name
        if token.type == "inline":
            spans = [child.content for child in token.children if child.type == "code_inline"]
            named_files = [span for span in spans if SAVED_FILE.fullmatch(span)]
            yield from (Example(place, INLINE, span) for span in spans)
        elif token.type == "code_block":
            yield Example(place, INDENTED, token.content)
        elif token.type == "fence":
            file = named_files[-1] if named_files else None
            yield Example(place, token.info.strip(), token.content, file)
            named_files = []
