"""One model's review: which of its periods are due, and what became of each."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

import pandas as pd

from fairaudit import atomic
from fairaudit.errors import InputError, PluginError, QuestionError, RowError, listed
from fairaudit.results.manifest import sealed
from fairaudit.results.store import is_forgotten, read_record
from fairaudit.reviews import sameness
from fairaudit.reviews.answer import Reviewed
from fairaudit.reviews.cache import Cache, digest, records_digest
from fairaudit.reviews.calendar import ends_within_month, is_open, overlap
from fairaudit.reviews.config import ModelReview, ModelSettings
from fairaudit.reviews.cutting import Cut, LabelTables, WholeTable
from fairaudit.reviews.forget import forget_records
from fairaudit.reviews.history import REDRAWN, Entry, History, Parsed
from fairaudit.reviews.layout import LOCK
from fairaudit.reviews.past import Past
from fairaudit.reviews.periods import PeriodSource, ReviewPeriod, periods_with_files
from fairaudit.reviews.recording import add_record
from fairaudit.reviews.seal import model_differences, read_seal
from fairaudit.reviews.standing import Redrawn

EVERY_PERIOD = "all periods"


@dataclass(frozen=True)
class Rehearsal:
    """What another run would find for one model, in which nothing would be due.

    `records` is the `records_digest` of the model's folder. If it is `daily`, a period may end on
    any day, and not only with a month.
    """

    reviewed: list[Reviewed]
    records: str | None
    daily: bool


@dataclass(frozen=True)
class ModelRun:
    """What became of each of one model's periods in a run, and what was `parsed` of its records."""

    model: str
    reviewed: list[Reviewed]
    rehearsal: Rehearsal | None = None
    parsed: Parsed = field(default_factory=dict)


def failure(model: str, period: str | None, error: Exception | str) -> Reviewed:
    """Return the outcome of a review that this error stopped."""
    expected = isinstance(error, InputError | PluginError | str)
    text = str(error) if expected else f"{type(error).__name__}: {error}"
    notice = text if expected else f"It stopped with a {type(error).__name__}."
    if isinstance(error, RowError):
        notice = f"{error.shareable or 'A row cannot be read.'} The terminal names the rows."
    elif isinstance(error, QuestionError):  # which may quote somebody's value
        notice = "The data can be read in two ways. The terminal has the question."
    return Reviewed(
        model,
        period or EVERY_PERIOD,
        error=text,
        notice=notice,
        bad_input=isinstance(error, InputError),
    )


def _recorded_in(entry: Entry, unchanged: bool = False, shrunk: bool = False) -> Reviewed:
    """Return the outcome of a review whose period has this record."""
    status, verdict = entry.summary.status, entry.summary.verdict
    return Reviewed(
        entry.review.model, entry.period, entry.folder, status, verdict, unchanged, shrunk
    )


@dataclass(frozen=True)
class Due:
    """A period that needs a new record, which may be one that `completes` an earlier one.

    `inputs` is the hash of what its people were made from, if the cache may hold one.
    """

    source: PeriodSource
    period: ReviewPeriod
    inputs: str | None
    fingerprint: str | None
    completes: Entry | None


def _recorded_ids(source: PeriodSource, entry: Entry, cache: Cache) -> pd.Series | None:
    """Return the record's ids, if they can stand for those of the period's own file.

    A growing label table is cut by the period's ids. Once the period's file is found to have the
    very ids of the record, they are taken from there, and the file is only hashed.
    """
    if not (source.cumulative and source.file_digest) or is_forgotten(entry.folder):
        return None
    key = digest("ids", source.file_digest, entry.link())
    has_its_ids = cache.get_or_compute(key, lambda: bool(source.data.ids.equals(entry.ids)))
    return entry.ids if has_its_ids else None


def _arrival_key(inputs: str | None, entry: Entry) -> str | None:
    return inputs and digest(inputs, entry.link())


