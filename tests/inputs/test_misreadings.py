"""Files that once gave a wrong result in silence. Each gives the clean result, or its cause."""

import gzip
import unicodedata
import zipfile
from decimal import Decimal
from functools import cache
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import polars
import pyarrow as pa
import pytest
from scipy import stats

import fairaudit
from fairaudit import InputError
from fairaudit.inputs import limits
from support import FLAGS, codes, corrected, measured, mse, people

pytestmark = pytest.mark.leaves_out("accuracy", "dependence")


TABLE = people(300, 150).drop(columns="truth")
CSV = TABLE.to_csv(index=False)


def audit_of(text, name="people.csv", **settings):
    Path(name).write_text(text)
    return measured(name, **settings)


def numbers_of(result):
    return result.windows[["rows", "labels", "bias"]].to_numpy()


@cache
def clean_numbers(**settings):
    return numbers_of(measured(TABLE, **settings))


def assert_clean(result, **settings):
    np.testing.assert_allclose(numbers_of(result), clean_numbers(**settings), 1e-5)


def test_rows_of_unknown_category_have_a_window_of_their_own():
    table = people(2000, 2000, slope=0)
    table.loc[::10, "region"] = "NA"
    table.loc[::10, "risk"] += 8
    from_file = audit_of(table.to_csv(index=False), groups="region", tolerance=2)
    from_frame = measured(table, groups="region", tolerance=2)
    for result, name in ((from_file, "(unknown)"), (from_frame, "NA")):
        assert result.summary["verdict"] == "fail"
        assert result.summary["groups"]["region"]["highest"]["where"] == {"region": name}
    assert "200 rows with 'NA'" in str(from_file.summary["findings"])
    assert "categories-unknown" not in codes(from_frame)


def test_spellings_of_one_category_count_together_and_numbers_sort_as_numbers():
    accent = [unicodedata.normalize(form, "Réunion") for form in ("NFC", "NFD")]
    table = TABLE.assign(region=np.resize([*accent, "2", "2.0", "10", "9"], 300))
    windows = audit_of(table.to_csv(index=False), groups="region").windows.query("kind == 'group'")
    assert list(zip(windows["where"], windows["rows"], strict=True)) == [
        ("2", 100),
        ("9", 50),
        ("10", 50),
        ("Réunion", 100),
    ]


def workbook(table, change):
    table.to_excel("people.xlsx", index=False)
    book = openpyxl.load_workbook("people.xlsx")
    change(book.active)
    book.save("people.xlsx")
    return "people.xlsx"


def test_a_merged_cell_stands_for_all_its_rows():
    table = TABLE.sort_values("sex")
    last = 1 + (table["sex"] == "F").sum()
    merged = workbook(table, lambda sheet: sheet.merge_cells(f"E2:E{last}"))
    assert_clean(measured(merged, groups="sex"), groups="sex")


@pytest.mark.parametrize(
    ("cell", "value", "cause"),
    [
        ("G5", "=B5-1", "row 5, column 'fair' has a formula"),
        ("Z1048576", "x", "stray cell at Z1048576"),
    ],
)
def test_a_workbooks_traps_are_named(cell, value, cause):
    with pytest.raises(InputError, match=cause):
        measured(workbook(TABLE, lambda sheet: sheet.__setitem__(cell, value)))


def test_units_and_error_cells_read_alike_in_text_and_workbooks():
    units = pd.DataFrame([{"risk": "points", "age": "years", "income": "-", "fair": "points"}])
    table = pd.concat([units, TABLE.assign(fair=TABLE["fair"].astype(object).fillna("#DIV/0!"))])
    for result in (audit_of(table.to_csv(index=False)), measured(workbook(table, lambda _: None))):
        assert_clean(result)
        assert "units-row" in codes(result)


