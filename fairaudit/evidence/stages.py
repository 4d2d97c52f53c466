"""What the analyses are given: every row with a score, before and after the correction."""

from dataclasses import replace

import numpy as np

from fairaudit.contract import Array, Audited, Case, Stage
from fairaudit.contract.analysis import ScoringModel
from fairaudit.evidence.cohort import Cohort
from fairaudit.evidence.summary import Tolerance
from fairaudit.fitting import calibration
from fairaudit.fitting.result import CORRECTED, FitResult
from fairaudit.inputs.settings import Settings


def _cut_offs(settings: Settings, case: Case) -> tuple[float, ...]:
    """Return the cut-offs, from the easiest to clear to the hardest.

    With levels, a cut-off that leaves nobody on one side is dropped.
    """
    cuts = settings.thresholds
    if settings.levels:
        lowest, highest = case.census.scores[[0, -1]]
        cuts = [cut for cut in cuts if lowest < cut <= highest]
    return tuple(sorted(cuts, reverse=settings.favourable == "low"))


def _stages(cohort: Cohort, outcome: FitResult | None, settings: Settings) -> tuple[Stage, ...]:
    """Return the stage before the correction, and the one after it if there is one."""
    case, sign, labelled = cohort.raw, cohort.direction or 1, np.flatnonzero(cohort.raw.labelled)
    curve = calibration.curve_of(case, labelled, sign) if cohort.direction else None

    def in_label_unit(scores: Array) -> Array:
        if curve:
            return curve(scores)
        return scores + np.nan if cohort.uncalibrated else scores

    cuts = _cut_offs(settings, case)
    cut = cuts[-1] if cuts else np.nan

    def before(rows: Case) -> Stage:
        estimate, change = in_label_unit(rows.score), np.broadcast_to(0.0, len(rows))
        if curve and not rows.piece:
            estimate[labelled] = cohort.case.score[labelled]
        return Stage("before", rows.score, estimate, change, cut, cuts, before)

    if outcome is None:
        return (before(case),)
    of_rest = cohort.corrected_rest(outcome.correction)
    last, *corrected_cuts = (sign * in_label_unit(np.array([cut, *cuts]))).tolist()

    def after(rows: Case) -> Stage:
        if rows.piece:
            corrected = unseen = of_rest(rows)
        else:
            corrected = np.where(cohort.complete, outcome.estimates[CORRECTED], np.nan)
            unseen = corrected.copy()
            unseen[labelled] = outcome.heldout.get(CORRECTED, np.nan)
        change = sign * (corrected - in_label_unit(rows.score))
        return Stage("after", sign * corrected, unseen, change, last, tuple(corrected_cuts), after)

    return before(case), after(case)


def on_sample(audited: Audited) -> Audited:
    """Return the input of an analysis that needs a row for each person: the random sample."""
    drawn = audited.case.representative
    if drawn.all() and not audited.case.rest:
        return audited
    return replace(
        audited,
        case=audited.case.take(drawn),
        stages=tuple(stage.take(drawn) for stage in audited.stages),
        sampled_from=audited.sampled_from or len(audited.case.census),
    )


def audited(
    cohort: Cohort,
    outcome: FitResult | None,
    settings: Settings,
    today: str,
    tolerance: Tolerance,
    model: ScoringModel | None = None,
) -> Audited:
    """Build the input of the analyses: the rows, and a stage before and after the correction."""
    filing = settings.filing.model_dump(exclude_none=True)
    return Audited(
        cohort.raw,
        _stages(cohort, outcome, settings),
        tolerance.value,
        settings.score,
        tolerance_declared=tolerance.declared,
        calibrated=bool(settings.calibrate),
        covered=not cohort.coverage.uncovered,
        label_kind="outcome" if cohort.outcomes else settings.label_kind,
        blind=settings.blind,
        filing={"audit_date": today} | filing,
        model=model,
        levels=dict(zip(settings.level_values, settings.levels, strict=True)),
    )
