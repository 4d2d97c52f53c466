"""The one way to compare people: a case's windows, joined to the kernel's means and bands."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from fairaudit.contract.case import Array, Case
from fairaudit.contract.families import group_axis
from fairaudit.contract.kinds import GROUP, TIER_SHARES
from fairaudit.contract.population import Population
from fairaudit.contract.roles import Categorical, is_answer
from fairaudit.contract.scale import Scale
from fairaudit.contract.windows import Family
from fairaudit.errors import InputError
from fairaudit.stats import FEWEST_UNITS
from fairaudit.stats.bands import Band, critical_values
from fairaudit.stats.means import Estimates, Sample, by_chances, excesses, means, overall

FEWEST_SLIDING = 2  # observations that bound a sliding window, as its neighbours lend their spread
COLUMNS = ["along", "where", "rows", "value", "lower", "upper", "share"]


def sample_of(case: Case, total: Array, mass: Array, rng: np.random.Generator) -> Sample:
    """One observation per row of the case, in its clusters, and within its strata."""
    return Sample.of(total, mass, case.units, rng, case.strata and case.strata.codes)


def family_excesses(sample: Sample, case: Case, family: Family) -> Estimates:
    """Each window's mean less everyone's. `case` has the sample's rows."""
    cells = family.cells(case)
    if family.kind.estimated:
        everyone = overall(sample)[[0] * len(family)]
        found = by_chances(sample, cells)[0].minus(everyone, same_units=True)
        return replace(found, pooled=found.error, nearby=found.error)
    fewest = FEWEST_SLIDING if family.kind.overlaps else FEWEST_UNITS
    return excesses(sample, cells, family.membership, fewest)


def gaps_of(labelled: Case, rng: np.random.Generator) -> Sample:
    """The gaps between scores and labels, as the scale defines them."""
    scale, weight = labelled.scale, labelled.label_weight
    total = weight * scale.gap(labelled.score, labelled.fair)
    return sample_of(labelled, total, weight * scale.mass(labelled.score), rng)


def on_scale(windows: Estimates, offset: Estimates, scale: Scale) -> Estimates:
    """Excesses over the `offset`, in units of the scale's level."""
    return windows.in_units_of(*scale.level(offset.value[0]), offset)


def plain_estimates(
    labelled: Case, families: Sequence[Family], rng: np.random.Generator
) -> Estimates:
    """Every window of every family and then the offset, from these labels and no other rows."""
    gaps = gaps_of(labelled, rng)
    offset, parts = overall(gaps), [family_excesses(gaps, labelled, one) for one in families]
    return Estimates.joined([on_scale(Estimates.joined(parts), offset, labelled.scale), offset])


def _family_means(sample: Sample, case: Case, family: Family, outside: bool = False) -> Estimates:
    cells = family.cells(case)
    if family.kind.estimated:
        own = (np.column_stack([one, 1 - one]) for one in cells.T)
        found = Estimates.joined([by_chances(sample, one)[0][[int(outside)]] for one in own])
    else:
        found = means(sample, cells, 1 - family.membership if outside else family.membership)
    return found


def _comparator(family: Family, case: Case, rows: Array) -> int | None:
    names = family.axes[0].names if family.kind.categorical else ()
    named, members = case.comparators.get(family.title, ""), family.axes[0].members or {}
    largest = int((rows * list(map(is_answer, names))).argmax()) if names else None
    if named in members:
        return members[named]
    return names.index(named) if named in names else largest


def _estimates(
    sample: Sample, case: Case, family: Family, rows: Array, statistic: str, against: str
) -> Estimates:
    if statistic == "mean":
        return _family_means(sample, case, family)
    comparator = _comparator(family, case, rows) if against == "comparator" else None
    if against != "others" and comparator is None:
        found = family_excesses(sample, case, family)
        if statistic == "difference":
            return found
        share = found.over(overall(sample)[[0] * len(family)])
        return replace(share, value=1 + share.value)
    own = _family_means(sample, case, family)
    if comparator is None:
        other = _family_means(sample, case, family, outside=True)
        itself = np.zeros(len(family), bool)
    else:
        other, itself = own[[comparator] * len(family)], np.arange(len(family)) == comparator
    found = own.over(other) if statistic == "ratio" else own.minus(other, same_units=True)
    return replace(found.scaled(1.0 * ~itself), value=found.value)


def _population(
    case: Case, labels: int, along: Sequence[str] | Mapping[str, Categorical] | None
) -> Population:
    if isinstance(along, Mapping):
        own = Case.of({}, case.score, groups=along)
        dataset = case.dataset.drop_dims("group", errors="ignore").assign(
            groups=own.dataset["groups"].variable
        )
        case = replace(case, dataset=dataset.assign_coords(group=own.dataset["group"].variable))
        axes = [group_axis(name, group) for name, group in along.items()]
        families = [Family.listing(GROUP, axis) for axis in axes]
        codebook = replace(case.codebook, categories=own.codebook.categories)
        return Population(replace(case, codebook=codebook), families)
    whole = Population(case, labels=labels)
    kept = [
        family
        for family in whole.families
        if not (family.kind.by_level or family.kind.from_table)
        and (along is None or family.title in along)
    ]
    return whole.only(kept)


def compared(
    case: Case,
    values: Array,
    rng: np.random.Generator,
    statistic: str,
    against: str,
    along: Sequence[str] | Mapping[str, Categorical] | None,
    alpha: float,
) -> pd.DataFrame:
    """What `Audited.compare` returns."""
    if values.shape != (len(case),):
        raise ValueError(f"compare needs one value for each of {len(case):,} rows")
    if statistic not in ("difference", "mean", "ratio"):
        raise ValueError(f"compare has no statistic {statistic!r}")
    if against not in ("everyone", "others", "comparator"):
        raise ValueError(f"compare cannot set windows against {against!r}")
    if not (known := np.isfinite(values)).any():
        raise InputError("no row has a value to compare.")
    population = _population(case, int(known.sum()), [along] if isinstance(along, str) else along)
    if not population.families:
        return pd.DataFrame(columns=COLUMNS)
    rows = population.case.take(known)
    # Values that only labelled rows have stand for the others too.
    weight = np.array(rows.label_weight if rows.labelled.all() else rows.weight)
    sample = sample_of(rows, weight * values[known], weight, rng)
    ends = np.array([sample.mean - values[known].min(), values[known].max() - sample.mean])
    sample = replace(sample, farthest=tuple(np.minimum(ends, np.abs(sample.apart).max())))
    found = Estimates.joined(
        [
            _estimates(sample, rows, family, population.rows[own], statistic, against)
            for family, own in population.spans()
        ]
    )
    critical = critical_values(found, population.tiers, TIER_SHARES, rng, alpha)
    band = Band.of(replace(found, solid=found.solid | np.isfinite(found.error)), critical, alpha)
    hidden = np.where(found.solid, 0, np.nan)
    columns = [
        np.repeat([one.title for one in population.families], list(map(len, population.families))),
        [name for family in population.families for name in population.names(family)],
        population.rows.round().astype(int),
        *(numbers + hidden for numbers in (band.value, band.lower, band.upper)),
        population.shares,
    ]
    frame = pd.DataFrame(dict(zip(COLUMNS, columns, strict=True)))
    return frame[frame["rows"] > 0].drop_duplicates(["along", "where"]).reset_index(drop=True)
