"""From the settings' tables to one validated case."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np
import pandas as pd

from fairaudit.contract import Array, Case, Categorical, Finding
from fairaudit.contract.design import Design
from fairaudit.contract.scale import SCALES, Scale
from fairaudit.errors import InputError
from fairaudit.inputs import (
    blanks,
    counts,
    features,
    labels,
    limits,
    reference,
    repeats,
    roles,
    scales,
    suspects,
)
from fairaudit.inputs.chosen_by import inclusion_chances
from fairaudit.inputs.columns import ColumnReader
from fairaudit.inputs.draw import Draw
from fairaudit.inputs.model.calling import BoundModel
from fairaudit.inputs.numbers import numeric_codes
from fairaudit.inputs.partitions import RowGroups
from fairaudit.inputs.payroll import Payroll
from fairaudit.inputs.questions import ask
from fairaudit.inputs.settings import ColumnSettings, Settings
from fairaudit.inputs.table import InputTable
from fairaudit.inputs.withheld import shared_codes


@dataclass(frozen=True)
class People:
    """Every row that is held, in input order, with what reading it found."""

    case: Case
    index: pd.Index
    ids: pd.Series | None
    coding: features.Coding
    findings: list[Finding]
    reference_description: str | None = None
    totals: dict[Literal["read", "used"], int] | None = None  # when the case holds only some rows
    model: BoundModel | None = None
    parts: Sequence[RowGroups | InputTable] = ()  # where the table's rows are, if it is not held
    shared_codes: tuple[str, ...] = ()  # the `missing` values that many rows have

    def sorted_rows(self, sign: int = 1) -> Array:
        """Return the rows with a score, ordered by content, so the file's order has no effect."""
        case = self.case
        rows = np.flatnonzero(has_score(case))
        score = sign * case.score[rows]
        order = np.argsort(score)
        if (tied := np.diff(score[order]) == 0).any():
            tied = np.append(tied, False) | np.append(False, tied)
            ties = order[tied]
            columns = [column[rows[ties]] for column in _tie_breakers(case)]
            order[tied] = ties[np.lexsort([*columns, score[ties]])]
        return np.asarray(rows[order])


def _tie_breakers(case: Case) -> list[Array]:
    """Return every column but the score, with those that weigh most in the order last."""
    main = ("row_weight", "groups", "fair", "features", "attributes")
    others = sorted(map(str, case.dataset.data_vars.keys() - {*main, "score", "representative"}))
    tables = (case.dataset[name].values for name in (*others, *main) if name in case.dataset)
    return [column for table in tables for column in np.atleast_2d(table.T)]


def has_score(case: Case) -> Array:
    """Return a mask of the rows with a score and a weight above zero."""
    return np.asarray(np.isfinite(case.score) & (case.weight > 0))


def usable(case: Case) -> Array:
    """Return a mask of the rows with a score, a weight, and every attribute and instrument."""
    present = has_score(case)
    for column in (*case.attributes.T, *case.instruments.T):
        present &= np.isfinite(column)
    return np.asarray(present)


def rows_left_out(read: int, used: int, weighted: bool) -> Finding:
    """Return the finding that some rows have no score or no weight."""
    lacking = "the score, or a weight above zero" if weighted else "the score"
    message = f"{read - used:,} of {read:,} rows lack {lacking}, and were left out."
    return Finding("rows-left-out", message)


def _case_findings(data: InputTable, case: Case, settings: ColumnSettings) -> list[Finding]:
    """Refuse a case with too few rows or a constant column, and return findings on the rest."""
    used, findings = has_score(case), []
    for name in (settings.score, *case.attribute_names):
        column = case.score if name == settings.score else case.attribute(name)
        values = column if used.all() else np.where(used, column, np.nan)
        if (known := np.isfinite(values).sum()) < limits.FEWEST_ROWS and not settings.count:
            raise InputError(
                f"{data.name} has {known} rows with a score and with {name!r}; "
                f"an audit needs at least {limits.FEWEST_ROWS}."
            )
        if not known or np.nanmin(values) == np.nanmax(values):
            raise InputError(f"Column {name!r} is constant: there is nothing to compare.")
        findings += suspects.outliers(data, name, values)
    if not used.all():
        findings.append(rows_left_out(len(used), int(used.sum()), case.weighted))
    if lost := int(case.labelled[~used].sum()):
        findings.append(
            Finding("labels-left-out", f"{lost:,} labels are on rows that were left out.")
        )
    name = ", ".join(settings.fair_columns) or labels.FAIR
    ratings = case.labels
    suspects.check_zeros(data, name, case.score[ratings.row], ratings.value, settings)
    suspects.check_unscored(data, case.score, ratings, settings)
    if settings.compares and not settings.calibrate and case.labelled.any():
        suspects.check_gaps(data, name, case.score, case.fair, SCALES.get(settings.scale, Scale)())
    return findings


