"""Which columns the data must have, and the checks that no person or column counts twice."""

import numpy as np
import pandas as pd

from fairaudit.contract import Array, Case, Categorical
from fairaudit.contract.robust import MANY_VALUES
from fairaudit.contract.wording import counted
from fairaudit.errors import RowError, listed, raise_all
from fairaudit.inputs import labels
from fairaudit.inputs.questions import ask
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
MOST_COMPARED = 100_000  # rows, among which repeats are looked for
COPIED_RUN = 10  # different labelled rows that come again in the same order, as chance never has it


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
        "a chance": [name for columns in settings.group_probabilities.values() for name in columns],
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


def _count_copies(case: Case) -> int:
    """Return how many rows repeat an earlier one, or 0 if equal people can explain that."""
    case = case.take(case.labelled if case.labelled.any() else np.isfinite(case.score))
    case = case.take(slice(MOST_COMPARED))
    if len(np.unique(case.score)) <= MANY_VALUES:  # a table of decisions rightly has equal rows
        return 0
    coded = [*case.groups.values(), *case.controls.values(), *case.extras.values(), case.strata]
    covariates = [
        column.codes if isinstance(column, Categorical) else column
        for column in coded
        if column is not None
    ]
    covariates += [*case.attributes.T, *case.features.T, *case.instruments.T, case.weight]
    covariates += [chance for chances in case.chances.values() for chance in chances.values()]

    def row_codes(columns: list[Array]) -> Array:
        frame = pd.DataFrame(dict(enumerate(columns)))
        return np.asarray(pd.factorize(pd.util.hash_pandas_object(frame, index=False))[0])

    codes = row_codes([case.score, case.fair, *covariates])
    counts, copies = np.bincount(codes), len(codes) - codes.max() - 1
    if not copies:
        return 0
    is_copy = codes <= np.maximum.accumulate(np.append(-1, codes[:-1]))
    breaks = np.flatnonzero(~(is_copy[1:] & is_copy[:-1] & (np.diff(codes) == 1)))
    in_order = np.diff(breaks, prepend=-1, append=len(codes) - 1).max() >= COPIED_RUN
    # Two raters seldom agree exactly, so with fine labels, any excess over chance is a copy.
    fine = len(np.unique(case.fair[case.labelled])) > MANY_VALUES
    rng = np.random.default_rng(0)
    by_chance = (
        len(codes) - row_codes([case.score, case.fair, *map(rng.permutation, covariates)]).max() - 1
    )
    excess = fine and copies > max(0.2 * len(codes), 4 * by_chance)
    return int(copies) if in_order or excess or np.gcd.reduce(counts) > 1 else 0


def check_repeats(data: InputTable, case: Case) -> None:
    """Ask about copied rows, since a table that is stacked on itself narrows every band."""
    if copies := _count_copies(case):
        ask(
            f"{counted(copies, 'row')} of {data.called} repeat an earlier one exactly. If they are "
            "repeats, remove them, or name the column that they share with --cluster. If they are "
            "different people, name the column that tells them apart with --id."
        )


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
