"""What an audit asks of its people: their rows in canonical order, in the unit that is judged."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from fairaudit.contract import Array, Case
from fairaudit.contract.robust import heaps
from fairaudit.evidence.bias import Bias
from fairaudit.evidence.checks import copies_scores
from fairaudit.evidence.distributions import thinned
from fairaudit.evidence.population import Population
from fairaudit.evidence.summary import Tolerance, Unassessed
from fairaudit.evidence.windows import Family
from fairaudit.fitting import calibration
from fairaudit.inputs.people import People, usable
from fairaudit.inputs.scales import other_unit
from fairaudit.inputs.settings import Columns

MOST_CODED = 0.1  # of the rows: a larger heap is part of what the score is like


@dataclass(frozen=True)
class Question:
    """`order` has the input position of each row of `raw` and of `case`."""

    scored: Case  # every row with a score
    used: Array  # which of those have all that the verdict and the correction need
    raw: Case  # those rows
    case: Case  # the same, with the score calibrated if that was asked for
    order: Array
    population: Population  # the representative rows of `case`
    direction: int  # of the calibration: +1 if the labels rise with the score; 0 without one
    other_unit: str | None  # why the score cannot be set against the labels, if so

    @classmethod
    def of(
        cls, people: People, calibrate: bool = False, windows: list[Family] | None = None
    ) -> Question:
        direction = calibration.direction(people.case.take(usable(people.case))) if calibrate else 0
        order = people.sorted_rows(direction or 1)
        scored = people.case.take(order)
        used = usable(scored)
        case = raw = scored if used.all() else scored.take(used)
        for variable in (*scored.dataset.data_vars.values(), *raw.dataset.data_vars.values()):
            variable.values.flags.writeable = False  # components share these arrays
        mismatch = None
        if direction:
            case = raw.with_score(calibration.cross_fitted(raw, direction))
        elif calibrate:
            mismatch = (
                f"are too few to calibrate the score: that takes {calibration.FEWEST_LABELS} "
                "that are not all alike"
            )
        else:
            mismatch = other_unit(case)
        counted = case if case.representative.all() else case.take(case.representative)
        return cls(
            scored, used, raw, case, order[used], Population(counted, windows), direction, mismatch
        )

    @property
    def labelled(self) -> Case:
        return self.case.take(self.case.labelled)

    @property
    def unassessed(self) -> Unassessed | None:
        if not self.population.families:
            return "nothing-to-compare"
        if not self.case.labelled.any() and (self.other_unit or not self.case.breakdown):
            return "no-labels"
        return "other-unit" if self.other_unit else None

    def counted(self, values: Array) -> Array:
        """From one value per row of the case, those of the population."""
        return (
            values
            if len(self.population.case) == len(self.case)
            else values[self.case.representative]
        )

    def bias(self, seed: int) -> Bias | None:
        found = None if self.unassessed else Bias.of(self.population, self.case, seed)
        return found and replace(found, doubt=found.doubt or copies_scores(self.labelled))

    def bias_left(self, scores: Array, seed: int) -> Bias | None:
        """Of other scores for the same rows, by the labels alone."""
        population = self.population.with_score(self.counted(scores))
        return Bias.of(population, self.case.with_score(scores), seed, by_reference=False)

    def tolerance(self, settings: Columns) -> Tolerance:
        if (declared := settings.tolerance_value) is not None:
            return Tolerance(value=declared, declared=True)
        # A calibrated score is flat if it tells nothing, so the labels then set the size.
        case, tame = self.population.case, self.population.tame
        score, weight = case.score[tame], case.weight[tame]
        coded = np.isin(score, heaps(score))
        if 0 < coded.mean() < MOST_CODED:  # a possible code must not make a pass easier
            score, weight = score[~coded], weight[~coded]
        values = thinned(score, weight)
        if self.direction:
            values = thinned(self.labelled.fair, self.labelled.label_weight)
        return Tolerance(value=case.scale.default_tolerance(values), declared=False)

    @property
    def harmful(self) -> int:
        """The sign of a bias that harms the person, or 0 if that is not known."""
        signs = {None: 0, "high": -1, "low": 1}
        return signs[self.case.scale.favourable] * (self.direction or 1)
