"""A model of any library behind one interface, and one of its outputs as the score."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal, NamedTuple

import numpy as np
import pandas as pd

from fairaudit.contract import Array
from fairaudit.errors import RowError
from fairaudit.inputs.model.forms import Forms
from fairaudit.inputs.table import InputTable
from fairaudit.progress import tracked

BATCH = 50_000  # rows in one call
InputKind = Literal["number", "text", "category"]


class ModelError(RowError):
    """The model raised an error on these rows, or returned something that is no score.

    What the model said may quote a person's row, so that `detail` is never stored.
    """

    def __init__(self, problem: str, detail: object = "") -> None:
        super().__init__(f"{problem}: {detail}" if detail else f"{problem}.", f"{problem}.")


class Output(NamedTuple):
    """One column of what a method returns. `label` is its class or position, or "" if alone."""

    method: str
    label: str = ""

    @property
    def name(self) -> str:
        return f"{self.method}:{self.label}" if self.label else self.method


@dataclass(frozen=True)
class OpenModel:
    """A model's inputs and outputs, as far as it tells them.

    Attributes:
        methods: Each way to call it on a DataFrame whose columns are in the model's order.
        input_names: Its own names for its inputs, if it has any.
        width: How many inputs it takes, if it tells.
        input_kinds: The kind of each input, if it tells.
        takes_any_table: Whether, with no `width`, it picks its columns from a table by name.
        classes: A classifier's classes, in the order of its probabilities.
        tie_variants: Yields copies that break single-precision ties in other ways.
    """

    methods: Mapping[str, Callable[[pd.DataFrame], Any]]
    input_names: Sequence[str] | None = None
    width: int | None = None
    input_kinds: Sequence[InputKind] = ()
    takes_any_table: bool = True
    classes: Sequence[str] = ()
    tie_variants: Callable[[], Iterable[OpenModel]] = tuple

    @property
    def picks_columns(self) -> bool:
        """Whether it takes any table and picks its columns by name, as a function does."""
        return self.width is None and self.takes_any_table

    def _batch(self, method: str, rows: pd.DataFrame) -> dict[Output, Array]:
        try:
            returned = self.methods[method](rows.reset_index(drop=True))
        except Exception as error:
            raise ModelError(f"The model raised {type(error).__name__}", error) from error
        try:
            values = np.asarray(returned, dtype=float)
        except (TypeError, ValueError) as error:
            raise ModelError("The model must return numbers, and did not", error) from error
        if values.ndim not in (1, 2) or len(values) != len(rows) or not values.size:
            raise ModelError(f"The model returned the shape {values.shape} for {len(rows):,} rows")
        columns = values.reshape(len(rows), -1).T
        if len(columns) == 1:
            return {Output(method): columns[0]}
        labels = self.classes
        if len(labels) != len(columns):
            labels = list(map(str, getattr(returned, "columns", range(len(columns)))))
        return {Output(method, label): c for label, c in zip(labels, columns, strict=True)}

    def outputs(
        self, method: str, rows: pd.DataFrame, with_bar: bool = False
    ) -> dict[Output, Array]:
        """Call one method in batches, and return each column of its result. They may hold NaN."""
        starts: Iterable[int] = range(0, len(rows), BATCH)
        if with_bar:
            starts = tracked(starts, "Calling the model")
        batches = [self._batch(method, rows.iloc[start : start + BATCH]) for start in starts]
        if any(batch.keys() != batches[0].keys() for batch in batches):
            raise ModelError("The model returned another shape for some rows than for others")
        return {output: np.concatenate([b[output] for b in batches]) for output in batches[0]}

    def scores(self, output: Output, rows: pd.DataFrame, with_bar: bool = False) -> Array:
        """Return one output for these rows. It may hold NaN."""
        if not len(rows):
            return np.zeros(0)
        outputs = self.outputs(output.method, rows, with_bar)
        if output not in outputs:
            raise ModelError(f"The model did not return the output {output.name!r}")
        return outputs[output]

    def every_output(
        self, rows: pd.DataFrame, errors: list[ModelError]
    ) -> Iterator[tuple[Output, Array]]:
        """Yield the numeric outputs of each method that runs. The others add to `errors`."""
        for method in self.methods:
            try:
                yield from self.outputs(method, rows).items()
            except ModelError as error:
                errors.append(error)


@dataclass(frozen=True)
class BoundModel:
    """The model as analyses see it: its `inputs` for every row, and a call that gives scores."""

    inputs: pd.DataFrame
    forms: Forms
    model: OpenModel
    output: Output
    data: InputTable
    data_rows: Array | None = None  # The rows of `data` that `inputs` holds, if not all.

    def of_rows(self, rows: Array) -> BoundModel:
        inputs = self.inputs.iloc[rows].reset_index(drop=True)
        data_rows = rows if self.data_rows is None else self.data_rows[rows]
        return replace(self, inputs=inputs, data_rows=data_rows)

    def column(self, name: str) -> pd.Series:
        """Return an input, or else any other column of the data, as numbers or as text."""
        self.data.require([name])
        name = self.data.headers[self.data.position(name)]
        if name in self.inputs:
            return self.inputs[name]
        read = self.data.numbers if self.data.is_numeric(name) else self.data.texts
        values = pd.Series(read(name), name=name)
        if self.data_rows is not None:
            values = values.iloc[self.data_rows]
        return values.reset_index(drop=True)

    def __call__(self, rows: pd.DataFrame) -> Array:
        """Return a finite score for each row. It shows no progress bar, since callers have one."""
        scores = self.model.scores(self.output, rows[list(self.inputs)])
        if lacking := np.sum(~np.isfinite(scores)):
            raise ModelError(
                f"The model returned NaN or infinite scores for {lacking:,} of {len(rows):,} rows "
                "in which an input was changed"
            )
        return scores
