"""Labels as one long table, from columns of the data or from tables joined to it."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from fairaudit.contract import Array, Categorical, Finding, Labels
from fairaudit.contract.design import Labelling
from fairaudit.errors import InputError, RowError, listed
from fairaudit.inputs import limits
from fairaudit.inputs.dates import attribute_values
from fairaudit.inputs.reader import read_table
from fairaudit.inputs.settings import ColumnSettings, LabelReading
from fairaudit.inputs.suspects import measurements
from fairaudit.inputs.table import InputTable, normalised

# The columns of a sheet from `fairaudit plan`.
ROW_NUMBER = "row_number"
FAIR = "fair"
PROBABILITY = "inclusion_probability"
SECOND_FAIR = "second_fair"
SECOND_RATER = "second_rater"
ROUND = "round"  # such as "2 of 5"
AIM = "aim"

SAME_PERSON = 0.01  # of an attribute's spread: a sheet's copy may be rounded by this much
WHOLE_POPULATION = 0.75  # a round's Σ 1/probability comes to at least this share of the rows


@dataclass(frozen=True)
class LabelTable:
    """The labels of one table. `probability` is None if none was given."""

    row: Array
    value: Array
    rater: Array
    probability: Array | None
    cluster: Array
    round: Array  # 0 if it was not planned as one
    aims: dict[int, str]  # by round, as the sheet has it
    most_rounds: int


def sources(settings: ColumnSettings) -> list[object]:
    labels = settings.labels
    return [] if labels is None else list(labels) if isinstance(labels, list | tuple) else [labels]


def read_label_table(
    source: object, settings: ColumnSettings, also: tuple[str, ...] = ()
) -> InputTable:
    named = [settings.id, settings.inclusion_probability, settings.cluster, settings.rater]
    names = [
        *filter(None, named),
        *settings.fair_columns,
        ROW_NUMBER,
        FAIR,
        PROBABILITY,
        ROUND,
        AIM,
        *also,
    ]
    if isinstance(source, pd.Series):
        source = source.rename_axis(settings.id).to_frame(FAIR)
    reading = LabelReading(
        **dict(settings.reading(settings.labels_sheet, settings.labels_encoding)),
        columns=() if settings.rater else (*settings.fair_columns, FAIR),
    )
    table = read_table(source, names, reading, "labels table")
    table.wanted = [*names, *settings.attributes, *table.headers[-1:]]
    return table


def read_label_tables(settings: ColumnSettings) -> list[InputTable]:
    return [read_label_table(source, settings) for source in sources(settings)]


def _fair_columns(table: InputTable, settings: ColumnSettings) -> list[str]:
    if named := [name for name in settings.fair_columns if table.has(name)]:
        return named
    if table.has(FAIR):
        return [FAIR]
    table.require(settings.fair_columns)
    known = [settings.id, settings.cluster, settings.inclusion_probability, settings.rater]
    known += [
        ROW_NUMBER,
        PROBABILITY,
        ROUND,
        AIM,
        *settings.attributes,
        *settings.features,
        *settings.groups,
    ]
    taken = {normalised(name) for name in known if name}
    others = [header for header in table.headers if header and normalised(header) not in taken]
    if len(others) != 1:
        raise InputError(
            f"{table.name} has the columns {listed(table.headers)}. "
            "Name the one with fair scores by --fair."
        )
    return others


def fair_in_data(tables: list[InputTable], settings: ColumnSettings) -> list[str]:
    """The data must have each column of `fair` that no labels table has."""
    return [name for name in settings.fair_columns if not any(t.has(name) for t in tables)]


def _bad_keys(problem: str, keys: pd.Index) -> RowError:
    return RowError(f"{problem}: {listed(keys.unique())}.", f"{problem}.")


def _rows_by_key(
    keys: pd.Index, wanted: pd.Index, table: InputTable, data: InputTable, what: str
) -> Array:
    candidates = np.flatnonzero(keys.isin(wanted))
    keys = keys[candidates]
    if keys.has_duplicates:
        problem = f"{data.name} has duplicate {what}, so labels cannot be joined"
        raise _bad_keys(problem, keys[keys.duplicated()])
    found = keys.get_indexer(wanted)
    if (found < 0).any():
        raise _bad_keys(f"{table.name} has unknown {what}, not in the data", wanted[found < 0])
    return np.asarray(candidates[found])


def _joined_rows(
    table: InputTable, filled: Array, rater: Array, data: InputTable, settings: ColumnSettings
) -> Array:
    shared = [name for name in settings.attributes if table.has(name) and not settings.id]
    if settings.id is not None:
        ids = table.keys(settings.id)
        if (blank := filled & (ids == "").to_numpy()).any():
            raise table.fault(int(blank.argmax()), settings.id, "is blank, but the row has a label")
        keys, wanted, what = pd.Index(data.keys(settings.id)), pd.Index(ids[filled]), "ids"
    elif table.has(ROW_NUMBER):
        keys, what = pd.RangeIndex(1, len(data) + 1).astype("str"), "row numbers"
        wanted = pd.Index(table.keys(ROW_NUMBER)[filled])
    elif not (table.from_file or data.from_file) and (shared or len(table.headers) == 1):
        keys, wanted, what = data.frame.index, table.frame.index[filled], "index values"
    else:
        raise InputError(
            f"{table.name} is joined to the data on an id. Name that column with --id."
        )
    if (
        repeated := pd.MultiIndex.from_arrays([wanted.to_flat_index(), rater[filled]]).duplicated()
    ).any():
        raise _bad_keys(f"{table.name} has duplicate {what}", wanted[repeated])
    rows = _rows_by_key(keys, wanted, table, data, what)
    # Without an id, the attributes are the only proof that both tables mean the same people.
    for name in shared:
        ours, theirs = attribute_values(data, name), attribute_values(table, name)[filled]
        if (differs := np.abs(ours[rows] - theirs) > SAME_PERSON * np.nanstd(ours)).any():
            position = np.flatnonzero(filled)[differs.argmax()]
            raise table.fault(position, name, "differs from that row of the data. Join with --id")
    return rows


def _people_of(rows: Array, counts: Array) -> tuple[Array, Array]:
    """Everyone whom these rows of a table of counts stand for, and the position of each one's."""
    sizes = counts[rows]
    copies = np.repeat(np.arange(len(rows)), sizes)
    within = np.arange(len(copies)) - (sizes.cumsum() - sizes)[copies]
    return (counts.cumsum() - counts)[rows][copies] + within, copies


