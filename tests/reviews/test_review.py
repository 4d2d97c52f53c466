import shutil
from pathlib import Path

import pandas as pd
import pytest

from forked import killed, race
from support import contents, people, read_json

CONFIG = """
data = "{period}.csv"
score = "risk"
attributes = ["age"]
fair = "fair"
tolerance = 1
baselines = []
"""
MEASURING = CONFIG + "correct = false\n"
RECORDS = Path("history/model/records")


@pytest.fixture
def review(cli):
    Path("review.toml").write_text(MEASURING)

    def call(period, table=None, flags=""):
        if table is not None:
            table.to_csv(f"{period}.csv", index=False)
        return cli("review review.toml --period", period, flags)

    return call


def records():
    return sorted(path.name for path in RECORDS.iterdir())


def older(table):
    """Fewer young people, who are scored just as before."""
    return table[(table["age"] > 45) | (table.index % 4 == 0)]


@pytest.mark.parametrize(
    ("kind", "table", "reference_shift"),
    [
        (None, people(1500, 500, seed=1), 0),
        ("population", older(people(2400, 800, seed=1)), 0),
        ("scores", people(1500, 500, seed=1).eval("risk = risk + 4\nfair = fair + 4"), 0),
        ("bias", people(1500, 500, seed=1).eval("fair = fair + 0.2 * (age - 45)"), 0),
        ("reference", people(1500, 500, seed=1), 4),
    ],
)
@pytest.mark.leaves_out("accuracy", "dependence")
def test_each_kind_of_change_is_told_from_the_others(review, kind, table, reference_shift):
    Path("review.toml").write_text(MEASURING + 'reference = "{period}-fair.csv"')
    for seed, (period, shift) in enumerate([("q1", 0), ("q2", reference_shift)], 5):
        (people(1000, seed=seed)["truth"] + shift).to_csv(f"{period}-fair.csv", index=False)
    review("q1", people(1500, 500, seed=2))
    review("q2", table)
    (comparison,) = read_json(RECORDS / "0002-q2/review.json")["comparisons"]
    changed = [k for k in ("population", "scores", "bias", "reference") if comparison[k]["changed"]]
    assert changed == ([kind] if kind else [])


def test_the_correction_in_use_is_checked_and_refitted(review, cli):
    Path("review.toml").write_text(CONFIG.replace("tolerance = 1", "tolerance = 2.5"))
    assert review("q1", people(300, 150)).code == 3
    assert "correction of q1 still works" in review("q2", people(600, 600, seed=1)).out
    assert "correction of q2 no longer works" in review("q3", people(300, 150, -0.1, seed=2)).out
    third = read_json(RECORDS / "0003-q3/review.json")
    assert third["correction_in_use"]["refitted_from"]
    assert [comparison["period"] for comparison in third["comparisons"]] == ["q2", "q1"]
    assert read_json(RECORDS / "0003-q3/summary.json")["methods"]["corrected"]["heldout_rmse"] < 2.3
    assert "the bias changed" in Path("history/summary.md").read_text()
    assert 'href="model/records/0002-q2/report.html"' in Path("history/index.html").read_text()
    assert cli("verify --rerun", RECORDS / "0003-q3").code == 0


def test_a_correction_works_only_if_that_is_shown(review):
    Path("review.toml").write_text(CONFIG)
    review("q1", people(300, 150))
    assert "correction of q1 is not shown to work" in review("q2", people(300, 40, seed=1)).out


def test_a_declared_tolerance_applies_from_then_on_and_is_stated(review):
    review("q1", people())
    Path("review.toml").write_text(MEASURING.replace("tolerance = 1", "tolerance = 50"))
    assert "tolerance changed from 1" in review("q2", people(seed=1)).out
    stored = [read_json(RECORDS / name / "summary.json") for name in records()]
    assert [summary["verdict"] for summary in stored] == ["fail", "pass"]


def test_the_default_gate_trips_without_labels_but_not_when_inconclusive(review):
    assert review("q1", people(slope=0)).code == 0
    assert review("q1", flags="--fail-on inconclusive").code == 3
    assert review("q2", people(labels=0)).code == 3


def test_a_repeat_changes_nothing_and_other_inputs_need_force(review, cli):
    review("q1", people())
    before = contents("history")
    assert "already reviewed" in review("q1").out
    assert contents("history") == before
    refused = review("q1", people(seed=1))
    assert (refused.code, "--force" in refused.err) == (2, True)
    review("q1", flags="--force")
    assert records() == ["0001-q1", "0002-q1"]
    assert all(
        contents("history")[name] == before[name] for name in before if "records" in name.parts
    )
    assert cli("verify history").code == 0
    for lost in records():
        shutil.move(RECORDS / lost, "aside")
        assert cli("verify history").code == 3
        shutil.move("aside", RECORDS / lost)


def test_one_models_bad_file_does_not_stop_the_others(review):
    models = '[[models]]\nname = "cards"\ndata = "bad.csv"\n[[models]]\nname = "loans"\n'
    Path("review.toml").write_text(MEASURING + models)
    pd.DataFrame({"other": [1]}).to_csv("bad.csv")
    done = review("q1", people())
    assert (done.code, "Error in cards" in done.err) == (2, True)
    assert Path("history/loans/records/0001-q1/report.html").exists()
    assert "cards: error" in Path("history/summary.md").read_text()


def test_a_period_cannot_leave_the_history_folder(review):
    assert "will not do" in review("../q1").err


@pytest.mark.parametrize(
    "moment",
    ["fairaudit.workflows.result.write_record", "fairaudit.atomic._swap"],
)
def test_a_killed_review_loses_nothing_and_the_next_goes_on(review, cli, moment):
    review("q1", people())
    first = contents(RECORDS / "0001-q1")
    people(seed=1).to_csv("q2.csv")
    assert killed(moment, "review review.toml --period q2") == -9
    assert cli("verify history").code == 0
    assert review("q2").code == 3
    assert records() == ["0001-q1", "0002-q2"]
    assert contents(RECORDS / "0001-q1") == first
    assert cli("verify history").code == 0


def test_racing_reviews_do_not_collide(review, cli):
    for seed, period in enumerate(["q1", "q2"]):
        people(seed=seed).to_csv(f"{period}.csv")
    commands = [f"review review.toml --period {period}" for period in ("q1", "q2", "q1")]
    assert race(*commands) == [3, 3, 3]
    assert sorted(name[5:] for name in records()) == ["q1", "q2"]
    assert cli("verify history").code == 0
    assert all(f"records/{name}/" in Path("history/index.html").read_text() for name in records())


def test_a_partition_under_another_name_is_another_input(cli):
    people().to_parquet("2026-01", partition_cols=["region"])
    config = 'data = "2026-01"\nscore = "risk"\ngroups = "region"\nfair = "fair"\ncorrect = false'
    Path("review.toml").write_text(config)
    for _ in range(2):
        assert cli("review review.toml --period 2026-01").code == 0
    Path("2026-01/region=west").rename("2026-01/region=south.")  # so the files keep their order
    assert "already reviewed with other inputs" in cli("review review.toml --period 2026-01").err
