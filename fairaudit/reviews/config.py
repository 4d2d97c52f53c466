"""A review's TOML file: audit settings shared by one or more models, and where history lives."""

import re
import tomllib
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from pydantic import Field

from fairaudit.errors import InputError, raise_all
from fairaudit.inputs.config import merged_settings, read_toml, with_paths
from fairaudit.inputs.settings import Computing, Count, Names, Settings, Verdict, problems_with
from fairaudit.reviews.calendar import Every, period_name
from fairaudit.reviews.layout import DEFAULT_HISTORY
from fairaudit.workflows.job import Job, checked

FOLDER_NAME = r"\w(?:[\w .+-]{0,62}[\w+-])?"
NAME_RULE = "use up to 64 letters, digits, spaces, dots and hyphens, since it names a folder"
TOP_FILES = (".html", ".md", "history.json", "metrics.csv")


class ReviewSettings(Computing):
    """The settings that hold for a whole review."""

    history: Path
    templates: Path | None = None
    fail_on: Verdict | None = None
    retired: Names = []  # noqa: RUF012
    models: list[dict[str, Any]] = [{}]  # noqa: RUF012  (pydantic copies defaults)


class ModelSettings(Settings):
    """One model's audit settings, and those of its schedule."""

    name: str = Field("model", description="The model's name, and its folder in the history.")
    date: str | None = Field(None, description="Column that dates each row of one long table.")
    every: Every | None = Field(None, description="The periods that a dated table is cut into.")
    keep_rows: Count | None = Field(
        None, ge=0, description="How many of the latest periods keep people's rows; 0 for none."
    )
    labels_due: Count | None = Field(
        None, ge=0, le=120, description="Periods after which a period's labels are complete."
    )
    baseline: str | None = Field(
        None, description="The period that later ones are held against; by default the first."
    )
    renamed: dict[str, str] = Field({}, description="Each old column name, with its new one.")

    @property
    def new_names(self) -> dict[str, str]:
        """Each renamed column's new name, by its old one.

        A pair may be written either way round, since only one of the two is in use.
        """
        used = {self.score, *self.attributes, *self.groups}
        return {a: b for a, b in self.renamed.items() if a not in used} | {
            b: a for a, b in self.renamed.items() if a in used
        }


@dataclass(frozen=True)
class ModelReview:
    """One model's work in one `period`, or in every period that is due if that is None.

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

    def of_period(self, period: str) -> "ModelReview":
        """Return this review with the period filled in wherever a path holds `{period}`."""
        paths = {key: getattr(self.settings, key) for key in self.by_period}
        texts = {k: list(map(str, v)) if isinstance(v, list) else str(v) for k, v in paths.items()}
        settings = self.settings.model_copy(update=with_paths(texts, Path(), period))
        return replace(self, audit=replace(self.audit, settings=settings), period=period)


@dataclass(frozen=True)
class ReviewConfig:
    """A validated config, with a job for each model that is still reviewed.

    `retired` has the other models, each with whether it forgets its rows.
    """

    settings: ReviewSettings
    jobs: list[ModelReview]
    retired: dict[str, bool]


def _model_problems(job: ModelReview, names: list[str]) -> Iterator[str]:
    settings, name, period = job.settings, job.settings.name, job.period
    if names.count(name.casefold()) > 1:
        yield f"Two models are called {name!r}. Give each its own `name`."
    if (settings.date is None) != (settings.every is None):
        yield f"Model {name!r}: `date` and `every` go together."
    if period is None and settings.date is None and "data" not in job.by_period:
        yield (
            f"Model {name!r}: give --period, or put {{period}} in the data's path, or set `date` "
            "and `every`."
        )
    if period and settings.every and period_name(period, settings.every) != period:
        yield (
            f"The period {period!r} is no {settings.every}, such as "
            f"{period_name('2026-12', settings.every)}."
        )


def history_named_in(path: Path) -> Path:
    """Return the history folder that a config names, even if the config is not valid TOML."""
    with suppress(OSError, ValueError):
        line = re.search(r"(?m)^\s*history\s*=.*", path.read_text("utf-8-sig", "replace"))
        if line:
            return Path(with_paths(tomllib.loads(line[0]), path.parent)["history"])
    return path.parent.absolute() / DEFAULT_HISTORY


def read_review(
    path: Path, period: str | None, force: bool, flags: Mapping[str, Any], data: Any = None
) -> ReviewConfig:
    """Read and validate a review's config. One error lists every mistake.

    `data`, if given, takes the place of the config's.
    """
    written = {"history": DEFAULT_HISTORY} | read_toml(path)
    values = with_paths(written, path.parent) | dict(flags)
    shared = {"retired": values.pop("retired")} if isinstance(values.get("retired"), bool) else {}
    top = {key: values.pop(key) for key in ReviewSettings.model_fields if key in values}
    problems = problems_with(ReviewSettings, top)
    review = ReviewSettings(history=Path()) if problems else ReviewSettings.model_validate(top)
    if period is not None and not re.fullmatch(FOLDER_NAME, period):
        problems.append(f"The period {period!r} will not do: {NAME_RULE}.")
    listed = top.get("models", [{}])
    tables = []
    if isinstance(listed, list):
        tables = [shared | table for table in listed if isinstance(table, dict)]
    history, templates = review.history.resolve(), review.templates and review.templates.resolve()
    jobs = []
    in_memory = {} if data is None else {"data": data}
    retired = dict.fromkeys(review.retired, "keep_rows" in values)
    for table in tables or [shared]:
        name, is_retired = str((values | table).get("name", "model")), table.pop("retired", False)
        if not isinstance(is_retired, bool):
            problems.append(f"Model {name!r}: `retired` should be true or false.")
        elif is_retired or name in retired:
            retired[name] = "keep_rows" in values | table
            continue
        paths = {
            key: (written | table).get(key) for key in ("data", "labels", "reference", "model")
        }
        by_period = frozenset(
            k for k in paths.keys() - in_memory.keys() if "{period}" in str(paths[k])
        )
        try:
            job = checked(
                merged_settings(values, with_paths(table, path.parent)) | in_memory, ModelSettings
            )
            jobs.append(ModelReview(job, period, history / name, templates, force, by_period))
        except InputError as error:
            prefix = f"Model {name!r}: " if "name" in table else ""
            problems += [prefix + problem for problem in error.problems]
    names = [*(job.settings.name for job in jobs), *retired]
    problems += [
        f"The model name {name!r} will not do: {NAME_RULE}."
        for name in names
        if not re.fullmatch(FOLDER_NAME, name) or name.casefold().endswith(TOP_FILES)
    ]
    problems += [
        p for job in jobs for p in _model_problems(job, [name.casefold() for name in names])
    ]
    raise_all(list(dict.fromkeys(problems)))
    return ReviewConfig(review, jobs, retired)
