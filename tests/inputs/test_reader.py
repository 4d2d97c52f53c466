import csv
import gzip
import io
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from hypothesis import given
from hypothesis import strategies as st

import fairaudit
from fairaudit import InputError
from fairaudit.inputs import limits
from fairaudit.inputs.reader import read_table
from fairaudit.inputs.settings import FileSettings
from support import codes, measured, people

NAMES = ["id", "risk score", "income"]
CLEAN = "id,risk score,income\n001,1.5,1200.25\n002,,31000\n010,-3,999.5\n"


def read(content, name="people.csv", **reading):
    if content is not None:
        Path(name).write_bytes(content.encode() if isinstance(content, str) else content)
    return read_table(name, NAMES, FileSettings(**reading))


def assert_clean(table):
    assert table.texts("id").tolist() == ["001", "002", "010"]
    np.testing.assert_array_equal(table.numbers("risk score"), [1.5, np.nan, -3])
    np.testing.assert_array_equal(table.numbers("income"), [1200.25, 31000, 999.5])


SAVED_AS = {
    "clean": CLEAN,
    "semicolons and decimal commas": CLEAN.replace(",", ";").replace(".", ","),
    "tabs": CLEAN.replace(",", "\t"),
    "byte-order mark": "\ufeff" + CLEAN,
    "windows line ends": CLEAN.replace("\n", "\r\n"),
    "old mac line ends": CLEAN.replace("\n", "\r"),
    "no last line end": CLEAN.rstrip(),
    "title rows": 'Risk report, 2026\n"Made by: the bank"\n\n' + CLEAN,
    "excel's sep line": "sep=;\n" + CLEAN.replace(",", ";"),
    "blank rows": CLEAN.replace("\n", "\n\n,,\n"),
    "other headers": CLEAN.replace("id,risk score,income", " ID , Risk_Score,INCOME "),
    "trailing separators": CLEAN.replace("\n", ",\n"),
    "spaces after commas": CLEAN.replace(",", ", "),
    "money": CLEAN.replace("1200.25", '"$1,200.25"').replace("31000", '"$31,000"'),
    "missing as a word": CLEAN.replace(",,", ",N/A,"),
}


@pytest.mark.parametrize("content", SAVED_AS.values(), ids=SAVED_AS)
def test_text_files_as_people_save_them(content):
    assert_clean(read(content))


def test_other_formats():
    frame = pd.read_csv(io.StringIO(CLEAN), dtype={"id": str})
    assert_clean(read(gzip.compress(CLEAN.encode()), "people.csv.gz"))
    assert_clean(read(frame.to_parquet(), "people.parquet"))
    frame.to_excel("people.xlsx", index=False, startrow=2, startcol=1)
    assert_clean(read(None, "people.xlsx"))


def test_a_workbook_needs_a_sheet_only_when_several_fit():
    frame = pd.read_csv(io.StringIO(CLEAN), dtype={"id": str})
    with pd.ExcelWriter("people.xlsx") as book:
        pd.DataFrame({"note": ["about"]}).to_excel(book, sheet_name="About")
        frame.assign(income=0).to_excel(book, sheet_name="2025", index=False)
        frame.to_excel(book, sheet_name="2026", index=False)
    assert_clean(read(None, "people.xlsx", sheet="2026"))
    with pytest.raises(InputError, match=r"'2025', '2026'.*--sheet"):
        read(None, "people.xlsx")
    with pytest.raises(InputError, match="Did you mean 'About'"):
        read(None, "people.xlsx", sheet="Abut")


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16"])
def test_other_encodings_are_named_not_guessed(encoding):
    content = ("Prévisions\n" + CLEAN).encode(encoding)
    with pytest.raises(InputError, match=r"not UTF-8.*--encoding"):
        read(content)
    assert_clean(read(content, encoding=encoding))


@pytest.mark.parametrize("last", ["Total,-1.5,33199.75", "Average,-0.75,11066"])
def test_a_totals_row_needs_a_decision(last):
    with pytest.raises(InputError, match=r"row 5 looks like a totals row.*--totals"):
        read(CLEAN + last)
    assert_clean(read(CLEAN + last, totals="drop"))
    assert len(read(CLEAN + last, totals="keep")) == 4


def test_an_unlabelled_sum_is_a_totals_row_too():
    rows = "".join(f"{n},{n},{10 * n}\n" for n in range(1, 7))
    with pytest.raises(InputError, match="totals row"):
        read(f"id,risk score,income\n{rows},21,210\n")


def test_an_ambiguous_column_names_the_flag_that_settles_it():
    content = 'id,risk score,income\n1,2,"1,234"\n2,3,"45,678"\n'
    with pytest.raises(InputError, match=r"row 2, column 'income': '1,234'.*--decimal"):
        read(content).numbers("income")
    assert read(content, decimal=".").numbers("income").tolist() == [1234, 45678]
    assert read(content, decimal=",").numbers("income").tolist() == [1.234, 45.678]


def test_a_late_decimal_is_not_rounded_away():
    table = read("risk score\n" + "1\n" * 30_000 + "0.4\n")
    assert table.numbers("risk score")[-1] == 0.4


