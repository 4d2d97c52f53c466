"""The medians of many groups are numpy's, on one row per person."""

from dataclasses import replace

import numpy as np
import pytest

from fairaudit.contract import Case, medians
from fairaudit.contract.pieces import Piece, Rest, Scratch

ROWS, HELD, GROUPS = 600, 40, 30
VALUES = {
    "distinct": lambda rng: rng.lognormal(10, 1, ROWS),
    "tied": lambda rng: rng.choice([-2, -0.0, 0, 1, np.nan, np.inf], ROWS),
    "of any size": lambda rng: rng.choice([-1, 1], ROWS) * 10 ** rng.uniform(-300, 300, ROWS),
    "neighbouring": lambda rng: 1 + rng.integers(90, size=ROWS) * np.finfo(float).eps,
}


def medians_of(values, group, count, weight=None, held=HELD, size=GROUPS):
    """The first rows are held, and the others lie in two pieces."""
    columns = {"score": values, "stratum": group, "row_weight": weight}
    columns = {name: column for name, column in columns.items() if column is not None}
    case = Case.of({}, values[:held])
    dataset = case.dataset.assign({n: ("record", column[:held]) for n, column in columns.items()})
    scratch, columns["count"] = Scratch(), count.astype(float)
    pieces = tuple(
        Piece.of({name: column[rows] for name, column in columns.items()}, scratch)
        for rows in np.array_split(np.arange(held, len(values)), 2)
    )
    case = replace(case, dataset=dataset, rest=Rest(pieces, int(count[held:].sum())))
    return medians.group_medians(case, lambda rows: rows.score, lambda rows: rows.stratum, size)


@pytest.mark.parametrize("most_gathered", [0, 100, 10_000])
@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("kind", VALUES)
def test_medians_are_those_of_the_expanded_rows(kind, weighted, most_gathered, rng, monkeypatch):
    monkeypatch.setattr(medians, "MOST_GATHERED", most_gathered)
    monkeypatch.setattr(medians, "MOST_BINS", 64)
    values, group = VALUES[kind](rng), np.minimum(rng.geometric(0.2, ROWS), GROUPS - 1) - 2
    count = np.where(np.arange(ROWS) < HELD, 1, rng.integers(1, 4, ROWS))
    tenths = rng.integers(1, 4, ROWS) if weighted else np.ones(ROWS, dtype=int)
    members = [(group == code) & np.isfinite(values) for code in range(GROUPS)]
    expected = [
        np.median(values[rows].repeat((count * tenths)[rows])) if rows.any() else np.nan
        for rows in members
    ]
    weight = tenths / 10 if weighted else None
    np.testing.assert_array_equal(medians_of(values, group, count, weight), expected)


@pytest.mark.parametrize(("more", "median"), [(-1, 1), (0, 2), (1, 3)])
def test_one_person_in_a_trillion_moves_the_median(more, median):
    values, count = np.array([1.0, 1.0, 3.0]), np.array([1, 5e11 - 1, 5e11 + more])
    assert medians_of(values, np.zeros(3, dtype=int), count, held=1, size=1) == [median]
