"""Discovery and lookup of components, and the guard that blames the right plugin."""

from __future__ import annotations

import pkgutil
import re
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cache
from importlib import metadata
from typing import Any, get_args

import numpy as np
import pluggy
from pydantic import BaseModel, ValidationError

from fairaudit.contract import hooks
from fairaudit.contract.analysis import is_decision
from fairaudit.contract.case import Array, Case, State
from fairaudit.contract.protocols import Finding, HasFindings
from fairaudit.contract.records import API_VERSION, SPECS, AnalysisSpec, Need, Spec, plural
from fairaudit.errors import InputError, PluginError, QuestionError, raise_all, suggestion
from fairaudit.frozen import Frozen

BUILT_IN = "fairaudit-toolkit"
SCRIPT = "script"
RESERVED_NAMES = ("auto", "uncorrected", "corrected", "labels-only", "sighted")
STORED_NAMES = (  # groups of result.nc, files of the folder, and sections of the report
    *(
        "case",
        "reference",
        "estimates",
        "heldout",
        "bias",
        "distributions",
        "training",
        "kept",
        "windows",
    ),
    *("report", "summary", "correction", "findings", "filing", "signature", "provenance"),
)
HOOKS = {f"fairaudit_{plural(kind)}": spec for kind, spec in SPECS.items()}
HOW_TO_SUPPLY = {
    "grid": "a grid: rows that fill evenly spaced attribute values exactly once",
    "labels": "labels (--fair or --labels)",
    "reference": "a reference (--reference)",
    "instruments": "instruments (--instrument)",
    "attributes": "an attribute (--attribute)",
    "groups": "a group (--group)",
    "controls": "controls (--control)",
    "raters": "labels by several raters (--fair for each, or --rater)",
    "challenger": "another model's score (--challenger)",
    "threshold": "a cut-off (--threshold)",
    "decisions": "a cut-off (--threshold), or a score of two values",
    "model": "the scoring model (--model)",
    "ratios": "the ratio scale (--scale ratio), and labels above zero",
}


def supplies(case: Case, need: Need, threshold: float | None = None) -> bool:
    tests: dict[Need, Callable[[], object]] = {
        "grid": case.grid,
        "labels": lambda: case.labelled.any(),
        "reference": lambda: case.reference,
        "instruments": lambda: case.instrument_names,
        "attributes": lambda: case.attribute_names,
        "groups": lambda: case.groups or case.chances,
        "controls": lambda: case.controls,
        "raters": lambda: case.labels.rater,
        "challenger": lambda: case.challenger is not None,
        "threshold": lambda: threshold is not None,
        "decisions": lambda: threshold is not None or is_decision(case.score),
        "model": lambda: case.design.has_model,
        "ratios": lambda: case.scale.relative and not (case.fair <= 0).any(),
    }
    return bool(tests[need]())


class Described(Frozen):
    """A component as a record names it. An estimator's `start` says what the refiner was given."""

    kind: str
    name: str
    distribution: str
    version: str
    options: dict[str, Any]
    start: str | None = None


@dataclass(frozen=True)
class Provided:
    """A component's record, and who provides it."""

    spec: Spec
    distribution: str
    version: str

    def __str__(self) -> str:
        return f"{self.spec.kind} {self.spec.name!r} from {self.distribution} {self.version}"


