from decimal import Decimal

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from fairaudit.inputs import numbers


def parsed(cells, mark=None):
    return numbers.parse(pd.Series(cells, dtype="str"), lambda *_: mark).values.tolist()


@pytest.mark.parametrize(
    ("cell", "value"),
    [
        ("1.5", 1.5),
        (" +2 ", 2),
        ("1,5", 1.5),
        ("1,234.5", 1234.5),
        ("1.234,5", 1234.5),
        ("1 234,5", 1234.5),
        ("1\u202f234,5", 1234.5),
        ("1'234.5", 1234.5),
        ("12,34,567.5", 1234567.5),
        ("1,234,567", 1234567),
        ("0,123", 0.123),
        ("$1,200.50", 1200.5),
        ("-$3.5", -3.5),
        ("3,50 €", 3.5),
        ("($3.50)", -3.5),
        ("3.5-", -3.5),
        ("−3.5", -3.5),
        ("45%", 0.45),
        ("1,1 %", 0.011),
        ("1.5E-3", 0.0015),
        (".5", 0.5),
    ],
)
def test_numbers_as_people_type_them(cell, value):
    assert parsed([cell]) == [value]


@pytest.mark.parametrize("cell", ["", " ", "NA", "n/a", "#N/A", "NULL", "None", "nan", "-", "?"])
def test_missing_values(cell):
    assert np.array_equal(parsed(["1.5", cell]), [1.5, np.nan], equal_nan=True)


@pytest.mark.parametrize(
    ("cells", "reason"),
    [
        (["1.5", "high"], "not a number"),
        (["1.5", "inf"], "not a number"),
        (["1.5", "1.2.3"], "not a number"),
        (["1.5", "<5"], "not a number"),
        (["1.5", "2024-01-02"], "not a number"),
        (["1.5", "1,5"], "another decimal mark"),
        (["45%", "45"], "no percent sign"),
        (["$4", "€4"], "another currency"),
    ],
)
def test_the_wrong_cell_is_named(cells, reason):
    with pytest.raises(numbers.CellError, match=reason) as error:
        parsed(cells)
    assert error.value.position == 1


def test_an_ambiguous_mark_is_settled_either_way():
    assert parsed(["1,234"], ".") == [1234]
    assert parsed(["1,234"], ",") == [1.234]


@given(
    values=st.lists(st.decimals(-(10**9), 10**9, places=2), min_size=1, max_size=8),
    marks=st.sampled_from([("", "."), (",", "."), (" ", ","), (".", ","), ("", ","), ("'", ".")]),
    form=st.sampled_from(["{}", " {} ", "${}", "{} €", "{}%"]),
)
def test_any_consistent_spelling_reads_back_exactly(values, marks, form):
    table = str.maketrans({",": marks[0], ".": marks[1]})
    cells = [form.format(f"{value:,.2f}".translate(table)) for value in values]
    scale = Decimal("0.01") if "%" in form else 1
    assert parsed(cells) == [float(value * scale) for value in values]


@given(st.lists(st.floats(allow_nan=False, allow_infinity=False), min_size=1, max_size=5))
def test_every_float_survives_its_own_text(values):
    assert parsed(list(map(repr, values)), ".") == values


@given(st.lists(st.text("0123456789.,-+eE%$() '", max_size=8), min_size=1, max_size=3))
def test_any_text_gives_numbers_or_a_named_cell(cells):
    try:
        assert len(parsed(cells)) == len(cells)
    except numbers.CellError as error:
        assert 0 <= error.position < len(cells)
