"""One component of each kind. The factories are imported only when they are used."""

from collections.abc import Iterator

from pydantic import Field

from fairaudit import contract
from fairaudit.contract import Options, hookimpl


class RedliningOptions(Options):
    rows: int = Field(3000, ge=50, description="People.")
    penalty: float = Field(40.0, description="Points lost in districts above the cut-off.")
    cutoff: float = Field(0.6, gt=0, lt=1, description="The minority share where the loss begins.")


class NeighboursOptions(Options):
    count: int = Field(50, ge=10, le=1000, description="Rows in a neighbourhood.")


class ScorecardOptions(Options):
    knots: int = Field(13, ge=2, le=100, description="Points on each input's curve.")
    smoothing: float = Field(5.0, ge=0, description="Factor on the squared steps between knots.")


class GroupAucOptions(contract.Options):
    least: float = Field(0.7, description="The least acceptable AUC in any category.")


class TopShareOptions(Options):
    least: float = Field(0.15, gt=0, le=0.25, description="Least share in the best quarter.")


@hookimpl
def fairaudit_generators() -> Iterator[contract.GeneratorSpec]:
    yield contract.GeneratorSpec(
        name="redlining",
        summary="Credit scores that drop where a district's minority share is high.",
        factory="fairaudit_example.redlining:Redlining",
        options=RedliningOptions,
    )


@hookimpl
def fairaudit_estimators() -> Iterator[contract.EstimatorSpec]:
    yield contract.EstimatorSpec(
        name="neighbours",
        summary="The mean score of the nearest neighbourhood, which keeps sharp edges.",
        factory="fairaudit_example.neighbours:Neighbours",
        options=NeighboursOptions,
    )


@hookimpl
def fairaudit_refiners() -> Iterator[contract.RefinerSpec]:
    yield contract.RefinerSpec(
        name="scorecard",
        summary="The raw score plus one readable curve for it and for each attribute.",
        factory="fairaudit_example.scorecard:Scorecard",
        options=ScorecardOptions,
    )


@hookimpl
def fairaudit_distances() -> Iterator[contract.DistanceSpec]:
    yield contract.DistanceSpec(
        name="cramer",
        summary="The squared difference of distribution functions; gentle on outliers.",
        factory="fairaudit_example.cramer:Cramer",
    )


@hookimpl
def fairaudit_baselines() -> Iterator[contract.BaselineSpec]:
    yield contract.BaselineSpec(
        name="decile-offsets",
        summary="Subtracts the labels' mean gap in each tenth of each attribute.",
        factory="fairaudit_example.decile_offsets:DecileOffsets",
        needs=("labels",),
    )


@hookimpl
def fairaudit_analyses() -> Iterator[contract.AnalysisSpec]:
    yield contract.AnalysisSpec(
        name="top-share",
        summary="Fails if a fifth of an attribute has too few of the best scores.",
        factory="fairaudit_example.top_share:TopShare",
        options=TopShareOptions,
        needs=("attributes",),
    )
    yield contract.AnalysisSpec(
        name="group-auc",
        summary="Fails if the score ranks the people of some category badly.",
        factory="fairaudit_example.group_auc:GroupAuc",
        options=GroupAucOptions,
        needs=("groups", "labels"),
        unnamed="never",
    )
