"""The analyses of tables that are too large to hold."""

import numpy as np
import pandas as pd
import pytest
from scipy.stats import hypergeom

import fairaudit
from fairaudit_plugins.analyses.dependence import PERMUTATIONS, shuffled_tables


def test_billions_of_people_do_not_hide_a_failing_category_of_twelve():
    people = 200_000_000_000
    table = pd.DataFrame(
        {
            "race": list("aabbc"),
            "age": [30, 50, 30, 50, 40],
            "hired": [1, 0, 0, 1, 0],
            "people": [people] * 4 + [12],
        }
    )
    settings = {"groups": "race", "attributes": "age", "threshold": 0.5, "sample_rows": 500}
    result = fairaudit.audit(table, score="hired", count="people", correct=False, **settings)
    failing = result.comparisons.query("metric == 'selection_ratio' and status == 'fail'")
    assert failing.query("along == 'race'")[["where", "rows"]].values.tolist() == [["c", 12]]
    analyses = result.summary["analyses"]
    assert analyses["decisions"]["details"]["above_before"] == 2 * people
    assert analyses["dependence"]["details"]["age"]["maximal_correlation"] < 1e-5


def test_shuffled_tables_keep_their_margins_and_are_hypergeometric(rng):
    counts = np.array([[9, 0, 4], [2, 0, 11], [5, 0, 7]])
    tables = shuffled_tables(counts, rng)
    assert (tables.sum(axis=1) == counts.sum(axis=0)).all()
    assert (tables.sum(axis=2) == counts.sum(axis=1)).all()
    last = hypergeom(38, 22, 12)
    assert tables[:, 2, 2].mean() == pytest.approx(
        last.mean(), abs=4 * last.std() / PERMUTATIONS**0.5
    )
    assert tables[:, 2, 2].std() == pytest.approx(last.std(), rel=0.1)


@pytest.mark.usefixtures("unrounded")
def test_a_challenger_on_a_sample_has_every_label_and_no_pass(rng, tmp_path):
    truth = rng.normal(50, 10, 3000)
    table = pd.DataFrame(
        {
            "sex": ["X"] * 6 + ["F", "M"] * 1497,
            "today": truth + rng.normal(0, 4, 3000),
            "new": truth + rng.normal(0, 1, 3000),
            "fair": np.where(np.arange(3000) < 1000, truth, np.nan),
        }
    )
    (folder := tmp_path / "parts").mkdir()
    table.to_parquet(folder / "part.parquet")
    settings = {"score": "today", "challenger": "new", "fair": "fair", "groups": "sex"}
    settings |= {"tolerance": 20, "threshold": 50, "analyses": "challenger", "correct": False}
    whole = fairaudit.audit(table, **settings)
    sampled = fairaudit.audit(folder, sample_rows=200, **settings)
    errors = (
        result.comparisons.query("analysis == 'challenger' and metric == 'rmse_change'")
        for result in (whole, sampled)
    )
    np.testing.assert_allclose(*(rows[["value", "lower", "upper"]] for rows in errors))
    of_whole, of_sample = (result.summary["analyses"]["challenger"] for result in (whole, sampled))
    assert (of_whole["status"], of_sample["status"]) == ("pass", "inconclusive")
    assert "sample" not in of_whole["headline"]
    assert "a random sample of 200 of the 3,000 rows" in of_sample["headline"]
