import numpy as np
import pandas as pd
import pytest
from fairlearn.metrics import MetricFrame, selection_rate
from scipy.stats import wasserstein_distance

from support import measured, people


def test_scoring_rates_and_impact_ratios_are_fairlearns():
    table = people(rows=900)
    table["risk"] += 4 * (table["sex"] == "M")
    table.loc[:29, "region"] = None
    above = table["risk"] > table["risk"].median()
    listed = measured(table, groups=["sex", "region"]).summary["scoring_rates"]
    assert [rates["groups"] for rates in listed] == [["region"], ["sex"], ["region", "sex"]]
    for rates in listed:
        known = table[rates["groups"]].dropna()
        chosen = above[known.index]
        expected = MetricFrame(
            metrics=selection_rate, y_true=chosen, y_pred=chosen, sensitive_features=known
        ).by_group
        found = pd.DataFrame(rates["categories"])
        np.testing.assert_allclose(found["scoring_rate"], expected)
        np.testing.assert_allclose(found["impact_ratio"], expected / expected.max())
        assert rates["unknown"] == 900 - len(known) == 900 - found["rows"].sum()


def test_a_groups_gap_has_a_band_around_the_truth():
    table = people(slope=0)
    table["risk"] += 6 * (table["sex"] == "M")
    group = measured(table, groups="sex", tolerance=1).summary["groups"]["sex"]
    assert group["verdict"] == "fail"
    assert group["highest"]["where"] == {"sex": "M"}
    assert group["highest"]["lower"] < 6 * (table["sex"] == "F").mean() < group["highest"]["upper"]


def test_crossings_of_the_cut_off_are_counted_along_each_attribute(audited):
    before, after = people()["risk"] >= 55, audited.corrected["corrected"] >= 55
    totals, by_age = audited.summary["decisions"], audited.tree["decisions/0"]
    assert totals["cross_up"] == (after & ~before).sum() == by_age["cross_up"].sum()
    assert totals["cross_down"] == (before & ~after).sum() == by_age["cross_down"].sum()
    assert by_age["gain"][0] == by_age["rows"][0]  # the youngest were scored too low
    assert by_age["lose"][-1] == by_age["rows"][-1]


def test_conditional_distances_are_scipys(audited):
    table = people()
    for tenth in (
        audited.tree["dependence/0"].to_dataset()[["x_from", "x_to", "w1"]].to_pandas().itertuples()
    ):
        inside = table["risk"][table["age"].between(tenth.x_from, tenth.x_to)]
        assert tenth.w1 == pytest.approx(wasserstein_distance(inside, table["risk"]))


def test_maximal_correlation_sees_a_curve_that_has_no_slope():
    table = people(rows=2000, labels=0, slope=0)
    table["risk"] += 0.1 * (table["age"] - 45) ** 2
    found = {name: a["dependence"] for name, a in measured(table).summary["attributes"].items()}
    assert found["age"]["maximal_correlation"] > 0.8
    assert found["age"]["p_value"] == 0.001
    assert found["income"]["p_value"] > 0.05