@dataclass(frozen=True)
class Component:
    """An entry with validated options, ready to be made."""

    entry: Provided
    options: BaseModel

    def __str__(self) -> str:
        return str(self.entry)

    @property
    def spec(self) -> Spec:
        return self.entry.spec

    def describe(self) -> Described:
        return Described(
            kind=self.spec.kind,
            name=self.spec.name,
            distribution=self.entry.distribution,
            version=self.entry.version,
            options=self.options.model_dump(mode="json"),
        )

    def create(self) -> Any:
        factory = self.spec.factory
        with self.blamed():
            make = pkgutil.resolve_name(factory) if isinstance(factory, str) else factory
            return make(self.options)

    @contextmanager
    def blamed(self) -> Iterator[None]:
        """Name this component in any error raised inside."""
        try:
            yield
        except (PluginError, QuestionError, MemoryError):
            raise
        except InputError as error:
            raise InputError(f"The {self}: {error}") from error
        except Exception as error:
            raise PluginError(f"The {self} failed: {type(error).__name__}: {error}") from error

    def lacks(self, case: Case, threshold: float | None = None) -> list[Need]:
        return [need for need in self.spec.needs if not supplies(case, need, threshold)]

    def require(self, case: Case, threshold: float | None = None) -> None:
        lacking = self.lacks(case, threshold)
        raise_all([f"The {self} needs {HOW_TO_SUPPLY[need]}." for need in lacking])

    def findings(self, made: object) -> list[Finding]:
        """What this component, or its module, has to say after it has run."""
        with self.blamed():
            found = made.findings() if isinstance(made, HasFindings) else ()
            return [Finding(str(f.code), str(f.message), f.severity) for f in found]

    def one_per_row(self, output: Any, rows: int) -> Array:
        """The component's output as a flat array, or an error that says what is wrong with it."""
        with self.blamed():
            values = np.asarray(output, dtype=float)
        if values.shape != (rows,):
            raise PluginError(f"The {self} returned shape {values.shape}, not ({rows},).")
        if not np.isfinite(values).all():
            raise PluginError(f"The {self} returned NaN or infinite values.")
        return values

    def one_per_record(self, output: Any, case: Case) -> Array:
        values = self.one_per_row(output, len(case))
        records = getattr(output, "coords", {}).get("record")
        if records is not None and not np.array_equal(records, case.dataset["record"]):
            raise PluginError(f"The {self} changed the `record` coordinate.")
        return values

    def estimate(self, fitted: Any, case: Case) -> Array:
        """Ask a fitted estimator or baseline about these rows, showing it no label."""
        with self.blamed():
            output = fitted.estimate(case.unsupervised())
        return self.one_per_record(output, case)

    def state(self, fitted: Any) -> State:
        with self.blamed():
            state = {name: np.array(value, order="C") for name, value in fitted.state().items()}
        for name, value in state.items():
            if value.dtype.kind not in "biuf":
                raise PluginError(f"The {self} has state {name!r} that is not a numeric array.")
        return state


@dataclass
class Registry:
    """The components that loaded, and the error of each plugin that did not."""

    entries: list[Provided] = field(default_factory=list)
    broken: dict[str, str] = field(default_factory=dict)

    def add_plugin(self, point: metadata.EntryPoint) -> None:
        distribution = _distribution_of(point)
        version = point.dist.version if point.dist else "unknown"
        try:
            specs = _specs_of(point.load())
        except (Exception, SystemExit) as error:
            self.broken[f"{distribution} ({point.value})"] = f"{type(error).__name__}: {error}"
        else:
            self.entries += [Provided(spec, distribution, version) for spec in specs]

    def find(self, kind: str, name: str) -> Provided:
        """Look up `name`, or `distribution:name`."""
        distribution, _, bare = name.rpartition(":")
        of_kind = [entry for entry in self.entries if entry.spec.kind == kind]
        found = [
            entry
            for entry in of_kind
            if entry.spec.name == bare and _normalised(distribution) in ("", entry.distribution)
        ]
        if len(found) == 1:
            return found[0]
        if found:
            choices = " and ".join(f"{entry.distribution}:{bare}" for entry in found)
            raise InputError(f"The {kind} {bare!r} has several providers: {choices}. Name one.")
        nearest = suggestion(bare, [entry.spec.name for entry in of_kind])
        raise InputError(f"No {kind} is called {name!r}. {nearest}{self.broken_hint()}")

    def broken_hint(self) -> str:
        return "".join(
            f"\nThe plugin {plugin} did not load, and may provide it: {error}"
            for plugin, error in self.broken.items()
        )

    def choose(self, kind: str, name: str, options: Mapping[str, Mapping[str, Any]]) -> Component:
        """Look up a component, and validate the options filed under its name."""
        entry = self.find(kind, name)
        model = entry.spec.options
        given = {**options.get(entry.spec.name, {}), **options.get(name, {})}
        given = {key.replace("-", "_"): value for key, value in given.items()}
        problems = [
            f"The {kind} {entry.spec.name!r} has no option {key!r}. "
            + suggestion(key, model.model_fields)
            for key in given
            if key not in model.model_fields
        ]
        try:
            valid = model(**{key: given[key] for key in given if key in model.model_fields})
        except ValidationError as error:
            problems += [
                f"{'.'.join(map(str, (entry.spec.name, *problem['loc'])))}: {problem['msg']}."
                for problem in error.errors()
            ]
        raise_all(problems)
        return Component(entry, valid)


