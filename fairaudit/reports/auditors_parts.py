"""The auditor's own HTML as blocks for the PDF: its text, lists, tables and embedded images."""

import re
from dataclasses import dataclass
from html.parser import HTMLParser
from urllib.parse import quote
from urllib.request import urlopen

from fairaudit.contract.blocks import Table, Text, TextStyle
from fairaudit.errors import InputError

HEADINGS = ("h1", "h2", "h3", "h4", "h5", "h6")
PARAGRAPHS = (
    *(*HEADINGS, "p", "div", "li", "dt", "dd", "pre", "blockquote", "address", "caption"),
    *("figcaption", "header", "footer", "section", "article", "aside", "ul", "ol", "hr"),
)
UNSEEN = ("style", "script", "template", "title")
SVG_NAMESPACE = "http://www.w3.org/2000/svg"


@dataclass(frozen=True)
class Image:
    """`width` and `height` are in CSS pixels, where the tag gives them."""

    content: bytes
    alt: str
    width: float | None
    height: float | None


Part = Text | Table | Image


def _pixels(attributes: dict[str, str], side: str) -> float | None:
    styled = re.search(rf"(?<![\w-]){side}\s*:\s*(\d+(?:\.\d+)?)px", attributes.get("style", ""))
    found = styled or re.fullmatch(r"(\d+(?:\.\d+)?)(?:px)?", attributes.get(side, ""))
    return float(found[1]) if found else None


def _image(attributes: dict[str, str]) -> Image:
    source = attributes.get("src", "").strip()
    if not source.startswith("data:"):
        raise InputError(f"A template shows the image {source!r:.80}. Embed it as a data: URI.")
    try:
        with urlopen(source) as embedded:
            content = embedded.read()
    except ValueError as error:
        raise InputError(f"A template's image {source!r:.40} cannot be read: {error}") from error
    sides = (_pixels(attributes, side) for side in ("width", "height"))
    return Image(content, attributes.get("alt", ""), *sides)


def _as_img(drawing: re.Match[str]) -> str:
    """An inline SVG as an image, since an HTML parser would put its names in lower case."""
    svg = drawing[0]
    if SVG_NAMESPACE not in svg:
        svg = svg.replace("<svg", f'<svg xmlns="{SVG_NAMESPACE}"', 1)
    return f'<img src="data:image/svg+xml,{quote(svg)}">'


class _MarkupReader(HTMLParser):
    def __init__(self) -> None:
        super().__init__()
        self.parts: list[Part] = []
        self.text = ""  # of the paragraph or cell that is open
        self.style: TextStyle = "paragraph"
        self.lists: list[int | None] = []  # for each open list, its last number if it has them
        self.rows: list[list[str]] = []
        self.has_header = self.unseen = False
        self.in_cell = False
        self.tables = 0  # that are open; an inner one is read as text

    def _taken(self) -> str:
        text, self.text = self.text, ""
        return re.sub(r" *\n *", "\n", re.sub(" +", " ", text)).strip()

    def end_paragraph(self) -> None:
        if self.in_cell:
            self.text = self.text.rstrip() + "\n"
        elif text := self._taken():
            self.parts.append(Text(text, style=self.style))
            self.style = "paragraph"

    def _end_cell(self) -> None:
        if self.in_cell:
            self.rows[-1].append(self._taken())
            self.in_cell = False

    def end_table(self) -> None:
        self._end_cell()
        if rows := [row for row in self.rows if row]:
            width = max(map(len, rows))
            rows = [row + [""] * (width - len(row)) for row in rows]
            self.parts.append(Table(rows.pop(0) if self.has_header else [""] * width, rows))
        self.rows, self.has_header = [], False

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        if tag in PARAGRAPHS or tag == "table" or (tag == "img" and not self.in_cell):
            self.end_paragraph()
        self.unseen |= tag in UNSEEN
        if tag in HEADINGS and not self.in_cell:
            self.style = "heading"
        elif tag in ("ul", "ol"):
            self.lists.append(0 if tag == "ol" else None)
        elif tag == "li" and self.lists and (last := self.lists[-1]) is not None:
            self.lists[-1] = last + 1
            self.text += f"{last + 1}. "
        elif tag == "li" and not self.in_cell:
            self.style = "bullet"
        elif tag == "br":
            self.text += "\n"
        elif tag == "img":
            self.parts.append(_image({name: value or "" for name, value in attrs}))
        elif tag == "table":
            self.tables += 1
        elif tag in ("tr", "th", "td") and self.tables == 1:
            self._end_cell()
            if tag == "tr" or not self.rows:
                self.rows.append([])
            self.in_cell = tag != "tr"
            if self.in_cell and len(self.rows) == 1:
                self.has_header = tag == "th"
        elif tag in ("th", "td"):
            self.text += " "

    def handle_endtag(self, tag: str) -> None:
        self.unseen &= tag not in UNSEEN
        if tag in PARAGRAPHS:
            self.end_paragraph()
            self.style = "paragraph"
        if tag in ("ul", "ol"):
            del self.lists[-1:]
        elif tag == "table" and self.tables:
            self.tables -= 1
            if not self.tables:
                self.end_table()

    def handle_data(self, data: str) -> None:
        if not self.unseen:
            self.text += re.sub(r"[ \t\r\n]+", " ", data)


def parts_of(html: str) -> list[Part]:
    reader = _MarkupReader()
    reader.feed(re.sub(r"(?s)(?<![,\"'])<svg\b.*?</svg>", _as_img, html))
    reader.close()
    reader.end_table()
    reader.end_paragraph()
    return reader.parts
