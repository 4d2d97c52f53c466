"""Which of three nested candidates is stored: a shift, the score less its bias, or the full fit.

The most accurate one that widens no group's gap is taken, or a simpler one if the difference is too
small to matter. The full fit is a posterior mean, so another candidate's added squared error is its
mean squared distance from it. The choice therefore needs no labels of its own to be held out.
"""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Literal, NamedTuple

import numpy as np

from fairaudit.contract import Array, Case, Rows
from fairaudit.contract.population import Population
from fairaudit.contract.robust import is_wild, tame
from fairaudit.contract.windows import Family
from fairaudit.correction.model import Model, in_chunks
from fairaudit.correction.schema import Schema
from fairaudit.correction.two_step import trainable
from fairaudit.fitting import harm
from fairaudit.fitting.folds import spread_rows
from fairaudit.fitting.projection import Columns, Projection

ROWS = 10_000  # stand for everyone
SLIGHT = 0.01  # of the error: a smaller gain does not matter
MOST_PAIRS = 3  # of columns that the score less its bias crosses

Name = Literal["shift", "less-bias", "full"]
Refusal = Literal["no-bias-shown", "offset-only", "widens-gap", "slight-gain"]


@dataclass(frozen=True)
class BiasEvidence:
    """The evidence of bias in the score, from some of the labels.

    `offset` says whether the mean gap is significant, and `along` has the columns and pairs with a
    significant bias. `matters` is the least bias in each window that is beyond the tolerance and
    could be shown. Along a column where the verdict fails, it is only as much as a gap may grow.
    """

    offset: bool
    along: tuple[Columns, ...]
    biased: frozenset[str]  # the columns whose bias is large enough to matter
    fails: bool
    matters: Array


@dataclass(frozen=True)
class Grounds:
    """What the choice rests on. A gap that grows by no more than the `margin` is not widened."""

    families: list[Family]
    margin: float
    outcomes: bool
    evidence_without: Callable[[Array], BiasEvidence]  # given the rows whose labels are held out


@dataclass(frozen=True)
class Candidate:
    """A correction that could be stored.

    `columns` records which columns it does not use. `scores` corrects rows of its case.
    """

    name: Name
    model: Model
    columns: Schema
    scores: Callable[[Array | slice], Array]
    sample: Array  # the rows that stand for everyone

    @cached_property
    def sample_scores(self) -> Array:
        return self.scores(self.sample)


@dataclass(frozen=True)
class CandidateChoice:
    """The candidate to store, and the reason if none may be recommended.

    With a `refusal`, the most accurate one is `stored` all the same.
    """

    stored: Candidate
    refusal: Refusal | None = None


class _Nested(NamedTuple):
    """A candidate with all its columns, and a function that restricts it to some."""

    whole: Candidate
    using: Callable[[Sequence[str]], Candidate]


