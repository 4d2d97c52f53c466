"""Labels and their sampling weights, from a column of the data or from tables joined to it."""

from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from fairaudit.contract import Array, Finding
from fairaudit.errors import InputError, listed
from fairaudit.inputs.reader import read_table
from fairaudit.inputs.settings import Columns
from fairaudit.inputs.table import InputTable, normalised

# The columns of a sheet from `fairaudit plan`.
ROW_NUMBER = "row_number"
FAIR = "fair"
PROBABILITY = "inclusion_probability"


@dataclass
class Gathered:
    """One entry per row of the data, NaN where unlabelled. Weights have mean one."""

    fair: Array
    weight: Array
    joins: list[tuple[InputTable, Array, Array]] = field(
        default_factory=list
    )  # its rows, the data's
    sources: int = 0

    def add(self, rows: Array, fair: Array, probability: Array, data: InputTable) -> None:
        """Each source is a sample of the whole population, so each counts by its size."""
        if clashes := [data.row(row) for row in rows[np.isfinite(self.fair[rows])][:9]]:
            raise InputError(f"Two sources both label {listed(clashes)} of {data.name}.")
        if len(rows):
            self.sources += 1
            self.fair[rows], self.weight[rows] = fair, 1 / probability / np.mean(1 / probability)


def sources(settings: Columns) -> list[object]:
    labels = settings.labels
    return [] if labels is None else list(labels) if isinstance(labels, list | tuple) else [labels]


def read_label_tables(settings: Columns) -> list[InputTable]:
    named = [settings.id, settings.fair, settings.inclusion_probability, settings.cluster]
    names = [*filter(None, named), ROW_NUMBER, FAIR, PROBABILITY]
    tables = []
    for source in sources(settings):
        if isinstance(source, pd.Series):
            source = source.rename_axis(settings.id).to_frame(FAIR)
        tables.append(read_table(source, names, settings, "labels table", settings.labels_sheet))
    return tables


def fair_column(table: InputTable, settings: Columns) -> str:
    for name in (settings.fair, FAIR):
        if name and table.has(name):
            return name
    known = [settings.id, settings.cluster, settings.inclusion_probability, ROW_NUMBER, PROBABILITY]
    known += [*settings.attributes, *settings.features, *settings.groups]
    others = [h for h in table.headers if h and normalised(h) not in map(normalised, known)]
    if settings.fair is not None or len(others) != 1:
        table.require([settings.fair] if settings.fair else [])
        raise InputError(
            f"{table.name} has the columns {listed(table.headers)}. "
            "Name the one with fair scores by --fair."
        )
    return others[0]


def fair_in_data(tables: list[InputTable], settings: Columns) -> str | None:
    """The data must have the column `fair`, unless a labels table has it."""
    name = settings.fair
    return name if name and not any(table.has(name) for table in tables) else None


def _rows_by_key(
    keys: pd.Index, wanted: pd.Index, table: InputTable, data: InputTable, what: str
) -> Array:
    if wanted.has_duplicates:
        repeated = wanted[wanted.duplicated()].unique()
        raise InputError(f"{table.name} has duplicate {what}: {listed(repeated)}.")
    candidates = np.flatnonzero(keys.isin(wanted))
    keys = keys[candidates]
    if keys.has_duplicates:
        repeated = keys[keys.duplicated()].unique()
        raise InputError(
            f"{data.name} has duplicate {what}, so labels cannot be joined: {listed(repeated)}."
        )
    found = keys.get_indexer(wanted)
    if (found < 0).any():
        raise InputError(
            f"{table.name} has unknown {what}, not in the data: {listed(wanted[found < 0])}."
        )
    return np.asarray(candidates[found])


def _joined_rows(table: InputTable, filled: Array, data: InputTable, settings: Columns) -> Array:
    if settings.id is not None:
        ids = table.texts(settings.id)
        if (blank := filled & (ids == "").to_numpy()).any():
            raise table.fault(int(blank.argmax()), settings.id, "is blank, but the row has a label")
        keys = pd.Index(data.texts(settings.id))
        return _rows_by_key(keys, pd.Index(ids[filled]), table, data, "ids")
    shared = [name for name in settings.attributes if table.has(name)]
    if table.has(ROW_NUMBER):
        numbers = pd.Index(table.texts(ROW_NUMBER)[filled])
        keys = pd.RangeIndex(1, len(data) + 1).astype("str")
        rows = _rows_by_key(keys, numbers, table, data, "row numbers")
    elif not (table.from_file or data.from_file) and (shared or len(table.headers) == 1):
        rows = _rows_by_key(
            data.frame.index, table.frame.index[filled], table, data, "index values"
        )
    else:
        raise InputError(
            f"{table.name} is joined to the data on an id. Name that column with --id."
        )
    # Without an id, the attributes are the only proof that both tables mean the same people.
    for name in shared:
        ours, theirs = data.numbers(name), table.numbers(name)[filled]
        differs = np.abs(ours[rows] - theirs) > 0.01 * np.nanstd(ours)
        if differs.any():
            position = np.flatnonzero(filled)[differs.argmax()]
            raise table.fault(position, name, "differs from that row of the data. Join with --id")
    return rows


def _probabilities(table: InputTable, column: str, rows: Array) -> Array:
    values = table.numbers(column)[rows]
    if (wrong := ~((values > 0) & (values <= 1))).any():
        raise table.fault(rows[wrong.argmax()], column, "is not a probability above 0 and up to 1")
    return np.asarray(values)


def gather_labels(data: InputTable, tables: list[InputTable], settings: Columns) -> Gathered:
    labels = Gathered(np.full(len(data), np.nan), np.full(len(data), np.nan))
    named = settings.inclusion_probability

    def from_data(rows: Array) -> Array:
        return _probabilities(data, named, rows) if named else np.ones(len(rows))

    for table in tables:
        fair = table.numbers(fair_column(table, settings))
        filled = np.isfinite(fair)
        rows = _joined_rows(table, filled, data, settings)
        if table.has(named or PROBABILITY):
            probability = _probabilities(table, named or PROBABILITY, np.flatnonzero(filled))
        else:
            probability = from_data(rows)
        labels.add(rows, fair[filled], probability, data)
        labels.joins.append((table, filled, rows))
    if settings.fair and data.has(settings.fair):
        fair = data.numbers(settings.fair)
        rows = np.flatnonzero(np.isfinite(fair))
        if fair_in_data(tables, settings) or np.isnan(labels.fair[rows]).all():
            labels.add(rows, fair[rows], from_data(rows), data)
        else:
            message = (
                f"The column {settings.fair!r} of the data labels some of the same rows as the "
                "labels table. Only the table was used."
            )
            data.findings.append(Finding("fair-column-unused", message))
    return labels


def clusters(data: InputTable, labels: Gathered, column: str) -> Array:
    """A code per row, −1 where unlabelled. The column may be in the data or beside the labels."""
    names = data.texts(column) if data.has(column) else pd.Series("", range(len(data)), dtype="str")
    for table, filled, rows in labels.joins:
        if table.has(column):
            names.iloc[rows] = table.texts(column)[filled].to_numpy()
    rows = np.flatnonzero(np.isfinite(labels.fair))
    if (blank := (names.iloc[rows] == "").to_numpy()).any():
        where = data.row(rows[blank.argmax()])
        raise InputError(f"{data.name}, {where} has a label, but its cluster {column!r} is blank.")
    codes = np.full(len(data), -1, dtype=np.int32)
    codes[rows] = pd.factorize(names.iloc[rows], sort=True)[0]
    return codes
