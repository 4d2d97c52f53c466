"""An outcome that follows the neighbourhood, and not the category, fails no test."""

import numpy as np
import pandas as pd
import pytest

import fairaudit
from benchmarks.planted import TESTS

pytestmark = pytest.mark.leaves_out("accuracy", "dependence")


# The paired test sets the chances itself, and takes no slope on them.
@pytest.mark.parametrize("test", [test for test in TESTS if test != "paired"])
def test_the_slope_on_the_chances_cannot_fail_alone(rng, test):
    """The slope is twice the limit. The categories truly differ by a fifth of that."""
    chance = rng.beta(0.8, 3.2, 6000)
    columns, settings = TESTS[test](rng, 2 * chance)
    table = pd.DataFrame(columns | {"b": chance, "a": 1 - chance})
    given = {"score": "score", "analyses": test, "correct": False}
    result = fairaudit.audit(table, **given | settings, group_probabilities={"race": ["a", "b"]})
    rows = result.comparisons.query("analysis == @test and where == 'b' and status != ''")
    assert "inconclusive" in set(rows["status"]) and "fail" not in set(rows["status"])
    assert np.isfinite(rows[["lower", "upper"]]).all(axis=None)
