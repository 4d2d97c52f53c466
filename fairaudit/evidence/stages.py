"""What the analyses are given: every row with a score, before and after the correction."""

import numpy as np

from fairaudit.contract import Array, Audited, Stage
from fairaudit.contract.analysis import ScoringModel
from fairaudit.correction.correction import corrected_case
from fairaudit.evidence.cohort import Cohort
from fairaudit.evidence.summary import Tolerance
from fairaudit.fitting import calibration
from fairaudit.fitting.result import CORRECTED, FitResult
from fairaudit.inputs.settings import Settings


def _cut_offs(settings: Settings, score: Array) -> tuple[float, ...]:
    """Return the cut-offs, from the easiest to clear to the hardest.

    With levels, a cut-off that leaves nobody on one side is dropped.
    """
    cuts = settings.thresholds
    if settings.levels:
        cuts = [cut for cut in cuts if score.min() < cut <= score.max()]
    return tuple(sorted(cuts, reverse=settings.favourable == "low"))


def audited(
    cohort: Cohort,
    outcome: FitResult | None,
    settings: Settings,
    today: str,
    tolerance: Tolerance,
    everyone: Cohort | None = None,
    model: ScoringModel | None = None,
) -> Audited:
    """Build the input of the analyses: the rows, and a stage before and after the correction.

    If the `cohort` is a sample, `everyone` may be the whole table. Both are in the canonical order
    and have every label, so their labelled rows match one for one.
    """
    raw, case = cohort.raw, (everyone or cohort).raw
    sign, filing = cohort.direction or 1, settings.filing.model_dump(exclude_none=True)

    def in_label_unit(scores: Array) -> Array:
        if cohort.direction:
            return calibration.curve_of(raw, np.flatnonzero(raw.labelled), sign)(scores)
        return scores + np.nan if cohort.uncalibrated else scores

    corrected, labelled_rows = np.full(len(case), np.nan), np.flatnonzero(case.labelled)
    if outcome is not None and everyone is not None:
        corrected[everyone.complete] = corrected_case(
            outcome.correction, case.take(everyone.complete)
        )["corrected"]
    elif outcome is not None:
        corrected = np.where(cohort.complete, outcome.estimates[CORRECTED], np.nan)
    calibrated = in_label_unit(case.score)
    estimate = np.array(calibrated) if cohort.direction else calibrated
    if cohort.direction:
        estimate[labelled_rows] = cohort.case.score[raw.labelled]
    cuts = _cut_offs(settings, case.score)
    cut = cuts[-1] if cuts else np.nan
    stages = [Stage("before", case.score, estimate, np.zeros(len(case)), cut, cuts)]
    if outcome is not None:
        unseen = corrected.copy()
        unseen[labelled_rows] = outcome.heldout.get(CORRECTED, np.nan)
        cut, *corrected_cuts = (sign * in_label_unit(np.array([cut, *cuts]))).tolist()
        change = sign * (corrected - calibrated)
        stages.append(Stage("after", sign * corrected, unseen, change, cut, tuple(corrected_cuts)))
    if not case.representative.all():
        counted = case.representative
        case = case.take(counted)
        stages = [stage.take(counted) for stage in stages]
    return Audited(
        case,
        tuple(stages),
        tolerance.value,
        settings.score,
        tolerance_declared=tolerance.declared,
        calibrated=bool(settings.calibrate),
        covered=not (everyone or cohort).coverage.uncovered,
        label_kind="outcome" if cohort.outcomes else settings.label_kind,
        blind=settings.blind,
        filing={"audit_date": today} | filing,
        model=model,
        levels=dict(zip(settings.level_values, settings.levels, strict=True)),
    )
