"""The audited rows in canonical order, with the score in the unit that is judged."""

from __future__ import annotations

import threading
from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np

from fairaudit.contract import Array, Case, Doubt
from fairaudit.contract.pieces import RowFunction
from fairaudit.contract.population import Population
from fairaudit.contract.privacy import winsorised
from fairaudit.contract.robust import heaps
from fairaudit.contract.windows import Family
from fairaudit.correction.correction import Correction, corrected_case
from fairaudit.evidence import rounds
from fairaudit.evidence.bias import FULL_BUDGET, Bias
from fairaudit.evidence.copies import Copies, find_copies, without
from fairaudit.evidence.coverage import Coverage
from fairaudit.evidence.distributions import thinned
from fairaudit.evidence.doubts import design_doubts, label_doubts, labelled_overlap
from fairaudit.evidence.from_reference import sample_doubts
from fairaudit.evidence.readings import copy_doubts, hidden_copy_doubts, kind_doubts, mean_doubts
from fairaudit.evidence.summary import Tolerance, Unassessed
from fairaudit.fitting import calibration
from fairaudit.inputs.label_sample import check_strata
from fairaudit.inputs.people import People, has_score, usable
from fairaudit.inputs.settings import ColumnSettings

MOST_CODED = 0.1  # of the rows: a larger heap is part of what the score is like

_correcting = threading.Lock()  # a component need not be safe to call from two threads


def or_own(scores: Array, rows: Case) -> Array:
    """Return the scores, with a row's own in place of NaN."""
    return np.where(np.isnan(scores), rows.score, scores)


def _everyone(case: Case) -> Case:
    """Return the case whose census is the population. Without a rest, a sample stands for it."""
    return case if case.rest or case.representative.all() else case.take(case.representative)


