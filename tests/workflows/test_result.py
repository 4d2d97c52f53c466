import pandas as pd
import pytest

import fairaudit
from support import measured, people, read_json


def test_metrics_are_the_summarys_numbers_and_are_saved(audited, saved):
    metrics = audited.metrics()
    offset = metrics.query("metric == 'offset' and stage == 'before'").iloc[0]
    assert offset[["value", "lower", "upper"]].to_dict() == audited.summary["offset"]
    written = pd.read_csv(saved / "metrics.csv")
    assert " ".join(written) == "analysis metric along where stage value lower upper status"
    pd.testing.assert_series_equal(written["value"], metrics["value"])
    assert not metrics.duplicated(["analysis", "metric", "along", "where", "stage"]).any()


def test_windows_have_a_row_per_window_and_stage(audited):
    windows, table = audited.windows, people()
    assert windows.groupby("stage").size().nunique() == 1
    assert set(windows["along"]) >= {"age", "age × income", "sex", "age × sex", "region × sex"}
    for window in windows.query(
        "kind == 'attribute' and along == 'age' and stage == 'before'"
    ).itertuples():
        inside = table[table["age"].between(window.x_from, window.x_to)]
        assert (window.rows, window.labels) == (len(inside), inside["fair"].count())
        assert (window.verdict == "fail") == (window.lower > 1 or window.upper < -1)


def test_changing_the_summary_changes_nothing_that_is_saved():
    result = measured(people(), tolerance=1)
    result.summary["verdict"] = "pass"
    result.summary["attributes"]["age"]["verdict"] = "pass"
    result.tree.attrs["summary"] = "{}"
    result.save("audit")
    assert read_json("audit/summary.json")["verdict"] == result.summary["verdict"] == "fail"
    with pytest.raises(ValueError, match="frozen"):
        fairaudit.load("audit")._record.summary.verdict = "pass"


@pytest.mark.parametrize(
    ("table", "status", "raising"),
    [
        (people(3000, 3000, slope=0), "pass", []),
        (people(labels=40, slope=0), "inconclusive", ["not-assessed", "inconclusive"]),
        (people(), "fail", ["not-assessed", "inconclusive", "fail"]),
    ],
)
@pytest.mark.leaves_out("dependence")
def test_require_raises_from_the_level_that_it_is_given(table, status, raising):
    result = measured(table, tolerance=1)
    assert result.status == status
    for level in ("not-assessed", "inconclusive", "fail"):
        if level in raising:
            with pytest.raises(AssertionError) as raised:
                result.require(level)
            assert str(raised.value) == f"{status}: {result.report.headline}"
        else:
            assert result.require(fail_on=level) is None
    with pytest.raises(fairaudit.InputError, match="fail_on must be one of"):
        result.require("failed")


def test_require_lets_only_a_pass_through_by_default():
    with pytest.raises(AssertionError, match="inconclusive"):
        measured(people(labels=40, slope=0), tolerance=1).require()
