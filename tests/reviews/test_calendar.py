"""Reviews of a dated table, with late labels, and histories that forget."""

import re
import shutil
import sqlite3
from datetime import datetime
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest

import fairaudit
from fairaudit.reviews import calendar
from fairaudit.reviews.calendar import in_order, period_name
from forked import killed, race
from support import Clock, contents, people, read_json

pytestmark = pytest.mark.usefixtures("clock")
CONFIG = """
id = "id"
score = "risk"
attributes = ["age"]
groups = ["sex"]
fair = "fair"
tolerance = 1
correct = false
"""
DATED = CONFIG + 'data = "all.csv"\nlabels = "labels.csv"\ndate = "day"\nevery = "year"\n'
RECORDS = Path("history/model/records")


def years(slopes=(0.3, 0.3, 0.0)):
    """From 2015 on. Scores have so many digits that each is one person's."""
    parts = [
        people(400, 300, slope, seed=at).assign(day=f"{2015 + at}-06-30")
        for at, slope in enumerate(slopes)
    ]
    table = pd.concat(parts, ignore_index=True)
    noise = np.random.default_rng(0).random(len(table)) / 100
    return table.assign(id="person-" + table.index.astype(str), risk=table["risk"] + noise)


def write(table, late=None, config=DATED):
    Clock.moment = datetime(int(table["day"].max()[:4]) + 1, 1, 15)
    Path("review.toml").write_text(config)
    table.drop(columns="fair").to_csv("all.csv", index=False)
    labels = table[~table["day"].str.startswith(late or "-")]
    labels[["id", "fair"]].dropna().to_csv("labels.csv", index=False)


def pages():
    """Without the records' numbers, which tell the order of arrival."""
    names = ("index.html", "summary.md", "metrics.csv")
    return [re.sub(r"records/\d+-", "", Path("history", name).read_text()) for name in names]


@pytest.fixture(scope="module")
def in_time(tmp_path_factory):
    folder = tmp_path_factory.mktemp("in-time")
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(folder)
        patch.setattr(calendar, "datetime", Clock)
        write(years())
        fairaudit.review("review.toml")
    return folder


@pytest.fixture
def history(in_time):
    Clock.moment = datetime(2018, 1, 15)
    shutil.copytree(in_time, ".", dirs_exist_ok=True)


def test_periods_named_as_dates_go_in_calendar_order():
    assert in_order(["2016", "pilot", "2015"]) == ["2015", "pilot", "2016"]
    assert in_order(["Q1 2026", "2025-Q4", "Feb 2025"]) == ["Feb 2025", "2025-Q4", "Q1 2026"]
    assert in_order(["b", "a", "10", "9"]) == ["b", "a", "10", "9"]
    assert period_name("31 March 2026", "quarter") == "2026-Q1"
    assert period_name("03/04/2026", "month") is period_name("2026", "month") is None


def test_the_order_of_arrival_and_late_labels_change_nothing(history, cli):
    expected = pages()
    shutil.rmtree("history")
    table = years().sample(frac=1, random_state=0)
    write(table, late="2016")
    for year in (2017, 2016, 2015):
        done = cli(f"review review.toml --period {year}")
        assert ("awaiting labels" in done.out) == (year == 2016)
    write(table)
    cli("review review.toml --all --junit results.xml")
    assert pages()[::2] == expected[::2]
    assert "2016: fail, where it was awaiting labels" in pages()[1]
    assert re.search(r"Since 2015: the bias changed, from \S+ to \S+ points at age", expected[1])
    assert pd.read_csv("history/metrics.csv")["period"].unique().tolist() == [2015, 2016, 2017]
    suites = ElementTree.parse("results.xml").getroot()
    assert {s.get("name"): s.get("failures") for s in suites} == {
        "model 2016": "1",
        "model 2017": "2",
    }
    assert cli("verify history --rerun").code == 0


