"""Biases that a mean along each column misses, and labels that do not speak for everyone."""

import pytest
from scipy.special import expit
from sklearn.metrics import roc_auc_score

import fairaudit
from support import codes, corrected, measured, metric, people

pytestmark = pytest.mark.leaves_out("dependence")


BY = {"attributes": "age", "groups": ["sex", "region"], "tolerance": 2}
BIASES = {
    "crossed": "6 * (sex == 'F') * ((region == 'west') * 1 - (region == 'north') * 1)",
    "group by attribute": "-5 * (sex == 'F') * (age > 58)",
    "narrow": "-6 * (age > 68.5)",
    "by level": "-0.5 * (sex == 'F') * (truth - 50)",
}


def everyone(bias="0", rows=6000):
    return people(rows, rows, slope=0).eval(f"risk = risk + {bias}")


@pytest.mark.parametrize("kind", ["crossed", "group by attribute", "by level"])
@pytest.mark.leaves_out("accuracy", "dependence")
def test_a_hidden_bias_fails_and_the_correction_removes_it(kind):
    result = corrected(everyone(BIASES[kind], 4000), **BY | {"tolerance": 1.5})
    assert result.verdict == "fail"
    assert result.summary["correction"]["after"]["verdict"] == "pass"


@pytest.mark.parametrize("kind", BIASES)
@pytest.mark.leaves_out("accuracy", "dependence")
def test_a_hidden_bias_fails_on_probabilities(kind, rng):
    table = people(20_000, 20_000)
    truth = (table["truth"] - 55) / 10
    table["fair"] = 1.0 * (rng.random(20_000) < expit(truth))
    table["risk"] = expit(truth + table.eval(BIASES[kind]) / 5)
    assert measured(table, **BY | {"tolerance": 0.02}).verdict == "fail"


@pytest.mark.leaves_out("accuracy", "dependence")
def test_a_fail_names_the_plainest_description_once():
    def named(bias):
        affected = measured(everyone(bias), **BY).summary["affected"]
        return [set(one["clearest"]["where"]) for one in affected]

    assert named(BIASES["group by attribute"]) == [{"age", "sex"}]
    assert named("-6 * (age > 60)") == [{"age"}]


@pytest.mark.parametrize("noisy", ["risk", "fair"])
def test_noise_is_no_bias_where_merit_differs(noisy, rng):
    table = people(20_000, 20_000).eval("fair = truth + 10 * (sex == 'F')\nrisk = fair")
    table[noisy] += rng.normal(0, 8, 20_000)
    assert measured(table, **BY).status == "pass"


def test_a_score_that_is_useless_for_some_fails_by_accuracy(rng):
    table = everyone()
    table["risk"] = table["risk"].mask(table["age"] > 60, rng.normal(50, 10, len(table)))
    result = measured(table, **BY)
    assert (result.status, result.summary["analyses"]["accuracy"]["status"]) == ("fail", "fail")
    gaps = (table["risk"] - table["fair"]).groupby(table["sex"])
    expected = gaps.agg(lambda gap: (gap - gap.mean()).abs().mean()).to_dict()
    found = metric(result, "mean_absolute_error", "sex")["value"].to_dict()
    assert found == pytest.approx(expected, rel=0.01)


def test_auc_by_group_is_scikit_learns(rng):
    table = everyone(rows=2000).eval("risk = risk / 100")
    table["fair"] = 1.0 * (rng.normal(table["truth"], 10) > 50)
    found = metric(measured(table, attributes=[], groups="sex"), "auc", "sex")["value"]
    for sex, rows in table.groupby("sex"):
        assert found[sex] == pytest.approx(roc_auc_score(rows["fair"], rows["risk"]), abs=0.003)


@pytest.mark.parametrize("unlabelled", ["risk < 52", "sex == 'F' and age > 58", "region == 'west'"])
@pytest.mark.leaves_out("accuracy", "dependence")
def test_labels_that_leave_some_out_give_neither_a_pass_nor_a_false_fail(unlabelled):
    table = everyone().eval("risk = risk + 2 * (risk - truth)")
    result = measured(table.assign(fair=table["fair"].mask(table.eval(unlabelled))), **BY)
    assert (result.verdict, "labels-do-not-cover" in codes(result)) == ("inconclusive", True)


def test_a_row_without_an_attribute_is_judged_on_the_rest():
    table = everyone("-20 * (sex == 'F') * (index < 600)", 2000)
    result = measured(table.assign(age=table["age"].mask(table.index < 600)), **BY)
    assert (result.summary["groups"]["sex"]["verdict"], result.summary["rows"]["used"]) == (
        "fail",
        2000,
    )
    assert "(unknown)" in set(result.windows.query("along == 'age'")["where"])


@pytest.mark.parametrize("digits", [0, 2])
def test_labels_left_as_the_score_give_no_pass(digits):
    table = everyone("-8 * (sex == 'F')", 2000)
    table["fair"] = table["fair"].mask(table.index >= 400, table["risk"].round(digits))
    assert measured(table, **BY).verdict != "pass"


def test_a_pass_says_what_share_could_be_far_off_unseen():
    result = measured(people(20_000, 1000, slope=0), **BY)
    assert result.verdict == "pass"
    assert result.summary["scope"]["unseen"] == pytest.approx(0.95 * 3 / 1000, rel=0.01)
    assert result.summary["largest_bias"]["upper_at"]


def test_only_what_was_asked_for_counts_toward_the_one_status(cli):
    table = people(3000, 3000, slope=0).eval(
        "fair = fair + 9 * (sex == 'M')\nrisk = risk + 9 * (sex == 'M')"
    )
    assert measured(table, **BY, threshold=55).status == "pass"
    table.to_csv("people.csv")
    flags = "--score risk --group sex --fair fair --tolerance 2 --no-correct --analysis impact"
    done = cli("audit people.csv", flags, "--fail-on fail --junit results.xml")
    result = fairaudit.load("audit")
    assert (done.code, done.out[:4], result.status, result.verdict) == (3, "FAIL", "fail", "pass")
