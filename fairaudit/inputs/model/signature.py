"""What is stored of a model, to know it again and to read new rows for it. No row is in it."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import dataclass
from decimal import Decimal

import numpy as np
import pandas as pd

from fairaudit.contract import Array
from fairaudit.contract.alternative import Cell, as_column, cells_of
from fairaudit.contract.privacy import FEWEST_PEOPLE
from fairaudit.errors import InputError, listed
from fairaudit.frozen import FiniteOrNone, Frozen
from fairaudit.inputs import suspects
from fairaudit.inputs.model import agreement
from fairaudit.inputs.model.calling import BoundModel, ModelError, OpenModel, Output
from fairaudit.inputs.model.forms import BLANK_WORDS, PADDED, Blanks, Form, FormReader
from fairaudit.inputs.model.made_up import made_up
from fairaudit.inputs.model.wiring import matching_name
from fairaudit.inputs.numbers import numeric_codes
from fairaudit.inputs.table import InputTable

PROBE_ROWS = 200
# Python objects that a column may hold, each with the way to make one from a stored cell.
OBJECTS = {
    "date": lambda cell: pd.Timestamp(cell).date(),
    "datetime": lambda cell: pd.Timestamp(cell).to_pydatetime(),
    "decimal": lambda cell: Decimal(str(cell)),
}


def _blanks(texts: pd.Series, read_as: Blanks) -> Blanks:
    """Return how to read a text file's blanks so that they are as in this column."""
    if read_as != "usual":
        return read_as
    if (texts == "").any():
        return "as-empty-text"
    return "empty" if texts.isin(BLANK_WORDS).any() else "usual"


class ModelInput(Frozen):
    """One input as the audit gave it to the model.

    Attributes:
        dtype: Its pandas dtype, or that of its categories.
        categories: If it is categorical, its categories, without any that under five people have.
        objects: Which of `OBJECTS` it holds, if any.
        code_lengths: If some of its codes have leading zeros, how many digits its codes have.
        probe: Its values in the made-up rows by which the model is known again.
    """

    name: str
    dtype: str
    is_text: bool
    objects: str | None
    code_lengths: tuple[int, ...]
    blanks: Blanks
    categories: tuple[Cell, ...] | None
    ordered: bool
    probe: tuple[Cell, ...]

    @classmethod
    def of(cls, name: str, column: pd.Series, form: Form, rng: np.random.Generator) -> ModelInput:
        dtype, categories, ordered = column.dtype, None, False
        values = pd.Series(column.astype(object).dropna())
        is_text = len(values) > 0 and all(isinstance(value, str) for value in values)
        if isinstance(dtype, pd.CategoricalDtype):
            people = column.value_counts(sort=False).to_numpy()
            shared = cells_of(
                dtype.categories[(people == 0) | (people >= FEWEST_PEOPLE)].to_series()
            )
            categories = tuple(cell for cell in shared if isinstance(cell, Cell))
            dtype, ordered = dtype.categories.dtype, bool(dtype.ordered)
        holds, code_lengths = pd.api.types.infer_dtype(values), []
        if is_text and values.str.fullmatch(PADDED).any():
            code_lengths = sorted(set(map(len, values[values.str.isdecimal()])))
        return cls(
            name=name,
            dtype=str(dtype) if dtype.kind in "biufM" or is_text else "object",
            is_text=is_text,
            objects=holds if holds in OBJECTS and column.dtype == object else None,
            code_lengths=tuple(code_lengths),
            blanks=_blanks(values, form.blanks) if is_text else form.blanks,
            categories=categories,
            ordered=ordered,
            probe=tuple(made_up(column, PROBE_ROWS, rng)),
        )

    def column_of(self, cells: list[Cell]) -> pd.Series:
        """Return these values as a column of the audited type."""
        if self.objects:
            return pd.Series(cells, dtype=object).map(OBJECTS[self.objects], na_action="ignore")
        if self.categories is None:
            return as_column(cells, self.dtype)
        return as_column(cells, pd.CategoricalDtype(list(self.categories), self.ordered))

    def _refuse_lost_zeros(self, reader: FormReader) -> None:
        """Refuse codes that have become numbers, or that are shorter than any in the audit."""
        if not self.code_lengths:
            return
        data, numbers = reader.data, reader.numbers(self.name)
        if data.typed and numbers is not None and numbers.notna().any():
            raise InputError(
                f"In the audit, {self.name!r} held codes with leading zeros, but here it holds "
                "numbers. Read it as text."
            )
        digits = data.texts(self.name).str.extract(r"^(\d+)(?:\.0)?$")[0].str.len()
        lost = (digits < max(self.code_lengths)) & ~digits.isin(self.code_lengths)
        if lost.any():
            reason = (
                "seems to have lost the leading zeros that the codes had in the audit. Save the "
                "column as text, with its zeros"
            )
            raise data.fault(int(lost.to_numpy().argmax()), self.name, reason)

    def ask_about_codes(self, data: InputTable, column: pd.Series, known: Sequence[str]) -> None:
        """Ask about a number like -999 that lies far from the audited values, unless `known`."""
        typical = [cell for cell in self.probe if isinstance(cell, int | float)]
        if column.dtype.kind not in "iuf" or not typical:
            return
        low, high = min(typical), max(typical)
        is_far = (column < 2 * low - high) | (column > 2 * high - low)
        is_far &= (column != 0) | (low < high)  # A flag may be set for all but a few.
        suspect = (is_far | ((column < 0) & (low >= 0))) & ~column.isin(numeric_codes(known))
        for value, rows in column[suspect.fillna(False)].astype(float).value_counts().items():
            if re.fullmatch(suspects.CODE, f"{value:.12g}"):
                why = "far from its values in the audit"
                suspects.ask_about(data, self.name, float(str(value)), rows, why)

    def read(self, reader: FormReader) -> pd.Series:
        """Read this input from new rows, in the form that it had in the audit."""
        data = reader.data
        self._refuse_lost_zeros(reader)
        is_number = pd.api.types.pandas_dtype(self.dtype).kind in "iuf"
        if is_number and not data.typed and reader.numbers(self.name) is None:
            data.numbers(self.name)  # which names the cell that is no number
        column = reader.column(self.name, Form(as_text=self.is_text, blanks=self.blanks))
        is_categorical = isinstance(column.dtype, pd.CategoricalDtype)
        if (self.categories is not None and not is_categorical) or (
            self.objects and not data.typed
        ):
            return self.column_of(cells_of(column))
        if not data.typed and self.dtype.startswith(("float", "datetime")):
            return column.astype(self.dtype)
        return column


