"""A review's TOML file: audit settings shared by one or more models, and where history lives."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pydantic import Field

from fairaudit.errors import InputError, raise_all
from fairaudit.inputs.config import merged_settings, read_toml, with_paths
from fairaudit.inputs.settings import Computing, Count, Settings, Verdict, problems_with
from fairaudit.reviews.calendar import Every, period_name
from fairaudit.workflows.job import Job, checked

FOLDER_NAME = r"\w(?:[\w .+-]{0,62}[\w+-])?"
NAME_RULE = "use up to 64 letters, digits, spaces, dots and hyphens, since it names a folder"
TOP_FILES = (".html", ".md", "history.json", "metrics.csv")


class ReviewSettings(Computing):
    history: Path
    templates: Path | None = None
    fail_on: Verdict | None = None
    models: list[dict[str, Any]] = [{}]  # noqa: RUF012  (pydantic copies defaults)


class ModelSettings(Settings):
    name: str = Field("model", description="The model's name, and its folder in the history.")
    date: str | None = Field(None, description="Column that dates each row of one long table.")
    every: Every | None = Field(None, description="The periods that a dated table is cut into.")
    keep_rows: Count | None = Field(
        None, ge=0, description="How many of the latest periods keep people's rows; 0 for none."
    )


@dataclass(frozen=True)
class ModelReview:
    """One model's work in one `period`, or in every period of its dated table if that is None.

    `by_period` are the settings whose paths name the period.
    """

    audit: Job[ModelSettings]
    period: str | None
    folder: Path
    templates: Path | None
    force: bool
    by_period: frozenset[str]

    @property
    def settings(self) -> ModelSettings:
        return self.audit.settings


def _model_problems(job: ModelReview, names: list[str]) -> list[str]:
    settings, name, period = job.settings, job.settings.name, job.period
    undated = settings.date is None or bool(job.by_period)
    return [
        problem
        for wrong, problem in (
            (
                not re.fullmatch(FOLDER_NAME, name) or name.casefold().endswith(TOP_FILES),
                f"The model name {name!r} will not do: {NAME_RULE}.",
            ),
            (
                names.count(name.casefold()) > 1,
                f"Two models are called {name!r}. Give each its own `name`.",
            ),
            (
                (settings.date is None) != (settings.every is None),
                f"Model {name!r}: `date` and `every` go together.",
            ),
            (
                period is None and undated,
                f"Model {name!r}: --all needs `date`, `every`, and paths without {{period}}.",
            ),
            (
                period and settings.every and period_name(period, settings.every) != period,
                f"The period {period!r} is no {settings.every}, such as "
                f"{period_name('2026-12', settings.every or 'month')}.",
            ),
        )
        if wrong
    ]


def read_review(
    path: Path, period: str | None, force: bool, flags: Mapping[str, object], data: object = None
) -> tuple[ReviewSettings, list[ModelReview]]:
    written = {"history": "history"} | read_toml(path)
    values = with_paths(written, path.parent, period) | dict(flags)
    top = {key: values.pop(key) for key in ReviewSettings.model_fields if key in values}
    problems = problems_with(ReviewSettings, top)
    if period is not None and not re.fullmatch(FOLDER_NAME, period):
        problems.append(f"The period {period!r} will not do: {NAME_RULE}.")
    listed = top.get("models", [{}])
    tables = [own for own in listed if isinstance(own, dict)] if isinstance(listed, list) else []
    models, given = [], {} if data is None else {"data": data}
    for own in tables or [{}]:
        paths = {key: (written | own).get(key) for key in ("data", "labels", "reference")}
        by_period = {key for key in paths.keys() - given.keys() if "{period}" in str(paths[key])}
        try:
            settings = merged_settings(values, with_paths(own, path.parent, period)) | given
            models.append((checked(settings, ModelSettings), frozenset(by_period)))
        except InputError as error:
            prefix = f"Model {own['name']!r}: " if "name" in own else ""
            problems += [prefix + problem for problem in error.problems]
    review = ReviewSettings(history=Path()) if problems else ReviewSettings.model_validate(top)
    history, templates = review.history.resolve(), review.templates and review.templates.resolve()
    jobs = [
        ModelReview(job, period, history / job.settings.name, templates, force, by_period)
        for job, by_period in models
    ]
    names = [job.settings.name.casefold() for job in jobs]
    problems += [problem for job in jobs for problem in _model_problems(job, names)]
    raise_all(list(dict.fromkeys(problems)))
    return review, jobs
