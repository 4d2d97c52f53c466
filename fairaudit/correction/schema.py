"""The columns that a correction reads, and how it codes them."""

from __future__ import annotations

import warnings
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from pydantic import Field

from fairaudit.contract import Array, Case, Categorical, Rows, Scale
from fairaudit.contract.robust import tame
from fairaudit.frozen import Frozen
from fairaudit.inputs.features import Coding, dummy_name
from fairaudit.inputs.numbers import numeric_codes
from fairaudit.inputs.table import LARGEST, InputTable, category

RANGE_STEP = 1e-3  # of a column's range: its ends are rounded outward, so they are nobody's values


@dataclass(frozen=True)
class Given:
    """A table's columns by name: numbers with NaN, and category codes with −1 where unknown."""

    numbers: Mapping[str, Array]
    codes: Mapping[str, Array]

    def at(self, rows: slice) -> Given:
        return Given(
            *({n: c[rows] for n, c in part.items()} for part in (self.numbers, self.codes))
        )


def _range(values: Array) -> tuple[float, float]:
    low, high = values.min(), values.max()
    step = 10 ** np.floor(np.log10(RANGE_STEP * (high - low or abs(high) or 1)))
    return min(float(np.floor(low / step) * step), low), max(
        float(np.ceil(high / step) * step), high
    )


