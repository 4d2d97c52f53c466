"""One scheduled review: audit each model's period, add it to the history, and redraw the pages."""

import hashlib
from dataclasses import dataclass, replace
from pathlib import Path

from filelock import FileLock

from fairaudit import atomic
from fairaudit.errors import InputError, PluginError
from fairaudit.frozen import json_bytes
from fairaudit.inputs.files import input_files
from fairaudit.inputs.settings import Settings
from fairaudit.reports.history import ModelNews, history_report, markdown_summary
from fairaudit.reports.html import check_templates, html_page
from fairaudit.results.history import REVIEW, Entry, History, histories_in
from fairaudit.results.manifest import MANIFEST
from fairaudit.version import FORMAT_VERSION
from fairaudit.workflows.audit import people_for, run_audit
from fairaudit.workflows.pipeline import stored_settings
from fairaudit.workflows.result import write_audit
from fairaudit.workflows.review.config import ModelReview, ReviewSettings
from fairaudit.workflows.review.past import Past
from fairaudit.workflows.workers import mapper

LOCK = ".lock"
PAGE = "index.html"
MARKDOWN = "summary.md"


@dataclass(frozen=True)
class Reviewed:
    news: ModelNews
    unchanged: bool = False
    bad_input: bool = False


def _fingerprint(settings: Settings) -> str:
    """Of the inputs' content and of every setting that is not at its default."""
    changed = settings.model_dump(
        exclude_defaults=True, exclude={"data", "labels", "reference", "device"}
    )
    config = {
        key: value for key, value in sorted(stored_settings(settings).items()) if key in changed
    }
    files = [[file.role, file.sha256] for file in input_files(settings)]
    return hashlib.sha256(json_bytes([config, files])).hexdigest()


def _add_record(job: ModelReview, history: History, fingerprint: str) -> Entry:
    current, entries = history.current(), history.entries()
    periods = list(current)
    before = periods[: periods.index(job.period)] if job.period in current else periods
    past = Past([e for p, e in current.items() if p != job.period], [current[p] for p in before])
    past.require_same_question(job.settings)
    people = people_for(job.settings)
    people = replace(people, findings=people.findings + past.findings(job.settings))
    result = run_audit(job.audit, people, past.inherited(job.audit.recipe, people))
    review = {
        "format_version": FORMAT_VERSION,
        "model": job.settings.name,
        "period": job.period,
        "replaces": current[job.period].folder.name if job.period in current else None,
        **past.review(people, result._record),
    }
    chain = {"previous": entries[-1].link() if entries else None, "fingerprint": fingerprint}
    folder = history.next_folder(job.period)
    with atomic.whole_folder(folder, False, MANIFEST) as staged:
        (staged / REVIEW).write_bytes(json_bytes(review))
        write_audit(result, staged, job.templates, chain)
    history.tidy()
    return Entry(folder)


def _review_locked(job: ModelReview, fingerprint: str) -> Reviewed:
    history = History(job.folder)
    if problems := history.broken_links():
        raise InputError(f"{' '.join(problems)} Restore the history before reviewing on.")
    history.tidy()
    earlier = history.current().get(job.period)
    if earlier is not None and earlier.manifest["fingerprint"] == fingerprint:
        return Reviewed(ModelNews.of(job.settings.name, earlier), unchanged=True)
    if earlier is not None and not job.force:
        raise InputError(
            f"The period {job.period} was already reviewed with other inputs or settings. "
            "Review it again with --force; the earlier record is kept."
        )
    return Reviewed(ModelNews.of(job.settings.name, _add_record(job, history, fingerprint)))


def review_model(job: ModelReview) -> Reviewed:
    """Errors come back as news, so that one model cannot stop the others."""
    try:
        fingerprint = _fingerprint(job.settings)
        with atomic.writing(job.folder), FileLock(job.folder / LOCK):
            return _review_locked(job, fingerprint)
    except InputError as error:
        return Reviewed(ModelNews(job.settings.name, error=str(error)), bad_input=True)
    except PluginError as error:
        return Reviewed(ModelNews(job.settings.name, error=str(error)))
    except Exception as error:
        return Reviewed(ModelNews(job.settings.name, error=f"{type(error).__name__}: {error}"))


def _redraw(folder: Path, period: str, news: list[ModelNews], templates: Path | None) -> None:
    with atomic.writing(folder), FileLock(folder / LOCK):
        for partial in filter(Path.is_file, folder.glob(f"{atomic.PARTIAL}*")):
            partial.unlink()
        atomic.write_if_changed(folder / MARKDOWN, markdown_summary(period, news).encode())
        page = html_page(history_report(histories_in(folder), period, news), templates)
        atomic.write_if_changed(folder / PAGE, page.encode())


def review(settings: ReviewSettings, jobs: list[ModelReview]) -> list[Reviewed]:
    check_templates(settings.templates)
    with atomic.writing(settings.history):
        atomic.require_writable(settings.history.resolve() / PAGE)
    with mapper(settings) as run:
        reviewed = list(run(review_model, jobs))
    _redraw(settings.history, jobs[0].period, [one.news for one in reviewed], settings.templates)
    return reviewed
