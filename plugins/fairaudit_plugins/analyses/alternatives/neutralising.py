"""A model's inputs as units that can be neutralised: averaged over a few fixed values."""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import dataclass, field
from itertools import combinations

import numpy as np
import pandas as pd
from scipy.sparse.csgraph import connected_components
from scipy.special import entr

from fairaudit.contract import Array, Case, Categorical
from fairaudit.contract.analysis import ScoringModel
from fairaudit.contract.privacy import FEWEST_PEOPLE, blurred_quantile

PROBED_ROWS = 1000
LEVELS = 30  # an input with more distinct values is cut into as many ranges
COPY = 0.9  # a rank correlation, or a share of information, at which two inputs say the same
STANDS_IN = 0.05  # of a protected column's variance
MOST_STACKED = 200_000  # rows in one call of the model


@dataclass(frozen=True, eq=False)
class Unit:
    """Inputs that copy each other, and the share of each protected column that they explain."""

    inputs: tuple[str, ...]
    backgrounds: pd.DataFrame
    protected: bool
    stands_for: dict[str, float]

    @property
    def name(self) -> str:
        return ", ".join(self.inputs)


def _is_numeric(column: pd.Series) -> bool:
    return column.dtype.kind in "iuf"


def _codes(column: pd.Series) -> Array:
    if _is_numeric(column) and column.nunique() > LEVELS:
        return Categorical.ranges(column.to_numpy(float, na_value=np.nan), LEVELS).codes + 1
    return np.asarray(pd.factorize(column)[0] + 1)


def _entropy(codes: Array) -> float:
    return float(entr(np.unique_counts(codes).counts / len(codes)).sum())


def _told(codes: Array, by: Array) -> float:
    """The share of one column's information that another holds."""
    return (
        1 - (_entropy(codes * (by.max() + 1) + by) - _entropy(by)) / (_entropy(codes) or np.inf)
        if np.ptp(codes)
        else 0
    )


def _explained(values: Array, codes: Array) -> float:
    """The adjusted share of the values' variance that lies between the codes."""
    counts = np.bincount(codes)
    left = values - (np.bincount(codes, values) / np.maximum(counts, 1))[codes]
    spare = max(len(values) - int(np.count_nonzero(counts)), 1)
    return float(1 - left @ left / spare / values.var(ddof=1)) if np.ptp(values) else 0


def _protected(case: Case) -> dict[str, tuple[Array, list[Array]]]:
    """By column, its codes, and the values whose variance an input may explain."""
    found = {}
    for name, group in case.groups.items():
        largest = np.argsort(-group.counts)[:LEVELS]
        found[name] = group.codes + 1, [(group.codes == code) * 1.0 for code in largest]
    numbers = dict(zip(case.attribute_names, case.attributes.T, strict=True))
    for name, values in (
        numbers | {n: c for own in case.chances.values() for n, c in own.items()}
    ).items():
        column = pd.Series(values)
        found[name] = _codes(column), [column.rank().fillna(len(column) / 2).to_numpy()]
    return found


def _backgrounds(rows: pd.DataFrame, count: int, rng: np.random.Generator) -> pd.DataFrame:
    """Rows that are evenly spread along the first column, with no value that is one person's."""
    for column in (c for _, c in rows.items() if not _is_numeric(c)):
        common = column.map(column.value_counts()).astype(float).fillna(np.inf) >= FEWEST_PEOPLE
        rows = rows[common[rows.index]] if common[rows.index].any() else rows
    first = rows.iloc[:, 0]
    order = np.argsort(
        (
            first.to_numpy(float, na_value=np.nan)
            if _is_numeric(first)
            else first.astype(str).to_numpy(str)
        ),
        kind="stable",
    )
    chosen = rows.iloc[
        order[((rng.permutation(count) + 0.5) * len(rows) / count).astype(int)]
    ].reset_index(drop=True)
    for name in (name for name in rows if _is_numeric(rows[name])):
        ordered = np.sort(rows[name].dropna().to_numpy(float))
        blurred = [v if pd.isna(v) else blurred_quantile(ordered, v) for v in chosen[name]]
        whole = rows[name].dtype.kind != "f"
        chosen[name] = (
            pd.Series(blurred, dtype=float).round() if whole else pd.Series(blurred)
        ).astype(rows[name].dtype)
    return chosen


@dataclass
class Neutraliser:
    """`scored` counts the rows that the model has been given."""

    model: ScoringModel
    scored: int = 0
    unread: list[str] = field(default_factory=list)

    def _call(self, rows: pd.DataFrame) -> Array:
        self.scored += len(rows)
        return self.model(rows)

    def _reads(self, rows: pd.DataFrame, scores: Array, name: str) -> bool:
        moved = rows.assign(**{name: rows[name].array[np.roll(np.arange(len(rows)), 1)]})
        return not np.allclose(self._call(moved), scores, 1e-9, 0)

    def units(
        self, case: Case, rows: Array, backgrounds: int, rng: np.random.Generator
    ) -> list[Unit]:
        """From these rows. An input that a protected column decides is protected too."""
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
        for (i, a), (j, b) in combinations(enumerate(names), 2):
            by_rank = a in ranks and b in ranks and ranks.at[a, b] >= COPY
            linked[i, j] = (
                by_rank or min(_told(codes[a], codes[b]), _told(codes[b], codes[a])) >= COPY
            )
        unit_of = connected_components(linked, directed=False)[1] if names else np.zeros(0)
        found = []
        for number in np.unique(unit_of):
            own = tuple(name for name, at in zip(names, unit_of, strict=True) if at == number)
            decided = any(
                _told(codes[name], by) >= COPY for name in own for by, _ in protected.values()
            )
            shares = {
                column: max(_explained(v, codes[name]) for name in own for v in values)
                for column, (_, values) in protected.items()
            }
            stands_for = {column: share for column, share in shares.items() if share >= STANDS_IN}
            is_protected = decided or bool(set(own) & set(protected))
            found.append(
                Unit(
                    own, _backgrounds(inputs[list(own)], backgrounds, rng), is_protected, stands_for
                )
            )
        return found

    def scores(self, units: Collection[Unit], rows: Array) -> Array:
        """The model's mean score over the units' backgrounds. Equal ones are scored once."""
        inputs = self.model.inputs.iloc[rows]
        if not units:
            return self._call(inputs)
        every = pd.concat([unit.backgrounds for unit in units], axis=1)
        _, first, counts = np.unique(
            pd.util.hash_pandas_object(every, index=False), return_index=True, return_counts=True
        )
        found = []
        for part in np.array_split(
            np.arange(len(inputs)), len(inputs) * len(first) // MOST_STACKED + 1
        ):
            stacked, which = inputs.iloc[np.tile(part, len(first))], np.repeat(first, len(part))
            stacked = stacked.assign(
                **{str(name): column.array[which] for name, column in every.items()}
            )
            found.append(counts @ self._call(stacked).reshape(len(first), -1) / counts.sum())
        return np.concatenate(found)
