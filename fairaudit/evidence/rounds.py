"""Labels in planned rounds: each round's aim, its chances, and the test that the aims add up to.

A round fixes, from the labels so far, a sum `a` of windows' excesses. It draws most of its rows in
proportion to |a|, so each chance p is known. With ĝ predicted from earlier rounds, a new label's
a·(gap − ĝ)/p + Σa·ĝ estimates that sum without bias, whatever was aimed at. No such sum is larger
than the largest bias, so the mean over all rounds needs no allowance for the number of windows.
Compare Zrnic and Candès, Active Statistical Inference (2024).

A sheet is in random order, so the rows at its top are a smaller draw of the same kind. A round
whose filled rows are unlike its draw is left out of the test: the errors of ĝ would not cancel.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from fairaudit.contract import Array, Case, WeightedSample
from fairaudit.contract.comparison import label_gaps
from fairaudit.errors import InputError
from fairaudit.evidence.bias import ErrorBudget
from fairaudit.evidence.distributions import difference, thinned
from fairaudit.evidence.from_labels import predicted_gaps
from fairaudit.evidence.summary import Aimed
from fairaudit.frozen import Frozen
from fairaudit.stats import ALPHA, FEWEST_UNITS
from fairaudit.stats.estimate import Estimate
from fairaudit.stats.sequential import pocock, unplanned

FROM_EVERYONE = 0.2  # of a round, so that nobody's chance is small and no weight is large
AIMED_ALPHA = 0.85 * ALPHA  # the rest is for the bands, which find what no round aimed at
UNLIKE = 0.2  # the test's level for a sheet with blanks. It is lax, since an alarm costs only power

Box = dict[str, tuple[float | None, float | None] | list[str]]  # a range, or some categories


def _inside(box: Box, case: Case) -> Array:
    inside = np.ones(len(case), dtype=bool)
    for column, place in box.items():
        if column not in (*case.attribute_names, *case.groups):
            raise InputError(f"A round was aimed along {column!r}. Audit by that column too.")
        if isinstance(place, list):
            inside &= case.groups[column].with_unknown().recoded(tuple(place)).codes >= 0
        else:
            low, high = (
                far if end is None else end
                for end, far in zip(place, (-np.inf, np.inf), strict=True)
            )
            inside &= (case.attribute(column) >= low) & (case.attribute(column) < high)
    return inside


class Aim(Frozen):
    """The target of one round of labels.

    `windows` come with their factors. With `words` their sum is tested, and without, each
    window's band is narrowed.

    `drawn` is the number of rows on the round's sheet, or zero if that is not known.
    """

    windows: tuple[tuple[Box, float], ...] = ()
    along: str = ""
    words: str = ""
    drawn: int = 0

    def _window_coefficients(self, case: Case) -> Iterator[tuple[float, Array]]:
        """Yield each window's factor, and the coefficients of the rows in its excess."""
        mass = case.weight * case.scale.mass(case.score)
        for box, factor in self.windows:
            inside = _inside(box, case)
            yield factor, inside / (mass @ inside or np.inf) - 1 / mass.sum()

    def factors(self, case: Case) -> Array:
        """Return the coefficient of each row's weighted gap in the sum of the excesses."""
        return np.asarray(
            sum(factor * excess for factor, excess in self._window_coefficients(case))
        )

    def chances(self, case: Case, free: Array, size: int) -> Array:
        """Return each row's inclusion probability in a draw of `size` from the `free` rows.

        A row that is not free gets the probability that it would have among them.
        """
        squares = sum(
            (factor * excess**2 for factor, excess in self._window_coefficients(case)),
            np.zeros(len(case)),
        )
        pull = np.abs(self.factors(case)) if self.words else np.sqrt(squares)
        pull = pull * case.weight * case.scale.mass(np.abs(case.score))
        density = FROM_EVERYONE + (1 - FROM_EVERYONE) * pull / (pull[free].mean() or 1)
        certain = np.zeros(len(case), dtype=bool)
        while True:  # a chance cannot pass one, so the others share what is left
            chance = density * (size - certain[free].sum()) / (density[free & ~certain].sum() or 1)
            if not (over := (chance > 1) & ~certain).any():
                return np.where(certain, 1, chance)
            certain |= over


@dataclass(frozen=True)
class Round:
    """One round of labels, with every row's inclusion probability as its `chance`.

    `earlier` marks the rows that were labelled before it, and `filled` those labelled in it.
    """

    aim: Aim
    earlier: Array
    filled: Array
    chance: Array


