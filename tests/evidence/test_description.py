import numpy as np
import pandas as pd
import pytest
from fairlearn.metrics import MetricFrame, selection_rate
from scipy.stats import wasserstein_distance

from support import measured, people


@pytest.mark.usefixtures("unrounded")
def test_scoring_rates_and_impact_ratios_are_fairlearns():
    table = people(rows=900)
    table["risk"] += 4 * (table["sex"] == "M")
    table.loc[:29, "region"] = None
    above = table["risk"] > table["risk"].median()
    metrics = measured(table, groups=["sex", "region"], analyses="impact").metrics()
    for groups in (["region"], ["sex"], ["region", "sex"]):
        known = table[groups].dropna()
        chosen = above[known.index]
        expected = MetricFrame(
            metrics=selection_rate, y_true=chosen, y_pred=chosen, sensitive_features=known
        ).by_group
        by_metric = metrics[metrics["along"] == " × ".join(groups)].groupby("metric")["value"]
        np.testing.assert_allclose(by_metric.get_group("scoring_rate"), expected)
        np.testing.assert_allclose(by_metric.get_group("scoring_ratio"), expected / expected.max())


def test_a_groups_gap_has_a_band_around_the_truth():
    table = people(slope=0)
    table["risk"] += 6 * (table["sex"] == "M")
    group = measured(table, groups="sex", tolerance=1).summary["groups"]["sex"]
    assert group["verdict"] == "fail"
    assert group["highest"]["where"] == {"sex": "M"}
    assert group["highest"]["lower"] < 6 * (table["sex"] == "F").mean() < group["highest"]["upper"]


def test_crossings_of_the_cut_off_are_counted(audited):
    before, after = people()["risk"] >= 55, audited.corrected["corrected"] >= 55
    totals = audited.summary["analyses"]["decisions"]["details"]
    assert totals["cross_up"] == (after & ~before).sum()
    assert totals["cross_down"] == (before & ~after).sum()


def test_conditional_distances_are_scipys():
    table = people(1000, 0).assign(age=lambda t: t["age"].rank(method="first"))
    found = measured(table).summary["analyses"]["dependence"]["details"]["age"]["conditional_w1"]
    tenths = table["risk"].groupby(pd.qcut(table["age"], 10))
    assert found == pytest.approx(tenths.agg(wasserstein_distance, table["risk"]).mean(), rel=0.01)


def test_maximal_correlation_sees_a_curve_that_has_no_slope():
    table = people(rows=2000, labels=0, slope=0)
    table["risk"] += 0.1 * (table["age"] - 45) ** 2
    found = measured(table).summary["analyses"]["dependence"]["details"]
    assert found["age"]["maximal_correlation"] > 0.8
    assert found["age"]["p_value"] == 0.001
    assert found["income"]["p_value"] > 0.05