def _probabilities(table: InputTable, column: str, rows: Array) -> Array:
    values = table.numbers(column)[rows]
    if (wrong := ~((values > 0) & (values <= 1))).any():
        raise table.fault(rows[wrong.argmax()], column, "is not a probability above 0 and up to 1")
    return np.asarray(values)


def _rounds(table: InputTable, rows: Array) -> tuple[Array, dict[int, str], int]:
    """Each label's round, each round's aim, and the most rounds that were planned."""
    if not (table.has(ROUND) and table.has(AIM) and len(rows)):
        return np.zeros(len(rows), dtype=int), {}, 0
    texts, aims = table.texts(ROUND).iloc[rows], table.texts(AIM).iloc[rows]
    parts = texts.mask(texts == "", "0 of 0").str.extract(r"^(\d+) of (\d+)$")
    if parts.isna().any(axis=None):
        wrong = int(rows[parts[0].isna().argmax()])
        raise table.fault(wrong, ROUND, "is no round as the plan wrote it, such as 2 of 5")
    number, most = parts.astype(int).to_numpy().T
    named = pd.DataFrame({"round": number, "aim": aims.to_numpy()})[number > 0].drop_duplicates()
    if named["round"].duplicated().any():
        raise InputError(
            f"{table.name} has several aims for one round. Leave that column as it was."
        )
    return number, dict(zip(named["round"], named["aim"], strict=True)), int(most.max())


def _labelling(found: list[LabelTable]) -> Labelling:
    """How the labels were come by: in planned rounds, and in looks that nobody planned."""
    aims = {(number, aim) for source in found for number, aim in source.aims.items()}
    planned = {source.most_rounds for source in found if source.aims}
    if len(planned) > 1 or sorted(n for n, _ in aims) != list(range(1, len(aims) + 1)):
        raise InputError(
            "The sheets are not the rounds of one plan. Give every round so far, each once, "
            "planned with the same --rounds."
        )
    # Sources of the same people are raters, and not looks.
    unplanned = {frozenset(s.row[s.round == 0].tolist()) for s in found} - {frozenset()}
    looks = sum(not any(own < other for other in unplanned) for own in unplanned) + bool(aims)
    return Labelling(
        aims=tuple(aim for _, aim in sorted(aims)),
        most_rounds=max(planned, default=0),
        looks=max(looks, 1),
    )


