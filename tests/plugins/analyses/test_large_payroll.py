"""A pay report on a table that is not held whole rests on every worker."""

import pandas as pd
import pytest

import fairaudit
from fairaudit.errors import QuestionError

SETTINGS = {"score": "pay", "groups": ["sex"], "analyses": ["pay-gap"], "correct": False}


def test_a_category_of_twelve_among_two_billion_fails():
    table = pd.DataFrame(
        {
            "job": ["clerk"] * 4 + ["pilot"] * 4,
            "sex": list("FFMMFFMM"),
            "pay": [300, 500, 300, 500, 320, 360, 380, 440],
            "people": [500_000_000] * 4 + [3, 3, 4, 2],
        }
    )
    result = fairaudit.audit(table, count="people", strata="job", sample_rows=200, **SETTINGS)
    pilots = result.comparisons.query("where == 'F × pilot'").set_index("metric")["value"]
    assert result.status == "fail"
    assert pilots.to_dict() == {
        "rows": 6,
        "mean_gap": round(1 - 340 / 400, 3),
        "median_gap": round(1 - 340 / 380, 3),
    }


def test_one_repayment_that_is_neither_sampled_nor_extreme_is_asked_about(rng, tmp_path):
    rows = 3000
    table = pd.DataFrame(
        {
            "sex": rng.choice(["F", "M"], rows),
            "pay": rng.normal(3000, 300, rows).round(),
            "bonus": rng.integers(-300, 300, rows),
        }
    )
    table["award"] = (-table.bonus).clip(lower=0)
    table.loc[1234, ["bonus", "award"]] = -150, 100
    (folder := tmp_path / "payroll").mkdir()
    table.to_parquet(folder / "part.parquet")
    options = {"pay-gap": {"variable": ["bonus", "award"]}}
    with pytest.raises(QuestionError, match="below zero for 1 worker, as in"):
        fairaudit.audit(folder, sample_rows=100, options=options, **SETTINGS)
