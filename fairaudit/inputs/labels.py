"""Labels as one long table, from columns of the data or from tables joined to it."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from fairaudit.contract import Array, Categorical, Finding, Labels
from fairaudit.contract.design import Labelling
from fairaudit.errors import InputError, RowError, listed
from fairaudit.inputs import limits
from fairaudit.inputs.dates import attribute_values
from fairaudit.inputs.draw import Draw, people_in
from fairaudit.inputs.label_sample import sampled_labels, usual_step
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
    """The labels from one source, with an entry per label in each array.

    `row` is the labelled row of the data. `probability` is None if none was given.
    """

    row: Array
    value: Array
    rater: Array
    probability: Array | None
    cluster: Array
    round: Array  # 0 if it was not planned as one
    aims: dict[int, str]  # by round, as the sheet has it
    most_rounds: int


def sources(settings: ColumnSettings) -> list[object]:
    """Return the paths or tables that the `labels` setting names."""
    labels = settings.labels
    return [] if labels is None else list(labels) if isinstance(labels, list | tuple) else [labels]


def read_label_table(
    source: object, settings: ColumnSettings, also: tuple[str, ...] = ()
) -> InputTable:
    """Read one labels table. `also` names further columns to read."""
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
    """Return the table's columns of fair scores: those named, `fair`, or the only one left."""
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


def _with_second(table: InputTable, columns: list[str]) -> list[str]:
    """Add the column of a plan's second rater, if the sheet has one."""
    has_second = table.has(SECOND_RATER) and table.has(SECOND_FAIR)
    return list(dict.fromkeys([*columns, SECOND_FAIR])) if has_second else columns


def fair_in_data(tables: list[InputTable], settings: ColumnSettings) -> list[str]:
    """Return the columns of `fair` that no labels table has, and that the data must have."""
    return [name for name in settings.fair_columns if not any(table.has(name) for table in tables)]


def _bad_keys(problem: str, keys: pd.Index) -> RowError:
    return RowError(f"{problem}: {listed(keys.unique())}.", f"{problem}.")


def _rows_by_key(
    keys: pd.Index, wanted: pd.Index, table: InputTable, data: InputTable, what: str
) -> Array:
    """Return the position of each `wanted` key among the data's `keys`, where it must be unique."""
    candidates = np.flatnonzero(keys.isin(wanted))
    keys = keys[candidates]
    if keys.has_duplicates:
        problem = f"{data.name} has duplicate {what}, so labels cannot be joined"
        raise _bad_keys(problem, keys[keys.duplicated()])
    positions = keys.get_indexer(wanted)
    if (positions < 0).any():
        raise _bad_keys(f"{table.name} has unknown {what}, not in the data", wanted[positions < 0])
    return np.asarray(candidates[positions])


def _joined_rows(
    table: InputTable, filled: Array, rater: Array, data: InputTable, settings: ColumnSettings
) -> Array:
    """Return the data's row for each `filled` row of the table, by id, row number or index."""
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
    repeated = pd.MultiIndex.from_arrays([wanted.to_flat_index(), rater[filled]]).duplicated()
    if repeated.any():
        raise _bad_keys(f"{table.name} has duplicate {what}", wanted[repeated])
    rows = _rows_by_key(keys, wanted, table, data, what)
    # Without an id, the attributes are the only proof that both tables mean the same people.
    for name in shared:
        in_data, in_table = attribute_values(data, name), attribute_values(table, name)[filled]
        if (differs := np.abs(in_data[rows] - in_table) > SAME_PERSON * np.nanstd(in_data)).any():
            position = np.flatnonzero(filled)[differs.argmax()]
            raise table.fault(position, name, "differs from that row of the data. Join with --id")
    return rows


def _probabilities(table: InputTable, column: str, rows: Array) -> Array:
    values = table.numbers(column)[rows]
    if (wrong := ~((values > 0) & (values <= 1))).any():
        raise table.fault(rows[wrong.argmax()], column, "is not a probability above 0 and up to 1")
    return np.asarray(values)


