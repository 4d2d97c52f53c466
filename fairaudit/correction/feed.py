"""What a refiner is given: standardised columns, the groups among the features, and its start."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from fairaudit.contract import Array, Case, Categorical, Rows, Scale, State, lookup
from fairaudit.correction.curve import Curve
from fairaudit.correction.model import under
from fairaudit.correction.scaling import Scaling
from fairaudit.stats import FEWEST_UNITS

GROUP_COLUMNS = 50  # the largest categories of a group get a column; the others get its mean


@dataclass(frozen=True, eq=False)
class Dummies:
    """One group's dummy columns.

    `table` has each column's category code (−1 for unknown), and below it its share of the rows.
    """

    table: Array

    @classmethod
    def of(cls, group: Categorical, labelled: Array) -> Dummies:
        """Give a column to each of the largest categories that has enough labels.

        With few labels, one odd label would move all the people of a category.
        """
        counts = np.bincount(group.codes + 1)
        known = np.bincount(group.codes + 1, labelled) if labelled.any() else counts
        counts[known < FEWEST_UNITS] = 0
        largest = np.sort(
            np.argsort(-counts, kind="stable")[: min(GROUP_COLUMNS, np.count_nonzero(counts))]
        )
        return cls(np.array([largest - 1, counts[largest] / counts[largest].sum()]))

    @property
    def codes(self) -> list[int]:
        return [int(code) for code in self.table[0]]

    def columns(self, codes: Array) -> list[Array]:
        """Return the centred dummies. A row in no listed category has zeros; halves get ±1."""
        marks = [np.equal(codes, code).astype(float) for code in self.codes]
        listed = sum(marks[1:], marks[0]) if marks else 0
        return [
            2 * (mark - share * listed) for mark, share in zip(marks, self.table[1], strict=True)
        ]


@dataclass(frozen=True)
class Start:
    """What is added to the standardised score to draw it toward the reference.

    It is a curve in the score, one in each attribute, and an offset per category code + 1.
    """

    squeeze: Curve
    curves: tuple[Curve, ...] = ()
    offsets: tuple[Array, ...] = ()

    def __call__(self, standard: Rows, groups: tuple[Array, ...]) -> Array:
        start: Array = standard.score + self.squeeze(standard.score)
        for curve, values in zip(self.curves, standard.attributes, strict=False):
            start = start + curve(values)
        for offsets, codes in zip(self.offsets, groups, strict=False):
            start = start + lookup(offsets, codes + 1)
        return start


def _numbered(prefix: str, state: State) -> list[Array]:
    arrays = under(prefix, state)
    return [arrays[str(number)] for number in range(len(arrays))]


@dataclass(frozen=True)
class Feed:
    """The map from a case's rows to a refiner's standardised inputs, and from its output back."""

    scale: Scale
    scaling: Scaling
    dummies: tuple[Dummies, ...]
    from_estimate: bool = False
    start: Start | None = None

    @classmethod
    def of(cls, case: Case, usable: Array) -> Feed:
        rows = Rows.of(case).at(slice(None) if usable.all() else usable)
        scaling = Scaling.of(replace(rows, score=case.scale.link(rows.score)))
        return cls(
            case.scale, scaling, tuple(Dummies.of(g, case.labelled) for g in case.groups.values())
        )

    def __call__(self, rows: Rows, estimate: Array) -> tuple[Rows, Array, Array]:
        """Standardised (rows, estimate, start), from rows and their estimate on the link's axis."""
        standard = self.scaling.rows(replace(rows, score=self.scale.link(rows.score)))
        start = estimate = self.scaling.standardised(estimate)
        if not self.from_estimate:
            start = standard.score if self.start is None else self.start(standard, rows.groups)
        pairs = zip(self.dummies, rows.groups, strict=False)
        marks = [column for dummies, codes in pairs for column in dummies.columns(codes)]
        return replace(standard, features=(*standard.features, *marks)), estimate, start

    def standardised(self, scores: Array) -> Array:
        return self.scaling.standardised(self.scale.link(scores))

    def score(self, output: Array) -> Array:
        """A refiner's output, back in the score's unit."""
        return self.scale.inverse(self.scaling.restored(output))

    def state(self) -> State:
        listed = {"dummies": [entry.table for entry in self.dummies]}
        if self.start is not None:
            listed["curves"] = [curve.table for curve in (self.start.squeeze, *self.start.curves)]
            listed["offsets"] = list(self.start.offsets)
        return {
            "scaling": np.column_stack([self.scaling.centre, self.scaling.spread]),
            "from_estimate": np.array(self.from_estimate),
            **{
                f"{name}.{index}": entry
                for name, arrays in listed.items()
                for index, entry in enumerate(arrays)
            },
        }

    @classmethod
    def restored(cls, state: State, scale: Scale) -> Feed:
        centre, spread = state["scaling"].T
        curves, start = tuple(map(Curve, _numbered("curves.", state))), None
        if curves:
            start = Start(curves[0], curves[1:], tuple(_numbered("offsets.", state)))
        dummies = tuple(map(Dummies, _numbered("dummies.", state)))
        return cls(scale, Scaling(centre, spread), dummies, bool(state["from_estimate"]), start)
