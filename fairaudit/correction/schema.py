"""The columns that a correction reads, and how it codes them."""

from __future__ import annotations

import warnings
from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace
from datetime import date
from functools import cached_property

import numpy as np
from pydantic import Field

from fairaudit.contract import Array, Case, Categorical, Rows, Scale
from fairaudit.contract.privacy import FEWEST_PEOPLE, roundest
from fairaudit.contract.robust import tame
from fairaudit.frozen import Frozen
from fairaudit.inputs.dates import attribute_values
from fairaudit.inputs.features import Coding, dummy_name
from fairaudit.inputs.numbers import numeric_codes
from fairaudit.inputs.settings import FileSettings
from fairaudit.inputs.table import LARGEST, InputTable, category

# Of a column's range: its ends are moved outward by so much, to be nobody's values.
RANGE_MARGIN = (0.002, 0.02)
UNSEEN = -2  # the code of a category that the audit never saw; −1 is a blank


@dataclass(frozen=True)
class InputColumns:
    """A table's columns by name: numbers with NaN, and category codes with −1 where unknown."""

    numbers: Mapping[str, Array]
    codes: Mapping[str, Array]

    def at(self, rows: slice) -> InputColumns:
        return InputColumns(
            *({n: c[rows] for n, c in part.items()} for part in (self.numbers, self.codes))
        )


def _range(values: Array) -> tuple[float, float]:
    """Return the values' range, with an end moved outward unless many people share it."""
    low, high = np.array([values.min()]), np.array([values.max()])
    near, far = np.multiply(RANGE_MARGIN, high - low or abs(high) or 1)
    ends = roundest(low - far, low - near)[0], -roundest(-high - far, -high - near)[0]
    low, high = (
        extreme[0] if np.sum(values == extreme) >= FEWEST_PEOPLE else end
        for extreme, end in zip((low, high), ends, strict=True)
    )
    return float(low), float(high)