def test_quotes_that_swallow_rows_are_named_and_a_note_of_two_lines_is_not():
    notes = pd.Series("ok", TABLE.index)
    lines = TABLE.assign(note=notes).to_csv(index=False).splitlines()
    lines[10], lines[200] = lines[10][:-2] + '"see file', lines[200][:-2] + '5ft 11"'
    with pytest.raises(InputError, match="row 11 has a quote"):
        audit_of("\n".join(lines))
    notes[3] = "Called twice,\nno answer"
    assert_clean(audit_of(TABLE.assign(note=notes).to_csv(index=False)))


def statistics(table, *names):
    rows = table[["risk", "age", "income", "fair"]].agg(list(names)).round(2)
    return rows.reindex(columns=table.columns)


@pytest.mark.parametrize(
    ("names", "captions"),
    [
        (["median", "max"], ["Median", "Max"]),
        (["mean"], ["Keskiarvo"]),
        (["sum"], ["Totalt"]),
        (["std"], [""]),
    ],
)
@pytest.mark.parametrize("first", ["id", "region"])
def test_a_footer_is_known_by_its_arithmetic(names, captions, first):
    table = TABLE[[first, *TABLE.columns.drop(first)]]
    text = pd.concat([table, statistics(table, *names).assign(**{first: captions})])
    with pytest.raises(InputError, match=r"row 302 looks like a totals row"):
        audit_of(text.to_csv(index=False))
    assert_clean(audit_of(text.to_csv(index=False), totals="drop"))


def test_subtotals_are_found_among_the_rows():
    parts = [
        part
        for sex, rows in TABLE.groupby("sex")
        for part in (rows, statistics(rows, "sum").assign(id=f"Summe {sex}"))
    ]
    assert_clean(audit_of(pd.concat(parts).to_csv(index=False), totals="drop"))


def test_people_may_be_called_what_statistics_are():
    for names in (["Good", "Average", "Poor"], [*range(299), "Max"], ["Total"]):
        table = TABLE.assign(id=np.resize(names, 300))
        assert_clean(audit_of(table.to_csv(index=False), totals="drop"))


def test_the_last_name_in_a_list_may_hold_a_statistic():
    names = [f"Person {number}" for number in range(299)] + ["Max Person"]
    assert_clean(audit_of(TABLE.assign(id=names).to_csv(index=False)))


def test_true_among_numbers_is_no_one():
    table = TABLE.assign(risk=TABLE["risk"].astype(object).mask(TABLE.index == 7, True))
    table.to_excel("people.xlsx", index=False)
    table.to_csv("people.csv", index=False)
    for source in (table, "people.xlsx", "people.csv"):
        with pytest.raises(InputError, match=r"'risk': 'True' is no number"):
            measured(source)


def test_parquet_may_be_named_for_its_codec():
    TABLE.to_parquet("people.parquet.gzip", compression="gzip")
    assert_clean(measured("people.parquet.gzip"))


def test_an_unknown_separator_is_seen_in_the_first_line():
    with pytest.raises(InputError, match="Choose from 'id:risk:age"):
        audit_of(TABLE.to_csv(index=False, sep=":"))


def test_a_note_with_no_numbers_is_left_out_and_a_person_called_max_is_not():
    assert_clean(audit_of(CSV + "\nSource: the HR system\n"))
    assert_clean(audit_of(CSV.replace("00007,", "Max,")))


def test_an_unquoted_decimal_comma_invents_no_label():
    lines = TABLE[["id", "risk", "age", "income", "fair"]].to_csv(index=False).splitlines()
    lines[200] = lines[200].replace(".", ",", 1)
    with pytest.raises(InputError, match="row 201 has more cells"):
        audit_of("\n".join(lines))


def test_a_table_stacked_on_itself_is_noticed():
    with pytest.raises(InputError, match="duplicate ids"):
        measured(pd.concat([TABLE, TABLE]), id="id")
    with pytest.raises(InputError, match=r"rows of the data repeat.*--cluster"):
        measured(pd.concat([TABLE, TABLE]))


