"""Estimates with errors, and the rule by which each gets a status against its limits."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from scipy.special import stdtrit

from fairaudit.contract import Array, Case, Categorical, Metric, StageName, Status, status_within
from fairaudit.contract.wording import ABSENT, is_absent, number

ALPHA = 0.05
UNKNOWN = "(unknown)"
STAGES = {"before": "as scored", "after": "corrected"}
MANY = 1e9  # degrees of freedom at which Student's t is the normal
JACKKNIFE_GROUPS = 60
UNSEEN_ROWS = 3  # the rule of three: so many may be missing by chance where none was seen
STATUS_RULE = (
    "Intervals are 95% for each number on its own. A fail also allows for how many numbers were "
    "tested, so an interval may lie outside a limit that is not surely broken."
)


@dataclass(frozen=True)
class Estimate:
    value: float
    error: float
    freedom: float = MANY
    by_factor: bool = False  # whether its interval is even on the logarithm, as a spread's is
    floor: float = 0  # the error at everyone's spread, since a few rows may look calm by chance
    unseen: float = 0  # how far one more row could move it, were it as far out as any

    @classmethod
    def of(cls, value: float, influence: Array, unit: Array, by_factor: bool = False) -> "Estimate":
        """From what each row adds to the estimate's error. Rows of one unit err together."""
        sums = np.bincount(unit, influence)[np.bincount(unit) > 0]
        if len(sums) < 2:
            return cls(value, np.nan)
        # A few rows that carry most of the variance leave it ill known: Satterthwaite's rule.
        freedom = min(len(sums) - 1, 3 * np.sum(sums**2) ** 2 / (np.sum(sums**4) or 1))
        return cls(
            value,
            np.sqrt(np.sum(sums**2) * len(sums) / (len(sums) - 1)),
            max(freedom, 1),
            by_factor,
        )

    def interval(self, alpha: float = ALPHA) -> tuple[float, float]:
        margin = stdtrit(self.freedom, 1 - alpha / 2) * self.error
        if self.by_factor and self.value > 0:
            return self.value / np.exp(margin / self.value), self.value * np.exp(
                margin / self.value
            )
        return self.value - margin, self.value + margin

    def status(self, least: float, most: float, tests: int) -> Status:
        """A false pass needs one particular number to mislead, but any could give a false fail."""
        floored = replace(self, error=float(np.maximum(self.error, self.floor)))
        if status_within(*floored.interval(ALPHA / max(tests, 1)), least, most) == "fail":
            return "fail"
        missed = UNSEEN_ROWS * self.unseen / stdtrit(self.freedom, 1 - ALPHA / 2)
        wider = replace(self, error=np.hypot(floored.error, missed))
        return "pass" if status_within(*wider.interval(), least, most) == "pass" else "inconclusive"

    def metric(
        self,
        name: str,
        along: str = "",
        where: str = "",
        stage: StageName = "before",
        status: Status | None = None,
    ) -> Metric:
        return Metric(name, self.value, *self.interval(), along, where, stage, status)


def with_interval(metric: Metric | None, spelt: Callable[[float | None], str] = number) -> str:
    if metric is None or is_absent(metric.value):
        return ABSENT
    if is_absent(metric.lower) and is_absent(metric.upper):
        return spelt(metric.value)
    return f"{spelt(metric.value)} ({spelt(metric.lower)} to {spelt(metric.upper)})"


def jackknife(
    statistic: Callable[[Array], Array], weight: Array, unit: Array, rng: np.random.Generator
) -> list[Estimate]:
    """Several statistics of the weights, with errors from leaving out random groups of units."""
    groups = min(unit.max() + 1, JACKKNIFE_GROUPS)
    group = (rng.permutation(unit.max() + 1) % groups)[unit]
    with np.errstate(invalid="ignore", divide="ignore"):
        values = statistic(weight)
        without = np.array([statistic(weight * (group != number)) for number in range(groups)])
    errors = np.sqrt((groups - 1) * without.var(axis=0))
    return [
        Estimate(value, error, max(groups - 1, 1))
        for value, error in zip(values, errors, strict=True)
    ]


def weighted_median(values: Array, weight: Array) -> float:
    """As numpy's median of rows that are repeated by their weights."""
    order = np.argsort(values)
    below = np.cumsum(weight[order])
    middle = np.searchsorted(below, below[-1] / 2 * np.array([1 - 1e-12, 1 + 1e-12]))
    return float(values[order[middle]].mean())


def with_unknown(cut: Categorical) -> Categorical:
    """Rows of unknown category as a category of their own."""
    if (cut.codes >= 0).all():
        return cut
    return Categorical(np.where(cut.codes < 0, len(cut.names), cut.codes), (*cut.names, UNKNOWN))


class Part(NamedTuple):
    along: str
    where: str
    rows: Array


def parts_of(case: Case, slices: int) -> Iterator[Part]:
    """Each group's categories and each attribute's ranges, if they hold anyone."""
    cuts = case.groups | {name: case.slices(name, slices) for name in case.attribute_names}
    for along, cut in cuts.items():
        every = with_unknown(cut)
        named = zip(every.names, every.members(), strict=True)
        yield from (Part(along, where, rows) for where, rows in named if len(rows))
