"""The one door through which every correction is fitted, cross-validated and compared."""

import numpy as np

from fairaudit.contract import Array, Case
from fairaudit.correction.correction import Correction
from fairaudit.correction.description import Description, StoredScale
from fairaudit.correction.schema import Schema
from fairaudit.fitting.baseline import BaselineLearner
from fairaudit.fitting.folds import folds_of, half_width, reference_without
from fairaudit.fitting.outcome import CORRECTED, UNCORRECTED, Learner, Learnt, Outcome, Scores
from fairaudit.fitting.recipe import Recipe
from fairaudit.progress import tracked


def _learner(recipe: Recipe, case: Case, seed: int, earlier: Correction | None) -> Learner:
    if recipe.correction is not None:
        recipe.correction.require(case)
        return BaselineLearner(recipe.correction, case, seed)
    from fairaudit.fitting.two_step import TwoStepLearner  # loads torch

    return TwoStepLearner(recipe, case, seed, earlier)


def _scores(fits: dict[str, Learnt], compare: bool) -> dict[str, Scores]:
    ours = {CORRECTED: fits[CORRECTED].scores} | (fits[CORRECTED].rivals() if compare else {})
    return ours | {name: fit.scores for name, fit in fits.items()}


def _held_out(
    learners: dict[str, Learner], case: Case, seed: int, compare: bool
) -> dict[str, Array]:
    rows = np.flatnonzero(case.labelled)
    folds = folds_of(case.take(rows), seed)
    heldout = {UNCORRECTED: case.score[rows]} if folds else {}
    for held in tracked(folds, "Checking on held-out labels"):
        reference = reference_without(case.reference, case.fair[rows], held)
        fits = {name: one.learn(rows[~held], reference) for name, one in learners.items()}
        for name, scores in _scores(fits, compare).items():
            heldout.setdefault(name, np.empty(len(rows)))[held] = scores(rows[held])
    return heldout


def fit_correction(
    recipe: Recipe,
    case: Case,
    seed: int,
    *,
    columns: Schema | None = None,
    earlier: Correction | None = None,
    coverage: float | None = None,
    compare: bool = False,
) -> Outcome:
    """Fit on a case that is sorted by score, going on from the `earlier` correction if given.

    With `coverage`, the fit is cross-validated, which gives it an interval. With `compare`, the
    baselines and the theorem's specialists are fitted too.
    """
    baselines = recipe.usable_baselines(case) if compare else {}
    learners = {CORRECTED: _learner(recipe, case, seed, earlier)}
    learners |= {name: BaselineLearner(part, case, seed) for name, part in baselines.items()}
    rows = np.flatnonzero(case.labelled)
    fits = {name: learner.learn(rows, case.reference) for name, learner in learners.items()}
    ours, width = fits[CORRECTED], None
    heldout = _held_out(learners, case, seed, compare) if coverage else {}
    if coverage and heldout:
        width = half_width(heldout[CORRECTED], case.take(rows), coverage)
    columns = columns or Schema.of(case)
    if not any("instruments" in part.spec.needs for part in recipe.applied()):
        columns = Schema.model_validate(dict(columns) | {"instruments": ()})
    components = recipe.described()
    description = Description(
        kind="two-step" if recipe.correction is None else "baseline",
        components=tuple(components[: len(recipe.applied())]),
        columns=columns,
        scale=StoredScale.of(case.scale),
        seed=seed,
        half_width=width,
        coverage=coverage,
    )
    estimates = {name: scores(slice(None)) for name, scores in _scores(fits, compare).items()}
    return Outcome(
        correction=Correction(description, ours.model),
        estimates={UNCORRECTED: case.score, **estimates},
        heldout=heldout,
        training=ours.training(compare) if ours.training else None,
        components=components + [part.describe() for part in baselines.values()],
        findings=list(dict.fromkeys(found for fit in fits.values() for found in fit.findings())),
    )
