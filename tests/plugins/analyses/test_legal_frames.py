"""Cuts, strata, counts, chances and pay reports, against scipy, statsmodels and closed forms."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from scipy import stats
from statsmodels.stats.contingency_tables import StratifiedTable

import fairaudit
from support import measured, metric, people


def hiring(table, **settings):
    given = {"score": "hired", "favourable": "high", "analyses": "impact"}
    return fairaudit.audit(table, **given | settings)


def applicants(**counts):
    """From each category's (people, hired)."""
    rows = [(name, 1 * (at < k)) for name, (n, k) in counts.items() for at in range(n)]
    return pd.DataFrame(rows, columns=["race", "hired"])


@pytest.mark.usefixtures("unrounded")
def test_a_cut_compares_the_ranges_that_a_law_names_and_birth_dates_give_ages(rng):
    age = np.minimum(18 + rng.exponential(9, 10_000), 70).astype(int)
    table = pd.DataFrame({"age": age, "hired": rng.random(10_000) < np.where(age < 40, 0.5, 0.33)})
    assert hiring(table, attributes="age").status != "pass"
    rates = table.groupby(age >= 40)["hired"].mean()
    born = table.assign(age=[f"{2026 - years}-03-01" for years in age])
    for result in (
        hiring(table, cuts={"age": 40}),
        hiring(born, cuts=["age=40"], as_of="2026-06-30"),
    ):
        ratios = result.metrics().query("metric == 'selection_ratio'")["value"]
        assert (result.status, ratios.min()) == ("fail", pytest.approx(rates[True] / rates[False]))


@pytest.mark.usefixtures("unrounded")
def test_strata_give_mantel_and_haenszels_ratio_beside_the_pooled_one(rng):
    opening = rng.integers(20, size=4000)
    woman = rng.random(4000) < np.where(opening < 10, 0.8, 0.2)
    hired = rng.random(4000) < np.where(opening < 10, 0.6, 0.2) * np.where(woman, 0.6, 1)
    table = pd.DataFrame({"opening": opening, "sex": np.where(woman, "F", "M"), "hired": hired})
    result = hiring(table, groups="sex", strata="opening")
    expected = StratifiedTable(
        [pd.crosstab(~woman[opening == at], ~hired[opening == at]).to_numpy() for at in range(20)]
    )
    found = metric(result, "selection_ratio", "sex")["value"]["F"]
    assert (result.status, found) == ("fail", pytest.approx(expected.riskratio_pooled))
    assert metric(result, "standard_deviations", "sex")["value"]["F"] ** 2 == pytest.approx(
        expected.test_null_odds().statistic
    )
    assert metric(result, "pooled_selection_ratio", "sex")["value"]["F"] == 1
    assert "ooled" in result.summary["analyses"]["impact"]["headline"]


@pytest.mark.usefixtures("unrounded")
def test_significance_is_reported_as_practitioners_do():
    result = hiring(applicants(a=(600, 300), b=(300, 108), c=(200, 95)), groups="race")
    counts = [[108, 192], [300, 300]]
    found = {n: metric(result, n, "race")["value"]["b"] for n in ("p_value", "standard_deviations")}
    assert result.status == "fail"
    assert found["p_value"] == pytest.approx(stats.fisher_exact(counts).pvalue)
    assert found["standard_deviations"] ** 2 == pytest.approx(
        stats.chi2_contingency(counts, correction=False).statistic, rel=0.01
    )
    assert metric(result, "shortfall", "race")["value"]["b"] == pytest.approx(300 * 408 / 900 - 108)
    above = hiring(applicants(a=(6000, 3000), b=(6000, 2700)), groups="race")
    assert above.status == "pass"
    assert "significant" in above.summary["analyses"]["impact"]["headline"]


def test_the_comparator_can_be_named():
    result = hiring(applicants(a=(200, 100), b=(200, 80)), groups="race", comparator={"race": "b"})
    assert metric(result, "selection_ratio", "race")["value"].tolist() == pytest.approx([1.25, 1])


def test_a_counted_row_is_that_many_rows():
    table = applicants(a=(500, 300), b=(500, 150))
    counted = hiring(table.value_counts().reset_index(), groups="race", count="count")
    pd.testing.assert_frame_equal(counted.metrics(), hiring(table, groups="race").metrics())