def test_a_frame_from_a_database_is_reviewed_once():
    Path("review.toml").write_text(CONFIG)
    database = sqlite3.connect(":memory:")
    years().to_sql("scores", database)
    frame = pd.read_sql("SELECT * FROM scores WHERE day < '2016'", database)
    database.close()
    (first,) = fairaudit.review("review.toml", "2015", data=frame)
    assert (first.verdict, first.result.summary["rows"]["used"]) == ("fail", 400)
    assert fairaudit.review("review.toml", "2015", data=frame[::-1])[0].unchanged
    with pytest.raises(fairaudit.InputError, match="the very rows of 2015"):
        fairaudit.review("review.toml", "2016", data=frame)
    page = (first.folder / "report.html").read_text()
    assert "model, 2015" in page
    assert 'href="../../../index.html"' in page


def test_a_missing_labels_file_is_awaited(cli):
    Path("review.toml").write_text(CONFIG + 'data = "{period}.csv"\nlabels = "{period}-fair.csv"')
    people().drop(columns="fair").to_csv("may.csv")
    assert "awaiting labels" in cli("review review.toml --period may").out
    people()[["id", "fair"]].to_csv("may-fair.csv", index=False)
    assert "model, may: fail" in cli("review review.toml --period may").out


def test_notices_stay_and_name_nobody(history, cli):
    table = years((0.3, 0.3, 0, 0))
    write(table)
    Path("labels.csv").write_text("id,fair\nstranger-7,50\n")
    assert "stranger-7" in cli("review review.toml --period 2018").err
    write(table)
    cli("review review.toml --period 2015")
    page, summary, _ = pages()
    assert "unknown ids" in page
    assert "stranger-7" not in page + summary
    assert summary.startswith("# Review of 2018")
    cli("review review.toml --period 2018")
    assert "Not reviewed" not in pages()[0]


def test_a_period_is_not_compared_with_one_that_holds_its_rows(history, cli):
    Path("review.toml").write_text(DATED.replace('"year"', '"quarter"'))
    done = cli("review review.toml --period 2016-Q2")
    assert (done.code, "2016-Q2 overlaps '2016'" in done.err) == (2, True), done.err
    assert "2016-Q2" not in Path("history/metrics.csv").read_text()


def test_a_new_version_is_mentioned(history, cli):
    write(years((0.3, 0.3, 0, 0)), config=DATED + '[filing]\nsystem_version = "2"')
    assert "version changed from none to 2" in cli("review review.toml --period 2018").out


def test_forgotten_periods_hold_nobody_and_are_still_compared(history, cli):
    before = pages()
    assert cli("forget history --before 2017").code == 0
    stored = b"".join(v for path, v in contents("history").items() if "0003-2017" not in path.parts)
    gone = years().query("day < '2017'")
    assert b"person-" not in stored
    assert not any(
        np.float64(s).tobytes() in stored or f"{s}".encode() in stored for s in gone["risk"]
    )
    assert pages() == before
    checked = cli("verify history --rerun")
    assert (checked.code, "can no longer be recomputed" in checked.out) == (0, True)
    old = fairaudit.load(RECORDS / "0001-2015")
    assert old.figure("age") and len(old.windows)
    with pytest.raises(fairaudit.InputError, match="forgotten"):
        old.save("copy")
    write(years((0.3, 0.3, 0, 0)))
    said = cli("review review.toml --all").out
    assert "Since 2015: the bias changed" in said
    assert "Since 2017: no change found" in said


def test_a_config_can_keep_no_rows(cli):
    write(years(), config=DATED + "keep_rows = 0")
    said = [cli(f"review review.toml --period {year}").out for year in (2015, 2016, 2017)]
    assert not [*Path("history").rglob("result.nc"), *Path("history").rglob("corrected.csv")]
    assert "Since 2015: no change found" in said[1]
    assert "Since 2016: the bias changed" in said[2]
    assert cli("verify history").code == 0


