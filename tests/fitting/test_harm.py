"""A group's gap at an equal label is a coefficient of weighted least squares."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from scipy.linalg import orth

from fairaudit.contract import Case
from fairaudit.fitting.harm import Corrected, Harm, groups_of
from fairaudit.fitting.ramps import knots_of, ramps


@pytest.mark.parametrize("jobs", [0, 6])
@pytest.mark.parametrize("binary", [False, True])
def test_the_gap_is_that_of_statsmodels(rng, jobs, binary):
    rows = np.arange(300)
    woman, job, weight = rng.random(300) < 0.4, rows % max(jobs, 1), rng.lognormal(0, 0.5, 300)
    fair = job % 2 * 1.0 if binary else rng.normal(job + woman)  # the first is nested in the jobs
    score = 0.7 * fair + job + 2 * woman + rng.normal(size=300)
    groups, strata = {"sex": np.where(woman, "F", "M")}, job.astype(str) if jobs else None
    case = Case.of({}, score, fair=fair, groups=groups, weight=weight, strata=strata)
    corrected = Corrected(rows, score - woman)
    gap = next(Harm(case, groups_of(case), 0.1, False).gaps(corrected, corrected, ()))
    controls = orth(np.column_stack([ramps(fair, knots_of(fair)), pd.get_dummies(job)]))
    expected = sm.WLS(score - fair, np.column_stack([woman, controls]), weight).fit().params[0]
    assert (gap.where, gap.before) == ("F", pytest.approx(expected))
    assert gap.after == pytest.approx(expected - 1)