def _arrival(
    job: ModelReview, source: PeriodSource, cut: Cut, earlier: Entry, key: str | None, cache: Cache
) -> tuple[sameness.Arrival, ReviewPeriod | None]:
    """Return how a period's inputs differ from its record's, and its people if they were made.

    Cells and settings that were found to give the record's people are not made into people again.
    """
    if key and (known := cache.get(key)):
        return known, None
    settings = source.settings
    period = source.period(earlier.period, cut)
    grows = source.cumulative or bool(
        settings.date or earlier.review.awaiting or settings.labels_due
    )
    arrival = sameness.arrival(earlier, period, job, grows)
    if key and arrival in ("same", "other settings"):
        cache.put(key, arrival)
    return arrival, period


def _examine(
    job: ModelReview, source: PeriodSource, name: str, asked: bool, cache: Cache
) -> Reviewed | Due:
    """Return the period as due, unless its record already holds these inputs.

    Unless it was `asked` for by name, a period is left alone when only the settings changed.
    """
    settings, current = source.settings, source.history.current()
    earlier = current.get(name)
    overlapping = [other for other in current if other != name and overlap(other, name)]
    if settings.every and overlapping:
        raise InputError(
            f"The period {name} overlaps {listed(overlapping)} of this history. To review by the "
            f"{settings.every}, give the model a new name."
        )
    if earlier and sameness.has_same_files(earlier, settings):
        return _recorded_in(earlier, unchanged=True)
    fingerprint = sameness.fingerprint(settings)
    if (
        earlier
        and (rows := source.rows_of(name)) is not None
        and rows < earlier.summary.rows["read"]
    ):
        return _recorded_in(earlier, unchanged=True, shrunk=True)
    if not sameness.may_store_fingerprint(settings):
        fingerprint = None  # so the next run compares the rows themselves
    may_cache = sameness.may_cache(job)
    cut = source.cut(name, _recorded_ids(source, earlier, cache) if earlier and may_cache else None)
    inputs = source.digest_of(cut) if may_cache else None
    if earlier is None:
        return Due(source, source.period(name, cut), inputs, fingerprint, None)
    arrival, period = _arrival(job, source, cut, earlier, _arrival_key(inputs, earlier), cache)
    if arrival in ("same", "shrunk") or (arrival == "other settings" and not (asked or job.force)):
        return _recorded_in(earlier, unchanged=True, shrunk=arrival == "shrunk")
    if period is None or (arrival != "grown" and not job.force):
        raise InputError(
            f"The period {name} was already reviewed with other inputs or settings. "
            "Review it again with --force; the earlier record is kept."
        )
    return Due(source, period, inputs, fingerprint, None if job.force else earlier)


def redraw_comparisons(history: History, settings: ModelSettings) -> None:
    """Compute outdated standings again. Records never change, so these are stored beside them."""
    stored, standings = history.redrawn(), {}
    for period, entry in history.current().items():
        past, known = Past(history, period, settings), stored.get(entry.name, entry.review)
        if past.outdates(known, entry):
            standings[entry.name] = past.standing(read_record(entry.folder), known)
        elif entry.name in stored:
            standings[entry.name] = known
    if standings or stored:
        atomic.write_if_changed(
            history.folder / REDRAWN, sealed(Redrawn(standings=standings).model_dump())
        )