def rounds_of(case: Case) -> list[Round]:
    """Return the case's rounds. Labels of no round count as drawn at random before the first."""
    rounds = []
    for number, text in enumerate(case.design.labelling.aims, 1):
        drawn, aim = case.dataset["round"].values, Aim.model_validate_json(text)
        earlier, filled = case.labelled & (drawn < number), case.labelled & (drawn == number)
        size = max(aim.drawn, int(filled.sum()), 1)
        # This is the probability of being both drawn and filled in.
        chance = aim.chances(case, ~earlier, size) * filled.sum() / size
        rounds.append(Round(aim, earlier, filled, chance))
    return rounds


def _is_like_its_draw(case: Case, round_: Round) -> bool:
    """Whether the rows that were filled in could be a random part of those on the sheet."""
    if round_.filled.sum() >= round_.aim.drawn > 0:
        return True
    free, columns = ~round_.earlier, [case.score, *np.nan_to_num(case.attributes.T)]
    columns += [group.codes for group in case.groups.values()]
    tests = (
        difference(
            thinned(column[free], round_.chance[free]), WeightedSample.of(column[round_.filled])
        )
        for column in columns
    )
    return min(test.p_value for test in tests) > UNLIKE / len(columns)


def _pooled(case: Case, rounds: list[Round]) -> Case:
    missed = np.prod([1 - round_.chance for round_ in rounds], axis=0)
    missed = missed * (1 - rounds[0].earlier.mean())
    return case.with_inclusion_probability(np.where(case.labelled, 1 - missed, np.nan))


def with_pooled_chances(case: Case) -> Case:
    """Give each label its probability of inclusion in any round, which weights it elsewhere."""
    return _pooled(case, rounds) if (rounds := rounds_of(case)) else case


def rates(case: Case) -> ErrorBudget:
    """Return the error rates that this interim analysis may spend, by Pocock's boundary."""
    labelling = case.design.labelling
    looks, planned = labelling.looks, labelling.planned_looks
    alpha = pocock(unplanned(ALPHA, max(looks - planned, 0) + 1), planned)
    if not (most := labelling.most_rounds):
        return ErrorBudget(alpha, alpha)
    return ErrorBudget(pocock(alpha * (1 - AIMED_ALPHA / ALPHA), most), pocock(alpha, most))


def _estimates_by_label(
    case: Case, earlier: list[Round], current: Round, rng: np.random.Generator
) -> Array:
    """Return one augmented inverse-probability estimate of the round's aim per label."""
    known = case.with_labels(np.where(current.earlier, case.fair, np.nan))
    known = (
        _pooled(known, earlier)
        if earlier
        else known.with_inclusion_probability(current.earlier * 1.0)
    )
    gaps, scale = label_gaps(known.take(current.earlier), rng), case.scale
    total = case.weight * scale.gap(case.score, case.fair)
    predicted = case.weight * scale.mass(case.score) * (gaps.mean + predicted_gaps(known, gaps)[0])
    factors = current.aim.factors(case) / scale.level(gaps.mean)[0]
    residuals = (factors * (total - predicted) / current.chance)[current.filled]
    return np.asarray(
        factors @ np.where(current.earlier, total, predicted) + len(residuals) * residuals
    )


def aimed(case: Case, seed: int) -> Aimed | None:
    """Return the lower confidence bound that the aimed rounds give, if it is above zero."""
    rounds, rng = rounds_of(case), np.random.default_rng(seed)
    tested = [
        index
        for index, round_ in enumerate(rounds)
        if round_.aim.words
        and round_.earlier.any()
        and round_.filled.any()
        and _is_like_its_draw(case, round_)
    ]
    terms = [_estimates_by_label(case, rounds[:index], rounds[index], rng) for index in tested]
    if sum(map(len, terms)) < FEWEST_UNITS or case.strata is not None:
        return None
    all_terms = np.concatenate(terms)
    # Rounds differ in what they aim at, which is no error of any one of them.
    influence = np.concatenate(
        [
            (values - values.mean()) * (len(values) / max(len(values) - 1, 1)) ** 0.5
            for values in terms
        ]
    )
    units = np.concatenate([case.units[rounds[index].filled] for index in tested])
    labelling, last = case.design.labelling, rounds[tested[-1]].aim
    analyses = labelling.most_rounds - (not rounds[0].earlier.any())
    alpha = pocock(unplanned(AIMED_ALPHA, labelling.looks), analyses)
    least = Estimate.of(all_terms.mean(), influence / len(all_terms), units).interval(2 * alpha)[0]
    if not least > 0:
        return None
    return Aimed(
        along=last.along, words=last.words, least_bias=case.scale.least_bias(np.array(least))
    )
