"""Computing a score that the table lacks, where no score can show which reading is right.

A reading is ruled out if the model raises on it, or ignores a column that it reads under another
reading. Those that remain must give the same scores, or the user is asked.
"""

import difflib
import warnings
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
import pandas as pd

from fairaudit.contract import Array, Finding
from fairaudit.errors import InputError, QuestionError, listed
from fairaudit.inputs.model import agreement
from fairaudit.inputs.model.calling import BoundModel, ModelError, OpenModel, Output
from fairaudit.inputs.model.candidates import Candidates, spread
from fairaudit.inputs.model.forms import PLAIN_BLANKS, FormReader, Forms
from fairaudit.inputs.model.opening import open_model
from fairaudit.inputs.model.wiring import free_columns, input_choices, named_outputs
from fairaudit.inputs.settings import DEFAULT_SCORE, Settings
from fairaudit.inputs.table import InputTable

MISSPELT = 0.8  # the similarity at which a header is taken for the column that was meant
YES_OR_NO = (["0", "1"], ["0.0", "1.0"], ["False", "True"], ["-1", "1"])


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


def _are_same(first: Array, second: Array) -> bool:
    return np.allclose(first, second, rtol=agreement.SINGLE, atol=0, equal_nan=True)


@dataclass(frozen=True)
class _Reading:
    """Forms that the model takes, with the trial `rows` in those forms and their `scores`."""

    forms: Forms
    output: Output
    rows: pd.DataFrame
    scores: Array


@dataclass
class _Trials:
    """Tries readings on a few rows, to see which ones the model takes and what it then reads."""

    candidates: Candidates
    errors: list[ModelError] = field(default_factory=list)

    def __post_init__(self) -> None:
        self.model, self.reader = self.candidates.model, self.candidates.reader

    @cached_property
    def _doubtful(self) -> list[str]:
        """The columns of numbers that may be text."""
        candidates = self.candidates
        return [
            name
            for name in (*candidates.codes, *candidates.whole_numbers)
            if self.reader.numbers(name) is not None
            and name not in candidates.numeric
            and name not in candidates.kinds
        ]

    @cached_property
    def _rows(self) -> Array:
        """Evenly spaced rows, and one for each code, since the model may react to a rare one."""
        data = self.reader.data
        firsts = (
            np.flatnonzero(~data.cells(name).duplicated().to_numpy())
            for name in {*self._doubtful, *self.candidates.codes}
        )
        return np.unique(np.concatenate([spread(np.arange(len(data))), *map(spread, firsts)]))

    def _tried(self, forms: Forms) -> _Reading | None:
        """Return the reading, unless the model raises on it or gives no score at all."""
        rows = self.reader.frame(forms).iloc[self._rows]
        if not (outputs := dict(self.model.every_output(rows, self.errors))):
            return None
        output = _meant_output(self.model, list(outputs), self.candidates.settings)
        if not np.isfinite(outputs[output]).any():
            self.errors.append(ModelError("The model returned only NaN or infinite scores"))
            return None
        return _Reading(forms, output, rows, outputs[output])

    def reads(self, reading: _Reading, name: str) -> bool:
        """Whether the scores change when one column's values move on by a row."""
        rows = reading.rows
        moved = rows.assign(**{name: rows[name].array[np.roll(np.arange(len(rows)), 1)]})
        try:
            return not _are_same(self.model.scores(reading.output, moved), reading.scores)
        except ModelError:
            return True

    def _with_rivals(self, reading: _Reading) -> list[_Reading]:
        """Try each doubtful column the other way, as text or as numbers.

        The other way is adopted if the model reads the column only then. It is returned as a
        rival if it gives other scores and nothing tells the two apart.
        """
        undecided = []
        for name in self._doubtful:
            form = reading.forms[name]
            change = {name: form._replace(as_text=not form.as_text)}
            other = self._tried(reading.forms | change)
            if other is None or _are_same(other.scores, reading.scores):
                continue
            is_read, is_read_otherwise = self.reads(reading, name), self.reads(other, name)
            if is_read == is_read_otherwise:
                undecided.append(change)
            elif is_read_otherwise:
                reading = other
        rivals = (self._tried(reading.forms | change) for change in undecided)
        return [reading, *filter(None, rivals)]

    def _differing(self, readings: list[_Reading]) -> set[str]:
        first = readings[0].forms
        return {name for other in readings for name in self.reader.differing(first, other.forms)}

    def _best(self, readings: list[_Reading]) -> list[_Reading]:
        """Drop each reading under which the model reads fewer of the columns than under another."""
        differing = self._differing(readings)
        read = [{name for name in differing if self.reads(each, name)} for each in readings]
        best = [
            reading
            for reading, names in zip(readings, read, strict=True)
            if not any(names < others for others in read)
        ]
        # Where the model cannot tell, a declared code keeps the zeros that it was written with.
        padded = list(filter(self.reader.is_padded, self.candidates.categorical))
        return [r for r in best if all(r.forms[name].as_text for name in padded)] or best

    def readings(self) -> list[_Reading]:
        """Return the readings that the model's behaviour does not rule out."""
        candidates = self.candidates
        rounds: list[Iterable[Forms]] = [
            candidates.likely(False, PLAIN_BLANKS),
            candidates.likely(True, PLAIN_BLANKS),
            candidates.with_another_code(PLAIN_BLANKS),
        ]
        if self.reader.data.typed:  # Its own types come first, and leave nothing open.
            own_types = next(candidates.likely(False, PLAIN_BLANKS))
            if reading := self._tried(own_types):
                return [reading]
        for choices in rounds:
            if taken := list(filter(None, map(self._tried, choices))):
                readings = [rival for each in taken for rival in self._with_rivals(each)]
                return self._best(list({tuple(r.forms.values()): r for r in readings}.values()))
        raise candidates.refusal(self.errors[0])


