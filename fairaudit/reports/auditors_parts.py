"""The HTML of an auditor's templates as blocks for the PDF: text, lists, tables and images."""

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
HIDDEN_TAGS = ("style", "script", "template", "title")
SVG_NAMESPACE = "http://www.w3.org/2000/svg"


@dataclass(frozen=True)
class Image:
    """An embedded image, with its `width` and `height` in CSS pixels if the tag gives them."""

    content: bytes
    alt: str
    width: float | None
    height: float | None


Part = Text | Table | Image


def _pixels(attributes: dict[str, str], side: str) -> float | None:
    """Return a tag's width or height in pixels, from its style or else its attribute."""
    styled = re.search(rf"(?<![\w-]){side}\s*:\s*(\d+(?:\.\d+)?)px", attributes.get("style", ""))
    size = styled or re.fullmatch(r"(\d+(?:\.\d+)?)(?:px)?", attributes.get(side, ""))
    return float(size[1]) if size else None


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
    """Return an inline SVG as an image tag, since an HTML parser would lower-case its names."""
    svg = drawing[0]
    if SVG_NAMESPACE not in svg:
        svg = svg.replace("<svg", f'<svg xmlns="{SVG_NAMESPACE}"', 1)
    return f'<img src="data:image/svg+xml,{quote(svg)}">'


class _MarkupReader(HTMLParser):
    """A parser that collects paragraphs, tables and images in `parts`."""

    def __init__(self) -> None:
        super().__init__()
        self.parts: list[Part] = []
        self.text = ""  # of the paragraph or cell that is open
        self.style: TextStyle = "paragraph"
        self.lists: list[int | None] = []  # for each open list, its last number if it has them
        self.rows: list[list[str]] = []
        self.has_header = self.hidden = False
        self.in_cell = False
        self.open_tables = 0  # an inner one is read as text

    def _take_text(self) -> str:
        text, self.text = self.text, ""
        return re.sub(r" *\n *", "\n", re.sub(" +", " ", text)).strip()

    def end_paragraph(self) -> None:
        if self.in_cell:
            self.text = self.text.rstrip() + "\n"
        elif text := self._take_text():
            self.parts.append(Text(text, style=self.style))
            self.style = "paragraph"

    def _end_cell(self) -> None:
        if self.in_cell:
            self.rows[-1].append(self._take_text())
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
        self.hidden |= tag in HIDDEN_TAGS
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
            self.open_tables += 1
        elif tag in ("tr", "th", "td") and self.open_tables == 1:
            self._end_cell()
            if tag == "tr" or not self.rows:
                self.rows.append([])
            self.in_cell = tag != "tr"
            if self.in_cell and len(self.rows) == 1:
                self.has_header = tag == "th"
        elif tag in ("th", "td"):
            self.text += " "

    def handle_endtag(self, tag: str) -> None:
        self.hidden &= tag not in HIDDEN_TAGS
        if tag in PARAGRAPHS:
            self.end_paragraph()
            self.style = "paragraph"
        if tag in ("ul", "ol"):
            del self.lists[-1:]
        elif tag == "table" and self.open_tables:
            self.open_tables -= 1
            if not self.open_tables:
                self.end_table()

    def handle_data(self, data: str) -> None:
        if not self.hidden:
            self.text += re.sub(r"[ \t\r\n]+", " ", data)


def parts_of(html: str) -> list[Part]:
    """Return the HTML's visible content, in order."""
    reader = _MarkupReader()
    reader.feed(re.sub(r"(?s)(?<![,\"'])<svg\b.*?</svg>", _as_img, html))
    reader.close()
    reader.end_table()
    reader.end_paragraph()
    return reader.parts
