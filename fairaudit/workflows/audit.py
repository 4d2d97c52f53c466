"""`fairaudit.audit`: check the settings, read the people, run the pipeline."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, Literal, TypeVar

from fairaudit import progress
from fairaudit.errors import InputError, raise_all
from fairaudit.fitting.recipe import Recipe
from fairaudit.inputs.partitions import is_partitioned
from fairaudit.inputs.people import People, input_files, read_people
from fairaudit.inputs.settings import Method, Settings, problems_with
from fairaudit.registry import discover
from fairaudit.workflows.pipeline import Inherited, audit_people
from fairaudit.workflows.result import Result
from fairaudit.workflows.sampling import sample_people
from fairaudit.workflows.workers import mapper

Checked = TypeVar("Checked", bound=Settings)


def checked(
    values: Mapping[str, Any], model: type[Checked], problems: Sequence[str] = ()
) -> tuple[Checked, Recipe]:
    """The validated settings and their components, or one error that lists every mistake."""
    problems = [*problems, *problems_with(model, values)]
    method = {
        key: values[key]
        for key in Method.model_fields
        if key in values and not problems_with(Method, {key: values[key]})
    }
    plugins = values.get("plugins")
    allowed = [plugins] if isinstance(plugins, str) else plugins
    try:
        registry = discover(list(map(str, allowed)) if isinstance(allowed, list | tuple) else None)
        recipe = Recipe.of(Method(**method), registry)
    except InputError as error:
        problems += error.problems
    raise_all(problems)
    return model.model_validate(values), recipe


def people_for(settings: Settings) -> People:
    if settings.correct and settings.device != "cpu":
        from fairaudit.fitting.runtime import require_device

        require_device(settings.device)
    if not is_partitioned(settings.data):
        return read_people(settings)
    with mapper(settings) as run:
        return sample_people(settings, run)


def run_audit(
    settings: Settings, recipe: Recipe, people: People, inherited: Inherited | None = None
) -> Result:
    with progress.shown():
        record = audit_people(people, settings, recipe, input_files(settings), inherited)
    partitions = Path(settings.data).resolve() if people.totals else None
    return Result(record, index=people.index, partitions=partitions, computing=settings)


def audit(
    data: Any,
    *,
    score: str,
    attributes: Sequence[str] | str,
    fair: str | None = None,
    labels: Any = None,
    reference: Any = None,
    id: str | None = None,
    features: Sequence[str] = (),
    groups: Sequence[str] = (),
    instruments: Sequence[str] = (),
    cluster: str | None = None,
    inclusion_probability: str | None = None,
    tolerance: float | None = None,
    threshold: float | None = None,
    correct: bool = True,
    seed: int = 0,
    estimator: str = "auto",
    refiner: str = "auto",
    distance: str = "exact-w1",
    baselines: Sequence[str] | None = None,
    distance_weight: float | Literal["auto"] = "auto",
    epochs: int | None = None,
    learning_rate: float | None = None,
    options: Mapping[str, Mapping[str, Any]] | None = None,
    **other_settings: Any,
) -> Result:
    """Measure the bias of `score` along `attributes`, and fit a correction.

    `data` is a path, a DataFrame or an xarray Dataset. Fair scores come from the column `fair`,
    or from the table `labels`, joined on `id`. `reference` is an array, a path, a scipy.stats
    distribution or a `Reference`. docs/reference.md describes every setting.

    Raises `InputError` on bad input.
    """
    given = {name: value for name, value in locals().items() if name != "other_settings"}
    settings, recipe = checked(given | other_settings | {"options": options or {}}, Settings)
    return run_audit(settings, recipe, people_for(settings))
