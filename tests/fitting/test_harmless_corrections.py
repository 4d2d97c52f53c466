"""The stored correction is the most accurate candidate that widens no group's gap."""

from functools import cache
from pathlib import Path

import numpy as np
import onnxruntime
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from scipy.special import expit

import fairaudit
from fairaudit.correction.onnx_file import onnx_bytes
from support import mse

pytestmark = pytest.mark.leaves_out("accuracy", "dependence")


ROWS, LABELS = 3000, 600
COLUMNS = {"score": "score", "fair": "fair", "groups": "race", "attributes": "age", "baselines": []}


def noisy(bias="2", merit="-8 * minority"):
    """The score is everyone's `truth`, a `bias`, and much noise."""
    rng = np.random.default_rng(1)
    table = pd.DataFrame({"minority": 1 * (rng.random(ROWS) < 0.3)})
    table["age"], table["race"] = rng.uniform(20, 70, ROWS), np.where(table["minority"], "B", "A")
    table["old"], table["tenure"] = 1 * (table["age"] > 45), rng.normal(table["age"], 3)
    table["weight"] = rng.lognormal(0, 0.5, ROWS)
    table["truth"] = rng.normal(55, 8, ROWS) + table.eval(merit)
    table["score"] = table["truth"] + table.eval(bias) + rng.normal(0, 7, ROWS)
    return table.assign(fair=table["truth"][:LABELS])


def audit(table, **settings):
    return fairaudit.audit(table, **(COLUMNS | settings))


def taken_at_equal_merit(table, corrected, group="minority"):
    changed = table.assign(change=corrected - table["score"])
    return -smf.ols(f"change ~ {group} + truth", changed).fit().params[group]


@cache
def biased_by_age():
    table = noisy("0.3 * (age - 45)")
    return table, audit(table)


@pytest.mark.parametrize("merit", ["-8 * minority", "-8 * old", "0"])
def test_an_offset_alone_gets_only_a_shift(merit):
    table = noisy(merit=merit)
    result = audit(table)
    advice = result.summary["correction"]
    assert (advice["recommended"], advice["candidate"], advice["uses"]) == (True, "shift", [])
    change = result.apply(table[["score"]])["corrected"] - table["score"]
    assert np.ptp(change) < 1e-9
    assert change[0] == pytest.approx(-2, abs=0.6)
    # The error that is reported is the shift's, and not that of the full fit.
    assert result.summary["methods"]["corrected"]["heldout_rmse"] == pytest.approx(7, rel=0.05)


def test_a_bias_is_removed_without_taking_from_a_group_at_equal_merit():
    table, result = biased_by_age()
    advice, corrected = result.summary["correction"], result.corrected["corrected"]
    assert (advice["reason"], advice["candidate"], advice["uses"]) == (
        "helps",
        "less-bias",
        ["age"],
    )
    assert abs(taken_at_equal_merit(table, corrected)) < 0.3
    assert abs(np.polyfit(table["age"], corrected - table["truth"], 1)[0]) < 0.05
    assert taken_at_equal_merit(table, result.estimates.loc["full-fit"].values) > 2


@pytest.mark.parametrize(("bias", "name"), [("2", "shift"), ("0.3 * (age - 45)", "less-bias")])
def test_a_simple_candidate_is_the_same_in_any_unit(bias, name):
    table = noisy(bias)
    in_points = audit(table)
    in_dollars = audit(table.assign(score=1000 * table["score"], fair=1000 * table["fair"]))
    assert in_dollars.summary["correction"]["candidate"] == name
    expected = 1000 * in_points.corrected["corrected"]
    assert np.allclose(in_dollars.corrected["corrected"], expected, rtol=0, atol=1)


FORMS = {
    "ratio": (lambda points: np.exp(points / 25), lambda score: 25 * np.log(score)),
    "probability": (lambda points: expit(points / 15 - 4), lambda p: 15 * np.log(p / (1 - p)) + 60),
    "difference": (pd.Series, pd.Series),
}


