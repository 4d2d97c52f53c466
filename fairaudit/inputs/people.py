"""From the settings' tables to one validated case."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np
import pandas as pd

from fairaudit.contract import Array, Case, Categorical, Finding, Labels
from fairaudit.contract.robust import is_wild
from fairaudit.errors import InputError, counted, listed, raise_all
from fairaudit.inputs import features, labels, limits, reference
from fairaudit.inputs.reader import read_table
from fairaudit.inputs.settings import Columns, Settings
from fairaudit.inputs.table import InputTable, normalised


@dataclass(frozen=True)
class People:
    """Every row that was read, in input order."""

    case: Case
    index: pd.Index
    ids: pd.Series | None
    coding: features.Coding
    findings: list[Finding]
    reference_description: str | None = None
    totals: dict[Literal["read", "used"], int] | None = None  # when the case is only a sample

    def sorted_rows(self) -> Array:
        """The rows with a score, ordered by content, so no result depends on the file's order."""
        rows = np.flatnonzero(np.isfinite(self.case.score))
        score = self.case.score[rows]
        order = np.argsort(score)
        if (np.diff(score[order]) == 0).any():
            columns = [self.case.fair, *self.case.features.T, *self.case.attributes.T]
            order = np.lexsort([*(column[rows] for column in columns), score])
        return np.asarray(rows[order])


def usable(case: Case) -> Array:
    """True for rows with a score, and with every attribute and instrument."""
    present = np.isfinite(case.score)
    for column in (*case.attributes.T, *case.instruments.T):
        present &= np.isfinite(column)
    return np.asarray(present)


def data_columns(settings: Columns, label_tables: list[InputTable]) -> list[str]:
    """The columns that the data itself must have."""
    roles = {
        "the score": [settings.score],
        "the fair score": [*filter(None, [labels.fair_in_data(label_tables, settings)])],
        "an attribute": settings.attributes,
        "a feature": settings.features,
        "an instrument": settings.instruments,
    }
    seen: dict[str, str] = {}
    problems = []
    for role, names in roles.items():
        for name in names:
            if name in seen:
                problems.append(f"The column {name!r} cannot be both {seen[name]} and {role}.")
            seen[name] = role
    problems += [
        f"The column {name!r} cannot be both an attribute and a group."
        for name in settings.groups
        if normalised(name) in map(normalised, settings.attributes)
    ]
    raise_all(problems)
    beside_labels = [
        name
        for name in (settings.cluster, settings.inclusion_probability)
        if name and not (label_tables and all(table.has(name) for table in label_tables))
    ]
    return [*seen, *settings.groups, *filter(None, [settings.id]), *beside_labels]


def _check_columns(data: InputTable, columns: dict[str, Array], used: Array) -> list[Finding]:
    if used.sum() < limits.FEWEST_ROWS:
        raise InputError(
            f"{data.name} has {used.sum()} rows with a score and every attribute; "
            f"an audit needs at least {limits.FEWEST_ROWS}."
        )
    findings, rows = [], np.flatnonzero(used)
    for name, column in columns.items():
        values = column[rows]
        if np.ptp(values) == 0:
            raise InputError(
                f"Column {name!r} is constant ({values[0]:g}): there is nothing to compare."
            )
        findings += _outliers(data, name, rows, values)
    if len(rows) < len(used):
        findings.append(rows_left_out(len(used), len(rows)))
    return findings


def rows_left_out(read: int, used: int) -> Finding:
    message = f"{read - used:,} of {read:,} rows lack the score or an attribute, and were left out."
    return Finding("rows-left-out", message)


def _outliers(data: InputTable, name: str, rows: Array, values: Array) -> list[Finding]:
    wild = np.flatnonzero(is_wild(values) if len(values) else values)
    if not len(wild):
        return []
    examples = ", ".join(f"{values[i]:g} in {data.row(rows[i])}" for i in wild[:3])
    message = (
        f"Column {name!r} has {counted(len(wild), 'outlier')}, far from all other values: "
        f"{examples}. Check the source. Outliers count in the gaps, but do not set any scale."
    )
    return [Finding("outlier", message)]