class _Schedule:
    """A model's periods in one run: the one that was asked for, or else all that have ended."""

    def __init__(self, job: ModelReview, history: History) -> None:
        self.job, self.history = job, history
        self.cache = Cache(job.folder.parent, f"model-{job.folder.name}")
        self._shared_data: dict[tuple[str, ...], WholeTable] = {}
        self.shared = None if job.by_period else self._source(job)
        if job.period is not None:
            self.names = [job.period]
        elif "data" in job.by_period:
            self.names = periods_with_files(job.settings.data)
        else:
            self.names = (self.shared or self._source(job)).periods()
        if not self.names and not history.exists():
            raise InputError(
                f"No file matches {job.settings.data.name}, so there is nothing to review."
            )
        self.ended = [name for name in self.names if job.period or not is_open(name)]

    @cached_property
    def _shared_labels(self) -> LabelTables:
        return LabelTables(self.job.settings)

    def _source(self, job: ModelReview) -> PeriodSource:
        labels = LabelTables(job.settings) if "labels" in job.by_period else self._shared_labels
        known_data = {} if "data" in job.by_period else self._shared_data
        return PeriodSource(job, self.history, labels, known_data)

    def examine(self, name: str) -> Reviewed | Due:
        job, earlier = self.job.of_period(name), self.history.current().get(name)
        if earlier and "labels" in job.by_period and sameness.has_same_files(earlier, job.settings):
            return _recorded_in(earlier, unchanged=True)  # so its labels need not be read
        source = self.shared or self._source(job)
        return _examine(job, source, name, self.job.period is not None, self.cache)

    def _record(self, due: Due) -> Reviewed:
        name = due.period.name
        add_record(
            self.job.of_period(name), self.history, due.period, due.fingerprint, due.completes
        )
        entry = self.history.current()[name]
        if key := _arrival_key(due.inputs, entry):
            self.cache.put(key, "same")  # since the record was made of these very inputs
            _recorded_ids(due.source, entry, self.cache)  # while the file is still at hand
        return _recorded_in(entry)

    def review(self) -> Iterator[Reviewed]:
        for name in self.ended:
            try:
                outcome = self.examine(name)
                yield self._record(outcome) if isinstance(outcome, Due) else outcome
            except (InputError, PluginError) as error:
                yield failure(self.job.settings.name, name, error)

    def rehearse(self) -> Rehearsal | None:
        """Examine the periods again, and return the outcome if none is due or at fault.

        A new record, or forgotten rows, can change what is found for the other periods.
        """
        if self.shared:
            self.shared.reread_history()
        records, reviewed = records_digest(self.job.folder), []
        for name in self.ended:
            try:
                outcome = self.examine(name)
            except (InputError, PluginError):
                return None
            if isinstance(outcome, Due):
                return None
            reviewed.append(outcome)
        daily = any(map(ends_within_month, [*self.names, *self.history.current()]))
        return Rehearsal(reviewed, records, daily)


def _forget_older(history: History, keep: int) -> None:
    old = list(history.current())[: -keep or None]
    forget_records(history, [entry for entry in history.audits() if entry.period in old])


def _check_and_tidy(history: History) -> None:
    """Refuse a damaged history, and finish what a killed run left. The caller holds the lock."""
    if problems := model_differences(read_seal(history.folder.parent), history):
        raise InputError(f"{' '.join(problems)} Restore the history before reviewing on.")
    history.tidy()


def review_model(job: ModelReview, rehearse: bool) -> ModelRun:
    """Review one model's periods. Errors are returned, so that they stop no other model."""
    reviewed: list[Reviewed] = []
    history, rehearsal = History(job.folder), None
    try:
        with atomic.writing(job.folder), atomic.locked(job.folder / LOCK):
            _check_and_tidy(history)
            schedule = _Schedule(job, history)
            reviewed.extend(schedule.review())
            redraw_comparisons(history, job.settings)
            if job.settings.keep_rows is not None:
                _forget_older(history, job.settings.keep_rows)
            if rehearse and sameness.may_cache(job) and not any(r.error for r in reviewed):
                rehearsal = schedule.rehearse()
            schedule.cache.save()
    except Exception as error:
        reviewed.append(failure(job.settings.name, job.period, error))
        rehearsal = None
    return ModelRun(job.settings.name, reviewed, rehearsal, history.parsed)


def forget_retired(folder: Path) -> None:
    """Forget all of a retired model's rows, since no later period will age them out."""
    if (history := History(folder)).exists():
        with atomic.writing(folder), atomic.locked(folder / LOCK):
            _check_and_tidy(history)
            _forget_older(history, 0)