def _check_divides(case: Case, settings: ColumnSettings) -> None:
    """Ask about a cut or a cut-off with everyone on one side, which may be in another unit."""
    used = has_score(case)
    divides = [
        (f"--cut {column}=", column, case.attribute(column), cut)
        for column in case.cuts
        for cut in case.cuts[column]
    ]
    if isinstance(settings, Settings) and settings.threshold is not None:
        if settings.levels:
            ask("Each step of --levels is a cut-off already. Leave --threshold out.")
            return
        divides += [
            ("--threshold ", settings.score, case.score, cut) for cut in settings.thresholds
        ]
    for flag, name, values, point in divides:
        below, above = (np.any(side & used) for side in (values < point, values >= point))
        if not (below and above):
            ask(
                f"Everyone's {name!r} is {'below' if below else 'at or above'} {point:g}, so "
                f"{flag}{point:g} divides nobody. Give it in the column's unit, or leave it out."
            )


def _with_id_clusters(data: InputTable, case: Case, settings: ColumnSettings) -> Case:
    """Make each id's rows a cluster, unless the user has said which rows err together."""
    if (
        settings.id
        and not settings.count
        and (cluster := roles.recurring_ids(data, case, settings.id)) is not None
    ):
        if not case.clustered:
            message = "Rows that share an id were taken as one person's, whose errors go together."
            data.findings.append(Finding("ids-recur", message, "note"))
        return case if case.clustered else case.with_clusters(cluster)
    return case


def _as_outcomes(case: Case, settings: ColumnSettings) -> Case:
    """Recode labels of −1 and 1 against probabilities as the outcomes 0 and 1."""
    labels = case.fair[case.labelled]
    is_probability = settings.calibrate or not ((case.score < 0) | (case.score > 1)).any()
    if not (is_probability and np.isin(labels, (-1, 0, 1)).all() and (labels == -1).any()):
        return case
    if not (labels == 0).any():
        return case.with_labels((case.fair + 1) / 2)
    if -1 not in numeric_codes(settings.real):
        ask("The outcomes are −1, 0 and 1. If −1 is no label, give --missing -1; else --real -1.")
    return case


def _with_declared_labels(
    data: InputTable, read: ColumnReader, case: Case, settings: ColumnSettings
) -> Case:
    """Apply what the user said of the labels: what they sum up, and who got one."""
    if not case.labelled.any():
        return case
    if settings.count:
        case = counts.with_outcomes(case, data, settings)
    if not settings.chosen_by:
        return case
    kept, labelling = case.labels, case.design.labelling
    if (kept.inclusion_probability is not None and not labelling.was_even) or labelling.aims:
        raise InputError("The labels have their inclusion probabilities, so leave out --chosen-by.")
    rows = np.flatnonzero(has_score(case))
    columns = [read.deciding(name, case) for name in settings.chosen_by]
    scored_columns = [
        replace(column, codes=column.codes[rows])
        if isinstance(column, Categorical)
        else column[rows]
        for column in columns
    ]
    chance = np.full(len(case), np.nan)
    chance[rows], unreached = inclusion_chances(scored_columns, case.had_label[rows])
    if kept.inclusion_probability is not None:  # which is that of a sample of too many labels
        chance[kept.row] *= kept.inclusion_probability
    labelling = replace(labelling, chosen_by=tuple(settings.chosen_by), unreached=unreached)
    case = case.with_inclusion_probability(np.where(case.labelled, chance, np.nan))
    return replace(case, design=replace(case.design, labelling=labelling))