def test_a_stretch_that_comes_again_is_noticed_and_chance_repeats_are_not():
    with pytest.raises(InputError, match="20 rows of the data repeat"):
        measured(pd.concat([TABLE, TABLE[40:60]]))
    coarse = people(3000, 3000).round({"risk": -1, "fair": -1, "age": -1, "income": -5})
    for table in (coarse, coarse.sort_values(["risk", "fair", "age", "income"])):
        assert measured(table).summary["rows"]["used"] == 3000


def test_every_part_of_a_folder_is_read_and_a_delta_table_is_refused():
    Path("parts").mkdir()
    TABLE[:100].to_parquet("parts/0.parquet")
    TABLE[100:].to_parquet("parts/000001_0")
    assert_clean(measured("parts"))
    Path("parts/_delta_log").mkdir()
    with pytest.raises(InputError, match="Delta table"):
        measured("parts")


@pytest.mark.parametrize(
    ("column", "code", "count"),
    [
        *[("risk", -999, 20), ("fair", -999, 1), ("age", 999, 3), ("income", -9, 5)],
        *[("age", 99, 5), ("risk", 255, 10), ("fair", 0, 30), ("fair", 5500, 1)],
    ],
)
@pytest.mark.leaves_out()
def test_a_value_that_may_be_a_code_is_asked_about_once_and_never_dropped_unasked(
    column, code, count
):
    coded, blank = (
        TABLE.assign(**{column: TABLE[column].mask(TABLE.index < count, v)}) for v in (code, np.nan)
    )
    with pytest.raises(InputError, match=f"^The data.*--missing {code}.*--real {code}"):
        measured(coded)
    assert measured(coded, missing=code).summary == measured(blank).summary
    rows = measured(coded, real=code, calibrate=False).summary["rows"]
    assert (rows["used"], rows["labelled"]) == (300, 150)


def test_declared_missing_values_hold_for_groups_and_for_new_rows():
    table = TABLE.assign(sex=TABLE["sex"].mask(TABLE.index < 30, "Declined"))
    result = corrected(table, groups="sex", missing=["Declined", "-999"])
    assert "(unknown)" in set(result.windows["where"])
    assert result.apply(TABLE.assign(age=-999))["corrected"].isna().all()


def test_a_real_tail_is_not_taken_for_outliers(rng):
    fair = np.where(
        rng.random(3000) < 0.03, rng.uniform(0.3, 0.9, 3000), rng.uniform(0, 0.002, 3000)
    )
    table = people(3000).assign(truth=fair, fair=pd.Series(fair[:1000]))
    table["risk"] = fair * (1 + 0.005 * (table["age"] - 45))
    result = corrected(table)
    assert "outlier" not in codes(result)
    assert mse(result.corrected["corrected"], fair) < mse(table["risk"], fair)


def test_the_decimal_mark_is_the_users_and_never_touches_real_numbers():
    TABLE.assign(risk=[Decimal(f"{v:.3f}") for v in TABLE["risk"]]).to_parquet("people.parquet")
    assert_clean(measured("people.parquet", decimal=","))
    whole = TABLE.assign(income=TABLE["income"].round())
    text = whole.assign(
        income=whole["income"].map("{:,.0f}".format).str.replace(",", "."), version="2.1"
    )
    result = audit_of(text.to_csv(sep=";", decimal=",", index=False), decimal=",")
    np.testing.assert_array_equal(result.tree["case/attributes"][:, 1], whole["income"])


@pytest.mark.parametrize("first", [7, 2**53])
def test_large_ids_and_ids_in_the_index_join(first):
    table = TABLE.assign(id=pd.RangeIndex(first, first + 300))
    data = table.drop(columns=["fair", "id"]).set_axis(pd.RangeIndex(first, first + 300, name="id"))
    data.to_parquet("people.parquet")
    sheet = table[["id", "fair"]].astype({"id": "Int64"})
    pa.parquet.write_table(
        pa.table({"id": sheet["id"].where(TABLE.index < 299), "fair": sheet["fair"]}),
        "labels.parquet",
    )
    assert_clean(measured("people.parquet", id="id", labels="labels.parquet"))


