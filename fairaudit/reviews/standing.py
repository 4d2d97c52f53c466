"""review.json: how one period stood against the earlier ones when it was recorded."""

from pydantic import Field

from fairaudit.evidence.summary import Window
from fairaudit.frozen import FiniteOrNone, Frozen
from fairaudit.reviews.change import Comparison
from fairaudit.reviews.drift import DriftStatistic
from fairaudit.reviews.in_use import InUse
from fairaudit.version import FORMAT_VERSION


class Quarters(Frozen):
    """The bias in the four quarters of an attribute, with their ranges and bands."""

    x_from: tuple[FiniteOrNone, ...]
    x_to: tuple[FiniteOrNone, ...]
    bias: tuple[FiniteOrNone, ...]
    lower: tuple[FiniteOrNone, ...]
    upper: tuple[FiniteOrNone, ...]


class Standing(Frozen):
    """A period's comparisons with earlier ones, and its check of the latest earlier correction."""

    comparisons: tuple[Comparison, ...] = ()
    correction_in_use: InUse | None = None


class Review(Standing):
    """The content of review.json: a period's standing, and what the history follows over time.

    `awaiting` says which labels have not come. `renamed` has the new name of each old column.
    """

    format_version: int = FORMAT_VERSION
    model: str
    period: str
    replaces: str | None = None
    awaiting: str | None = None
    quarters: dict[str, Quarters]
    categories: dict[str, tuple[Window, ...]] = Field({})
    readings: tuple[DriftStatistic, ...] = ()
    renamed: dict[str, str] = Field({})


class Redrawn(Frozen):
    """comparisons.json: by record, the standings that a period added or replaced has outdated."""

    standings: dict[str, Standing] = Field({})
