"""Features as numbers: gaps take the column's median, and categories become 0/1 columns."""

import numpy as np

from fairaudit.contract import Array
from fairaudit.errors import InputError
from fairaudit.inputs import limits
from fairaudit.inputs.table import InputTable

# Per feature, the value that fills its gaps, or its categories. Stored, so `apply` codes alike.
Coding = dict[str, float | list[str]]


def dummy_name(feature: str, category: str) -> str:
    return f"{feature} = {category}"


def coding_of(table: InputTable, features: list[str]) -> Coding:
    coding: Coding = {}
    for name in features:
        if table.is_numeric(name):
            values = table.numbers(name)
            if np.isnan(values).all():
                raise InputError(f"The feature {name!r} is empty.")
            coding[name] = float(np.nanmedian(values))
        else:
            categories = table.categories(name)[1]
            limits.refuse_above(
                limits.FEATURE_CATEGORIES, len(categories), f"categories of {name!r}"
            )
            coding[name] = categories
    return coding


def encoded(table: InputTable, coding: Coding) -> tuple[dict[str, Array], Array]:
    """The numeric columns, and which rows had a gap or a category that the coding lacks."""
    columns: dict[str, Array] = {}
    unseen = np.zeros(len(table), dtype=bool)
    for name, rule in coding.items():
        if isinstance(rule, list):
            codes = table.codes(name, rule)
            unseen |= codes < 0
            columns |= {dummy_name(name, c): (codes == at) * 1.0 for at, c in enumerate(rule)}
        else:
            values = table.numbers(name)
            unseen |= np.isnan(values)
            columns[name] = np.where(np.isnan(values), rule, values)
    return columns, unseen