def _groups(data: InputTable, names: list[str]) -> dict[str, Categorical]:
    groups = {}
    for name in sorted(names):
        codes, categories = data.categories(name)
        advice = "A column of numbers belongs among the attributes."
        limits.refuse_above(
            limits.GROUP_CATEGORIES, len(categories), f"categories of {name!r}", advice
        )
        groups[name] = Categorical(codes, tuple(categories))
    return groups


def _lookalikes(groups: dict[str, Categorical]) -> list[Finding]:
    findings = []
    for group, known in groups.items():
        names = known.names
        folded = pd.Series(names, index=[name.casefold() for name in names])
        if len(alike := folded[folded.index.duplicated(keep=False)]):
            message = f"In {group!r}, {listed(alike)} differ only in letter case and count apart."
            findings.append(Finding("categories-alike", message))
    return findings


def people_of(
    data: InputTable,
    label_tables: list[InputTable],
    settings: Columns,
    representative: Array | None = None,
) -> People:
    score = data.numbers(settings.score)
    attributes = {name: data.numbers(name) for name in settings.attributes}
    coding = features.coding_of(data, settings.features)
    feature_columns, had_gap = features.encoded(data, coding)
    found = labels.gather_labels(data, label_tables, settings)
    instruments = {name: data.numbers(name) for name in settings.instruments}
    rows, groups = np.flatnonzero(np.isfinite(found.fair)), _groups(data, settings.groups)
    uneven = len(rows) and np.ptp(found.weight[rows]) > 1e-9
    cluster = labels.clusters(data, found, settings.cluster)[rows] if settings.cluster else None
    case = Case.of(
        attributes,
        score,
        labels=Labels(
            rows, found.fair[rows], None, 1 / found.weight[rows] if uneven else None, cluster
        ),
        groups=groups,
        features=feature_columns,
        instruments=instruments,
        representative=representative,
    )
    used = usable(case)
    findings = _check_columns(data, {settings.score: score, **attributes}, used)
    if lost := int(np.isfinite(found.fair[~used]).sum()):
        findings.append(
            Finding("labels-left-out", f"{lost:,} labels are on rows that were left out.")
        )
    limits.refuse_above(limits.LABELS, len(rows), "labels", "Keep a random sample of them.")
    findings += _outliers(data, settings.fair or labels.FAIR, rows, case.fair[rows])
    if gaps := int(had_gap[used].sum()):
        message = f"{gaps:,} rows lack a feature, and take its median or no category."
        findings.append(Finding("features-filled", message, "note"))
    findings += _lookalikes(groups)
    if found.sources > 1:
        message = (
            "The labels come from several sources. If more were added because an earlier audit "
            "was inconclusive, a wrong verdict is likelier than stated: up to 5% per round."
        )
        findings.append(Finding("labels-in-rounds", message, "note"))
    findings += [finding for table in (data, *label_tables) for finding in table.findings]
    return People(
        case=case,
        index=pd.RangeIndex(len(data)) if data.from_file else data.frame.index,
        ids=data.texts(settings.id) if settings.id else None,
        coding=coding,
        findings=list(dict.fromkeys(findings)),
    )


def read_data(settings: Columns, also: Sequence[str] = ()) -> tuple[InputTable, list[InputTable]]:
    """The data and the label tables, with every named column present."""
    label_tables = labels.read_label_tables(settings)
    names = [*data_columns(settings, label_tables), *also]
    hoped_for = [*names, *filter(None, [settings.fair])]
    data = read_table(settings.data, hoped_for, settings, "data", settings.sheet)
    data.require(names)
    return data, label_tables


def with_reference(
    people: People, data: InputTable, given: reference.Reference | None, findings: list[Finding]
) -> People:
    if given is None:
        return people
    counted = usable(people.case) & people.case.representative
    sample, description = reference.resolve(
        given, data, np.where(counted, people.case.score, np.nan)
    )
    return replace(
        people,
        case=replace(people.case, reference=sample),
        reference_description=description,
        findings=list(dict.fromkeys(people.findings + findings)),
    )


def read_people(settings: Settings) -> People:
    given, findings = reference.read_reference(settings)
    data, label_tables = read_data(settings, reference.columns_needed(given))
    return with_reference(people_of(data, label_tables, settings), data, given, findings)
