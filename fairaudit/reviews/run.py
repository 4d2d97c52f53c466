"""One scheduled review: every model's periods, and then the pages that they share."""

import os
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from fairaudit import atomic, progress
from fairaudit.errors import InputError, PluginError
from fairaudit.inputs.settings import VERDICTS
from fairaudit.reports.drawing import svg
from fairaudit.reports.html import check_templates, html_page
from fairaudit.results.store import METRICS_CSV
from fairaudit.results.tables import csv_bytes
from fairaudit.reviews.cache import Cache, digest
from fairaudit.reviews.calendar import is_before, missing
from fairaudit.reviews.config import ModelReview, ReviewConfig, history_named_in, read_review
from fairaudit.reviews.history import History, histories_in
from fairaudit.reviews.layout import LOCK, MARKDOWN, PAGE
from fairaudit.reviews.metrics import history_metrics
from fairaudit.reviews.model import EVERY_PERIOD, Reviewed, failure, forget_retired, review_model
from fairaudit.reviews.news import News, news_of
from fairaudit.reviews.pages import history_report, markdown_summary
from fairaudit.reviews.seal import Seal, read_seal, seal_pages, write_seal
from fairaudit.reviews.timeline import Timeline
from fairaudit.workflows.workers import mapper

DEFAULT_GATE = ("fail", "not-assessed")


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


@dataclass(frozen=True)
class Run:
    """What one run did to the `history`, and what it has to report."""

    history: Path
    reviewed: list[Reviewed]
    news: list[News]


def _write_pages(
    folder: Path, seal: Seal, templates: Path | None, news_in: Callable[[Timeline], Iterable[News]]
) -> list[News]:
    """Write and seal the history's pages, and return the news. The caller holds the lock."""
    names = {
        *(history.folder.name for history in histories_in(folder)),
        *seal.notices,
        *seal.models,
    }
    timelines = [Timeline.of(History(folder / name), seal) for name in sorted(names)]
    news = [item for timeline in timelines for item in news_in(timeline)]
    cache = Cache(folder, "pages")
    report = history_report(timelines, seal.config_error, cache)
    drawings = {
        chart.name: cache.get_or_compute(digest(chart), partial(svg, chart))
        for chart in report.charts()
    }
    pages = {
        PAGE: html_page(report, templates, drawings).encode(),
        MARKDOWN: markdown_summary(timelines, news, seal.config_error).encode(),
        METRICS_CSV: csv_bytes(history_metrics(timelines)),
    }
    seal_pages(folder, seal, pages)
    cache.save()
    return news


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


def _publish(plan: ReviewConfig, reviewed: list[Reviewed]) -> list[News]:
    """Bring the seal's notices and the pages up to date, and return the news."""
    folder, jobs = plan.settings.history, {job.settings.name: job for job in plan.jobs}
    gate = (
        VERDICTS[VERDICTS.index(plan.settings.fail_on) :] if plan.settings.fail_on else DEFAULT_GATE
    )
    with atomic.writing(folder), atomic.locked(folder / LOCK):
        atomic.recover(folder)
        seal = read_seal(folder) or Seal()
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
        }
        seal = seal.model_copy(
            update=facts | {"retired": tuple(sorted(retired)), "config_error": None}
        )

        def news_in(timeline: Timeline) -> Iterable[News]:
            if (job := jobs.get(timeline.model)) is None:
                return ()
            outcomes = [outcome for outcome in reviewed if outcome.model == timeline.model]
            return news_of(
                timeline, outcomes, gate, job.settings.labels_due, missed[timeline.model]
            )

        return _write_pages(folder, seal, plan.settings.templates, news_in)


def _read_config(
    config: Path, period: str | None, force: bool, flags: Mapping[str, Any], data: Any
) -> ReviewConfig:
    """Read the config. A mistake in it replaces the last run's summary, which would mislead."""
    try:
        plan = read_review(config, period, force, flags, data)
        check_templates(plan.settings.templates)
    except InputError as error:
        folder = history_named_in(config)
        with suppress(InputError, OSError):
            if (folder / PAGE).exists():
                with atomic.locked(folder / LOCK):
                    message = str(error).replace(f"{config.absolute().parent}{os.sep}", "")
                    seal = (read_seal(folder) or Seal()).model_copy(
                        update={"config_error": message}
                    )
                    _write_pages(folder, seal, None, lambda _: ())
        raise
    return plan


def run_review(
    config: Path, period: str | None, force: bool, flags: Mapping[str, Any], data: Any = None
) -> Run:
    """Review every model of a config, and write the history's pages."""
    plan = _read_config(config, period, force, flags, data)
    folder = plan.settings.history
    with atomic.writing(folder):
        atomic.require_writable(folder.resolve() / PAGE)
        with atomic.locked(folder / LOCK):
            write_seal(folder, (read_seal(folder) or Seal()).model_copy(update={"running": True}))

    def lost(job: ModelReview, why: str) -> list[Reviewed]:
        return [failure(job.settings.name, job.period, why)]

    with mapper(plan.settings) as run:
        reviewed = [
            outcome for outcomes in run(review_model, plan.jobs, lost) for outcome in outcomes
        ]
    for name in filter(plan.retired.get, plan.retired):
        forget_retired(folder / name)
    return Run(folder, reviewed, _publish(plan, reviewed))


def review(
    config: str | os.PathLike[str],
    period: str | None = None,
    data: Any = None,
    *,
    force: bool = False,
) -> list[Reviewed]:
    r"""Review one period as `fairaudit review` does, or without one, all that are due.

    Args:
        config: The review's TOML file.
        period: The one period to review, such as "2026-Q4".
        data: A table in memory that takes the place of the config's.
        force: Whether to review a period again although its inputs or settings have changed.

    Returns:
        An item for each model and period. It has a `model`, a `period`, a `status`, a `verdict`
        and a `result`.

    Raises:
        InputError: If a model's input is at fault. The other models are reviewed first.
        PluginError: If anything else stopped a model. The other models are reviewed first.

    Examples:
        >>> from pathlib import Path
        >>> settings = ['score = "score"', 'attributes = ["age"]', 'fair = "fair"']
        >>> settings += ["tolerance = 2", "correct = false"]
        >>> _ = Path("review.toml").write_text("\n".join(settings))
        >>> rng = np.random.default_rng(0)
        >>> rows = pd.DataFrame({"age": rng.uniform(20, 70, 200), "fair": rng.normal(50, 10, 200)})
        >>> rows["score"] = rows["fair"] + 0.5 * (rows["age"] - 45) + rng.normal(size=200)
        >>> [(r.period, r.status) for r in fairaudit.review("review.toml", "2025-Q4", rows)]
        [('2025-Q4', 'fail')]
    """
    name = None if period is None else str(period)
    with progress.shown():
        reviewed = run_review(Path(config), name, force, {}, data).reviewed
    if failed := [outcome for outcome in reviewed if outcome.error]:
        kind = InputError if all(outcome.bad_input for outcome in failed) else PluginError
        raise kind(
            "\n".join(f"{outcome.model}, {outcome.period}: {outcome.error}" for outcome in failed)
        )
    return reviewed
