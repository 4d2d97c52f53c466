"""What to fit: the chosen components and the training settings. Needs no torch."""

from dataclasses import dataclass

from fairaudit.contract import Case
from fairaudit.errors import InputError, raise_all, suggestion
from fairaudit.inputs.settings import Method
from fairaudit.registry import Component, Registry

DEFAULT_ESTIMATOR = "fairaudit-toolkit:smoother"
DEFAULT_REFINER = "fairaudit-toolkit:gp"
DEFAULT_BASELINES = ("quantile-mapping", "linear", "parity", "iv-landweber")


@dataclass(frozen=True)
class Recipe:
    method: Method
    estimator: Component
    refiner: Component
    distance: Component
    baselines: dict[str, Component]

    @classmethod
    def of(cls, method: Method, registry: Registry) -> "Recipe":
        """Resolve every name and option, and report all the mistakes together."""
        problems: list[str] = []
        defaults = [f"fairaudit-toolkit:{name}" for name in DEFAULT_BASELINES]
        wanted = [
            ("estimator", DEFAULT_ESTIMATOR if method.estimator == "auto" else method.estimator),
            ("refiner", DEFAULT_REFINER if method.refiner == "auto" else method.refiner),
            ("distance", method.distance),
        ]
        wanted += [
            ("baseline", n) for n in (defaults if method.baselines is None else method.baselines)
        ]
        chosen = []
        for kind, name in wanted:
            try:
                chosen.append(registry.choose(kind, name, method.options))
            except InputError as error:
                problems += error.problems
        used = sorted({name.rpartition(":")[2] for _, name in wanted})
        problems += [
            f"Options were given for {name!r}, which this run does not use. "
            + suggestion(name, used)
            for name in method.options
            if name.rpartition(":")[2] not in used
        ]
        raise_all(problems)
        estimator, refiner, distance, *baselines = chosen
        names = DEFAULT_BASELINES if method.baselines is None else method.baselines
        return cls(method, estimator, refiner, distance, dict(zip(names, baselines, strict=True)))

    def usable_baselines(self, case: Case) -> dict[str, Component]:
        """Default baselines drop out when the case lacks what they need; named ones insist."""
        if self.method.baselines is None:
            return {name: part for name, part in self.baselines.items() if not part.lacks(case)}
        for baseline in self.baselines.values():
            baseline.require(case)
        return self.baselines