class Schema(Frozen):
    """The columns that a correction reads, with their coding and their ranges in the audit.

    `missing` are the values that the user declared so, and `codes` are those as numbers. In the
    columns that the labels `covered` only in part, a row out of range keeps its score.

    The correction does not depend on the `unused` columns: the number beside each stands in for
    everyone's value. They may be left out, and otherwise only say whether a row is out of range.
    """

    score: str
    id: str | None = None
    attributes: tuple[str, ...] = ()
    features: Coding
    groups: dict[str, tuple[str, ...]]
    instruments: tuple[str, ...] = ()
    ranges: dict[str, tuple[float, float]]
    missing: tuple[str, ...] = ()
    real: tuple[str, ...] = ()
    as_of: date | None = None
    covered: tuple[str, ...] = ()
    codes: dict[str, tuple[float, ...]] = Field({})
    unused: dict[str, float] = Field({})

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

    def read_as(self, reading: FileSettings) -> Schema:
        """Return a copy that reads missing values and dates as the audit did."""
        codes = dict.fromkeys(self.numeric, numeric_codes(reading.missing))
        return self.changed(
            missing=reading.missing, real=reading.real, as_of=reading.as_of, codes=codes
        )

    def within(self, ranges: Mapping[str, tuple[float, float]]) -> Schema:
        """Return a copy whose ranges are narrowed to these, which the labels cover."""
        narrowed = {
            name: (max(low, ranges[name][0]), min(high, ranges[name][1]))
            if name in ranges
            else (low, high)
            for name, (low, high) in self.ranges.items()
        }
        return self.changed(ranges=narrowed, covered=tuple(ranges))

    def changed(self, **fields: object) -> Schema:
        """Return a copy with these fields. Unlike pydantic's, it keeps nothing cached."""
        return Schema.model_validate(
            {name: getattr(self, name) for name in Schema.model_fields} | fields
        )

    def blind(self) -> Schema:
        """Return a copy without the attributes, groups and instruments."""
        ranges = {name: ends for name, ends in self.ranges.items() if name not in self.attributes}
        return self.changed(attributes=(), groups={}, instruments=(), ranges=ranges)

    def using(self, names: Collection[str], typical: Mapping[str, float]) -> Schema:
        """Return a copy that uses only these columns. `typical` values stand in for attributes."""
        used = {*names, *(self.feature_columns[n][0] for n in names if n in self.feature_columns)}
        every = (*self.attributes, *self.groups, *self.features)
        return self.changed(unused={n: typical.get(n, -1) for n in every if n not in used})

    def with_stand_ins(self, rows: Rows, broadcast: bool = False) -> Rows:
        """Return the rows with each unused attribute or group set to its stand-in.

        To `broadcast`, such a column has a single value, which a formula then works on only once.
        """

        def replaced(names: Collection[str], columns: tuple[Array, ...]) -> tuple[Array, ...]:
            by_name = dict(zip(names, columns, strict=False))
            for name in by_name.keys() & self.unused.keys():
                value = int(self.unused[name]) if name in self.groups else self.unused[name]
                column = by_name[name][:1] if broadcast else by_name[name]
                by_name[name] = np.clip(column, value, value)
            return tuple(by_name.values())

        attributes = replaced(self.attributes, rows.attributes)
        return replace(rows, attributes=attributes, groups=replaced(self.groups, rows.groups))

    @cached_property
    def protected(self) -> tuple[str, ...]:
        """The attributes and groups that the correction depends on."""
        return tuple(n for n in (*self.attributes, *self.groups) if n not in self.unused)

    @cached_property
    def required(self) -> list[str]:
        """The columns without which a row cannot be corrected."""
        columns = (self.score, *self.attributes, *self.instruments)
        return [name for name in columns if name not in self.unused]

    @cached_property
    def expected(self) -> list[str]:
        """The columns that a table must have."""
        return self.required + [name for name in self.features if name not in self.unused]

    @cached_property
    def numeric(self) -> list[str]:
        features = [n for n, rule in self.features.items() if not isinstance(rule, list)]
        return [self.score, *self.attributes, *self.instruments, *features]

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
                columns |= {dummy_name(name, c): (name, code) for code, c in enumerate(rule)}
            else:
                columns[name] = name, None
        return dict(sorted(columns.items()))

    def unknown(self, group: str, rows: int) -> Array:
        """Return the codes of an absent categorical column, with a warning if it is used."""
        message = (
            f"The rows have no column {group!r}, so they are corrected as of unknown category."
        )
        if group not in self.unused:
            warnings.warn(message, stacklevel=6)
        return np.full(rows, -1)

    def read(self, table: InputTable) -> InputColumns:
        table.require(self.expected)
        codes = {
            name: self._codes(table, name, names)
            if table.has(name)
            else self.unknown(name, len(table))
            for name, names in self.categorical.items()
        }
        numbers = {
            n: attribute_values(table, n) if n in self.attributes else table.numbers(n)
            for n in filter(table.has, self.numeric)
        }
        return InputColumns(self._filled(numbers, len(table)), codes)

    def _filled(self, numbers: Mapping[str, Array], rows: int) -> dict[str, Array]:
        """The numeric columns, with blanks for an unused one that is left out."""
        absent = self.unused.keys() - numbers.keys()
        return {
            name: np.broadcast_to(np.nan, rows) if name in absent else numbers[name]
            for name in self.numeric
        }

    @staticmethod
    def _codes(table: InputTable, column: str, names: tuple[str, ...]) -> Array:
        codes = table.codes(column, names)
        if (codes < 0).any():
            codes = np.where((codes < 0) & (table.categories(column)[0].codes >= 0), UNSEEN, codes)
        return codes

    @cached_property
    def _code_of(self) -> dict[str, dict[str, int]]:
        return {
            column: {category(name): code for code, name in enumerate(names)}
            for column, names in self.categorical.items()
        }

    def plain_row(self, row: object) -> InputColumns | None:
        """Read a dict of plain numbers and known categories quickly, or else return None."""
        if not isinstance(row, dict):
            return None
        absent = self.unused.keys() - row.keys()
        numbers = {name: row.get(name) for name in self.numeric if name not in absent}
        if not all(isinstance(v, float | int) and abs(v) < LARGEST for v in numbers.values()):
            return None
        codes = {name: known.get(str(row.get(name, ""))) for name, known in self._code_of.items()}
        codes |= dict.fromkeys(absent & codes.keys(), -1)
        if None in codes.values():
            return None
        return InputColumns(
            self._filled({n: np.array([value], dtype=float) for n, value in numbers.items()}, 1),
            {name: np.array([code]) for name, code in codes.items()},
        )

    def rows(self, columns: InputColumns) -> tuple[Rows, Array, Array, Array]:
        """The coded rows; and which lack a required value, are out of range, and keep their score.

        It is traced for export, so it keeps to what a formula may use.
        """
        numbers, codes = dict(columns.numbers), columns.codes
        blank = {name: np.isnan(values) for name, values in numbers.items()}
        for name in blank.keys() & self.codes.keys():
            for code in self.codes[name]:
                blank[name] = blank[name] | np.equal(numbers[name], code)
        lacking = blank[self.score]
        for name in self.required[1:]:
            lacking = lacking | blank[name]
        outside, unchanged = lacking, lacking & ~lacking
        for column_codes in codes.values():
            unchanged = unchanged | np.equal(column_codes, UNSEEN)
        for name, (low, high) in self.ranges.items():
            beyond = (numbers[name] < low) | (numbers[name] > high)
            outside = outside | beyond
            if name in self.covered:
                unchanged = unchanged | beyond
            numbers[name] = np.where(blank[name], self.features.get(name, high), numbers[name])
        for name in self.features:
            if name in self.unused:
                continue
            outside = outside | (blank[name] if name in blank else codes[name] < 0)
        features = tuple(
            numbers[name] if code is None else np.equal(codes[name], code).astype(float)
            for name, code in self.feature_columns.values()
        )
        attributes = tuple(numbers[name] for name in self.attributes)
        groups = tuple(np.maximum(codes[name], -1) for name in self.groups)
        rows = self.with_stand_ins(Rows(numbers[self.score], attributes, features, groups))
        return rows, lacking, (outside | unchanged) & ~lacking, unchanged

    def case(self, rows: Rows, instruments: Mapping[str, Array], scale: Scale) -> Case:
        """Return the coded rows as a case."""
        groups = zip(self.groups.items(), rows.groups, strict=True)
        return Case.of(
            dict(zip(self.attributes, rows.attributes, strict=True)),
            rows.score,
            features=dict(zip(self.feature_columns, rows.features, strict=True)),
            groups={name: Categorical(codes, names) for (name, names), codes in groups},
            instruments=instruments,
            scale=scale,
        )

    def given(self, case: Case) -> InputColumns:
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
                recoded = group.recoded(self.categorical[name]).codes
                codes[name] = np.where((recoded < 0) & (group.codes >= 0), UNSEEN, recoded)
        return InputColumns(self._filled(numbers, len(case)), codes)
