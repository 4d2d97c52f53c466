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
from fairaudit.contract.comparison import gaps_of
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
    """Windows with their factors. With `words`, their sum is tested; without, each is narrowed.

    `drawn` is the number of rows on the round's sheet, or zero if that is not known.
    """

    windows: tuple[tuple[Box, float], ...] = ()
    along: str = ""
    words: str = ""
    drawn: int = 0

    def _each(self, case: Case) -> Iterator[tuple[float, Array]]:
        mass = case.weight * case.scale.mass(case.score)
        for box, factor in self.windows:
            inside = _inside(box, case)
            yield factor, inside / (mass @ inside or np.inf) - 1 / mass.sum()

    def factors(self, case: Case) -> Array:
        """What each row's weighted gap is multiplied by, in the sum of the windows' excesses."""
        return np.asarray(sum(factor * excess for factor, excess in self._each(case)))

    def chances(self, case: Case, free: Array, size: int) -> Array:
        """Each row's chance in a draw of this `size` from the `free` rows, were it among them."""
        squares = sum(
            (factor * excess**2 for factor, excess in self._each(case)), np.zeros(len(case))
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
    """`earlier` and `own` are masks of labelled rows, and `chance` is every row's."""

    aim: Aim
    earlier: Array
    own: Array
    chance: Array


def rounds_of(case: Case) -> list[Round]:
    """Labels that are of no round count as drawn at random, before the first."""
    found = []
    for number, text in enumerate(case.design.labelling.aims, 1):
        drawn, aim = case.dataset["round"].values, Aim.model_validate_json(text)
        earlier, own = case.labelled & (drawn < number), case.labelled & (drawn == number)
        size = max(aim.drawn, int(own.sum()), 1)
        chance = aim.chances(case, ~earlier, size) * own.sum() / size  # of being drawn and filled
        found.append(Round(aim, earlier, own, chance))
    return found


def _is_like_its_draw(case: Case, one: Round) -> bool:
    """Whether the rows that were filled in could be a random part of those on the sheet."""
    if one.own.sum() >= one.aim.drawn > 0:
        return True
    free, columns = ~one.earlier, [case.score, *np.nan_to_num(case.attributes.T)]
    columns += [group.codes for group in case.groups.values()]
    found = (
        difference(thinned(column[free], one.chance[free]), WeightedSample.of(column[one.own]))
        for column in columns
    )
    return min(test.p_value for test in found) > UNLIKE / len(columns)


def _pooled(case: Case, rounds: list[Round]) -> Case:
    missed = np.prod([1 - one.chance for one in rounds], axis=0) * (1 - rounds[0].earlier.mean())
    return case.with_inclusion_probability(np.where(case.labelled, 1 - missed, np.nan))


def with_pooled_chances(case: Case) -> Case:
    """With each label's chance of being drawn in any round, which weights it in all else."""
    return _pooled(case, rounds) if (rounds := rounds_of(case)) else case


def rates(case: Case) -> ErrorBudget:
    """What this look at the labels may spend."""
    labelling = case.design.labelling
    looks, planned = labelling.looks, labelling.planned_looks
    alpha = pocock(unplanned(ALPHA, max(looks - planned, 0) + 1), planned)
    if not (most := labelling.most_rounds):
        return ErrorBudget(alpha, alpha)
    return ErrorBudget(pocock(alpha * (1 - AIMED_ALPHA / ALPHA), most), pocock(alpha, most))


def _terms(case: Case, earlier: list[Round], now: Round, rng: np.random.Generator) -> Array:
    """One estimate of the round's aim from each of its labels."""
    known = case.with_labels(np.where(now.earlier, case.fair, np.nan))
    known = (
        _pooled(known, earlier) if earlier else known.with_inclusion_probability(now.earlier * 1.0)
    )
    gaps, scale = gaps_of(known.take(now.earlier), rng), case.scale
    total = case.weight * scale.gap(case.score, case.fair)
    guess = case.weight * scale.mass(case.score) * (gaps.mean + predicted_gaps(known, gaps))
    factors = now.aim.factors(case) / scale.level(gaps.mean)[0]
    residuals = (factors * (total - guess) / now.chance)[now.own]
    return np.asarray(factors @ np.where(now.earlier, total, guess) + len(residuals) * residuals)


def aimed(case: Case, seed: int) -> Aimed | None:
    """The bias that the aimed rounds surely show, if any."""
    rounds, rng = rounds_of(case), np.random.default_rng(seed)
    tested = [
        at
        for at, one in enumerate(rounds)
        if one.aim.words and one.earlier.any() and one.own.any() and _is_like_its_draw(case, one)
    ]
    terms = [_terms(case, rounds[:at], rounds[at], rng) for at in tested]
    if sum(map(len, terms)) < FEWEST_UNITS or case.strata is not None:
        return None
    every = np.concatenate(terms)
    # Rounds differ in what they aim at, which is no error of any one of them.
    influence = np.concatenate(
        [(x - x.mean()) * (len(x) / max(len(x) - 1, 1)) ** 0.5 for x in terms]
    )
    units = np.concatenate([case.units[rounds[at].own] for at in tested])
    labelling, last = case.design.labelling, rounds[tested[-1]].aim
    looks = labelling.most_rounds - (not rounds[0].earlier.any())
    alpha = pocock(unplanned(AIMED_ALPHA, labelling.looks), looks)
    least = Estimate.of(every.mean(), influence / len(every), units).interval(2 * alpha)[0]
    if not least > 0:
        return None
    return Aimed(
        along=last.along, words=last.words, least_bias=case.scale.least_bias(np.array(least))
    )
