"""A review's TOML file: audit settings shared by one or more models, and where history lives."""

import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from fairaudit.errors import InputError, raise_all
from fairaudit.inputs.config import merged_settings, read_toml, with_paths
from fairaudit.inputs.settings import Computing, Settings, Verdict, problems_with
from fairaudit.workflows.job import Job, checked

FOLDER_NAME = r"\w(?:[\w .+-]{0,62}[\w+-])?"
NAME_RULE = "use up to 64 letters, digits, spaces, dots and hyphens, since it names a folder"


class ReviewSettings(Computing):
    history: Path
    templates: Path | None = None
    fail_on: Verdict | None = None
    models: list[dict[str, Any]] = [{}]  # noqa: RUF012  (pydantic copies defaults)


class ModelSettings(Settings):
    name: str = "model"


@dataclass(frozen=True)
class ModelReview:
    """One model's work in one period."""

    audit: Job[ModelSettings]
    period: str
    folder: Path
    templates: Path | None
    force: bool

    @property
    def settings(self) -> ModelSettings:
        return self.audit.settings


def read_review(
    path: Path, period: str, force: bool, flags: dict[str, Any]
) -> tuple[ReviewSettings, list[ModelReview]]:
    values = with_paths({"history": "history"} | read_toml(path), path.parent, period) | flags
    top = {key: values.pop(key) for key in ReviewSettings.model_fields if key in values}
    problems = problems_with(ReviewSettings, top)
    if not re.fullmatch(FOLDER_NAME, period):
        problems.append(f"The period {period!r} will not do: {NAME_RULE}.")
    listed = top.get("models", [{}])
    tables = [own for own in listed if isinstance(own, dict)] if isinstance(listed, list) else []
    models = []
    for own in tables or [{}]:
        own = merged_settings(values, with_paths(own, path.parent, period))
        try:
            models.append(checked(own, ModelSettings))
        except InputError as error:
            prefix = f"Model {own['name']!r}: " if "name" in own else ""
            problems += [prefix + problem for problem in error.problems]
    names = [settings.name.casefold() for settings in (job.settings for job in models)]
    for settings in (job.settings for job in models):
        if not re.fullmatch(FOLDER_NAME, settings.name) or settings.name.endswith((".html", ".md")):
            problems.append(f"The model name {settings.name!r} will not do: {NAME_RULE}.")
        if names.count(settings.name.casefold()) > 1:
            problems.append(f"Two models are called {settings.name!r}. Give each its own `name`.")
    raise_all(list(dict.fromkeys(problems)))
    review = ReviewSettings.model_validate(top)
    templates = review.templates and review.templates.resolve()
    return review, [
        ModelReview(job, period, review.history.resolve() / job.settings.name, templates, force)
        for job in models
    ]