def _question(candidates: Candidates, first: Forms, second: Forms) -> QuestionError:
    """Ask which of two readings is right, naming only those flags that would settle it."""
    reader, ways = candidates.reader, []
    columns = reader.differing(first, second)
    if any(first[name].as_category != second[name].as_category for name in columns):
        ways.append("Name the numbers that it takes as categories with --categorical.")
    elif retyped := [name for name in columns if first[name].as_text != second[name].as_text]:
        if any(map(reader.is_padded, retyped)):
            ways.append(
                "Say whether codes such as 01 are text (--categorical) or numbers (--numeric)."
            )
        else:
            ways.append("If it takes numbers there, and not text, declare them --numeric.")
    if any(first[name].blanks != second[name].blanks for name in columns):
        ways.append("Say whether words such as NA are blank (--missing) or not (--real).")
    return QuestionError(
        f"The model's scores depend on how {listed(columns)} of {reader.data.called} is read. "
        f"{' '.join(ways)} A score column settles it too, as does a Parquet file or a DataFrame "
        "with the types that the model was trained on."
    )


def _computed(candidates: Candidates) -> tuple[BoundModel, Array, list[str]]:
    """Return the bound model, every row's score, and the codes that a fitted model ignores."""
    model, reader, trials = candidates.model, candidates.reader, _Trials(candidates)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # A wrong reading makes libraries warn.
        first, *others = trials.readings()
        codes = [] if model.picks_columns else candidates.codes
        ignored = [n for n in codes if first.rows[n].nunique() > 1 and not trials.reads(first, n)]
    bound = BoundModel(reader.frame(first.forms), first.forms, model, first.output, reader.data)
    scores = model.scores(first.output, bound.inputs, with_bar=True)
    for other in others:
        if not _are_same(scores, model.scores(other.output, reader.frame(other.forms), True)):
            agreement.require_row_by_row(bound, scores)  # Chance would make any two differ.
            raise _question(candidates, first.forms, other.forms)
    return bound, scores, ignored


def with_computed_score(settings: Settings, data: InputTable) -> tuple[InputTable, BoundModel]:
    """Return the data with the score column that it lacks, and the model that computed it."""
    _refuse_misspelling(data, settings)
    model = open_model(settings.model)
    (names,) = input_choices(model, data, settings)
    bound, scores, ignored = _computed(Candidates(model, FormReader(data), settings, names))
    frame = data.frame.set_axis(range(len(data.headers)), axis=1)
    frame[len(data.headers)] = np.where(np.isfinite(scores), scores, np.nan)
    message = f"The data has no column {settings.score!r}, so the model computed the score"
    if len(model.methods) > 1 or bound.output.label:
        message += f", as its output {bound.output.name}"
    findings = [*data.findings, Finding("score-computed", f"{message}.", "note")]
    if ignored:
        message = (
            f"The model's scores do not seem to depend on its input {listed(ignored)}. If they "
            "should, these values are not spelt as in its training, and the scores are wrong."
        )
        findings.append(Finding("model-input-ignored", message))
    headers = [*data.headers, settings.score]
    return replace(data, frame=frame, headers=headers, findings=findings), bound