@pytest.mark.parametrize(("sharpness", "status"), [(0.03, "fail"), (0.4, "inconclusive")])
@pytest.mark.usefixtures("unrounded")
def test_a_group_known_as_chances_fails_only_by_both_estimators(rng, sharpness, status):
    chance = rng.beta(sharpness, 5 * sharpness, 20_000)
    hired = rng.random(20_000) < np.where(rng.random(20_000) < chance, 0.45, 0.75)
    table = pd.DataFrame({"black": chance, "other": 1 - chance, "hired": 1 * hired})
    result = hiring(table, group_probabilities={"race": ["black", "other"]})
    slope, level = np.polyfit(chance, hired, 1)
    weighted = np.average(hired, weights=chance) / np.average(hired, weights=1 - chance)
    ours, theirs = (
        metric(result, f"{n}selection_ratio", "race").loc["black"] for n in ("", "weighted_")
    )
    assert [ours["value"], theirs["value"]] == pytest.approx([1 + slope / level, weighted])
    assert (result.status, ours["upper"] > weighted) == (status, True)


def test_a_small_category_counts_unless_the_auditor_gives_a_reason():
    table = applicants(a=(5000, 2500), b=(5000, 2400), c=(100, 35))
    assert hiring(table, groups="race").status != "pass"
    excused = hiring(table, groups="race", filing={"exclusion_reason": "Too few applied."})
    excused.save("audit")
    assert excused.status == "pass"
    assert "Too few applied." in Path("audit/impact-summary.html").read_text()


@pytest.mark.usefixtures("unrounded")
def test_a_pay_report_has_the_directives_figures_and_fails_by_category(rng):
    table = people(3000).assign(bonus=rng.lognormal(8, 0.5, 3000) * (rng.random(3000) < 0.6))
    table["pay"] = 1000 * table.eval("truth * (1 - 0.15 * (sex == 'F') * (region == 'west'))")
    result = fairaudit.audit(
        table,
        score="pay",
        groups="sex",
        strata="region",
        comparator={"sex": "M"},
        analyses="pay-gap",
        options={"pay-gap": {"variable": "bonus"}},
    )
    found = result.metrics().query("analysis == 'pay-gap'").set_index(["metric", "where"])["value"]
    for prefix, pay in (("basic_", table["pay"]), ("variable_", table["bonus"].replace(0, np.nan))):
        for kind in ("mean", "median"):
            by_sex = pay.groupby(table["sex"]).agg(kind)
            expected = pytest.approx(1 - by_sex["F"] / by_sex["M"], abs=0.003)
            assert found[f"{prefix}{kind}_gap", "F"] == expected
    women = table["sex"] == "F"
    assert found["variable_share", "F"] == pytest.approx((table["bonus"] > 0)[women].mean())
    shares = found["quartile_share"].filter(like="F")
    np.testing.assert_allclose(
        shares, women.groupby(pd.qcut(table.eval("pay + bonus"), 4)).mean(), atol=0.002
    )
    assert result.status == "fail"
    assert "west" in result.summary["analyses"]["pay-gap"]["headline"]


@pytest.mark.usefixtures("unrounded")
def test_a_raw_gap_is_adjusted_for_nothing_and_thousands_of_jobs_are_absorbed(rng):
    table = people(6000).assign(job=rng.integers(1500, size=6000))
    table["risk"] += table["job"] % 7 + 3 * (table["sex"] == "M")
    given = {
        "groups": ["sex", "region"],
        "controls": "job",
        "categorical": "job",
        "comparator": {"sex": "M"},
    }
    result = measured(table, fair=None, **given)
    means = table.groupby("sex")["risk"].mean()
    within = table.assign(woman=1.0 * (table["sex"] == "F"))[["risk", "woman"]]
    within -= within.groupby(table["job"]).transform("mean")
    found = [metric(result, name, "sex")["value"]["F"] for name in ("raw_gap", "adjusted_gap")]
    expected = [means["F"] - means["M"], smf.ols("risk ~ woman", within).fit().params["woman"]]
    assert found == pytest.approx(expected)


def test_a_ratio_study_trims_and_counts_nominal_sales(rng):
    estimate, price = rng.lognormal(12, 0.5, 1000) * rng.lognormal(0, 0.07, (2, 1000))
    price[:3] = 100
    table = pd.DataFrame({"estimate": estimate, "price": price})
    given = {"score": "estimate", "fair": "price", "analyses": "ratio-study", "correct": False}
    result = fairaudit.audit(table, **given)
    kept = table[3:].eval("ratio = estimate / price")
    median = kept["ratio"].median()
    tenths = kept["ratio"].groupby(pd.qcut(kept["estimate"] / median + kept["price"], 10)).median()
    assert (result.status, metric(result, "trimmed")["value"].item()) == ("pass", 3)
    assert metric(result, "vei")["value"].item() == pytest.approx(
        100 * (tenths.iloc[-1] - tenths.iloc[0]) / median, abs=0.3
    )
    assert (
        fairaudit.audit(table, **given, options={"ratio-study": {"trim": False}}).status != "pass"
    )