def _normalised(distribution: str) -> str:
    return re.sub(r"[-_.]+", "-", distribution).lower()


def _distribution_of(point: metadata.EntryPoint) -> str:
    return _normalised(point.dist.name if point.dist else point.name)


def _specs_of(plugin: object) -> list[Spec]:
    # A manager per plugin, so that one plugin's fault cannot reach another's components.
    manager = pluggy.PluginManager("fairaudit")
    manager.add_hookspecs(hooks)
    manager.register(plugin)
    implemented = {caller.name for caller in manager.get_hookcallers(plugin) or []}
    if unknown := sorted(implemented - set(HOOKS)):
        raise PluginError(f"there is no hook {unknown[0]!r}. {suggestion(unknown[0], HOOKS)}")
    if not implemented:
        raise PluginError("it has no function marked with @hookimpl.")
    specs = []
    for hook, expected in HOOKS.items():
        for yielded in getattr(manager.hook, hook)():
            for spec in yielded:
                if not isinstance(spec, expected):
                    raise PluginError(f"{hook} must yield {expected.__name__}, not {spec!r}.")
                specs.append(validated_spec(spec))
    return specs


def validated_spec(spec: Spec) -> Spec:
    if spec.api_version != API_VERSION:
        raise PluginError(
            f"{spec.name!r} declares API version {spec.api_version}; "
            f"this fairaudit has version {API_VERSION}."
        )
    if not re.fullmatch(r"[A-Za-z][\w-]*", spec.name, re.ASCII) or spec.name in RESERVED_NAMES:
        raise PluginError(
            f"{spec.name!r} cannot name a component: use letters, digits and hyphens, "
            f"and none of {', '.join(RESERVED_NAMES)}."
        )
    if isinstance(spec, AnalysisSpec) and spec.name in STORED_NAMES:
        raise PluginError(f"{spec.name!r} cannot name an analysis: an audit folder uses that name.")
    if not (isinstance(spec.options, type) and issubclass(spec.options, BaseModel)):
        raise PluginError(f"the options of {spec.name!r} must be a subclass of Options.")
    for need in (*spec.needs, *(spec.prompted_by if isinstance(spec, AnalysisSpec) else ())):
        if need not in get_args(Need):
            raise PluginError(f"{spec.name!r} needs {need!r}. {suggestion(need, get_args(Need))}")
    return spec


_registered: dict[tuple[str, str], Provided] = {}


def register(*specs: Spec) -> None:
    """Add components from a script or notebook. Registering a name again replaces it."""
    for spec in specs:
        _registered[spec.kind, spec.name] = Provided(validated_spec(spec), SCRIPT, "unversioned")


def registered() -> list[Spec]:
    return [entry.spec for entry in _registered.values()]


@cache
def _installed(allowed: frozenset[str] | None) -> Registry:
    registry = Registry()
    for point in metadata.entry_points(group="fairaudit"):
        if allowed is None or _distribution_of(point) in {BUILT_IN, *allowed}:
            registry.add_plugin(point)
    return registry


def discover(plugins: Collection[str] | None = None) -> Registry:
    """Every component. With `plugins`, no other third-party distribution is even imported."""
    installed = _installed(None if plugins is None else frozenset(map(_normalised, plugins)))
    return Registry([*installed.entries, *_registered.values()], dict(installed.broken))
