"""The largest inputs that are accepted. docs/inputs.md states them."""

from fairaudit.errors import InputError

ROWS = 50_000_000
PEOPLE = 10**12  # in a table of counts
LINE_BYTES = 4 * 2**20
SHEET_BYTES = 2**30  # of a worksheet, unzipped
LABELS = 1_000_000  # Of twice as many or more, a sample of so many is used.
RATINGS = 20  # of one row
GRID_CELLS = 50_000_000
ATTRIBUTES = 5
FEATURES = 50
FEATURE_CATEGORIES = 50
CODED_FEATURES = 500  # each step of the prior's search factors a matrix at least this wide
CONTROLS = 50
INSTRUMENTS = 25
GROUPS = 8
GROUP_CATEGORIES = 500
FEWEST_ROWS = 10


def refuse_above(limit: int, count: int, what: str, advice: str = "") -> None:
    """Raise an InputError if the count of `what` is over the limit."""
    if count > limit:
        raise InputError(f"There are {count:,} {what}; the limit is {limit:,}. {advice}".strip())


def refuse_rows(count: int) -> None:
    refuse_above(ROWS, count, "rows", "Use a folder of Parquet files.")
