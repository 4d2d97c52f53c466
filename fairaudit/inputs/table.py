"""A table as it was read: finds columns by name, and says exactly where a cell is wrong."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from decimal import Decimal
from functools import cached_property, lru_cache, partial
from typing import NamedTuple

import numpy as np
import pandas as pd

from fairaudit.contract import Array, Categorical, Finding
from fairaudit.contract.roles import category_order
from fairaudit.errors import InputError, QuestionError, RowError, listed, raise_all, suggestion
from fairaudit.inputs import numbers
from fairaudit.inputs.questions import ask
from fairaudit.inputs.settings import FileSettings

FORMULA_START = r"[=+\-@\t\r]"  # a spreadsheet would run such a cell; our CSVs put a ' before it
NO_SEPARATOR = "\x1f"  # for one-column files, whose commas belong to the numbers
INVISIBLE = "[\u200b\ufeff]"
WHOLE = r"^([+-]?\d+)[.,](?:00?|0{4,})$"  # 2.0 is 2, but 2.000 and 2,000 may be thousands
LARGEST = 1e100  # whose square can still be summed
LARGEST_EXACT = 2**53  # beyond it, floats skip whole numbers
UNKNOWN_SPELLINGS = set(numbers.MISSING) - {"none"}  # "None" is an answer when a category is asked
MOST_LEVELS = 20  # a column with more words is no decision
REAL_NUMBERS = [int, float, np.float64, np.int64, Decimal]


@lru_cache(maxsize=1024)
def normalised(name: str) -> str:
    """Return a header without the differences that people do not see or mean."""
    if name.isascii() and name.replace(".", "").isalnum():
        return name.lower()
    text = re.sub(INVISIBLE, "", unicodedata.normalize("NFKC", name))
    text = re.sub(f"^'(?={FORMULA_START})", "", text.strip())
    return re.sub(r"[\s_]+", " ", text).strip().casefold()


def as_text(cell: object) -> str:
    """Return a cell as text. Whole numbers lose ".0", so the id 2 is the same in any table."""
    if isinstance(cell, float | Decimal) and np.isfinite(float(cell)) and cell == int(cell):
        return str(int(cell))
    return cell.decode(errors="backslashreplace") if isinstance(cell, bytes) else str(cell)


def folded(name: str) -> str:
    """Return what the spellings of one category have in common."""
    return unicodedata.normalize("NFKC", name).casefold().rstrip(".,;") or name


def category(cell: object) -> str:
    """Return a category's name, the same however a file or a frame spells it."""
    text = re.sub(INVISIBLE, "", unicodedata.normalize("NFC", as_text(cell)))
    text = re.sub(WHOLE, r"\1", " ".join(text.split()))
    return text.capitalize() if text.lower() in numbers.TRUTH else text


class Expansion(NamedTuple):
    """Where people come from in a table of counts: each one's `row`, and their `place` in it."""

    table: "InputTable"
    row: Array
    place: Array


