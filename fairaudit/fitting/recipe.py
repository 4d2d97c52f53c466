"""What to fit: the chosen components and the training settings. Needs no torch."""

from dataclasses import dataclass, field

from fairaudit.contract import Case
from fairaudit.errors import InputError, raise_all
from fairaudit.inputs.settings import Method
from fairaudit.registry import BUILT_IN, Component, ComponentDescription, Registry

DEFAULTS = {"estimator": f"{BUILT_IN}:smoother", "refiner": f"{BUILT_IN}:gp"}
DEFAULT_BASELINES = ("quantile-mapping", "linear", "parity", "iv-landweber")
STEPS = ("estimator", "refiner", "distance")


def step_names(method: Method) -> dict[str, str]:
    """Return the names of the two-step method's components, by kind."""
    names = {kind: getattr(method, kind) for kind in STEPS}
    return {
        kind: DEFAULTS.get(kind, name) if name == "auto" else name for kind, name in names.items()
    }


def named_steps(method: Method) -> list[str]:
    """Return a phrase for each component of the two-step method that the user chose."""
    chosen = [k for k in STEPS if getattr(method, k) != Method.model_fields[k].default]
    return [f"the {kind} {getattr(method, kind)!r}" for kind in chosen]


@dataclass(frozen=True)
class Recipe:
    """A method's settings, with every name resolved to an installed component.

    `correction`, if set, is the baseline to store and apply in place of the two-step method.
    """

    method: Method
    estimator: Component
    refiner: Component
    distance: Component
    baselines: dict[str, Component] = field(default_factory=dict)
    correction: Component | None = None

    @classmethod
    def of(cls, method: Method, registry: Registry) -> "Recipe":
        """Resolve every name and option, and report all the mistakes together."""
        problems: list[str] = []

        def choose(kind: str, name: str) -> Component | None:
            try:
                return registry.choose(kind, name, method.options)
            except InputError as error:
                problems.extend(error.problems)
                return None

        estimator, refiner, distance = (choose(*named) for named in step_names(method).items())
        names = {name: f"{BUILT_IN}:{name}" for name in DEFAULT_BASELINES}
        if method.baselines is not None:
            names = {name: name for name in method.baselines}
        baselines = {key: part for key, name in names.items() if (part := choose("baseline", name))}
        correction = None
        if method.correction != "default":
            correction = choose("baseline", method.correction)
            problems += [
                f"The correction is the baseline {method.correction!r}, so {step} would not run."
                for step in named_steps(method)
            ]
        raise_all(list(dict.fromkeys(problems)))
        assert estimator and refiner and distance
        return cls(method, estimator, refiner, distance, baselines, correction)

    @property
    def start(self) -> str:
        """What the refiner starts from: "score", "estimate", or "auto" to let the data choose."""
        return self.method.start or ("auto" if self.method.estimator == "auto" else "estimate")

    @property
    def is_named(self) -> bool:
        """Whether the user chose the method, so that no simpler candidate may take its place."""
        method = self.method
        tuned = method.start is not None or method.distance_weight != "auto"
        return bool(self.correction or named_steps(method) or tuned)

    @property
    def is_thread_safe(self) -> bool:
        """Whether several fits may run at once.

        The contract promises a component one fit at a time, and torch's generator to itself. The
        default steps and the built-in baselines need neither.
        """
        parts = (*self.fitted(), *self.baselines.values())
        is_built_in = all(part.entry.distribution == BUILT_IN for part in parts)
        return is_built_in and not named_steps(self.method) and self.method.device == "cpu"

    def applied(self) -> list[Component]:
        """The components that the fitted correction needs."""
        return [self.correction] if self.correction else [self.estimator, self.refiner]

    def fitted(self) -> list[Component]:
        """The components that fitting needs."""
        return self.applied() + ([] if self.correction else [self.distance])

    def described(self) -> list[ComponentDescription]:
        """The stored description of each component that fitting needs."""
        first, *others = (part.describe() for part in self.fitted())
        return [
            first if self.correction else first.model_copy(update={"start": self.start}),
            *others,
        ]

    def can_fit(self, case: Case) -> bool:
        """Whether the case has what the method needs. A baseline checks that for itself."""
        return bool(self.correction or case.labelled.any() or case.reference is not None)

    def usable_baselines(self, case: Case) -> dict[str, Component]:
        """Return the baselines to compare with.

        A default one is left out if the case lacks what it needs. A named one raises an error.
        """
        if self.method.baselines is None:
            return {name: part for name, part in self.baselines.items() if not part.lacks(case)}
        for baseline in self.baselines.values():
            baseline.require(case)
        return self.baselines
