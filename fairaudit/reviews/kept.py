"""What is kept of a period whose rows are forgotten, so that later ones can be compared with it.

Its windows do not overlap, so no two of them can be subtracted to single anybody out.
"""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import fields, replace

import numpy as np

from fairaudit.contract import Array, Case, WeightedSample
from fairaudit.contract.comparison import plain_estimates
from fairaudit.contract.families import group_axis
from fairaudit.contract.kinds.group import GROUP
from fairaudit.contract.kinds.parts import PARTS
from fairaudit.contract.population import Population
from fairaudit.contract.privacy import blurred, blurred_mean, blurred_quantile, step_for
from fairaudit.contract.sample import quantile_edges
from fairaudit.contract.windows import Axis, Family
from fairaudit.evidence.distributions import distribution_of
from fairaudit.evidence.stored_windows import StoredFamily
from fairaudit.frozen import FiniteOrNone, Frozen, plain
from fairaudit.stats.means import Estimates

FEWEST = 20  # rows or labels behind any number that is kept
LABELS_PER_PART = 50
MOST_PARTS = 10
MOST_POINTS = 40
RAKING_STEPS = 5
STATISTICS = [f.name for f in fields(Estimates) if f.name not in ("unseen", "influence")]


def parts_of(case: Case, parts: int) -> list[Family]:
    """Return each attribute's ranges of equal size, and each group's categories."""
    families = []
    for name in case.attribute_names:
        ordered = np.sort(case.attribute(name)[np.isfinite(case.attribute(name))])
        edges = [blurred_quantile(ordered, edge) for edge in quantile_edges(ordered, parts)]
        families.append(Family.listing(PARTS, Axis(name, np.unique(edges))))
    return families + [
        Family.listing(GROUP, group_axis(n, g)) for n, g in case.groups.items() if g.names
    ]


def rounded(estimates: Estimates) -> Estimates:
    """Coarsen the estimates, so that the difference between two periods reveals no label."""
    names = ("error", "pooled", "nearby", "df", "skew")
    two_digits = {n: np.array([float(f"{v:.2g}") for v in getattr(estimates, n)]) for n in names}
    return replace(
        estimates, value=blurred(estimates.value, step_for(4 * estimates.error)), **two_digits
    )


def mean_of(sample: WeightedSample) -> float:
    """Return the mean, rounded so that it reveals no single value."""
    return blurred_mean(sample.mean, sample.std, sample.size)


class Outline(Frozen):
    """A distribution as the share at or below each of a few points."""

    points: tuple[float, ...]
    shares: tuple[float, ...]
    mean: float
    size: FiniteOrNone

    @classmethod
    def of(cls, sample: WeightedSample) -> Outline:
        parts = int(
            np.clip(sample.size // FEWEST if sample.size < np.inf else np.inf, 1, MOST_POINTS)
        )
        points = np.unique(
            blurred(
                sample.quantile(np.arange(1, parts) / parts),
                step_for(4 * sample.std / np.sqrt(sample.size)),
            )
        )
        shares = sample.cumulative(points)
        return cls(
            points=plain(points), shares=plain(shares), mean=mean_of(sample), size=sample.size
        )


class Kept(Frozen):
    """The summary of a period that stands in for its forgotten rows.

    `rows` counts the rows in each cell of each family, and `statistics` are the fields of the
    `Estimates` of its bias.
    """

    families: tuple[StoredFamily, ...]
    rows: tuple[tuple[int, ...], ...]
    means: dict[str, float]
    statistics: dict[str, tuple[FiniteOrNone, ...]] | None
    scores: Outline
    reference: Outline | None
    independence: float = 1  # units per row

    @classmethod
    def of(cls, raw: Case, labelled: Case) -> Kept:
        parts = int(np.clip(len(labelled) // LABELS_PER_PART, 2, MOST_PARTS))
        families = parts_of(raw, parts)
        statistics = None
        if len(labelled) >= FEWEST and families:
            estimates = rounded(plain_estimates(labelled, families, np.random.default_rng(0)))
            statistics = {
                name: plain(np.where(estimates.count >= FEWEST, getattr(estimates, name), np.nan))
                for name in STATISTICS
            }
        return cls(
            families=tuple(map(StoredFamily.of, families)),
            rows=tuple(plain(cell_counts(family, raw)) for family in families),
            means={
                name: mean_of(distribution_of(raw.attribute(name), raw))
                for name in raw.attribute_names
            },
            statistics=statistics,
            scores=Outline.of(distribution_of(raw.score, raw, raw.weight)),
            reference=Outline.of(raw.reference) if raw.reference else None,
            independence=independence(raw),
        )

    def windows(self, names: Mapping[str, str]) -> list[Family]:
        """Return the families of windows, with their columns renamed by `names`."""
        return [family.restored(names) for family in self.families]

    def counts(self, families: list[Family]) -> list[Array]:
        """Return the rows in each cell of each family. The last cell has those in no window."""
        pairs = zip(families, self.rows, strict=True)
        return [np.pad(rows, (0, len(family.membership) - len(rows))) for family, rows in pairs]

    def estimates(self) -> Estimates | None:
        """Return the bias estimates as if independent, since covariances would reveal labels."""
        if self.statistics is None:
            return None
        arrays = {name: np.array(values, dtype=float) for name, values in self.statistics.items()}
        arrays["solid"], arrays["count"] = arrays["solid"] == 1, np.nan_to_num(arrays["count"])
        influence = np.diag(np.nan_to_num(arrays["error"]))
        return Estimates(**arrays, unseen=np.zeros((2, len(influence))), influence=influence)

    def weights_like_these(self, population: Population, case: Case) -> Array:
        """Return raking weights for the rows of `case`, which is part of `population`.

        With such weights, `population` has the forgotten people's share in each cell.
        """
        population_weight, case_weight = np.ones(len(population.case)), np.ones(len(case))
        for _ in range(RAKING_STEPS):
            for family, cells, rows in zip(
                population.families, population.cells, self.counts(population.families), strict=True
            ):
                now = np.bincount(cells, population_weight, len(rows))
                factor = np.maximum(rows, 1e-9) / sum(rows) / np.maximum(now / now.sum(), 1e-12)
                population_weight, case_weight = (
                    population_weight * factor[cells],
                    case_weight * factor[family.cells(case)],
                )
        return case_weight


def cell_counts(family: Family, case: Case) -> Array:
    """Return the number of rows in each cell of the family."""
    return np.bincount(family.cells(case), minlength=len(family.membership))


def independence(case: Case) -> float:
    """Return the effective number of independent units per row: 1 if no rows are clustered."""
    return len(case) / float(np.sum(np.bincount(case.units) ** 2))
