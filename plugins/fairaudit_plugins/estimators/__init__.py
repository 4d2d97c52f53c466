"""Local estimators: the score as the attributes alone predict it."""

from collections.abc import Iterator

from pydantic import Field

from fairaudit.contract import EstimatorSpec, Options, hookimpl


class MovingAverageOptions(Options):
    taps: int = Field(10, ge=1, le=10_000, description="Window length, in grid cells.")


class GaussianOptions(Options):
    sigma: float = Field(5.0, gt=0, le=1000, description="Standard deviation, in grid cells.")


@hookimpl
def fairaudit_estimators() -> Iterator[EstimatorSpec]:
    yield EstimatorSpec(
        name="smoother",
        summary="Penalised curves and pairwise surfaces; smoothness by marginal likelihood.",
        factory=f"{__name__}.smoother:Smoother",
    )
    yield EstimatorSpec(
        name="identity", summary="The score as it is.", factory=f"{__name__}.identity:Identity"
    )
    yield EstimatorSpec(
        name="moving-average",
        summary="The paper's moving average along each grid axis.",
        factory=f"{__name__}.filters:MovingAverage",
        options=MovingAverageOptions,
        needs=("grid",),
    )
    yield EstimatorSpec(
        name="gaussian",
        summary="The paper's Gaussian filter over the grid.",
        factory=f"{__name__}.filters:Gaussian",
        options=GaussianOptions,
        needs=("grid",),
    )