@dataclass(frozen=True)
class RecognisedModel:
    """A model that gave the audited one's scores on the probe, with the `inputs` that it takes."""

    model: OpenModel
    inputs: list[str]
    output: Output

    def __call__(self, rows: pd.DataFrame) -> Array:
        return self.model.scores(self.output, rows[[name for name in self.inputs if name in rows]])


def _probe(inputs: tuple[ModelInput, ...]) -> pd.DataFrame:
    return pd.DataFrame({entry.name: entry.column_of(list(entry.probe)) for entry in inputs})


class Signature(Frozen):
    """A model's inputs and output, and its scores on a probe of made-up rows.

    Each column of the probe is drawn on its own from made-up values. `probe_scores` is empty if
    the model could not score it.
    """

    inputs: tuple[ModelInput, ...]
    output: Output
    probe_scores: tuple[FiniteOrNone, ...]

    @classmethod
    def of(cls, bound: BoundModel, seed: int) -> Signature:
        rng = np.random.default_rng(seed)
        inputs = tuple(
            ModelInput.of(str(name), column, bound.forms[str(name)], rng)
            for name, column in bound.inputs.items()
        )
        try:
            scores = bound.model.scores(bound.output, _probe(inputs))
        except (ModelError, ValueError, TypeError):
            scores = np.zeros(0)
        probe_scores = tuple(scores) if np.isfinite(scores).any() else ()
        return cls(inputs=inputs, output=bound.output, probe_scores=probe_scores)

    def _names_for(self, model: OpenModel) -> list[str]:
        """Return the inputs in this model's order. An export may have renamed them."""
        names = [entry.name for entry in self.inputs]
        matches = [matching_name(name, names) for name in model.input_names or ()]
        if matches and all(matches):
            return list(filter(None, matches))
        if model.width not in (None, len(names)):
            raise InputError(
                f"This is not the audited model. It takes {model.width} inputs, and the audited "
                f"one was given {listed(names)}."
            )
        return names

    def recognise(self, model: OpenModel) -> RecognisedModel:
        """Return the model with the output that gives the probe's scores.

        Raises:
            InputError: If it has none, and so is not the audited model.
        """
        names = self._names_for(model)
        if not self.probe_scores:
            return RecognisedModel(model, names, self.output)
        expected = np.array(self.probe_scores, dtype=float)
        probe, expected = (
            _probe(self.inputs)[names][np.isfinite(expected)],
            expected[np.isfinite(expected)],
        )
        allowed = agreement.AGREEMENT * expected.std() + agreement.SINGLE * np.abs(expected).max()
        errors: list[ModelError] = []
        wrong = {
            output: agreement.differs(scores, expected, allowed)
            for output, scores in model.every_output(probe, errors)
        }
        if not wrong:
            raise InputError(
                f"This is not the audited model, which could score these rows. {errors[0]}"
            )
        nearest = min(wrong, key=lambda output: (wrong[output].sum(), output != self.output))
        rows = wrong[nearest]
        if rows.any() and (
            rows.mean() > agreement.MOST_TIED
            or not agreement.are_ties(model, nearest, probe[rows], expected[rows], allowed)
        ):
            raise InputError(
                f"This is not the audited model. Its scores differ in {rows.sum()} of {len(rows)} "
                "made-up rows that were scored in the audit. A changed model needs a new audit."
            )
        return RecognisedModel(model, names, nearest)
