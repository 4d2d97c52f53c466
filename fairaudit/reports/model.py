"""What a report is made of. Every string is plain text; a renderer escapes it."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, ClassVar

from fairaudit.contract import Finding
from fairaudit.errors import InputError, suggestion

if TYPE_CHECKING:
    from matplotlib.axes import Axes


@dataclass(frozen=True)
class Link:
    text: str
    path: str  # relative to the page

    def __str__(self) -> str:
        return self.text


@dataclass(frozen=True)
class Text:
    kind: ClassVar[str] = "text"
    text: str
    lead: str = ""  # a few bold words before it


@dataclass(frozen=True)
class Heading:
    kind: ClassVar[str] = "heading"
    text: str


@dataclass(frozen=True)
class Bullets:
    kind: ClassVar[str] = "bullets"
    items: Sequence[str]


@dataclass(frozen=True)
class Facts:
    kind: ClassVar[str] = "facts"
    pairs: Sequence[tuple[str, str]]


@dataclass(frozen=True)
class Table:
    kind: ClassVar[str] = "table"
    columns: Sequence[str]
    rows: Sequence[Sequence[str | Link]]
    caption: str = ""
    marked: Sequence[int] = ()  # the rows to highlight


@dataclass(frozen=True)
class Findings:
    kind: ClassVar[str] = "findings"
    findings: Sequence[Finding]


@dataclass(frozen=True)
class Signature:
    kind: ClassVar[str] = "signature"
    lines: Sequence[str] = ("Name", "Date", "Signature")


@dataclass(frozen=True, eq=False)
class Figure:
    """One panel. `description` is its alt text, and `table` has its numbers."""

    name: str
    caption: str
    description: str
    table: Table
    draw: Callable[[Axes], None]
    subject: str = ""  # a column's name, by which it can be asked for too
    printed: bool = False  # whether its table is on paper too


@dataclass(frozen=True)
class Gallery:
    kind: ClassVar[str] = "gallery"
    figures: Sequence[Figure]


Block = Text | Heading | Bullets | Facts | Table | Findings | Signature | Gallery


@dataclass(frozen=True)
class Section:
    name: str
    title: str
    blocks: Sequence[Block]

    def without_gaps(self) -> Section | None:
        """Without its empty blocks, or None if it has no others."""
        blocks = [block for block in self.blocks if not _is_empty(block)]
        return replace(self, blocks=blocks) if blocks else None


def _is_empty(block: Block) -> bool:
    match block:
        case Table(_, content) | Gallery(content):
            return not content
        case Text(text, lead):
            return not (text or lead)
    return False


def figures_in(sections: Sequence[Section]) -> list[Figure]:
    blocks = (block for section in sections for block in section.blocks)
    return [f for block in blocks if isinstance(block, Gallery) for f in block.figures]


@dataclass(frozen=True)
class Exercise:
    """A notebook's cell to run and change, and what it is for."""

    text: str
    source: str


@dataclass(frozen=True)
class Report:
    title: str
    subtitle: str
    sections: Sequence[Section]
    verdict: str | None = None
    headline: str = ""
    summary: dict[str, object] = field(default_factory=dict)  # for users' own templates
    back: Link | None = None
    judged: str = ""  # what the verdict is on, if not on the bias

    @property
    def banner(self) -> str:
        return f"{self.judged}: " * bool(self.judged) + (self.verdict or "").replace("-", " ")

    def figures(self) -> list[Figure]:
        return figures_in(self.sections)

    def figure(self, name: str) -> Figure:
        """By its id, or else the first that is about this column."""
        figures = {figure.subject: figure for figure in self.figures()[::-1] if figure.subject}
        figures |= {figure.name: figure for figure in self.figures()}
        if name not in figures:
            raise InputError(f"There is no figure {name!r}. {suggestion(name, figures)}")
        return figures[name]
