"""Scenarios whose fair score is known."""

from collections.abc import Iterator
from typing import Literal

from pydantic import Field

from fairaudit.contract import GeneratorSpec, Options, hookimpl


class GridOptions(Options):
    extent: float = Field(3.0, gt=0, description="Each attribute runs from −extent to extent.")
    shift: float = Field(0.5, ge=0, description="The test grid moves by up to this much.")


class LineOptions(GridOptions):
    points: int = Field(1000, ge=10, le=10_000_000, description="Points on the line.")
    slope: float = Field(2.0, description="The bias has mean slope·x.")
    variance: float = Field(1.0, ge=0, description="The bias's variance.")


class ImageOptions(GridOptions):
    points: int = Field(100, ge=4, le=3000, description="Points along each attribute.")
    mean: tuple[float, float, float] = Field(
        (0.2, 0.2, 1.0), description="The bias's mean: factors on x1, x2 and x1·x2."
    )
    variance: tuple[float, float, float] = Field(
        (0.5, 0.5, 0.2), description="The bias's variance: factors on |x1|, |x2| and |x1·x2|."
    )


class NormOptions(ImageOptions):
    power: float = Field(2.0, gt=0, description="The p of the p-norm.")


class DriftWeightsOptions(ImageOptions):
    weights: tuple[tuple[float, float], ...] = Field(
        ((0.25, 1.75), (0.5, 1.5), (1.0, 1.5), (1.0, 1.0)),
        min_length=1,
        description="(a, b) in each period.",
    )


class DriftFrequencyOptions(ImageOptions):
    frequencies: tuple[float, ...] = Field(
        (1.0, 2.0, 3.0, 4.0), min_length=1, description="k in each period."
    )


class EndogenousOptions(Options):
    rows: int = Field(2000, ge=50, le=10_000_000, description="People.")
    instruments: int = Field(1, ge=1, le=25, description="How many instruments, k.")
    design: Literal["valid", "paper"] = Field(
        "valid", description="`paper` is paper-1d with the paper's instruments, which ignore x."
    )


class PopulationOptions(Options):
    rows: int = Field(5000, ge=50, le=50_000_000, description="People.")
    attributes: int = Field(2, ge=1, le=5, description="How many attributes.")
    bias: Literal["none", "smooth", "step", "dip", "interaction"] = Field(
        "smooth", description="The bias's shape."
    )
    strength: float = Field(6.0, description="The bias's size, in points.")
    correlation: float = Field(0.4, ge=0, lt=1, description="Between any two attributes' ranks.")
    score_noise: float = Field(4.0, ge=0, description="The model's own error, in points.")
    label_noise: float = Field(2.0, ge=0, description="The labels' error, in points.")
    kind: Literal["difference", "probability", "ratio", "points"] = Field(
        "difference",
        description="A score with labels, a risk with outcomes, a premium with losses, or points.",
    )
    group_bias: float | None = Field(
        None, description="Adds the group sex, with this bias for F, and the control grade."
    )


@hookimpl
def fairaudit_generators() -> Iterator[GeneratorSpec]:
    scenarios: list[tuple[str, str, type[Options], str]] = [
        ("paper-1d", "paper:Line", LineOptions, "x², with a linear bias."),
        ("paper-norm", "paper:Norm", NormOptions, "√(x1² + x2²), with an interacting bias."),
        ("paper-oscillating", "paper:Oscillating", ImageOptions, "sin x1² + cos x2², same bias."),
        (
            "paper-drift-weights",
            "paper:DriftWeights",
            DriftWeightsOptions,
            "a·sin x1² + b·cos x2², with a and b changing by period.",
        ),
        (
            "paper-drift-frequency",
            "paper:DriftFrequency",
            DriftFrequencyOptions,
            "sin kx1² + cos kx2², with k changing by period.",
        ),
        (
            "endogenous",
            "endogenous:Endogenous",
            EndogenousOptions,
            "A confounder moves both the attribute and the score; instruments are supplied.",
        ),
        (
            "population",
            "population:PopulationGenerator",
            PopulationOptions,
            "People with individual merit, skewed and correlated attributes, and noisy labels.",
        ),
    ]
    for name, factory, options, summary in scenarios:
        yield GeneratorSpec(
            name=name, summary=summary, factory=f"{__name__}.{factory}", options=options
        )
