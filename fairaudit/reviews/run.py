"""One scheduled review: every model's periods, and then the pages that they share."""

import os
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from fairaudit import atomic, progress
from fairaudit.errors import InputError, PluginError
from fairaudit.reports.html import check_templates
from fairaudit.reviews.config import ModelReview, ReviewConfig, history_named_in, read_review
from fairaudit.reviews.layout import LOCK, PAGE
from fairaudit.reviews.model import ModelRun, Reviewed, failure, forget_retired, review_model
from fairaudit.reviews.publishing import publish, publish_config_error
from fairaudit.reviews.replay import Answer, Request
from fairaudit.reviews.seal import Seal, read_seal, write_seal
from fairaudit.workflows.workers import mapper


@dataclass(frozen=True)
class Run:
    """What became of each period in one run, and what the run has to report."""

    reviewed: list[Reviewed]
    answer: Answer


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


def run_review(
    config: Path,
    period: str | None,
    force: bool,
    flags: Mapping[str, Any],
    data: Any = None,
    request: Request | None = None,
) -> Run:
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

    with mapper(plan.settings) as run:
        runs = list(run(partial(review_model, rehearse=request is not None), plan.jobs, lost))
    for name in filter(plan.retired.get, plan.retired):
        forget_retired(folder / name)
    if request and request != Request.of(config, period, flags):
        request = None  # an input changed, or the day did, while the run was reading
    reviewed = [outcome for model_run in runs for outcome in model_run.reviewed]
    return Run(reviewed, publish(plan, runs, request))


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
