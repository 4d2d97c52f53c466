"""A model's inputs as units that can be neutralised: averaged over a few fixed values."""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import dataclass, field
from itertools import combinations

import numpy as np
import pandas as pd
from scipy.sparse.csgraph import connected_components
from scipy.special import entr

from fairaudit.contract import Array, Case, Categorical, InputError
from fairaudit.contract.alternative import Cell, averaged, typical_values
from fairaudit.contract.analysis import ScoringModel

PROBED_ROWS = 1000
LEVELS = 30  # an input with more distinct values is cut into as many ranges
COPY = 0.9  # a rank correlation, or a share of information, at which two inputs say the same
STANDS_IN = 0.05  # of a protected column's variance
CHECKED_ROWS = 20  # on which the model must take an input's backgrounds


@dataclass(frozen=True, eq=False)
class Unit:
    """Inputs that copy each other, and the share of each protected column that they explain."""

    inputs: tuple[str, ...]
    backgrounds: dict[str, list[Cell]]
    protected: bool
    stands_for: dict[str, float]

    @property
    def name(self) -> str:
        return ", ".join(self.inputs)


def _is_numeric(column: pd.Series) -> bool:
    return column.dtype.kind in "iuf"


def _codes(column: pd.Series) -> Array:
    """Return a column as codes from 1, with 0 for blanks. Many numbers are cut into ranges."""
    if _is_numeric(column) and column.nunique() > LEVELS:
        return Categorical.ranges(column.to_numpy(float, na_value=np.nan), LEVELS).codes + 1
    return np.asarray(pd.factorize(column)[0] + 1)


def _entropy(codes: Array) -> float:
    return float(entr(np.unique_counts(codes).counts / len(codes)).sum())


def _information_share(codes: Array, by: Array) -> float:
    """Return the share of one column's entropy that another explains: Theil's U."""
    if not np.ptp(codes):
        return 0
    conditional_entropy = _entropy(codes * (by.max() + 1) + by) - _entropy(by)
    return 1 - conditional_entropy / _entropy(codes)


def _explained_variance(values: Array, codes: Array) -> float:
    """Return the adjusted share of the values' variance that lies between the codes."""
    counts = np.bincount(codes)
    left = values - (np.bincount(codes, values) / np.maximum(counts, 1))[codes]
    spare = max(len(values) - int(np.count_nonzero(counts)), 1)
    return float(1 - left @ left / spare / values.var(ddof=1)) if np.ptp(values) else 0


def _protected(case: Case) -> dict[str, tuple[Array, list[Array]]]:
    """Return each protected column's codes, and the values whose variance an input may explain."""
    columns = {}
    for name, group in case.groups.items():
        largest = np.argsort(-group.counts)[:LEVELS]
        columns[name] = group.codes + 1, [(group.codes == code) * 1.0 for code in largest]
    numbers = dict(zip(case.attribute_names, case.attributes.T, strict=True))
    for name, values in (
        numbers
        | {
            category: chance
            for chances in case.chances.values()
            for category, chance in chances.items()
        }
    ).items():
        column = pd.Series(values)
        columns[name] = _codes(column), [column.rank().fillna(len(column) / 2).to_numpy()]
    return columns


def backgrounds_of(units: Collection[Unit]) -> dict[str, list[Cell]]:
    return {name: cells for unit in units for name, cells in unit.backgrounds.items()}


@dataclass
class Neutraliser:
    """Finds a model's units, and scores rows with some of them neutralised.

    Attributes:
        scored: How many rows the model has been given.
        unread: The inputs that made no difference to its scores.
        fixed: The inputs that it reads, but that have no backgrounds which may be stored and
            which it takes. Free text is an example.
    """

    model: ScoringModel
    scored: int = 0
    unread: list[str] = field(default_factory=list)
    fixed: list[str] = field(default_factory=list)

    def _call(self, rows: pd.DataFrame) -> Array:
        self.scored += len(rows)
        return self.model(rows)

    def _reads(self, rows: pd.DataFrame, scores: Array, name: str) -> bool:
        """Whether the scores change when one input's values move on by a row."""
        moved = rows.assign(**{name: rows[name].array[np.roll(np.arange(len(rows)), 1)]})
        return not np.allclose(self._call(moved), scores, 1e-9, 0)

    def _backgrounds(
        self, names: tuple[str, ...], count: int, rng: np.random.Generator
    ) -> dict[str, list[Cell]] | None:
        """Return typical values of these inputs, if there are any and the model takes them."""
        backgrounds = typical_values(self.model.inputs[list(names)], count, rng)
        try:
            averaged(self._call, self.model.inputs.iloc[:CHECKED_ROWS], backgrounds or {})
        except InputError:
            return None
        return backgrounds

    def units(
        self, case: Case, rows: Array, backgrounds: int, rng: np.random.Generator
    ) -> list[Unit]:
        """Group the inputs into units, by these rows.

        An input that a protected column decides is protected too.
        """
        inputs = self.model.inputs.iloc[rows].reset_index(drop=True)
        protected = _protected(case.take(rows))
        probe = inputs.iloc[rng.permutation(len(inputs))[:PROBED_ROWS]]
        scores = self._call(probe)
        self.unread = [str(name) for name in inputs if not self._reads(probe, scores, str(name))]
        # A protected column is neutralised even if the probe missed that the model reads it.
        names = [str(name) for name in inputs if name not in self.unread or name in protected]
        codes = {name: _codes(inputs[name]) for name in names}
        ranks = inputs[[name for name in names if _is_numeric(inputs[name])]].rank().corr().abs()
        linked = np.eye(len(names), dtype=bool)
        for (i, first), (j, second) in combinations(enumerate(names), 2):
            by_rank = first in ranks and second in ranks and ranks.at[first, second] >= COPY
            linked[i, j] = (
                by_rank
                or min(
                    _information_share(codes[first], codes[second]),
                    _information_share(codes[second], codes[first]),
                )
                >= COPY
            )
        unit_of = connected_components(linked, directed=False)[1] if names else np.zeros(0)
        units = []
        for number in np.unique(unit_of):
            members = tuple(
                name for name, unit in zip(names, unit_of, strict=True) if unit == number
            )
            decided = any(
                _information_share(codes[name], by) >= COPY
                for name in members
                for by, _ in protected.values()
            )
            shares = {
                column: max(
                    _explained_variance(column_values, codes[name])
                    for name in members
                    for column_values in values
                )
                for column, (_, values) in protected.items()
            }
            stands_for = {column: share for column, share in shares.items() if share >= STANDS_IN}
            is_protected = decided or bool(set(members) & set(protected))
            if values := self._backgrounds(members, backgrounds, rng):
                units.append(Unit(members, values, is_protected, stands_for))
            else:
                self.fixed += [name for name in members if name not in self.unread]
        return units

    def scores(self, units: Collection[Unit], rows: Array) -> Array:
        """Return the model's mean score for these rows over the units' backgrounds."""
        return averaged(self._call, self.model.inputs.iloc[rows], backgrounds_of(units))
