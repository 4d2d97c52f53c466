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


class Held(NamedTuple):
    """A band, with the number of audited `rows` in it and their `share` of everyone's weight."""

    band: Stratum
    rows: int
    share: float


def _places(band: Stratum) -> dict[str, str]:
    """By column, the band's place in the table's own words."""
    return dict(zip(band.where, band.name.split(JOINER, len(band.where) - 1), strict=True))


def _merged(run: list[Held], name: str, where: dict[str, str | Range]) -> Held:
    """Its `std` is that within its parts, and with its `size` gives the error of its mean."""
    bands, total = [one.band for one in run], sum(one.share for one in run)
    share = np.array([one.share for one in run]) / total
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
    return Held(merged, sum(one.rows for one in run), total)


def margin(cells: list[Held], column: str) -> list[Held]:
    """A cross-table's cells merged into one band for each place along one of its columns."""
    by_place: dict[str | Range, list[Held]] = {}
    for cell in cells:
        by_place.setdefault(cell.band.where[column], []).append(cell)
    merged = [
        _merged(run, _places(run[0].band)[column], {column: place})
        for place, run in by_place.items()
    ]
    return sorted(merged, key=lambda one: _ends(one, column))


def _ends(held: Held, column: str) -> tuple[float, float]:
    """All categories have the same ones, so that sorting leaves them in their order."""
    place = held.band.where[column]
    low, high = (None, None) if isinstance(place, str) else place
    return -np.inf if low is None else low, np.inf if high is None else high


def _holds(run: list[Held], share: float) -> bool:
    rows, people = sum(one.rows for one in run), sum(one.band.size or np.inf for one in run)
    return min(rows, people) >= FEWEST and sum(one.share for one in run) >= share


def _runs(ordered: list[Held]) -> list[list[Held]]:
    """A thin band takes in its neighbours until they hold enough people to judge by."""
    runs: list[list[Held]] = []
    for held in ordered:
        if runs and not _holds(runs[-1], THIN if len(runs[-1]) == 1 else MERGED_SHARE):
            runs[-1].append(held)
        else:
            runs.append([held])
    if len(runs) > 1 and not _holds(runs[-1], THIN):
        runs[-2:] = [runs[-2] + runs[-1]]
    return runs


def _joined(run: list[Held], column: str) -> Held:
    if len(run) == 1:
        return run[0]
    first, last = run[0], run[-1]
    words = f"{_places(first.band)[column]} to {_places(last.band)[column]}"
    low, high = _ends(first, column)[0], _ends(last, column)[1]
    place = (low if np.isfinite(low) else None, high if np.isfinite(high) else None)
    name = JOINER.join((_places(first.band) | {column: words}).values())
    return _merged(run, name, first.band.where | {column: place})


def coarsened(cells: list[Held]) -> Partition:
    """Merged along each attribute, among bands that are alike in the other columns."""
    for column, place in cells[0].band.where.items():
        if isinstance(place, str):
            continue
        lines: dict[tuple[str | Range, ...], list[Held]] = {}
        for cell in cells:
            others = tuple(at for name, at in cell.band.where.items() if name != column)
            lines.setdefault(others, []).append(cell)
        ordered = (sorted(line, key=lambda one: _ends(one, column)) for line in lines.values())
        merged = [_joined(run, column) for line in ordered for run in _runs(line)]
        # One band alone would be everyone, which has no bias by definition.
        cells = merged if 1 < len(merged) < len(cells) else cells
    return tuple(cell.band for cell in cells)