def _rounds(table: InputTable, rows: Array) -> tuple[Array, dict[int, str], int]:
    """Return each label's round, each round's aim, and the most rounds that were planned."""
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


def _labelling(tables: list[LabelTable]) -> Labelling:
    """Describe how the labels arrived: in planned rounds, and in unplanned interim analyses."""
    aims = {(number, aim) for source in tables for number, aim in source.aims.items()}
    planned = {source.most_rounds for source in tables if source.aims}
    if len(planned) > 1 or sorted(number for number, _ in aims) != list(range(1, len(aims) + 1)):
        raise InputError(
            "The sheets are not the rounds of one plan. Give every round so far, each once, "
            "planned with the same --rounds."
        )
    # Sources of the same people are raters, and not interim analyses.
    unplanned = {frozenset(source.row[source.round == 0].tolist()) for source in tables} - {
        frozenset()
    }
    looks = sum(not any(rows < other for other in unplanned) for rows in unplanned)
    if aims:  # the planned rounds share one error budget
        looks += 1
    return Labelling(
        aims=tuple(aim for _, aim in sorted(aims)),
        most_rounds=max(planned, default=0),
        looks=max(looks, 1),
    )


def _label_table(
    table: InputTable, columns: list[str], data: InputTable, settings: ColumnSettings
) -> LabelTable:
    """Return the labels in these columns, joined to the data. `table` may be the data itself."""
    columns = columns if table is data else _with_second(table, columns)
    values = np.column_stack([measurements(table, column) for column in columns])
    table_rows, column = np.nonzero(np.isfinite(values))
    filled, rater = np.isfinite(values).any(axis=1), np.zeros(len(table))
    by_column = len(columns) > 1 or len(settings.fair_columns) > 1
    raters = np.array(columns if by_column else [FAIR], dtype=object)[column]
    if settings.rater and table is not data:
        rater = table.keys(settings.rater).to_numpy(dtype=object)
        raters = rater[table_rows]
        if (raters == "").any():
            raise table.fault(
                table_rows[raters == ""][0], settings.rater, "is blank, but the row has a label"
            )
    rows = table_rows
    if table is not data:
        # A plan numbers the people, whereas an id names a row of the table of counts.
        counted = None if table.has(ROW_NUMBER) and not settings.id else data.counted
        keyed = counted.table if counted else data
        rows = _joined_rows(table, filled, rater, keyed, settings)[
            np.cumsum(filled)[table_rows] - 1
        ]
        if counted:
            counts = np.bincount(counted.row, minlength=len(keyed))
            copies = np.repeat(np.arange(len(rows)), counts[rows])
            rows = people_in(rows, counts[rows], counts)
            table_rows, column, raters = table_rows[copies], column[copies], raters[copies]
    named, probability = settings.inclusion_probability, None
    if table is not data and table.has(named or PROBABILITY):
        probability = _probabilities(table, named or PROBABILITY, table_rows)
    elif named:
        probability = _probabilities(data, named, rows)
    cluster = np.zeros(len(table_rows))
    if name := settings.cluster:
        holder, places = (table, table_rows) if table.has(name) else (data, rows)
        cluster = holder.keys(name).to_numpy(dtype=object)[places]
        if (blank := cluster == "").any():
            raise holder.fault(
                places[blank][0], name, "is a blank cluster, but the row has a label"
            )
    return LabelTable(
        rows, values[table_rows, column], raters, probability, cluster, *_rounds(table, table_rows)
    )


def _inclusion_probabilities(tables: list[LabelTable], rows: int) -> Array:
    """Return each label's inclusion probability.

    Stated probabilities are used as they are. But a source that states none, or whose
    probabilities show that it was drawn from everyone, is a round of labels: it stands for the
    whole population, in proportion to its size.
    """

    def is_round(source: LabelTable) -> bool:
        if source.probability is None:
            return True
        first = np.unique(source.row, return_index=True)[1]
        return bool(np.sum(1 / source.probability[first]) >= WHOLE_POPULATION * rows)

    chances = [
        np.ones(len(source.row)) if source.probability is None else source.probability
        for source in tables
    ]
    stated = [source.probability is not None for source in tables]
    if all(stated) and (len(tables) == 1 or not all(map(is_round, tables))):
        return np.concatenate(chances)
    pools = list(range(len(tables)))
    if not all(map(is_round, tables)):
        pools = [-1 if is_stated else index for index, is_stated in enumerate(stated)]
    chance, pool = np.concatenate(chances), np.repeat(pools, list(map(len, chances)))
    for number in set(pools):
        chance[pool == number] *= np.mean(1 / chance[pool == number])
    return np.asarray(chance * len(chance) / rows)


