"""An alternative to the audited model, as a small record that can be stored and used later."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from fairaudit.contract.privacy import FEWEST_PEOPLE, blurred_quantile, roundest
from fairaudit.errors import InputError, listed
from fairaudit.stats.basics import Array

if TYPE_CHECKING:
    import pandas as pd

Cell = bool | int | float | str | None  # None is a blank, and a time is in ISO 8601
MOST_STACKED = 200_000  # rows in one call of the model
TIED = 1e-9  # of the scores' size: nearer ones differ only by arithmetic


def matching_threshold(scores: Array, weight: Array, share_above: float) -> float:
    """Return a round cut-off with this share of the weight at or above it, as ties allow."""
    values, ranks = np.unique(scores, return_inverse=True)
    below = np.cumsum(np.bincount(ranks, weight))[:-1] / weight.sum()
    is_gap = np.diff(values) > TIED * np.abs(values).max()
    if not is_gap.any():
        return float(values[0])
    gap = int(np.where(is_gap, np.abs(1 - below - share_above), np.inf).argmin())
    # It keeps clear of both neighbours, so that no decision hangs on the last digit of a score.
    low, high = values[gap] + np.diff(values)[gap] * np.array([[0.25], [0.75]])
    return float(roundest(low, high)[0])


def as_column(cells: Sequence[Cell], dtype: Any) -> pd.Series:
    """Return the cells as a column of this dtype, which is widened if it cannot hold them."""
    import pandas as pd

    column = pd.Series([np.nan if cell is None else cell for cell in cells], dtype=object)
    dtype = pd.api.types.pandas_dtype(dtype)
    if isinstance(dtype, pd.CategoricalDtype):
        column = pd.Series(list(column))
        unseen = [cell for cell in column.dropna().unique() if cell not in dtype.categories]
        if unseen:
            dtype = pd.CategoricalDtype([*dtype.categories, *unseen], dtype.ordered)
    elif dtype.kind in "biu" and not all(isinstance(cell, int) for cell in cells):
        has_fractions = any(isinstance(cell, float) for cell in cells)
        if has_fractions or isinstance(dtype, np.dtype):
            dtype = float
    return column.astype(dtype)


def cells_of(column: pd.Series) -> list[Cell]:
    """Return a column's values as JSON can hold them."""
    values = column.astype(object).where(column.notna(), None)
    if column.dtype.kind == "M":
        return [None if value is None else value.isoformat() for value in values]
    return [value.item() if isinstance(value, np.generic) else value for value in values]


def _is_amount(column: pd.Series) -> bool:
    """Whether it holds numbers that are mostly one person's, unlike codes and counts.

    Its most frequent value is set aside, since an amount may be zero for most people.
    """
    if column.dtype.kind not in "iuf":
        return False
    counts = column.value_counts().iloc[1:]
    return bool(counts[counts == 1].sum() > counts.sum() / 2)


def _is_storable(column: pd.Series) -> bool:
    return all(isinstance(cell, Cell) for cell in cells_of(column))


def typical_values(
    rows: pd.DataFrame, count: int, rng: np.random.Generator
) -> dict[str, list[Cell]] | None:
    """Return `count` values of each column, none of which is one person's.

    They come from rows that are evenly spread along the first column. An amount is rounded to lie
    among its neighbours. Any other value, such as a postcode, is one that at least five people
    have, so it always exists. Returns None if there is no such value, as in free text.
    """
    if not all(_is_storable(column) for _, column in rows.items()):
        return None
    amounts = [name for name, column in rows.items() if _is_amount(column)]
    usable = np.ones(len(rows), dtype=bool)
    for name, column in rows.items():
        if column.dtype.kind == "f":
            usable &= ~np.isinf(column.to_numpy(float, na_value=np.nan))
        if name not in amounts:
            codes = column.factorize(use_na_sentinel=False)[0]
            usable &= np.bincount(codes)[codes] >= FEWEST_PEOPLE
    if not usable.any():
        return None
    candidates = rows[usable].reset_index(drop=True)
    first = candidates.iloc[:, 0]
    order = (first if first.dtype.kind in "iuf" else first.astype(str)).sort_values(kind="stable")
    places = ((rng.permutation(count) + 0.5) * len(candidates) / count).astype(int)
    values = {str(name): cells_of(c) for name, c in candidates.loc[order.index[places]].items()}
    for name in amounts:
        ordered = np.sort(rows[name].dropna().to_numpy(float))
        ordered = ordered[np.isfinite(ordered)]
        number = float if rows[name].dtype.kind == "f" else round
        values[str(name)] = [
            None if cell is None else number(blurred_quantile(ordered, float(cell)))
            for cell in values[str(name)]
        ]
    return values