def test_an_id_of_2_point_0_is_2():
    table = TABLE.assign(id=range(300))
    table[["id", "fair"]].astype(float).to_csv("labels.csv", index=False)
    assert_clean(measured(table.drop(columns="fair"), id="id", labels="labels.csv"))


def test_true_and_false_are_the_same_in_a_file_and_a_frame():
    table = TABLE.assign(owner=TABLE.index % 2 == 0)
    table["risk"] += 6 * table["owner"]
    Path("people.csv").write_text(
        table.to_csv(index=False).replace("True", "TRUE").replace("False", "FALSE")
    )
    result = corrected("people.csv", features="owner")
    pd.testing.assert_frame_equal(result.apply(table), result.corrected)


VALUES, COUNTS = [40, 41, 42, 43], [10, 0, 60, 130]


@pytest.mark.parametrize(
    "content",
    [
        "score,n\n40,10\n41,0\n42,60\n43,130",
        "Score,Cumulative\n40,0.05\n41,0.05\n42,0.35\n43,1",
        "Score,Cumulative %\n40,5\n41,5\n42,35\n43,100",
        "Score,% at or below\n40,5\n42,35\n43,100",
        "Score,Percent\n40,5\n41,0\n42,30\n43,65",
        "Score,Frequency,Percent,Cumulative\n40,10,5,5\n41,0,0,5\n42,60,30,35\n43,130,65,100",
        "Percentile (%),Score\n0,40\n5,40\n5,42\n35,42\n35,43\n100,43",
    ],
)
def test_frequency_cumulative_and_percentile_tables(content):
    Path("reference.csv").write_text(content)
    result = measured(TABLE, reference="reference.csv", calibrate=False)
    found = result.summary["methods"]["uncorrected"]["w1"]
    assert found == pytest.approx(stats.wasserstein_distance(TABLE["risk"], VALUES, None, COUNTS))


def test_a_table_of_shares_is_as_sure_as_one_of_as_many_percentiles():
    values, shares = np.arange(30, 70, 2), np.full(20, 5)
    sizes = {
        measured(TABLE, reference=pd.DataFrame({"score": values, name: column}))
        .tree["reference/size"]
        .item()
        for name, column in (
            ("percent", shares),
            ("cumulative", shares.cumsum()),
            ("percentile", shares.cumsum() - 2.5),
        )
    }
    assert sizes == {400}


BANDS = pd.DataFrame({"age": ["<35", "35-54", "55+"], "mean": [49, 50, 52], "sd": 10, "n": 25})


def by_bands(table, **settings):
    given = {"attributes": "age", "fair": None, "reference_by": "age"}
    return measured(TABLE, reference=table, **given, **settings)


@pytest.mark.parametrize(
    "table",
    [
        BANDS.drop(columns="sd").assign(se=2),
        BANDS.drop(columns="n").assign(se=2),
        BANDS.assign(n=400, se=2),
    ],
)
def test_a_published_standard_error_sets_the_band(table):
    pd.testing.assert_frame_equal(by_bands(table).windows, by_bands(BANDS).windows)


def test_no_column_of_a_table_of_bands_is_passed_over_in_silence():
    renamed = BANDS.rename(columns={"mean": "Mean score"})
    with pytest.raises(InputError, match=r"table of bands.*--reference-column"):
        by_bands(renamed)
    named = by_bands(renamed, reference_column="mean score")
    pd.testing.assert_frame_equal(named.windows, by_bands(BANDS).windows)
    assert "reference-columns-unused" not in codes(named)
    by_year = pd.DataFrame({"age": range(20, 71), "score": range(25, 76), "n": 30})
    for table in (BANDS.assign(upper=55), by_year):
        assert "reference-columns-unused" in codes(by_bands(table))


