"""A study's TOML file, resolved into cells: one per scenario, method, label share and seed."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

from pydantic import Field, field_validator

from fairaudit.errors import InputError, listed, raise_all, suggestion
from fairaudit.fitting.recipe import Recipe, step_names
from fairaudit.fitting.result import LABELS_ONLY, UNCORRECTED
from fairaudit.inputs.config import merged_options, merged_settings, read_toml
from fairaudit.inputs.settings import Count, Method, Names, Number, Strict, validated
from fairaudit.registry import Component, ComponentDescription, Registry, discover
from fairaudit.studies.cube import Published

BUILT_IN = Path(__file__).parents[1] / "data" / "studies"
OVERRIDES = ("epochs", "learning_rate", "distance_weight", "device")

Shares = Annotated[list[Annotated[Number, Field(ge=0, le=1)]], Field(min_length=1)]


class Scenario(Strict):
    """A generator of data with a known truth, and its options."""

    name: str
    generator: str | None = None  # by default, the name
    options: dict[str, Any] = Field({})


class StudyMethod(Method):
    """A baseline, or a correction. With a name alone, it is the component of that name."""

    name: str
    baseline: str | None = None
    scenarios: Names | None = None
    label_shares: Shares | None = None
    seeds: Count | None = Field(None, ge=1)


class StudySettings(Strict):
    """The keys of a study's TOML file."""

    title: str = "Study"
    notes: list[str] = Field([])
    scenarios: list[Scenario] = Field(min_length=1)
    methods: list[StudyMethod] = Field([StudyMethod(name="default")], min_length=1)
    label_shares: Shares = Field([0.01])
    seeds: Count = Field(3, ge=1, le=1000)
    options: dict[str, dict[str, Any]] = Field({})
    plugins: Names | None = None
    published: list[Published] = Field([])
    quick: dict[str, Any] = Field({})

    @field_validator("scenarios", "methods", mode="before")
    @classmethod
    def _names_as_tables(cls, items: Any) -> Any:
        if not isinstance(items, list):
            return items
        return [{"name": item} if isinstance(item, str) else item for item in items]


@dataclass(frozen=True)
class Cell:
    """One run of a study: a method on a scenario, at one share of labels and one seed."""

    scenario: str
    method: str
    label_share: float
    seed: int
    generator: Component
    recipe: Recipe | None  # None for the score as it is

    def components(self) -> list[ComponentDescription]:
        return [self.generator.describe(), *(self.recipe.described() if self.recipe else ())]

    def training(self) -> dict[str, str | float | None]:
        """Return the training settings, which are empty for a method that does not train."""
        if self.recipe is None or self.recipe.correction is not None:
            return {}
        return self.recipe.method.model_dump(include={"estimator", *OVERRIDES})


def built_in_studies() -> list[str]:
    return sorted(path.stem for path in BUILT_IN.glob("*.toml"))


def read_study(
    name: str, quick: bool, flags: Mapping[str, Any]
) -> tuple[StudySettings, dict[str, Any]]:
    """Return the study, and the training settings that hold for all its methods."""
    if name not in built_in_studies() and Path(name).suffix.lower() != ".toml":
        nearest = suggestion(name, built_in_studies())
        raise InputError(f"No study is called {name!r}, and it is no .toml file. {nearest}")
    values = read_toml(BUILT_IN / f"{name}.toml" if name in built_in_studies() else Path(name))
    if quick:
        smaller = values.get("quick")
        values = merged_settings(
            values, {"seeds": 1} | (smaller if isinstance(smaller, dict) else {})
        )
    values = merged_settings(values, flags)
    overrides = {key: values.pop(key) for key in OVERRIDES if key in values}
    validated(Method, overrides)
    study = validated(StudySettings, values)
    if quick or "seeds" in flags:
        # The flag holds for every method, while the quick size only ever lowers a method's seeds.
        methods = []
        for method in study.methods:
            is_overridden = method.seeds and ("seeds" in flags or method.seeds > study.seeds)
            methods.append(method.model_copy(update={"seeds": None}) if is_overridden else method)
        study = study.model_copy(update={"methods": methods})
    return study, overrides


def _meant_by_name(method: StudyMethod, registry: Registry) -> dict[str, str | float]:
    """Return the settings that a bare name stands for."""
    if method.model_fields_set & {"baseline", "correction", "estimator", "refiner", "distance"}:
        return {}
    if method.name == LABELS_ONLY:
        return {"distance_weight": 0}
    kinds = {
        e.spec.name: e.spec.kind
        for e in registry.entries
        if e.spec.kind not in ("generator", "analysis")
    }
    bare = method.name.rpartition(":")[2]
    if bare in kinds:
        return {kinds[bare]: method.name}
    if method.name != "default" and not method.model_fields_set & set(Method.model_fields):
        known = ["default", UNCORRECTED, LABELS_ONLY, *kinds]
        hint = suggestion(bare, known) + registry.broken_hint()
        raise InputError(f"No method is called {method.name!r}. {hint}")
    return {}


def _recipe_of(
    method: StudyMethod, study: StudySettings, overrides: dict[str, Any], registry: Registry
) -> Recipe | None:
    if method.name == UNCORRECTED:
        return None
    values = method.model_dump() | overrides | _meant_by_name(method, registry)
    values |= {"correction": values["baseline"] or values["correction"], "baselines": []}
    chosen = Method(**{key: values[key] for key in Method.model_fields})
    used = [name.rpartition(":")[2] for name in (chosen.correction, *step_names(chosen).values())]
    raise_all(
        [
            f"The method {method.name!r} has options for {name!r}, which it does not use."
            for name in method.options
            if name.rpartition(":")[2] not in used
        ]
    )
    options = merged_options(method.options, study.options)
    return Recipe.of(chosen.model_copy(update={"options": options}), registry)


def _naming_problems(study: StudySettings, registry: Registry) -> list[str]:
    scenarios, methods = [s.name for s in study.scenarios], [m.name for m in study.methods]
    known = [entry.spec.name for entry in registry.entries]
    problems = [
        f"Options were given for {name!r}, which is no component. {suggestion(name, known)}"
        for name in study.options
        if name not in known
    ]
    for names in (scenarios, methods):
        if repeated := {name for name in names if names.count(name) > 1}:
            problems.append(f"{listed(sorted(repeated))} is listed twice. Give each its own name.")
    return problems + [
        f"The method {method.name!r} names no scenario {name!r}. {suggestion(name, scenarios)}"
        for method in study.methods
        for name in method.scenarios or ()
        if name not in scenarios
    ]


def cells_of(study: StudySettings, overrides: dict[str, Any]) -> list[Cell]:
    """Return every cell of the study. One error lists every mistake."""
    registry = discover(study.plugins)
    problems, generators, recipes = _naming_problems(study, registry), {}, {}
    for scenario in study.scenarios:
        name = scenario.generator or scenario.name
        try:
            options = merged_options({name.rpartition(":")[2]: scenario.options}, study.options)
            generators[scenario.name] = registry.choose("generator", name, options)
        except InputError as error:
            problems += error.problems
    for method in study.methods:
        try:
            recipes[method.name] = _recipe_of(method, study, overrides, registry)
        except InputError as error:
            problems += error.problems
    raise_all(problems)
    return [
        Cell(name, method.name, share, seed, generator, recipes[method.name])
        for name, generator in generators.items()
        for method in study.methods
        if method.scenarios is None or name in method.scenarios
        for share in sorted(set(method.label_shares or study.label_shares))
        for seed in range(method.seeds or study.seeds)
    ]
