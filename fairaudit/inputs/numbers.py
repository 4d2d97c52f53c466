"""Numbers as people type them, parsed a whole column at a time."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from fairaudit.contract import Array

MISSING = (
    *("", "na", "n/a", "n.a.", "n.a", "#n/a", "#na", "<na>", "nan", "null", "(null)", "none"),
    *("nil", "missing", "unknown", "(blank)", "\\n", "-", "--", "–", "—", ".", "..", "?"),
    *("#div/0!", "#value!", "#ref!", "#num!", "#name?", "#null!"),  # as a workbook's error cells
)
TRUTH = {"false": "0", "true": "1"}
ANSWERS = {"no": "0", "yes": "1", "n": "0", "y": "1"}
DASHES = ("-", "--", "–", "—")  # which accountants write for zero
# A sign, or a code of ISO 4217's form. A code that touches plain digits is likelier part of an id.
SIGN = r"[A-Z]{0,2}[$¢£¤¥₠-⃀฿﷼]|[Kk]r\.?|zł|Kč|Ft|lei"
CURRENCY = rf"{SIGN}|[A-Z]{{3}}"
SPACED_THOUSANDS = r"[+-]?[1-9]\d{0,2}(?:[ '’]\d{3})+(?:[.,]\d*)?"
PLAIN = r"[+-]?(?:\d+\.?\d*|\.\d+)(?:[eE][+-]?\d+)?"
FULL_WIDTH = str.maketrans("０１２３４５６７８９．，－＋", "0123456789.,-+")
OTHER_MARK = {".": ",", ",": "."}


class CellError(Exception):
    """The cell at `position` cannot be read, for the reason given."""

    def __init__(self, position: int, reason: str) -> None:
        super().__init__(reason)
        self.position = position


@dataclass(frozen=True)
class Parsed:
    """A column's numbers, and whether they were written with percent signs."""

    values: Array
    had_percent: bool = False


def _refuse(wrong: pd.Series, reason: str) -> None:
    if wrong.any():
        raise CellError(wrong.idxmax(), reason)


def _number_pattern(mark: str) -> str:
    """Return a pattern for numbers with this decimal mark, and Western or Indian digit groups."""
    point, group = f"[{mark}]", f"[{OTHER_MARK[mark]}]"
    grouped = rf"[1-9]\d{{0,2}}(?:{group}\d{{3}})+|[1-9]\d?(?:{group}\d\d)+{group}\d{{3}}"
    return rf"[+-]?(?:(?:\d+|{grouped})(?:{point}\d*)?|{point}\d+)(?:[eE][+-]?\d+)?"


def numeric_codes(missing: Sequence[str]) -> list[float]:
    """Return those of the user's missing values that are numbers, which match in any spelling."""
    plain = (value.strip().replace("−", "-").replace(",", ".") for value in missing)
    return [float(value) for value in plain if re.fullmatch(PLAIN, value)]


def _filled(cells: pd.Series, missing: Sequence[str] = ()) -> pd.Series:
    """Return the cells that are not missing as text, with true and false as 1 and 0."""
    text = pc.utf8_trim_whitespace(_arrow(cells.astype("str")))
    if pc.any(pc.match_substring_regex(text, "[０-９]")).as_py():
        text = _arrow(pd.Series(text, dtype="str").str.translate(FULL_WIDTH))
    lower, absent = pc.utf8_lower(text), [*MISSING, *(value.strip().lower() for value in missing)]
    for word, digit in TRUTH.items():
        text = pc.if_else(pc.equal(lower, word), digit, text)
    filled = ~np.asarray(pc.is_in(lower, pa.array([None, *absent], pa.large_string())))
    return pd.Series(pd.array(text.filter(filled), dtype="str"), cells.index[filled])


def _arrow(text: pd.Series) -> pa.Array:
    """Return the texts for Arrow's functions, which start far sooner than those of pandas."""
    return pa.array(text.array, pa.large_string())


def _matches(text: pd.Series, pattern: str) -> pd.Series:
    """Return which texts match in full."""
    matched = pc.match_substring_regex(_arrow(text), f"^(?:{pattern})$")
    return pd.Series(np.asarray(matched, dtype=bool), text.index)


