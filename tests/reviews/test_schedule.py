"""A team's monthly reviews: nothing that fails is missed, and nothing that waits is an alarm."""

from datetime import datetime
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest

from support import people, read_json

pytestmark = pytest.mark.leaves_out("dependence")


CONFIG = """
data = "all.csv"
date = "day"
every = "month"
id = "id"
score = "risk"
attributes = ["age"]
fair = "fair"
tolerance = 2
correct = false
"""


def month(number, labels=300, slope=0.0, rows=300):
    table = people(rows, labels, slope, seed=number).assign(day=f"2026-{number:02}-10")
    return table.assign(id=f"{number}-" + table["id"])


@pytest.fixture
def review(cli, clock):
    """Runs what is due, early in the month after the table's last, or in the month `now`."""

    def call(*months, config=CONFIG, now=None, flags=""):
        table = pd.concat(months)
        table.to_csv("all.csv", index=False)
        Path("review.toml").write_text(config)
        clock.moment = datetime(2026, now or int(table["day"].max()[5:7]) + 1, 3)
        return cli("review review.toml --junit results.xml", flags)

    return call


def summary():
    return Path("history/summary.md").read_text()


def failures():
    return [failure.text for failure in ElementTree.parse("results.xml").iter("failure")]


def records():
    return sorted(Path("history/model/records").glob("*-2026-*"))


def test_labels_are_awaited_until_due_and_a_late_fail_leads(review):
    config = CONFIG + "labels_due = 2"
    assert review(month(1, 0, 0.4), config=config).code == 0
    assert review(month(1, 300, 0.4), month(2, 0), config=config).code == 3
    assert "2026-01: fail" in summary().split("##")[1]
    assert "biased along age" in failures()[0]
    review(month(1, 300, 0.4), *(month(at, 0) for at in (2, 3, 4)), config=config)
    assert "2026-02" in summary() and "overdue" in summary()


def test_an_open_period_waits_a_grown_one_is_redone_and_a_shrunk_one_is_kept(review):
    whole = month(1, slope=0.4)
    assert review(whole[:20], now=1).code == 0
    assert not Path("history/model/records").exists() or not records()
    review(whole[:20])
    assert review(whole).code == 3
    review(whole[-12:], flags="--force")
    kept = [read_json(folder / "summary.json") for folder in records()]
    assert [summary["rows"]["used"] for summary in kept] == [20, 300]


def test_a_missing_month_and_a_dead_feed_trip_the_gate(review):
    assert review(month(1), month(3)).code == 3
    assert "2026-02" in failures()[0]
    assert review(month(1), month(3)).code == 0
    assert [review(month(1), month(3), now=5).code for _ in range(2)] == [3, 3]


def test_a_mistake_in_the_config_leaves_no_pass_standing(review):
    assert review(month(1)).code == 0
    assert review(month(1), config=CONFIG + "tolerence = 1").code == 2
    assert "pass" not in summary()
    assert "tolerence" in Path("results.xml").read_text()


def test_a_change_has_a_metric_a_test_case_and_a_gate(review):
    assert review(month(1), month(2).eval("risk = risk + 15")).code == 3
    changes = pd.read_csv("history/metrics.csv").query("analysis == 'change' and status == 'fail'")
    assert set(changes["metric"]) == {"bias", "scores"}
    assert len(failures()) == 2


def test_a_named_analysis_gives_the_historys_status(review):
    config = CONFIG.replace(
        'fair = "fair"\ntolerance = 2', 'groups = ["sex"]\nanalyses = ["impact"]'
    )
    assert review(month(1).eval("risk = risk - 9 * (sex == 'F')"), config=config).code == 3
    assert "model: fail" in summary()


def test_a_new_tolerance_version_or_category_is_stated_and_earlier_periods_stand(review):
    config = CONFIG + 'groups = ["region"]\n'
    review(month(1), config=config)
    later = month(2).replace({"west": "isle"})
    changed = config.replace("tolerance = 2", "tolerance = 3") + '[filing]\nsystem_version = "2"'
    said = review(month(1), later, config=changed).out
    assert all(word in said for word in ("tolerance changed", "version changed", "isle"))
    assert [read_json(f / "summary.json")["tolerance"]["value"] for f in records()] == [2, 3]


def test_a_column_can_be_renamed_and_a_model_retired(review):
    review(month(1), config=CONFIG + "keep_rows = 3")
    config = CONFIG.replace('["age"]', '["years"]') + 'keep_rows = 3\nrenamed = { age = "years" }\n'
    done = review(month(2).rename(columns={"age": "years"}), config=config)
    assert (done.code, "Since 2026-01" in done.out) == (0, True)
    assert review(month(2), config=config + "retired = true", now=6).code == 0
    assert "retired" in summary()
    assert not list(Path("history").rglob("result.nc"))


def test_undated_labels_are_not_joined_to_another_months_rows(review):
    month(1).assign(id=range(300))[["id", "fair"]].to_csv("labels.csv", index=False)
    config = CONFIG + 'labels = "labels.csv"'
    first, second = (month(at).assign(id=range(300)).drop(columns="fair") for at in (1, 2))
    assert review(first, config=config).code == 0
    assert review(second, config=config).code == 2


def test_an_id_that_recurs_within_a_period_is_a_cluster(review, rng):
    table = pd.concat([people(100, 100, slope=0, noise=8, seed=3)] * 12)
    table = table.assign(day=np.repeat(pd.date_range("2026-01-01", periods=12).astype(str), 100))
    table["risk"] += rng.normal(size=1200)
    assert review(table, config=CONFIG.replace("tolerance = 2", "tolerance = 0.5")).code == 0


def test_a_stale_correction_is_not_exported(review, cli):
    config = CONFIG.replace("correct = false", "baselines = []")
    review(month(1, slope=0.4), month(2, slope=-0.2), config=config)
    assert "stale" in summary()
    done = cli("export", records()[0], "-o model.onnx")
    assert (done.code, "stale" in done.err) == (2, True)


def test_top_files_from_before_the_last_period_are_noticed(review, cli):
    review(month(1))
    old = {path: path.read_bytes() for path in Path("history").glob("[!.]*.*")}
    review(month(1), month(2, slope=0.4))
    for path, content in old.items():
        path.write_bytes(content)
    assert cli("verify history").code == 3


def test_renamed_columns_are_listed_in_a_fixed_order(review):
    renames = {"age": "years", "region": "area", "sex": "gender"}
    config = CONFIG + 'groups = ["sex", "region"]\n'
    review(month(1), config=config)
    for old, new in renames.items():
        config = config.replace(f'"{old}"', f'"{new}"')
    config += 'renamed = { age = "years", sex = "gender", region = "area" }'
    said = review(month(2).rename(columns=renames), config=config).out
    places = [said.index(f"The column {old} is now called {new}.") for old, new in renames.items()]
    assert places == sorted(places)
