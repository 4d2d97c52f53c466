"""Distances from the corrected scores to the reference."""

from collections.abc import Iterator

from pydantic import Field

from fairaudit.contract import DistanceSpec, Options, hookimpl


class SinkhornOptions(Options):
    epsilon: float = Field(1e-4, gt=0, description="Entropic blur, in standardised score units.")
    quantiles: int = Field(128, ge=2, le=2000, description="Points each side is compressed to.")
    iterations: int = Field(100, ge=1, le=10_000, description="Sinkhorn steps.")


@hookimpl
def fairaudit_distances() -> Iterator[DistanceSpec]:
    yield DistanceSpec(
        name="exact-w1",
        summary="The exact 1-Wasserstein distance, by sorting.",
        factory=f"{__name__}.exact:ExactW1",
    )
    yield DistanceSpec(
        name="sinkhorn-w1",
        summary="The paper's Sinkhorn approximation, through geomloss on compressed samples.",
        factory=f"{__name__}.sinkhorn:SinkhornW1",
        options=SinkhornOptions,
    )
