"""Which columns the data must have, and the checks that no person or column counts twice."""

import numpy as np

from fairaudit.contract import Case, Finding
from fairaudit.contract.wording import counted
from fairaudit.errors import RowError, listed, raise_all
from fairaudit.inputs import labels
from fairaudit.inputs.settings import Columns, Settings
from fairaudit.inputs.table import InputTable

# Two of these in one column would make a comparison of it with itself.
EXCLUSIVE = ("the score", "the fair score", "an attribute", "a feature", "an instrument")
ALSO_APART = {
    "a group": ("the score", "the fair score", "an attribute"),
    "a control": ("the score", "the fair score", "an attribute", "a group"),
    "the challenger": ("the score", "the fair score"),
    "the weight": ("the fair score",),
}
DISTINCTIVE = 0.2  # with fewer distinct scores than this share of the rows, repeats are chance
COPIED_RUN = 10  # different labelled rows that come again in the same order, as chance never has it


def _roles(settings: Columns, fair: list[str]) -> dict[str, list[str]]:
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
    }


def data_columns(settings: Columns, label_tables: list[InputTable]) -> list[str]:
    """The columns that the data itself must have."""
    roles = _roles(settings, labels.fair_in_data(label_tables, settings))
    beside_labels = [
        name
        for name in (settings.cluster, settings.inclusion_probability)
        if name and not (settings.labels is not None and all(t.has(name) for t in label_tables))
    ]
    named = [name for names in roles.values() for name in names]
    return list(dict.fromkeys([*named, *filter(None, [settings.id]), *beside_labels]))


def require_one_role_each(
    data: InputTable, label_tables: list[InputTable], settings: Columns
) -> None:
    """By position, since "Score" finds the column `score` too."""
    seen: list[tuple[int, str]] = []
    problems = []
    for role, names in _roles(settings, labels.fair_in_data(label_tables, settings)).items():
        for name in names:
            position, apart = data.position(name), (role, *ALSO_APART.get(role, EXCLUSIVE))
            problems += [
                f"The column {name!r} cannot be both {other} and {role}."
                for at, other in seen
                if at == position and other in apart
            ]
            seen.append((position, role))
    if isinstance(settings, Settings) and settings.blind:
        both = [
            g for g in settings.groups if data.position(g) in map(data.position, settings.features)
        ]
        problems += [
            f"A blind correction cannot have the group {name!r} as a feature." for name in both
        ]
    raise_all(problems)


def _repeated_labels(case: Case) -> list[Finding]:
    """Without ids: every labelled row is there twice, or a stretch of them comes again."""
    rows = np.column_stack([case.score, case.fair, case.attributes])[case.labelled]
    if not 0 < len(rows) < 1e5:
        return []
    _, first, kind, counts = np.unique(rows, True, True, True, axis=0)
    original = first[kind]
    copy = original < np.arange(len(rows))
    breaks = np.flatnonzero(~(copy[1:] & copy[:-1] & (np.diff(original) == 1)))
    longest = np.diff(breaks, prepend=-1, append=len(rows) - 1).max()
    doubled = counts.min() > 1 and len(np.unique(rows[:, 0])) >= DISTINCTIVE * len(rows)
    if longest < COPIED_RUN and not doubled:
        return []
    message = (
        f"Of {len(rows):,} labelled rows, {copy.sum():,} repeat an earlier one. If the table "
        "repeats itself, the bands are too narrow."
    )
    return [Finding("rows-repeated", message)]


def repeated_people(data: InputTable, case: Case, id_column: str | None) -> list[Finding]:
    """A table stacked on itself doubles its labels, which narrows every band."""
    if id_column is None:
        return _repeated_labels(case)
    ids = data.keys(id_column)
    repeated = (ids.duplicated(keep=False) & (ids != "")).to_numpy()
    if not repeated.any():
        return []
    rows = ids[repeated].to_frame("id").assign(score=case.score[repeated])
    for at, column in enumerate(case.attributes.T):
        rows[at] = column[repeated]
    if (copies := rows.duplicated()).any():
        problem = f"{data.name} has duplicate ids, on rows with the same score and attributes"
        raise RowError(f"{problem}: {listed(rows['id'][copies].unique())}.", f"{problem}.")
    message = (
        f"{counted(repeated.sum(), 'row')} share their id with another. If they are the same "
        f"people, their labels err together: give --cluster {id_column}."
    )
    return [] if case.labels.cluster is not None else [Finding("rows-repeated", message)]
