"""The ways to give a split its controls, against statsmodels."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf

from fairaudit.contract import Audited, Case, InputError


@pytest.fixture
def table(rng):
    table = pd.DataFrame({"woman": rng.integers(2, size=80), "years": rng.integers(30, size=80)})
    return table.assign(pay=rng.normal(table["years"] - 4 * table["woman"]))


def split_of(table):
    case = Case.of(
        {},
        table["pay"],
        groups=table[["woman"]].to_dict("list"),
        controls=table[["years"]].to_dict("list"),
    )
    return Audited(case, stages=(), tolerance=1).windows()[0]


def score(rows):
    return rows.score


def test_controls_by_name_by_function_and_as_whole_numbers_are_the_same_slope(table):
    split, fit = split_of(table), smf.ols("pay ~ woman + years", table).fit(cov_type="HC3")
    for gap in (
        split.gaps(score, ["years"]).adjusted[1],
        split.gaps(score, lambda rows: rows.controls, decompose=False).adjusted[1],
        split.gaps(split.case.score, {"years": table["years"].to_numpy()}).adjusted[1],
        split.slope(score, lambda rows: rows.groups["woman"].codes, "years").adjusted[0],
    ):
        assert (gap.value, gap.error) == pytest.approx((fit.params["woman"], fit.bse["woman"]))


def test_columns_that_cannot_reach_everyone_are_refused_on_a_frame_too(table):
    split, years = split_of(table), np.asarray(table["years"])
    with pytest.raises(TypeError, match="by function or by name"):
        split.gaps(score, {"years": years})
    with pytest.raises(TypeError, match="a column that is one too"):
        split.slope(score, years)
    with pytest.raises(InputError, match="'grade' is not among the declared controls"):
        split.gaps(score, ["grade"])