@pytest.mark.parametrize(
    "settings",
    [
        {"scale": "ratio"},
        {"scale": "probability"},
        {"weight": "weight"},
        {"blind": True, "features": "tenure"},
    ],
    ids=str,
)
def test_no_kind_of_correction_rescales_a_score_where_merit_differs(settings):
    table = noisy("0.3 * (age - 45)")
    to_scale, to_points = FORMS[settings.get("scale", "difference")]
    given = table.assign(score=to_scale(table["score"]), fair=to_scale(table["fair"]))
    result = audit(given, **settings)
    assert result.summary["correction"]["recommended"]
    corrected = to_points(result.corrected["corrected"])
    assert abs(taken_at_equal_merit(table, corrected)) < 0.3
    assert abs(np.polyfit(table["age"], corrected - table["truth"], 1)[0]) < 0.08
    assert onnx_bytes(result.correction)  # which checks itself against `predict`


def test_the_old_lose_nothing_at_equal_merit_when_a_groups_bias_is_removed():
    table = noisy("-5 * minority", merit="-10 * old")
    result = audit(table)
    corrected = result.corrected["corrected"]
    assert result.summary["correction"]["uses"] == ["race"]
    assert abs(taken_at_equal_merit(table, corrected, "old")) < 0.3
    assert taken_at_equal_merit(table, corrected) == pytest.approx(-5, abs=1.2)


def test_a_bias_where_two_columns_cross_is_removed_without_rescaling():
    table = noisy("6 * (2 * minority - 1) * (2 * old - 1)", merit="-16 * (weight > 1)")
    table["height"] = np.where(table["weight"] > 1, "tall", "short")
    result = audit(table, groups=["race", "old", "height"], attributes=[])
    assert result.summary["correction"]["candidate"] == "less-bias"
    gaps = (result.corrected["corrected"] - table["truth"]).groupby([table["race"], table["old"]])
    assert gaps.mean().abs().max() < 1.5


def test_the_full_fit_stays_where_it_harms_nobody_and_drops_a_column_that_gains_nothing():
    table = noisy("0.3 * (age - 45)", merit="0")
    result = audit(table)
    advice = result.summary["correction"]
    assert (advice["reason"], advice["candidate"], advice["uses"]) == ("helps", "full", ["age"])
    best = 8 * 7 / np.hypot(8, 7)
    assert mse(result.corrected["corrected"], table["truth"]) ** 0.5 < 1.03 * best
    as_a, as_b = (result.apply(table.assign(race=race)) for race in "AB")
    pd.testing.assert_frame_equal(as_a, as_b)
    again = result.correction.predict(table[["score", "age"]], reestimate=True)["corrected"]
    assert mse(again, as_a["corrected"]) < 0.1


def test_a_named_method_is_stored_as_it_is_and_refused_for_its_harm():
    table, _ = biased_by_age()
    result = audit(table, refiner="gp")
    advice = result.summary["correction"]
    assert (advice["reason"], advice["candidate"]) == ("widens-gap", "full")
    (row,) = (row for row in advice["at_equal_label"] if row["where"] == "B")
    taken = taken_at_equal_merit(table, result.corrected["corrected"])
    assert row["widened"]
    assert row["change"]["lower"] - 0.3 < -taken < row["change"]["upper"] + 0.3
    with pytest.raises(fairaudit.InputError, match="widens a group's gap"):
        result.apply(table)
    assert audit(noisy(), correction="linear").summary["correction"]["reason"] == "offset-only"


def test_a_bias_that_cannot_be_removed_without_harm_gets_no_recommendation():
    """At equal merit the groups are scored alike, and the score is drawn to the middle."""
    table = noisy("0", merit="-12 * minority")
    table["score"] = 0.5 * table["truth"] + 25 + (table["score"] - table["truth"]) / 1.5
    result = audit(table)
    assert result.summary["verdict"] == "fail"
    assert result.summary["correction"]["reason"] == "widens-gap"
    result.save("audit")
    page = Path("audit/report.html").read_text("utf-8")
    assert "widens a gap between people with the same label" in page


def test_losses_are_not_priced_by_a_group_for_a_trifle():
    rng, rows = np.random.default_rng(0), 30_000
    table = pd.DataFrame({"age": rng.uniform(20, 70, rows), "race": rng.choice(["A", "B"], rows)})
    table["score"] = rng.lognormal(5, 0.3, rows)
    expected = table.eval("score * exp((45 - age) / 50) * (1 + 0.02 * (race == 'B'))")
    table["fair"] = 5 * expected * (rng.random(rows) < 0.2)
    advice = audit(table, scale="ratio").summary["correction"]
    assert (advice["recommended"], advice["uses"]) == (True, ["age"])


