"""The entry point by which every correction is fitted, cross-validated and compared."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from fairaudit.contract import Array, Case, WeightedSample
from fairaudit.cores import Item, Output, side_by_side, single_blas_thread
from fairaudit.correction.correction import Correction, amended, described
from fairaudit.correction.description import Description, StoredScale
from fairaudit.correction.model import CalibratedModel, Model
from fairaudit.correction.schema import Schema
from fairaudit.fitting import calibration
from fairaudit.fitting.baseline import BaselineLearner
from fairaudit.fitting.blind import BlindLearner
from fairaudit.fitting.candidates import Candidate, CandidateChoice, Chooser, Grounds
from fairaudit.fitting.folds import folds_of, half_width, reference_without
from fairaudit.fitting.recipe import Recipe
from fairaudit.fitting.result import (
    CORRECTED,
    FULL_FIT,
    UNCORRECTED,
    FitResult,
    Learner,
    Learnt,
    Scores,
    blind_name,
)
from fairaudit.progress import tracked

# On fewer, threads mostly wait for the interpreter's lock. A fold's work grows with the labels.
THREADED_ROWS, THREADED_LABELS = 10_000, 2000


@dataclass(frozen=True)
class _Fitted:
    """Each method's fit, the scores of all that is compared, and the model that is to be stored."""

    fits: dict[str, Learnt]
    scores: dict[str, Scores]
    model: Model
    chooser: Chooser | None
    choice: CandidateChoice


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
    grounds: Grounds | None

    def __post_init__(self) -> None:
        self.baselines = self.recipe.usable_baselines(self.case) if self.compare else {}
        self.readable = self.columns.blind() if self.recipe.method.blind else self.columns
        self.is_large = len(self.case) >= THREADED_ROWS
        self.prepared = None if self.direction else self._prepared(self.case)

    def _prepared(self, case: Case) -> tuple[dict[str, Learner], Chooser | None]:
        if not self.grounds:
            return self._learners(case), None
        makers: list[Callable[[], Any]] = [
            partial(self._learners, case),
            partial(Chooser, case, self.readable, self.grounds),
        ]
        learners, chooser = self.each(lambda make: make(), makers, "Preparing", self.is_large)
        return learners, chooser

    def _learners(self, case: Case) -> dict[str, Learner]:
        learner: Learner
        if self.recipe.correction is not None:
            self.recipe.correction.require(case)
            learner = BaselineLearner(self.recipe.correction, case, self.seed)
        else:
            from fairaudit.fitting.two_step import TwoStepLearner  # loads torch

            learner = TwoStepLearner(self.recipe, case, self.seed, self.columns, self.earlier)
        baselines = {
            name: BaselineLearner(part, case, self.seed) for name, part in self.baselines.items()
        }
        return {
            CORRECTED: BlindLearner(learner, case) if self.recipe.method.blind else learner,
            **baselines,
        }

    def fit(
        self,
        label_rows: Array,
        reference: WeightedSample | None,
        final: CandidateChoice | None = None,
    ) -> _Fitted:
        """Fit with these rows' labels. A fold is given the `final` choice, made on all labels."""
        case = self.case
        if self.direction:
            curve = calibration.curve_of(case, label_rows, self.direction)
            case = case.with_score(curve(case.score))
        learners, chooser = self.prepared or self._prepared(case)
        fits = {name: learner.learn(label_rows, reference) for name, learner in learners.items()}
        learnt, named = fits[CORRECTED], self.recipe.is_named
        full = Candidate(
            "full",
            learnt.model,
            self.readable,
            learnt.scores,
            chooser.rows if chooser else label_rows[:0],
        )
        choice = CandidateChoice(full)
        if chooser and final is None:
            choice = chooser.choose(full, label_rows, named)
        elif chooser and final and not named:
            choice = CandidateChoice(chooser.in_fold(full, label_rows, final))
        scores = {UNCORRECTED: case.score.__getitem__, CORRECTED: choice.stored.scores}
        if self.compare:
            if (final or choice).stored.name != "full":
                scores[FULL_FIT] = learnt.scores
            scores |= learnt.rivals() | {name: fits[name].scores for name in self.baselines}
        model = choice.stored.model
        model = CalibratedModel(curve, model) if self.direction else model
        return _Fitted(fits, scores, model, chooser, choice)

    def each(
        self,
        function: Callable[[Item], Output],
        items: Sequence[Item],
        description: str,
        pays: bool,
    ) -> list[Output]:
        """Return the function's result for each item, side by side if that `pays` and is safe."""
        watched = partial(tracked, description=description)
        if pays and self.recipe.is_thread_safe:
            return side_by_side(function, items, watched)
        return [function(item) for item in watched(items)]

    def held_out(self, final: CandidateChoice) -> dict[str, Array]:
        """Return each method's out-of-fold scores for the labelled rows."""
        rows = np.flatnonzero(self.case.labelled)

        def scores_without(held: Array) -> dict[str, Array]:
            reference = reference_without(self.case.reference, self.case.fair[rows], held)
            fold = self.fit(rows[~held], reference, final)
            scores = dict(fold.scores)
            if blind := fold.fits[CORRECTED].blind:
                scores |= {blind_name(weight): scorer for weight, scorer in blind.scores.items()}
            return {name: scores_of(rows[held]) for name, scores_of in scores.items()}

        folds = folds_of(self.case.take(rows), self.seed)
        many = len(rows) >= THREADED_LABELS
        by_fold = self.each(scores_without, folds, "Checking on held-out labels", many)
        heldout: dict[str, Array] = {}
        for held, scores in zip(folds, by_fold, strict=True):
            for name, values in scores.items():
                heldout.setdefault(name, np.empty(len(rows)))[held] = values
        return heldout

    def of_all_rows(self, scores: dict[str, Scores]) -> dict[str, Array]:
        """Return each method's scores for the whole case."""
        scorers = list(scores.values())
        values = self.each(lambda scorer: scorer(slice(None)), scorers, "Correcting", self.is_large)
        return dict(zip(scores, values, strict=True))


