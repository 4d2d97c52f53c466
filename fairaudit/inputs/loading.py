"""From the settings to the people, whether they are one table, a folder or counts."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from fairaudit.errors import InputError
from fairaudit.inputs import counts, limits, reference, roles
from fairaudit.inputs.labels import labels_by_id
from fairaudit.inputs.large import LargeTable, Run, large_people
from fairaudit.inputs.model.agreement import require_row_by_row
from fairaudit.inputs.model.binding import bound_model
from fairaudit.inputs.model.computing import with_computed_score
from fairaudit.inputs.part_reader import PartReader
from fairaudit.inputs.partitions import is_partitioned, pieces_of, read_whole
from fairaudit.inputs.people import People, people_of, with_reference
from fairaudit.inputs.questions import collecting_questions
from fairaudit.inputs.reader import read_table
from fairaudit.inputs.settings import ColumnSettings, Settings
from fairaudit.inputs.table import InputTable


def read_data(
    settings: ColumnSettings, label_tables: list[InputTable], also: Sequence[str] = ()
) -> InputTable:
    """Read the data, and require every named column. `also` are columns to keep if present."""
    names = roles.data_columns(settings, label_tables)
    hoped_for = [*names, *settings.fair_columns, *also]
    has_model = isinstance(settings, Settings) and settings.model is not None
    if is_partitioned(settings.data):  # A model may read any column.
        data = read_whole(settings.data, hoped_for, settings, every_column=has_model)
    else:
        data = read_table(settings.data, hoped_for, settings)
    # A table of counts needs its score, to tell its margins from its other rows.
    if has_model and not settings.count and not data.has(settings.score):
        names.remove(settings.score)
    data.require(names)
    # A group numbered 2.1 says nothing about the decimal mark.
    coded = (*settings.groups, settings.id, settings.cluster, settings.strata)
    data.wanted = [name for name in data.wanted if name not in coded]
    counts.check_counts(data, settings, names)
    return data


def one_row_each(data: InputTable, settings: ColumnSettings) -> InputTable:
    """Expand a table of counts to a row for each person."""
    if settings.count is None:
        return data
    people = data.numbers(settings.count).astype(int)
    limits.refuse_above(limits.ROWS, int(people.sum()), "people who each need a row")
    return data.expanded(people, np.arange(people.sum()))


def _needs_every_row(settings: Settings, label_tables: list[InputTable]) -> str | None:
    """Return what keeps a table from being read in parts, if anything does."""
    if label_tables and not settings.id:
        return "labels that are not joined by --id"
    return (
        "--model" if settings.model is not None else "--chosen-by" if settings.chosen_by else None
    )


def _part_reader(
    settings: Settings,
    label_tables: list[InputTable],
    first: InputTable,
    also: Sequence[str],
    extras: Sequence[str],
) -> PartReader:
    present = filter(first.has, [*settings.fair_columns, *also])
    names = list(dict.fromkeys([*roles.data_columns(settings, label_tables), *present]))
    without_tables = settings.model_copy(update={"data": None, "labels": None, "reference": None})
    return PartReader(
        without_tables, names, list(filter(first.has, extras)), labels_by_id(label_tables, settings)
    )


def _whole_people(
    data: InputTable,
    label_tables: list[InputTable],
    settings: Settings,
    parsed: reference.ParsedReference | None,
    extras: Sequence[str],
) -> People:
    """Hold every row of the data, with its labels, its reference and any model."""
    with collecting_questions():
        data, model = one_row_each(data, settings), None
        if not data.has(settings.score):
            data, model = with_computed_score(settings, data)
        people = people_of(data, label_tables, settings, extras=extras)
        people = with_reference(people, data, parsed, settings)
    if settings.model is None:
        return people
    findings = people.findings
    if model is None:
        model, notes = bound_model(settings, data, people.case.score)
        findings = [*findings, *notes]
    require_row_by_row(model, people.case.score)
    case = replace(people.case, design=replace(people.case.design, has_model=True))
    return replace(people, case=case, model=model, findings=findings)


def read_people(
    settings: Settings,
    label_tables: list[InputTable],
    extras: Sequence[str] = (),
    run: Run = map,
) -> People:
    """Read the people. `extras` are columns that only analyses read, and `run` maps over parts.

    Of a large table, the case holds the labelled people and a sample.
    """
    parsed = reference.read_reference(settings)
    also, whole_for = (
        [*reference.columns_needed(parsed), *extras],
        _needs_every_row(settings, label_tables),
    )
    if is_partitioned(settings.data) and not settings.count:
        parts = pieces_of(folder := Path(settings.data))
        if (sizes := np.array([part.rows for part in parts])).sum() > settings.sample_rows:
            if whole_for:
                raise InputError(
                    f"With {whole_for}, a folder must be read whole. {folder.name} has "
                    f"{sizes.sum():,} rows, so raise --sample-rows to that."
                )
            first = parts[0].read([], settings, [*settings.fair_columns, *also])
            reader = _part_reader(settings, label_tables, first, also, extras)
            table = LargeTable(folder.name, parts, sizes, reader, run)
            return large_people(table, label_tables, settings, parsed)
    data = read_data(settings, label_tables, also)
    if settings.count and not whole_for:
        counted = data.numbers(settings.count)
        if counted.sum() > max(settings.sample_rows, len(data)):
            reader = _part_reader(settings, label_tables, data, also, extras)
            table = LargeTable(data.name, [data], np.array([counted.sum()], int), reader, map)
            return large_people(table, label_tables, settings, parsed)
    elif settings.count:
        people = int(data.numbers(settings.count).sum())
        limits.refuse_above(limits.ROWS, people, f"people, who each need a row with {whole_for}")
    return _whole_people(data, label_tables, settings, parsed, extras)