def averaged(
    model: Callable[[pd.DataFrame], Array],
    rows: pd.DataFrame,
    backgrounds: Mapping[str, Sequence[Cell]],
) -> Array:
    """Return each row's mean score when these inputs take each of their backgrounds in turn."""
    if not backgrounds or not len(rows):
        return model(rows)
    if lacking := [name for name in backgrounds if name not in rows]:
        raise InputError(f"The model has no input {listed(lacking)}.")
    combinations = list(zip(*backgrounds.values(), strict=True))
    distinct = list(dict.fromkeys(combinations))  # Equal ones are scored once.
    counts = np.array([combinations.count(combination) for combination in distinct])
    columns = {
        name: as_column(cells, rows[name].dtype).array
        for name, cells in zip(backgrounds, zip(*distinct, strict=True), strict=True)
    }
    means, batches = [], len(rows) * len(distinct) // MOST_STACKED + 1
    for batch in np.array_split(np.arange(len(rows)), batches):
        stacked = rows.iloc[np.tile(batch, len(distinct))].reset_index(drop=True)
        for name, column in columns.items():
            stacked[name] = column[np.repeat(np.arange(len(distinct)), len(batch))]
        scores = model(stacked).reshape(len(distinct), -1)
        means.append(sum(counts[:, None] * scores) / counts.sum())
    return np.concatenate(means)


@dataclass(frozen=True)
class Alternative:
    """The audited model with some inputs neutralised: averaged over a few fixed values.

    Its score is share * (the mean with all `backgrounds`) + (1 - share) * (the mean with only
    those of `in_full`). It is stored with the audit and outlives `fairaudit forget`, so no
    background may be a value that is one person's.

    Attributes:
        backgrounds: By input, its values. The lists are equally long and are read side by side.
        share: How far the score goes toward having all these inputs neutralised, above 0 up to 1.
        in_full: The inputs that are wholly neutralised whatever the share, such as protected ones.
        threshold: The cut-off at which the analysis measured it, in place of the audit's last one.
            By default it is the one that comes nearest to selecting today's share.

    Examples:
        >>> from fairaudit.contract import Alternative
        >>> rows = pd.DataFrame({"income": [1.0, 2.0], "tenure": [0, 10]})
        >>> Alternative({"tenure": [2, 4]}).scores(lambda r: r.sum(axis=1).to_numpy(), rows)
        array([4., 5.])
    """

    backgrounds: Mapping[str, Sequence[Cell]]
    share: float = 1.0
    in_full: Sequence[str] = ()
    threshold: float | None = None

    def __post_init__(self) -> None:
        lengths = {len(cells) for cells in self.backgrounds.values()}
        if len(lengths) != 1 or 0 in lengths:
            raise ValueError("an alternative needs equally many backgrounds for each input")
        if not 0 < self.share <= 1 or not set(self.in_full) <= set(self.backgrounds):
            raise ValueError("an alternative needs a share up to 1, and backgrounds for `in_full`")

    @property
    def unused(self) -> list[str]:
        """The inputs whose values play no part in its score."""
        return list(self.backgrounds if self.share == 1 else self.in_full)

    def scores(self, model: Callable[[pd.DataFrame], Array], rows: pd.DataFrame) -> Array:
        """Return the alternative's score for each row.

        Args:
            model: The audited model, such as `Audited.model`.
            rows: Rows with the model's inputs.
        """
        neutral = averaged(model, rows, self.backgrounds)
        if self.share == 1:
            return neutral
        start = averaged(model, rows, {name: self.backgrounds[name] for name in self.in_full})
        return self.share * neutral + (1 - self.share) * start
