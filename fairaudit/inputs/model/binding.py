"""Binding a model to the data: the inputs and the output that give the score, or compute it."""

import difflib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from fairaudit.contract import Array, Finding
from fairaudit.contract.wording import counted, number
from fairaudit.errors import InputError, QuestionError, RowError, listed
from fairaudit.inputs.model import agreement
from fairaudit.inputs.model.calling import BoundModel, ModelError, OpenModel, Output
from fairaudit.inputs.model.forms import EVERY_BLANKS, PLAIN_BLANKS, FormReader, Forms
from fairaudit.inputs.model.opening import open_model
from fairaudit.inputs.model.wiring import free_columns, input_choices, named_outputs
from fairaudit.inputs.settings import DEFAULT_SCORE, Settings
from fairaudit.inputs.table import InputTable

TRIAL_ROWS = 200  # on which a candidate is tried, before the model is called on all rows
MISSPELT = 0.8  # the similarity at which a header is taken for the column that was meant
YES_OR_NO = (["0", "1"], ["0.0", "1.0"], ["False", "True"], ["-1", "1"])


def _spread(rows: Array) -> Array:
    """Return at most `TRIAL_ROWS` of these rows, evenly spaced."""
    return rows[:: -(-len(rows) // TRIAL_ROWS)]


def _among(names: Sequence[str], data: InputTable, declared: Sequence[str]) -> list[str]:
    """Return those of these headers that a setting names."""
    positions = {position for name in declared for position in data.positions(name)}
    return [name for name in names if data.position(name) in positions]


def _codes(reader: FormReader, names: Sequence[str], settings: Settings) -> list[str]:
    """Return the numeric columns that have leading zeros, or that the user calls categorical."""
    categorical = _among(names, reader.data, settings.categorical)
    numeric = _among(names, reader.data, settings.numeric)
    return [n for n in names if n in categorical or (n not in numeric and reader.is_padded(n))]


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

    def _forms(self, reader: FormReader) -> Iterator[Forms]:
        """Yield the likely inputs and their forms. Last, each column of whole numbers is a code."""
        choices = input_choices(self.model, self.data, self.settings)
        for names in choices:
            codes = _codes(reader, names, self.settings)
            for as_category in (False, True):
                yield from reader.choices(names, codes, as_category, EVERY_BLANKS)
        for names in choices[:1]:
            codes = _codes(reader, names, self.settings)
            for code in reader.whole_numbers([name for name in names if name not in codes]):
                for as_category in (False, True):
                    yield from reader.choices(names, [*codes, code], as_category, ["usual"])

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
        trial, reader = _spread(self.rows), FormReader(self.data)
        for forms in self._forms(reader):
            inputs = reader.frame(forms)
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
        if not self.data.typed:
            message += " If it takes some numbers as categories, name those with --categorical."
        return RowError(message, f"{problem}.")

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
        nearest = None
        for attempt in self._attempts():
            if not attempt.wrong.any():
                return attempt.bound, []
            if nearest is None or self._distance(attempt) < self._distance(nearest):
                nearest = attempt
        if nearest is None or self.late_error:
            raise self.late_error or self.errors[0]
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


def _meant_output(model: OpenModel, outputs: list[Output], settings: Settings) -> Output:
    """Return the named output, the only one, or the probability of 1 among the classes 0 and 1."""
    outputs = named_outputs(outputs, settings.model_output)
    if len(outputs) == 1:
        return outputs[0]
    by_class = [output for output in outputs if output.label]
    if list(model.classes) in YES_OR_NO and len(by_class) == 2:
        return by_class[1]
    raise QuestionError(
        f"The model has several outputs: {', '.join(output.name for output in outputs)}. Name the "
        "one that is the score with --model-output."
    )


def _refuse_misspelling(data: InputTable, settings: Settings) -> None:
    """A score column with a misspelt name must not be passed over for a computed one."""
    alike = difflib.get_close_matches(settings.score, free_columns(data, settings), 1, MISSPELT)
    if alike and settings.score != DEFAULT_SCORE:
        raise InputError(
            f"{data.name} has no column {settings.score!r}. Did you mean {alike[0]!r}? To have "
            "the model compute the score, leave --score out."
        )


def _computed(model: OpenModel, data: InputTable, settings: Settings) -> tuple[BoundModel, Array]:
    """Score every row. With no score to check by, all forms that the model takes must agree."""
    reader, errors = FormReader(data), list[ModelError]()
    (names,) = input_choices(model, data, settings)
    codes, trial = _codes(reader, names, settings), _spread(np.arange(len(data)))
    declared = _among(names, data, settings.categorical)
    for as_category in (False, True):
        scored: list[tuple[BoundModel, Array]] = []
        for forms in reader.choices(names, codes, as_category, PLAIN_BLANKS):
            if not (as_category or data.typed or all(forms[name].as_text for name in declared)):
                continue
            inputs = reader.frame(forms)
            if not (outputs := dict(model.every_output(inputs.iloc[trial], errors))):
                continue
            output = _meant_output(model, list(outputs), settings)
            scores = model.scores(output, inputs, with_bar=True)
            if np.isfinite(scores).any():
                scored.append((BoundModel(inputs, forms, model, output, data), scores))
                if data.typed:  # Its own types come first, and leave nothing open.
                    break
        if not scored:
            continue
        (bound, scores), *others = scored
        for other, other_scores in others:
            if not np.allclose(scores, other_scores, rtol=1e-6, atol=0, equal_nan=True):
                columns = listed(reader.differing(bound.forms, other.forms))
                raise QuestionError(
                    f"The model's scores depend on how {columns} "
                    f"of {data.called} is read. Say whether codes such as 01 are text "
                    "(--categorical) or numbers (--numeric), and whether words such as NA are "
                    "blank (--missing) or not (--real). A Parquet file, a DataFrame or a score "
                    "column also settles it."
                )
        return bound, scores
    raise errors[0] if errors else ModelError("The model returned only NaN or infinite scores")


def with_computed_score(settings: Settings, data: InputTable) -> tuple[InputTable, BoundModel]:
    """Return the data with the score column that it lacks, and the model that computed it."""
    _refuse_misspelling(data, settings)
    bound, scores = _computed(open_model(settings.model), data, settings)
    frame = data.frame.set_axis(range(len(data.headers)), axis=1)
    frame[len(data.headers)] = np.where(np.isfinite(scores), scores, np.nan)
    message = f"The data has no column {settings.score!r}, so the model computed the score"
    if len(bound.model.methods) > 1 or bound.output.label:
        message += f", as its output {bound.output.name}"
    findings = [*data.findings, Finding("score-computed", f"{message}.", "note")]
    headers = [*data.headers, settings.score]
    return replace(data, frame=frame, headers=headers, findings=findings), bound
