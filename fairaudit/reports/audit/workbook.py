"""The cells that make an audit's notebook a place to work."""

import re
from contextlib import suppress

from fairaudit.correction.correction import Correction, described, works_row_by_row
from fairaudit.errors import InputError
from fairaudit.reports.notebook import Exercise
from fairaudit.results.record import Record

ANOTHER_TOLERANCE = """tolerance = {tolerance:.3g}
windows = result.windows.query("stage == 'before'")
least, most = result.summary["largest_bias"]["lower"], result.summary["largest_bias"]["upper"]
within = most is not None and most <= tolerance
print("fail" if least > tolerance else "pass" if within else "inconclusive")
windows[(windows["lower"] > tolerance) | (windows["upper"] < -tolerance)]"""


def _made_up_row(correction: Correction) -> dict[str, float | str]:
    """Return a row that is nobody's: the middle of each range, and each first category."""
    columns = described(correction).columns
    middles = {
        name: float(f"{sum(columns.ranges.get(name, [0])) / 2:.3g}") for name in columns.numeric
    }
    row: dict[str, float | str] = {
        **middles,
        **{name: (*names, "")[0] for name, names in columns.categorical.items()},
    }
    return {name: value for name, value in row.items() if name not in columns.unused}


def exercises(record: Record) -> list[Exercise]:
    """Return the cells that invite the reader to explore this result."""
    summary = record.summary
    cells = [
        Exercise("Every headline number, with its interval.", "result.metrics()"),
        Exercise("All the grids, as an xarray tree.", "result.tree"),
    ]
    if summary.basis:
        text = "Try another tolerance. A filed verdict needs one that was chosen beforehand."
        cells.insert(1, Exercise("Every window, with its bias and its band.", "result.windows"))
        cells.append(
            Exercise(text, ANOTHER_TOLERANCE.format(tolerance=2 * summary.tolerance.value))
        )
    with suppress(InputError):  # its plugin is not installed
        if (
            record.correction
            and summary.correction.recommended
            and works_row_by_row(record.correction)
        ):
            # Users' names stay inert even where a viewer takes a cell for markup.
            row = re.sub(
                "[<>$&`]",
                lambda match: f"\\x{ord(match[0]):x}",
                repr(_made_up_row(record.correction)),
            )
            source = f"result.correction.predict({row})"
            cells.append(Exercise("Correct a new row. This one is made up.", source))
    return cells
