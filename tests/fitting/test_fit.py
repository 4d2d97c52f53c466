import numpy as np
import pandas as pd
import pytest
from scipy.stats import wasserstein_distance

import fairaudit
from fairaudit.contract import Case, WeightedSample
from fairaudit.correction.onnx_file import onnx_bytes
from fairaudit.datasets import body_fat
from fairaudit.fitting.folds import half_width, reference_without
from support import COLUMNS, codes, corrected, mse, people

pytestmark = pytest.mark.leaves_out("accuracy", "dependence")


def test_the_correction_nears_the_best_possible_on_hidden_rows(audited):
    hidden = people().iloc[200:]
    error = mse(audited.corrected["corrected"].iloc[200:], hidden["truth"]) ** 0.5
    assert error < 1.1 * 2  # the score's own noise, which nothing can remove
    assert audited.summary["methods"]["corrected"]["heldout_rmse"] == pytest.approx(error, rel=0.15)
    assert audited.summary["correction"]["recommended"]


def test_intervals_cover_about_nine_in_ten_new_people(audited):
    others = people(rows=5000, seed=1)
    found = audited.apply(others)
    assert 0.85 < others["truth"].between(found["lower"], found["upper"]).mean() < 0.95


def test_the_half_width_is_the_conformal_order_statistic():
    labelled = Case.of({"x": np.arange(19)}, np.zeros(19), fair=np.arange(1, 20))
    assert half_width(np.zeros(19), labelled, 0.9) == 18  # ⌈0.9 × 20⌉
    assert np.isnan(half_width(np.zeros(8), labelled.take(slice(8)), 0.9))


def test_labels_that_are_pure_noise_cannot_be_predicted_when_held_out():
    table = people(rows=300, labels=60)
    table["fair"] = table["fair"].dropna().sample(frac=1, random_state=0).set_axis(range(60))
    result = corrected(table, reference=table["fair"].dropna(), baselines=["linear"])
    for name in ("corrected", "labels-only", "linear"):
        assert result.summary["methods"][name]["heldout_rmse"] > 0.97 * table["fair"].std()


def test_a_reference_made_of_the_labels_loses_the_held_out_ones():
    labels, held = np.array([1.0, 2, 2, 3]), np.array([True, True, False, False])
    assert reference_without(WeightedSample.of(labels), labels, held).values.tolist() == [2, 3]
    other = WeightedSample.of(labels + 0.3)
    assert reference_without(other, labels, held) is other


def test_reported_distances_are_exact(audited):
    for name, method in audited.summary["methods"].items():
        expected = wasserstein_distance(audited.estimates.loc[name], people()["truth"])
        assert method["w1"] == pytest.approx(expected)


def test_the_bounds_restate_the_specialists_losses(audited):
    weight, bounds = audited.summary["correction"]["distance_weight"], audited.summary["theorem"]
    joint, by_labels, by_distance = (
        audited.tree[f"training/{name}"].to_dataset().isel(step=-1)
        for name in ("joint", "labels", "distribution")
    )
    labelled = people().iloc[:200]
    specialist = audited.estimates.loc["labels-only"][:200]
    assert by_labels["label_loss"] == pytest.approx(
        200 * mse(specialist, labelled["fair"]), rel=1e-5
    )
    assert by_distance["distance"] < joint["distance"] < by_labels["distance"]
    assert bounds["fidelity"]["rhs"] == pytest.approx(weight * float(by_labels["distance"]))
    assert bounds["distribution"]["rhs"] == pytest.approx(float(by_distance["label_loss"]) / weight)
    loss = {
        name: float(fit["label_loss"] + weight * fit["distance"] + fit["penalty"])
        for name, fit in {
            "joint": joint,
            "fidelity": by_labels,
            "distribution": by_distance,
        }.items()
    }
    for name, bound in bounds.items():
        assert bound["margin"] == pytest.approx(loss[name] - loss["joint"])
        assert bound["lhs"] <= bound["rhs"] + bound["slack"]


def test_an_undertrained_fit_is_reported_as_violated():
    table = people(rows=200, labels=40)
    result = corrected(table, reference=table["truth"], refiner="mlp", epochs=1)
    assert result.summary["theorem"]["fidelity"]["status"] == "violated"
    assert result.summary["theorem"]["fidelity"]["margin"] < 0
    assert "theorem-violated" in codes(result)


def test_a_larger_distance_weight_buys_distance_with_label_error(audited):
    points = audited.summary["correction"]["trade_off"]
    assert points[0]["distance_weight"] == 0
    assert points[0]["distance"] > points[-1]["distance"]
    assert points[0]["label_loss"] < points[-1]["label_loss"]


def test_features_are_used_when_they_explain_the_gap():
    table = people(slope=0, noise=0.5)
    table["risk"] += 8 * (table["region"] == "west")
    result = corrected(table, features=["region"])
    assert mse(result.corrected["corrected"], table["truth"]) < 0.4


def test_beyond_the_training_rows_a_fresh_estimate_outweighs_the_curves():
    def waves(low, high, seed):
        rng = np.random.default_rng(seed)
        x = np.linspace(low, high, 2000)
        return pd.DataFrame(
            {"x": x, "fair": np.sin(x**2), "score": rng.normal(np.sin(x**2) + x, 0.3)}
        )

    table, shifted = waves(0, 4, 0), waves(1, 5, 1)
    table["fair"] = table["fair"].iloc[::20]
    correction = fairaudit.fit(table, score="score", attributes="x", fair="fair")
    correction.save("correction.safetensors")
    correction = fairaudit.Correction.load("correction.safetensors")
    assert onnx_bytes(correction)  # which checks itself against `predict`, beyond the range too
    error = correction.predict(shifted, reestimate=True)["corrected"] - shifted["fair"]
    assert error[shifted["x"] < 4].abs().max() < 0.01
    assert (error[shifted["x"] > 4.3] ** 2).mean() < 0.05  # of a wave whose variance is 0.5


def test_without_labels_a_score_that_its_attributes_predict_keeps_its_order():
    table = body_fat()
    given = {"score": "score", "attributes": ["height_cm", "waist_cm"], "reference": table["fair"]}
    found = fairaudit.fit(table, **given).predict(table)["corrected"]
    assert mse(found, table["fair"]) < 0.7 * mse(table["score"], table["fair"])


def test_twenty_labels_hardly_disturb_a_score_that_is_nearly_right():
    ratios = []
    for seed in range(6):
        table = people(1000, 20, slope=0, noise=1, seed=seed)
        found = fairaudit.fit(table, **COLUMNS, reference=table["truth"]).predict(table)
        ratios.append(mse(found["corrected"], table["truth"]) / mse(table["risk"], table["truth"]))
    assert np.mean(ratios) < 1.15
