"""The frozen records by which a plugin announces its components."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, ClassVar, Literal

from pydantic import BaseModel, ConfigDict

API_VERSION = 1

Need = Literal[
    "grid",
    "labels",
    "binary-labels",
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
    """Base of a component's options. Give each field a default and a description.

    Examples:
        >>> from pydantic import Field
        >>> from fairaudit.contract import Options
        >>> class SmootherOptions(Options):
        ...     width: float = Field(0.1, gt=0, description="The kernel's width.")
        >>> SmootherOptions(width=0.3).width
        0.3
    """

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)


@dataclass(frozen=True, kw_only=True)
class Spec:
    """The record that announces one component.

    Attributes:
        name: The name by which users choose it.
        summary: One line that says what it does.
        factory: A function from its options to the component. As "module:name", it is imported only
            when the component is made.
        options: The model of its options.
        needs: The inputs without which it cannot run.
        row_by_row: Whether a row's output is independent of the other rows.
        api_version: The version of the contract that it was written for.
    """

    kind: ClassVar[str]

    name: str
    summary: str
    factory: str | Callable[[Any], Any]
    options: type[BaseModel] = Options
    needs: tuple[Need, ...] = ()
    row_by_row: bool = True
    api_version: int = 1


class GeneratorSpec(Spec):
    """The record of a generator, which makes scenarios with a known truth. See `Spec`.

    Examples:
        >>> from fairaudit.contract import GeneratorSpec
        >>> spec = GeneratorSpec(name="loans", summary="Simulated loans.", factory="acme:Loans")
    """

    kind = "generator"


class EstimatorSpec(Spec):
    """The record of a local estimator, which denoises the score without labels. See `Spec`.

    Examples:
        >>> from fairaudit.contract import EstimatorSpec
        >>> spec = EstimatorSpec(name="smooth", summary="A smoother.", factory="acme:Smoother")
    """

    kind = "estimator"


class RefinerSpec(Spec):
    """The record of a refiner, an architecture that the core trains. See `Spec`.

    Examples:
        >>> from fairaudit.contract import RefinerSpec
        >>> spec = RefinerSpec(name="shallow", summary="One layer.", factory="acme:Shallow")
    """

    kind = "refiner"


class DistanceSpec(Spec):
    """The record of a differentiable distance from a sample to the reference. See `Spec`.

    Examples:
        >>> from fairaudit.contract import DistanceSpec
        >>> spec = DistanceSpec(name="cramer", summary="Cramér's distance.", factory="acme:Cramer")
    """

    kind = "distance"


class BaselineSpec(Spec):
    """The record of a baseline, another correction to compare with. See `Spec`.

    Examples:
        >>> from fairaudit.contract import BaselineSpec
        >>> spec = BaselineSpec(
        ...     name="shift", summary="A constant shift.", factory="acme:Shift", needs=("labels",)
        ... )
    """

    kind = "baseline"


@dataclass(frozen=True, kw_only=True)
class AnalysisSpec(Spec):
    """The record of an analysis. It has the attributes of `Spec`, and these.

    Unless it is named, an analysis runs if it has all it `needs` and any of `prompted_by`. It then
    gives numbers and no status, unless nothing else can judge.

    Attributes:
        prompted_by: The inputs that make it run without being named.
        unnamed: What it does when it is not named. Besides describing, it may never run, also run
            as a last resort, or have its fail count.
        filing: The keys that it adds to the setting of that name.
        ignores: What has no bearing on its status. Doubts about the labels or the strata then
            leave it alone, and a setting that every test ignores is asked about.
        counts_everyone: Whether it measures unlabelled people only through `Case.census` and
            functions of rows. If not, it gets a sample of a large table, and the report says so.

    Examples:
        >>> from fairaudit.contract import AnalysisSpec
        >>> spec = AnalysisSpec(
        ...     name="waits", summary="Waiting times.", factory="acme:Waits", needs=("groups",)
        ... )
    """

    kind = "analysis"

    prompted_by: tuple[Need, ...] = ()
    unnamed: Literal["describes", "never", "last-resort", "fail-counts"] = "describes"
    filing: tuple[str, ...] = ()
    counts_everyone: bool = False
    ignores: tuple[Literal["labels", "strata", "tolerance", "comparator"], ...] = ()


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
