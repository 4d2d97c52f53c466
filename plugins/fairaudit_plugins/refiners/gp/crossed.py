"""Interactions of a group with an attribute, with the score, and with another group.

A row of a table, (mark, other, low, high), stands for one column of the refiner: the input `mark`
times the input `other`, clipped to that range and centred. Inputs are numbered as `curve_inputs`.
"""

from collections.abc import Callable, Iterator, Sequence
from functools import cache, reduce
from itertools import combinations, groupby, pairwise
from operator import add

import numpy as np

from fairaudit.contract import Array, Layout
from fairaudit.contract.privacy import FEWEST_PEOPLE

KNOTS = np.linspace(-2, 2, 9)  # standard deviations: ramps between these add up to any course
WHOLE = (-4.0, 4.0)
LABELS_PER_COLUMN = 5
MOST_COLUMNS = 300  # which keeps the search of the prior quick


def _ramps(inputs: Sequence[Array]) -> Callable[[int, float, float], Array]:
    @cache
    def ramp(other: int, low: float, high: float) -> Array:
        centred: Array = np.clip(inputs[other], low, high) - (low + high) / 2
        return centred

    return ramp


def columns(table: Array, inputs: Sequence[Array]) -> list[Array]:
    """Return the column that each row of the table stands for."""
    ramp = _ramps(inputs)
    return [inputs[int(mark)] * ramp(int(other), *ends) for mark, other, *ends in table.tolist()]


def series(table: Array, weights: Array) -> Callable[[Sequence[Array], Array], Array]:
    """Return a formula that adds the columns with these weights to a running total.

    It multiplies by each mark once, and holds no column.
    """
    by_mark: dict[int, list[tuple[float, int, float, float]]] = {}
    for weight, (mark, other, low, high) in zip(weights.tolist(), table.tolist(), strict=True):
        if weight:
            by_mark.setdefault(int(mark), []).append((weight, int(other), low, high))

    def added(inputs: Sequence[Array], total: Array) -> Array:
        ramp = _ramps(inputs)
        for mark, terms in by_mark.items():
            slope = reduce(add, (w * ramp(other, low, high) for w, other, low, high in terms))
            total = total + inputs[mark] * slope
        return total

    return added


def _candidates(layout: Layout) -> Iterator[list[tuple[int, int, float, float]]]:
    start = layout.attributes + layout.features
    firsts = start - sum(layout.groups) + np.cumsum([0, *layout.groups])
    # The two columns of a group of two say the same.
    groups = [
        range(first, past - 1 if past - first <= 2 else past) for first, past in pairwise(firsts)
    ]
    for marks in groups:
        yield [(mark, start, *WHOLE) for mark in marks]
        for attribute in range(layout.attributes):
            yield [(mark, attribute, *ramp) for mark in marks for ramp in pairwise(KNOTS)]
    for marks, others in combinations(groups, 2):
        yield [(mark, other, *WHOLE) for mark in marks for other in others]


def table_for(layout: Layout, labelled: Sequence[Array]) -> Array:
    """The blocks of columns that these labelled rows can afford, narrowest first."""

    def is_known(mark: int, other: int, low: float, high: float) -> bool:
        corner = 2 * (labelled[mark] > 0) + (labelled[other] > (low + high) / 2)
        return bool(np.bincount(corner, minlength=4).min() >= FEWEST_PEOPLE)

    room = min(len(labelled[0]) // LABELS_PER_COLUMN, MOST_COLUMNS)
    chosen: list[tuple[int, int, float, float]] = []
    for block in sorted(_candidates(layout), key=len):
        if len(chosen) + len(block) <= room:
            chosen += [row for row in block if is_known(*row)]
    return np.reshape(chosen, (-1, 4)).astype(float)


def widths(layout: Layout, table: Array) -> list[int]:
    """Return the lengths of the table's runs that cross the same two columns.

    Each run shares one prior amplitude.
    """
    plain = layout.attributes + layout.features - sum(layout.groups)
    sizes = [*[1] * plain, *layout.groups, 1]
    column = np.repeat(np.arange(len(sizes)), sizes)[table[:, :2].astype(int)]
    return [len(list(run)) for _, run in groupby(column.tolist())]