class Chooser:
    """Chooses among the candidates. The work that needs no labels is done once for a case."""

    def __init__(self, case: Case, columns: Schema, grounds: Grounds) -> None:
        self.case, self.columns, self.grounds = case, columns, grounds
        self.readable = [*columns.attributes, *columns.groups, *columns.feature_columns]
        self.usable = trainable(case)
        self.rows = spread_rows(case, self.usable, ROWS)
        self.sample = case.take(self.rows).with_weight(np.ones(len(self.rows)))
        self._inputs = Rows.of(case)
        self._sample_inputs = self._inputs.at(self.rows)
        self.windows = Population(self.sample, grounds.families)
        self.harm = harm.Harm(case, harm.groups_of(case), grounds.margin, grounds.outcomes)
        self._shown = grounds.evidence_without(self.rows[:0])  # from all the labels

    def _is_sound(self, rows: Array) -> Array:
        """Return False for rows with an absurd score or label, which would swamp any mean."""
        wild = is_wild(np.append(self.case.fair[rows], self.case.score[rows]))[: len(rows)]
        return np.asarray(self.usable[rows] & ~(wild & self.case.scale.linear))

    def gaps(
        self, candidate: Candidate, rows: Array, scores: Array, shown: BiasEvidence | None = None
    ) -> Iterator[harm.GroupGap]:
        """Yield each group's gap, with `scores` for the candidate's on these labelled rows."""
        sound = self._is_sound(rows)
        unfounded = {*candidate.columns.protected} - (shown or self._shown).biased
        sample = harm.Corrected(self.rows, candidate.sample_scores)
        return self.harm.gaps(harm.Corrected(rows[sound], scores[sound]), sample, unfounded)

    def candidate(self, name: Name, model: Model, used: Sequence[str]) -> Candidate:
        """Return the model as a candidate that uses only these of the case's columns."""
        columns, formula = self.columns.using(used, self._stand_ins), model.formula()

        def scores(rows: Array | slice) -> Array:
            inputs = self._sample_inputs if rows is self.rows else self._inputs.at(rows)

            def corrected(chunk: slice) -> Array:
                return formula(columns.with_stand_ins(inputs.at(chunk), broadcast=True))

            return self.case.scale.bounded(in_chunks(corrected, len(inputs.score)))

        return Candidate(name, model, columns, scores, self.rows)

    @cached_property
    def _stand_ins(self) -> dict[str, float]:
        return {n: float(tame(self.sample.attribute(n)).mean()) for n in self.columns.attributes}

    def _selection(self, full: Candidate, rows: Array) -> _Selection:
        held = np.setdiff1d(np.flatnonzero(self.case.labelled), rows)
        shown = self.grounds.evidence_without(held) if len(held) else self._shown
        return _Selection(self, full, rows[self._is_sound(rows)], shown)

    def choose(self, full: Candidate, label_rows: Array, named: bool) -> CandidateChoice:
        """Choose on all labels. A `named` method is stored as it is, and can only be refused."""
        selection = self._selection(full, label_rows)
        return CandidateChoice(full, selection.objection()) if named else selection.choose("full")

    def in_fold(self, full: Candidate, label_rows: Array, final: CandidateChoice) -> Candidate:
        """Return the choice from only these rows' labels, or a shift if they support none.

        It is no fuller than the `final` one, made on all labels, which it would lend its accuracy.
        """
        if final.stored.name == "shift":
            return self.shift(full)
        if final.refusal:
            return full
        choice = self._selection(full, label_rows).choose(final.stored.name)
        return self.shift(full) if choice.refusal else choice.stored

    def shift(self, full: Candidate) -> Candidate:
        """Return the candidate that shifts the score to the full fit's mean."""
        projection = Projection(self.sample, self.sample, full.sample_scores)
        return self.candidate("shift", projection.onto(()), ())


