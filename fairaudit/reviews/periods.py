"""One period's people: cut from a dated table or read whole, with the labels that have come."""

import glob
import hashlib
import re
from dataclasses import dataclass, fields, replace
from functools import cached_property
from pathlib import Path

import numpy as np
import pandas as pd

from fairaudit.contract import Array, Finding
from fairaudit.contract.wording import counted
from fairaudit.errors import InputError, listed
from fairaudit.inputs import labels, reference, roles
from fairaudit.inputs.files import input_files
from fairaudit.inputs.partitions import is_partitioned, read_whole
from fairaudit.inputs.people import People
from fairaudit.inputs.reader import EmptyError, is_path, read_table
from fairaudit.inputs.table import InputTable
from fairaudit.results.store import is_forgotten
from fairaudit.reviews.cache import digest
from fairaudit.reviews.calendar import in_order, periods_of
from fairaudit.reviews.config import FOLDER_NAME, ModelReview, ModelSettings
from fairaudit.reviews.history import History
from fairaudit.workflows.audit import people_for
from fairaudit.workflows.job import Job

# If a larger share of the labels has unknown ids, their rows are taken to have left the data.
MOST_UNKNOWN_IDS = 0.05


@dataclass(frozen=True)
class ReviewPeriod:
    """The people of one review period, with the job that audits them.

    If labels have not come yet, `awaiting` says which.
    """

    name: str
    job: Job[ModelSettings]
    people: People
    awaiting: str | None


def _part(table: InputTable, rows: Array) -> InputTable:
    return replace(table, frame=table.frame.iloc[rows], findings=list(table.findings))


def _table_digest(table: InputTable) -> str:
    """Return a hash of a table's cells and of how they are read. Row numbers do not count."""
    cells = pd.util.hash_pandas_object(table.frame, index=False, categorize=False).to_numpy()
    types = [(str(kind), list(getattr(kind, "categories", ()))) for kind in table.frame.dtypes]
    skipped = ("frame", "reading", "findings", "_numbers")  # the reading comes from the settings
    facts = {f.name: getattr(table, f.name) for f in fields(table) if f.name not in skipped}
    facts["in_percent"] = sorted(table.in_percent)
    return digest(hashlib.sha256(cells.tobytes()).hexdigest(), types, facts)


@dataclass(frozen=True)
class PeriodTables:
    """One period's rows and labels, as they were read. A folder read in pieces has no `data`."""

    data: InputTable | None
    labels: list[InputTable]


