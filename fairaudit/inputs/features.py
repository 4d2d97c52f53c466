"""Features as numbers: gaps take the column's median, and categories become 0/1 columns."""

from collections.abc import Mapping

import numpy as np

from fairaudit.contract import Array, Categorical
from fairaudit.errors import InputError
from fairaudit.inputs import limits

# For each feature, the value that fills its gaps, or its categories. It is stored for `apply`.
Coding = dict[str, float | list[str]]


def dummy_name(feature: str, category: str) -> str:
    """Return the name of a category's indicator column."""
    return f"{feature} = {category}"


def coding_of(features: Mapping[str, Array | Categorical]) -> Coding:
    """Return each feature's median or its categories."""
    coding: Coding = {}
    for name, values in features.items():
        if isinstance(values, Categorical):
            limits.refuse_above(
                limits.FEATURE_CATEGORIES, len(values.names), f"categories of {name!r}"
            )
            coding[name] = list(values.names)
        elif np.isnan(values).all():
            raise InputError(f"The feature {name!r} is empty.")
        else:
            coding[name] = float(np.nanmedian(values))
    width = sum(len(rule) if isinstance(rule, list) else 1 for rule in coding.values())
    advice = "Leave out some features, or merge their rare categories."
    limits.refuse_above(limits.CODED_FEATURES, width, "features, counting each category", advice)
    return coding


def encoded(
    features: Mapping[str, Array | Categorical], coding: Coding
) -> tuple[dict[str, Array], Array]:
    """Return the numeric columns, and which rows had a missing value."""
    columns: dict[str, Array] = {}
    gaps = np.zeros(1, dtype=bool)
    for name, values in features.items():
        if isinstance(values, Categorical):
            gaps = gaps | (values.codes < 0)
            columns |= {
                dummy_name(name, category): values.codes == code
                for code, category in enumerate(values.names)
            }
        else:
            gaps = gaps | np.isnan(values)
            columns[name] = np.where(np.isnan(values), coding[name], values)
    return columns, gaps
