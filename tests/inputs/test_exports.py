"""Counts, dates, codes and flags as exports and their users have them."""

import errno
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import fairaudit
from fairaudit.inputs import limits
from fairaudit.inputs.config import parsed_options
from fairaudit.inputs.dates import attribute_values
from fairaudit.inputs.reader import read_table
from fairaudit.inputs.settings import FileSettings
from fairaudit.reviews.calendar import periods_of
from fairaudit.reviews.layout import LOCK
from support import codes, measured, metric, people

COUNTS = pd.DataFrame(
    [
        *[("A", "F", 1, 140), ("A", "F", 0, 170), ("A", "M", 1, 160), ("A", "M", 0, 130)],
        *[("B", "F", 1, 50), ("B", "F", 0, 101), ("B", "M", 1, 58), ("B", "M", 0, 91)],
    ],
    columns=["race", "sex", "hired", "people"],
)


def hiring(table, **settings):
    given = {"score": "hired", "groups": "race", "favourable": "high", "analyses": "impact"}
    return fairaudit.audit(table, **given | settings)


def with_margin(table, column, name):
    others = [other for other in table if other not in (column, "people")]
    margin = table.groupby(others, as_index=False)["people"].sum().assign(**{column: name})
    return pd.concat([table, margin], ignore_index=True)


@pytest.mark.parametrize(
    "margins",
    [{"race": "Ensemble"}, {"sex": "Both"}, {"hired": "Total", "race": "All", "sex": ""}],
    ids=["a group", "an unused column", "all of them"],
)
def test_the_margins_of_a_table_of_counts_are_asked_about(margins):
    table = COUNTS
    for column, name in margins.items():
        table = with_margin(table, column, name)
    table.to_csv("counts.csv", index=False)
    for source in (table, "counts.csv"):
        with pytest.raises(fairaudit.InputError, match="--totals drop"):
            hiring(source, count="people")
        rows = metric(hiring(source, count="people", totals="drop"), "rows", "race")["value"]
        assert rows.to_dict() == {"A": 600, "B": 300}


def test_a_cell_that_matches_by_chance_is_no_margin():
    table = pd.concat([COUNTS, COUNTS[:1].assign(race="C"), COUNTS[:1].assign(people=0)])
    table.iloc[4, -1] = 0
    assert (
        metric(hiring(table, groups=["race", "sex"], count="people"), "rows")["value"].item() == 990
    )


def test_labels_are_joined_to_every_person_of_a_counted_row(rng):
    table = people(60, 30).assign(n=rng.integers(4, size=60))
    labels = table[["id", "fair"]].dropna()[::-1]
    joined = measured(table.drop(columns="fair"), labels=labels, id="id", count="n")
    inline = measured(table, count="n")
    assert joined.summary["rows"]["labelled"] == table["n"][:30].sum()
    pd.testing.assert_frame_equal(joined.windows, inline.windows)


def test_rows_whose_chances_are_all_zero_are_of_unknown_category(rng):
    chance = rng.beta(0.4, 2, 1000)
    table = pd.DataFrame({"a": chance, "b": 1 - chance, "hired": rng.random(1000) < 0.5})
    given = {"groups": [], "group_probabilities": {"race": ["a", "b"]}}
    table.loc[:29, ["a", "b"]] = 0
    result = hiring(table, **given)
    assert metric(result, "rows", "race")["value"]["(unknown)"] == 30
    assert "categories-unknown" in codes(result)
    table.loc[:499, ["a", "b"]] = 0
    with pytest.raises(fairaudit.InputError, match="Name every category"):
        hiring(table, **given)


def test_a_category_spelt_na_is_asked_about_or_mentioned(rng):
    table = pd.DataFrame({"race": np.repeat(["EU", "APAC", "NA"], 100), "hired": [0, 1] * 150})
    table.assign(site=rng.choice(["Lyon", "Oslo", "NA"], 300)).to_csv("export.csv", index=False)
    with pytest.raises(fairaudit.InputError, match="--real NA"):
        hiring("export.csv")
    assert metric(hiring("export.csv", real="NA"), "rows", "race")["value"]["NA"] == 100
    findings = hiring("export.csv", missing="NA", strata="site").summary["findings"]
    assert any("'site'" in one["message"] and "'NA'" in one["message"] for one in findings)


