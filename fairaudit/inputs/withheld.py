"""Which of the values given as `real` or `missing` may be written into an audit's files.

Such a value answers a question about a few rows, so it is often one person's own.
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
    """Whether it is a word, or a number like −999 that fills its field."""
    if numbers := numeric_codes([value]):
        return bool(re.fullmatch(CODE, f"{numbers[0]:.12g}"))
    return not re.search(r"\d", value)


def shared_codes(table: InputTable) -> tuple[str, ...]:
    """The other `missing` values that so many rows of one column have that they are nobody's."""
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
    """The reading with `WITHHELD` in place of the values that may be somebody's.

    A `real` number only settles a question, so nothing that is stored needs it.
    """
    missing = [v if _is_code(v) or v in shared else WITHHELD for v in reading.missing]
    real = [v if v in missing or not re.search(r"\d", v) else WITHHELD for v in reading.real]
    return reading.model_copy(
        update={"missing": list(dict.fromkeys(missing)), "real": list(dict.fromkeys(real))}
    )
