"""The `error-rates` analysis, against fairlearn, scikit-learn, statsmodels and planted truths."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from fairlearn.metrics import MetricFrame, false_negative_rate, false_positive_rate
from sklearn.metrics import precision_score
from statsmodels.stats.proportion import proportion_confint

import fairaudit
from fairaudit.errors import InputError
from tests.support import codes, metric

pytestmark = pytest.mark.leaves_out("dependence")


ORACLES = {
    "false_positive_rate": false_positive_rate,
    "false_negative_rate": false_negative_rate,
    "precision": precision_score,
}


def audit(table, **settings):
    usual = {"score": "score", "fair": "label", "groups": "race", "analyses": "error-rates"}
    return fairaudit.audit(table, **usual | {"correct": False} | settings)


def outcome(result):
    return result.summary["analyses"]["error-rates"]


def confusion(**counts):
    """By race: the true negatives, false positives, false negatives and true positives."""
    cells = [(race, label, score) for race in counts for label in (0, 1) for score in (0, 1)]
    table = pd.DataFrame(cells, columns=["race", "label", "score"])
    return table.loc[table.index.repeat(np.ravel(list(counts.values())))].reset_index(drop=True)


def risks(rng, rows=3000, shift=0.8):
    """A perfectly calibrated risk, which is higher for race B."""
    race, age = rng.choice(["A", "B"], rows), rng.uniform(20, 70, rows)
    risk = 1 / (1 + np.exp(-rng.normal(shift * (race == "B") - 0.5, 1.2)))
    label = 1 * (rng.random(rows) < risk)
    return pd.DataFrame({"race": race, "age": age, "score": risk, "label": label})


def page_of(result):
    result.save("audit")
    return Path("audit/report.html").read_text()


UNEQUAL = {"A": (1155, 345, 480, 520), "B": (990, 810, 532, 1368)}


@pytest.mark.usefixtures("unrounded")
def test_rates_and_differences_are_fairlearns_at_every_cut_off(rng):
    table = risks(rng, 900).assign(w=rng.uniform(1, 3, 900))
    result = audit(table, threshold=[0.3, 0.6], weight="w")
    for cut in (0.3, 0.6):
        expected = MetricFrame(
            metrics=ORACLES,
            y_true=table["label"],
            y_pred=1 * (table["score"] >= cut),
            sensitive_features=table["race"],
            sample_params={name: {"sample_weight": table["w"]} for name in ORACLES},
        ).by_group
        for name, rates in expected.items():
            assert metric(result, name, "race")["value"][f"B × {cut}"] == pytest.approx(rates["B"])
            difference = metric(result, f"{name}_difference", "race")["value"][f"B × {cut}"]
            assert difference == pytest.approx(rates["B"] - rates["A"])


@pytest.mark.usefixtures("unrounded")
def test_within_strata_a_difference_is_the_fixed_effects_coefficient(rng):
    table = risks(rng).assign(court=lambda t: 2 * (t["race"] == "B") + rng.integers(3, size=len(t)))
    table["score"] = 1 * (
        rng.random(len(table)) < 0.05 + 0.12 * table["court"] + 0.4 * table["label"]
    )
    fit = smf.ols("score ~ race + C(court)", table.query("label == 0")).fit()
    result = audit(table, strata="court")
    difference = metric(result, "false_positive_rate_difference", "race")["value"]["B"]
    assert difference == pytest.approx(fit.params["race[T.B]"])
    assert outcome(result)["status"] != "fail"
    assert outcome(audit(table))["status"] == "fail"


@pytest.mark.parametrize(
    ("favourable", "harmful"), [("low", "false positive"), ("high", "false negative")]
)
def test_45_against_23_percent_fails_and_the_page_explains_it(favourable, harmful):
    result = audit(confusion(**UNEQUAL), favourable=favourable)
    assert result.status == outcome(result)["status"] == "fail"
    headline, page = outcome(result)["headline"], page_of(result)
    assert headline.startswith(f"The {harmful} rate")
    assert "race B (45.0% against 23.0% for the others)" in headline
    assert f"it is a {harmful} that harms" in page
    assert "51.4% for race B and 40.0% for race A" in page


def test_the_limit_is_an_option_and_a_named_comparator_is_used():
    table = confusion(**UNEQUAL, C=(3080, 920, 1440, 1560))
    options = {"error-rates": {"most_difference": 0.3}}
    result = audit(table, options=options, comparator={"race": "B"})
    assert outcome(result)["status"] == "pass"
    differences = metric(result, "false_positive_rate_difference", "race")["value"]
    assert differences.to_dict() == pytest.approx({"A": -0.22, "C": -0.22})


def test_a_calibrated_score_is_described_unless_the_analysis_is_named(rng):
    table = risks(rng)
    unnamed = audit(table, threshold=0.5, analyses=[])
    assert outcome(unnamed)["status"] is None
    assert unnamed.status != "fail"
    assert metric(unnamed, "false_positive_rate_difference", "race")["lower"]["B"] > 0.1
    assert outcome(audit(table, threshold=0.5))["status"] == "fail"


def test_equal_error_rates_pass_though_precision_differs():
    result = audit(confusion(A=(3200, 800, 200, 800), B=(800, 200, 800, 3200)))
    assert outcome(result)["status"] == "pass"
    assert metric(result, "precision_difference", "race")["value"]["B"] > 0.4


def test_a_fault_at_the_first_of_two_cut_offs_fails(rng):
    table = confusion(A=(900, 100, 100, 900), B=(900, 100, 100, 900))
    table["score"] = 0.1 + 0.8 * table["score"]
    table.loc[table.query("race == 'B' and label == 0").index[:400], "score"] = 0.5
    assert outcome(audit(table, threshold=0.7))["status"] == "pass"
    assert "at the cut-off of 0.3" in outcome(audit(table, threshold=[0.3, 0.7]))["headline"]
    assert outcome(audit(table, threshold=[0.3, 0.7]))["status"] == "fail"


def test_a_score_that_falls_with_the_label_has_its_low_side_positive(rng):
    table = risks(rng)
    rising = audit(table, threshold=0.5)
    points = table.assign(score=800 - 400 * table["score"])
    falling = audit(points, threshold=600, calibrate=True, favourable="high")
    for name in ORACLES:
        assert metric(falling, name, "race")["value"].equals(metric(rising, name, "race")["value"])
    assert "score below the cut-off of 600. That is the unfavourable side" in page_of(falling)


def test_two_categories_far_apart_fail_though_each_is_near_the_average():
    counts = {f"m{i}": (7300, 2700, 1000, 4000) for i in range(4)}
    result = audit(confusion(a=(8000, 2000, 1000, 4000), z=(6600, 3400, 1000, 4000), **counts))
    assert set(metric(result, "false_positive_rate_difference", "race")["status"]) == {"pass"}
    assert "race z (34.0% against 20.0% for race a)" in outcome(result)["headline"]


def test_an_intersection_and_a_range_can_fail(rng):
    table = risks(rng, 8000, 0).assign(sex=rng.choice(["F", "M"], 8000))

    def flagging(harmed):
        wrong = rng.random(8000) < 0.05 + 0.4 * harmed
        return table.assign(score=np.where(wrong, 1 - table["label"], table["label"]))

    crossed = flagging((table["race"] == "B") == (table["sex"] == "F"))
    failing = audit(crossed, groups=["race", "sex"]).comparisons.query(
        "analysis == 'error-rates' and status == 'fail'"
    )
    assert set(failing["along"]) == {"race × sex"}
    aged = outcome(audit(flagging(table["age"] > 65), attributes="age"))
    assert aged["status"] == "fail"
    assert "and over" in aged["headline"]


@pytest.mark.parametrize("false_positives", [10, 230])
@pytest.mark.parametrize("negatives", [0, 8])
def test_no_errors_in_eight_or_no_negatives_neither_pass_nor_fail(negatives, false_positives):
    table = confusion(
        A=(1000 - false_positives, false_positives, 50, 950), B=(negatives, 0, 25, 475)
    )
    result = audit(table)
    assert outcome(result)["status"] == "inconclusive"
    row = metric(result, "false_positive_rate_difference", "race").loc["B"]
    if negatives:
        exact = proportion_confint(0, 8, method="beta")[1]
        assert metric(result, "false_positive_rate", "race")["upper"]["B"] == pytest.approx(
            exact, abs=0.01
        )
        assert row["upper"] >= exact - false_positives / 1000
    else:
        assert pd.isna(row["value"])


def test_the_errors_of_three_people_cannot_be_read_or_solved_for(rng):
    def published(flagged):
        table = confusion(
            A=(800, 200, 50, 450), B=(801, 199, 50, 450), C=(3 - flagged, flagged, 9, 51)
        )
        rows = audit(table).metrics().query("analysis == 'error-rates'")
        return rows.set_index(["metric", "where"])["value"]

    one, two = published(1), published(2)
    assert (
        one[[(name, "C") for name in ("false_positive_rate", "precision", "base_rate")]]
        .isna()
        .all()
    )
    assert one.equals(two)


def test_labels_drawn_by_the_decision_are_weighted_back(rng):
    table = confusion(A=(8000, 2000, 1000, 4000), B=(8000, 2000, 1000, 4000))
    table["chance"] = np.where((table["race"] == "B") & (table["score"] == 0), 0.2, 0.8)
    table["label"] = table["label"].where(rng.random(len(table)) < table["chance"])
    assert outcome(audit(table))["status"] == "inconclusive"
    result = audit(table, inclusion_probability="chance")
    assert metric(result, "false_positive_rate", "race")["value"]["B"] == pytest.approx(
        0.2, abs=0.02
    )
    assert outcome(result)["status"] == "pass"


def test_labels_for_only_one_side_of_the_cut_off_give_no_rates(rng):
    table = risks(rng)
    table["label"] = table["label"].where(table["score"] < 0.5)
    found = outcome(audit(table, threshold=0.5, chosen_by="score"))
    assert (found["status"], found["metrics"]) == ("inconclusive", [])


def test_a_table_of_counts_gives_what_its_people_do():
    table = confusion(**UNEQUAL)
    counted = audit(table.value_counts().reset_index(), count="count")
    assert outcome(counted)["metrics"] == outcome(audit(table))["metrics"]


def test_chances_are_updated_for_the_label_where_base_rates_differ(rng):
    chance = rng.beta(1, 1, 60_000)
    is_b = rng.random(len(chance)) < chance
    label = rng.random(len(chance)) < np.where(is_b, 0.7, 0.2)
    wrong = rng.random(len(chance)) < np.where(is_b & ~label, 0.45, 0.1)
    table = pd.DataFrame(
        {"A": 1 - chance, "B": chance, "label": 1 * label, "score": 1 * (label ^ wrong)}
    )
    result = audit(table, groups=[], group_probabilities={"race": ["A", "B"]})
    rates = metric(result, "false_positive_rate", "race")["value"]
    assert rates.to_dict() == pytest.approx({"A": 0.1, "B": 0.45}, abs=0.025)


def test_a_correction_that_parts_the_error_rates_is_not_recommended(rng):
    """The score has equal error rates, and calibrating it for each race takes those away."""
    race = rng.choice(["A", "B"], 3000)
    label = rng.random(3000) < np.where(race == "B", 0.7, 0.3)
    score = 1 / (1 + np.exp(-rng.normal(label - 0.5)))
    table = pd.DataFrame({"race": race, "label": 1 * label, "score": score})
    result = audit(table, threshold=0.5, scale="probability", correct=True, baselines=[])
    after = metric(result, "false_positive_rate_difference", "race", "after")
    assert after["status"]["B"] == "fail" != outcome(result)["status"]
    assert "correction-worsens-errors" in codes(result)


def test_a_calibrated_decision_is_cut_between_its_values_after_the_correction():
    table = confusion(A=(400, 100, 100, 400), B=(400, 100, 100, 400)).eval("score = 1 + score")
    result = audit(table, calibrate=True, correct=True, baselines=[])
    after = metric(result, "false_negative_rate", "race", "after")["value"]
    assert after.to_dict() == {"A": 0.2, "B": 0.2}


@pytest.mark.leaves_out()
def test_it_says_what_it_lacks(rng):
    table = risks(rng, 300)
    with pytest.raises(InputError, match="cut-off"):
        audit(table)
    graded = table.assign(label=rng.random(300))
    with pytest.raises(InputError, match="all 0 or 1"):
        audit(graded, threshold=0.5)
    unnamed = audit(graded, threshold=0.5, analyses=[])
    assert "analysis-not-run" not in codes(unnamed)
    assert "Error rates" not in page_of(unnamed)


def with_false_positives(**rates):
    """4,000 negatives and 1,000 positives of each race, with these false positive rates."""
    hits = {race: round(4000 * rate) for race, rate in rates.items()}
    return confusion(**{race: (4000 - hit, hit, 100, 900) for race, hit in hits.items()})


@pytest.mark.parametrize("comparator", [{}, {"race": "A"}])
@pytest.mark.parametrize(
    ("high", "low", "status"),
    [(0.275, 0.125, "fail"), (0.25, 0.145, "inconclusive"), (0.23, 0.17, "pass")],
)
def test_every_pair_is_judged_whoever_is_the_comparator(comparator, high, low, status):
    result = audit(with_false_positives(A=0.2, B=high, C=low), comparator=comparator)
    assert outcome(result)["status"] == status
    pair = metric(result, "false_positive_rate_widest_difference", "race").loc["B"]
    assert (pair["value"], pair["status"]) == (pytest.approx(high - low, abs=0.006), status)
    promised = "at most 10 points between any two categories of race"
    assert (promised in outcome(result)["headline"]) == (status == "pass")


def test_a_pair_that_is_apart_only_within_strata_fails():
    north = with_false_positives(A=0.2, B=0.28, C=0.12)
    south = with_false_positives(A=0.4, C=0.32)
    table = pd.concat([north.assign(court="north"), south.assign(court="south")])
    result = audit(table, strata="court", comparator={"race": "A"})
    assert outcome(result)["status"] == "fail"
    assert "from race C" in outcome(result)["headline"]


def test_a_failing_intersection_is_set_against_the_comparators():
    women, men = with_false_positives(A=0.29, B=0.2), with_false_positives(A=0.2, B=0.13)
    table = pd.concat([women.assign(sex="F"), men.assign(sex="M")])
    result = audit(table, groups=["race", "sex"], comparator={"race": "B", "sex": "M"})
    headline = outcome(result)["headline"]
    assert "race A and sex F (" in headline
    assert "against 13.0% for race B and sex M)" in headline


def test_a_range_is_told_by_its_extent_and_a_searched_one_allows_for_the_search():
    """At each age from 65, 18 of 40 negatives are flagged, but by chance 25 at 72 and at 73."""
    flagged = dict.fromkeys(range(20, 65), 6) | dict.fromkeys(range(65, 75), 18)
    flagged |= {72: 25, 73: 25}
    table = confusion(**{str(age): (40 - hit, hit, 3, 17) for age, hit in flagged.items()})
    result = audit(table.assign(age=table["race"].astype(int)), groups=[], attributes="age")
    assert "age 61 to 74 (39% against 15.0% for the others)" in outcome(result)["headline"]
    picked = metric(result, "false_positive_rate", "age").loc["72 to 73"]
    assert picked["lower"] < 0.45 < proportion_confint(50, 80, method="beta")[0]
    assert (
        metric(result, "false_positive_rate_difference", "age")["lower"]["72 to 73"] < 0.45 - 0.19
    )
    blocks = list(result.report)
    (shown,) = [b for b in blocks if getattr(b, "caption", "").startswith("Error rates by age")]
    starts = [int(row[0].split()[0]) for row in shown.rows]
    assert starts == sorted(starts)
    (curve,) = [b for b in blocks if getattr(b, "name", "").endswith("-curve")]
    false_positives = curve.series[0]
    assert list(false_positives.x) == sorted(set(false_positives.x))
    assert list(false_positives.y[:7]) == [0.15] * 7
    assert false_positives.y[-1] == pytest.approx(122 / 240, abs=0.005)


@pytest.mark.parametrize("favourable", ["low", "high"])
def test_the_flagged_levels_are_named_at_each_cut_off(favourable):
    counts = {"A": (800, 100, 100, 100, 200, 700), "B": (500, 100, 400, 100, 200, 700)}
    levels = ["Low", "Med", "High"]
    cells = [(race, label, level) for race in counts for label in (0, 1) for level in levels]
    table = pd.DataFrame(cells, columns=["race", "label", "score"])
    table["count"] = np.ravel(list(counts.values()))
    result = audit(table, count="count", levels=levels, calibrate=True, favourable=favourable)
    rates = metric(result, "false_positive_rate", "race")["value"]
    assert (rates["B × Med"], rates["B × High"]) == (0.5, 0.4)
    assert "race B when High is flagged (40" in outcome(result)["headline"]
    assert "race B when Med or High is flagged (50" in outcome(result)["headline"]
    order = ("Med or High", "High") if favourable == "high" else ("High", "Med or High")
    assert "rated {} at one cut-off and {} at the next".format(*order) in page_of(result)


@pytest.mark.parametrize(("positives", "explained"), [(900, False), (1800, True)])
def test_calibration_explains_a_difference_only_where_base_rates_differ(positives, explained):
    result = audit(confusion(A=(1600, 400, 100, 800), B=(1100, 900, 100, positives - 100)))
    assert outcome(result)["status"] == "fail"
    assert ("need not mean that the score is miscalibrated" in page_of(result)) == explained


def test_where_low_levels_are_favourable_a_selection_rate_counts_downward(rng):
    table = risks(rng, 300)
    levels = ["Low", "Med", "High"]
    table["score"] = pd.cut(table["score"], [0, 0.3, 0.6, 1], labels=levels).astype(str)
    result = audit(table, levels=levels, calibrate=True, favourable="low")
    assert "share of a category that is at a step or below it" in page_of(result)
