"""Whom the score and the challenger each select, when both select the same share of the people."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from fairaudit.contract import Array, Case
from fairaudit.contract.pieces import RowFunction


def challenger_of(rows: Case) -> Array:
    """Return the challenger's scores, which are NaN where it has none."""
    assert rows.challenger is not None
    return rows.challenger


def has_both(rows: Case) -> Array:
    """Return True for each row that the challenger has scored too."""
    return np.asarray(np.isfinite(challenger_of(rows)))


@dataclass(frozen=True)
class Selection:
    """The people whose `rank` is lowest, among all who have both scores.

    Those who tie at the `edge` share the room, so each is selected by the fraction `tied`.
    """

    rank: RowFunction
    edge: float
    tied: float

    @classmethod
    def of(cls, case: Case, score: RowFunction, share: float, low: bool) -> Selection:
        """Select this share of the weight, from the `low` end of the score or else the high."""

        def rank(rows: Case) -> Array:
            return np.where(has_both(rows), score(rows) if low else -score(rows), np.nan)

        ordered = case.census.ordered(rank)
        edge = float(ordered.at_weight(room := share * ordered.weight))
        before, through = (ordered.below(edge, side)[1] for side in ("left", "right"))
        return cls(rank, edge, float(np.clip((room - before) / (through - before), 0, 1).round(9)))

    def __call__(self, rows: Case) -> Array:
        """Return how much of each row is selected, or NaN where it lacks a score."""
        rank = self.rank(rows)
        return np.asarray(np.where(rank == self.edge, self.tied, rank < self.edge) + 0 * rank)

    @property
    def amounts(self) -> Array:
        """How much a person of each of the three `grades` is selected."""
        return np.array([0, self.tied, 1])

    def grades(self, rows: Case) -> Array:
        """Return 0 for a row that is not selected, 1 if it is in part, and 2 if it is wholly."""
        selected = self(rows)
        return np.asarray(np.add(selected > 0, selected == 1, dtype=np.int8))
