"""Which checks a component gets, and how a failure is worded."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

from fairaudit.contract.records import SPECS, Spec
from fairaudit.errors import InputError, suggestion
from fairaudit.registry import SCRIPT, Component, Registry, RegistryEntry, discover, validated_spec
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
    """One rule on one component. Calling it raises AssertionError if the rule is broken.

    Attributes:
        name: The rule's name.

    Examples:
        >>> from fairaudit.testing import checks_for
        >>> check = checks_for("identity", kind="estimator")[0]
        >>> str(check)
        'identity: valid-output'
        >>> check()
    """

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
    """Return the conformance checks of one component, or of all that a distribution provides.

    Args:
        component: A component's record, its name, or the name of a distribution.
        kind: The only kind of component to check, such as "analysis".
        options: By component's name, the options to make it with.

    Returns:
        A check for each rule and component. Call each one, as in a parametrised test.

    Examples:
        >>> from fairaudit.testing import checks_for
        >>> [check.name for check in checks_for("identity", kind="estimator")][:2]
        ['valid-output', 'deterministic']
    """
    if kind is not None and kind not in SPECS:
        raise InputError(f"There is no kind {kind!r}. {suggestion(kind, SPECS)}")
    if isinstance(component, Spec):
        registry = Registry([RegistryEntry(validated_spec(component), SCRIPT, "unversioned")])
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
        registry.choose(entry.spec.kind, f"{entry.distribution}:{entry.spec.name}", options or {})
        for entry in entries
    ]
    return [
        Check(rule, part)
        for part in parts
        for rule in RULES[part.spec.kind]
        if part.spec.row_by_row or rule.__name__ != "row_by_row"
    ]