def test_a_small_bias_within_the_tolerance_is_not_worth_its_column():
    table = noisy("1.2 * (minority - 0.3)").eval("fair = truth")
    result = audit(table, tolerance=3, attributes=[])
    assert result.summary["groups"]["race"]["highest"]["lower"] > 0
    assert not result.summary["correction"]["recommended"]


def test_a_risk_may_take_in_a_column_that_it_lacked():
    """People with the same outcome then differ more by age, as their true risks do."""
    rng = np.random.default_rng(0)
    table = noisy().assign(score=expit(rng.normal(-1, 1, ROWS)))
    risk = expit(np.log(table["score"] / (1 - table["score"])) + (table["age"] - 45) / 15)
    result = audit(table.assign(fair=1.0 * (rng.random(ROWS) < risk)))
    assert result.summary["correction"]["recommended"]
    assert mse(result.corrected["corrected"], risk) < 0.1 * mse(table["score"], risk)


@pytest.mark.parametrize(("bias", "uses"), [(0.4, []), (5, ["race"])])
def test_a_precise_score_takes_in_a_column_only_for_a_bias_that_matters(bias, uses):
    """Even the smaller bias is sure, and is more than 1% of the error."""
    table = noisy(merit="0")
    noise = (table["score"] - table["truth"] - 2) / 7
    table["score"] = table["truth"] + 5 + bias * table["minority"] + noise
    result = audit(table.eval("fair = truth"), tolerance=2)
    advice = result.summary["correction"]
    assert (advice["recommended"], advice["uses"]) == (True, uses)
    assert (advice["candidate"] == "shift") == (not uses)
    assert mse(result.corrected["corrected"], table["truth"]) ** 0.5 == pytest.approx(1, abs=0.04)


def noisy_risks(seed, merit):
    """The score is the true `risk` with noise and a bias by age, and the labels are outcomes."""
    rng, rows = np.random.default_rng(seed), 4000
    table = pd.DataFrame({"race": rng.choice(["B", "A"], rows), "age": rng.uniform(20, 70, rows)})
    table["minority"] = 1 * (table["race"] == "B")
    logit = rng.normal(-1, 1, rows) + merit * table["minority"]
    table["risk"], table["fair"] = expit(logit), 1 * (rng.random(rows) < expit(logit))
    return table.assign(score=expit(logit + rng.normal(0, 1, rows) + (table["age"] - 45) / 30))


def test_the_column_along_which_the_verdict_fails_is_kept():
    """Outcomes are so noisy that the bias by age is less than 1% of the error."""
    table = noisy_risks(1, merit=1)
    result = audit(table)
    assert result.summary["attributes"]["age"]["verdict"] == "fail"
    assert "age" in result.summary["correction"]["uses"]
    left = result.corrected["corrected"] - table["risk"]
    assert (left - left.mean()).groupby(table["age"] // 10).mean().abs().max() < 0.03


@pytest.mark.parametrize("seed", [0, 1, 4])
def test_outcomes_excuse_no_column_that_shows_no_bias(seed):
    table = noisy_risks(seed, merit=1)
    result = audit(table)
    advice = result.summary["correction"]
    assert (advice["recommended"], advice["uses"]) == (True, ["age"])
    table = table.assign(truth=table["risk"])
    assert abs(taken_at_equal_merit(table, result.corrected["corrected"])) < 0.01


def test_a_named_method_is_refused_for_a_column_that_outcomes_do_not_excuse():
    advice = audit(noisy_risks(1, merit=1), refiner="gp").summary["correction"]
    assert advice["reason"] == "widens-gap"


def test_what_is_stored_and_exported_is_the_chosen_candidate(cli):
    table, result = biased_by_age()
    result.save("audit")
    for name in ("model.safetensors", "model.onnx"):
        assert cli("export audit -o", name).code == 0
    assert cli("verify audit --rerun").code == 0
    expected, rows = result.corrected["corrected"], table[["score", "age"]]
    loaded = fairaudit.Correction.load("model.safetensors")
    for correction in (loaded, fairaudit.fit(table, **COLUMNS)):
        np.testing.assert_allclose(correction.predict(rows)["corrected"], expected)
    assert loaded.predict(rows.iloc[0].to_dict())["corrected"][0] == pytest.approx(expected[0])
    session = onnxruntime.InferenceSession("model.onnx")
    for given in (rows.assign(race=""), table[["score", "age", "race"]]):
        feeds = {name: given[name].to_numpy() for name in given}
        np.testing.assert_allclose(session.run(["corrected"], feeds)[0], expected)