@pytest.mark.leaves_out()
def test_a_reference_of_two_columns_is_never_flattened():
    table = {"score": VALUES, "n": COUNTS}
    found = [
        measured(TABLE, reference=make(table), calibrate=False).summary
        for make in (pa.table, polars.DataFrame, pd.DataFrame)
    ]
    assert found[0] == found[1] == found[2]
    with pytest.raises(InputError, match="shape"):
        measured(TABLE, reference=np.column_stack([VALUES, COUNTS]))


@pytest.mark.parametrize(
    ("content", "cause"),
    [("1,27\n10,37\n50,50", "no header"), ("score,heads\n40,1\n50,3\n60,2", "'heads'")],
)
def test_an_unclear_second_column_is_named(content, cause):
    Path("reference.csv").write_text(content)
    with pytest.raises(InputError, match=cause):
        measured(TABLE, reference="reference.csv")


def test_a_column_cannot_be_its_own_label_under_another_spelling(cli):
    with pytest.raises(InputError, match="both the score and the fair score"):
        measured(TABLE, fair="Risk")
    assert "takes one value" in cli("audit people.csv", FLAGS, "--score age").err


def test_explicit_probabilities_win_however_the_labels_are_split():
    table = people(4000, 4000)
    table["inclusion_probability"] = np.where(table["age"] > 45, 0.4, 0.05)
    sheet = table[np.random.default_rng(1).random(4000) < table["inclusion_probability"]]
    strata = [part for _, part in sheet.groupby("inclusion_probability")]
    whole, split = (
        measured(table.drop(columns="fair"), id="id", labels=given) for given in (sheet, strata)
    )
    assert split.summary["offset"]["value"] == pytest.approx(whole.summary["offset"]["value"])
    assert abs(split.summary["offset"]["value"]) < 0.5


def zipped(name):
    with zipfile.ZipFile(name, "w") as archive:
        archive.writestr("export/people.csv", CSV)
        archive.writestr("__MACOSX/._people.csv", "")


@pytest.mark.parametrize(
    ("name", "write"),
    [
        ("a.feather", TABLE.to_feather),
        ("a.dta", TABLE.to_stata),
        ("a.zip", zipped),
        ("a.csv.bz2", TABLE.to_csv),
    ],
)
def test_other_files(name, write):
    write(name)
    assert_clean(measured(name))


@pytest.mark.parametrize(
    "make",
    [pa.table, lambda table: polars.from_arrow(pa.table(table)), lambda t: t.to_dict("list")],
)
def test_other_tables(make):
    assert_clean(measured(make(TABLE), groups="sex"), groups="sex")


def test_each_file_may_have_its_own_encoding():
    TABLE.drop(columns="fair").to_csv("people.csv", encoding="utf-16")
    TABLE[["id", "fair"]].to_csv("labels.csv", index=False)
    given = {"id": "id", "labels": "labels.csv", "encoding": "utf-16"}
    with pytest.raises(InputError, match="--labels-encoding"):
        measured("people.csv", **given)
    assert_clean(measured("people.csv", **given, labels_encoding="utf-8"))


def test_a_sign_in_a_columns_name_is_no_comparison():
    table = TABLE.assign(**{"Age >= 62": TABLE["age"] >= 62})
    found = [measured(table, reference_where=where) for where in ("Age >= 62=TRUE", "age>=62")]
    assert found[0].summary["methods"] == found[1].summary["methods"]


@pytest.mark.parametrize("name", ["a.sav", "a.json.gz", "a.csv.zst", "a.odd"])
def test_a_format_that_is_not_read_is_named_as_such(name):
    Path(name).write_bytes(b"\xff\x00\xfe")
    with pytest.raises(InputError, match="format that fairaudit does not read"):
        measured(name)


@pytest.mark.parametrize(
    ("content", "cause"),
    [(b"1" * 2**23, "has a line of over"), (b"1\n" * 2000, "more rows than the limit")],
    ids=["line", "rows"],
)
def test_an_archive_is_measured_before_it_is_read(monkeypatch, content, cause):
    monkeypatch.setattr(limits, "ROWS", 1000)
    Path("a.csv.gz").write_bytes(gzip.compress(content))
    with pytest.raises(InputError, match=cause):
        measured("a.csv.gz")


