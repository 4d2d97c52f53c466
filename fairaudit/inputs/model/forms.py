"""What a model's columns may have been, before a file lost their types.

A text file cannot say whether 01 was a number, whether NA was a blank, or whether a column was a
pandas category. Each `Form` is one answer for one column.
"""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import product
from typing import Literal, NamedTuple

import numpy as np
import pandas as pd

from fairaudit.errors import InputError, QuestionError
from fairaudit.inputs.numbers import numeric_codes
from fairaudit.inputs.table import LARGEST_EXACT, InputTable

# The words that pandas reads as a blank.
BLANK_WORDS = {
    *("NA", "N/A", "n/a", "#N/A", "#N/A N/A", "#NA", "<NA>", "NULL", "null", "None"),
    *("NaN", "nan", "-NaN", "-nan"),
}
Blanks = Literal["usual", "empty", "declared", "as-empty-text", "as-nan-text"]
BLANK_TEXTS = {"as-empty-text": "", "as-nan-text": "nan"}
PLAIN_BLANKS: tuple[Blanks, ...] = ("usual", "empty")
EVERY_BLANKS: tuple[Blanks, ...] = (*PLAIN_BLANKS, "declared", "as-empty-text", "as-nan-text")
PADDED = r"0\d+"
MOST_TRIED_AS_CODES = 30  # columns of whole numbers, each tried on its own


class Form(NamedTuple):
    """How one column is handed to the model.

    Attributes:
        as_text: Whether it is text, even if it looks like numbers.
        as_category: Whether it has pandas' categorical dtype.
        blanks: Which cells of a text file are missing. "usual" is as pandas reads it, "empty"
            takes only empty cells, and "declared" adds the setting `missing`. The others write a
            blank as text.
    """

    as_text: bool = False
    as_category: bool = False
    blanks: Blanks = "usual"


Forms = dict[str, Form]


@dataclass
class FormReader:
    """Reads a table's columns in any form, each once."""

    data: InputTable
    _columns: dict[tuple[str, Form], pd.Series] = field(default_factory=dict)
    _numbers: dict[str, pd.Series | None] = field(default_factory=dict)

    def _typed(self, name: str) -> pd.Series:
        """Return a typed column. A file's nullable integers become what pandas would read."""
        cells = self.data.cells(name).reset_index(drop=True)
        if self.data.from_file and isinstance(cells.dtype, pd.Int64Dtype | pd.BooleanDtype):
            return cells.astype(float if cells.hasnans else cells.dtype.numpy_dtype)
        return cells

    def _parsed(self, name: str) -> pd.Series | None:
        """Return a text column as the numbers that were written, or None if it holds words."""
        codes = [value for value in self.data.reading.missing if numeric_codes([value])]
        words = [value for value in self.data.reading.missing if value not in codes]
        reading = self.data.reading.model_copy(update={"missing": words, "levels": []})
        table, texts = replace(self.data, reading=reading, findings=[]), self.data.texts(name)
        if texts.str.lower().isin(["true", "false"]).all():
            return texts.str.lower() == "true"
        if not (table.is_numeric(name) or (texts == "").all()):
            return None
        try:
            values = pd.Series(table.numbers(name))
        except QuestionError:
            raise
        except InputError:  # Some cells are words, as among postcodes.
            return None
        is_whole = texts.str.fullmatch(r"[+-]?\d+").all() and values.abs().max() < LARGEST_EXACT
        return values.astype("int64") if is_whole else values

    def numbers(self, name: str) -> pd.Series | None:
        """Return the column as numbers, or None if it is not numeric."""
        if name not in self._numbers:
            if self.data.typed:
                cells = self._typed(name)
                self._numbers[name] = cells if cells.dtype.kind in "biuf" else None
            else:
                self._numbers[name] = self._parsed(name)
        return self._numbers[name]

    def _texts(self, name: str, blanks: Blanks) -> pd.Series:
        texts, reading = self.data.texts(name), self.data.reading
        if blanks in BLANK_TEXTS:
            return texts.mask(texts == "", BLANK_TEXTS[blanks])
        words = {
            "usual": BLANK_WORDS - set(reading.real),
            "empty": BLANK_WORDS & set(reading.missing),
            "declared": (BLANK_WORDS - set(reading.real)) | set(reading.missing),
        }[blanks]
        return texts.mask(texts.isin(["", *words]))

    def _read(self, name: str, form: Form) -> pd.Series:
        numbers = self.numbers(name)
        if self.data.typed and (numbers is None or not form.as_text):
            column = self._typed(name)
        elif form.as_text or numbers is None:
            column = self._texts(name, form.blanks)
        elif form.blanks == "declared":
            column = numbers.mask(np.isin(numbers, numeric_codes(self.data.reading.missing)))
        else:
            column = numbers
        if not form.as_category:
            return column
        is_whole = column.dtype.kind == "f" and (column.dropna() % 1 == 0).all()
        column = column.astype("category")  # Blanks make floats of codes, but not of categories.
        return column.cat.rename_categories(int) if is_whole else column

    def column(self, name: str, form: Form) -> pd.Series:
        if (name, form) not in self._columns:
            self._columns[name, form] = self._read(name, form)
        return self._columns[name, form]

    def frame(self, forms: Forms) -> pd.DataFrame:
        columns = {name: self.column(name, form) for name, form in forms.items()}
        return pd.DataFrame(columns, index=pd.RangeIndex(len(self.data)), copy=False)

    def is_padded(self, name: str) -> bool:
        """Whether a text file's column has numbers with leading zeros, as codes do."""
        if self.data.typed or self.numbers(name) is None:
            return False
        return bool(self.data.texts(name).str.fullmatch(PADDED).any())

    def whole_numbers(self, names: Sequence[str]) -> list[str]:
        """Return the columns of whole numbers, from the fewest distinct values to the most."""
        counts = {
            name: numbers.nunique()
            for name in names
            if (numbers := self.numbers(name)) is not None
            and numbers.dtype.kind != "b"
            and (numbers.dropna() % 1 == 0).all()
        }
        return sorted(counts, key=counts.__getitem__)[:MOST_TRIED_AS_CODES]

    def choices(
        self,
        names: Sequence[str],
        codes: Sequence[str],
        as_category: bool,
        blanks: Iterable[Blanks],
    ) -> Iterator[Forms]:
        """Yield the distinct ways to read these columns, the likeliest first.

        The `codes` are numbers that may have been text. With `as_category`, they and the columns
        of words are categorical.
        """
        seen: list[Forms] = []
        padded = list(filter(self.is_padded, codes))
        as_texts = ([], codes) if self.data.typed else (padded, codes, [])
        for blank, as_text in product(PLAIN_BLANKS[:1] if self.data.typed else blanks, as_texts):
            forms = {
                name: Form(
                    name in as_text,
                    as_category and (name in codes or self.numbers(name) is None),
                    blank,
                )
                for name in names
            }
            if all(self.differing(forms, earlier) for earlier in seen):
                seen.append(forms)
                yield forms

    def differing(self, first: Forms, second: Forms) -> list[str]:
        """Return the columns that differ between two ways of reading."""
        return [
            name
            for name in first
            if not self.column(name, first[name]).equals(self.column(name, second[name]))
        ]
