"""One scheduled review: every model's periods, and then the pages that they share."""

import os
from collections.abc import Mapping
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

from fairaudit import atomic, progress
from fairaudit.errors import InputError
from fairaudit.reports.html import check_templates
from fairaudit.reviews.answer import Answer
from fairaudit.reviews.config import ModelReview, ReviewConfig, history_named_in, read_review
from fairaudit.reviews.layout import LOCK, PAGE
from fairaudit.reviews.model import ModelRun, failure, forget_retired, review_model
from fairaudit.reviews.publishing import publish, publish_config_error
from fairaudit.reviews.replay import Request
from fairaudit.reviews.seal import Seal, read_seal, write_seal
from fairaudit.workflows.workers import mapper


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
                message = str(error).replace(f"{config.absolute().parent}{os.sep}", "")
                publish_config_error(folder, message)
        raise
    return plan


def run_in_full(
    config: Path,
    period: str | None,
    force: bool,
    flags: Mapping[str, Any],
    data: Any,
    request: Request | None,
) -> Answer:
    """Review every model of a config, and write the history's pages.

    `request` is the hash of these arguments, taken before any input was read. With it, the run
    leaves what `replay.replay` needs.
    """
    plan = _read_config(config, period, force, flags, data)
    folder = plan.settings.history
    with atomic.writing(folder):
        atomic.require_writable(folder.resolve() / PAGE)
        with atomic.locked(folder / LOCK):
            write_seal(folder, (read_seal(folder) or Seal()).model_copy(update={"running": True}))

    def lost(job: ModelReview, why: str) -> ModelRun:
        return ModelRun(job.settings.name, [failure(job.settings.name, job.period, why)])

    with progress.shown(), mapper(plan.settings) as run:
        runs = list(run(partial(review_model, rehearse=request is not None), plan.jobs, lost))
    for name in filter(plan.retired.get, plan.retired):
        forget_retired(folder / name)
    if request and request != Request.of(config, period, flags, data):
        request = None  # an input changed, or the day did, while the run was reading
    return publish(plan, runs, request)
