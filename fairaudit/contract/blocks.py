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
    """A paragraph, a heading or another piece of plain text.

    Attributes:
        text: The words. They are escaped, and never read as markup.
        lead: A few bold words before them.
        style: How it is set.

    Examples:
        >>> from fairaudit.contract import Text
        >>> note = Text("Only full-time staff are counted.", lead="Scope.", style="note")
    """

    text: str
    lead: str = ""
    style: TextStyle = "paragraph"
    kind: Literal["text"] = "text"


@dataclass(frozen=True)
class Link:
    """A text that leads to another page."""

    text: str
    path: str  # relative to the page

    def __str__(self) -> str:
        return self.text


@dataclass(frozen=True)
class Table:
    """A table whose cells are text.

    Attributes:
        columns: The headings. Without any, it is a list of facts: each row has a name and a value.
        rows: The cells, row by row.
        caption: What the table shows.
        marked: The positions of the rows to highlight.
        links: A cell with one of these texts leads to its path.
        corrected: Whether it is about the corrected score, and shown only with that.

    Examples:
        >>> from fairaudit.contract import Table
        >>> table = Table(["Sex", "Approved"], [["F", "41%"], ["M", "58%"]], marked=[0])
    """

    columns: Sequence[str]
    rows: Sequence[Sequence[str]]
    caption: str = ""
    marked: Sequence[int] = ()
    links: Sequence[Link] = ()
    kind: Literal["table"] = "table"
    corrected: bool = False


@dataclass(frozen=True)
class Series:
    """A line over numbers, with its band; or dots with error bars if `x` holds categories.

    Attributes:
        name: Its entry in the legend.
        x: Numbers or categories. For "steps" and "filled", the edges of the bins.
        y: A value for each `x`, or None. For "steps" and "filled", the last is not drawn.
        lower: The lower limits, if there are any.
        upper: The upper limits.
        style: How it is drawn.
        colour: A position in the palette. By default the series take its colours in turn.

    Examples:
        >>> from fairaudit.contract import Series
        >>> gaps = Series("Gap", ["F", "M"], [-1.2, 0.9], lower=[-2.0, 0.2], upper=[-0.4, 1.6])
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
    """A figure, described as data.

    Attributes:
        name: The name by which `Report.chart` finds it.
        caption: What the figure shows.
        x_label: The title of the x axis.
        y_label: The title of the y axis.
        series: What is drawn.
        guides: The values of y at which dashed lines are drawn.
        log_x: Whether the x axis is logarithmic.
        table: The numbers behind the figure. By default they are those of the series.
        log_y: Whether the y axis is logarithmic.
        percent: Whether y is a fraction, to be shown in percent.
        y_range: The ends of the y axis, if they are fixed.
        x_names: What to write at x = 0, 1, 2 and so on.
        heat_map: Whether each series is a row of cells. A cell whose band lies beyond the guides
            gets a dot.
        printed: Whether its table goes on paper too.

    Examples:
        >>> from fairaudit.contract import Chart, Series
        >>> gaps = Series("Gap", ["F", "M"], [0.5, 0.25])
        >>> Chart("gaps", "The gap by sex.", "sex", "gap", [gaps]).numbers.rows
        [['Gap', 'F', '0.5'], ['Gap', 'M', '0.25']]
    """

    name: str
    caption: str
    x_label: str
    y_label: str
    series: Sequence[Series]
    guides: Sequence[float] = ()
    log_x: bool = False
    table: Table | None = None
    log_y: bool = False
    percent: bool = False
    y_range: tuple[float, float] | None = None
    x_names: Sequence[str] = ()
    heat_map: bool = False
    printed: bool = False
    kind: Literal["chart"] = "chart"

    @property
    def numbers(self) -> Table:
        """The table behind the figure."""

        def figure(y: float | None) -> str:
            if self.percent and y is not None and not is_absent(y):
                return f"{number(100 * y, 6)}%"
            return number(y, digits_in(y or 0) or 4)

        rows = [
            [series.name, span(x, x) if isinstance(x, int | float) else str(x), figure(y)]
            for series in self.series
            for x, y in zip(series.x, series.y, strict=True)
        ]
        return self.table or Table(["Series", self.x_label, self.y_label], rows)


Block = Text | Table | Chart


def bullets(items: Iterable[str]) -> list[Text]:
    return [Text(item, style="bullet") for item in items]


def heading(text: str) -> Text:
    return Text(text, style="heading")


def facts(pairs: Sequence[tuple[str, str]]) -> Table:
    """Return a table without headings, of names and their values."""
    return Table((), pairs)


def _has_content(block: Block) -> bool:
    if isinstance(block, Text):
        return bool(block.text or block.lead)
    return bool(block.rows if isinstance(block, Table) else block.series)


@dataclass(frozen=True)
class Section:
    """A titled part of a report."""

    name: str
    title: str
    blocks: Sequence[Block]

    def runs(self) -> Iterator[tuple[str, list[Block]]]:
        """Return the runs of blocks of one kind or style, which a renderer may set as one."""
        runs = groupby(self.blocks, lambda b: b.style if isinstance(b, Text) else b.kind)
        return ((kind, list(blocks)) for kind, blocks in runs)


def filled(sections: Iterable[Section | None]) -> list[Section]:
    """Return the sections that hold anything, without their empty blocks."""
    trimmed = (
        replace(section, blocks=list(filter(_has_content, section.blocks)))
        for section in sections
        if section
    )
    return [section for section in trimmed if section.blocks]


@dataclass(frozen=True)
class Report:
    """A whole report as data. Iterating over it gives every block, in order.

    Attributes:
        title: The title.
        subtitle: The line under it.
        sections: Its parts, each with a `name`, a `title` and `blocks`.
        status: The overall status, if there is one.
        headline: The sentence that goes with the status.
        judged: The test that gave the status, if it is not the one for bias.
        back: A link to the page that lists this report.
        summary: The result's summary, for users' templates.

    Examples:
        >>> from fairaudit.contract import Report
        >>> Report("Audit", "Loan scorer", [], status="pass", judged="Impact").banner
        'Impact: pass'
    """

    title: str
    subtitle: str
    sections: Sequence[Section]
    status: str | None = None
    headline: str = ""
    judged: str = ""
    back: Link | None = None
    summary: dict[str, object] = field(default_factory=dict)

    def __iter__(self) -> Iterator[Block]:
        return (block for section in self.sections for block in section.blocks)

    @property
    def banner(self) -> str:
        """The status in words, after the name of the test that gave it."""
        status = (self.status or "").replace("-", " ")
        return f"{self.judged}: {status}" if self.judged else status

    def charts(self) -> list[Chart]:
        """Return every chart, in order."""
        return [block for block in self if isinstance(block, Chart)]

    def chart(self, name: str) -> Chart:
        """Return one chart. An unknown name raises `InputError`.

        Args:
            name: The chart's name, or else a column, for the first chart that runs along it.
        """
        charts = {
            chart.x_label: chart for chart in self.charts()[::-1] if "overview" not in chart.name
        }
        charts |= {chart.name: chart for chart in self.charts()}
        if name not in charts:
            raise InputError(f"There is no figure {name!r}. {suggestion(name, charts)}")
        return charts[name]
