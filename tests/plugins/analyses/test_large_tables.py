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


def test_a_challenger_that_drops_twelve_among_billions_fails():
    table = pd.DataFrame(
        {
            "race": list("aabbc"),
            "today": [1, 0, 0, 1, 1],
            "new": [0.9, 0.2, 0.2, 0.9, 0.1],
            "people": [2 * 10**11, 2 * 10**11, 10**11, 10**11, 12],
        }
    )
    settings = {"groups": "race", "threshold": 0.5, "analyses": "challenger", "sample_rows": 500}
    result = fairaudit.audit(
        table, score="today", challenger="new", count="people", correct=False, **settings
    )
    failing = result.comparisons.query("metric == 'ratio_change' and status == 'fail'")
    assert failing[["where", "rows"]].values.tolist() == [["c", 12]]
    assert result.summary["analyses"]["challenger"]["status"] == "fail"