def _source(
    table: InputTable, columns: list[str], data: InputTable, settings: ColumnSettings
) -> LabelTable:
    if table is not data and table.has(SECOND_RATER) and table.has(SECOND_FAIR):
        columns = list(dict.fromkeys([*columns, SECOND_FAIR]))
    values = np.column_stack([measurements(table, column) for column in columns])
    at, column = np.nonzero(np.isfinite(values))
    filled, rater = np.isfinite(values).any(axis=1), np.zeros(len(table))
    by_column = len(columns) > 1 or len(settings.fair_columns) > 1
    raters = np.array(columns if by_column else [FAIR], dtype=object)[column]
    if settings.rater and table is not data:
        rater = table.keys(settings.rater).to_numpy(dtype=object)
        raters = rater[at]
        if (raters == "").any():
            raise table.fault(
                at[raters == ""][0], settings.rater, "is blank, but the row has a label"
            )
    rows = at
    if table is not data:
        # A plan numbers the people, whereas an id names a row of the table of counts.
        counted = None if table.has(ROW_NUMBER) and not settings.id else data.counted
        keyed = counted[0] if counted else data
        rows = _joined_rows(table, filled, rater, keyed, settings)[np.cumsum(filled)[at] - 1]
        if counted:
            rows, copies = _people_of(rows, counted[1])
            at, column, raters = at[copies], column[copies], raters[copies]
    named, probability = settings.inclusion_probability, None
    if table is not data and table.has(named or PROBABILITY):
        probability = _probabilities(table, named or PROBABILITY, at)
    elif named:
        probability = _probabilities(data, named, rows)
    cluster = np.zeros(len(at))
    if name := settings.cluster:
        home, places = (table, at) if table.has(name) else (data, rows)
        cluster = home.keys(name).to_numpy(dtype=object)[places]
        if (blank := cluster == "").any():
            raise home.fault(places[blank][0], name, "is a blank cluster, but the row has a label")
    return LabelTable(rows, values[at, column], raters, probability, cluster, *_rounds(table, at))


def _chances(found: list[LabelTable], rows: int) -> Array:
    """Each label's inclusion probability.

    Those that were given win. But a source without any, or one whose own show that it was drawn
    from everyone, is a round of labels: it stands for the whole population, by its size.
    """

    def is_round(source: LabelTable) -> bool:
        if source.probability is None:
            return True
        first = np.unique(source.row, return_index=True)[1]
        return bool(np.sum(1 / source.probability[first]) >= WHOLE_POPULATION * rows)

    given = [np.ones(len(s.row)) if s.probability is None else s.probability for s in found]
    stated = [s.probability is not None for s in found]
    if all(stated) and (len(found) == 1 or not all(map(is_round, found))):
        return np.concatenate(given)
    pools = list(range(len(found)))
    if not all(map(is_round, found)):
        pools = [-1 if is_stated else at for at, is_stated in enumerate(stated)]
    chance, pool = np.concatenate(given), np.repeat(pools, list(map(len, given)))
    for number in set(pools):
        chance[pool == number] *= np.mean(1 / chance[pool == number])
    return np.asarray(chance * len(chance) / rows)


def _sources(
    data: InputTable, tables: list[InputTable], settings: ColumnSettings
) -> list[LabelTable]:
    found = [_source(table, _fair_columns(table, settings), data, settings) for table in tables]
    if own := [name for name in settings.fair_columns if data.has(name)]:
        source = _source(data, own, data, settings)
        if fair_in_data(tables, settings) or not any(
            np.isin(s.row, source.row).any() for s in found
        ):
            found.append(source)
        else:
            message = (
                f"The column {listed(own)} of the data labels some of the same rows as the "
                "labels table. Only the table was used."
            )
            data.findings.append(Finding("fair-column-unused", message))
    return [source for source in found if len(source.row)]


def gather_labels(
    data: InputTable, tables: list[InputTable], settings: ColumnSettings
) -> tuple[Labels, Labelling]:
    """The labels, and how they arrived."""
    if settings.rater and not sources(settings):
        raise InputError("--rater names a column of a long labels table. Give it with --labels.")
    if not (found := _sources(data, tables, settings)):
        return Labels.of([]), Labelling()
    row, value, names, cluster, round = (
        np.concatenate([getattr(source, part) for source in found])
        for part in ("row", "value", "rater", "cluster", "round")
    )
    if len(found) > 1 and (twice := pd.MultiIndex.from_arrays([row, names]).duplicated()).any():
        problem = (
            f"Two sources both label {listed(map(data.row, row[twice][:9]))} of {data.called}."
        )
        raise RowError(problem, f"Two sources label the same rows of {data.called}.")
    counts, rater = np.bincount(row), Categorical.of(names)
    limits.refuse_labels(int(np.count_nonzero(counts)))
    limits.refuse_above(limits.RATINGS, counts.max(), "labels of one row")
    chance = _chances(found, len(data))
    labels = Labels(
        row,
        value,
        rater if len(rater.names) > 1 else None,
        chance if np.ptp(chance) > 1e-9 * chance.max() else None,
        cluster if settings.cluster else None,
        round if round.any() else None,
    )
    return labels, _labelling(found)