@pytest.mark.parametrize("moment", ["reviews.forget._write_receipt", "atomic._swap"])
def test_a_killed_forget_loses_nothing(history, cli, moment):
    assert killed(f"fairaudit.{moment}", "forget history --before 2017") == -9
    checked = cli("verify history")
    assert checked.code == 0 or "run that again" in checked.out
    assert cli("forget history --before 2017").code == 0
    assert [path.parent.name for path in RECORDS.rglob("result.nc")] == ["0003-2017"]
    assert cli("verify history").code == 0


def edit(path, old, new):
    Path(path).write_text(Path(path).read_text().replace(old, new))


def cut_short():
    for name in ("0002-2016", "0003-2017"):
        shutil.rmtree(RECORDS / name)
    Path("history/model/head.json").unlink()


@pytest.mark.parametrize(
    ("tamper", "stops_reviews"),
    [
        (cut_short, True),
        (lambda: shutil.rmtree("history/model"), True),
        (lambda: Path("history/model").rename("history/other"), True),
        (lambda: Path("history/history.json").unlink(), True),
        (lambda: edit(RECORDS / "0001-2015/summary.json", '"fail"', '"pass"'), True),
        (lambda: edit("history/index.html", "fail", "pass"), False),
        (lambda: (RECORDS / "0001-2015/corrected.csv").unlink(), False),
    ],
)
def test_tampering_with_a_history_shows(history, cli, tamper, stops_reviews):
    tamper()
    assert cli("verify history").code == 3
    assert (cli("review review.toml --period 2015").code == 2) == stops_reviews
    assert not stops_reviews or cli("verify history").code == 3


def test_a_historys_digest_can_be_kept_elsewhere(history, cli):
    said = cli("review review.toml --period 2017").out
    assert (digest := read_json("history/history.json")["digest"]) in said
    assert cli("verify history --digest", digest).code == 0
    assert cli("verify history --digest", digest[::-1]).code == 3


def test_forgetting_and_reviewing_at_once_lose_nothing(history, cli):
    write(years((0.3, 0.3, 0, 0)))
    commands = ["forget history --before 2017", "review review.toml --period 2018"]
    assert race(*commands) in ([0, 0], [0, 3])
    assert len(list(RECORDS.iterdir())) == 5
    assert cli("verify history").code == 0


def months_of(dates):
    Path("review.toml").write_text(CONFIG + 'date = "day"\nevery = "month"\n')
    table = people(60, 0).assign(day=np.resize(dates, 60))
    return [reviewed.period for reviewed in fairaudit.review("review.toml", data=table)]


@pytest.mark.parametrize(
    "dates",
    [
        ["2026-03-31T23:59:00+09:00", "2026/04/01"],
        ["31.03.2026", "1.4.2026 08:00"],
        ["3/31/2026", "04/01/2026"],
        ["31-Mar-2026", "April 1, 2026"],
        ["31-Mar-26", "1-APR-26"],
        ["31mar2026", "01APR2026:08:00:00"],
    ],
)
@pytest.mark.leaves_out("accuracy", "dependence")
def test_dates_are_read_in_any_form_that_leaves_no_doubt(dates):
    assert months_of(dates) == ["2026-03", "2026-04"]


@pytest.mark.parametrize(
    ("dates", "cause"),
    [(["03/01/2026", "04/01/2026"], "day or the month"), (["31/3/2026", "4/30/2026"], "not tell")],
)
def test_dates_whose_order_is_in_doubt_are_refused(dates, cause):
    with pytest.raises(fairaudit.InputError, match=cause):
        months_of(dates)


def test_a_dated_table_may_be_a_folder_of_parquet_files(cli):
    table = years()
    write(table)
    cli("review review.toml --all")
    expected = Path("history/metrics.csv").read_bytes()
    shutil.rmtree("history")
    table.drop(columns="fair").to_parquet("parts", partition_cols=["day"])
    write(table, config=DATED.replace("all.csv", "parts"))
    cli("review review.toml --all")
    assert Path("history/metrics.csv").read_bytes() == expected
