"""`reference_by`: a reference given as people with their attributes, or as a table of bands."""

from dataclasses import replace
from functools import partial
from itertools import combinations

import numpy as np

from fairaudit.contract import Array, Case, Categorical, Finding, WeightedSample
from fairaudit.contract.breakdown import Partition, Range, Stratum
from fairaudit.contract.case import Breakdown
from fairaudit.contract.census import SPACED
from fairaudit.errors import InputError, listed
from fairaudit.inputs.band_figures import LEVELS, Figures, column_of, has_bands
from fairaudit.inputs.band_merging import JOINER, OccupiedBand, coarsened, margin
from fairaudit.inputs.band_names import ranges_of
from fairaudit.inputs.reference_table import value_column
from fairaudit.inputs.settings import Settings
from fairaudit.inputs.suspects import measurements
from fairaudit.inputs.table import InputTable, category, normalised

EVERYONE = ("", "all", "total", "all ages", "any", "both")
STRATUM_PEOPLE = 120  # of a reference of people: enough to place a stratum's mean
MOST_STRATA = 10  # along one attribute


def _lower_end(stratum: Stratum, column: str) -> float:
    low = stratum.where[column][0]
    return -np.inf if low is None else float(low)


def _from_bands(table: InputTable, settings: Settings) -> Breakdown:
    """Read a table of bands, with a partition for each set of columns that rows fill."""
    texts = {column: table.texts(column) for column in sorted(settings.reference_by)}
    rows_of: dict[tuple[str, ...], list[int]] = {}
    for row in range(len(table)):
        filled = tuple(column for column in texts if texts[column][row].lower() not in EVERYONE)
        rows_of.setdefault(filled, []).append(row)
    rows_of.pop((), None)  # a row for everyone says nothing about who gets what
    figures, partitions = Figures.of(table, settings), {}
    for columns, rows in rows_of.items():
        ranges = {
            c: ranges_of(table, c, rows, bool(figures.percentiles))
            for c in columns
            if c in settings.attributes
        }
        strata = []
        for row in rows:
            spelt = {column: texts[column][row] for column in columns}
            where = {
                c: ranges[c][text] if c in ranges else category(text) for c, text in spelt.items()
            }
            strata.append(figures.stratum(row, JOINER.join(spelt.values()), dict(where)))
        if duplicated := [a.name for a, b in combinations(strata, 2) if a.where == b.where]:
            raise InputError(f"{table.name} has more than one row for {listed(duplicated)}.")
        if len(columns) == 1 and ranges:
            strata.sort(key=lambda stratum: _lower_end(stratum, columns[0]))
        partitions[columns] = tuple(strata)
    if not partitions:
        raise InputError(f"{table.name} has no band or category in {listed(texts)}.")
    return Breakdown(tuple(partitions.values()))


