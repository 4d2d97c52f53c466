"""A table's bands, merged until each holds enough of the audited people to judge them by.

A merged band weights its parts by the audited people in them (direct standardisation), so it does
not matter how the reference's own people were spread over its parts.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from fairaudit.contract import WeightedSample
from fairaudit.contract.breakdown import Partition, Range, Stratum
from fairaudit.inputs.band_figures import LEVELS
from fairaudit.stats import FEWEST_UNITS

FEWEST = 2 * FEWEST_UNITS  # people in a band, both among the audited and in the reference
MERGED_SHARE = 0.1  # of the audited people, in a band that was merged
THIN = MERGED_SHARE / 2  # a band with fewer joins its neighbours
JOINER = " × "  # between the places in a band's name


class OccupiedBand(NamedTuple):
    """A band, with the number of audited `rows` in it and their `share` of everyone's weight."""

    band: Stratum
    rows: int
    share: float


def _places(band: Stratum) -> dict[str, str]:
    """Return the band's place along each column, in the table's words."""
    return dict(zip(band.where, band.name.split(JOINER, len(band.where) - 1), strict=True))


def _merged(run: list[OccupiedBand], name: str, where: dict[str, str | Range]) -> OccupiedBand:
    """Return several bands as one.

    Its `std` is that within its parts, and with its `size` gives the standard error of its mean.
    """
    bands, total = [member.band for member in run], sum(member.share for member in run)
    share = np.array([member.share for member in run]) / total
    figures = [(band.mean, band.std, band.size, band.error) for band in bands]
    mean, std, size, error = np.array(figures, dtype=float).T
    per_person = np.nan_to_num(share**2 / size)
    merged = Stratum(
        name,
        where,
        mean=float(share @ mean),
        error=float(np.linalg.norm(share * np.nan_to_num(error))) or None,
        parts=tuple(part for band in bands for part in band.parts or (band,)),
    )
    if per_person.any():
        spread = np.sqrt(np.average(std**2, weights=per_person))
        merged = replace(
            merged,
            size=1 / float(per_person.sum()),
            std=None if np.isnan(spread) else float(spread),
        )
    if all(band.quantiles for band in bands):
        values = np.concatenate([band.quantiles for band in bands])
        mixture = WeightedSample.of(values, np.repeat(share, len(LEVELS)))
        merged = replace(merged, quantiles=tuple(mixture.quantile(LEVELS).tolist()))
    return OccupiedBand(merged, sum(member.rows for member in run), total)


def margin(cells: list[OccupiedBand], column: str) -> list[OccupiedBand]:
    """Merge a cross-table's cells into one band for each place along one of its columns."""
    by_place: dict[str | Range, list[OccupiedBand]] = {}
    for cell in cells:
        by_place.setdefault(cell.band.where[column], []).append(cell)
    merged = [
        _merged(run, _places(run[0].band)[column], {column: place})
        for place, run in by_place.items()
    ]
    return sorted(merged, key=lambda band: _ends(band, column))


def _ends(occupied: OccupiedBand, column: str) -> tuple[float, float]:
    """Return the band's range along a column. All categories tie, so sorting keeps their order."""
    place = occupied.band.where[column]
    low, high = (None, None) if isinstance(place, str) else place
    return -np.inf if low is None else low, np.inf if high is None else high


def _is_large_enough(run: list[OccupiedBand], share: float) -> bool:
    """Return whether the bands together have enough people, and at least this share of them."""
    rows, people = (
        sum(member.rows for member in run),
        sum(member.band.size or np.inf for member in run),
    )
    return min(rows, people) >= FEWEST and sum(member.share for member in run) >= share


def _runs(ordered: list[OccupiedBand]) -> list[list[OccupiedBand]]:
    """Group neighbouring bands, so that a thin one grows until it has enough people."""
    runs: list[list[OccupiedBand]] = []
    for band in ordered:
        if runs and not _is_large_enough(runs[-1], THIN if len(runs[-1]) == 1 else MERGED_SHARE):
            runs[-1].append(band)
        else:
            runs.append([band])
    if len(runs) > 1 and not _is_large_enough(runs[-1], THIN):
        runs[-2:] = [runs[-2] + runs[-1]]
    return runs


def _joined(run: list[OccupiedBand], column: str) -> OccupiedBand:
    """Return a run of neighbours along one column as one band, named by its two ends."""
    if len(run) == 1:
        return run[0]
    first, last = run[0], run[-1]
    words = f"{_places(first.band)[column]} to {_places(last.band)[column]}"
    low, high = _ends(first, column)[0], _ends(last, column)[1]
    place = (low if np.isfinite(low) else None, high if np.isfinite(high) else None)
    name = JOINER.join((_places(first.band) | {column: words}).values())
    return _merged(run, name, first.band.where | {column: place})


def coarsened(cells: list[OccupiedBand]) -> Partition:
    """Merge thin bands along each attribute, among those that are alike in the other columns."""
    for column, place in cells[0].band.where.items():
        if isinstance(place, str):
            continue
        lines: dict[tuple[str | Range, ...], list[OccupiedBand]] = {}
        for cell in cells:
            others = tuple(
                other_place for name, other_place in cell.band.where.items() if name != column
            )
            lines.setdefault(others, []).append(cell)
        ordered = (sorted(line, key=lambda cell: _ends(cell, column)) for line in lines.values())
        merged = [_joined(run, column) for line in ordered for run in _runs(line)]
        # One band alone would be everyone, which has no bias by definition.
        cells = merged if 1 < len(merged) < len(cells) else cells
    return tuple(cell.band for cell in cells)
