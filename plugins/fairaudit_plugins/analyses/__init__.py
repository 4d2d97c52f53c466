"""The tests of particular trades and laws."""

from collections.abc import Iterator

from pydantic import Field

from fairaudit.contract import AnalysisSpec, Options, hookimpl

Range = tuple[float, float]


class ImpactOptions(Options):
    least_ratio: float = Field(0.8, gt=0, le=1, description="The least acceptable impact ratio.")
    minor_share: float = Field(
        0.02, ge=0, lt=1, description="With `exclusion_reason`, a smaller category has no ratio."
    )
    slices: int | None = Field(
        None, ge=2, le=20, description="Fixed ranges of each attribute, in place of windows."
    )
    funnel: bool = Field(
        False, description="Also judge each step among those who reached the one before."
    )


class AccuracyOptions(Options):
    most_ratio: float = Field(1.5, ge=1, description="How many times the others' error is allowed.")
    auc_shortfall: float = Field(0.1, ge=0, description="How far an AUC may be below the others'.")


class ErrorRatesOptions(Options):
    most_difference: float = Field(
        0.1,
        gt=0,
        lt=1,
        description="How far an error rate may be from the others', or another category's.",
    )


class PayGapOptions(Options):
    variable: str | list[str] | None = Field(
        None, description="The column of variable pay, such as bonuses, or several."
    )
    hours: str | None = Field(None, description="The column of paid hours: test hourly pay.")
    on_top: bool = Field(
        True, description="Variable pay adds to the score; off, the score is total pay already."
    )
    recipients_only: bool = Field(
        True, description="The gaps in variable pay count only those who receive some."
    )
    limit: float = Field(
        0.05, gt=0, description="The mean gap at which a category of workers fails."
    )

    @property
    def variable_columns(self) -> list[str]:
        names = [self.variable] if isinstance(self.variable, str) else self.variable or []
        return list(dict.fromkeys(names))


class AlternativesOptions(Options):
    budget: int = Field(5_000_000, ge=10_000, description="The most rows for the search to score.")
    backgrounds: int = Field(8, ge=1, le=100, description="Values that an input is averaged over.")
    most_steps: int = Field(4, ge=1, le=20, description="The most inputs to neutralise together.")
    most_auc_cost: float = Field(
        0.04, ge=0, description="The most AUC that the chosen one may lose."
    )
    most_rmse_cost: float = Field(
        0.2, ge=0, description="The same for RMSE, in deviations of the score."
    )


class PairedOptions(Options):
    signals: dict[str, list[str]] = Field(
        {}, description="By group, the columns that stand for it, such as a name."
    )
    limit: float | None = Field(
        None, ge=0, description="The largest acceptable change; by default the tolerance."
    )
    budget: int = Field(2_000_000, ge=100, description="The most rows for the model to score.")


class AdjustedGapOptions(Options):
    limit: float | None = Field(
        None, ge=0, description="The largest acceptable adjusted gap; by default the tolerance."
    )


class RatioStudyOptions(Options):
    median_ratio: Range = Field((0.9, 1.1), description="The acceptable level.")
    cod: Range = Field((5.0, 15.0), description="The acceptable coefficient of dispersion.")
    prd: Range = Field((0.98, 1.03), description="The acceptable price-related differential.")
    prb: Range = Field((-0.05, 0.05), description="The acceptable price-related bias.")
    vei: Range = Field((-10.0, 10.0), description="The acceptable vertical equity indicator.")
    trim: bool = Field(True, description="Leave out ratios three IQRs beyond a quartile.")
    slices: int = Field(5, ge=2, le=20, description="Ranges that each attribute is cut into.")
    previous: str | None = Field(
        None, description="The column of earlier estimates, for the test of sales chasing."
    )


class AgreementOptions(Options):
    least_qwk: float = Field(0.7, le=1, description="The least acceptable QWK with one rater.")
    shortfall: float = Field(0.1, ge=0, description="How far QWK may fall below the raters' own.")
    smd: float = Field(0.15, ge=0, description="The largest standardised mean difference.")
    group_smd: float = Field(0.1, ge=0, description="The same within a category.")


