"""Tables, charts and phrases that are selections from judged rows, and compute nothing."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

from fairaudit.contract.blocks import Chart, Series, Table
from fairaudit.contract.metric import Metric, StageName, run_ends, runs
from fairaudit.contract.privacy import MOST_DIGITS
from fairaudit.contract.wording import ABSENT, count, is_absent, spanning

MOST_LISTED, MOST_PLOTTED = 60, 14  # windows; the table of comparisons has the others
BRACKETS = (
    "Brackets give 95% intervals, and the status follows from them. One is wider where that is "
    "needed to allow for the number of tests, or for rare cases that were not seen."
)
STAGES: dict[StageName, str] = {"before": "as scored", "after": "corrected"}


@dataclass(frozen=True)
class Format:
    """Writes a row's numbers as they are published."""

    percent: bool = False
    signed: bool = False

    def figure(self, row: Metric, value: float | None) -> str:
        if value is None or is_absent(value):
            return ABSENT
        shift, fewest = 2 * self.percent, row.rounded().decimals or 0
        more = (at for at in range(fewest, fewest + MOST_DIGITS) if round(value, at) == value)
        places = max(next(more, fewest) - shift, 0)
        text = f"{value * 10**shift + 0.0:{'+' if self.signed and value else ''},.{places}f}"
        return text.replace("-", "−") + ("%" if self.percent else "")

    def value(self, row: Metric) -> str:
        return self.figure(row, row.rounded().value)

    def __call__(self, row: Metric) -> str:
        """The value, and its interval in brackets."""
        row = row.rounded()
        if row.lower == row.upper:
            return self.value(row)
        return row.words(lambda value: self.figure(row, value))


Column = tuple[Sequence[Metric], Callable[[Metric], str]]


def extents(rows: Sequence[Metric]) -> Iterator[tuple[str, Metric]]:
    """Who these rows are about, with neighbouring ranges as one, and the worst row of each."""
    for run in runs(rows):
        worst, (first, last) = max(run, key=lambda row: row.excess), run_ends(run)
        yield (
            replace(worst, where=spanning(first.where, last.where) if run[1:] else worst.where).who,
            worst,
        )


def _foremost(rows: Sequence[Metric], most: int) -> list[tuple[str, str]]:
    """The failing windows and then the largest, in their own order."""
    windows = {(row.along, row.where): row for row in rows}
    failing = {(row.along, row.where) for row in rows if row.status == "fail"}
    ranked = sorted(windows, key=lambda key: (key not in failing, -(windows[key].rows or 0)))
    kept = set(ranked[:most])
    return [key for key in windows if key in kept]


def table_of(
    columns: Mapping[str, Column], caption: str = "", most: int = MOST_LISTED, unit: str = "People"
) -> Table:
    """A line for each window. `columns` has, by title, the rows to show and how to write them."""
    cells = {
        name: {(row.along, row.where): spell(row) for row in rows}
        for name, (rows, spell) in columns.items()
        if rows
    }
    every = [row for rows, _ in columns.values() for row in rows]
    windows, shown = {(row.along, row.where): row for row in every[::-1]}, _foremost(every, most)
    alongs = {along for along, _ in windows}
    lines = [
        [
            key[1] if len(alongs) == 1 and key[1] else windows[key].who or "Everyone",
            ABSENT if (people := windows[key].rows) is None else count(people),
            *(column.get(key, ABSENT) for column in cells.values()),
        ]
        for key in shown
    ]
    failing = {(row.along, row.where) for row in every if row.status == "fail"}
    marked = [at for at, key in enumerate(shown) if key in failing]
    if marked:
        caption += " Marked rows fail."
    if len(shown) < len(windows):
        caption += f" These are {len(shown)} of {len(windows):,}; metrics.csv has all."
    first = (alongs.pop() if len(alongs) == 1 else "") or "Who"
    corrected = {row.stage for row in every} == {"after"}
    return Table([first, unit, *cells], lines, caption.strip(), marked, corrected=corrected)


def chart_of(
    name: str,
    series: Mapping[str, Sequence[Metric]],
    caption: str,
    y_label: str,
    percent: bool = False,
) -> list[Chart]:
    """Dots with their intervals, and the limits if all share them. Empty if nothing is known."""
    known = {title: [r for r in rows if not is_absent(r.value)] for title, rows in series.items()}
    every = [row for rows in known.values() for row in rows]
    shown, alongs = _foremost(every, MOST_PLOTTED), {row.along for row in every}
    drawn = []
    for title, rows in known.items():
        points = [
            (
                row.who if len(alongs) > 1 or not row.where else row.where,
                row.value,
                row.lower,
                row.upper,
            )
            for row in map(Metric.rounded, rows)
            if (row.along, row.where) in shown
        ]
        drawn += [Series(title, *zip(*points, strict=True))] if points else []
    limits = {(row.least, row.most) for row in every if row.is_test}
    guides = [end for end in limits.pop() if end is not None] if len(limits) == 1 else []
    if guides:
        caption += " Dashes mark the limit."
    if len(shown) < (windows := len({(row.along, row.where) for row in every})):
        caption += f" {len(shown)} of {windows:,} are drawn."
    x_label = alongs.pop() if len(alongs) == 1 else "Who"
    return [Chart(name, caption, x_label, y_label, drawn, guides, percent=percent)] if drawn else []