@dataclass(frozen=True)
class Cohort:
    """The rows of an audit that have a score, with their windows and their labels.

    `order` has the input position of each row of `raw` and of `case`.
    """

    raw: Case  # every row with a score
    case: Case  # the same, with the score calibrated if that was asked for
    order: Array
    population: Population  # everyone that `case` stands for
    direction: int  # of the calibration: +1 if the labels rise with the score; 0 without one
    uncalibrated: bool  # whether a calibration was asked for, but the labels cannot give one
    score_name: str = "score"
    is_fold: bool = False  # whether it only serves the choice inside a fold

    @classmethod
    def of(
        cls, people: People, settings: ColumnSettings, curves: list[Family] | None = None
    ) -> Cohort:
        """Sort the rows, calibrate the score if asked to, and lay out the windows.

        `curves` are the windows of an earlier period, which are then used again.
        """
        scored = people.case.take(has_score(people.case)) if settings.calibrate else None
        direction = 0 if scored is None else calibration.direction(scored)
        order = people.sorted_rows(direction or 1)
        case = raw = rounds.with_pooled_chances(
            replace(people.case.take(order), rest=people.case.rest)
        )
        for variable in raw.dataset.data_vars.values():
            variable.values.flags.writeable = False  # components share these arrays
        check_strata(raw)
        if direction:
            case = calibration.cross_fitted(raw, direction)
        everyone, reference_people = _everyone(case), case.breakdown and case.breakdown.people
        observations = max(
            case.design.labelling.sampled_from or case.labelled.sum(),
            min(len(reference_people), len(everyone.census)) if reference_people else 0,
        )
        population = Population(everyone, labels=observations, curves=curves)
        uncalibrated = bool(settings.calibrate and not direction)
        return cls(raw, case, order, population, direction, uncalibrated, settings.score)

    @cached_property
    def complete(self) -> Array:
        """A mask of the rows with every column that a correction needs."""
        return usable(self.raw)

    @cached_property
    def coverage(self) -> Coverage:
        """Whom the labels cover, judged on the uncalibrated score."""
        everyone = _everyone(self.raw) if self.direction else self.population.case
        raw_labelled = self.raw.take(self.raw.labelled)
        return Coverage.of(self.population, self.labelled, everyone, raw_labelled, self.score_name)

    @cached_property
    def _copying(self) -> Copies:
        """What may be copied from the score, unless the labels are declared independent."""
        nothing = Copies(np.zeros(len(self.case), dtype=bool))
        if self.case.design.labelling.independent or self.direction:
            return nothing
        # An outcome is often what a good score rounds to, and a good decision often is the outcome.
        copies = find_copies(self.raw, rounded=not self.outcomes)
        is_binary = (
            self.raw.census.scores.is_two_valued or np.isin(self.labelled.fair, (0, 1)).all()
        )
        if is_binary and not np.array_equal(copies.rows, self.raw.labelled):
            return nothing
        return copies

    @property
    def copies(self) -> Array:
        """A mask of the labels that may be copies of the score."""
        return self._copying.rows

    @cached_property
    def _doubts(self) -> tuple[list[Doubt], list[Doubt]]:
        """The doubts about the design, and the further ones about the labels."""
        all_copied = bool(self.copies.any()) and np.array_equal(self.copies, self.case.labelled)
        of_design = list(design_doubts(self.population.case))
        of_labels = list(label_doubts(self.labelled, self.coverage, all_copied))
        if self.case.strata is not None and 0 < len(self.labelled) < len(self.case.census):
            barred = {doubt.along for doubt in of_design}
            of_labels += [d for d in labelled_overlap(self.labelled) if d.along not in barred]
        return of_design, of_labels

    def doubts(self, labels: bool = True) -> tuple[Doubt, ...]:
        """Return the doubts that apply to a test, by whether it rests on the `labels`."""
        of_design, of_labels = self._doubts
        return (*of_design, *of_labels) if labels else tuple(of_design)

    @property
    def outcomes(self) -> bool:
        """Whether the labels scatter around what the score should be, as defaults and losses do."""
        if kind := self.case.design.labelling.kind:
            return kind == "outcome"
        labels = self.labelled.fair
        is_binary = np.isin(labels, (0, 1)).all()
        return bool(self.direction or is_binary or self.case.scale.is_outcome(labels).any())

    @cached_property
    def labelled(self) -> Case:
        return self.case.take(self.case.labelled)

    @property
    def unassessed(self) -> Unassessed | None:
        """Why the bias cannot be assessed, or None if it can."""
        if not self.population.families:
            return "nothing-to-compare"
        if not self.case.labelled.any() and (self.uncalibrated or not self.case.breakdown):
            return "no-labels"
        return "other-unit" if self.uncalibrated else None

    @cached_property
    def sample(self) -> Case:
        """The rows that are a random sample of the table. Of most tables, that is every row."""
        return _everyone(self.case.alone())

    def sampled(self, values: Array) -> Array:
        """Select the `sample`'s rows from one value per row of the case."""
        return values if len(self.sample) == len(self.case) else values[self.case.representative]

    def of_everyone(self, values: Array, of_rest: RowFunction | None) -> RowFunction:
        """Return a function of the population's rows, from one value per row of the case."""
        held = values if self.case.rest else self.sampled(values)
        return lambda rows: of_rest(rows) if of_rest and rows.piece else held

    def corrected_rest(self, correction: Correction) -> RowFunction:
        """Return what corrects a piece of the rest. A row that lacks a column gets NaN."""

        def corrected(rows: Case) -> Array:
            raw = self.raw.census.same_rows(rows)
            scores, complete = np.full(len(raw), np.nan), usable(raw)
            if complete.any():
                with _correcting:
                    outputs = corrected_case(
                        correction, raw if complete.all() else raw.take(complete)
                    )
                scores[complete] = outputs["corrected"]
            return scores

        def kept(rows: Case) -> Array:
            assert rows.piece is not None
            return rows.piece.kept(correction, partial(corrected, rows))

        return kept

    def _estimate_bias(
        self, population: Population, case: Case, seed: int, as_scored: bool
    ) -> Bias | None:
        """Estimate a bias and attach the doubts. `as_scored` is true of the uncorrected score."""
        coverage = self.coverage
        bias = Bias.of(
            population,
            coverage.weighted(case),
            seed,
            by_reference=as_scored,
            outcomes=self.outcomes,
            selective=coverage.selective,
            rates=replace(rounds.rates(case), rough=self.is_fold) if as_scored else FULL_BUDGET,
        )
        if bias is None:
            return None
        on_sample = () if bias.basis == "labels" else sample_doubts(population.case)
        return replace(bias, doubts=(*bias.doubts, *on_sample, *self.doubts()))

    @cached_property
    def _biases(self) -> dict[int, Bias | None]:
        return {}

    def bias(self, seed: int) -> Bias | None:
        """Estimate the bias of the uncorrected score, or return None if it cannot be assessed."""
        if self.unassessed:
            return None
        if seed not in self._biases:
            bias = self._estimate_bias(self.population, self.case, seed, as_scored=True)
            self._biases[seed] = bias and replace(bias, aimed=rounds.aimed(self.case, seed))
        return self._biases[seed]

    def reading_doubts(self, bias: Bias, tolerance: float, seed: int) -> tuple[Doubt, ...]:
        """Return the doubts where the labels can be read in two ways, with different verdicts."""
        doubts = list(kind_doubts(bias, self.labelled, tolerance))
        share = self.copies.sum() / max(len(self.labelled), 1)
        if 0 < share < 1:
            others = without(self.coverage.weighted(self.case), self.copies)
            alternative = Bias.of(
                self.population, others, seed, by_reference=False, rates=rounds.rates(others)
            )
            assert alternative is not None
            alternative = replace(alternative, doubts=bias.doubts)
            doubts += copy_doubts(bias, alternative, share, self._copying.rounded, tolerance)
        doubts += hidden_copy_doubts(bias, self._copying.hidden, tolerance)
        if self.case.design.labelling.may_be_means:
            pairs = np.column_stack([self.case.score, np.nan_to_num(self.case.fair)])
            clusters = np.unique(pairs, axis=0, return_inverse=True)[1]
            alternative = self._estimate_bias(
                self.population, self.case.with_clusters(clusters), seed, True
            )
            doubts += mean_doubts(bias, alternative, tolerance) if alternative else ()
        return tuple(doubts)

    def bias_left(
        self, scores: Array, seed: int, of_rest: RowFunction | None = None
    ) -> Bias | None:
        """Estimate the bias of other scores by the labels alone. NaN keeps a row's score."""
        case = self.case.with_score(
            or_own(scores, self.case), of_rest and (lambda rows: or_own(of_rest(rows), rows))
        )
        return self._estimate_bias(self.population.rescored(_everyone(case)), case, seed, False)

    def tolerance(self, settings: ColumnSettings) -> Tolerance:
        """Return the declared tolerance, or else the scale's default for these scores."""
        if (declared := settings.tolerance_value) is not None:
            return Tolerance(value=declared, declared=True)
        # A calibrated score is flat if it tells nothing, so the labels then set the size.
        case = self.population.case
        score, weight = case.census.spaced_scores(tame=True)
        coded = np.isin(score, heaps(score))
        if 0 < coded.mean() < MOST_CODED:  # a possible code must not make a pass easier
            score, weight = score[~coded], weight[~coded]
        values = thinned(winsorised(score), weight)
        if self.direction:
            values = thinned(self.labelled.fair, self.labelled.label_weight)
        return Tolerance(value=case.scale.default_tolerance(values), declared=False)

    @property
    def harmful(self) -> int:
        """The sign of a bias that harms the person, or 0 if that is not known."""
        signs = {None: 0, "high": -1, "low": 1}
        return signs[self.case.scale.favourable] * (self.direction or 1)
