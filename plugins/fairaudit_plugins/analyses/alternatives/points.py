"""The measures of one alternative beside today's score, with their errors."""

from dataclasses import replace

import numpy as np

from fairaudit.contract import (
    Array,
)
from fairaudit.stats import ALPHA
from fairaudit.stats.estimate import Estimate
from fairaudit_plugins.analyses.alternatives.frontier import (
    Axes,
    Scored,
)
from fairaudit_plugins.analyses.alternatives.report import FrontierPoint, RateChange
from fairaudit_plugins.analyses.common.rivals import with_errors


def _rate_changes(axes: Axes, scored: Scored, rng: np.random.Generator) -> list[RateChange]:
    before, after = axes.rates(axes.today), axes.rates(scored)

    def measures(factor: Array) -> Array:
        today, alternative = before(factor), after(factor)
        return np.column_stack([today, alternative, alternative - today]).ravel()

    estimates = with_errors(measures, axes.case, rng)
    return [RateChange(who, *estimates[3 * n : 3 * n + 3]) for n, who in enumerate(axes.names)]


def fairness_gain(axes: Axes, score: Array, rng: np.random.Generator) -> Estimate:
    """Return how much fairer this score is than today's, were exactly the same share selected."""
    selected = replace(axes.selecting, share=axes.share(axes.today)).selected(score)
    before, after = axes.both(axes.today), axes.both(Scored(score, selected))
    return with_errors(lambda factor: after(factor) - before(factor), axes.case, rng)[0]


def frontier_point(
    axes: Axes, name: str, scored: Scored, rng: np.random.Generator
) -> FrontierPoint:
    """Measure a decision rule, its change from today's, and whom it treats worse.

    A comparator's impact ratio is always 1, so only its selection rate can show that it loses.
    That is judged by the very interval that the report prints.
    """
    before, after = axes.both(axes.today), axes.both(scored)
    each_before, each_after = axes.each(axes.today), axes.each(scored)

    def measures(factor: Array) -> Array:
        point = after(factor)
        by_category = each_after(factor) - each_before(factor)
        return np.concatenate([point, point - before(factor), by_category])

    fairness, accuracy, gain, change, *by_category = with_errors(measures, axes.case, rng)
    rates = _rate_changes(axes, scored, rng) if axes.fairness == "ratio" else []
    losers = [
        who
        for who, moved in zip(axes.names, by_category, strict=True)
        if moved.interval(ALPHA / len(by_category))[1] < 0
    ]
    losers += [rate.who for rate in rates if rate.change.interval()[1] < 0]
    each = np.nan_to_num(each_after(np.ones(len(axes.case))), nan=np.inf)
    worst, harmed = axes.names[int(each.argmin())], list(dict.fromkeys(losers))
    share = axes.share(scored)
    return FrontierPoint(name, fairness, accuracy, gain, change, worst, harmed, rates, share)


def blind_point(axes: Axes, rng: np.random.Generator) -> list[FrontierPoint]:
    """Return the point of a blind correction, if the audit fitted one."""
    audited, rows = axes.audited, axes.rows
    if not audited.blind or len(audited.stages) < 2:
        return []
    after = audited.stages[1]
    held = after.score if audited.calibrated else after.estimate
    score = np.where(np.isnan(held[rows]), axes.case.score, held[rows])
    return [frontier_point(axes, "the blind correction", axes.decided(score), rng)]
