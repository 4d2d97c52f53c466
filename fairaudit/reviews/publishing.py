"""The end of a run: what its history's seal notes, its pages, and what the next run will say."""

import json
import os
from collections.abc import Mapping, Sequence
from functools import partial
from pathlib import Path

from fairaudit import atomic
from fairaudit.inputs.settings import VERDICTS
from fairaudit.reports.drawing import svg
from fairaudit.reports.html import html_page
from fairaudit.reports.junit import junit
from fairaudit.results.manifest import sealed
from fairaudit.results.store import METRICS_CSV
from fairaudit.results.tables import csv_bytes
from fairaudit.reviews import replay
from fairaudit.reviews.answer import Answer, Bulletin, Reviewed
from fairaudit.reviews.cache import Cache, digest
from fairaudit.reviews.calendar import is_before, missing
from fairaudit.reviews.config import ModelReview, ReviewConfig
from fairaudit.reviews.history import History, histories_in
from fairaudit.reviews.layout import LOCK, MARKDOWN, PAGE
from fairaudit.reviews.metrics import history_metrics
from fairaudit.reviews.model import EVERY_PERIOD, ModelRun
from fairaudit.reviews.news import News, news_of
from fairaudit.reviews.pages import history_report, markdown_summary
from fairaudit.reviews.replay import Forecast, Request
from fairaudit.reviews.seal import Seal, read_seal, seal_pages, seals_for
from fairaudit.reviews.timeline import Timeline

DEFAULT_GATE = ("fail", "not-assessed")
Missed = dict[str, list[str]]  # by model, the periods without data that are news


def _notices(folder: Path, seal: Seal, reviewed: list[Reviewed]) -> dict[str, dict[str, str]]:
    """Return the errors to show, by model and period.

    Each stays on the page until its period is reviewed, or is evidently not coming.
    """
    notices = {model: dict(by_period) for model, by_period in seal.notices.items()}
    periods = {
        model: list(History(folder / model).current()) for model in {r.model for r in reviewed}
    }
    for outcome in reviewed:
        by_period, current = notices.setdefault(outcome.model, {}), periods[outcome.model]
        if outcome.notice:
            by_period[outcome.period] = outcome.notice.replace(
                f"{folder.resolve().parent}{os.sep}", ""
            )
            continue
        is_newest = not outcome.unchanged and outcome.period == current[-1]
        for period in list(by_period):
            missed = period not in current and is_before(period, outcome.period)
            if period in (outcome.period, EVERY_PERIOD) or (is_newest and not missed):
                del by_period[period]
    return {model: by_period for model, by_period in sorted(notices.items()) if by_period}


def _missing_periods(
    job: ModelReview, known: list[str], noted: list[str]
) -> tuple[list[str], list[str]]:
    """Return the periods without data, and those of them that are news.

    A gap is news once, until it is `noted`. A feed that has stopped is news until it goes on.
    """
    gaps, absent = missing(known, until_today=False), missing(known, until_today=True)
    if job.period is not None:
        return [period for period in absent if period in gaps or period in noted], []
    return absent, [period for period in absent if period not in noted or period not in gaps]


def _noted(plan: ReviewConfig, seal: Seal, reviewed: list[Reviewed]) -> tuple[Seal, Missed]:
    """Return the seal with this run's notices, missing periods and retired models."""
    folder, jobs = plan.settings.history, {job.settings.name: job for job in plan.jobs}
    retired = {*seal.retired, *plan.retired} - jobs.keys()
    notices = {
        model: by_period
        for model, by_period in _notices(folder, seal, reviewed).items()
        if model not in retired
    }
    lacking = {model: absent for model, absent in seal.missing.items() if model not in retired}
    missed = {}
    for model, job in jobs.items():
        known = [*History(folder / model).current(), *notices.get(model, ())]
        lacking[model], missed[model] = _missing_periods(job, known, lacking.get(model, []))
    facts = {
        "notices": notices,
        "missing": {model: absent for model, absent in sorted(lacking.items()) if absent},
        "retired": tuple(sorted(retired)),
        "config_error": None,
    }
    return seal.model_copy(update=facts), missed


def _timelines(folder: Path, seal: Seal, runs: Sequence[ModelRun] = ()) -> list[Timeline]:
    names = {history.folder.name for history in histories_in(folder)}
    names |= {*seal.notices, *seal.models}
    parsed = {key: value for run in runs for key, value in run.parsed.items()}
    return [Timeline.of(History(folder / name, parsed), seal) for name in sorted(names)]


