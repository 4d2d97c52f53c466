"""The frozen records by which a plugin announces its components."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, ClassVar, Literal

from pydantic import BaseModel, ConfigDict

API_VERSION = 1

Need = Literal["grid", "labels", "reference", "instruments"]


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


SPECS: dict[str, type[Spec]] = {
    spec.kind: spec
    for spec in (GeneratorSpec, EstimatorSpec, RefinerSpec, DistanceSpec, BaselineSpec)
}
