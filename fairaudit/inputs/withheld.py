"""Which of the values given as `real` or `missing` may be written into an audit's files.

Such a value answers a question about a few rows, so it is often one person's value.
"""

import re
from collections.abc import Collection
from typing import TypeVar

import pandas as pd

from fairaudit.contract.privacy import FEWEST_PEOPLE
from fairaudit.inputs.numbers import numeric_codes
from fairaudit.inputs.settings import FileSettings
from fairaudit.inputs.suspects import CODE
from fairaudit.inputs.table import InputTable

AnyReading = TypeVar("AnyReading", bound=FileSettings)
WITHHELD = "(withheld)"


def _is_code(value: str) -> bool:
    """Return whether the value is a word, or a number like −999 that fills its field."""
    if numbers := numeric_codes([value]):
        return bool(re.fullmatch(CODE, f"{numbers[0]:.12g}"))
    return not re.search(r"\d", value)


def shared_codes(table: InputTable) -> tuple[str, ...]:
    """Return the other `missing` values that so many rows of a column have as to be nobody's."""
    if not (unusual := [value for value in table.reading.missing if not _is_code(value)]):
        return ()
    texts = table.frame.astype("str")
    numbers = texts.apply(pd.to_numeric, errors="coerce")
    return tuple(
        value
        for value in unusual
        if (texts.eq(value) | numbers.isin(numeric_codes([value]))).sum().max() >= FEWEST_PEOPLE
    )


def storable(reading: AnyReading, shared: Collection[str] = ()) -> AnyReading:
    """Return the reading with `WITHHELD` in place of the values that may be somebody's.

    A `real` number only settles a question, so nothing that is stored needs it.
    """
    missing = [
        value if _is_code(value) or value in shared else WITHHELD for value in reading.missing
    ]
    real = [
        value if value in missing or not re.search(r"\d", value) else WITHHELD
        for value in reading.real
    ]
    return reading.model_copy(
        update={"missing": list(dict.fromkeys(missing)), "real": list(dict.fromkeys(real))}
    )
