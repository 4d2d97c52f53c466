"""A table as it was read: finds columns by name, and says exactly where a cell is wrong."""

import re
import unicodedata
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
import pandas as pd

from fairaudit.contract import Array, Finding
from fairaudit.errors import InputError, raise_all, suggestion
from fairaudit.inputs import numbers
from fairaudit.inputs.settings import Reading

FORMULA_START = r"[=+\-@\t\r]"  # a spreadsheet would run such a cell; our CSVs put a ' before it


def normalised(name: object) -> str:
    """A header without the differences that people do not see or mean."""
    text = unicodedata.normalize("NFKC", str(name)).replace("\u200b", "").replace("\ufeff", "")
    text = re.sub(f"^'(?={FORMULA_START})", "", text.strip())
    return re.sub(r"[\s_]+", " ", text).strip().casefold()


def _as_text(cell: object) -> str:
    """Whole numbers lose their ".0", so that the id 2 is the same in a frame and in a file."""
    return str(int(cell)) if isinstance(cell, float) and cell.is_integer() else str(cell)


@dataclass
class InputTable:
    """`frame` has one column per header. For a text file or sheet its index is the row number."""

    name: str
    frame: pd.DataFrame
    headers: list[str]
    reading: Reading
    separator: str | None = None
    from_file: bool = True
    findings: list[Finding] = field(default_factory=list)

    def __len__(self) -> int:
        return len(self.frame)

    def _positions(self, column: str) -> list[int]:
        exact = [i for i, header in enumerate(self.headers) if header == column]
        wanted = normalised(column)
        return exact or [i for i, header in enumerate(self.headers) if normalised(header) == wanted]

    def has(self, column: str) -> bool:
        return bool(self._positions(column))

    def require(self, columns: Iterable[str]) -> None:
        problems = []
        for column in dict.fromkeys(columns):
            count = len(self._positions(column))
            if count == 0:
                nearest = suggestion(column, filter(None, self.headers))
                problems.append(f"{self.name} has no column {column!r}. {nearest}")
            elif count > 1:
                problems.append(f"{self.name} has {count} columns called {column!r}.")
        raise_all(problems)

    def cells(self, column: str) -> pd.Series:
        self.require([column])
        return self.frame.iloc[:, self._positions(column)[0]]

    def row(self, position: int) -> str:
        return f"row {self.frame.index[position]}"

    def fault(self, position: int, column: str, reason: str) -> InputError:
        cell = str(self.cells(column).iloc[position])
        return InputError(
            f"{self.name}, {self.row(position)}, column {column!r}: {cell!r:.80} {reason}."
        )

    @cached_property
    def _marks_elsewhere(self) -> set[str]:
        head = self.frame.head(2000).select_dtypes(exclude="number").to_numpy().ravel()
        return numbers.evident_marks(
            pd.Series([c for c in head if isinstance(c, str)], dtype="str")
        )

    def _settle(self, seen: str) -> str | None:
        """The decimal mark of a column like 1,234 or 1.234, if the file or the user tells."""
        if self._marks_elsewhere == {seen}:
            return seen
        if self.reading.decimal:
            return self.reading.decimal
        plain_point = seen == "." and "," not in self._marks_elsewhere and self.separator != ";"
        return "." if plain_point else None

    def numbers(self, column: str) -> Array:
        """The column as floats, with NaN where it is missing."""
        cells = self.cells(column)
        if cells.dtype.kind in "biuf":
            values = cells.to_numpy(dtype=float, na_value=np.nan, copy=True)
        else:
            values, typed = np.full(len(cells), np.nan), np.ones(len(cells), dtype=bool)
            if cells.dtype == object:  # a sheet's column may mix real numbers with typed text
                kinds = cells.map(type)
                typed = ~kinds.isin([int, float, np.float64, np.int64]).to_numpy()
                values[~typed] = cells[~typed].to_numpy(dtype=float)
            try:
                parsed = numbers.parse(cells[typed], self._settle)
            except numbers.CellError as error:
                position = np.flatnonzero(typed)[error.position]
                raise self.fault(position, column, str(error)) from None
            values[typed] = parsed.values
            if parsed.had_percent:
                message = (
                    f"Column {column!r} has percent signs, read as a spreadsheet does: 45% is 0.45."
                )
                self.findings.append(Finding("percent-signs", message, "note"))
        with np.errstate(invalid="ignore"):
            too_large = np.abs(values) > 1e100
        if too_large.any():
            raise self.fault(
                int(too_large.argmax()), column, "is not a finite number of usable size"
            )
        return np.asarray(values)

    def is_numeric(self, column: str) -> bool:
        """Whether most of the column's filled cells are numbers."""
        cells = self.cells(column)
        if cells.dtype.kind in "biuf":
            return True
        return not isinstance(cells.dtype, pd.CategoricalDtype) and bool(
            numbers.looks_numeric(cells.head(10_000)).mean() > 0.5
        )

    def texts(self, column: str) -> pd.Series:
        """The column as text, in row order, with "" where it is blank."""
        cells = self.cells(column).reset_index(drop=True)
        if cells.dtype == object or cells.dtype.kind == "f":
            cells = cells.map(_as_text, na_action="ignore")
        text = cells.astype("str").fillna("").str.strip()
        return text.str.replace(f"^'({FORMULA_START})", r"\1", regex=True)

    def categories(self, column: str) -> tuple[Array, list[str]]:
        """Codes into the sorted categories, with −1 where the category is unknown."""
        codes, names = pd.factorize(self.texts(column), sort=True)
        # "None" is an answer when the question is a category.
        known = np.asarray(~names.str.lower().isin(set(numbers.MISSING) - {"none"}))
        return np.where(known, known.cumsum() - 1, -1)[codes], list(names[known])

    def codes(self, column: str, categories: Sequence[str]) -> Array:
        """Each row's position among these categories, or −1."""
        return np.asarray(pd.Index(categories).get_indexer(self.texts(column)))