@hookimpl
def fairaudit_analyses() -> Iterator[AnalysisSpec]:
    yield AnalysisSpec(
        name="impact",
        summary="Selection and scoring rates, and their impact ratios.",
        factory=f"{__name__}.impact.analysis:Impact",
        options=ImpactOptions,
        prompted_by=("decisions",),
        unnamed="last-resort",
        ignores=("labels", "tolerance"),
        filing=("distribution_date", "auditor_independence", "exclusion_reason"),
        counts_everyone=True,
    )
    yield AnalysisSpec(
        name="accuracy",
        summary="Whether the score is much less accurate for some people than for the others.",
        factory=f"{__name__}.accuracy.analysis:Accuracy",
        options=AccuracyOptions,
        needs=("labels",),
        prompted_by=("attributes", "groups"),
        unnamed="fail-counts",
        counts_everyone=True,
    )
    yield AnalysisSpec(
        name="error-rates",
        summary="Whether false positives or false negatives fall more on some people.",
        factory=f"{__name__}.error_rates.analysis:ErrorRates",
        options=ErrorRatesOptions,
        needs=("labels", "binary-labels", "decisions"),
        prompted_by=("attributes", "groups"),
        ignores=("tolerance",),
        counts_everyone=True,
    )
    yield AnalysisSpec(
        name="pay-gap",
        summary="The figures of a pay transparency report, and the 5% test by category of workers.",
        factory=f"{__name__}.pay_gap.analysis:PayGap",
        options=PayGapOptions,
        ignores=("labels", "tolerance"),
        unnamed="never",
        counts_everyone=True,
    )
    yield AnalysisSpec(
        name="paired",
        summary="Whether the model scores the same person differently when one thing is changed.",
        factory=f"{__name__}.paired.analysis:Paired",
        options=PairedOptions,
        needs=("model",),
        ignores=("labels", "strata"),
    )
    yield AnalysisSpec(
        name="alternatives",
        summary="Which inputs drive a disparity, and whether a fairer model does as well.",
        factory=f"{__name__}.alternatives.analysis:Alternatives",
        options=AlternativesOptions,
        needs=("model",),
    )
    yield AnalysisSpec(
        name="adjusted-gap",
        summary="Gaps among people alike in the controls, and what each control explains.",
        factory=f"{__name__}.adjusted_gap.analysis:AdjustedGap",
        options=AdjustedGapOptions,
        counts_everyone=True,
        ignores=("labels",),
        prompted_by=("controls",),
    )
    yield AnalysisSpec(
        name="ratio-study",
        summary="Median ratio, COD, PRD, PRB and VEI of estimates against prices.",
        factory=f"{__name__}.ratio_study.analysis:RatioStudy",
        options=RatioStudyOptions,
        counts_everyone=True,
        ignores=("tolerance", "comparator"),
        needs=("labels",),
        unnamed="never",
    )
    yield AnalysisSpec(
        name="agreement",
        summary="How well the raters agree with each other, and the score with them.",
        factory=f"{__name__}.agreement.analysis:Agreement",
        options=AgreementOptions,
        counts_everyone=True,
        ignores=("comparator",),
        needs=("labels",),
        prompted_by=("raters",),
    )
    yield AnalysisSpec(
        name="challenger",
        summary="Another model's score against this one: error, bias and impact ratios.",
        factory=f"{__name__}.challenger.analysis:Challenger",
        needs=("challenger",),
        counts_everyone=True,
    )
    yield AnalysisSpec(
        name="decisions",
        summary="Who is at or above the cut-off, and whom the correction moves across it.",
        factory=f"{__name__}.decisions:Decisions",
        needs=("threshold",),
        ignores=("labels", "tolerance", "comparator"),
        counts_everyone=True,
    )
    yield AnalysisSpec(
        name="dependence",
        summary="How the score itself varies along each attribute. It is no verdict.",
        factory=f"{__name__}.dependence:Dependence",
        needs=("attributes",),
        ignores=("labels", "tolerance", "comparator"),
        counts_everyone=True,
    )