def test_a_lone_column_keeps_its_decimal_commas():
    assert read("income\n1,5\n2,25\n").numbers("income").tolist() == [1.5, 2.25]


def test_a_file_name_is_no_pattern():
    assert_clean(read(CLEAN, "s[1].csv"))


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.csv", "\n\n", "is empty"),
        ("a.xlsx", "", "is empty"),
        ("a.csv", "id,risk score,income\n", "has no rows"),
        ("a.csv", CLEAN + "011,1,5,100\n", "row 5 has more cells"),
        ("a.csv", CLEAN + '011,"1,100\n', "quote that never closes"),
        ("a.csv.gz", CLEAN, "cannot be read"),
        ("a.parquet", CLEAN, "cannot be read"),
        ("a.xlsx", CLEAN, "cannot be read"),
        ("a.nc", CLEAN, "cannot be read"),
    ],
)
def test_broken_files_get_their_cause(name, content, message):
    with pytest.raises(InputError, match=message):
        read(content, name)


def test_misspelt_names_get_the_nearest_ones():
    people().to_csv("people.csv", index=False)
    with pytest.raises(InputError, match=r"(?s)Did you mean 'risk'.*Did you mean 'income'"):
        measured("people.csv", score="riks", attributes=["age", "incom"])
    with pytest.raises(InputError, match=r"Did you mean 'people\.csv'"):
        measured("poeple.csv")


def test_a_repeated_header_is_refused():
    with pytest.raises(InputError, match="2 columns called 'income'"):
        read("income,income\n1,2\n").numbers("income")


def test_percent_signs_are_reported():
    table = people()
    result = measured(table.assign(age=table["age"].astype(str) + "%"))
    assert "percent-signs" in codes(result)
    np.testing.assert_allclose(result.tree["case/attributes"][:, 0], table["age"] / 100)


def test_a_grid_is_the_same_as_a_dataset_a_file_and_a_table():
    x, y = np.linspace(0, 1, 12), np.linspace(0, 2, 9)
    score = np.add.outer(x, y) + np.random.default_rng(0).normal(size=(12, 9))
    grid = xr.Dataset({"s": (("x", "y"), score)}, {"x": x, "y": y})
    grid["f"] = grid["s"] - 3 * grid["x"]
    grid.to_netcdf("grid.nc", engine="h5netcdf")
    first, *others = (
        fairaudit.audit(data, score="s", attributes=["x", "y"], fair="f", correct=False).summary
        for data in (grid, "grid.nc", grid.to_dataframe().reset_index())
    )
    assert first["attributes"]["x"]["verdict"] == "fail"
    assert others == [first, first]


@pytest.mark.parametrize(
    ("limit", "settings", "message"),
    [
        ("ROWS", {}, "600 rows; the limit is 2"),
        ("GROUP_CATEGORIES", {"groups": ["region"]}, "3 categories of 'region'"),
        ("FEATURE_CATEGORIES", {"features": ["region"]}, "3 categories of 'region'"),
    ],
)
def test_limits_are_refused_by_name(monkeypatch, limit, settings, message):
    monkeypatch.setattr(limits, limit, 2)
    with pytest.raises(InputError, match=message):
        measured(people(), **settings)


def test_too_many_attributes_or_grid_cells_are_refused_at_once():
    with pytest.raises(InputError, match="at most 5"):
        measured(people(), attributes=list("abcdef"))
    huge = xr.Dataset({"risk": (("age", "income"), np.broadcast_to(1.0, (10**5, 10**5)))})
    with pytest.raises(InputError, match="10,000,000,000 grid cells"):
        measured(huge, fair=None)


@given(
    rows=st.lists(
        st.tuples(
            st.text('0123456789ab,;"é ', min_size=1, max_size=5).map(lambda text: f"0{text}x"),
            st.decimals(-9999, 9999, places=2),
            st.none() | st.decimals(0, 10**7, places=1),
        ),
        min_size=1,
        max_size=4,
    ),
    separator=st.sampled_from(",;\t|"),
    mark=st.sampled_from(".,"),
    line_end=st.sampled_from(["\n", "\r\n", "\r"]),
    quoting=st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
    above=st.sampled_from([[], [["Report"], []], [["Scores, by person", "", ""]]]),
    case=st.sampled_from([str, str.upper, str.title]),
    encoding=st.sampled_from(["utf-8", "utf-8-sig"]),
)
def test_any_dialect_reads_back(rows, separator, mark, line_end, quoting, above, case, encoding):
    text = io.StringIO()
    writer = csv.writer(text, delimiter=separator, lineterminator=line_end, quoting=quoting)
    writer.writerows([*above, map(case, NAMES)])
    for name, *values in rows:
        writer.writerow([name, *("" if v is None else str(v).replace(".", mark) for v in values)])
    table = read(text.getvalue().encode(encoding), totals="keep")
    ids, *columns = zip(*rows, strict=True)
    assert table.texts("id").tolist() == list(ids)
    for name, values in zip(NAMES[1:], columns, strict=True):
        np.testing.assert_array_equal(table.numbers(name), np.array(values, dtype=float))
