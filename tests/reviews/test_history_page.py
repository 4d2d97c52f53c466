"""What a reader learns from a history's page and its summary."""

from pathlib import Path

import pandas as pd
import pytest

from fairaudit.reviews.cache import Cache
from fairaudit.reviews.history import History
from fairaudit.reviews.pages import history_report
from fairaudit.reviews.seal import read_seal
from fairaudit.reviews.timeline import Timeline
from support import people, read_json

DATA = 'data = "{period}.csv"\nscore = "risk"\ncorrect = false\n'
LABELLED = DATA + 'attributes = ["age"]\nfair = "fair"\ntolerance = 2\nfavourable = "high"\n'
LATE = LABELLED + 'id = "id"\nlabels = "{period}-labels.csv"\n'


@pytest.fixture
def review(cli):
    def call(config, period, table):
        Path("review.toml").write_text(config)
        table.to_csv(f"{period}.csv", index=False)
        return cli("review review.toml --period", period)

    return call


def report():
    timeline = Timeline.of(History(Path("history/model")), read_seal(Path("history")))
    return history_report([timeline], None, Cache(Path("history"), "unused"))


def opening_row():
    table = next(iter(report()))
    return dict(zip(table.columns, *table.rows, strict=True))


def with_one_pair_lowered(seed, by):
    table = people(900, 900, slope=0, seed=seed)
    return table.eval(f"risk = risk - {by} * ((sex == 'F') & (region == 'west'))")


@pytest.mark.parametrize(("slope", "status"), [(0.3, "fail"), (0, "pass")])
@pytest.mark.leaves_out("dependence")
def test_a_model_keeps_its_status_while_labels_are_awaited(review, slope, status):
    for seed, period in enumerate(["q1", "q2"]):
        review(LABELLED, period, people(400, 400, slope, seed=seed))
    review(LABELLED, "q3", people(400, 0, slope, seed=2))
    row, day = opening_row(), read_json("history/model/records/0002-q2/manifest.json")["created"]
    assert (row["Status"], row["Last judged"]) == (status, f"q2, reviewed on {day[:10]}")
    assert row["Awaited"] == "Labels for q3."
    who = row["Who failed, and by how much"]
    if status == "fail":
        assert "age up to" in who
        assert "too low, which harms them" in who
        assert "1 earlier period" in who
    else:
        assert who == "Nobody."
        assert "q3 is not judged" in row["What next"]
    assert (
        f"awaiting labels (last judged in q2: {status})" in Path("history/summary.md").read_text()
    )


def test_an_inconclusive_analysis_does_not_hide_a_fail_while_labels_are_awaited(review):
    config = DATA + 'groups = ["sex"]\nfair = "fair"\ntolerance = 2\nfavourable = "high"\n'
    config += 'analyses = ["impact"]\nthreshold = 50'
    review(config, "q1", people(100, 100, slope=0).eval("risk = risk - 9 * (sex == 'F')"))
    assert "q2: inconclusive" in review(config, "q2", people(100, 0, slope=0)).out
    assert (opening_row()["Status"], opening_row()["Awaited"]) == ("fail", "Labels for q2.")


def test_a_pair_that_failed_is_followed_against_the_tolerance(review):
    config = DATA + 'groups = ["sex", "region"]\nfair = "fair"\ntolerance = 3\nkeep_rows = 0'
    review(config, "q1", with_one_pair_lowered(0, by=0))
    review(config, "q2", with_one_pair_lowered(1, by=5))
    who = "region west and sex F"
    assert who in opening_row()["Who failed, and by how much"]
    ((chart, series),) = [(c, s) for c in report().charts() for s in c.series if s.name == who]
    assert list(chart.guides) == [-3, 3]
    assert series.lower[0] > -3 > series.upper[1]
    failed = read_json("history/model/records/0003-q2/summary.json")["affected"][0]["clearest"]
    assert (series.y[1], series.upper[1]) == (failed["bias"], failed["upper"])


def test_whoever_fails_an_analysis_is_charted_from_its_published_rows(review):
    config = DATA + 'groups = ["sex", "region"]\nanalyses = ["impact"]\nfavourable = "high"\n'
    for seed, period in enumerate(["q1", "q2"]):
        review(config + "threshold = 50", period, with_one_pair_lowered(seed, by=12 * seed))
    rows = pd.read_csv("history/metrics.csv").query("analysis == 'impact' and status == 'fail'")
    assert rows["along"].str.contains(" × ").any()
    charts = report().charts()
    drawn = {(c.y_label, y) for c in charts for series in c.series for y in series.y}
    assert {(row.metric.replace("_", " "), row.value) for row in rows.itertuples()} <= drawn
    assert {tuple(chart.guides) for chart in charts} == {(0.8,)}
    assert "region west and sex F" in opening_row()["Who failed, and by how much"]


def test_a_limit_that_is_one_categorys_alone_is_drawn_only_for_it(review):
    config = DATA + 'groups = ["region"]\nfair = "fair"\nanalyses = ["accuracy"]'
    table = people(600, 600, slope=0)
    review(config, "q1", table.eval("risk = risk + 4 * (risk - fair) * (region == 'west')"))
    stored = read_json("history/model/records/0001-q1/summary.json")["analyses"]["accuracy"]
    (row,) = [row for row in stored["metrics"] if row["status"] == "fail"]
    (chart,) = [chart for chart in report().charts() if "accuracy" in chart.name]
    assert [(line.name, *line.y) for line in chart.series] == [("region west", row["value"])]
    assert list(chart.guides) == [row["most"]]


@pytest.mark.parametrize("text", ["<html>403 Forbidden</html>", '"id,fair\n1,2\n'])
def test_an_unreadable_labels_file_is_not_called_missing(review, text):
    table = people(100).drop(columns="fair")
    assert "missing or empty" in review(LATE, "q1", table).out
    Path("q1-labels.csv").write_text(text)
    assert review(LATE, "q1", table).code == 2
    for name in ("index.html", "summary.md"):
        page = Path("history", name).read_text()
        assert "q1-labels.csv" in page
        assert "missing or empty" not in page
        assert "not come" not in page


def test_a_period_shows_its_own_alarm(review, cli):
    for seed, period in enumerate(["q1", "q2"]):
        table = people(400, 400, slope=0, seed=seed)
        review(LABELLED, period, table.assign(age=table["age"] + 10 * seed))
    first, second = sorted(Path("history/model/records").iterdir())
    assert "Alarm." not in (first / "report.html").read_text()
    assert "Since q1: the population changed in age" in (second / "report.html").read_text()
    assert "the population changed in age" in opening_row()["What next"]
    assert cli("verify --rerun", second).code == 0


def test_shares_are_charted_in_percent_under_a_label_that_fits(review):
    cells = [("F", 0, 0), ("F", 0, 1), ("M", 0, 0), ("M", 0, 1)]
    cells += [(sex, 1, risk) for sex, _, risk in cells]
    table = pd.DataFrame(cells, columns=["sex", "fair", "risk"])
    table = table.loc[table.index.repeat([300, 200, 400, 100, 50, 200, 50, 200])]
    review(DATA + 'groups = ["sex"]\nfair = "fair"\nanalyses = ["error-rates"]', "q1", table)
    (chart,) = [chart for chart in report().charts() if "error-rates" in chart.name]
    assert (chart.y_label, chart.percent) == ("difference", True)
    assert "false positive rate difference" in chart.caption
    assert chart.table.rows[0][2].startswith("20% (")
