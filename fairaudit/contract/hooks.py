"""The six hooks of the entry-point group `fairaudit`. Each yields records of its kind."""

from collections.abc import Iterable

import pluggy

from fairaudit.contract.records import (
    AnalysisSpec,
    BaselineSpec,
    DistanceSpec,
    EstimatorSpec,
    GeneratorSpec,
    RefinerSpec,
)

hookimpl = pluggy.HookimplMarker("fairaudit")
hookspec = pluggy.HookspecMarker("fairaudit")


@hookspec
def fairaudit_generators() -> Iterable[GeneratorSpec]:
    """Scenarios with a known truth."""
    return ()


@hookspec
def fairaudit_estimators() -> Iterable[EstimatorSpec]:
    """Local estimators, which denoise the score without labels."""
    return ()


@hookspec
def fairaudit_refiners() -> Iterable[RefinerSpec]:
    """Architectures that the core trains on the labels and the reference."""
    return ()


@hookspec
def fairaudit_distances() -> Iterable[DistanceSpec]:
    """Differentiable distances from a sample to the reference."""
    return ()


@hookspec
def fairaudit_baselines() -> Iterable[BaselineSpec]:
    """Other corrections, shown beside ours."""
    return ()


@hookspec
def fairaudit_analyses() -> Iterable[AnalysisSpec]:
    """The tests of one trade, one law or one firm."""
    return ()
