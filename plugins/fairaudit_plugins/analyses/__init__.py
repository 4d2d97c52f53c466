"""The tests of particular trades and laws."""

from collections.abc import Iterator

from pydantic import Field

from fairaudit.contract import AnalysisSpec, Options, hookimpl

Range = tuple[float, float]


class ImpactOptions(Options):
    least_ratio: float = Field(0.8, gt=0, le=1, description="The least acceptable impact ratio.")
    minor_share: float = Field(
        0.02, ge=0, lt=1, description="A smaller category is never the comparator."
    )
    slices: int = Field(5, ge=2, le=20, description="Ranges that each attribute is cut into.")


class AdjustedGapOptions(Options):
    limit: float | None = Field(
        None, ge=0, description="The largest acceptable adjusted gap; by default the tolerance."
    )


class RatioStudyOptions(Options):
    median_ratio: Range = Field((0.9, 1.1), description="The acceptable level.")
    cod: Range = Field((5.0, 15.0), description="The acceptable coefficient of dispersion.")
    prd: Range = Field((0.98, 1.03), description="The acceptable price-related differential.")
    prb: Range = Field((-0.05, 0.05), description="The acceptable price-related bias.")
    slices: int = Field(5, ge=2, le=20, description="Ranges that each attribute is cut into.")


class AgreementOptions(Options):
    least_qwk: float = Field(0.7, le=1, description="The least acceptable QWK with the labels.")
    shortfall: float = Field(0.1, ge=0, description="How far QWK may fall below the raters' own.")
    smd: float = Field(0.15, ge=0, description="The largest standardised mean difference.")
    group_smd: float = Field(0.1, ge=0, description="The same within a category.")


@hookimpl
def fairaudit_analyses() -> Iterator[AnalysisSpec]:
    yield AnalysisSpec(
        name="impact",
        summary="Selection and scoring rates, their impact ratios, and error rates.",
        factory=f"{__name__}.impact:Impact",
        options=ImpactOptions,
        prompted_by=("groups", "decisions"),
    )
    yield AnalysisSpec(
        name="adjusted-gap",
        summary="Gaps among people alike in the controls, and what each control explains.",
        factory=f"{__name__}.adjusted_gap:AdjustedGap",
        options=AdjustedGapOptions,
        prompted_by=("controls",),
    )
    yield AnalysisSpec(
        name="ratio-study",
        summary="Median ratio, COD, PRD and PRB of estimates against prices.",
        factory=f"{__name__}.ratio_study:RatioStudy",
        options=RatioStudyOptions,
        needs=("labels",),
        prompted_by=("ratios",),
    )
    yield AnalysisSpec(
        name="agreement",
        summary="How well the raters agree with each other, and the score with them.",
        factory=f"{__name__}.agreement:Agreement",
        options=AgreementOptions,
        needs=("labels",),
        prompted_by=("raters",),
    )
    yield AnalysisSpec(
        name="challenger",
        summary="Another model's score against this one, on the same labels.",
        factory=f"{__name__}.challenger:Challenger",
        needs=("challenger", "labels"),
    )
    yield AnalysisSpec(
        name="decisions",
        summary="Who is at or above the cut-off, and whom the correction moves across it.",
        factory=f"{__name__}.decisions:Decisions",
        needs=("threshold",),
    )
    yield AnalysisSpec(
        name="dependence",
        summary="How the score itself varies along each attribute. It is no verdict.",
        factory=f"{__name__}.dependence:Dependence",
        needs=("attributes",),
    )
