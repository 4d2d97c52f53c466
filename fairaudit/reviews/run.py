"""One scheduled review: every model's periods, and then the pages that they share."""

import os
from pathlib import Path
from typing import Any

from filelock import FileLock

from fairaudit import atomic, progress
from fairaudit.errors import InputError, PluginError
from fairaudit.reports.html import check_templates, html_page
from fairaudit.results.store import METRICS_CSV
from fairaudit.results.tables import csv_bytes
from fairaudit.reviews.calendar import is_before
from fairaudit.reviews.config import ModelReview, ReviewSettings, read_review
from fairaudit.reviews.history import LOCK, History, histories_in
from fairaudit.reviews.metrics import history_metrics
from fairaudit.reviews.model import EVERY_PERIOD, Reviewed, failure, review_model
from fairaudit.reviews.pages import history_report, markdown_summary
from fairaudit.reviews.seal import MARKDOWN, PAGE, Seal, read_seal, seal_pages, write_seal
from fairaudit.reviews.timeline import Timeline
from fairaudit.workflows.workers import mapper


def _notices(folder: Path, seal: Seal, reviewed: list[Reviewed]) -> dict[str, dict[str, str]]:
    """A failure stays on the page until its period is reviewed, or is evidently not coming."""
    notices = {model: dict(own) for model, own in seal.notices.items()}
    for one in reviewed:
        own, current = notices.setdefault(one.model, {}), History(folder / one.model).current()
        if one.notice:
            own[one.period] = one.notice.replace(f"{folder.resolve().parent}{os.sep}", "")
            continue
        is_newest = not one.unchanged and one.period == list(current)[-1]
        for period in list(own):
            missed = period not in current and is_before(period, one.period)
            if period in (one.period, EVERY_PERIOD) or (is_newest and not missed):
                del own[period]
    return {model: own for model, own in sorted(notices.items()) if own}


def _redraw(folder: Path, reviewed: list[Reviewed], templates: Path | None) -> None:
    with atomic.writing(folder), FileLock(folder / LOCK):
        atomic.recover(folder)
        seal = read_seal(folder) or Seal()
        seal = seal.model_copy(update={"notices": _notices(folder, seal, reviewed)})
        names = {*(one.folder.name for one in histories_in(folder)), *seal.notices, *seal.models}
        timelines = [Timeline.of(History(folder / name), seal) for name in sorted(names)]
        periods = [(one.model, p.period, p.summary) for one in timelines for p in one.periods]
        pages = {
            PAGE: html_page(history_report(timelines), templates).encode(),
            MARKDOWN: markdown_summary(timelines).encode(),
            METRICS_CSV: csv_bytes(history_metrics(periods)),
        }
        seal_pages(folder, seal, pages)


def review_models(settings: ReviewSettings, jobs: list[ModelReview]) -> list[Reviewed]:
    check_templates(settings.templates)
    folder = settings.history
    with atomic.writing(folder):
        atomic.require_writable(folder.resolve() / PAGE)
        with FileLock(folder / LOCK):
            if read_seal(folder) is None:  # before any record that needs one
                write_seal(folder, Seal())

    def lost(job: ModelReview, why: str) -> list[Reviewed]:
        return [failure(job.settings.name, job.period, why)]

    with mapper(settings) as run:
        reviewed = [one for own in run(review_model, jobs, lost) for one in own]
    _redraw(folder, reviewed, settings.templates)
    return reviewed


def review(
    config: str | os.PathLike[str],
    period: str | None = None,
    data: Any = None,
    *,
    force: bool = False,
) -> list[Reviewed]:
    """Review one period as `fairaudit review` does, or without one, every period of a dated table.

    `data` is a table in memory that takes the place of the config's. Each item of the answer has
    a `model`, a `period`, a `verdict` and a `result`. If a model could not be reviewed, the others
    still are, and then its `InputError` or `PluginError` is raised.
    """
    name = None if period is None else str(period)
    with progress.shown():
        reviewed = review_models(*read_review(Path(config), name, force, {}, data))
    if failed := [one for one in reviewed if one.error]:
        kind = InputError if all(one.bad_input for one in failed) else PluginError
        raise kind("\n".join(f"{one.model}, {one.period}: {one.error}" for one in failed))
    return reviewed
