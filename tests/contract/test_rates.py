"""Ratios of rates in a split's windows."""

import numpy as np
import pytest

from fairaudit.contract import Case
from fairaudit.contract.rates import plain_ratios
from fairaudit.contract.splits import Split


@pytest.mark.filterwarnings("error")
def test_a_window_that_shares_no_stratum_with_the_comparator_has_no_ratio():
    case = Case.of({}, np.arange(30.0), groups={"race": np.repeat(["a", "b", "c"], 10)})
    split = Split.of(case, "race", case.groups["race"]).within(np.repeat([0, 0, 1], 10))
    happens = np.tile(np.arange(10), 3) < np.repeat([8, 4, 5], 10)
    ratios = plain_ratios(split, happens, np.array([0]), np.ones(30))
    np.testing.assert_allclose(ratios, [1, 0.5, np.nan])
