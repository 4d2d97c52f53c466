"""Which columns the data must have, and the checks that no person or column counts twice."""

import numpy as np
import pandas as pd

from fairaudit.contract import Array, Case
from fairaudit.errors import RowError, listed, raise_all
from fairaudit.inputs import labels
from fairaudit.inputs.settings import ColumnSettings, Settings
from fairaudit.inputs.table import InputTable

# Two of these in one column would make a comparison of it with itself.
EXCLUSIVE = ("the score", "the fair score", "an attribute", "a feature", "an instrument")
ALSO_APART = {
    "a group": ("the score", "the fair score", "an attribute"),
    "a control": ("the score", "the fair score", "an attribute", "a group"),
    "the challenger": ("the score", "the fair score"),
    "the weight": ("the fair score",),
    "the count": ("the score", "the fair score", "the weight"),
    "the strata": ("the score", "the fair score", "a group"),
    "a chance": ("the score", "the fair score", "a group"),
}


def _roles(settings: ColumnSettings, fair: list[str]) -> dict[str, list[str]]:
    """Return the columns of each role, by the role's name in messages."""
    return {
        "the score": [settings.score],
        "the fair score": fair,
        "an attribute": settings.attributes,
        "a feature": settings.features,
        "an instrument": settings.instruments,
        "a group": settings.groups,
        "a control": settings.controls,
        "the challenger": [*filter(None, [settings.challenger])],
        "the weight": [*filter(None, [settings.weight])],
        "the count": [*filter(None, [settings.count])],
        "the strata": [*filter(None, [settings.strata])],
        "a chance": settings.chance_columns,
    }


def data_columns(settings: ColumnSettings, label_tables: list[InputTable]) -> list[str]:
    """Return the columns that the data itself must have."""
    roles = _roles(settings, labels.fair_in_data(label_tables, settings))
    beside_labels = [
        name
        for name in (settings.cluster, settings.inclusion_probability)
        if name
        and not (settings.labels is not None and all(table.has(name) for table in label_tables))
    ]
    named = [name for names in roles.values() for name in names]
    return list(
        dict.fromkeys([*named, *filter(None, [settings.id]), *beside_labels, *settings.chosen_by])
    )


def require_one_role_each(
    data: InputTable, label_tables: list[InputTable], settings: ColumnSettings
) -> None:
    """Refuse a column that has two roles which exclude each other.

    Columns are compared by position, since "Score" finds the column `score` too.
    """
    seen: list[tuple[int, str]] = []
    problems = []
    for role, names in _roles(settings, labels.fair_in_data(label_tables, settings)).items():
        for name in names:
            position, excluded = data.position(name), (role, *ALSO_APART.get(role, EXCLUSIVE))
            problems += [
                f"The column {name!r} cannot be both {other} and {role}."
                for seen_position, other in seen
                if seen_position == position and other in excluded
            ]
            seen.append((position, role))
    if set(settings.chosen_by) & set(settings.fair_columns):
        problems.append("No weights can make up for labels that were chosen by their own value.")
    if isinstance(settings, Settings) and settings.blind:
        both = [
            group
            for group in settings.groups
            if data.position(group) in map(data.position, settings.features)
        ]
        problems += [
            f"A blind correction cannot have the group {name!r} as a feature." for name in both
        ]
    raise_all(problems)


def recurring_ids(data: InputTable, case: Case, id_column: str) -> Array | None:
    """Return a cluster for each row if some ids recur, since one person's labels err together."""
    ids = data.keys(id_column)
    repeated = (ids.duplicated(keep=False) & (ids != "")).to_numpy()
    if not repeated.any():
        return None
    rows = ids[repeated].to_frame("id").assign(score=case.score[repeated])
    for index, column in enumerate(case.attributes.T):
        rows[index] = column[repeated]
    if (copies := rows.duplicated()).any() and not data.dated:
        problem = f"{data.name} has duplicate ids, on rows with the same score and attributes"
        raise RowError(f"{problem}: {listed(rows['id'][copies].unique())}.", f"{problem}.")
    return np.asarray(pd.factorize(ids.mask(ids == ""), sort=True)[0])