def _bare(text: pd.Series) -> pd.Series:
    """Return digits and marks only: no currency, percent sign, accounting brackets or spacing."""
    if _matches(text, r"-?[\d.,]*").all():
        return text
    bare = _arrow(text)
    for pattern, replacement in (
        ("[\u00a0\u202f\u2009]", " "),
        ("[−–]", "-"),
        (r"^'|^=\"|\"$", ""),
        (rf"^([(+-]?) ?(?:(?:{SIGN}) ?|[A-Z]{{3}} )", r"\1"),
        (r"^([(+-]?)[A-Z]{3}(\d+[.,'’]\d)", r"\1\2"),
        (rf" ?(?:{CURRENCY}|%)(\)?)$", r"\1"),
        (r"(\d[.,])[-—]{1,2}(\)?)$", r"\1\2"),  # a whole amount, as in 45.000,-
        (r"^\(([^+-].*)\)$", r"-\1"),
        (r"^([^+-].*)-$", r"-\1"),
    ):
        bare = pc.replace_substring_regex(bare, pattern, replacement)
    spaced = pc.match_substring_regex(bare, f"^(?:{SPACED_THOUSANDS})$")
    bare = pc.if_else(spaced, pc.replace_substring_regex(bare, "[ '’]", ""), bare)
    return pd.Series(pd.array(bare, dtype="str"), text.index)


def _fits_each_mark(bare: pd.Series) -> tuple[pd.Series, pd.Series]:
    """Return which cells are numbers with a decimal point, and which with a decimal comma."""
    return _matches(bare, _number_pattern(".")), _matches(bare, _number_pattern(","))


def looks_numeric(cells: pd.Series, missing: Sequence[str] = ()) -> pd.Series:
    """Return, for each cell that is not missing, whether it can be a number."""
    point, comma = _fits_each_mark(_bare(_filled(cells, missing)))
    return point | comma


def evident_marks(cells: pd.Series) -> set[str]:
    """Return the decimal marks that some cell cannot be read without."""
    point, comma = _fits_each_mark(_bare(_filled(cells)))
    return {mark for mark, only in {".": point & ~comma, ",": comma & ~point}.items() if only.any()}


def _floats(text: pd.Series) -> Array:
    return np.array(pa.array(text.str.removeprefix("+")).cast(pa.float64()))


def _decimal_mark(bare: pd.Series, settle: Callable[[str, int], str]) -> str:
    """Return the one decimal mark that fits every cell. If both do, `settle` chooses."""
    point, comma = _fits_each_mark(bare)
    _refuse(~(point | comma), "is not a number")
    if not point.all() and not comma.all():
        rarer = ~point if point.sum() >= comma.sum() else ~comma
        _refuse(rarer, "has another decimal mark than the rest of its column")
    if not (point.all() and comma.all()):
        return "." if point.all() else ","
    marks = [mark for mark in ".," if bare.str.contains(mark, regex=False).any()]
    return settle("".join(marks), bare.str.contains("[.,]").idxmax()) if marks else "."


def parse(
    cells: pd.Series, settle: Callable[[str, int], str], missing: Sequence[str] = ()
) -> Parsed:
    """Read text cells, with NaN for missing ones.

    When every cell fits both decimal marks, `settle` is given the marks seen and the
    position of the first cell that has one, and returns the decimal mark.
    """
    text = _filled(cells.reset_index(drop=True), missing)
    if len(text) and text.iloc[0].lower() in ANSWERS:
        text = text.str.lower().map(ANSWERS).fillna(text).astype("str")
    values = np.full(len(cells), np.nan)
    if _matches(text, PLAIN).all() and evident_marks(text.iloc[:1000]) == {"."}:
        values[text.index] = _floats(text)
        return Parsed(values)
    bare = _bare(text)
    mark = _decimal_mark(bare, settle)
    bare = bare.str.replace(OTHER_MARK[mark], "", regex=False).str.replace(mark, ".", regex=False)
    values[text.index] = _floats(bare)
    percent = text.str.contains("%", regex=False)
    if percent.any():
        lacks_sign = ~percent & (values[text.index] != 0)
        _refuse(lacks_sign, "has no percent sign, unlike others in its column")
        # Moving the exponent gives exactly the number that was meant; dividing may not.
        plain = ~bare.str.contains("[eE]")
        values /= 100
        values[text.index[plain]] = _floats(bare[plain] + "e-2")
    priced = text[text.str.contains(CURRENCY)]
    currency = priced.str.replace("[0-9 .,'’()+−–—\u00a0\u202f\u2009-]", "", regex=True)
    if len(currency):
        _refuse(currency != currency.iloc[0], "is in another currency than the rest of its column")
    return Parsed(values, bool(percent.any()))


def widened(values: Array) -> Array:
    """Return float64 values in which a single-precision 0.7 stays 0.7, and not 0.69999999."""
    if values.dtype not in (np.float16, np.float32):
        return np.asarray(values, dtype=float)
    texts = pa.array(values.astype(np.float32).ravel()).cast(pa.string())
    return np.array(texts.cast(pa.float64())).reshape(values.shape)