EVENING = pd.Timestamp("2026-01-31 21:00", tz="America/New_York")
MORNING = pd.Timestamp("1986-07-01 00:00", tz="Asia/Tokyo")


@pytest.mark.parametrize("written", [lambda at: at, str, pd.Timestamp.isoformat])
def test_dates_keep_their_own_clock(written):
    frame = pd.DataFrame({"decided": [written(EVENING)], "born": [written(MORNING)]})
    table = read_table(frame, [], FileSettings(as_of="2026-06-30"))
    assert periods_of(table, "decided", "month").tolist() == ["2026-01"]
    assert attribute_values(table, "born").tolist() == [39]


@pytest.mark.parametrize(
    ("cell", "missing"),
    [("01/01/1900", "1900-01-01"), ("9999-12-31 00:00:00", "9999-12-31"), ("withheld", "Withheld")],
)
def test_a_date_can_be_missing(cell, missing):
    frame = pd.DataFrame({"day": ["25/03/1980", cell]})
    table = read_table(frame, [], FileSettings(as_of="2026-06-30", missing=missing))
    np.testing.assert_array_equal(attribute_values(table, "day"), [46, np.nan])
    assert periods_of(table, "day", "year").tolist() == ["1980", ""]
    assert [finding.code for finding in table.findings] == ["rows-undated"]


def test_an_option_that_is_set_twice_keeps_both_values():
    twice = ["a.b=x", "a.b=y", "a.c=1", "a.c=1", "a.d={e=['f']}", "a.d={e=['g'],h=2}"]
    assert parsed_options(twice) == {"a": {"b": ["x", "y"], "c": 1, "d": {"e": ["f", "g"], "h": 2}}}


@pytest.mark.parametrize(
    ("flags", "named"),
    [
        ("--tolerance 1 --tolerance 9", "--tolerance"),
        ("-o a --output b", "--output"),
        ("--correct --no-correct", "--correct"),
        ("--comparator sex=M --comparator sex=F", "twice"),
        ("--set impact.least_ratio=0.9 --set impact.least_ratio=0.5", "least_ratio"),
    ],
)
def test_a_flag_that_takes_one_value_refuses_a_second(cli, flags, named):
    people(50).to_csv("people.csv", index=False)
    done = cli("audit people.csv --score risk --group sex", flags)
    assert (done.code, named in done.err) == (2, True)


@pytest.mark.parametrize("name", ["EmployeeID", "applicant_no", "matricule"])
def test_the_starter_offers_no_id_as_an_attribute(cli, rng, name):
    ids = rng.permutation(100) * (1 if name == "matricule" else 937) + 10_000
    people(100)[["age", "sex", "risk"]].set_index(pd.Index(ids, name=name)).to_csv("people.csv")
    assert "--score risk --attribute age --group sex" in cli("audit people.csv").err


def test_a_long_cell_is_read_and_a_line_over_the_limit_is_named():
    Path("essays.csv").write_text(f"score,essay\n1,short\n2,{'x' * 200_000}\n3,short\n")
    assert read_table("essays.csv", ["score"], FileSettings()).numbers("score").tolist() == [
        1,
        2,
        3,
    ]
    Path("essays.csv").write_text(f"score,essay\n1,short\n2,{'x' * limits.LINE_BYTES}\n3,short\n")
    with pytest.raises(fairaudit.InputError, match="Shorten line 3"):
        read_table("essays.csv", ["score"], FileSettings())


def test_a_review_on_a_drive_without_locks_does_not_wait_for_a_file_left_behind(monkeypatch, cli):
    def no_locks(*_):
        raise OSError(errno.ENOSYS, "Function not implemented")

    monkeypatch.setattr("fcntl.flock", no_locks)
    Path("history").mkdir()
    Path("history", LOCK).write_text("1\nanother-computer\n")
    Path("review.toml").write_text('data = "people.csv"\nscore = "risk"\ngroups = "sex"')
    done = cli("review review.toml --period 2026-01")
    assert (done.code, "no file locks" in done.err) == (2, True)