def case_of(
    read: ColumnReader,
    extras: Sequence[str],
    coding: features.Coding | None = None,
    **others: Any,
) -> tuple[Case, features.Coding, Array]:
    """Return the case of a table's columns, the features' coding, and which rows lack a feature.

    `others` are further arguments of `Case.of`.
    """
    data, settings = read.data, read.settings
    score = data.numbers(settings.score) if settings.levels else read.amounts(settings.score)
    if payroll := Payroll.of(data, settings):
        score = payroll.basic_pay(score)
    columns = {name: read.feature(name) for name in settings.features}
    coding = coding or features.coding_of(columns)
    coded, had_gap = features.encoded(columns, coding)
    case = Case.of(
        {name: read.attribute(name) for name in settings.attributes},
        score,
        groups={name: read.group(name) for name in sorted(settings.groups)},
        features=coded,
        controls={name: read.control(name, score) for name in settings.controls},
        instruments={name: read.instrument(name) for name in settings.instruments},
        weight=read.weight(settings.weight) if settings.weight else None,
        challenger=read.amounts(settings.challenger) if settings.challenger else None,
        strata=read.categories(settings.strata, with_blanks=True) if settings.strata else None,
        chances={
            group: read.chances(names) for group, names in settings.group_probabilities.items()
        },
        extras={name: read.extra(name) for name in extras if data.has(name)},
        **others,
    )
    return case, coding, had_gap


def people_of(
    data: InputTable,
    label_tables: list[InputTable],
    settings: ColumnSettings,
    draw: Draw | None = None,
    extras: Sequence[str] = (),
) -> People:
    """Read each column by its role, and check the case. `extras` are for analyses alone.

    With a `draw`, the data has only the people who were taken from a larger table.
    """
    roles.require_one_role_each(data, label_tables, settings)
    read = ColumnReader(data, settings, drawn=draw.drawn if draw else slice(None))
    ratings, labelling, steps = labels.gather_labels(data, label_tables, settings, draw)
    case, coding, had_gap = case_of(
        read,
        extras,
        labels=ratings,
        cluster=read.clusters(settings.cluster, label_tables),
        representative=draw and draw.drawn,
        design=Design(
            weight=settings.weight,
            count=settings.count,
            cluster=settings.cluster,
            strata=settings.strata,
            cuts={name: tuple(points) for name, points in settings.cuts.items()},
            labelling=replace(
                labelling, kind=settings.label_kind, independent=settings.independent_labels
            ),
            smallest_share=settings.smallest_share,
        ),
    )
    case = case if steps is None else case.with_label_steps(steps)
    case = _with_declared_labels(data, read, _as_outcomes(case, settings), settings)
    case = replace(case, design=replace(case.design, comparators=read.comparators(case)))
    case = _with_id_clusters(data, case, settings)
    if draw is None and repeats.could_repeat(settings):
        repeats.check_repeats(data.called, case)
    findings = _case_findings(data, case, settings)
    _check_divides(case, settings)
    if payroll := Payroll.of(data, settings):
        case = payroll.checked(case, has_score(case))
    case = replace(case, scale=scales.scale_of(case, settings, settings.score in data.in_percent))
    findings += [] if draw else blanks.findings(blanks.counted_in(case, has_score(case), had_gap))
    findings += [finding for table in (data, *label_tables) for finding in table.findings]
    return People(
        case=case,
        index=pd.RangeIndex(len(data)) if data.from_file else data.frame.index,
        ids=data.texts(settings.id) if settings.id else None,
        coding=coding,
        findings=sorted(set(findings), key=lambda finding: (finding.code, finding.message)),
        shared_codes=shared_codes(data),
    )


def with_reference(
    people: People,
    data: InputTable,
    parsed: reference.ParsedReference | None,
    settings: Settings,
    everyone: Case | None = None,
) -> People:
    """Add any reference to the case, and check that all is in one unit.

    `everyone` is the case of a large table, of which the data has only some rows.
    """
    case, description, findings = people.case, None, people.findings
    if parsed is not None:
        if everyone is None:
            everyone = case if (used := has_score(case)).all() else case.take(used)
        case, description = reference.resolve(parsed.reference, data, case, everyone)
        in_percent = settings.score in data.in_percent
        case = replace(case, scale=scales.scale_of(case, settings, in_percent))  # 0 and 1 tell too
        findings = list(dict.fromkeys(findings + parsed.findings))
    scales.check_units(case, settings)
    return replace(people, case=case, reference_description=description, findings=findings)
