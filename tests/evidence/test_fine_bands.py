"""A reference whose bands are too fine to judge by, such as a growth chart by month."""

import numpy as np
import pandas as pd
import pytest
from scipy.stats import norm

import fairaudit

pytestmark = pytest.mark.leaves_out("accuracy", "dependence")


MONTHS, SPREAD = np.arange(24, 217), 5.0


def height(month, sex):
    return 75 + 0.45 * month + 3 * (sex == "M")


def chart(form="percentiles"):
    table = pd.MultiIndex.from_product([MONTHS, ["F", "M"]], names=["month", "sex"]).to_frame(False)
    mean = height(table["month"], table["sex"])
    if form == "percentiles":
        return table.assign(**{f"P{p}": norm.ppf(p / 100, mean, SPREAD) for p in (3, 25, 75, 97)})
    return table.assign(mean=mean, **({"se": 0.3} if form == "se" else {"sd": SPREAD, "n": 300}))


def children(bias="0", rows=1500, seed=0):
    """The boys are younger than the girls, which the chart does not know."""
    rng = np.random.default_rng(seed)
    table = pd.DataFrame({"month": rng.choice(MONTHS, rows)})
    table["sex"] = np.where(rng.random(rows) < 0.75 - table["month"] / 480, "M", "F")
    truth = rng.normal(height(table["month"], table["sex"]), SPREAD)
    return table.assign(score=truth + table.eval(bias))


def audit(table, reference, **settings):
    columns = {"attributes": "month", "groups": "sex", "reference_by": ["month", "sex"]}
    given = columns | {"tolerance": 2, "correct": False} | settings
    return fairaudit.audit(table, score="score", reference=reference, **given)


@pytest.mark.parametrize("form", ["percentiles", "sd", "se"])
@pytest.mark.parametrize(("bias", "verdict"), [("0", "pass"), ("4 * (month < 60)", "fail")])
def test_a_chart_by_month_gives_a_verdict(form, bias, verdict):
    assert audit(children(bias), chart(form)).summary["verdict"] == verdict


def test_a_merged_bands_bias_is_that_of_its_people_against_their_own_rows_of_the_chart():
    table = children("4 * (month < 60)")
    gaps = table["score"] - height(table["month"], table["sex"])
    bands = audit(table, chart("sd")).windows.query("kind == 'bands' and along == 'month'")
    assert 8 <= len(bands) <= 10
    for band in bands.itertuples():
        inside = table["month"].between(*map(int, band.where.split(" to ")))
        assert band.rows == inside.sum()
        assert band.bias == pytest.approx(gaps[inside].mean() - gaps.mean(), abs=0.1)


def test_a_bias_in_one_thin_band_is_not_merged_away():
    table = children("12 * (month == 100)", rows=10_000)
    summary = audit(table, chart("sd")).summary
    assert summary["verdict"] == "fail"
    assert summary["affected"][0]["where"]["month × sex"].startswith("100 ×")


def test_people_in_a_gap_of_the_chart_are_not_vouched_for():
    holed = chart().query("not 100 <= month <= 120").eval("mean = (P25 + P75) / 2")
    holed = holed[["month", "sex", "mean"]].assign(sd=SPREAD, n=300)
    assert audit(children(), holed).summary["verdict"] == "inconclusive"


def test_a_handful_of_people_cannot_pass_as_one_band():
    table = children(rows=16).assign(sex="F")
    only = {"groups": [], "reference_by": "month", "tolerance": 50}
    girls = chart().query("sex == 'F'").drop(columns="sex")
    assert audit(table, girls, **only).summary["verdict"] == "inconclusive"


def test_the_correction_and_the_stored_audit_use_the_merged_bands(cli):
    table = children("(month - 120) / 20")
    result = audit(table, chart(), correct=True, baselines=[])
    left = result.corrected["corrected"] - height(table["month"], table["sex"])
    assert left.groupby(pd.qcut(table["month"], 4)).mean().abs().max() < 1
    result.save("audit")
    assert cli("verify audit --rerun").code == 0
