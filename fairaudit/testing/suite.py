"""Which checks a component gets, and how a failure is worded."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

from fairaudit.contract.records import SPECS, Spec
from fairaudit.errors import InputError, suggestion
from fairaudit.registry import SCRIPT, Component, Provided, Registry, discover, validated_spec
from fairaudit.testing import analyses, distances, estimators, generators, refiners

Rule = Callable[[Component], None]

RULES: dict[str, tuple[Rule, ...]] = {
    "generator": generators.RULES,
    "estimator": estimators.RULES,
    "baseline": estimators.RULES,
    "refiner": refiners.RULES,
    "distance": distances.RULES,
    "analysis": analyses.RULES,
}


def rule_name(rule: Rule) -> str:
    return rule.__name__.replace("_", "-")


@dataclass(frozen=True)
class Check:
    """One rule on one component. Calling it raises AssertionError if the rule is broken."""

    _rule: Rule
    _component: Component

    @property
    def name(self) -> str:
        return rule_name(self._rule)

    def __str__(self) -> str:
        return f"{self._component.spec.name}: {self.name}"

    def __call__(self) -> None:
        try:
            self._rule(self._component)
        except Exception as error:
            detail = (
                error if isinstance(error, AssertionError) else f"{type(error).__name__}: {error}"
            )
            raise AssertionError(
                f"{self}. The rule: {self._rule.__doc__} Found: {detail}"
            ) from error


def checks_for(
    component: str | Spec,
    *,
    kind: str | None = None,
    options: Mapping[str, Mapping[str, Any]] | None = None,
) -> list[Check]:
    """The checks of a record, a named component, or every component of a distribution."""
    if kind is not None and kind not in SPECS:
        raise InputError(f"There is no kind {kind!r}. {suggestion(kind, SPECS)}")
    if isinstance(component, Spec):
        registry = Registry([Provided(validated_spec(component), SCRIPT, "unversioned")])
        component = component.name
    else:
        registry = discover()
    entries = [
        entry
        for entry in registry.entries
        if component
        in (entry.spec.name, entry.distribution, f"{entry.distribution}:{entry.spec.name}")
        and kind in (None, entry.spec.kind)
    ]
    if not entries:
        nearest = suggestion(component, [entry.spec.name for entry in registry.entries])
        raise InputError(f"No component is called {component!r}. {nearest}{registry.broken_hint()}")
    parts = [
        registry.choose(e.spec.kind, f"{e.distribution}:{e.spec.name}", options or {})
        for e in entries
    ]
    return [
        Check(rule, part)
        for part in parts
        for rule in RULES[part.spec.kind]
        if part.spec.row_by_row or rule.__name__ != "row_by_row"
    ]
