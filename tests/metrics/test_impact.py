"""The impact ratio, against pandas, fairlearn and the audit."""

import numpy as np
import pandas as pd
import pytest
from fairlearn.metrics import demographic_parity_ratio

import fairaudit
from fairaudit.metrics import impact_ratio
from support import people


@pytest.fixture
def table():
    table = people(rows=2000)
    table["risk"] += 4 * (table["sex"] == "M") + 3 * (table["region"] == "west")
    return table.assign(hired=(table["risk"] > 55).astype(int))


@pytest.mark.parametrize("columns", ["sex", "region", ["sex", "region"]])
def test_it_is_fairlearns_ratio_of_selection_rates(table, rng, columns):
    given = {"sensitive_features": table[columns], "sample_weight": rng.uniform(0.2, 3, 2000)}
    expected = demographic_parity_ratio(table["hired"], table["hired"], **given)
    for decisions in (table["hired"], table["hired"] == 1, 2 * table["hired"] - 1):
        assert impact_ratio(None, decisions, **given) == pytest.approx(expected)


def test_a_score_is_cut_at_its_median_and_an_attribute_into_quarters(table):
    rates = (table["risk"] > table["risk"].median()).groupby(pd.qcut(table["income"], 4)).mean()
    ratio = impact_ratio(table["fair"], table["risk"], sensitive_features=table["income"])
    assert ratio == pytest.approx(rates.min() / rates.max())


@pytest.mark.parametrize("score", ["hired", "risk"])
def test_it_is_the_audits_lowest_ratio(table, score):
    groups = ["sex", "region"]
    result = fairaudit.audit(
        table, score=score, groups=groups, analyses=["impact"], favourable="high", correct=False
    )
    ratios = result.comparisons.query("metric in ('selection_ratio', 'scoring_ratio')")
    ratio = impact_ratio(None, table[score], sensitive_features=table[groups])
    assert ratio == pytest.approx(ratios["value"].min(), abs=0.001)


@pytest.mark.parametrize("name", [-1, None])
def test_any_code_and_a_missing_value_are_categories(name):
    hired = [1] * 8 + [0] * 2 + [1] * 2 + [0] * 8
    assert impact_ratio(None, hired, sensitive_features=[name] * 10 + [1] * 10) == 0.25


def test_a_category_of_under_five_is_left_out_and_named():
    group, hired = ["a"] * 10 + ["b"] * 10 + ["c"] * 2, [1, 0] * 10 + [1, 1]
    with pytest.warns(UserWarning, match="leaves out 'group c'"):
        assert impact_ratio(None, hired, sensitive_features={"group": group}) == 1
    with pytest.raises(fairaudit.InputError, match="nobody to compare"):
        impact_ratio(None, hired[10:], sensitive_features=group[10:])


@pytest.mark.parametrize("classes", [("denied", "approved"), (2, 1), (1.0, 0.0)])
def test_pos_label_names_the_favourable_class(table, classes):
    decisions, given = np.array(classes)[table["hired"]], {"sensitive_features": table["sex"]}
    expected = demographic_parity_ratio(table["hired"], table["hired"], **given)
    for y_true in (None, decisions):
        ratio = impact_ratio(y_true, decisions, pos_label=classes[1], **given)
        assert ratio == pytest.approx(expected)
    with pytest.raises(fairaudit.InputError, match="pos_label is 7"):
        impact_ratio(None, decisions, pos_label=7, **given)


def test_decisions_in_words_need_the_favourable_one_named():
    with pytest.raises(fairaudit.InputError, match="favourable one as pos_label"):
        impact_ratio(None, ["approved", "denied"] * 10, sensitive_features=[0, 0, 1, 1] * 5)


def test_the_top_grade_is_favourable_if_most_people_have_it():
    grades = [3] * 9 + [1] + [3] * 4 + [2] * 3 + [1] * 3
    ratio = impact_ratio(None, grades, sensitive_features=["a"] * 10 + ["b"] * 10)
    assert ratio == pytest.approx(4 / 9)


def test_a_model_that_selects_nobody_has_no_ratio(table):
    with pytest.warns(UserWarning, match="favours nobody"):
        assert np.isnan(impact_ratio(None, np.zeros(2000), sensitive_features=table["sex"]))
    assert impact_ratio(None, np.ones(2000), sensitive_features=table["sex"]) == 1
