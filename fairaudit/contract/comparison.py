"""Bands that hold for all windows at once: the verdict's estimates, and `Audited.compare`."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from fairaudit.contract.case import Array, Case
from fairaudit.contract.kinds import TIER_SHARES
from fairaudit.contract.population import Population, tiers_of
from fairaudit.contract.roles import Categorical
from fairaudit.contract.scale import Scale
from fairaudit.contract.splits import Against, Split, Statistic
from fairaudit.contract.splitting import split_of
from fairaudit.contract.windows import Family
from fairaudit.errors import InputError
from fairaudit.stats import FEWEST_UNITS
from fairaudit.stats.bands import Band, critical_values
from fairaudit.stats.chances import by_chances
from fairaudit.stats.means import Estimates, Sample, excesses, overall

FEWEST_SLIDING = 2  # observations that bound a sliding window, as its neighbours lend their spread
COLUMNS = ["along", "where", "rows", "value", "lower", "upper", "share"]


def family_excesses(sample: Sample, case: Case, family: Family) -> Estimates:
    """Return each window's mean less everyone's. `case` has the sample's rows."""
    cells = family.cells(case)
    if family.kind.estimated:
        return by_chances(sample, cells).minus_unguarded(overall(sample)[[0] * len(family)])
    fewest = FEWEST_SLIDING if family.kind.overlaps else FEWEST_UNITS
    return excesses(sample, cells, family.membership, fewest)


def label_gaps(labelled: Case, rng: np.random.Generator, rough: bool = False) -> Sample:
    """Return the gaps between scores and labels, as the scale defines them."""
    scale, weight = labelled.scale, labelled.label_weight
    total, mass = scale.gap(labelled.score, labelled.fair), scale.mass(labelled.score)
    return Sample.of(weight * total, weight * mass, labelled.units, rng, labelled.stratum, rough)


def on_scale(windows: Estimates, offset: Estimates, scale: Scale) -> Estimates:
    """Return the excesses over the `offset`, in units of the scale's level."""
    return windows.in_units_of(*scale.level(offset.value[0]), offset)


def plain_estimates(
    labelled: Case, families: Sequence[Family], rng: np.random.Generator
) -> Estimates:
    """Return every window's excess and then the offset, from these labels and no other rows."""
    gaps = label_gaps(labelled, rng)
    offset = overall(gaps)
    parts = [family_excesses(gaps, labelled, family) for family in families]
    return Estimates.joined([on_scale(Estimates.joined(parts), offset, labelled.scale), offset])


def _splits(
    case: Case, observations: int, along: Sequence[str] | Mapping[str, Categorical] | None
) -> list[Split]:
    if isinstance(along, Mapping):
        return [Split.of(case, name, c.with_unknown().pooled()) for name, c in along.items()]
    population = Population(case, labels=observations)
    return [
        split_of(population, family)
        for family in population.families
        if not (family.kind.by_level or family.kind.from_table)
        and (along is None or family.title in along)
    ]


def compared(
    case: Case,
    values: Array,
    rng: np.random.Generator,
    statistic: Statistic,
    against: Against,
    along: Sequence[str] | Mapping[str, Categorical] | None,
    alpha: float,
) -> pd.DataFrame:
    """Return the table that `Audited.compare` describes."""
    if values.shape != (len(case),):
        raise ValueError(f"compare needs one value for each of {len(case):,} rows")
    if statistic not in ("difference", "mean", "ratio"):
        raise ValueError(f"compare has no statistic {statistic!r}")
    if against not in ("everyone", "others", "comparator"):
        raise ValueError(f"compare cannot set windows against {against!r}")
    if not (observations := int(np.isfinite(values).sum())):
        raise InputError("no row has a value to compare.")
    if isinstance(along, str):
        along = [along]
    splits = list(filter(len, _splits(case, observations, along)))
    if not splits:
        return pd.DataFrame(columns=COLUMNS)
    estimates = Estimates.joined([split.joint(values, statistic, against) for split in splits])
    sizes = list(map(len, splits))
    shares = np.concatenate([split.weights / split.case.census.weight for split in splits])
    tiers = tiers_of(np.repeat([split.kind.tier for split in splits], sizes), shares)
    critical = critical_values(estimates, tiers, TIER_SHARES, rng, alpha)
    band = Band.of(
        replace(estimates, solid=estimates.solid | np.isfinite(estimates.error)), critical, alpha
    )
    for split, end in zip(splits, np.cumsum(sizes), strict=True):
        if second := split.second_estimator:
            span = slice(end - len(split), end)
            weighted = Band.of(second.joint(values, statistic, against), critical[span], alpha)
            band = band.spanning(weighted, span)
    columns = [
        np.repeat([split.along for split in splits], sizes),
        [name for split in splits for name in split.names],
        np.concatenate([split.rows for split in splits]),
        *np.where(estimates.solid, [band.value, band.lower, band.upper], np.nan),
        shares,
    ]
    frame = pd.DataFrame(dict(zip(COLUMNS, columns, strict=True)))
    return frame.drop_duplicates(["along", "where"]).reset_index(drop=True)
