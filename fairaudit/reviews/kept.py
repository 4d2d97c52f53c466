"""What is kept of a period whose rows are forgotten, so that later ones can be compared with it.

Its windows do not overlap, so no two of them can be subtracted to single anybody out.
"""

from __future__ import annotations

import math
from dataclasses import fields

import numpy as np

from fairaudit.contract import Array, Case, WeightedSample
from fairaudit.contract.sample import quantile_edges
from fairaudit.evidence.estimates import Estimates, Gaps, window_estimates
from fairaudit.evidence.population import Population
from fairaudit.evidence.windows import Family, StoredFamily, group_family, parts_family
from fairaudit.frozen import Frozen, Maybe, plain

FEWEST = 20  # rows or labels behind any number that is kept
LABELS_PER_PART = 50
MOST_PARTS = 10
MOST_POINTS = 40
INTO_THE_GAP = 1 / math.e  # irrational, so that an edge is no round number that somebody has
STATISTICS = [f.name for f in fields(Estimates) if f.name not in ("unseen", "influence")]


def _between_values(values: Array, edges: Array) -> Array:
    """Each edge moved into the gap below it, where it cuts alike and is nobody's value."""
    distinct = np.unique(values)
    at = np.unique(np.searchsorted(distinct, edges))
    at = at[(at > 0) & (at < len(distinct))]
    return np.asarray(distinct[at - 1] + np.diff(distinct)[at - 1] * INTO_THE_GAP)


class Outline(Frozen):
    """A distribution as the share at or below each of a few points."""

    points: tuple[float, ...]
    shares: tuple[float, ...]
    mean: float
    size: Maybe

    @classmethod
    def of(cls, sample: WeightedSample) -> Outline:
        parts = int(
            np.clip(sample.size // FEWEST if sample.size < np.inf else np.inf, 1, MOST_POINTS)
        )
        points = _between_values(sample.values, sample.quantile(np.arange(1, parts) / parts))
        shares = sample.cumulative(points)
        return cls(points=plain(points), shares=plain(shares), mean=sample.mean, size=sample.size)


class Kept(Frozen):
    """`rows` counts the rows in each cell of each family, and `statistics` are `Estimates`."""

    families: tuple[StoredFamily, ...]
    rows: tuple[tuple[int, ...], ...]
    means: dict[str, float]
    statistics: dict[str, tuple[Maybe, ...]] | None
    scores: Outline
    reference: Outline | None

    @classmethod
    def of(cls, raw: Case, labelled: Case) -> Kept:
        parts = int(np.clip(len(labelled) // LABELS_PER_PART, 2, MOST_PARTS))
        columns = dict(zip(raw.attribute_names, raw.attributes.T, strict=True))
        families = [
            parts_family(
                name, _between_values(values, quantile_edges(np.sort(values), parts, None))
            )
            for name, values in columns.items()
        ]
        families += [group_family(name, group) for name, group in raw.groups.items() if group.names]
        statistics = None
        if len(labelled) >= FEWEST and families:
            found = labelled_estimates(labelled, families, np.random.default_rng(0))
            statistics = {
                name: plain(np.where(found.labels >= FEWEST, getattr(found, name), np.nan))
                for name in STATISTICS
            }
        return cls(
            families=tuple(map(StoredFamily.of, families)),
            rows=tuple(plain(cell_counts(family, raw)) for family in families),
            means={name: values.mean() for name, values in columns.items()},
            statistics=statistics,
            scores=Outline.of(WeightedSample.of(raw.score, raw.weight)),
            reference=raw.reference and Outline.of(raw.reference),
        )

    def windows(self) -> list[Family]:
        return [family.restored() for family in self.families]

    def estimates(self) -> Estimates | None:
        """Taken as independent, since how they move together would tell of single labels."""
        if self.statistics is None:
            return None
        own = {name: np.array(values, dtype=float) for name, values in self.statistics.items()}
        own["solid"], own["labels"] = own["solid"] == 1, np.nan_to_num(own["labels"])
        influence = np.diag(np.nan_to_num(own["error"]))
        return Estimates(**own, unseen=np.zeros((2, len(influence))), influence=influence)

    def weights_like_these(self, population: Population, case: Case) -> Array:
        """For a case's rows, by raking: weights that give its population these people's shares."""
        weight, own = np.ones(len(population.case)), np.ones(len(case))
        for _ in range(5):
            for family, cells, rows in zip(
                population.families, population.cells, self.rows, strict=True
            ):
                now = np.bincount(cells, weight, len(rows))
                factor = np.maximum(rows, 1e-9) / sum(rows) / np.maximum(now / now.sum(), 1e-12)
                weight, own = weight * factor[cells], own * factor[family.cells(case)]
        return own


def cell_counts(family: Family, case: Case) -> Array:
    return np.bincount(family.cells(case), minlength=len(family.membership))


def labelled_estimates(
    labelled: Case, families: list[Family], rng: np.random.Generator
) -> Estimates:
    return window_estimates(Gaps.of(labelled), families, rng).on_scale(labelled.scale)
