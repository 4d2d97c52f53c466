"""What the labels are, who got one, and how much a pass promises."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

import fairaudit
from benchmarks import oracles
from support import codes, corrected, measured, people

pytestmark = pytest.mark.leaves_out("dependence")


BY_RACE = {"attributes": [], "groups": "race", "tolerance": 1}


def asked(table, **settings):
    with pytest.raises(fairaudit.InputError) as question:
        measured(table, **settings)
    return str(question.value)


def test_the_kind_of_label_is_asked_only_where_it_decides(rng):
    minority, skill = rng.random(12_000) < 0.3, rng.normal(0, 4, 12_000)
    table = pd.DataFrame({"race": np.where(minority, "B", "A"), "risk": 50 + skill})
    table["fair"] = rng.normal(50 + skill * ~minority, 6)
    assert "--label-kind outcome" in asked(table, **BY_RACE)
    assert measured(table, **BY_RACE, label_kind="outcome").verdict == "fail"
    assert measured(table, **BY_RACE, label_kind="fair-score").verdict != "fail"
    assert measured(table.assign(risk=table["risk"] + 5 * minority), **BY_RACE).status == "fail"


@pytest.mark.parametrize("oracle", oracles.ORACLES)
def test_a_score_that_could_not_be_better_does_not_fail_and_a_biased_one_does(oracle):
    given = people(3000), ["age"], ["sex", "region"], oracle
    assert {oracles.status(*given, seed) for seed in range(3)} <= {"pass", "inconclusive"}
    assert oracles.status(*given, 0, bias=2) == "fail"


def test_a_lower_auc_is_no_fault_where_the_risks_are_more_alike(rng):
    alike = rng.random(8000) < 0.4
    table = pd.DataFrame({"race": np.where(alike, "B", "A")})
    table["risk"] = expit(rng.normal(-1, np.where(alike, 0.2, 2)))
    table["fair"] = 1 * (rng.random(8000) < table["risk"])
    result = measured(table, attributes=[], groups="race", analyses="accuracy")
    assert (result.status, "accuracy-explained" in codes(result)) == ("inconclusive", True)


@pytest.mark.parametrize("flaw", ["constant score", "noisier outcomes"])
def test_errors_that_a_perfect_score_could_have_give_no_fail_and_no_pass(rng, flaw):
    minority, mean = rng.random(4000) < 0.4, rng.normal(50, 10, 4000)
    table = pd.DataFrame({"race": np.where(minority, "B", "A"), "risk": mean})
    table["fair"] = rng.normal(mean, np.where(minority & (flaw == "noisier outcomes"), 9, 3))
    table.loc[minority & (flaw == "constant score"), "risk"] = 50
    result = measured(table, **BY_RACE | {"tolerance": 2}, label_kind="outcome")
    assert (result.status, "accuracy-explained" in codes(result)) == ("inconclusive", True)


@pytest.mark.parametrize("coarsen", [np.floor, np.round, lambda risk: 5 * (risk // 5)])
def test_labels_that_are_the_score_made_coarse_earn_no_pass(coarsen):
    table = people(1500).assign(fair=lambda table: coarsen(table["risk"]))
    result = measured(table, tolerance=1, label_kind="outcome")
    assert (result.status, "labels-copy-scores" in codes(result)) == ("inconclusive", True)


@pytest.mark.parametrize("unit", [1, 1000])
def test_a_mean_loss_with_a_count_is_one_observation_in_any_unit(rng, unit):
    count, mean = rng.integers(20, 60, 200), rng.uniform(0.1, 0.3, 200)
    table = people(200, 0).assign(n=count, risk=unit * mean)
    table["fair"] = unit * rng.gamma(count / 4, 4 * mean) / count
    given = {"count": "n", "tolerance": 0.01 * unit, "scale": "difference"}
    assert "--label-kind outcome" in asked(table, **given)
    assert measured(table, **given, label_kind="outcome").status == "inconclusive"


def test_a_score_whose_noise_grows_with_it_is_asked_about(rng):
    high = rng.random(4000) < 0.3
    fair = rng.lognormal(3 + high, 0.5)
    table = pd.DataFrame(
        {"race": np.where(high, "B", "A"), "fair": fair, "risk": fair * rng.normal(1, 0.1, 4000)}
    )
    assert "--label-kind" in asked(table, **BY_RACE)
    assert measured(table, **BY_RACE, label_kind="fair-score").status == "fail"


@pytest.mark.parametrize("column", ["race", "risk", "office"])
def test_a_selection_settles_nothing_until_it_is_declared(rng, column):
    table = people(8000, 0).assign(
        race=rng.choice(["A", "B"], 8000), office=rng.integers(3, size=8000)
    )
    table["age"] += 5 * table["office"]
    table["office"] = table["office"].map(dict(enumerate("xyz")))
    chance = {
        "race": np.where(table["race"] == "B", 0.6, 0.15),
        "risk": expit((table["truth"] - 52) / 8),
        "office": np.where(table["office"] == "z", 0.6, 0.1),
    }[column]
    table["fair"] = pd.Series(rng.normal(table["truth"], 2)).where(rng.random(8000) < chance)
    given = {"attributes": "age", "groups": "race", "tolerance": 1.5, "label_kind": "outcome"}
    for bias, status in ((0, "pass"), (5, "fail")):
        table["risk"] = table["truth"] + bias * (table["race"] == "B")
        found = measured(table, **given)
        assert (found.status, "--chosen-by" in str(found.summary["findings"])) == (
            "inconclusive",
            True,
        )
        assert not found.summary["affected"] and "fail" not in set(found.comparisons["status"])
        if column != "risk" or not bias:
            assert measured(table, **given, chosen_by=column).status == status


def test_people_whom_the_declared_columns_gave_no_chance_bar_a_pass():
    table = people(4000, 4000, slope=0)
    table["fair"] = table["fair"].mask(table["region"] == "west")
    result = measured(table, tolerance=3, chosen_by="region")
    assert (result.status, "labels-do-not-cover" in codes(result)) == ("inconclusive", True)


def test_censored_outcomes_get_no_correction_and_their_weights_remove_the_offset(rng):
    age = rng.uniform(50, 90, 6000)
    hazard = 0.01 * np.exp(0.06 * (age - 50) + rng.normal(0, 0.4, 6000))
    event, lost = rng.exponential(1 / hazard), rng.uniform(0, 25, 6000)
    table = pd.DataFrame({"age": age, "risk": 1 - np.exp(-10 * hazard)})
    table["fair"] = np.where(lost >= np.minimum(event, 10), event <= 10, np.nan)
    result = corrected(table, attributes="age", tolerance=0.02)
    assert result.summary["correction"]["reason"] == "labels-in-doubt"
    table["seen"] = 1 - np.minimum(event, 10) / 25
    weighted = measured(table, attributes="age", inclusion_probability="seen")
    assert not {"offset", "labels-unrepresentative"} & codes(weighted)


@pytest.mark.parametrize("digits", [0, 3])
def test_copies_that_decide_the_verdict_leave_it_open(rng, digits):
    table = people(3000).assign(truth=rng.normal(6, 1.6, 3000))
    table["risk"] = rng.normal(table["truth"] - (table["sex"] == "F"), 0.5).round(digits)
    table["fair"] = table["truth"].round().where(table.index < 400, table["risk"].round())
    given = {"attributes": [], "groups": "sex"}
    result = measured(table, **given)
    assert (result.status, "labels-partly-copied" in codes(result)) == ("inconclusive", True)
    assert measured(table, **given, independent_labels=True).status == "pass"
    assert measured(table.assign(fair=table["fair"][:400]), **given).status == "fail"


def test_a_doubt_about_rounded_copies_says_so_and_names_its_setting(rng):
    table = people(3000).assign(truth=rng.normal(6, 1.6, 3000))
    table["risk"] = rng.normal(table["truth"] - (table["sex"] == "F"), 0.5)
    table["fair"] = table["truth"].round().where(table.index < 400, table["risk"].round())
    with pytest.raises(AssertionError, match=r"row's rounded score.*independent_labels=True"):
        measured(table, attributes=[], groups="sex").require()


@pytest.mark.parametrize(("lift", "status"), [(0, "pass"), (0.3, "fail")])
@pytest.mark.parametrize("target", ["counts", "ratings", "mostly zero"])
def test_ordinary_targets_that_often_equal_the_rounded_score_are_no_copies(
    rng, target, lift, status
):
    man, merit = rng.integers(2, size=8000), rng.normal(size=8000)
    mean = np.exp(-0.8 + 0.8 * man + 0.3 * merit)
    if target == "counts":
        fair = rng.poisson(mean)
    elif target == "ratings":
        mean = 2.5 + 0.4 * man + np.tanh(merit) / 2
        fair = 1 + rng.binomial(4, (mean - 1) / 4)
    else:
        fair = mean * rng.uniform(1, 3, 8000) * (rng.random(8000) < 0.5)
    table = pd.DataFrame({"man": man, "fair": fair, "risk": mean + lift * (1 - man)})
    result = measured(table, attributes=[], groups="man", tolerance=0.1)
    assert (result.status, "labels-partly-copied" in codes(result)) == (status, False)


def test_a_forests_sure_probabilities_are_no_copies_of_the_outcomes(rng):
    table = people(4000).assign(risk=rng.beta(0.2, 0.5, 4000).round(1))
    table["fair"] = 1 * (rng.random(4000) < table["risk"].clip(0.03, 0.97))
    assert measured(table, attributes=[], groups="sex", tolerance=0.1).status == "pass"


@pytest.mark.parametrize("copied", ["everywhere", "where the bias is"])
def test_rounded_copies_among_honest_ratings_give_no_false_pass(rng, copied):
    table = people(4000).assign(truth=rng.normal(5, 1, 4000))
    wronged = (table["sex"] == "F") & (table["age"] > 55)
    table["risk"] = table["truth"] - 1 * wronged
    honest = rng.normal(table["truth"], 0.7).round()
    is_copy = rng.random(4000) < 0.7 if copied == "everywhere" else wronged
    table["fair"] = table["risk"].round().where(is_copy, honest)
    given = {"attributes": "age", "groups": "sex", "tolerance": 0.45, "label_kind": "fair-score"}
    assert measured(table.assign(fair=honest), **given).status == "fail"
    assert measured(table, **given, independent_labels=True).status == "pass"
    assert measured(table, **given).status == "inconclusive"


def test_a_small_group_whose_ratings_are_all_rounded_copies_gets_no_pass(rng):
    table = pd.DataFrame({"small": np.arange(300) < 30, "truth": rng.normal(5, 1, 300)})
    table["risk"] = table["truth"] - table["small"]
    table["fair"] = rng.normal(table["truth"], 0.8).round()
    table["fair"] = table["fair"].mask(table["small"], table["risk"].round())
    given = {"attributes": [], "groups": "small", "tolerance": 0.8, "label_kind": "fair-score"}
    assert measured(table, **given, independent_labels=True).status == "pass"
    assert measured(table, **given).status == "inconclusive"


def test_a_narrow_pass_allows_for_the_rounded_copies_that_few_labels_could_hide(rng):
    table = people(500).assign(risk=rng.uniform(1, 3, 500))
    table["fair"] = np.where(table.index < 50, table["risk"].round(), rng.poisson(table["risk"]))
    given = {"attributes": [], "groups": "sex", "label_kind": "fair-score"}
    bound = measured(table, **given, independent_labels=True).summary["largest_bias"]["upper"]
    narrow = measured(table, **given, tolerance=1.02 * bound)
    assert (narrow.status, "labels-partly-copied" in codes(narrow)) == ("inconclusive", True)
    assert measured(table, **given, tolerance=1.5 * bound).status == "pass"


def test_labels_that_are_often_exactly_right_can_pass(rng):
    table = people(4000, 4000).round()
    table["risk"] = table["fair"] + rng.normal(0, 3, 4000).round() * (rng.random(4000) < 0.35)
    assert measured(table, attributes="age", tolerance=2).status == "pass"


def test_an_analysis_must_pass_without_the_copies_too(rng):
    price = rng.lognormal(12, 0.5, 3000)
    table = pd.DataFrame(
        {"fair": price, "risk": price * rng.lognormal(0, 0.22, 3000) ** (rng.random(3000) < 0.7)}
    )
    given = {
        "attributes": [],
        "analyses": "ratio-study",
        "options": {
            "ratio-study": {"trim": False, "prb": (-1, 1), "vei": (-99, 99), "prd": (0, 2)}
        },
    }
    assert measured(table, **given, independent_labels=True).status == "pass"
    assert "labels-partly-copied" in codes(result := measured(table, **given))
    assert result.status == "inconclusive"


def test_a_rate_with_a_count_is_that_many_outcomes(rng):
    table = pd.DataFrame(
        {"risk": rng.choice([0.1, 0.2, 0.4], 4000), "age": rng.integers(20, 32, 4000)}
    )
    table["fair"] = 1 * (rng.random(4000) < table["risk"])
    cells = table.groupby(["risk", "age"])["fair"].agg(fair="mean", people="size").reset_index()
    counted = measured(cells, attributes="age", count="people")
    pd.testing.assert_frame_equal(counted.windows, measured(table, attributes="age").windows)


def test_an_inconclusive_verdict_says_what_is_ruled_out_and_which_promise_would_pass():
    table = people(3000, 3000, slope=0, noise=6)
    given = {"attributes": "age", "groups": "sex", "label_kind": "fair-score"}
    most = {
        one["share"]: one["most"] for one in measured(table, **given).summary["scope"]["ruled_out"]
    }
    assert most[0.5] < most[0.25] < most[0.1]
    for wide, narrow, words in ((0.25, 0.1, "a quarter"), (0.5, 0.25, "half")):
        given["tolerance"] = (most[wide] + most[narrow]) / 2
        result = measured(table, **given)
        screen = " ".join(getattr(block, "text", "") for block in result.report.sections[0].blocks)
        assert result.report.headline.startswith("No bias was found")
        assert f"--smallest-share {wide}" in screen
        coarser = measured(table, **given, smallest_share=wide)
        assert (coarser.status, f"holds {words} of" in coarser.report.headline) == ("pass", True)


@pytest.mark.parametrize("analyses", [[], ["adjusted-gap"], ["accuracy"]])
def test_a_coarser_promise_excuses_no_narrow_harm_that_shows(rng, analyses):
    table = people(4000, 4000, slope=0)
    table["risk"] += (table["age"] > 67) * rng.normal(8, 8, 4000)
    result = measured(table, attributes="age", tolerance=2, smallest_share=0.5, analyses=analyses)
    assert {result.verdict, *(result.summary["analyses"][n]["status"] for n in analyses)} == {
        "fail"
    }


def test_a_finer_promise_needs_the_labels_for_it():
    table, given = people(20_000, 300, slope=0), {"attributes": "age", "tolerance": 3}
    assert measured(table, **given).status == "pass"
    assert measured(table, **given, smallest_share=0.01).status == "inconclusive"
