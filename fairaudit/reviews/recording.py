"""Auditing one period, and adding it to its model's history."""

from dataclasses import replace

from fairaudit import atomic
from fairaudit.contract import Case, Finding
from fairaudit.contract.kinds import kind_named
from fairaudit.errors import InputError
from fairaudit.evidence.summary import Window
from fairaudit.frozen import json_bytes, plain
from fairaudit.inputs.settings import Filing
from fairaudit.results.frames import family_windows
from fairaudit.results.manifest import MANIFEST, Content
from fairaudit.results.record import Record, Stamp
from fairaudit.results.rows import shown_windows
from fairaudit.reviews import sameness
from fairaudit.reviews.alarms import changes
from fairaudit.reviews.calendar import end_of, today
from fairaudit.reviews.config import ModelReview
from fairaudit.reviews.drift import readings
from fairaudit.reviews.history import REVIEW, Entry, History
from fairaudit.reviews.past import Past
from fairaudit.reviews.periods import ReviewPeriod
from fairaudit.reviews.standing import Quarters, Review
from fairaudit.reviews.timeline import Recorded, Timeline
from fairaudit.workflows.audit import run_audit
from fairaudit.workflows.result import write_audit

QUARTERS = [3, 13, 23, 33]  # places along a curve of the four quarters that do not overlap


def _tracks(record: Record) -> tuple[dict[str, Quarters], dict[str, tuple[Window, ...]]]:
    """Return the bias of the quarters and the categories, which the history charts over time."""
    quarters, categories = {}, {}
    for exact in record.numbered("bias"):
        family = shown_windows(exact, record.tree, record.summary.tolerance.value)
        name, kind = str(family["column"].values[0]), kind_named(family.attrs["kind"])
        if kind.curve:
            chosen = family.sel(stage="before", width="quarter").isel(x=QUARTERS)
            quarters[name] = Quarters(
                **{key: plain(chosen[key].values) for key in Quarters.model_fields}
            )
        elif kind.categorical:
            windows = family_windows(family, record.summary).query("stage == 'before'")
            rows = windows.assign(share=windows["rows"] / windows["rows"].sum()).to_dict("records")
            categories[name] = tuple(
                Window.model_validate({**row, "where": {name: row["where"]}}) for row in rows
            )
    return quarters, categories


def _repeats(job: ModelReview, past: Past, content: Content) -> list[Finding]:
    """Refuse, or note, a period whose rows are exactly another period's."""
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


def _with_interim_analyses(job: ModelReview, history: History, period: ReviewPeriod) -> Case:
    """Count each earlier record of the period that had labels as an interim analysis.

    `labels_due` says how many are planned.
    """
    earlier_analyses = sum(
        e.period == period.name and bool(e.summary.rows["labelled"]) for e in history.audits()
    )
    if job.force:
        earlier_analyses = 0
    due = job.settings.labels_due or 0
    is_sequential = earlier_analyses or (end_of(period.name, due) or today()) > today()
    case = period.people.case
    labelling = replace(
        case.design.labelling,
        looks=max(case.design.labelling.looks, earlier_analyses + 1),
        planned_looks=due + 1 if is_sequential else 1,
    )
    return replace(case, design=replace(case.design, labelling=labelling))


def _alarms(history: History, past: Past, record: Record, review: Review) -> tuple[str, ...]:
    """Return the alarms that the period raises against the earlier ones, for its report."""
    folder = history.next_folder(review.period)
    earlier = Timeline.of(history).periods[: len(past.earlier)]
    now = Recorded(
        *(review.period, folder.name, record.summary, review),
        standing=review,
        config=record.provenance.config,
        was=None,
        folder=folder,
        reviewed_on=record.provenance.created[:10],
    )
    tests = changes(Timeline(review.model, [*earlier, now]), len(earlier))
    return tuple(f"Since {change.since}: {change.words}." for change in tests if change.alarm)


def add_record(
    job: ModelReview,
    history: History,
    period: ReviewPeriod,
    fingerprint: str | None,
    completes: Entry | None,
) -> None:
    """Audit a period, and append it to the history.

    A period that `completes` a record keeps that one's tolerance and filing.
    """
    past, replaced = Past(history, period.name, job.settings), history.current().get(period.name)
    past.require_same_columns(period)
    content = sameness.content(period.people.case, job.settings)
    inherited = past.inherited(period)
    audit = period.job
    if completes is not None:
        filing = Filing.model_validate(completes.manifest.config["filing"])
        audit = replace(audit, settings=audit.settings.model_copy(update={"filing": filing}))
        if completes.summary.tolerance.declared:
            inherited = replace(inherited, tolerance=completes.summary.tolerance)
    findings = _repeats(job, past, content)
    if period.awaiting:
        findings.append(
            Finding("labels-awaited", f"Labels are awaited: {period.awaiting}.", "note")
        )
    case = _with_interim_analyses(job, history, period)
    people = replace(period.people, case=case, findings=period.people.findings + findings)
    stamp = Stamp(model=job.settings.name, period=period.name, awaiting=bool(period.awaiting))
    result = run_audit(audit, people, replace(inherited, stamp=stamp), strict=not period.awaiting)
    quarters, categories = _tracks(result._record)
    review = Review(
        **dict(past.standing(result._record)),
        model=stamp.model,
        period=stamp.period,
        replaces=replaced and replaced.name,
        awaiting=period.awaiting,
        quarters=quarters,
        categories=categories,
        readings=readings(result._record.cohort),
        renamed=job.settings.new_names,
    )
    alarms = _alarms(history, past, result._record, review)
    result._record = result._record.stamped(stamp.model_copy(update={"alarms": alarms}))
    head, folder = history.head(), history.next_folder(period.name)
    chain = {"fingerprint": fingerprint, "previous": head and dict(head), "content": dict(content)}
    with atomic.whole_folder(folder, False, MANIFEST) as staged:
        (staged / REVIEW).write_bytes(json_bytes(review.model_dump()))
        write_audit(result, staged, job.templates, dict(chain))
    history.tidy()
