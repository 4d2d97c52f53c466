"""One scheduled review: every model's periods, and then the pages that they share."""

import os
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from fairaudit import atomic, progress
from fairaudit.errors import InputError, PluginError
from fairaudit.inputs.settings import VERDICTS
from fairaudit.reports.html import check_templates, html_page
from fairaudit.results.store import METRICS_CSV
from fairaudit.results.tables import csv_bytes
from fairaudit.reviews.calendar import is_before, missing
from fairaudit.reviews.config import ModelReview, ReviewConfig, history_named_in, read_review
from fairaudit.reviews.history import LOCK, History, histories_in
from fairaudit.reviews.metrics import history_metrics
from fairaudit.reviews.model import EVERY_PERIOD, Reviewed, failure, forget_retired, review_model
from fairaudit.reviews.news import News, news_of
from fairaudit.reviews.pages import history_report, markdown_summary
from fairaudit.reviews.seal import MARKDOWN, PAGE, Seal, read_seal, seal_pages, write_seal
from fairaudit.reviews.timeline import Timeline
from fairaudit.workflows.workers import mapper

DEFAULT_GATE = ("fail", "not-assessed")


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


@dataclass(frozen=True)
class Run:
    history: Path
    reviewed: list[Reviewed]
    news: list[News]


def _publish(
    folder: Path, seal: Seal, templates: Path | None, news_in: Callable[[Timeline], Iterable[News]]
) -> list[News]:
    """Needs the history's lock."""
    names = {*(one.folder.name for one in histories_in(folder)), *seal.notices, *seal.models}
    timelines = [Timeline.of(History(folder / name), seal) for name in sorted(names)]
    news = [one for timeline in timelines for one in news_in(timeline)]
    pages = {
        PAGE: html_page(history_report(timelines, seal.config_error), templates).encode(),
        MARKDOWN: markdown_summary(timelines, news, seal.config_error).encode(),
        METRICS_CSV: csv_bytes(history_metrics(timelines)),
    }
    seal_pages(folder, seal, pages)
    return news


def _redraw(plan: ReviewConfig, reviewed: list[Reviewed]) -> list[News]:
    folder, jobs = plan.settings.history, {job.settings.name: job for job in plan.jobs}
    gate = (
        VERDICTS[VERDICTS.index(plan.settings.fail_on) :] if plan.settings.fail_on else DEFAULT_GATE
    )
    with atomic.writing(folder), atomic.locked(folder / LOCK):
        atomic.recover(folder)
        seal = read_seal(folder) or Seal()
        retired = {*seal.retired, *plan.retired} - jobs.keys()
        notices = {
            model: own
            for model, own in _notices(folder, seal, reviewed).items()
            if model not in retired
        }
        lacking = {model: own for model, own in seal.missing.items() if model not in retired}
        missed = {}
        for model, job in jobs.items():
            known = [*History(folder / model).current(), *notices.get(model, ())]
            was = lacking.get(model, [])
            gaps = missing(known, until_today=False)
            now = [
                p
                for p in missing(known, until_today=True)
                if job.period is None or p in gaps or p in was
            ]
            # A gap is news once, and a feed that has stopped is news until it goes on.
            lacking[model] = now
            missed[model] = [
                p for p in now if job.period is None and (p not in was or p not in gaps)
            ]
        facts = {
            "notices": notices,
            "missing": {m: own for m, own in sorted(lacking.items()) if own},
        }
        seal = seal.model_copy(
            update=facts | {"retired": tuple(sorted(retired)), "config_error": None}
        )

        def news_in(timeline: Timeline) -> Iterable[News]:
            if (job := jobs.get(timeline.model)) is None:
                return ()
            own = [one for one in reviewed if one.model == timeline.model]
            return news_of(timeline, own, gate, job.settings.labels_due, missed[timeline.model])

        return _publish(folder, seal, plan.settings.templates, news_in)


def _planned(
    config: Path, period: str | None, force: bool, flags: Mapping[str, Any], data: Any
) -> ReviewConfig:
    """A mistake in the config must not leave the last run's summary standing."""
    try:
        plan = read_review(config, period, force, flags, data)
        check_templates(plan.settings.templates)
    except InputError as error:
        folder = history_named_in(config)
        with suppress(InputError, OSError):
            if (folder / PAGE).exists():
                with atomic.locked(folder / LOCK):
                    said = str(error).replace(f"{config.absolute().parent}{os.sep}", "")
                    seal = (read_seal(folder) or Seal()).model_copy(update={"config_error": said})
                    _publish(folder, seal, None, lambda _: ())
        raise
    return plan


def run_review(
    config: Path, period: str | None, force: bool, flags: Mapping[str, Any], data: Any = None
) -> Run:
    plan = _planned(config, period, force, flags, data)
    folder = plan.settings.history
    with atomic.writing(folder):
        atomic.require_writable(folder.resolve() / PAGE)
        with atomic.locked(folder / LOCK):
            write_seal(folder, (read_seal(folder) or Seal()).model_copy(update={"running": True}))

    def lost(job: ModelReview, why: str) -> list[Reviewed]:
        return [failure(job.settings.name, job.period, why)]

    with mapper(plan.settings) as run:
        reviewed = [one for own in run(review_model, plan.jobs, lost) for one in own]
    for name in filter(plan.retired.get, plan.retired):
        forget_retired(folder / name)
    return Run(folder, reviewed, _redraw(plan, reviewed))


def review(
    config: str | os.PathLike[str],
    period: str | None = None,
    data: Any = None,
    *,
    force: bool = False,
) -> list[Reviewed]:
    """Review one period as `fairaudit review` does, or without one, all that are due.

    `data` is a table in memory that takes the place of the config's. Each item of the answer has
    a `model`, a `period`, a `status`, a `verdict` and a `result`. If a model could not be
    reviewed, the others still are, and then its `InputError` or `PluginError` is raised.
    """
    name = None if period is None else str(period)
    with progress.shown():
        reviewed = run_review(Path(config), name, force, {}, data).reviewed
    if failed := [one for one in reviewed if one.error]:
        kind = InputError if all(one.bad_input for one in failed) else PluginError
        raise kind("\n".join(f"{one.model}, {one.period}: {one.error}" for one in failed))
    return reviewed
