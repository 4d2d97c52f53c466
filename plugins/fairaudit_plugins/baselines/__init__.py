"""Other corrections, to compare ours with."""

from collections.abc import Iterator

from pydantic import Field

from fairaudit.contract import BaselineSpec, Options, hookimpl


class LandweberOptions(Options):
    step: float = Field(0.5, gt=0, lt=1, description="The step size c.")
    max_iterations: int = Field(300, ge=1, le=10_000, description="Most iterations to consider.")


class ParityOptions(Options):
    bins: int = Field(10, ge=2, le=100, description="Most quantile bins along each attribute.")


@hookimpl
def fairaudit_baselines() -> Iterator[BaselineSpec]:
    yield BaselineSpec(
        name="quantile-mapping",
        summary="Maps the score's quantiles onto the reference's; nobody's rank changes.",
        factory=f"{__name__}.quantile_mapping:QuantileMapping",
        needs=("reference",),
    )
    yield BaselineSpec(
        name="linear",
        summary="Least squares of the labels on the score, attributes, features and groups.",
        factory=f"{__name__}.linear:Linear",
        needs=("labels",),
    )
    yield BaselineSpec(
        name="parity",
        summary="Wasserstein repair toward independence from the attributes.",
        factory=f"{__name__}.parity:Parity",
        options=ParityOptions,
        needs=("attributes",),
    )
    yield BaselineSpec(
        name="iv-landweber",
        summary="Nonparametric instrumental regression by Landweber iteration.",
        factory=f"{__name__}.landweber:Landweber",
        options=LandweberOptions,
        needs=("instruments", "attributes"),
    )
