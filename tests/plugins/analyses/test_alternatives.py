"""The model in hand: its drivers, its alternatives, and a challenger that trades accuracy."""

from pathlib import Path

import numpy as np
import pytest
from sklearn.metrics import roc_auc_score

import fairaudit
from benchmarks.alternatives import control, planted, searched
from support import metric


def test_a_planted_proxy_is_the_first_driver_and_no_disparity_finds_nothing():
    assert control(0, proxy=True) == (True, True)
    assert not control(0, proxy=False)[1]


@pytest.mark.usefixtures("unrounded")
def test_the_alternative_can_be_audited_as_a_challenger_and_is_stored_without_the_model(cli):
    table, model = planted(1, proxy=True, rows=6000)
    result = searched(table, model)
    result.save("audit")
    checked = cli("verify audit --rerun")
    assert (checked.code, "model" in checked.out) == (0, True)
    assert cli("report audit -o again").code == 0
    assert "x0" in Path("again/report.html").read_text()
    table["other"] = result.scores["alternative"]
    given = {"score": "score", "fair": "fair", "groups": "sex", "favourable": "high"}
    rival = fairaudit.audit(
        table, **given, challenger="other", threshold=0.7, analyses="challenger", correct=False
    )
    old, new = (roc_auc_score(table["fair"], table[name]) for name in ("score", "other"))
    assert metric(rival, "auc_change")["value"].item() == pytest.approx(new - old)
    ratios = rival.metrics().query("analysis == 'challenger' and where == 'F'").set_index("metric")
    assert ratios["value"]["selection_ratio"] > ratios["value"]["incumbent_selection_ratio"] + 0.2
    assert rival.summary["analyses"]["challenger"]["status"] != "fail"


def test_inputs_that_copy_each_other_go_together():
    table, model = planted(2, proxy=True)
    table["twin"] = 2 * table["x0"]
    result = searched(table, lambda rows: model(rows.assign(x0=rows["x0"] / 2 + rows["twin"] / 4)))
    first = metric(result, "driver")["value"].idxmax()
    assert "x0" in first and "twin" in first


@pytest.mark.parametrize(
    ("wrong", "cause"),
    [
        (lambda scores: scores + 0.1, "reproduce"),
        (lambda scores: scores * np.nan, "NaN|finite"),
        (lambda scores: scores[:-1], "shape|for each"),
        (lambda scores: 1 / 0, "ZeroDivisionError"),
    ],
)
def test_a_model_that_misbehaves_is_named(wrong, cause):
    table, model = planted(0, proxy=True, rows=300)
    with pytest.raises(fairaudit.InputError, match=cause):
        searched(table, lambda rows: wrong(model(rows)))


def test_a_pickle_is_never_opened():
    Path("model.pkl").write_bytes(b"\x80\x04.")
    with pytest.raises(fairaudit.InputError, match="ONNX"):
        searched(planted(0, proxy=True, rows=300)[0], "model.pkl")
