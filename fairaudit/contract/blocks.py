"""What every report is made of: text, tables and charts, as data.

Every string is plain text, which a renderer escapes. The page, the notebook and the PDF are all
drawn from these blocks, and so can any other format be.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import KW_ONLY, dataclass, field, replace
from itertools import groupby
from typing import Literal

from fairaudit.contract.privacy import digits_in
from fairaudit.contract.wording import is_absent, number, span
from fairaudit.errors import InputError, suggestion

TextStyle = Literal["paragraph", "heading", "bullet", "note", "warning", "signature"]
SeriesStyle = Literal["line", "dashed", "dotted", "points", "steps", "filled", "span"]


@dataclass(frozen=True)
class Text:
    text: str
    lead: str = ""  # a few bold words before it
    style: TextStyle = "paragraph"
    kind: Literal["text"] = "text"


@dataclass(frozen=True)
class Link:
    text: str
    path: str  # relative to the page

    def __str__(self) -> str:
        return self.text


@dataclass(frozen=True)
class Table:
    """The rows at the positions in `marked` are highlighted.

    A table without `columns` is a list of facts: each row has a name and a value.
    """

    columns: Sequence[str]
    rows: Sequence[Sequence[str]]
    caption: str = ""
    marked: Sequence[int] = ()
    links: Sequence[Link] = ()  # a cell with one of these texts leads to its path
    kind: Literal["table"] = "table"
    corrected: bool = False  # whether it is about the corrected score, and shown only with that


@dataclass(frozen=True)
class Series:
    """A line over numbers, with its band; or dots with error bars if `x` holds categories.

    For "steps" and "filled", `x` has the edges of the bins, and the last `y` is not drawn.
    `colour` is a position in the palette; by default the series take its colours in turn.
    """

    name: str
    x: Sequence[float] | Sequence[str]
    y: Sequence[float | None]
    lower: Sequence[float | None] = ()
    upper: Sequence[float | None] = ()
    _: KW_ONLY
    style: SeriesStyle = "line"
    colour: int | None = None


@dataclass(frozen=True)
class Chart:
    """A figure, described. `guides` are dashed lines at these values of y.

    In a `heat_map`, each series is a row of cells. A cell whose band lies beyond the guides gets
    a dot.
    """

    name: str
    caption: str
    x_label: str
    y_label: str
    series: Sequence[Series]
    guides: Sequence[float] = ()
    log_x: bool = False
    table: Table | None = None  # by default, the series' own numbers
    log_y: bool = False
    percent: bool = False  # whether y is a fraction, to be shown in percent
    y_range: tuple[float, float] | None = None
    x_names: Sequence[str] = ()  # what to write at x = 0, 1, 2 and so on
    heat_map: bool = False
    printed: bool = False  # whether its table goes on paper too
    kind: Literal["chart"] = "chart"

    @property
    def numbers(self) -> Table:
        def figure(y: float | None) -> str:
            if self.percent and y is not None and not is_absent(y):
                return f"{number(100 * y, 6)}%"
            return number(y, digits_in(y or 0) or 4)

        rows = [
            [one.name, span(x, x) if isinstance(x, int | float) else str(x), figure(y)]
            for one in self.series
            for x, y in zip(one.x, one.y, strict=True)
        ]
        return self.table or Table(["Series", self.x_label, self.y_label], rows)


Block = Text | Table | Chart


def bullets(items: Iterable[str]) -> list[Text]:
    return [Text(item, style="bullet") for item in items]


def heading(text: str) -> Text:
    return Text(text, style="heading")


def facts(pairs: Sequence[tuple[str, str]]) -> Table:
    return Table((), pairs)


def _has_content(block: Block) -> bool:
    if isinstance(block, Text):
        return bool(block.text or block.lead)
    return bool(block.rows if isinstance(block, Table) else block.series)


@dataclass(frozen=True)
class Section:
    name: str
    title: str
    blocks: Sequence[Block]

    def runs(self) -> Iterator[tuple[str, list[Block]]]:
        """Neighbouring blocks of one kind or style, which a renderer may set as one."""
        runs = groupby(self.blocks, lambda b: b.style if isinstance(b, Text) else b.kind)
        return ((kind, list(blocks)) for kind, blocks in runs)


def filled(sections: Iterable[Section | None]) -> list[Section]:
    """The sections that hold anything, without their empty blocks."""
    kept = (replace(s, blocks=list(filter(_has_content, s.blocks))) for s in sections if s)
    return [section for section in kept if section.blocks]


@dataclass(frozen=True)
class Report:
    """Iterating over it gives every block, in order."""

    title: str
    subtitle: str
    sections: Sequence[Section]
    status: str | None = None
    headline: str = ""
    judged: str = ""  # the test that gave the status, if it is not the one for bias
    back: Link | None = None
    summary: dict[str, object] = field(default_factory=dict)  # for users' own templates

    def __iter__(self) -> Iterator[Block]:
        return (block for section in self.sections for block in section.blocks)

    @property
    def banner(self) -> str:
        return f"{self.judged}: " * bool(self.judged) + (self.status or "").replace("-", " ")

    def charts(self) -> list[Chart]:
        return [block for block in self if isinstance(block, Chart)]

    def chart(self, name: str) -> Chart:
        """By its name, or else the first one that runs along this column."""
        charts = {one.x_label: one for one in self.charts()[::-1] if "overview" not in one.name}
        charts |= {one.name: one for one in self.charts()}
        if name not in charts:
            raise InputError(f"There is no figure {name!r}. {suggestion(name, charts)}")
        return charts[name]