@contextmanager
def _held_steady(recipe: Recipe, seed: int) -> Iterator[None]:
    """Keep BLAS to one thread, and torch too if fits may run side by side.

    Each fit also sets torch's seed and threads, which belong to the whole process. Fits that
    overlap restore them in any order, so they are restored here once more.
    """
    from fairaudit.correction.runtime import seeded, single_threaded

    with single_threaded() if recipe.is_thread_safe else single_blas_thread(), seeded(seed):
        yield


def _description(recipe: Recipe, stored: Candidate, case: Case, seed: int) -> Description:
    columns = stored.columns
    if not any("instruments" in part.spec.needs for part in recipe.applied()):
        columns = columns.changed(instruments=())
    is_plain = stored.name != "full" or recipe.method.blind  # it needs no component to be applied
    if stored.name != "full":
        kind = "adjustment"
    elif recipe.method.blind:
        kind = "blind"
    else:
        kind = "baseline" if recipe.correction else "two-step"
    return Description.model_validate(
        {
            "kind": kind,
            "components": () if is_plain else recipe.described()[: len(recipe.applied())],
            "columns": columns,
            "scale": StoredScale.of(case.scale),
            "seed": seed,
        }
    )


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
    grounds: Grounds | None = None,
) -> FitResult:
    """Fit on a case that is sorted by score, going on from the `earlier` correction if given.

    With a `direction`, the score is calibrated first. With `coverage`, the fit is cross-validated,
    which gives it an interval. With `compare`, the baselines and the specialists are fitted too.
    With `grounds`, a simpler candidate may be stored in place of the full fit.
    """
    columns, rows = columns or Schema.of(case), np.flatnonzero(case.labelled)
    if recipe.method.blind or (earlier and described(earlier).kind == "adjustment"):
        earlier = None  # neither has a refiner to go on from
    labelled = case.take(rows)
    grounds = grounds if folds_of(labelled, seed) else None
    with _held_steady(recipe, seed):
        methods = _Methods(recipe, case, seed, columns, earlier, compare, direction, grounds)
        fitted = methods.fit(rows, case.reference)
        learnt, choice, scores = fitted.fits[CORRECTED], fitted.choice, fitted.scores
        heldout = methods.held_out(choice) if coverage else {}
        estimates = methods.of_all_rows(scores)
        training = learnt.training(compare) if learnt.training else None
        # A named method may fit its own labels so closely that it hides what it does to others.
        judged = heldout[CORRECTED] if recipe.is_named and heldout else estimates[CORRECTED][rows]
        gaps = tuple(fitted.chooser.gaps(choice.stored, rows, judged)) if fitted.chooser else ()
    width = half_width(heldout[CORRECTED], labelled, coverage) if coverage and heldout else None
    description = _description(recipe, choice.stored, case, seed)
    return FitResult(
        correction=amended(
            Correction(description, fitted.model), half_width=width, coverage=coverage
        ),
        estimates=estimates,
        heldout={name: values for name, values in heldout.items() if name in scores},
        training=training,
        components=recipe.described() + [part.describe() for part in methods.baselines.values()],
        findings=list(
            dict.fromkeys(finding for fit in fitted.fits.values() for finding in fit.findings())
        ),
        warm=learnt.warm,
        blind=learnt.blind,
        along_blind={name: values for name, values in heldout.items() if name not in scores},
        candidate=choice.stored.name,
        refusal=choice.refusal,
        gaps=gaps,
    )
