"""The largest inputs we accept. docs/inputs.md states them."""

from fairaudit.errors import InputError

ROWS = 50_000_000
LABELS = 1_000_000
GRID_CELLS = 50_000_000
ATTRIBUTES = 5
FEATURES = 50
FEATURE_CATEGORIES = 50
INSTRUMENTS = 25
GROUPS = 8
GROUP_CATEGORIES = 500
FEWEST_ROWS = 10


def refuse_above(limit: int, count: int, what: str, advice: str = "") -> None:
    if count > limit:
        raise InputError(f"There are {count:,} {what}; the limit is {limit:,}. {advice}".strip())
