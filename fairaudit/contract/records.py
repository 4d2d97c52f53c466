"""The frozen records by which a plugin announces its components."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, ClassVar, Literal

from pydantic import BaseModel, ConfigDict

API_VERSION = 1

Need = Literal[
    "grid",
    "labels",
    "reference",
    "instruments",
    "attributes",
    "groups",
    "controls",
    "raters",
    "challenger",
    "threshold",
    "decisions",
    "ratios",
    "model",
]


class Options(BaseModel):
    """Base of a component's options. Give each field a default and a description."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)


@dataclass(frozen=True, kw_only=True)
class Spec:
    """One component. `factory(options)` makes it; "module:name" defers the import until then."""

    kind: ClassVar[str]

    name: str
    summary: str
    factory: str | Callable[[Any], Any]
    options: type[BaseModel] = Options
    needs: tuple[Need, ...] = ()
    row_by_row: bool = True
    api_version: int = 1


class GeneratorSpec(Spec):
    kind = "generator"


class EstimatorSpec(Spec):
    kind = "estimator"


class RefinerSpec(Spec):
    kind = "refiner"


class DistanceSpec(Spec):
    kind = "distance"


class BaselineSpec(Spec):
    kind = "baseline"


@dataclass(frozen=True, kw_only=True)
class AnalysisSpec(Spec):
    """Unless it is named, an analysis runs if it has all it `needs` and any of `prompted_by`.

    It then gives numbers and no status, unless nothing else can judge. With `unnamed`, it may
    instead never run, also run as a last resort, or have its fail count. `filing` are the keys
    that it adds to the setting of that name. What it `ignores` has no bearing on its status: doubts
    about the labels then leave it alone, and a setting that every test ignores is asked about.
    """

    kind = "analysis"

    prompted_by: tuple[Need, ...] = ()
    unnamed: Literal["describes", "never", "last-resort", "fail-counts"] = "describes"
    filing: tuple[str, ...] = ()
    ignores: tuple[Literal["labels", "tolerance", "comparator"], ...] = ()


SPECS: dict[str, type[Spec]] = {
    spec.kind: spec
    for spec in (
        GeneratorSpec,
        EstimatorSpec,
        RefinerSpec,
        DistanceSpec,
        BaselineSpec,
        AnalysisSpec,
    )
}


def plural(kind: str) -> str:
    return "analyses" if kind == "analysis" else f"{kind}s"