@dataclass(frozen=True)
class _Selection:
    """The choice among the candidates of one full fit, which saw the labels of `rows`."""

    chooser: Chooser
    full: Candidate
    rows: Array
    shown: BiasEvidence

    @cached_property
    def _labelled(self) -> Case:
        return self.chooser.case.take(self.rows)

    @cached_property
    def _error(self) -> float:
        """The full fit's mean squared error."""
        errors = self.full.scores(self.rows) - self._labelled.fair
        return float(np.average(errors**2, weights=self._labelled.label_weight))

    @cached_property
    def _licensed(self) -> list[Columns]:
        """The columns and pairs along which the gap surely varies, unless nothing at all shows."""
        if not (self.shown.offset or self.shown.along):
            return []
        return [*self.shown.along, *((n,) for n in harm.features_with_a_trend(self._labelled))]

    @cached_property
    def _readable(self) -> list[str]:
        """The columns that a candidate may use.

        Outcomes hide harm at equal merit, so a protected column then needs a bias that matters.
        """
        protected = self.full.columns.protected if self.chooser.grounds.outcomes else ()
        barred = {*protected} - self.shown.biased
        return [name for name in self.chooser.readable if name not in barred]

    def _bias_left(self, simpler: Array, fuller: Array) -> Array:
        """Return each window's bias between two sets of scores, over the least that matters."""
        scale, windows = self.chooser.case.scale, self.chooser.windows
        gap, mass = scale.gap(simpler, fuller), scale.mass(simpler)
        with np.errstate(invalid="ignore", divide="ignore"):
            sizes = windows.rows if scale.linear else windows.sums(mass)
            bias = scale.bias(windows.sums(gap) / sizes - gap.sum() / mass.sum())
            return np.nan_to_num(np.abs(bias) / self.shown.matters)

    def _is_close(self, simpler: Candidate, fuller: Candidate) -> bool:
        """Whether the simpler one adds only slightly to the error, and leaves no bias."""
        both = [candidate.sample_scores for candidate in (simpler, fuller)]
        errors = [self._error + np.mean((scores - self.full.sample_scores) ** 2) for scores in both]
        is_slight = errors[0] <= (1 + SLIGHT) ** 2 * errors[1]
        return bool(is_slight and self._bias_left(*both).max(initial=0) <= 1)

    def _moves_nobody(self, simpler: Candidate, fuller: Candidate) -> bool:
        """Whether no score differs between the two by more than a gap may grow."""
        scale, scores = self.chooser.case.scale, simpler.sample_scores
        moves = np.abs(scale.gap(scores, fuller.sample_scores))
        return bool(np.all(moves <= self.chooser.grounds.margin * scale.mass(scores)))

    def _pruned(self, nested: _Nested, spared: Collection[str] = ()) -> Candidate:
        """Drop each protected column that gains next to nothing, the unbiased ones first."""
        used, pruned = self._readable, nested.whole
        doubtful = [name for name in pruned.columns.protected if name not in spared]
        for name in sorted(doubtful, key=lambda name: (name,) in self.shown.along):
            fewer = [other for other in used if other != name]
            without = nested.using(fewer)
            if self._is_close(without, nested.whole) or self._moves_nobody(without, nested.whole):
                used, pruned = fewer, without
        return pruned

    def _widened(self, candidate: Candidate) -> set[str]:
        gaps = self.chooser.gaps(candidate, self.rows, candidate.scores(self.rows), self.shown)
        return {gap.along for gap in gaps if gap.widened}

    def _harmless(self, nested: _Nested) -> Candidate | None:
        """Return the pruned candidate if it widens no gap, and otherwise None.

        A column that keeps its groups' gaps from widening is not pruned.
        """
        pruned = self._pruned(nested)
        if not (widened := self._widened(pruned)):
            return pruned
        if not widened & {*nested.whole.columns.protected} & pruned.columns.unused.keys():
            return None
        pruned = self._pruned(nested, widened)
        return None if self._widened(pruned) else pruned

    def _crossings(self, additive: Candidate, pairs: set[Columns]) -> list[Columns]:
        """Return the pairs in whose windows the single columns' curves leave the most bias."""
        left = self._bias_left(additive.sample_scores, self.full.sample_scores)
        worst = {
            family.columns: left[span].max()
            for family, span in self.chooser.windows.spans()
            if family.columns in pairs and left[span].max() > 1
        }
        return sorted(worst, key=worst.__getitem__)[-MOST_PAIRS:]

    def _less_bias(self) -> _Nested:
        """Return the score less its bias along the licensed columns.

        A pair's windows show a bias whenever one of its columns has any, so pairs come second.
        """
        projection = Projection(self.chooser.sample, self._labelled, self.full.sample_scores)
        readable = self._readable
        along = {tuple(name for name in names if name in readable) for names in self._licensed}
        terms: list[Columns] = [(name,) for name in readable if (name,) in along]

        def using(names: Sequence[str]) -> Candidate:
            retained = [term for term in terms if set(term) <= set(names)]
            used = [name for term in retained for name in term]
            return self.chooser.candidate("less-bias", projection.onto(retained), used)

        whole = using(readable)
        if pairs := self._crossings(whole, {names for names in along if len(names) == 2}):
            singles = [(name,) for pair in pairs for name in pair]
            terms = list(dict.fromkeys([*terms, *singles, *pairs]))
            whole = using(readable)
        return _Nested(whole, using)

    def _candidates(self, fullest: Name) -> list[_Nested]:
        """Return the candidates that the evidence licenses, from the simplest up."""
        shift, full = self.chooser.shift(self.full), self.full
        candidates = [_Nested(shift, lambda _: shift)]
        if self._licensed:
            candidates.append(self._less_bias())
        if self._licensed and fullest == "full":
            using = partial(self.chooser.candidate, "full", full.model)
            whole = full if self._readable == self.chooser.readable else using(self._readable)
            candidates.append(_Nested(whole, using))
        return candidates

    def choose(self, fullest: Name) -> CandidateChoice:
        if not (self.shown.offset or self.shown.along):
            return CandidateChoice(self.full, "no-bias-shown")
        candidates = self._candidates(fullest)
        chosen, best = None, None
        refusal: Refusal = "widens-gap"
        for nested in reversed(candidates):
            if best is None:
                if chosen := self._harmless(nested):
                    # A simpler candidate need not match a gain that went with a dropped column.
                    best = nested.whole if self._is_close(chosen, nested.whole) else chosen
                    refusal = "slight-gain" if nested is candidates[-1] else refusal
            elif self._is_close(nested.whole, best):
                simpler = self._harmless(nested)
                chosen = simpler if simpler and self._is_close(simpler, best) else chosen
        if chosen is None:
            return CandidateChoice(candidates[-1].whole, "widens-gap")
        if chosen.name == "shift" and (self.shown.fails or not self.shown.offset):
            return CandidateChoice(self.full, refusal)
        return CandidateChoice(chosen)

    def objection(self) -> Refusal | None:
        """Return the reason against the full fit as it is, apart from any gap it widens."""
        if not self._licensed:
            return "offset-only" if self.shown.offset else "no-bias-shown"
        return "slight-gain" if self._is_close(self.chooser.shift(self.full), self.full) else None
