"""Binding a model to the data: the inputs and the output that give the score."""

from collections.abc import Iterator
from dataclasses import dataclass, field

import numpy as np

from fairaudit.contract import Array, Finding
from fairaudit.contract.wording import counted, number
from fairaudit.errors import InputError, RowError, listed
from fairaudit.inputs.model import agreement
from fairaudit.inputs.model.calling import BoundModel, ModelError, OpenModel
from fairaudit.inputs.model.candidates import TRIAL_ROWS, Candidates, spread
from fairaudit.inputs.model.forms import EVERY_BLANKS, FormReader, Forms
from fairaudit.inputs.model.opening import open_model
from fairaudit.inputs.model.wiring import input_choices, named_outputs
from fairaudit.inputs.settings import Settings
from fairaudit.inputs.table import InputTable


@dataclass(frozen=True)
class _Attempt:
    """A candidate's `scores` for some `rows` of the data, and which of them are `wrong`."""

    bound: BoundModel
    rows: Array
    scores: Array
    wrong: Array


@dataclass
class _Search:
    """The search for the inputs, their forms and the output that reproduce a score column."""

    model: OpenModel
    data: InputTable
    settings: Settings
    score: Array
    errors: list[ModelError] = field(default_factory=list)
    late_error: ModelError | None = None  # of a candidate that was right on the trial rows

    def __post_init__(self) -> None:
        self.rows = np.flatnonzero(np.isfinite(self.score))
        self.allowed = agreement.allowance(self.score[self.rows])
        self.reader = FormReader(self.data)
        self.choices = [
            Candidates(self.model, self.reader, self.settings, names)
            for names in input_choices(self.model, self.data, self.settings)
        ]

    def _forms(self) -> Iterator[Forms]:
        """Yield the likely inputs and their forms. Last, each column of whole numbers is a code."""
        for candidates in self.choices:
            for as_category in (False, True):
                yield from candidates.likely(as_category, EVERY_BLANKS)
        yield from self.choices[0].with_another_code(["usual"])

    def _attempt(self, bound: BoundModel, rows: Array, scores: Array) -> _Attempt:
        wrong = agreement.differs(scores, self.score[rows], self.allowed)
        return _Attempt(bound, rows, scores, wrong)

    def _in_full(self, bound: BoundModel) -> _Attempt:
        scores = self.model.scores(bound.output, bound.inputs.iloc[self.rows], with_bar=True)
        return self._attempt(bound, self.rows, scores)

    def _attempts(self) -> Iterator[_Attempt]:
        """Yield each candidate on the trial rows, or on all rows if it agrees on those.

        A row that refutes a candidate joins the trial rows, so that like candidates fail early.
        """
        trial = spread(self.rows)
        for forms in self._forms():
            inputs = self.reader.frame(forms)
            outputs = dict(self.model.every_output(inputs.iloc[trial], self.errors))
            refuting = trial[:0]
            for output in named_outputs(list(outputs), self.settings.model_output):
                bound = BoundModel(inputs, forms, self.model, output, self.data)
                attempt = self._attempt(bound, trial, outputs[output])
                if not attempt.wrong.any():
                    try:
                        attempt = self._in_full(bound)
                    except ModelError as error:
                        self.late_error = error
                        continue
                    refuting = self.rows[attempt.wrong][:TRIAL_ROWS]
                yield attempt
            trial = np.union1d(trial, refuting)

    def _distance(self, attempt: _Attempt) -> tuple[float, float]:
        gaps = np.nan_to_num(np.abs(attempt.scores - self.score[attempt.rows]), nan=np.inf)
        return float(attempt.wrong.mean()), float(gaps.mean())

    def _refusal(self, attempt: _Attempt) -> InputError:
        rows, scores = attempt.rows[attempt.wrong], attempt.scores[attempt.wrong]
        if not np.isfinite(scores).all():
            lacking = counted(int(np.sum(~np.isfinite(scores))), "row")
            return InputError(f"The model returned NaN or infinite scores for {lacking}.")
        problem = (
            f"The model does not reproduce {self.settings.score!r} in {counted(len(rows), 'row')}"
        )
        examples = (
            f"{self.data.row(row)}: {number(score, 6)} for {number(self.score[row], 6)}"
            for row, score in zip(rows[:3], scores, strict=False)
        )
        largest = number(np.abs(scores - self.score[rows]).max())
        message = (
            f"{problem}; the largest difference is {largest}. Its nearest output, "
            f"{attempt.bound.output.name}, gives {listed(examples)}."
        )
        return RowError(message + self.choices[0].advice, f"{problem}.")

    def _rescaling(self, attempt: _Attempt) -> str:
        """Return the score in words, if it is the attempt's output in another unit."""
        outputs, score = attempt.scores, self.score[attempt.rows]
        if not np.isfinite(outputs).all() or min(len(set(outputs)), len(set(score))) <= 2:
            return ""
        for terms in ([outputs], [outputs, np.ones(len(score))]):
            design = np.column_stack(terms)
            factor, *shift = coefficients = np.linalg.lstsq(design, score)[0]
            fits = not agreement.differs(design @ coefficients, score, 2 * self.allowed).any()
            moves = agreement.differs(design @ coefficients, outputs, 2 * self.allowed).any()
            if fits and moves and factor > 0:
                plus = f", plus {number(shift[0])}" if shift else ""
                return f"{number(factor)} times its output {attempt.bound.output.name}{plus}"
        return ""

    def _ties_note(self, attempt: _Attempt) -> Finding:
        """Say how much the candidate differs on ties, or refuse it if ties are not the cause."""
        bound, rows = attempt.bound, attempt.rows[attempt.wrong]
        if attempt.wrong.mean() > agreement.MOST_TIED or not agreement.are_ties(
            self.model, bound.output, bound.inputs.iloc[rows], self.score[rows], self.allowed
        ):
            raise self._refusal(attempt)
        largest = np.abs(attempt.scores[attempt.wrong] - self.score[rows]).max()
        message = (
            f"The model differs from {self.settings.score!r} in {counted(len(rows), 'row')}, by up "
            f"to {number(largest, 2)}. Each lies on a threshold of its trees, where single "
            "precision can take the other branch."
        )
        return Finding("model-ties", message, "note")

    def run(self) -> tuple[BoundModel, list[Finding]]:
        nearest, rescaled = None, ""
        for attempt in self._attempts():
            if not attempt.wrong.any():
                return attempt.bound, []
            if nearest is None or self._distance(attempt) < self._distance(nearest):
                nearest = attempt
            rescaled = rescaled or self._rescaling(attempt)
        if nearest is None or self.late_error:
            raise self.late_error or self.choices[0].refusal(self.errors[0])
        if rescaled:
            raise InputError(
                f"The model does not reproduce {self.settings.score!r}, which seems to be "
                f"{rescaled}. Give a function that returns the score in that unit, or put the "
                "model's own output in the column."
            )
        if len(nearest.rows) < len(self.rows):
            nearest = self._in_full(nearest.bound)
        return nearest.bound, [self._ties_note(nearest)]


def bound_model(
    settings: Settings, data: InputTable, score: Array
) -> tuple[BoundModel, list[Finding]]:
    """Return the model with the inputs and output that reproduce the score, and any note on it.

    Raises:
        InputError: If none do. It describes the candidate that came nearest.
    """
    return _Search(open_model(settings.model), data, settings, score).run()
