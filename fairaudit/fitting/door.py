"""The one door through which every correction is fitted, cross-validated and compared."""

from dataclasses import dataclass, replace

import numpy as np

from fairaudit.contract import Array, Case, WeightedSample
from fairaudit.correction.correction import Correction
from fairaudit.correction.description import Description, StoredScale
from fairaudit.correction.model import CalibratedModel
from fairaudit.correction.schema import Schema
from fairaudit.fitting import calibration
from fairaudit.fitting.baseline import BaselineLearner
from fairaudit.fitting.blind import BlindLearner
from fairaudit.fitting.folds import folds_of, half_width, reference_without
from fairaudit.fitting.outcome import (
    CORRECTED,
    UNCORRECTED,
    Learner,
    Learnt,
    Outcome,
    Scores,
    blind_name,
)
from fairaudit.fitting.recipe import Recipe
from fairaudit.progress import tracked


@dataclass
class _Methods:
    """The correction and the baselines beside it, to be fitted on any subset of the labels."""

    recipe: Recipe
    case: Case
    seed: int
    columns: Schema
    earlier: Correction | None
    compare: bool
    direction: int

    def __post_init__(self) -> None:
        self.baselines = self.recipe.usable_baselines(self.case) if self.compare else {}
        self.prepared = None if self.direction else self._learners(self.case)

    def _learners(self, case: Case) -> dict[str, Learner]:
        ours: Learner
        if self.recipe.correction is not None:
            self.recipe.correction.require(case)
            ours = BaselineLearner(self.recipe.correction, case, self.seed)
        else:
            from fairaudit.fitting.two_step import TwoStepLearner  # loads torch

            ours = TwoStepLearner(self.recipe, case, self.seed, self.columns, self.earlier)
        others = {
            name: BaselineLearner(part, case, self.seed) for name, part in self.baselines.items()
        }
        return {CORRECTED: BlindLearner(ours, case) if self.recipe.method.blind else ours, **others}

    def fit(
        self, label_rows: Array, reference: WeightedSample | None
    ) -> tuple[dict[str, Learnt], dict[str, Scores]]:
        """Each method's fit, and the scores of all that is compared."""
        case = self.case
        if self.direction:
            curve = calibration.curve_of(case, label_rows, self.direction)
            case = case.with_score(curve(case.score))
        learners = self.prepared or self._learners(case)
        fits = {name: learner.learn(label_rows, reference) for name, learner in learners.items()}
        ours = fits[CORRECTED]
        if self.direction:
            fits[CORRECTED] = replace(ours, model=CalibratedModel(curve, ours.model))
        scores = {UNCORRECTED: case.score.__getitem__, CORRECTED: ours.scores}
        return fits, scores | (ours.rivals() if self.compare else {}) | {
            n: f.scores for n, f in fits.items()
        }

    def held_out(self) -> dict[str, Array]:
        rows = np.flatnonzero(self.case.labelled)
        heldout: dict[str, Array] = {}
        for held in tracked(
            folds_of(self.case.take(rows), self.seed), "Checking on held-out labels"
        ):
            fits, scores = self.fit(
                rows[~held], reference_without(self.case.reference, self.case.fair[rows], held)
            )
            if blind := fits[CORRECTED].blind:
                scores |= {blind_name(weight): own for weight, own in blind.scores.items()}
            for name, own in scores.items():
                heldout.setdefault(name, np.empty(len(rows)))[held] = own(rows[held])
        return heldout


def fit_correction(
    recipe: Recipe,
    case: Case,
    seed: int,
    *,
    columns: Schema | None = None,
    earlier: Correction | None = None,
    direction: int = 0,
    coverage: float | None = None,
    compare: bool = False,
) -> Outcome:
    """Fit on a case that is sorted by score, going on from the `earlier` correction if given.

    With a `direction`, the score is calibrated first. With `coverage`, the fit is cross-validated,
    which gives it an interval. With `compare`, the baselines and the specialists are fitted too.
    """
    columns, blind = columns or Schema.of(case), recipe.method.blind
    methods = _Methods(recipe, case, seed, columns, None if blind else earlier, compare, direction)
    fits, scores = methods.fit(np.flatnonzero(case.labelled), case.reference)
    ours, heldout = fits[CORRECTED], methods.held_out() if coverage else {}
    width = (
        half_width(heldout[CORRECTED], case.take(case.labelled), coverage)
        if coverage and heldout
        else None
    )
    if not any("instruments" in part.spec.needs for part in recipe.applied()):
        columns = columns.changed(instruments=())
    components = recipe.described()
    description = Description(
        kind="blind" if blind else "two-step" if recipe.correction is None else "baseline",
        components=() if blind else tuple(components[: len(recipe.applied())]),
        columns=columns.blind() if blind else columns,
        scale=StoredScale.of(case.scale),
        seed=seed,
        half_width=width,
        coverage=coverage,
    )
    return Outcome(
        correction=Correction(description, ours.model),
        estimates={name: own(slice(None)) for name, own in scores.items()},
        heldout={name: values for name, values in heldout.items() if name in scores},
        training=ours.training(compare) if ours.training else None,
        components=components + [part.describe() for part in methods.baselines.values()],
        findings=list(dict.fromkeys(found for fit in fits.values() for found in fit.findings())),
        warm=ours.warm,
        blind=ours.blind,
        along_blind={name: values for name, values in heldout.items() if name not in scores},
    )
