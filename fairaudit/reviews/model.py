"""One model's review: audit its periods, add them to its history, and keep that up to date."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

from filelock import FileLock

from fairaudit import atomic
from fairaudit.contract import Finding
from fairaudit.errors import InputError, PluginError, RowError
from fairaudit.evidence.summary import Window
from fairaudit.frozen import json_bytes, plain
from fairaudit.inputs.reader import is_path
from fairaudit.results.frames import family_windows
from fairaudit.results.manifest import MANIFEST, Content, sealed
from fairaudit.results.record import Record, Stamp
from fairaudit.results.store import read_record
from fairaudit.reviews import sameness
from fairaudit.reviews.config import ModelReview
from fairaudit.reviews.forget import forget_records
from fairaudit.reviews.history import LOCK, REDRAWN, REVIEW, Entry, History
from fairaudit.reviews.past import Past
from fairaudit.reviews.periods import Period, Source
from fairaudit.reviews.seal import model_differences, read_seal
from fairaudit.reviews.standing import Quarters, Redrawn, Review
from fairaudit.workflows.audit import run_audit
from fairaudit.workflows.result import Result, load, write_audit

QUARTERS = [3, 13, 23, 33]  # places along a curve of the four quarters that do not overlap
TRACKED_CATEGORIES = 6  # as many as a plot can tell apart
EVERY_PERIOD = "all periods"


@dataclass(frozen=True)
class Reviewed:
    """One model's review of one period: its record's `folder`, or the `error` that stopped it."""

    model: str
    period: str
    folder: Path | None = None
    unchanged: bool = False
    error: str | None = None
    notice: str | None = None  # the error, without anybody's id or value
    bad_input: bool = False

    @property
    def verdict(self) -> str | None:
        return Entry(self.folder).summary.verdict if self.folder else None

    @property
    def result(self) -> Result | None:
        return load(self.folder) if self.folder else None


def failure(model: str, period: str | None, error: Exception | str) -> Reviewed:
    expected = isinstance(error, InputError | PluginError | str)
    text = str(error) if expected else f"{type(error).__name__}: {error}"
    notice = text if expected else f"It stopped with a {type(error).__name__}."
    if isinstance(error, RowError):
        notice = f"{error.shareable or 'A row cannot be read.'} The terminal names the rows."
    return Reviewed(
        model,
        period or EVERY_PERIOD,
        error=text,
        notice=notice,
        bad_input=isinstance(error, InputError),
    )


def _tracks(record: Record) -> tuple[dict[str, Quarters], dict[str, tuple[Window, ...]]]:
    quarters, categories = {}, {}
    for family in record.numbered("bias"):
        name = str(family["column"].values[0])
        if family.attrs["kind"] == "attribute":
            own = family.sel(stage="before", width="quarter").isel(x=QUARTERS)
            quarters[name] = Quarters(
                **{key: plain(own[key].values) for key in Quarters.model_fields}
            )
        elif family.attrs["kind"] == "group":
            windows = family_windows(family, 0).query("stage == 'before'")
            largest = windows.assign(share=windows["rows"] / windows["rows"].sum())
            categories[name] = tuple(
                Window.model_validate({**row, "where": {name: row["where"]}})
                for row in largest.nlargest(TRACKED_CATEGORIES, "rows").to_dict("records")
            )
    return quarters, categories


def _repeats(job: ModelReview, past: Past, content: Content) -> list[Finding]:
    same = [
        e.period
        for e in past.others
        if e.manifest.content and e.manifest.content.rows == content.rows
    ]
    if not same:
        return []
    message = f"These are the very rows of {same[0]}, so a comparison with it shows nothing."
    if "data" in job.by_period or job.force:
        return [Finding("rows-repeated", message)]
    raise InputError(
        f"{message} Put {{period}} in the data's path, or set `date` and `every`. "
        "To record them all the same, use --force."
    )


def _add_record(
    job: ModelReview, history: History, period: Period, chain: dict[str, object], content: Content
) -> Path:
    past, replaced = Past(history, period.name), history.current().get(period.name)
    past.require_same_question(period)
    inherited, findings = past.inherited(period)
    findings += _repeats(job, past, content)
    if period.awaiting:
        findings.append(Finding("labels-awaited", f"Labels are awaited: {period.awaiting}."))
    people = replace(period.people, findings=period.people.findings + findings)
    stamp = Stamp(model=job.settings.name, period=period.name)
    result = run_audit(
        period.job, people, replace(inherited, stamp=stamp), strict=not period.awaiting
    )
    quarters, categories = _tracks(result._record)
    review = Review(
        **dict(stamp),
        **dict(past.standing(result._record)),
        replaces=replaced and replaced.name,
        awaiting=period.awaiting,
        quarters=quarters,
        categories=categories,
    )
    head, folder = history.head(), history.next_folder(period.name)
    chain = chain | {"previous": head and dict(head), "content": dict(content)}
    with atomic.whole_folder(folder, False, MANIFEST) as staged:
        (staged / REVIEW).write_bytes(json_bytes(review.model_dump()))
        write_audit(result, staged, job.templates, chain)
    history.tidy()
    return folder


def _completes(earlier: Entry, source: Source, period: Period, content: Content) -> bool:
    """Whether only the labels are new, and were awaited or have grown in a table that does."""
    was, labels = earlier.manifest.content, period.people.case.labelled.sum()
    if was is None or (was.rows, was.settings) != (content.rows, content.settings):
        return False
    grows = source.cumulative or source.settings.date is not None or earlier.review.awaiting
    return bool(grows and labels > earlier.summary.rows["labelled"])


def _review_period(job: ModelReview, history: History, source: Source, name: str) -> Reviewed:
    settings, earlier = source.settings, history.current().get(name)
    whole_files = is_path(settings.data) and not settings.date
    fingerprint = sameness.fingerprint(settings) if whole_files else None
    if earlier and fingerprint and earlier.manifest.fingerprint == fingerprint:
        return Reviewed(settings.name, name, earlier.folder, unchanged=True)
    period = source.period(name)
    content = sameness.content(period.people.case, job.settings)
    if earlier and earlier.manifest.content == content:
        return Reviewed(settings.name, name, earlier.folder, unchanged=True)
    if earlier and not job.force and not _completes(earlier, source, period, content):
        raise InputError(
            f"The period {name} was already reviewed with other inputs or settings. "
            "Review it again with --force; the earlier record is kept."
        )
    folder = _add_record(job, history, period, {"fingerprint": fingerprint}, content)
    return Reviewed(settings.name, name, folder)


def redraw_comparisons(history: History) -> None:
    """Records stay as they are, so the standings that are outdated are kept beside them."""
    stored, standings = history.redrawn(), {}
    for period, entry in history.current().items():
        past, known = Past(history, period), stored.get(entry.name, entry.review)
        if past.outdates(known, entry):
            standings[entry.name] = past.standing(read_record(entry.folder), known)
        elif entry.name in stored:
            standings[entry.name] = known
    if standings or stored:
        content = sealed(Redrawn(standings=standings).model_dump())
        atomic.write_if_changed(history.folder / REDRAWN, content)


def _reviews(job: ModelReview) -> Iterator[Reviewed]:
    history, keep = History(job.folder), job.settings.keep_rows
    if problems := model_differences(read_seal(job.folder.parent), history):
        raise InputError(f"{' '.join(problems)} Restore the history before reviewing on.")
    history.tidy()
    source = Source(job)
    for name in source.periods():
        try:
            yield _review_period(job, history, source, name)
        except (InputError, PluginError) as error:
            yield failure(job.settings.name, name, error)
    redraw_comparisons(history)
    if keep is not None:
        old = list(history.current())[: -keep or None]
        forget_records(history, [entry for entry in history.audits() if entry.period in old])


def review_model(job: ModelReview) -> list[Reviewed]:
    """Errors come back as news, so that one model cannot stop the others."""
    done: list[Reviewed] = []
    try:
        with atomic.writing(job.folder), FileLock(job.folder / LOCK):
            done.extend(_reviews(job))
    except Exception as error:
        done.append(failure(job.settings.name, job.period, error))
    return done
