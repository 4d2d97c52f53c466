"""From the settings' tables to one validated case."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Literal

import numpy as np
import pandas as pd

from fairaudit.contract import Array, Case, Categorical, Finding
from fairaudit.contract.wording import counted
from fairaudit.errors import InputError, listed
from fairaudit.inputs import features, labels, limits, reference, roles, scales, suspects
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
    codes: dict[str, list[float]] = field(default_factory=dict)  # read as missing, by column

    places: Array | None = None  # each row's position in the whole table, when the case is a sample

    def sorted_rows(self, sign: int = 1) -> Array:
        """The rows with a score, ordered by content, so no result depends on the file's order."""
        case = self.case
        rows = np.flatnonzero(np.isfinite(case.score) & (case.weight > 0))
        score = sign * case.score[rows]
        order = np.argsort(score)
        if (tied := np.diff(score[order]) == 0).any():
            tied = np.append(tied, False) | np.append(False, tied)
            columns = [case.weight, *(group.codes for group in case.groups.values()), case.fair]
            columns += [*case.features.T, *case.attributes.T]
            ties = order[tied]
            order[tied] = ties[np.lexsort([*(c[rows[ties]] for c in columns), score[ties]])]
        return np.asarray(rows[order])


def usable(case: Case) -> Array:
    """True for rows with a score, a weight above zero, and every attribute and instrument."""
    present = np.isfinite(case.score) & (case.weight > 0)
    for column in (*case.attributes.T, *case.instruments.T):
        present &= np.isfinite(column)
    return np.asarray(present)


def rows_left_out(read: int, used: int, weighted: bool) -> Finding:
    lacking = (
        "the score, an attribute or a weight above zero"
        if weighted
        else "the score or an attribute"
    )
    return Finding(
        "rows-left-out", f"{read - used:,} of {read:,} rows lack {lacking}, and were left out."
    )


@dataclass
class ColumnReader:
    """Reads the data's columns by role, and notes what it meets."""

    data: InputTable
    codes: dict[str, list[float]] = field(default_factory=dict)

    def numbers(self, name: str) -> Array:
        values, codes = suspects.measurements(self.data, name)
        self.codes |= {name: codes} if codes else {}
        return values

    def either(self, name: str) -> Array | Categorical:
        return self.numbers(name) if self.data.is_numeric(name) else self.data.categories(name)[0]

    def weight(self, name: str) -> Array:
        values = self.numbers(name)
        if (values < 0).any():
            raise self.data.fault(int((values < 0).argmax()), name, "is a negative weight")
        return values

    def clusters(self, name: str | None, label_tables: list[InputTable]) -> Array | None:
        """Every row's, unless the labels bring their own."""
        if (
            name is None
            or not self.data.has(name)
            or any(table.has(name) for table in label_tables)
        ):
            return None
        keys = self.data.keys(name)
        return np.asarray(pd.factorize(keys.mask(keys == ""), sort=True)[0])

    def group(self, name: str) -> Categorical:
        group, unknown = self.data.categories(name)
        advice = "A column of numbers belongs among the attributes."
        limits.refuse_above(
            limits.GROUP_CATEGORIES, len(group.names), f"categories of {name!r}", advice
        )
        if unknown:
            message = (
                f"In {name!r}, {counted(int(np.sum(group.codes < 0)), 'row')} with "
                f"{listed(spelling or '(blank)' for spelling in unknown)} were taken as of unknown "
                "category. They are judged together, as a window of their own."
            )
            self.data.findings.append(
                Finding("categories-unknown", message, "warning" if any(unknown) else "note")
            )
        folded = pd.Series(
            group.names, index=[normalised(category).strip(".,; ") for category in group.names]
        )
        if len(alike := folded[folded.index.duplicated(keep=False)]):
            message = f"In {name!r}, {listed(alike)} differ only in case or marks, and count apart."
            self.data.findings.append(Finding("categories-alike", message))
        self.data.findings += suspects.coded_categories(name, group.names)
        return group


