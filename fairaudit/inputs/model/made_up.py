"""Made-up values that a model takes for an input, where the real ones may not be stored."""

import re
import string
import warnings
from collections import Counter
from itertools import chain

import numpy as np
import pandas as pd
from pandas.tseries.api import guess_datetime_format

from fairaudit.contract.alternative import Cell, cells_of, typical_values
from fairaudit.contract.privacy import FEWEST_PEOPLE, blurred_quantile

INNER = (0.02, 0.98)  # the quantiles between which numbers and dates are drawn
MOST_TEXTS = 2000  # from which words are drawn
MOST_TOKENS = 60  # words and separators in one text
EPOCH, DAY = pd.Timestamp(0), pd.Timedelta(days=1)


def _numbers(values: pd.Series, count: int, rng: np.random.Generator) -> pd.Series:
    ordered = np.sort(values[np.isfinite(values)].to_numpy(float))
    low, high = (blurred_quantile(ordered, end) for end in np.quantile(ordered, INNER))
    drawn = pd.Series(rng.uniform(low, high, count))
    return drawn.round().astype(int) if (ordered % 1 == 0).all() else drawn


def _days(times: pd.Series, count: int, rng: np.random.Generator) -> pd.Series:
    days = (times.dt.tz_localize(None) - EPOCH) // DAY
    return pd.Series(pd.to_datetime(_numbers(days, count, rng), unit="D"))


def _scrambled(token: str, rng: np.random.Generator) -> str:
    """Return random signs of the same kinds: digits for digits, and letters for letters."""

    def alphabet(sign: str) -> str:
        if sign.isalpha():
            return string.ascii_uppercase if sign.isupper() else string.ascii_lowercase
        return string.digits if sign.isdigit() else " "

    return "".join(signs[rng.integers(len(signs))] for signs in map(alphabet, token))


def _texts(values: pd.Series, count: int, rng: np.random.Generator) -> list[Cell]:
    """Return dates in the texts' format, or else texts that take each word from another row.

    A word that under five people have is scrambled.
    """
    if layout := guess_datetime_format(values.iloc[0]):
        times = pd.to_datetime(values, format=layout, errors="coerce", utc=True)
        if times.notna().all():
            return list(_days(times, count, rng).dt.tz_localize("UTC").dt.strftime(layout))
    sample = values.iloc[rng.permutation(len(values))[:MOST_TEXTS]]
    texts = [re.findall(r"\w+|\W+", text)[:MOST_TOKENS] for text in sample]
    people = Counter(chain.from_iterable(map(set, texts)))
    by_place = [[text[n] for text in texts if len(text) > n] for n in range(MOST_TOKENS)]

    def drawn(tokens: list[str]) -> str:
        token = tokens[rng.integers(len(tokens))]
        return token if people[token] >= FEWEST_PEOPLE else _scrambled(token, rng)

    lengths = rng.choice(list(map(len, texts)), count)
    return ["".join(map(drawn, by_place[:length])) for length in lengths]


def made_up(column: pd.Series, count: int, rng: np.random.Generator) -> list[Cell]:
    """Return values like the column's, none of them taken from one person, or else blanks."""
    if typical := typical_values(column.to_frame("column"), count, rng):
        cells = typical["column"]
        if any(cell is not None for cell in cells):
            return cells
    values = pd.Series(list(column.dropna()))
    holds = pd.api.types.infer_dtype(values)
    if holds == "string":
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # pandas warns of dates that begin with the day.
            return _texts(values, count, rng)
    if holds in ("integer", "floating", "decimal"):
        return cells_of(_numbers(values.astype(float), count, rng))
    if holds in ("date", "datetime", "datetime64"):
        return cells_of(_days(pd.to_datetime(values, utc=True), count, rng))
    return [None] * count
