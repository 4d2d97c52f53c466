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
    """A way to write a row's numbers as they are published. Call it with a row.

    Attributes:
        percent: Whether the numbers are fractions, to be written in percent.
        signed: Whether a positive number gets a plus sign.

    Examples:
        >>> from fairaudit.contract import Format, Metric
        >>> Format(percent=True)(Metric("rate", 0.4123, 0.3214, 0.5032))
        '41% (32% to 51%)'
    """

    percent: bool = False
    signed: bool = False

    def figure(self, row: Metric, value: float | None) -> str:
        """Return one number as text, with the decimal places of its row.

        Args:
            row: The row that the number belongs to.
            value: The number.
        """
        if value is None or is_absent(value):
            return ABSENT
        shift = 2 if self.percent else 0
        fewest = (row.rounded() if row.decimals is None else row).decimals or 0
        exact = (
            decimals
            for decimals in range(fewest, fewest + MOST_DIGITS)
            if round(value, decimals) == value
        )
        places = max(next(exact, fewest) - shift, 0)
        text = f"{value * 10**shift + 0.0:{'+' if self.signed and value else ''},.{places}f}"
        return text.replace("-", "−") + ("%" if self.percent else "")

    def value(self, row: Metric) -> str:
        """Return a row's value as text, without its interval.

        Args:
            row: The row.
        """
        return self.figure(row, row.rounded().value)

    def __call__(self, row: Metric) -> str:
        """Return a row's value as text, with its interval in brackets.

        Args:
            row: The row.
        """
        row = row.rounded()
        if row.lower == row.upper:
            return self.value(row)
        return row.words(lambda value: self.figure(row, value))


Column = tuple[Sequence[Metric], Callable[[Metric], str]]


def worst_by_run(rows: Sequence[Metric]) -> Iterator[tuple[str, Metric]]:
    """Yield who the rows are about, with neighbouring ranges as one, and the worst row of each."""
    for run in runs(rows):
        worst, (first, last) = max(run, key=lambda row: row.excess), run_ends(run)
        where = spanning(first.where, last.where) if len(run) > 1 else worst.where
        yield replace(worst, where=where).who, worst


def _foremost(rows: Sequence[Metric], most: int) -> list[tuple[str, str]]:
    """Choose the failing windows and then the largest, and return them in the rows' order."""
    windows = {(row.along, row.where): row for row in rows}
    failing = {(row.along, row.where) for row in rows if row.status == "fail"}
    ranked = sorted(windows, key=lambda key: (key not in failing, -(windows[key].rows or 0)))
    chosen = set(ranked[:most])
    return [key for key in windows if key in chosen]


def table_of(
    columns: Mapping[str, Column], caption: str = "", most: int = MOST_LISTED, unit: str = "People"
) -> Table:
    """Return a table with a line for each window, in which the failing ones are marked.

    Args:
        columns: By title, the rows to show and the function that writes each.
        caption: What the table shows.
        most: How many windows to list. Failing ones are chosen first, and then the largest.
        unit: The heading of the column that counts each window's rows.

    Examples:
        >>> from fairaudit.contract import Format, Metric, table_of
        >>> rows = [Metric("rate", 0.41, 0.32, 0.51, "sex", "F", rows=120)]
        >>> table = table_of({"Approved": (rows, Format(percent=True))})
        >>> table.columns, table.rows
        (['sex', 'People', 'Approved'], [['F', '120', '41% (32% to 51%)']])
    """
    cells = {
        name: {(row.along, row.where): spell(row) for row in rows}
        for name, (rows, spell) in columns.items()
        if rows
    }
    all_rows = [row for rows, _ in columns.values() for row in rows]
    windows = {(row.along, row.where): row for row in all_rows[::-1]}
    listed = _foremost(all_rows, most)
    alongs = {along for along, _ in windows}
    lines = [
        [
            key[1] if len(alongs) == 1 and key[1] else windows[key].who or "Everyone",
            ABSENT if (people := windows[key].rows) is None else count(people),
            *(column.get(key, ABSENT) for column in cells.values()),
        ]
        for key in listed
    ]
    failing = {(row.along, row.where) for row in all_rows if row.status == "fail"}
    marked = [line for line, key in enumerate(listed) if key in failing]
    if marked:
        caption += " Marked rows fail."
    if len(listed) < len(windows):
        caption += f" These are {len(listed)} of {len(windows):,}; metrics.csv has all."
    first_heading = (alongs.pop() if len(alongs) == 1 else "") or "Who"
    corrected = {row.stage for row in all_rows} == {"after"}
    return Table([first_heading, unit, *cells], lines, caption.strip(), marked, corrected=corrected)


def chart_of(
    name: str,
    series: Mapping[str, Sequence[Metric]],
    caption: str,
    y_label: str,
    percent: bool = False,
) -> list[Chart]:
    """Return a chart of dots with their intervals, and with the limits if all rows share them.

    Args:
        name: The chart's name.
        series: By title, the rows to draw.
        caption: What the chart shows.
        y_label: The title of the y axis.
        percent: Whether the values are fractions, to be shown in percent.

    Returns:
        A list of one chart, or an empty one if no value is known.

    Examples:
        >>> from fairaudit.contract import Metric, chart_of
        >>> rows = [Metric("gap", 0.4, 0.1, 0.7, "sex", "F", most=1)]
        >>> (chart,) = chart_of("gaps", {"Gap": rows}, "The gap by sex.", "gap")
        >>> chart.x_label, chart.guides
        ('sex', [1])
    """
    known = {
        title: [row for row in rows if not is_absent(row.value)] for title, rows in series.items()
    }
    all_rows = [row for rows in known.values() for row in rows]
    plotted, alongs = _foremost(all_rows, MOST_PLOTTED), {row.along for row in all_rows}
    drawn = []
    for title, rows in known.items():
        points = []
        for row in map(Metric.rounded, rows):
            if (row.along, row.where) in plotted:
                label = row.who if len(alongs) > 1 or not row.where else row.where
                points.append((label, row.value, row.lower, row.upper))
        if points:
            drawn.append(Series(title, *zip(*points, strict=True)))
    limits = {(row.least, row.most) for row in all_rows if row.is_test}
    guides = [end for end in limits.pop() if end is not None] if len(limits) == 1 else []
    if guides:
        caption += " Dashes mark the limit."
    if len(plotted) < (windows := len({(row.along, row.where) for row in all_rows})):
        caption += f" {len(plotted)} of {windows:,} are drawn."
    x_label = alongs.pop() if len(alongs) == 1 else "Who"
    return [Chart(name, caption, x_label, y_label, drawn, guides, percent=percent)] if drawn else []
