"""The settings of one audit, checked together with the components that they name."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Generic, TypeVar

from fairaudit.errors import InputError, raise_all, suggestion
from fairaudit.evidence.analyses import ChosenAnalysis, choose_analyses
from fairaudit.fitting.recipe import Recipe, named_steps
from fairaudit.inputs.settings import Filing, Method, Settings, problems_with
from fairaudit.registry import discover

Checked = TypeVar("Checked", bound=Settings, covariant=True)
# For the required settings, so that the components can be checked even if those are wrong.
STAND_IN = {"data": None, "score": ""}


@dataclass(frozen=True)
class Job(Generic[Checked]):
    """An audit's validated settings, with the correction's recipe and the analyses."""

    settings: Checked
    recipe: Recipe
    analyses: list[ChosenAnalysis]

    @property
    def extras(self) -> list[str]:
        """The texts in the analyses' options, any of which may name a column of the data."""
        return list(
            dict.fromkeys(name for analysis in self.analyses for name in analysis.columns())
        )


def named_parts(method: Method) -> list[str]:
    """Return the components of the correction that the user chose, in words."""
    baselines = [*(method.baselines or ()), *{method.correction} - {"default"}]
    return named_steps(method) + [f"the baseline {name!r}" for name in baselines]


def _unused_options(method: Method, recipe: Recipe, analyses: list[ChosenAnalysis]) -> list[str]:
    parts = [
        *recipe.fitted(),
        *recipe.baselines.values(),
        *(analysis.component for analysis in analyses),
    ]
    used = sorted({part.spec.name for part in parts})
    return [
        f"Options were given for {name!r}, which this run does not use. {suggestion(name, used)}"
        for name in method.options
        if name.rpartition(":")[2] not in used
    ]


def checked(
    values: Mapping[str, object], model: type[Checked], problems: Sequence[str] = ()
) -> Job[Checked]:
    """Return the validated job, or raise one error that lists `problems` and every mistake."""
    problems = [*problems, *problems_with(model, values)]
    valid = {
        key: values[key]
        for key in (*Method.model_fields, "plugins", "analyses", "correct")
        if key in values and not problems_with(Settings, {key: values[key], **STAND_IN})
    }
    settings = Settings.model_validate(valid | STAND_IN)
    registry, recipe, analyses = discover(settings.plugins), None, None
    try:
        recipe = Recipe.of(settings, registry)
    except InputError as error:
        problems += error.problems
    try:
        analyses = choose_analyses(settings.analyses, settings, registry)
    except InputError as error:
        problems += error.problems
    if recipe and analyses is not None:
        problems += _unused_options(settings, recipe, analyses)
    if analyses is not None and isinstance(filing := values.get("filing"), Mapping):
        known = [
            *Filing.model_fields,
            *(key for analysis in analyses for key in analysis.spec.filing),
        ]
        problems += [
            f"There is no setting 'filing.{key}'. {suggestion(key, known)}"
            for key in filing
            if key not in known
        ]
    if not settings.correct and not problems:
        problems += [f"With --no-correct, {part} would not run." for part in named_parts(settings)]
    if values.get("model") is None:
        problems += [
            f"The setting {key!r} needs a model. Give --model, or leave it out."
            for key in ("model_inputs", "model_output")
            if values.get(key) not in (None, [])
        ]
    if not any(
        values.get(key)
        for key in ("attributes", "groups", "cuts", "group_probabilities", "analyses")
    ):
        problems.append("Name what to compare by: --attribute, --group, or both.")
    raise_all(problems)
    assert recipe and analyses is not None
    return Job(model.model_validate(values), recipe, analyses)