def _checked(data: InputTable, case: Case, settings: Columns) -> list[Finding]:
    used, findings = usable(case), []
    if used.sum() < limits.FEWEST_ROWS:
        raise InputError(
            f"{data.name} has {used.sum()} rows with a score and every attribute; "
            f"an audit needs at least {limits.FEWEST_ROWS}."
        )
    columns = zip(
        [settings.score, *case.attribute_names], [case.score, *case.attributes.T], strict=True
    )
    for name, column in columns:
        values = column if used.all() else np.where(used, column, np.nan)
        if np.nanmin(values) == np.nanmax(values):
            raise InputError(
                f"Column {name!r} is constant ({np.nanmin(values):g}): there is nothing to compare."
            )
        findings += suspects.outliers(data, name, values) + suspects.heaped(name, values)
    if not used.all():
        findings.append(rows_left_out(len(used), int(used.sum()), case.weighted))
    if lost := int(case.labelled[~used].sum()):
        findings.append(
            Finding("labels-left-out", f"{lost:,} labels are on rows that were left out.")
        )
    if case.labelled.any() and settings.scale != "ratio" and np.ptp(case.fair[case.labelled]) != 1:
        name = ", ".join(settings.fair_columns) or labels.FAIR
        wild = suspects.outliers(data, name, case.fair, among=case.score[used & case.labelled])
        findings += (wild + suspects.heaped(name, case.fair)) or suspects.stray_labels(
            data, case.score, case.fair
        )
    return findings + roles.repeated_people(data, case, settings.id)


def people_of(
    data: InputTable,
    label_tables: list[InputTable],
    settings: Columns,
    representative: Array | None = None,
) -> People:
    roles.require_one_role_each(data, label_tables, settings)
    read = ColumnReader(data)
    coding, coded, had_gap = features.encoded(
        {name: read.either(name) for name in settings.features}
    )
    case = Case.of(
        {name: read.numbers(name) for name in settings.attributes},
        read.numbers(settings.score),
        labels=labels.gather_labels(data, label_tables, settings),
        groups={name: read.group(name) for name in sorted(settings.groups)},
        features=coded,
        controls={name: read.either(name) for name in settings.controls},
        instruments={name: read.numbers(name) for name in settings.instruments},
        weight=read.weight(settings.weight) if settings.weight else None,
        cluster=read.clusters(settings.cluster, label_tables),
        challenger=read.numbers(settings.challenger) if settings.challenger else None,
        representative=representative,
    )
    findings = _checked(data, case, settings)
    case = replace(case, scale=scales.scale_of(case, settings))
    if gaps := int(np.sum(had_gap & usable(case))):
        message = f"{gaps:,} rows lack a feature, and take its median or no category."
        findings.append(Finding("features-filled", message, "note"))
    findings += [finding for table in (data, *label_tables) for finding in table.findings]
    return People(
        case=case,
        index=pd.RangeIndex(len(data)) if data.from_file else data.frame.index,
        ids=data.texts(settings.id) if settings.id else None,
        coding=coding,
        findings=sorted(set(findings), key=lambda finding: (finding.code, finding.message)),
        codes=read.codes,
    )


def read_data(
    settings: Columns, label_tables: list[InputTable], also: Sequence[str] = ()
) -> InputTable:
    """The data, with every named column present. `also` are columns to keep if it has them."""
    names = roles.data_columns(settings, label_tables)
    data = read_table(settings.data, [*names, *settings.fair_columns, *also], settings)
    data.require(names)
    # A group numbered 2.1 says nothing about the decimal mark.
    data.wanted = [
        n for n in data.wanted if n not in (*settings.groups, settings.id, settings.cluster)
    ]
    return data


def with_reference(
    people: People, data: InputTable, given: reference.Given | None, settings: Settings
) -> People:
    if given is None:
        return people
    case, description = reference.resolve(given.reference, data, people.case, usable(people.case))
    case = replace(case, scale=scales.scale_of(case, settings))  # a reference of 0 and 1 tells too
    findings = list(dict.fromkeys(people.findings + given.findings))
    return replace(people, case=case, reference_description=description, findings=findings)


def read_people(settings: Settings, label_tables: list[InputTable]) -> People:
    given = reference.read_reference(settings)
    data = read_data(settings, label_tables, reference.columns_needed(given))
    return with_reference(people_of(data, label_tables, settings), data, given, settings)