def breakdown_of_people(people: Case) -> Breakdown:
    """Divide a reference of people into strata, for the correction.

    The verdict uses the people themselves, in the usual windows.
    """

    def stratum(name: str, where: dict[str, str | Range], rows: Array) -> Stratum:
        sample = WeightedSample.of(people.score[rows], people.weight[rows])
        return Stratum(
            name, where, sample.mean, sample.std, sample.size, tuple(sample.quantile(LEVELS))
        )

    partitions = []
    for name, values in zip(people.attribute_names, people.attributes.T, strict=True):
        slices = people.slices(name, int(np.clip(len(people) // STRATUM_PEOPLE, 2, MOST_STRATA)))
        members = slices.members()
        edges = [None, *(float(values[rows].min()) for rows in members[1:]), None]
        partitions.append(
            tuple(
                stratum(slices.names[index], {name: (edges[index], edges[index + 1])}, rows)
                for index, rows in enumerate(members)
            )
        )
    for name, group in people.groups.items():
        pairs = zip(group.names, group.members(), strict=True)
        partitions.append(tuple(stratum(c, {name: c}, rows) for c, rows in pairs if len(rows) > 1))
    return Breakdown(tuple(filter(None, partitions)), people)


def _from_people(table: InputTable, settings: Settings) -> Breakdown:
    """Read a table with a row for each person, sorted so that its order does not matter."""
    by, weight = settings.reference_by, settings.reference_weight
    if weight is None and settings.weight and table.has(settings.weight):
        weight = settings.weight
    taken = {normalised(name) for name in (*by, weight or "")}
    column = value_column(
        table, [header for header in table.headers if normalised(header) not in taken], settings
    )
    if (counts := column_of(table, "size")) and counts != column and not weight:
        message = (
            f"The reference's column {counts!r} was not used, and each row counts as one person. "
            "If the rows are bands, call their values `mean`."
        )
        table.findings.append(Finding("reference-columns-unused", message))
    groups: dict[str, Categorical] = {n: table.categories(n)[0] for n in by if n in settings.groups}
    people = Case.of(
        {name: measurements(table, name) for name in by if name not in groups},
        measurements(table, column),
        groups=groups,
        weight=table.numbers(weight) if weight else None,
    )
    complete = (
        np.isfinite(people.score) & np.isfinite(people.attributes).all(axis=1) & (people.weight > 0)
    )
    if complete.sum() < 2:
        raise InputError(f"{table.name} has no people with a fair score and with {listed(by)}.")
    if not complete.all():
        message = (
            f"{np.sum(~complete):,} rows of the reference lack a value or an attribute, "
            "and were left out."
        )
        table.findings.append(Finding("reference-rows-left-out", message))
    people = people.take(complete)
    codes = (group.codes for group in people.groups.values())
    return breakdown_of_people(
        people.take(np.lexsort([people.weight, *codes, *people.attributes.T, people.score]))
    )


def read_breakdown(table: InputTable, settings: Settings) -> Breakdown:
    """Read the reference that `reference_by` describes, in either form."""
    if unknown := [
        name
        for name in settings.reference_by
        if name not in (*settings.attributes, *settings.groups)
    ]:
        raise InputError(
            f"reference_by names {listed(unknown)}, which is no attribute or group of this audit."
        )
    table.require(settings.reference_by)
    table.wanted = [
        header
        for header in table.headers
        if normalised(header) not in map(normalised, settings.reference_by)
    ]
    return (_from_bands if has_bands(table, settings) else _from_people)(table, settings)


def _with_shape(stratum: Stratum, scores: Array, case: Case) -> Stratum:
    """Give a stratum of only a mean and an sd the shape of the audited scores in it."""
    if stratum.quantiles or stratum.std is None or not case.scale.linear or not np.ptp(scores):
        return stratum
    score_quantiles = np.quantile(scores, LEVELS)
    standard = (score_quantiles - score_quantiles.mean()) / (score_quantiles.std() or 1)
    return replace(stratum, quantiles=tuple(stratum.mean + stratum.std * standard))


def _scores_in(band: Stratum, rows: Case) -> Array:
    return np.where(rows.within(band), rows.score, np.nan)


def _occupied(bands: Partition, case: Case) -> list[OccupiedBand]:
    """Return the bands that hold anybody in the case's table."""
    census, occupied = case.census, []
    for band in bands:
        if len(scores := census.ordered(partial(_scores_in, band))):
            shaped = _with_shape(band, scores.spaced(SPACED)[0], case)
            occupied.append(OccupiedBand(shaped, len(scores), scores.weight / census.weight))
    if len(occupied) < 2:
        raise InputError(
            f"Fewer than two of the reference's rows for {listed(bands[0].where)} match "
            f"anyone in the data. They are {listed(band.name for band in bands)}."
        )
    return occupied


def pooled(breakdown: Breakdown, case: Case) -> tuple[Breakdown, WeightedSample]:
    """Return the breakdown in bands large enough for this case, and its pooled distribution.

    A cross-table also gives a table for each of its columns.
    """
    if (people := breakdown.people) is not None:
        return breakdown, WeightedSample.of(
            people.score, people.weight if people.weighted else None
        )
    tables = {tuple(bands[0].where): _occupied(bands, case) for bands in breakdown.partitions}
    for columns, cells in list(tables.items()):
        for column in columns:
            if (column,) not in tables and len(bands := margin(cells, column)) > 1:
                tables[column,] = bands
    ordered = [tables[columns] for columns in sorted(tables, key=lambda key: (len(key), key))]
    widest = max(ordered, key=lambda bands: round(sum(cell.share for cell in bands), 9))
    values = [cell.band.quantiles or (cell.band.mean,) for cell in widest]
    weights = [
        np.full(len(quantiles), cell.share / len(quantiles))
        for quantiles, cell in zip(values, widest, strict=True)
    ]
    size = sum(cell.band.size or np.inf for cell in widest)
    sample = replace(WeightedSample.of(np.concatenate(values), np.concatenate(weights)), size=size)
    return Breakdown(tuple(map(coarsened, ordered))), sample


def is_distribution(case: Case) -> bool:
    """Return whether the reference gives the spread of fair scores, and not only their mean."""
    if case.reference is None or case.scale.is_outcome(case.reference.values).any():
        return False
    partitions = case.breakdown.partitions if case.breakdown else ()
    return all(stratum.quantiles for partition in partitions for stratum in partition)
