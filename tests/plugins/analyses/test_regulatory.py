"""The built-in analyses, against statsmodels, scikit-learn, fairlearn and closed forms."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from fairlearn.metrics import MetricFrame, false_negative_rate, false_positive_rate, selection_rate
from sklearn.metrics import cohen_kappa_score

import fairaudit
from benchmarks import statuses
from support import codes, corrected, measured, metric, people

pytestmark = pytest.mark.leaves_out("dependence")


@pytest.mark.usefixtures("unrounded")
def test_rates_are_fairlearns_with_weights_and_rows_that_lack_an_attribute(rng):
    table = people(900).assign(w=rng.uniform(1, 3, 900), risk=lambda t: t["risk"] / 100)
    table = table.assign(
        fair=(table["truth"] > 52) * 1.0, age=table["age"].mask(table["risk"] > 0.6)
    )
    result = measured(table, groups="region", threshold=0.5, weight="w", favourable="high")
    rates = {f.__name__: f for f in (selection_rate, false_positive_rate, false_negative_rate)}
    expected = MetricFrame(
        metrics=rates,
        y_true=table["fair"].astype(int),
        y_pred=(table["risk"] >= 0.5) * 1,
        sensitive_features=table["region"],
        sample_params={name: {"sample_weight": table["w"]} for name in rates},
    ).by_group
    expected["selection_ratio"] = expected["selection_rate"] / expected["selection_rate"].max()
    for name, values in expected.items():
        assert metric(result, name, "region")["value"].to_dict() == pytest.approx(values.to_dict())


def test_a_low_score_can_be_favourable_and_those_who_declined_are_no_comparator():
    sexes = ["F"] * 50 + ["M"] * 50 + ["Decline to self-identify"] * 20
    table = pd.DataFrame(
        {"sex": sexes, "risk": [0] * 20 + [1] * 30 + [0] * 40 + [1] * 10 + [0] * 20}
    )
    result = fairaudit.audit(
        table,
        score="risk",
        groups="sex",
        favourable="low",
        analyses="impact",
        filing={"auditor": "A & B"},
    )
    assert metric(result, "selection_ratio", "sex")["value"][["F", "M"]].tolist() == [0.5, 1]
    result.save("audit")
    page = Path("audit/impact-summary.html").read_text()
    assert all(text in page for text in ("A &amp; B", "Distribution date", "0.500"))
    assert "median" not in page


@pytest.mark.parametrize(("column", "warned"), [("fair", True), ("risk", False)])
def test_a_correction_that_opens_an_adverse_impact_is_flagged(column, warned):
    table = people(2000, 300, slope=0).eval(f"{column} = {column} - 8 * (sex == 'F')")
    result = corrected(table, attributes=[], groups="sex", threshold=50, favourable="high")
    message = "For sex F, the correction lowers the impact ratio"
    assert (message in str(result.summary["findings"])) == warned


def test_an_answer_with_a_not_in_it_is_still_an_answer():
    answers = [
        *("No, I do not have a disability", "I do not identify as a veteran", "Not self-employed"),
        *("Not Hispanic or Latino", "Definitely Declining", "Refuse collection", "Unmarried"),
    ]
    silences = [
        *("Declined", "I decline to self-identify", "Refused", "Prefer not to say", "Undisclosed"),
        *("I do not want to answer", "I don't wish to answer", "Did not disclose", "Don't know"),
        *("Not specified", "Other/Unknown", "Chose not to disclose", "No response", "Not known"),
    ]
    table = pd.DataFrame({"status": np.repeat(answers + silences, 20), "hired": [0, 1] * 210})
    result = fairaudit.audit(table, score="hired", groups="status")
    assert set(metric(result, "selection_rate", "status").index) == set(answers)
    assert "Undisclosed" in str(result.summary["findings"])


@pytest.mark.usefixtures("unrounded")
def test_adjusted_gaps_are_those_of_least_squares():
    table = people().eval("risk = risk - 3 * (sex == 'F')")
    result = measured(table, attributes=[], groups="sex", controls=["truth", "region"], fair=None)
    smaller = table["sex"].value_counts().idxmin()
    fit = smf.ols(
        "risk ~ other + truth + region", table.assign(other=(table["sex"] == smaller) * 1)
    )
    fit = fit.fit(cov_type="HC3")
    raw, adjusted = (
        metric(result, name, "sex").loc[smaller] for name in ("raw_gap", "adjusted_gap")
    )
    assert adjusted["value"] == pytest.approx(fit.params["other"])
    assert adjusted[["lower", "upper"]].tolist() == pytest.approx(
        fit.conf_int().loc["other"].tolist(), abs=0.01
    )
    explained = metric(result, "explained", "sex")["value"].sum()
    assert explained == pytest.approx(raw["value"] - adjusted["value"])


@pytest.mark.usefixtures("unrounded")
def test_a_ratio_study_needs_only_estimates_and_prices(rng):
    price = rng.lognormal(12, 0.6, 800)
    estimate = 12 * price**0.8 * rng.lognormal(0, 0.15, 800)
    table = pd.DataFrame({"estimate": estimate, "price": price})
    result = fairaudit.audit(
        table, score="estimate", fair="price", analyses="ratio-study", correct=False
    )
    ratio = estimate / price
    median = np.median(ratio)
    expected = {
        "median_ratio": median,
        "cod": 100 * np.mean(np.abs(ratio - median)) / median,
        "prd": ratio.mean() / (estimate.sum() / price.sum()),
        "prb": np.polyfit(np.log2((estimate / median + price) / 2), ratio / median - 1, 1)[0],
    }
    assert {name: metric(result, name)["value"].item() for name in expected} == pytest.approx(
        expected
    )
    assert result.summary["analyses"]["ratio-study"]["status"] == "fail"


def test_kappa_is_scikit_learns_and_raters_may_come_as_a_long_table(rng):
    table = people(800, slope=0)
    for name, lean in (("a", 0), ("b", 0.04), ("risk", 0)):
        table[name] = np.round(
            table["truth"] / 10 + lean * (table["age"] - 45) + rng.normal(0, 0.4, 800)
        )
    wide = measured(table, fair=["a", "b"], id="id", tolerance=0.1)
    grades = table[["a", "b"]].astype(int)
    kappa = cohen_kappa_score(grades["a"], grades["b"], weights="quadratic", labels=range(12))
    assert metric(wide, "rater_qwk")["value"].item() == pytest.approx(kappa, abs=1e-3)
    assert "raters-disagree" in codes(wide)
    long = table[["id", "a", "b"]].melt("id", var_name="who", value_name="fair")
    again = measured(table.drop(columns="fair"), labels=long, rater="who", id="id", tolerance=0.1)
    assert metric(again, "prmse")["value"].item() == pytest.approx(
        metric(wide, "prmse")["value"].item()
    )


@pytest.mark.usefixtures("unrounded")
def test_a_challenger_is_compared_on_the_same_labels(rng):
    table = people(2000, 2000).assign(new=lambda t: t["truth"] + rng.normal(0, 2, len(t)))
    result, labelled = measured(table, challenger="new", tolerance=1), table.dropna()
    old, new = (
        ((labelled[name] - labelled["fair"]) ** 2).mean() ** 0.5 for name in ("risk", "new")
    )
    assert metric(result, "rmse_change")["value"].iloc[-1] == pytest.approx(new - old)
    assert metric(result, "bias_change")["upper"].item() < 0


@pytest.mark.parametrize("name", statuses.AT_THE_LIMIT)
@pytest.mark.leaves_out("accuracy", "dependence")
def test_a_status_at_its_limit_is_seldom_sure(name):
    assert max(statuses.rates(name, audits=10)) <= 0.2


@pytest.mark.parametrize("name", statuses.BY_RATIO)
def test_equal_rates_seldom_fail_and_a_ratio_at_the_limit_seldom_passes(name):
    assert statuses.rates(name, 15, truth=1)[0] <= 0.2
    assert statuses.rates(name, 15, truth=0.8)[1] <= 0.2
