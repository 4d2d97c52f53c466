"""The tests of particular trades and laws."""

from collections.abc import Iterator

from fairaudit.contract import AnalysisSpec, hookimpl


@hookimpl
def fairaudit_analyses() -> Iterator[AnalysisSpec]:
    yield AnalysisSpec(
        name="impact",
        summary="Scoring rates and impact ratios.",
        factory=f"{__name__}.impact:Impact",
        needs=("groups",),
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
