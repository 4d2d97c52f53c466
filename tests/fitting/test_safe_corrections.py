"""No correction is served, or recommended, where it would do harm."""

import numpy as np
import onnxruntime
import pandas as pd
import pytest

import fairaudit
from support import corrected, mse, people

pytestmark = pytest.mark.leaves_out("accuracy", "dependence")


def test_a_correction_that_is_not_recommended_is_served_only_on_request(cli):
    result, rows = corrected(people(300, 100, slope=0)), people(5)
    result.save("audit")
    rows.to_csv("rows.csv")
    for serve in (result.apply, result.correction.predict):
        with pytest.raises(fairaudit.InputError, match="not recommended"):
            serve(rows)
        assert serve(rows, unrecommended=True)["corrected"].notna().all()
    for command in ("apply audit rows.csv -o new.csv", "export audit -o model.onnx"):
        assert [cli(command, flag).code for flag in ("", "--unrecommended")] == [2, 0]
    facts = onnxruntime.InferenceSession("model.onnx").get_modelmeta().custom_metadata_map
    assert "not recommended" in str(facts) or facts["recommended"] == "false"


def test_a_category_that_was_never_seen_is_out_of_range_and_unchanged(audited):
    rows = people(4).assign(sex="Woman")
    found = audited.apply(rows)
    assert found["out_of_range"].all()
    np.testing.assert_array_equal(found["corrected"], rows["risk"])


def test_one_label_gives_its_category_no_effect():
    table = people(600, 300)
    table.loc[0, ["region", "fair"]] = "isle", table["fair"][0] + 35
    correction = corrected(table, groups="region", real=[table["fair"][0]]).correction
    isle, west = (
        correction.predict(people(50, seed=1).assign(region=name), unrecommended=True)["corrected"]
        for name in ("isle", "west")
    )
    assert abs((isle - west).mean()) < 0.5


def test_labels_chosen_by_their_own_value_allow_no_recommendation():
    table = people(3000, 3000, slope=0, noise=5)
    table["fair"] = table["fair"].mask(table.eval("sex == 'F' and truth < 55"))
    assert not corrected(table, groups="sex").summary["correction"]["recommended"]


def test_a_correction_that_breaks_the_impact_ratio_is_not_recommended():
    table = people(3000, 600, slope=0).eval("fair = fair - 8 * (sex == 'F')")
    given = {"attributes": [], "groups": "sex", "favourable": "high", "tolerance": 1}
    assert corrected(table, **given).summary["correction"]["recommended"]
    advice = corrected(table, **given, threshold=50).summary["correction"]
    assert (advice["recommended"], advice["reason"]) == (False, "breaks-rule")


@pytest.mark.parametrize("seed", [1, 3])
def test_skewed_prices_end_no_worse_than_the_raw_score(seed):
    rng = np.random.default_rng(seed)
    truth = rng.lognormal(12, 1, 3000)
    table = people(3000).assign(
        risk=truth * rng.lognormal(0, 0.2, 3000), fair=pd.Series(truth[:60])
    )
    found = corrected(table, scale="difference", real=list(truth[:60])).corrected["corrected"]
    assert mse(found, truth) < 1.05 * mse(table["risk"], truth)
