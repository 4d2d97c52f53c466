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
from fairaudit.contract.case import Array, Case, State
from fairaudit.contract.protocols import Finding, HasFindings
from fairaudit.contract.records import API_VERSION, SPECS, AnalysisSpec, Need, Spec, plural
from fairaudit.errors import InputError, PluginError, QuestionError, RowError, raise_all, suggestion
from fairaudit.frozen import Frozen

BUILT_IN = "fairaudit-toolkit"
SCRIPT = "script"
RESERVED_NAMES = ("auto", "uncorrected", "corrected", "labels-only", "sighted")
STORED_NAMES = (  # groups of result.nc, files of the folder, and sections of the report
    *("case", "reference", "estimates", "heldout", "bias", "distributions", "training"),
    *("kept", "windows"),
    *("report", "summary", "correction", "findings", "filing", "signature", "provenance"),
)
HOOKS = {f"fairaudit_{plural(kind)}": spec for kind, spec in SPECS.items()}
HOW_TO_SUPPLY = {
    "grid": "a grid: rows that fill evenly spaced attribute values exactly once",
    "labels": "labels (--fair or --labels)",
    "binary-labels": "labels that are all 0 or 1",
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
    """Return whether the case has what a component needs."""
    tests: dict[Need, Callable[[], object]] = {
        "grid": case.grid,
        "labels": lambda: case.labelled.any(),
        "binary-labels": lambda: np.isin(case.fair[case.labelled], (0, 1)).all(),
        "reference": lambda: case.reference,
        "instruments": lambda: case.instrument_names,
        "attributes": lambda: case.attribute_names,
        "groups": lambda: case.groups or case.chances,
        "controls": lambda: case.controls,
        "raters": lambda: case.labels.rater,
        "challenger": lambda: case.challenger is not None,
        "threshold": lambda: threshold is not None,
        "decisions": lambda: threshold is not None or case.census.scores.is_two_valued,
        "model": lambda: case.design.has_model,
        "ratios": lambda: case.scale.relative and not (case.fair <= 0).any(),
    }
    return bool(tests[need]())


class ComponentDescription(Frozen):
    """A component as a stored result describes it.

    For an estimator, `start` says what the refiner was given.
    """

    kind: str
    name: str
    distribution: str
    version: str
    options: dict[str, Any]
    start: str | None = None


@dataclass(frozen=True)
class RegistryEntry:
    """A component's spec, with the distribution that provides it."""

    spec: Spec
    distribution: str
    version: str

    def __str__(self) -> str:
        return f"{self.spec.kind} {self.spec.name!r} from {self.distribution} {self.version}"


@dataclass(frozen=True)
class Component:
    """A component with validated options, which makes it and checks what it returns."""

    entry: RegistryEntry
    options: BaseModel

    def __str__(self) -> str:
        return str(self.entry)

    @property
    def spec(self) -> Spec:
        return self.entry.spec

    def describe(self) -> ComponentDescription:
        return ComponentDescription(
            kind=self.spec.kind,
            name=self.spec.name,
            distribution=self.entry.distribution,
            version=self.entry.version,
            options=self.options.model_dump(mode="json"),
        )

    def create(self) -> Any:
        """Import the component's factory, and call it with the options."""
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
        except RowError as error:
            raise RowError(f"The {self}: {error}", f"The {self}: {error.shareable}") from error
        except InputError as error:
            raise InputError(f"The {self}: {error}") from error
        except Exception as error:
            raise PluginError(f"The {self} failed: {type(error).__name__}: {error}") from error

    def lacks(self, case: Case, threshold: float | None = None) -> list[Need]:
        """Return the component's needs that the case does not meet."""
        return [need for need in self.spec.needs if not supplies(case, need, threshold)]

    def require(self, case: Case, threshold: float | None = None) -> None:
        """Raise an InputError that says how to supply each need that the case does not meet."""
        lacking = self.lacks(case, threshold)
        raise_all([f"The {self} needs {HOW_TO_SUPPLY[need]}." for need in lacking])

    def findings(self, instance: object) -> list[Finding]:
        """Return the findings that the component, or its torch module, reports after it has run."""
        with self.blamed():
            reported = instance.findings() if isinstance(instance, HasFindings) else ()
            return [
                Finding(str(finding.code), str(finding.message), finding.severity)
                for finding in reported
            ]

    def checked_rows(self, output: Any, rows: int) -> Array:
        """Return the component's output as finite floats of shape (rows,), or raise PluginError."""
        with self.blamed():
            values = np.asarray(output, dtype=float)
        if values.shape != (rows,):
            raise PluginError(f"The {self} returned shape {values.shape}, not ({rows},).")
        if not np.isfinite(values).all():
            raise PluginError(f"The {self} returned NaN or infinite values.")
        return values

    def checked_records(self, output: Any, case: Case) -> Array:
        """Check as `checked_rows` does, and also that a `record` coordinate is unchanged."""
        values = self.checked_rows(output, len(case))
        records = getattr(output, "coords", {}).get("record")
        if records is not None and not np.array_equal(records, case.dataset["record"]):
            raise PluginError(f"The {self} changed the `record` coordinate.")
        return values

    def estimate(self, fitted: Any, case: Case) -> Array:
        """Return a fitted estimator's or baseline's estimates, without showing it any label."""
        with self.blamed():
            output = fitted.estimate(case.unsupervised())
        return self.checked_records(output, case)

    def state(self, fitted: Any) -> State:
        """Return a copy of the component's state, which must be numeric arrays."""
        with self.blamed():
            state = {name: np.array(value, order="C") for name, value in fitted.state().items()}
        for name, value in state.items():
            if value.dtype.kind not in "biuf":
                raise PluginError(f"The {self} has state {name!r} that is not a numeric array.")
        return state


@dataclass
class Registry:
    """The components that loaded, and the error of each plugin that did not."""

    entries: list[RegistryEntry] = field(default_factory=list)
    broken: dict[str, str] = field(default_factory=dict)

    def add_plugin(self, entry_point: metadata.EntryPoint) -> None:
        """Load an entry point's components, or note its error in `broken`."""
        distribution = _distribution_of(entry_point)
        version = entry_point.dist.version if entry_point.dist else "unknown"
        try:
            specs = _specs_of(entry_point.load())
        except (Exception, SystemExit) as error:
            self.broken[f"{distribution} ({entry_point.value})"] = (
                f"{type(error).__name__}: {error}"
            )
        else:
            self.entries += [RegistryEntry(spec, distribution, version) for spec in specs]

    def find(self, kind: str, name: str) -> RegistryEntry:
        """Look up `name`, or `distribution:name`."""
        distribution, _, bare_name = name.rpartition(":")
        of_kind = [entry for entry in self.entries if entry.spec.kind == kind]
        matches = [
            entry
            for entry in of_kind
            if entry.spec.name == bare_name
            and _normalised(distribution) in ("", entry.distribution)
        ]
        if len(matches) == 1:
            return matches[0]
        if matches:
            choices = " and ".join(f"{entry.distribution}:{bare_name}" for entry in matches)
            raise InputError(
                f"The {kind} {bare_name!r} has several providers: {choices}. Name one."
            )
        nearest = suggestion(bare_name, [entry.spec.name for entry in of_kind])
        raise InputError(f"No {kind} is called {name!r}. {nearest}{self.broken_hint()}")

    def broken_hint(self) -> str:
        """Return a line for each plugin that did not load, to append to a failed lookup."""
        return "".join(
            f"\nThe plugin {plugin} did not load, and may provide it: {error}"
            for plugin, error in self.broken.items()
        )

    def choose(self, kind: str, name: str, options: Mapping[str, Mapping[str, Any]]) -> Component:
        """Look up a component, and validate the options filed under its name."""
        entry = self.find(kind, name)
        options_model = entry.spec.options
        values = {**options.get(entry.spec.name, {}), **options.get(name, {})}
        values = {key.replace("-", "_"): value for key, value in values.items()}
        problems = [
            f"The {kind} {entry.spec.name!r} has no option {key!r}. "
            + suggestion(key, options_model.model_fields)
            for key in values
            if key not in options_model.model_fields
        ]
        try:
            validated = options_model(
                **{key: values[key] for key in values if key in options_model.model_fields}
            )
        except ValidationError as error:
            problems += [
                f"{'.'.join(map(str, (entry.spec.name, *problem['loc'])))}: {problem['msg']}."
                for problem in error.errors()
            ]
        raise_all(problems)
        return Component(entry, validated)


def _normalised(distribution: str) -> str:
    return re.sub(r"[-_.]+", "-", distribution).lower()


def _distribution_of(point: metadata.EntryPoint) -> str:
    return _normalised(point.dist.name if point.dist else point.name)


def _specs_of(plugin: object) -> list[Spec]:
    """Return the validated specs that a plugin's hooks yield."""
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
    """Return the spec, or raise PluginError if its version, name, options or needs are wrong."""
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


_registered: dict[tuple[str, str], RegistryEntry] = {}


def register(*specs: Spec) -> None:
    """Add components from a script or notebook, without installing a plugin.

    Args:
        *specs: The components' specs. One with the kind and name of an earlier one replaces it.

    Examples:
        >>> from fairaudit.contract import Analysed, AnalysisSpec
        >>> class RowCount:
        ...     def __init__(self, options): ...
        ...     def analyse(self, audited, rng):
        ...         return Analysed(title="Rows", headline=f"There are {len(audited.case)} rows.")
        >>> fairaudit.register(
        ...     AnalysisSpec(name="rows", summary="Counts rows.", factory=RowCount, unnamed="never")
        ... )
    """
    for spec in specs:
        _registered[spec.kind, spec.name] = RegistryEntry(
            validated_spec(spec), SCRIPT, "unversioned"
        )


def registered() -> list[Spec]:
    """Return the specs that `register` added."""
    return [entry.spec for entry in _registered.values()]


@cache
def _installed(allowed: frozenset[str] | None) -> Registry:
    registry = Registry()
    for point in metadata.entry_points(group="fairaudit"):
        if allowed is None or _distribution_of(point) in {BUILT_IN, *allowed}:
            registry.add_plugin(point)
    return registry


def discover(plugins: Collection[str] | None = None) -> Registry:
    """Return the registry of all installed and registered components.

    With `plugins`, no other third-party distribution is even imported.
    """
    installed = _installed(None if plugins is None else frozenset(map(_normalised, plugins)))
    return Registry([*installed.entries, *_registered.values()], dict(installed.broken))