class PeriodSource:
    """A model's inputs, read once however many periods they serve.

    `late` names the label files that are missing or empty. The labels are `cumulative` if one
    growing table serves all periods.
    """

    def __init__(self, review: ModelReview, history: History) -> None:
        self.review, self.history, self.late = review, history, []
        settings, present = review.settings, []
        dated = (settings.date,) if settings.date else ()
        self.tables: list[InputTable] = []
        for source in labels.sources(settings):
            try:
                if is_path(source) and not Path(str(source)).exists():
                    raise EmptyError
                self.tables.append(labels.read_label_table(source, settings, dated))
                present.append(source)
            except EmptyError:
                self.late.append(Path(str(source)).name)
        self.settings = (
            settings.model_copy(update={"labels": present or None}) if self.late else settings
        )
        self.cumulative = bool(self.tables and settings.id) and "labels" not in review.by_period

    @cached_property
    def data(self) -> InputTable:
        """The columns of the data that the audit needs, for all periods."""
        settings = self.settings
        also = [*reference.columns_needed(reference.read_reference(settings)), settings.date or ""]
        names = [
            *roles.data_columns(settings, self.tables),
            *settings.fair_columns,
            *also,
            *self.review.audit.extras,
        ]
        wanted = list(dict.fromkeys(filter(None, names)))
        if is_partitioned(settings.data):  # A model may read any column.
            return read_whole(settings.data, wanted, settings, settings.model is not None)
        return read_table(settings.data, wanted, settings)

    @cached_property
    def dates(self) -> Array | None:
        """The period of each row, or None if the table is not dated."""
        date, every = self.settings.date, self.settings.every
        return periods_of(self.data, date, every) if date and every else None

    @cached_property
    def _positions(self) -> dict[str, Array]:
        """The rows of each period of a dated table."""
        return {} if self.dates is None else dict(pd.Series(self.dates).groupby(self.dates).indices)

    def periods(self) -> list[str]:
        """Return the periods of a dated table, in order."""
        return in_order(self._positions.keys() - {""})

    def rows_of(self, period: str) -> int | None:
        """Return how many rows a dated table has of the period, or None if that is not known."""
        if self.dates is None or self.settings.count:
            return None
        return len(self._positions.get(period, ()))

    @cached_property
    def _has_rolled(self) -> bool:
        """Whether rows that were reviewed have since left the table."""
        current = self.history.current().items()
        return any(
            (self.rows_of(name) or 0) < entry.summary.rows["read"] for name, entry in current
        )

    def reread_history(self) -> None:
        """Drop what was concluded from the history, which has changed since."""
        vars(self).pop("_has_rolled", None)

    def _refuse_reused_labels(self, table: InputTable, in_period: Array, period: str) -> None:
        """Refuse an undated label of someone who is in another period too, as it may be from it."""
        assert self.settings.id is not None
        ids, used = table.texts(self.settings.id), 0
        files = {
            f.sha256
            for f in input_files(self.settings.model_copy(update={"data": None}))
            if f.role == "labels"
        }
        for entry in (entry for name, entry in self.history.current().items() if name != period):
            if is_forgotten(entry.folder):  # of which only the count of its labels is left
                label_files = {f.sha256 for f in entry.manifest.inputs if f.role == "labels"}
                if files and files == label_files:
                    used += entry.summary.rows["labelled"]
                ambiguous = in_period & (
                    len(self.tables) == 1 and used + ids[in_period].nunique() > ids.nunique()
                )
            else:
                ambiguous = in_period & ids.isin([] if entry.ids is None else entry.ids).to_numpy()
            if ambiguous.any():
                remedy = (
                    f"Give the labels the column {self.settings.date!r} too"
                    if self.settings.date
                    else "Put {period} in the labels' path"
                )
                raise table.fault(
                    int(ambiguous.argmax()),
                    self.settings.id,
                    f"may be a label of {entry.period}. {remedy}",
                )

    def _labels_of_period(self, table: InputTable, period: str, data: InputTable) -> InputTable:
        """Cut a period's labels from a table that serves all periods.

        A few unknown ids stay in, so that the audit refuses them.
        """
        date, every, id = self.settings.date, self.settings.every, self.settings.id
        if date and every and table.has(date):
            return _part(table, periods_of(table, date, every) == period)
        if id is None or "labels" in self.review.by_period:
            if self.dates is not None and id is None:
                raise InputError(f"{table.name} is joined to a dated table on an id. Set `id`.")
            return _part(table, np.ones(len(table), dtype=bool))
        ids = table.keys(id)
        in_period = ids.isin(data.keys(id)).to_numpy()
        unknown = np.zeros(len(table), dtype=bool)
        if self.dates is not None:
            elsewhere = ids.isin(self.data.keys(id)[self.dates != period]).to_numpy()
            if (in_period & elsewhere).any():
                reason = f"is in several periods. Give the labels the column {date!r} too"
                raise table.fault(int((in_period & elsewhere).argmax()), id, reason)
            unknown = ~(in_period | elsewhere)
            if unknown.any() and not (self._has_rolled or MOST_UNKNOWN_IDS < unknown.mean() < 1):
                return _part(table, ~elsewhere)
        if self.dates is None or self._has_rolled:
            self._refuse_reused_labels(table, in_period, period)
        if others := int((~in_period if self.dates is None else unknown).sum()):
            message = (
                f"{table.name} has {counted(others, 'row')} about people who are not in this data."
            )
            data.findings.append(Finding("labels-other-periods", message, "note"))
        return _part(table, in_period)

    def _without_labels(self, data: InputTable | None) -> ModelSettings:
        """Return the settings without those that name columns of the labels alone."""
        settings = self.settings

        def in_data(name: str | None) -> str | None:
            return name if name and data is not None and data.has(name) else None

        return settings.model_copy(
            update={
                "labels": None,
                "rater": None,
                "fair": list(filter(in_data, settings.fair_columns)) or None,
                "cluster": in_data(settings.cluster),
                "inclusion_probability": in_data(settings.inclusion_probability),
            }
        )

    def tables_of(self, name: str) -> PeriodTables:
        """Cut one period's rows and labels from the model's tables."""
        if not self.settings.date and is_partitioned(self.settings.data):
            return PeriodTables(None, self.tables)
        rows = np.arange(len(self.data)) if self.dates is None else self._positions.get(name)
        if rows is None:
            known = listed(self.periods()[::-1])
            raise InputError(f"{self.data.name} has no rows of {name}. It has {known}.")
        data = replace(_part(self.data, rows), dated=self.dates is not None)
        parts = [self._labels_of_period(table, name, data) for table in self.tables]
        return PeriodTables(data, [part for part in parts if len(part)])

    @cached_property
    def _settings_digest(self) -> str:
        settings = self.settings
        others = input_files(settings.model_copy(update={"data": None, "labels": None}))
        values = settings.model_dump(exclude={"data", "labels", *(file.role for file in others)})
        return digest(values, others, self.late, len(self.tables), self.review.audit.extras)

    def digest_of(self, tables: PeriodTables) -> str | None:
        """Return a hash of all that `period` makes its people from, if the tables are at hand."""
        if tables.data is None:
            return None
        return digest(self._settings_digest, [*map(_table_digest, [tables.data, *tables.labels])])

    def period(self, name: str, cut: PeriodTables) -> ReviewPeriod:
        """Return the people of one period, joined to the labels that have come."""
        settings, data, tables = self.settings, cut.data, cut.labels
        if (self.late or self.tables) and not tables:
            settings = self._without_labels(data)
        people = people_for(
            settings.model_copy(update={"data": data or settings.data}),
            tables,
            self.review.audit.extras,
        )
        job, awaiting = replace(self.review.audit, settings=settings), None
        if self.late:
            awaiting = f"{listed(self.late)} is missing or empty"
        elif not people.case.labelled.any() and (self.tables or settings.fair):
            awaiting = "no row of this period has one yet"
        if awaiting and not people.case.labelled.any():  # what needs labels has to wait too
            cut_off = max(settings.thresholds, default=None)
            analyses = [
                replace(
                    analysis,
                    named=analysis.named and not analysis.component.lacks(people.case, cut_off),
                )
                for analysis in job.analyses
            ]
            named = [analysis.name for analysis in analyses if analysis.named]
            job = Job(settings.model_copy(update={"analyses": named}), job.recipe, analyses)
        return ReviewPeriod(
            name, job, replace(people, index=pd.RangeIndex(len(people.case))), awaiting
        )


def periods_with_files(pattern: Path) -> list[str]:
    """Return the periods for which a path that holds {period} exists."""
    parts = str(pattern).split("{period}")
    wanted = re.escape(parts[0]) + f"({FOLDER_NAME})" + r"(?:\1)".join(map(re.escape, parts[1:]))
    paths = glob.glob("*".join(map(glob.escape, parts)))  # noqa: PTH207
    return in_order(sorted(match[1] for path in paths if (match := re.fullmatch(wanted, path))))
