"""One period's people: cut from a dated table or read whole, with the labels that have come."""

import glob
import re
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

import numpy as np
import pandas as pd

from fairaudit.contract import Array, Finding
from fairaudit.contract.wording import counted
from fairaudit.errors import InputError, listed
from fairaudit.inputs import reference, roles
from fairaudit.inputs.files import input_files
from fairaudit.inputs.partitions import is_partitioned, read_whole
from fairaudit.inputs.people import People
from fairaudit.inputs.reader import existing, is_path, read_table
from fairaudit.inputs.table import InputTable
from fairaudit.results.store import is_forgotten
from fairaudit.reviews.cache import digest, path_digest
from fairaudit.reviews.calendar import in_order
from fairaudit.reviews.config import FOLDER_NAME, ModelReview, ModelSettings
from fairaudit.reviews.cutting import Cut, LabelTables, WholeTable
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


class PeriodSource:
    """A model's inputs, read once however many periods they serve.

    The labels are `cumulative` if one growing table serves all periods. `known_data` is shared by
    sources whose data is the same. It has the table for each choice of columns.
    """

    def __init__(
        self,
        review: ModelReview,
        history: History,
        labels: LabelTables,
        known_data: dict[tuple[str, ...], WholeTable],
    ) -> None:
        self.review, self.history, self.labels = review, history, labels
        self._known_data = known_data
        self.settings = review.settings
        if labels.late:
            self.settings = self.settings.model_copy(update={"labels": labels.present or None})
        self.cumulative = (
            bool(labels.tables and self.settings.id) and "labels" not in review.by_period
        )
        self._id_codes: dict[WholeTable, Array] = {}  # of the data's ids, in each label table

    @cached_property
    def data(self) -> WholeTable:
        """The columns of the data that the audit needs, for all periods."""
        settings = self.settings
        also = [*reference.columns_needed(reference.read_reference(settings)), settings.date or ""]
        names = [
            *roles.data_columns(settings, [whole.table for whole in self.labels.tables]),
            *settings.fair_columns,
            *also,
            *self.review.audit.extras,
        ]
        wanted = list(dict.fromkeys(filter(None, names)))
        if known := self._known_data.get(tuple(wanted)):
            return known
        if is_partitioned(settings.data):  # A model may read any column.
            table = read_whole(settings.data, wanted, settings, settings.model is not None)
        else:
            table = read_table(settings.data, wanted, settings)
        return self._known_data.setdefault(tuple(wanted), WholeTable(table, settings))

    @cached_property
    def _in_pieces(self) -> bool:
        """Whether the data is a folder that the audit reads by itself, piece by piece."""
        return not self.settings.date and is_partitioned(self.settings.data)

    @cached_property
    def file_digest(self) -> str | None:
        """A hash of the settings and the data, if that is a file that holds a single period."""
        settings = self.settings
        if settings.date or self._in_pieces or not is_path(settings.data):
            return None
        path = existing(settings.data)
        return digest(self._settings_digest, path.name, path_digest(path))

    def periods(self) -> list[str]:
        """Return the periods of a dated table, in order."""
        return in_order(self.data.positions.keys() - {""}) if self.settings.date else []

    def rows_of(self, period: str) -> int | None:
        """Return how many rows a dated table has of the period, or None if that is not known."""
        if not self.settings.date or self.settings.count:
            return None
        return len(self.data.positions.get(period, ()))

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

    def _refuse_reused_labels(self, labels: WholeTable, in_period: Array, period: str) -> None:
        """Refuse an undated label of someone who is in another period too, as it may be from it."""
        assert self.settings.id is not None
        ids, used = labels.written_ids, 0
        for entry in (entry for name, entry in self.history.current().items() if name != period):
            if is_forgotten(entry.folder):  # of which only the count of its labels is left
                label_files = {f.sha256 for f in entry.manifest.inputs if f.role == "labels"}
                if label_files and label_files == self.labels.file_hashes:
                    used += entry.summary.rows["labelled"]
                ambiguous = in_period & bool(
                    used
                    and len(self.labels.tables) == 1
                    and used + ids[in_period].nunique() > ids.nunique()
                )
            else:
                ambiguous = in_period & labels.recorded_in(entry)
            if ambiguous.any():
                remedy = (
                    f"Give the labels the column {self.settings.date!r} too"
                    if self.settings.date
                    else "Put {period} in the labels' path"
                )
                raise labels.table.fault(
                    int(ambiguous.argmax()),
                    self.settings.id,
                    f"may be a label of {entry.period}. {remedy}",
                )

    def _labels_of_period(
        self, labels: WholeTable, period: str, cut: Cut, ids: pd.Series | None
    ) -> Array:
        """Return the rows of a period's labels in a table that may serve all periods.

        A few unknown ids stay in, so that the audit refuses them.
        """
        table, date, id = labels.table, self.settings.date, self.settings.id
        if date and table.has(date):
            return labels.positions.get(period, np.arange(0))
        if not self.cumulative or self._in_pieces:
            if date and id is None:
                raise InputError(f"{table.name} is joined to a dated table on an id. Set `id`.")
            return np.arange(len(table))
        assert id is not None
        if labels not in self._id_codes:
            self._id_codes[labels] = labels.id_codes(self.data.ids if ids is None else ids)
        codes = self._id_codes[labels]
        anywhere = labels.occurrences(codes)
        here = anywhere if cut.data is None else labels.occurrences(codes[cut.data])
        in_period, elsewhere, unknown = here > 0, anywhere > here, anywhere == 0
        if (in_period & elsewhere).any():
            reason = f"is in several periods. Give the labels the column {date!r} too"
            raise table.fault(int((in_period & elsewhere).argmax()), id, reason)
        if (
            date
            and unknown.any()
            and not (self._has_rolled or MOST_UNKNOWN_IDS < unknown.mean() < 1)
        ):
            return np.flatnonzero(~elsewhere)
        if not date or self._has_rolled:
            self._refuse_reused_labels(labels, in_period, period)
        if others := int(unknown.sum()):
            message = (
                f"{table.name} has {counted(others, 'row')} about people who are not in this data."
            )
            cut.findings.append(Finding("labels-other-periods", message, "note"))
        return np.flatnonzero(in_period)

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

    def cut(self, name: str, ids: pd.Series | None = None) -> Cut:
        """Find one period's rows and labels. With its `ids`, a period's own file is not read."""
        cut = Cut(self.data.positions.get(name) if self.settings.date else None)
        if self.settings.date and cut.data is None:
            known = listed(self.periods()[::-1])
            raise InputError(f"{self.data.table.name} has no rows of {name}. It has {known}.")
        cut.labels.extend(self._labels_of_period(t, name, cut, ids) for t in self.labels.tables)
        return cut

    def _data_rows(self, cut: Cut) -> Array:
        return np.arange(len(self.data.table)) if cut.data is None else cut.data

    @cached_property
    def _settings_digest(self) -> str:
        settings = self.settings
        others = input_files(settings.model_copy(update={"data": None, "labels": None}))
        values = settings.model_dump(exclude={"data", "labels", *(file.role for file in others)})
        return digest(values, others, self.labels.late, self.review.audit.extras)

    def digest_of(self, cut: Cut) -> str | None:
        """Return a hash of all that `period` makes its people from, unless it is read in pieces."""
        if self._in_pieces:
            return None
        data = self.file_digest or self.data.digest_of(self._data_rows(cut))
        labels = [t.digest_of(rows) for t, rows in zip(self.labels.tables, cut.labels, strict=True)]
        return digest(self._settings_digest, data, labels)

    def period(self, name: str, cut: Cut) -> ReviewPeriod:
        """Return the people of one period, joined to the labels that have come."""
        settings, data, late, wholes = self.settings, None, self.labels.late, self.labels.tables
        if not self._in_pieces:
            data = replace(self.data.part(self._data_rows(cut)), dated=cut.data is not None)
            data.findings.extend(cut.findings)
        tables = [t.part(rows) for t, rows in zip(wholes, cut.labels, strict=True) if len(rows)]
        if (late or wholes) and not tables:
            settings = self._without_labels(data)
        people = people_for(
            settings.model_copy(update={"data": data or settings.data}),
            tables,
            self.review.audit.extras,
        )
        job, awaiting = replace(self.review.audit, settings=settings), None
        if late:
            awaiting = f"{listed(late)} is missing or empty"
        elif not people.case.labelled.any() and (wholes or settings.fair):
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