class Schema(Frozen):
    """`ranges` are those of the numeric columns in the audit.

    `missing` are the values that the user declared so, and `codes` are those and the ones found
    in each numeric column, as numbers.
    """

    score: str
    id: str | None = None
    attributes: tuple[str, ...] = ()
    features: Coding
    groups: dict[str, tuple[str, ...]]
    instruments: tuple[str, ...] = ()
    ranges: dict[str, tuple[float, float]]
    missing: tuple[str, ...] = ()
    codes: dict[str, tuple[float, ...]] = Field({})

    @classmethod
    def of(
        cls, case: Case, score: str = "score", id: str | None = None, coding: Coding | None = None
    ) -> Schema:
        coding = dict.fromkeys(case.feature_names, 0.0) if coding is None else coding
        numeric = {
            score: case.score,
            **dict(zip(case.attribute_names, case.attributes.T, strict=True)),
            **{
                n: c
                for n, c in zip(case.feature_names, case.features.T, strict=True)
                if n in coding
            },
        }
        return cls(
            score=score,
            id=id,
            attributes=tuple(case.attribute_names),
            features=coding,
            groups={name: group.names for name, group in case.groups.items()},
            instruments=tuple(case.instrument_names),
            ranges={name: _range(tame(values)) for name, values in numeric.items()},
        )

    def missing_as(self, missing: list[str], found: dict[str, list[float]]) -> Schema:
        codes = {name: (*numeric_codes(missing), *found.get(name, ())) for name in self.numeric}
        return self.changed(missing=tuple(missing), codes=codes)

    def changed(self, **fields: object) -> Schema:
        """A copy, which unlike pydantic's own keeps nothing that was cached."""
        return Schema.model_validate(
            {name: getattr(self, name) for name in Schema.model_fields} | fields
        )

    def blind(self) -> Schema:
        ranges = {name: ends for name, ends in self.ranges.items() if name not in self.attributes}
        return self.changed(attributes=(), groups={}, instruments=(), ranges=ranges)

    @cached_property
    def required(self) -> list[str]:
        """Without any of these, a row cannot be corrected."""
        return [self.score, *self.attributes, *self.instruments]

    @cached_property
    def numeric(self) -> list[str]:
        return self.required + [
            n for n, rule in self.features.items() if not isinstance(rule, list)
        ]

    @cached_property
    def categorical(self) -> dict[str, tuple[str, ...]]:
        features = {n: tuple(rule) for n, rule in self.features.items() if isinstance(rule, list)}
        return features | self.groups

    @cached_property
    def feature_columns(self) -> dict[str, tuple[str, int | None]]:
        """Each coded feature, in a case's order: its column, and its category if it has one."""
        columns: dict[str, tuple[str, int | None]] = {}
        for name, rule in self.features.items():
            if isinstance(rule, list):
                columns |= {dummy_name(name, c): (name, at) for at, c in enumerate(rule)}
            else:
                columns[name] = name, None
        return dict(sorted(columns.items()))

    @staticmethod
    def unknown(group: str, rows: int) -> Array:
        message = (
            f"The rows have no column {group!r}, so they are corrected as of unknown category."
        )
        warnings.warn(message, stacklevel=6)
        return np.full(rows, -1)

    def read(self, table: InputTable) -> Given:
        table.require([*self.numeric, *self.features])
        codes = {
            name: table.codes(name, names) if table.has(name) else self.unknown(name, len(table))
            for name, names in self.categorical.items()
        }
        return Given({name: table.numbers(name) for name in self.numeric}, codes)

    @cached_property
    def _code_of(self) -> dict[str, dict[str, int]]:
        return {
            n: {category(c): at for at, c in enumerate(own)} for n, own in self.categorical.items()
        }

    def plain_row(self, row: object) -> Given | None:
        """One row of plain numbers and known categories, as a server has it. It needs no reader."""
        if not isinstance(row, dict):
            return None
        numbers = {name: row.get(name) for name in self.numeric}
        if not all(isinstance(v, float | int) and abs(v) < LARGEST for v in numbers.values()):
            return None
        codes = {name: known.get(str(row.get(name, ""))) for name, known in self._code_of.items()}
        if None in codes.values():
            return None
        return Given(
            {name: np.array([value], dtype=float) for name, value in numbers.items()},
            {name: np.array([code]) for name, code in codes.items()},
        )

    def rows(self, given: Given) -> tuple[Rows, Array, Array]:
        """The coded rows; which of them lack a required value; and which are out of range.

        It is traced for export, so it keeps to what a formula may use.
        """
        numbers, codes = dict(given.numbers), given.codes
        gaps = {name: np.isnan(values) for name, values in numbers.items()}
        for name in gaps.keys() & self.codes.keys():
            for code in self.codes[name]:
                gaps[name] = gaps[name] | np.equal(numbers[name], code)
        lacking = gaps[self.score]
        for name in self.required[1:]:
            lacking = lacking | gaps[name]
        outside = lacking
        for name, (low, high) in self.ranges.items():
            outside = outside | (numbers[name] < low) | (numbers[name] > high)
            numbers[name] = np.where(gaps[name], self.features.get(name, high), numbers[name])
        for name in self.features:
            outside = outside | (gaps[name] if name in gaps else codes[name] < 0)
        features = tuple(
            numbers[name] if code is None else np.equal(codes[name], code).astype(float)
            for name, code in self.feature_columns.values()
        )
        attributes = tuple(numbers[name] for name in self.attributes)
        groups = tuple(codes[name] for name in self.groups)
        return Rows(numbers[self.score], attributes, features, groups), lacking, outside & ~lacking

    def case(self, rows: Rows, instruments: Mapping[str, Array], scale: Scale) -> Case:
        groups = zip(self.groups.items(), rows.groups, strict=True)
        return Case.of(
            dict(zip(self.attributes, rows.attributes, strict=True)),
            rows.score,
            features=dict(zip(self.feature_columns, rows.features, strict=True)),
            groups={name: Categorical(codes, names) for (name, names), codes in groups},
            instruments=instruments,
            scale=scale,
        )

    def given(self, case: Case) -> Given:
        """The columns of a case, whose categories may be coded in another way."""
        numbers = {self.score: case.score}
        for names, values in (
            (case.attribute_names, case.attributes),
            (case.instrument_names, case.instruments),
            (case.feature_names, case.features),
        ):
            numbers |= dict(zip(names, values.T, strict=True))
        codes = {name: np.full(len(case), -1) for name in self.categorical}
        for dummy, (name, code) in self.feature_columns.items():
            if code is not None and dummy in numbers:
                codes[name][numbers[dummy] > 0] = code
        for name, group in case.groups.items():
            if name in self.groups:
                codes[name] = group.recoded(self.categorical[name]).codes
        return Given({name: numbers[name] for name in self.numeric}, codes)