@dataclass
class InputTable:
    """A table's cells as they were read, with the settings for reading them.

    `frame` has one column per header. For a text file or sheet its index is the row number.
    `wanted` are the columns that were asked for. A `typed` table has real nulls, so its text
    "NA" is a category like any other.
    """

    name: str
    frame: pd.DataFrame
    headers: list[str]
    reading: FileSettings
    wanted: Sequence[str] = ()
    typed: bool = True
    from_file: bool = True
    dated: bool = False  # whether one person may have several rows, at different dates
    separator: str | None = None
    unread: Sequence[str] = ()  # other headers, to suggest for a misspelt name
    uncomputed: dict[int, int] = field(default_factory=dict)  # by column, a row with a bare formula
    findings: list[Finding] = field(default_factory=list)
    in_percent: set[str] = field(default_factory=set)
    counted: "Expansion | None" = None
    spellings: Mapping[str, Mapping[str, int]] = field(default_factory=dict)  # of a larger table
    _numbers: dict[int, Array] = field(default_factory=dict, init=False)

    def __len__(self) -> int:
        return len(self.frame)

    @property
    def called(self) -> str:
        """The table's name, as it is written within a sentence."""
        return self.name if self.from_file else self.name.lower()

    def keep(self, rows: Array) -> None:
        """Drop all but these rows, in place."""
        self.frame, self._numbers = self.frame[rows], {}

    def expanded(self, counts: Array, people: Array) -> "InputTable":
        """Return a row for each of the people at these positions in a table of `counts`."""
        rows = counts.cumsum().searchsorted(people, "right")
        counted = Expansion(self, rows, people - (counts.cumsum() - counts)[rows])
        return replace(self, frame=self.frame.iloc[rows], counted=counted)

    def positions(self, column: str) -> list[int]:
        """Return the columns with exactly this header, or else with a like one."""
        exact = [i for i, header in enumerate(self.headers) if header == column]
        wanted = normalised(column)
        return exact or [i for i, header in enumerate(self.headers) if normalised(header) == wanted]

    def has(self, column: str) -> bool:
        return bool(self.positions(column))

    def require(self, columns: Iterable[str]) -> None:
        """Refuse any of these columns that is absent, or present twice with other values."""
        problems = []
        for column in dict.fromkeys(columns):
            places = self.positions(column)
            count = len(places[:1]) + sum(
                not self.frame.iloc[:, places[0]].equals(self.frame.iloc[:, place])
                for place in places[1:]
            )
            if count == 0:
                nearest = suggestion(column, filter(None, [*self.headers, *self.unread]))
                problems.append(f"{self.name} has no column {column!r}. {nearest}")
            elif count > 1:
                problems.append(
                    f"{self.name} has {count} columns called {column!r}, with different values."
                )
        raise_all(problems)

    def position(self, column: str) -> int:
        self.require([column])
        return self.positions(column)[0]

    def cells(self, column: str) -> pd.Series:
        """Return a column as it was read."""
        position = self.position(column)
        if position in self.uncomputed:
            raise InputError(
                f"{self.name}, row {self.uncomputed[position]}, column {column!r} has a formula "
                "with no saved value. Open the workbook in a spreadsheet program, and save it."
            )
        return self.frame.iloc[:, position]

    def row(self, position: int) -> str:
        """Return a row's name for a message."""
        return f"row {self.frame.index[position]}"

    def fault(self, position: int, column: str, reason: str) -> InputError:
        """Return the error for one cell, with a form of it that quotes nobody's value."""
        cell = str(self.cells(column).iloc[position])
        return RowError(
            f"{self.name}, {self.row(position)}, column {column!r}: {cell!r:.80} {reason}.",
            f"A cell of {self.called} in the column {column!r} {reason}.",
        )

    @cached_property
    def _marks_elsewhere(self) -> set[str]:
        """The decimal marks evident in the wanted columns. Others may hold anything at all."""
        used = [place for name in self.wanted for place in self.positions(name)]
        head = self.frame.iloc[:2000, used or slice(None)].select_dtypes(exclude="number")
        texts = [cell for cell in head.to_numpy().ravel() if isinstance(cell, str)]
        return numbers.evident_marks(pd.Series(texts, dtype="str"))

    @property
    def decimal_mark(self) -> str | None:
        """The decimal mark that the user gave, or that the wanted columns make evident."""
        marks = self._marks_elsewhere
        return self.reading.decimal or (min(marks) if len(marks) == 1 else None)

    def _settle(self, column: str, cells: pd.Series, seen: str, position: int) -> str:
        """Return the decimal mark of a column like 1,234, if the user or the file tells."""
        if self.reading.decimal or self._marks_elsewhere == {seen}:
            return self.reading.decimal or seen
        cell = str(cells.iloc[position]).strip()
        # Between commas, and in a program's own table, a bare number has a decimal point.
        by_program = self.separator == "," or self.typed
        if not (
            by_program and re.fullmatch(numbers.PLAIN, cell) and "," not in self._marks_elsewhere
        ):
            ask(
                f"{self.name}, row {cells.index[position]}, column {column!r}: {cell!r} is "
                "ambiguous: its mark may separate thousands or decimals. "
                'Give the decimal mark with --decimal "." or --decimal ",".'
            )
        return "."

    def _is_score(self, column: str) -> bool:
        score = self.reading.score_column
        return score is not None and self.position(column) in self.positions(score)

    def _has_levels(self, column: str) -> bool:
        """Whether it is a score with levels, or another column in the same words."""
        if not self.reading.levels or self._is_score(column):
            return bool(self.reading.levels)
        return not self.is_numeric(column) and any(self.codes(column, self.reading.levels) >= 0)

    def _levelled(self, column: str) -> Array:
        """Return a column of levels as their numbers."""
        levels = self.reading.levels
        codes = self.codes(column, levels)
        if (other := (codes < 0) & (self.categories(column)[0].codes >= 0)).any():
            reason = (
                f"is none of the levels {listed(levels)}. Add it to --levels, or leave such rows "
                "out with --missing"
            )
            raise self.fault(int(other.argmax()), column, reason)
        return np.array([*self.reading.level_values, np.nan])[codes]

    def _ask_for_levels(self, column: str) -> None:
        """Ask for the order of a score in words, which only the user can give."""
        words = self.categories(column)[0].names
        if self._is_score(column) and len(words) <= MOST_LEVELS and not self.is_numeric(column):
            raise QuestionError(
                f"{self.name}, column {column!r} has words: {', '.join(map(repr, words))}. Give "
                "them all from the lowest to the highest with --levels, as in --levels "
                "Rejected,Hired (in Python or a config, `levels` is a list)."
            )

    def _parsed(self, column: str) -> Array:
        if self._has_levels(column):
            return self._levelled(column)
        cells = self.cells(column)
        if isinstance(cells.dtype, pd.CategoricalDtype):
            cells = cells.astype(object)
        if cells.dtype.kind == "f" and cells.dtype.itemsize < 8:
            return numbers.widened(cells.to_numpy(dtype=np.float32, na_value=np.nan))
        if cells.dtype.kind in "biuf" or str(cells.dtype).startswith("decimal"):
            return np.asarray(cells.to_numpy(dtype=float, na_value=np.nan))
        values, is_text = np.full(len(cells), np.nan), np.ones(len(cells), dtype=bool)
        if cells.dtype == object:  # a sheet's column may mix real numbers with typed text
            is_text = ~cells.map(type).isin(REAL_NUMBERS).to_numpy()
            values[~is_text] = cells[~is_text].to_numpy(dtype=float)
        if set(numbers.DASHES) & set(self.reading.real):
            is_dash = cells.astype("str").str.strip().isin(numbers.DASHES).to_numpy()
            values[is_dash], is_text = 0, is_text & ~is_dash
        try:
            settle = partial(self._settle, column, cells[is_text])
            parsed = numbers.parse(cells[is_text], settle, self.reading.missing)
        except numbers.CellError as error:
            self._ask_for_levels(column)
            raise self.fault(np.flatnonzero(is_text)[error.position], column, str(error)) from None
        values[is_text] = parsed.values
        zero_or_one = np.isin(values, (0, 1))
        if not (zero_or_one | np.isnan(values)).all():
            doubtful = np.flatnonzero(zero_or_one & is_text)
            words = cells.iloc[doubtful].astype("str").str.strip().str.lower()
            if (truth := words.isin(list(numbers.TRUTH)).to_numpy()).any():
                raise self.fault(doubtful[truth][0], column, "is no number, unlike the others")
        if parsed.had_percent:
            message = (
                f"Column {column!r} has percent signs, read as a spreadsheet does: 45% is 0.45."
            )
            self.findings.append(Finding("percent-signs", message, "note"))
            self.in_percent.add(column)
        return values

    def numbers(self, column: str) -> Array:
        """Return the column as floats, with NaN where it is missing."""
        position = self.position(column)
        if self.counted and position not in self._numbers:
            self._numbers[position] = self.counted.table.numbers(column)[self.counted.row]
        if position not in self._numbers or position in self.uncomputed:
            values = self._parsed(column)
            if (too_large := np.abs(values) > LARGEST).any():
                raise self.fault(
                    int(too_large.argmax()), column, "is not a finite number of usable size"
                )
            if codes := numbers.numeric_codes(self.reading.missing):
                values = np.where(np.isin(values, codes), np.nan, values)
            self._numbers[position] = values
        return self._numbers[position]

    def is_numeric(self, column: str) -> bool:
        """Whether most of the column's filled cells are numbers."""
        cells = self.cells(column)
        if cells.dtype.kind in "biuf":
            return True
        return not isinstance(cells.dtype, pd.CategoricalDtype) and bool(
            numbers.looks_numeric(cells.head(10_000), self.reading.missing).mean() > 0.5
        )

    def texts(self, column: str) -> pd.Series:
        """Return the column as text, in row order, with "" where it is blank."""
        cells = self.cells(column).reset_index(drop=True)
        if cells.dtype == object or cells.dtype.kind == "f":
            cells = cells.map(as_text, na_action="ignore")
        text = cells.astype("str").fillna("").str.strip()
        return text.str.replace(f"^'({FORMULA_START})", r"\1", regex=True)

    def keys(self, column: str) -> pd.Series:
        """Return ids as they are matched: "2.0" is "2", and accents have one encoding."""
        cells = self.cells(column)
        if cells.dtype.kind in "iu":
            return cells.astype("str").fillna("").reset_index(drop=True)
        if cells.dtype == object or cells.dtype.kind == "f":
            rounded = cells.map(lambda cell: isinstance(cell, float) and abs(cell) > LARGEST_EXACT)
            if rounded.any():
                reason = "is an id that was saved as a float, and has lost digits. Save ids as text"
                raise self.fault(rounded.to_numpy().argmax(), column, reason)
        return self.texts(column).str.normalize("NFC").str.replace(WHOLE, r"\1", regex=True)

    def _distinct(self, column: str) -> tuple[Array, "InputTable"]:
        """Return each row's code, and a table with the first row of each: far fewer to spell."""
        if self.counted:
            codes, distinct = self.counted.table._distinct(column)
            present, codes = np.unique(codes[self.counted.row], return_inverse=True)
            return codes, replace(distinct, frame=distinct.frame.iloc[present])
        if (cells := self.cells(column)).dtype == object:  # in which 1 would equal True
            cells = self.texts(column)
        codes, distinct_cells = pd.factorize(cells, use_na_sentinel=False)
        first = np.empty(len(distinct_cells), dtype=int)
        first[codes[::-1]] = np.arange(len(codes))[::-1]
        return codes, replace(self, frame=self.frame.iloc[first])

    def distinct_keys(self, column: str) -> tuple[Array, pd.Index]:
        """Return each row's position among the column's `keys`, and those, which may repeat."""
        codes, distinct = self._distinct(column)
        return codes, pd.Index(distinct.keys(column))

    def spelt(self, column: str) -> Categorical:
        """Return every spelling as a category, those that mean unknown included."""
        codes, distinct = self._distinct(column)
        return Categorical(codes, tuple(map(category, distinct.texts(column))))

    def categories(self, column: str) -> tuple[Categorical, list[str]]:
        """Return the sorted categories, and the spellings that were taken as unknown."""
        spelt = self.spelt(column)
        absent = {"", *(category(value).lower() for value in self.reading.missing)}
        absent |= set() if self.typed else UNKNOWN_SPELLINGS
        absent -= {category(value).lower() for value in self.reading.real}
        usual: dict[str, str] = {}  # each category goes by its most frequent spelling
        people = Counter[str]()
        for name, count in zip(spelt.names, spelt.counts, strict=True):
            people[name] += count
        frequency = self.spellings.get(column, people)
        for name in sorted(people, key=lambda name: (-frequency.get(name, 0), name)):
            if name.lower() not in absent:
                usual.setdefault(folded(name), name)
        known = tuple(sorted(usual.values(), key=category_order))
        named = Categorical(spelt.codes, tuple(usual.get(folded(n), n) for n in spelt.names))
        return named.recoded(known), sorted({n for n in spelt.names if n.lower() in absent})

    def codes(self, column: str, categories: Sequence[str]) -> Array:
        """Return each row's position among these categories, or −1."""
        spelt, wanted = self.spelt(column), tuple(map(category, categories))
        alike = {folded(name): name for name in wanted}
        for word, digit in numbers.TRUTH.items():  # One column may come as booleans, or as 0 and 1.
            if name := alike.get(word) or alike.get(digit):
                alike = {word: name, digit: name} | alike
        names = (name if name in wanted else alike.get(folded(name), name) for name in spelt.names)
        return Categorical(spelt.codes, tuple(names)).recoded(wanted).codes