def test_a_very_wide_table_is_read_and_too_many_coded_features_are_refused(rng):
    wide = pd.concat(
        [pd.DataFrame(rng.integers(50, size=(300, 500))).add_prefix("c"), TABLE], axis=1
    )
    assert_clean(audit_of(wide.to_csv(index=False)))
    with pytest.raises(InputError, match="counting each category"):
        fairaudit.audit(
            wide.astype("category"), score="risk", attributes="age", features=list(wide)[:20]
        )


def test_full_width_digits_and_a_row_of_dashes_read_as_in_a_clean_file():
    rows = [f"{at},{at % 7}.5,{20 + at}" for at in range(1, 20)]
    Path("a.csv").write_text("\n".join(["id,risk,age", ",-,-", "0,３.５,２０", *rows]))
    result = measured("a.csv", attributes="age", fair=None)
    assert (result.summary["rows"]["read"], result.estimates.values[0, 0]) == (20, 3.5)


@pytest.mark.parametrize("code", [-999, 99])
def test_a_code_among_categories_is_no_comparator(code):
    table = pd.DataFrame({"sex": np.repeat([1, 2, code], 400), "hired": [0, 1] * 400 + [1] * 400})
    assert fairaudit.audit(table, score="hired", groups="sex", analyses="impact").status == "pass"


def test_a_label_with_a_slipped_point_is_asked_about():
    table = people(300, 150, slope=0, noise=1)
    table.loc[3, "fair"] /= 10
    with pytest.raises(InputError, match="as far from the score as any other label"):
        measured(table)


def test_scores_saved_in_single_precision_or_filled_into_gaps_are_copies():
    copied = measured(TABLE.assign(fair=TABLE["risk"].astype("float32")))
    assert (copied.summary["verdict"], "labels-copy-scores" in codes(copied)) == (
        "inconclusive",
        True,
    )
    filled = measured(TABLE.assign(fair=TABLE["fair"].fillna(TABLE["risk"])))
    assert "labels-partly-copied" in codes(filled)
    close = people(2000, 2000, slope=0, noise=0.7).round()
    assert "labels-partly-copied" not in codes(measured(close))


def test_a_row_that_lost_a_cell_is_named_and_rows_without_trailing_blanks_are_not():
    lines = CSV.splitlines()
    assert_clean(audit_of("\n".join(line.rstrip(",") for line in lines)))
    for count in (1, 11, 40):
        short = [",".join(np.delete(line.split(","), 2)) for line in lines[20 : 20 + count]]
        with pytest.raises(InputError, match="row 21 has fewer cells"):
            audit_of("\n".join([*lines[:20], *short, *lines[20 + count :]]))


def test_a_reference_in_a_series_index_or_under_a_shares_name_is_read_as_the_table_it_is(rng):
    sample, levels = pd.Series(rng.normal(50, 10, 5000).round()), np.arange(1, 100) / 100
    for reference in (
        sample.value_counts(),
        sample.value_counts(normalize=True),
        sample.quantile(levels),
        pd.DataFrame({"pct": [1, 10, 50, 90, 99], "score": [27, 37, 50, 63, 73]}),
        np.ma.masked_equal([*sample, *[0] * 1000], 0),
    ):
        found = measured(TABLE, reference=reference).tree["reference"]
        assert float((found["value"] * found["weight"]).sum()) == pytest.approx(50, abs=0.3)


def test_rows_may_be_a_list_of_dicts_and_categories_bytes():
    records = TABLE.assign(sex=TABLE["sex"].str.encode("utf-8")).to_dict("records")
    windows = measured(records, groups="sex").windows
    assert list(windows.query("kind == 'group'")["where"]) == ["F", "M"]
