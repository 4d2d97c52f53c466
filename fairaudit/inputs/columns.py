"""The data's columns, read by their roles."""

from dataclasses import dataclass, field
from typing import ClassVar

import numpy as np
import pandas as pd

from fairaudit.contract import Array, Case, Categorical, Finding
from fairaudit.contract.wording import counted
from fairaudit.errors import InputError, listed, suggestion
from fairaudit.inputs import limits, suspects
from fairaudit.inputs.dates import attribute_values
from fairaudit.inputs.settings import ColumnSettings
from fairaudit.inputs.table import InputTable, category, folded

ROUNDED_CHANCES = 0.02  # how far from one a row's chances may sum


@dataclass
class ColumnReader:
    """Reads a column in one role, with the checks and questions that suit that role."""

    data: InputTable
    settings: ColumnSettings
    drawn: Array | slice = field(default_factory=lambda: slice(None), kw_only=True)  # at random

    most_unmatched: ClassVar[float] = 0.2  # of the rows, whose chances are all zero

    def __post_init__(self) -> None:
        if both := set(self.settings.categorical) & set(self.settings.numeric):
            raise InputError(f"{listed(sorted(both))} cannot be both categorical and numeric.")
        if both := set(self.settings.categorical) & set(self.settings.attributes):
            raise InputError(f"An attribute is a number. Give {listed(sorted(both))} as a group.")

    def amounts(self, name: str) -> Array:
        """Read a score or another column of amounts."""
        suspects.check_dashes(self.data, name)
        return suspects.measurements(self.data, name)

    def attribute(self, name: str) -> Array:
        """Read a continuous attribute. Birth dates become ages."""
        table, names = self.data, self.settings.attributes
        if self.settings.as_of and all(map(table.is_numeric, names)):
            raise InputError(
                f"--as-of is for birth dates, but {listed(names)} holds plain numbers. Write the "
                "dates as 1980-03-31, or leave --as-of out."
            )
        return suspects.measurements(table, name, attribute_values(table, name))

    def is_numeric(self, name: str) -> bool:
        if name in (*self.settings.categorical, self.settings.strata):
            return False
        return name in self.settings.numeric or self.data.is_numeric(name)

    def feature(self, name: str) -> Array | Categorical:
        """Read a column as numbers if it holds numbers, and else as categories."""
        if not self.is_numeric(name):
            return self.categories(name)
        values = self.data.numbers(name)
        return values if suspects.is_mostly_zero(values) else suspects.measurements(self.data, name)

    def deciding(self, name: str, case: Case) -> Array | Categorical:
        """Read a column that decided who got a label, as in its other role if it has one."""
        if name in case.groups:
            return case.groups[name]
        if name in case.attribute_names:
            return case.attribute(name)
        return self.data.numbers(name) if self.is_numeric(name) else self.data.categories(name)[0]

    def extra(self, name: str) -> Array | Categorical:
        """Read a column for an analysis. It often holds a bonus, of any size or none."""
        if not self.is_numeric(name):
            return self.categories(name)
        return suspects.payments(self.data, name)

    def control(self, name: str, score: Array) -> Array | Categorical:
        values = self.feature(name)
        if not isinstance(values, Categorical) and name not in self.settings.numeric:
            suspects.check_control(self.data, name, values, score)
        return values

    def instrument(self, name: str) -> Array:
        return suspects.measurements(self.data, name)

    def weight(self, name: str) -> Array:
        values = self.data.numbers(name)
        if (values < 0).any():
            raise self.data.fault(int((values < 0).argmax()), name, "is a negative weight")
        return values

    def chances(self, names: list[str]) -> dict[str, Array]:
        """Read each category's probabilities, rescaled to sum to 1 in each row."""
        values = np.column_stack([self.data.numbers(name) for name in names])
        if (wrong := (values < 0) | (values > 1)).any():
            row, column = np.argwhere(wrong)[0]
            raise self.data.fault(row, names[column], "is not a probability from 0 to 1")
        total = values.sum(axis=1, keepdims=True)
        # More are likelier a category that was not named.
        if np.mean(total[self.drawn] == 0) <= self.most_unmatched:
            total[total == 0] = np.nan
        if (wrong := np.abs(total[:, 0] - 1) > ROUNDED_CHANCES).any():
            reason = f"and the chances in {listed(names[1:])} do not sum to 1. Name every category"
            reason += ", and leave the chances blank where none is known"
            raise self.data.fault(int(wrong.argmax()), names[0], reason)
        return dict(zip(names, (values / total).T, strict=True))

    def clusters(self, name: str | None, label_tables: list[InputTable]) -> Array | None:
        """Return every row's cluster, or None if the labels have the clusters."""
        if name is None or not self.data.has(name) or any(t.has(name) for t in label_tables):
            return None
        rows, keys = self.data.distinct_keys(name)
        return np.asarray(pd.factorize(keys.where(keys != ""), sort=True)[0][rows])

    def categories(self, name: str, with_blanks: bool = False) -> Categorical:
        """Read categories. A finding names unknown spellings, and `with_blanks` a blank."""
        categorical, unknown = self.data.categories(name)
        suspects.check_abbreviations(self.data, name, categorical.names, unknown)
        if any(unknown) or (unknown and with_blanks):
            rows = int(np.sum(categorical.codes < 0))
            if people := self.data.spellings.get(name):
                rows = sum(people[spelling] for spelling in unknown)
            message = (
                f"In {name!r}, the category is unknown in {counted(rows, 'row')} with "
                f"{listed(spelling or '(blank)' for spelling in unknown)}. Those are counted apart."
            )
            if any(unknown):
                message += " If a spelling is a category, name it with --real."
            self.data.findings.append(Finding("categories-unknown", message, "note"))
        return categorical

    def group(self, name: str) -> Categorical:
        group = self.categories(name, with_blanks=True)
        advice = "A column of numbers belongs among the attributes."
        limits.refuse_above(
            limits.GROUP_CATEGORIES, len(group.names), f"categories of {name!r}", advice
        )
        return group

    def comparators(self, case: Case) -> dict[str, str]:
        """Return each column's comparator as the data spells it."""
        known = {name: categorical.names for name, categorical in case.categories.items()}
        known |= {name: tuple(chances) for name, chances in case.chances.items()}
        comparators = {}
        for column, wanted in self.settings.comparator.items():
            if column not in known:
                raise InputError(
                    f"The comparator names {column!r}, which is no group and has no cuts. "
                    + suggestion(column, known)
                )
            spellings = {folded(name): name for name in known[column]}
            if folded(category(wanted)) not in spellings:
                raise InputError(
                    f"{column!r} has no category {wanted!r}. {suggestion(wanted, known[column])}"
                )
            comparators[column] = spellings[folded(category(wanted))]
        return comparators