def _is_even(chance: Array) -> bool:
    return bool(np.ptp(chance) <= 1e-9 * chance.max())


def _label_tables(
    data: InputTable, tables: list[InputTable], settings: ColumnSettings
) -> list[LabelTable]:
    """Return the labels of every source that has any: the tables, and the data's columns."""
    labelled = [
        _label_table(table, _fair_columns(table, settings), data, settings) for table in tables
    ]
    if in_data := [name for name in settings.fair_columns if data.has(name)]:
        source = _label_table(data, in_data, data, settings)
        if fair_in_data(tables, settings) or not any(
            np.isin(other.row, source.row).any() for other in labelled
        ):
            labelled.append(source)
        else:
            message = (
                f"The column {listed(in_data)} of the data labels some of the same rows as the "
                "labels table. Only the table was used."
            )
            data.findings.append(Finding("fair-column-unused", message))
    return [source for source in labelled if len(source.row)]


def labels_by_id(tables: list[InputTable], settings: ColumnSettings) -> pd.Series:
    """Return the mean label of each id in these tables."""
    labels = [
        pd.Series(table.numbers(column), table.keys(settings.id or "").array).dropna()
        for table in tables
        for column in _with_second(table, _fair_columns(table, settings))
    ]
    return pd.concat(labels).groupby(level=0).mean() if labels else pd.Series([], dtype=float)


def gather_labels(
    data: InputTable, tables: list[InputTable], settings: ColumnSettings, draw: Draw | None = None
) -> tuple[Labels, Labelling, Array | None]:
    """Return the labels of all sources together, and how they arrived.

    Of too many, only a sample is kept. Then each row's step in that sample is returned too.
    """
    if settings.rater and not sources(settings):
        raise InputError("--rater names a column of a long labels table. Give it with --labels.")
    if not (labelled := _label_tables(data, tables, settings)):
        return Labels.of([]), Labelling(), None
    row, value, names, cluster, round = (
        np.concatenate([getattr(source, part) for source in labelled])
        for part in ("row", "value", "rater", "cluster", "round")
    )
    if len(labelled) > 1 and (twice := pd.MultiIndex.from_arrays([row, names]).duplicated()).any():
        problem = (
            f"Two sources both label {listed(map(data.row, row[twice][:9]))} of {data.called}."
        )
        raise RowError(problem, f"Two sources label the same rows of {data.called}.")
    counts, rater = np.bincount(row), Categorical.of(names)
    limits.refuse_above(limits.RATINGS, counts.max(), "labels of one row")
    chance = _inclusion_probabilities(labelled, draw.people if draw else len(data))
    given = draw.labels if draw else int(np.count_nonzero(counts))
    labelling, kept, steps = _labelling(labelled), np.ones(len(row), dtype=bool), None
    if (usual := usual_step(given, settings)) > 1:
        if draw:
            kept, steps = draw.labelled, draw.steps
        else:
            label = np.full(len(data), np.nan)
            label[row] = np.bincount(row, value)[row] / counts[row]
            kept, steps = sampled_labels(data, label, usual, settings)
        labelling = replace(labelling, sampled_from=given, was_even=_is_even(chance))
        kept, chance = kept[row], chance / steps[row]
    labels = Labels(
        row[kept],
        value[kept],
        replace(rater, codes=rater.codes[kept]) if len(rater.names) > 1 else None,
        None if _is_even(chance) else chance[kept],
        cluster[kept] if settings.cluster else None,
        round[kept] if round.any() else None,
    )
    return labels, labelling, steps