def _news(
    plan: ReviewConfig, timelines: list[Timeline], reviewed: list[Reviewed], missed: Missed
) -> list[News]:
    fail_on, jobs = plan.settings.fail_on, {job.settings.name: job for job in plan.jobs}
    gate = VERDICTS[VERDICTS.index(fail_on) :] if fail_on else DEFAULT_GATE
    news: list[News] = []
    for timeline in timelines:
        if job := jobs.get(timeline.model):
            outcomes = [outcome for outcome in reviewed if outcome.model == timeline.model]
            due = job.settings.labels_due
            news += news_of(timeline, outcomes, gate, due, missed[timeline.model])
    return news


def _write_pages(
    folder: Path, seal: Seal, templates: Path | None, timelines: list[Timeline], news: list[News]
) -> tuple[Seal, dict[str, bytes]]:
    """Write and seal the pages, and return the new seal with them. The caller holds the lock."""
    cache = Cache(folder, "pages")
    report = history_report(timelines, seal.config_error, cache)
    drawings = {
        chart.name: cache.get_or_compute(digest(chart), partial(svg, chart))
        for chart in report.charts()
    }
    pages = {
        PAGE: html_page(report, templates, drawings).encode(),
        MARKDOWN: markdown_summary(timelines, news, seal.config_error).encode(),
        METRICS_CSV: csv_bytes(history_metrics(timelines, cache)),
    }
    seal = seal_pages(folder, seal, pages)
    cache.save()
    return seal, pages


def _answer(folder: Path, reviewed: list[Reviewed], news: list[News], seal: Seal) -> Answer:
    bulletins = [Bulletin(n.model, n.period, n.standing, n.trips, n.details) for n in news]
    suites = junit({f"{n.model} {n.period}": n.outcomes for n in news})
    return Answer(folder, reviewed, bulletins, suites.decode(), json.loads(_text(seal))["digest"])


def _text(seal: Seal) -> str:
    return sealed(seal.model_dump()).decode()


def _forecast(
    plan: ReviewConfig,
    runs: list[ModelRun],
    seal: Seal,
    timelines: list[Timeline],
    pages: Mapping[str, bytes],
    models: dict[str, str | None],
) -> Forecast | None:
    """Work out the next run, unless it would have more to do than to replace the summary."""
    rehearsals = [run.rehearsal for run in runs if run.rehearsal]
    if len(rehearsals) < len(runs) or plan.settings.scheduler:
        return None
    reviewed = [outcome for rehearsal in rehearsals for outcome in rehearsal.reviewed]
    next_seal, missed = _noted(plan, seal, reviewed)
    if next_seal != seal:
        return None
    folder, news = plan.settings.history, _news(plan, timelines, reviewed, missed)
    summary = markdown_summary(timelines, news, None)
    during, after = seals_for(folder, seal, {**pages, MARKDOWN: summary.encode()})
    return Forecast(
        answer=_answer(folder, reviewed, news, after),
        summary=summary,
        seals=(_text(during), _text(after)),
        models=models,
        pages={name: hashes[0] for name, hashes in seal.pages.items() if name != MARKDOWN},
        daily=any(rehearsal.daily for rehearsal in rehearsals),
    )


def publish(plan: ReviewConfig, runs: list[ModelRun], request: Request | None) -> Answer:
    """Bring the seal and the pages up to date, and return what the run reports.

    With a `request`, also leave a forecast from which the same request can be answered next time.
    """
    folder, reviewed = plan.settings.history, [outcome for run in runs for outcome in run.reviewed]
    with atomic.writing(folder), atomic.locked(folder / LOCK):
        atomic.recover(folder)
        rehearsed = {run.model: run.rehearsal.records for run in runs if run.rehearsal}
        models = replay.model_digests(folder, rehearsed) if request else {}
        seal, missed = _noted(plan, read_seal(folder) or Seal(), reviewed)
        timelines = _timelines(folder, seal, runs)
        news = _news(plan, timelines, reviewed, missed)
        seal, pages = _write_pages(folder, seal, plan.settings.templates, timelines, news)
        if request and (forecast := _forecast(plan, runs, seal, timelines, pages, models)):
            replay.remember(request, forecast)
    return _answer(folder, reviewed, news, seal)


def publish_config_error(folder: Path, message: str) -> None:
    """Say on the pages that the run could not start."""
    with atomic.locked(folder / LOCK):
        seal = (read_seal(folder) or Seal()).model_copy(update={"config_error": message})
        _write_pages(folder, seal, None, _timelines(folder, seal), [])
