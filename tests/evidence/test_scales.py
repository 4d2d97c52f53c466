"""Ratios, probabilities, points, weights and groups, against direct computations."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import fairaudit
from benchmarks import accuracy, harness, kinds
from fairaudit.datasets import body_fat
from support import codes, corrected, measured, people

pytestmark = pytest.mark.leaves_out("accuracy", "dependence")


def simulated(cli, kind):
    cli(
        f"simulate population --labels 5000 --set population.kind={kind} --set "
        "population.strength=12 -o made"
    )
    return pd.read_csv("made/data.csv").rename(columns={"score": "risk"})


@pytest.mark.usefixtures("unrounded")
def test_a_ratios_bias_is_that_of_weighted_totals(cli):
    table = simulated(cli, "ratio")
    result = corrected(table, scale="ratio", weight="weight", tolerance="5%", favourable="low")

    def ratio(rows):
        return (rows["weight"] @ rows["risk"]) / (rows["weight"] @ rows["fair"])

    for window in result.windows.query("along == 'age' and stage == 'before'").itertuples():
        inside = table[table["age"].between(window.x_from, window.x_to)]
        assert window.bias == pytest.approx(ratio(inside) / ratio(table) - 1)
    assert result.summary["verdict"] == "fail"
    assert all(one["harmed"] == (one["direction"] == "high") for one in result.summary["affected"])
    assert result.corrected["corrected"].min() > 0
    assert ratio(table.assign(risk=result.corrected["corrected"])) == pytest.approx(1, abs=0.02)


def test_a_probability_stays_one_and_comes_nearer_the_truth(cli):
    table = simulated(cli, "probability")
    result, truth = corrected(table), pd.read_csv("made/truth.csv")["fair"]
    scores = result.corrected["corrected"]
    assert result.summary["scale"]["name"] == "probability"
    assert scores.between(0, 1).all()
    assert (scores - truth).std() < 0.75 * (table["risk"] - truth).std()


def test_points_need_calibrating_and_then_their_unit_is_no_matter(cli):
    table = simulated(cli, "points")
    with pytest.raises(fairaudit.InputError, match="--calibrate"):
        corrected(table)
    first, *others = (
        measured(table.assign(risk=unit(table["risk"])), calibrate=True, tolerance=0.01).summary
        for unit in (np.positive, np.log, np.negative)
    )
    assert first["verdict"] == "fail"
    assert all(other["largest_bias"] == pytest.approx(first["largest_bias"]) for other in others)


def test_groups_alone_are_audited_and_corrected():
    table = people(slope=0).eval("risk = risk - 6 * (sex == 'F')").query("25 <= risk <= 75")
    result = corrected(table, attributes=[], groups="sex", tolerance=1, bounds=(25, 75))
    gaps = {one["where"]["sex"]: one["clearest"]["gap"] for one in result.summary["affected"]}
    assert gaps == pytest.approx({"F": -6, "M": 0}, abs=0.5)
    left = (result.corrected["corrected"] - table["truth"]).groupby(table["sex"]).mean()
    assert left.abs().max() < 0.6
    assert result.corrected[["lower", "upper"]].stack().between(25, 75).all()
    with pytest.warns(UserWarning, match="no column 'sex'"):
        result.apply(table.drop(columns="sex"))


@pytest.mark.parametrize("outcomes", [False, True])
def test_a_bias_that_few_rows_carry_seldom_passes(outcomes):
    passes = 0
    for seed in range(20):
        rng = np.random.default_rng(seed)
        age, chance = rng.random((2, 2000))
        fair = rng.integers(1, 7, 2000).astype(float)
        score, tolerance = fair - ((age < 0.1) & (chance < 0.15)), 0.05
        if outcomes:
            score, tolerance = rng.uniform(0.004, 0.006, 2000), 0.01
            fair = (chance < np.where(age < 0.1, 0.05, score)).astype(float)
        table = pd.DataFrame(
            {"risk": score, "age": age, "fair": np.where(np.arange(2000) < 150, fair, np.nan)}
        )
        passes += (
            measured(table, attributes="age", tolerance=tolerance).summary["verdict"] == "pass"
        )
    assert passes <= 1


@pytest.mark.parametrize("as_bands", [False, True])
def test_a_broken_down_reference_judges_and_corrects_without_labels(as_bands):
    table, others = harness.split(body_fat(), 0)
    reference = accuracy.band_table(others, ["age"]) if as_bands else others[["age", "fair"]]
    settings = {"attributes": "age", "reference": reference, "reference_by": "age", "tolerance": 1}
    result = fairaudit.audit(table, score="score", baselines=[], **settings)
    assert (result.summary["verdict"], result.summary["basis"]) == ("fail", "reference")
    assert harness.decile_bias(result.corrected["corrected"] - table["fair"], table[["age"]]) < 1.1
    assert (
        fairaudit.audit(table, score="fair", correct=False, **settings).summary["verdict"] != "fail"
    )


def test_labels_that_contradict_a_broken_down_reference_are_a_finding():
    reference = people(3000, seed=1).eval("fair = truth + 0.5 * (age - 45)")[["age", "fair"]]
    result = measured(people(2000, 600), reference=reference, reference_by="age")
    assert "labels-disagree-with-reference" in codes(result)


def test_a_label_that_follows_from_an_attribute_recommends_nothing():
    table = people().assign(fair=lambda t: (30 + t["age"] / 2).where(t["fair"].notna()))
    assert corrected(table).summary["correction"]["reason"] == "label-from-input"


def test_a_correction_that_leaves_a_bias_is_not_recommended():
    table = people(1500, 1000).eval("risk = risk + 0.02 * (age - 45) ** 2")
    found = corrected(table, correction="linear", tolerance=1).summary["correction"]
    assert (found["recommended"], found["reason"] in ("bias-left", "opens-bias")) == (False, True)


@pytest.mark.leaves_out()
def test_calibrated_points_go_through_plans_folders_reviews_and_reruns(cli):
    options = (
        "--set population.kind=points --set population.rows=600 --set population.group_bias=-5"
    )
    for seed, period in enumerate(["a", "b"]):
        cli(f"simulate population --labels 500 --seed {seed} {options} -o {period}")
        Path(period, "parts").mkdir()
        pd.read_csv(f"{period}/data.csv").to_parquet(f"{period}/parts/0.parquet")
    assert cli("plan --config a/audit.toml --budget 20").code == 0
    config = Path("a/audit.toml").read_text().replace("data.csv", "{period}/parts")
    Path("review.toml").write_text(config + "baselines = []\nthreshold = 500\n")
    said = [cli(f"review review.toml --period {period}") for period in "ab"]
    assert "Since a: no change found" in said[1].out, said
    done = cli("verify history --rerun")
    assert done.code == 0, done.out


@pytest.mark.parametrize("blind", [False, True])
def test_a_row_that_is_left_out_gets_the_corrected_score_that_apply_gives_it(blind):
    table = people().assign(weight=np.arange(600) % 4)
    table.loc[::7, "age"] = np.nan
    result = corrected(table, weight="weight", blind=blind)
    np.testing.assert_allclose(
        result.corrected.astype(float), result.apply(table, unrecommended=True).astype(float)
    )
    assert result.corrected["corrected"].notna().equals(table["age"].notna() | blind)


@pytest.mark.parametrize("scale", ["probability", "ratio"])
@pytest.mark.parametrize("events", [0, 1, 9])
def test_a_few_events_move_only_the_level_and_that_by_their_credibility(scale, events):
    table = people(1000, 200).eval("risk = risk / 5000")
    table["fair"] = np.where(table["fair"].isna(), np.nan, table.index < events)
    result = corrected(table, scale=scale)
    factor = result.corrected["corrected"] / table["risk"]
    assert factor.max() < 1.05 * factor.min()
    assert 0.8 < factor.mean() < 1.01 + events / 4
    assert (factor.mean() > 1.01) == (events > table["risk"].head(200).sum())
    assert not result.summary["correction"]["recommended"]
    assert np.isfinite(result.summary["methods"]["labels-only"]["heldout_rmse"])


def test_labels_with_no_event_show_no_bias_in_a_score_that_rightly_rises_with_age():
    table = people(2000, 300).assign(risk=lambda t: 0.002 * np.exp(0.04 * (t["age"] - 45)))
    summary = measured(table.assign(fair=0 * table["fair"])).summary
    assert (summary["verdict"], summary["largest_bias"]["lower"]) == ("inconclusive", 0)


def test_precise_labels_get_a_curve_so_fine_that_its_misses_are_no_bias():
    for seed in range(3):
        table, labels, settings = kinds.calibrated_precisely(np.random.default_rng(seed), 0)
        table["fair"] = table["fair"].head(labels // 2)
        result = measured(table, score="score", attributes="age", **settings)
        assert result.summary["largest_bias"]["lower"] == 0


def test_a_table_of_rates_is_as_unsure_as_its_counts_and_without_them_is_asked_about():
    table = people(5000, 0).assign(risk=lambda t: np.where(t["age"] < 45, 0.1, 0.11))
    bands = pd.DataFrame({"age": ["<45", "45+"], "mean": [0.07, 0.14], "n": 100})
    given = {"attributes": "age", "reference_by": "age", "tolerance": 0.01}
    result = measured(table, reference=bands, scale="probability", **given)
    window = result.windows.query("kind == 'bands'").iloc[0]
    error = ((0.1 * 0.9 + 0.14 * 0.86) / 100) ** 0.5 / 2  # of half the two bands' difference
    assert 1.6 * error < window["bias"] - window["lower"] < 3 * error
    assert measured(table, reference=bands, **given).verdict == "inconclusive"
    with pytest.raises(fairaudit.InputError, match=r"`n`.*`se`"):
        measured(table, reference=bands.drop(columns="n").assign(sd=0.1), **given)


@pytest.mark.parametrize("scale", ["probability", "ratio"])
def test_a_band_with_no_event_is_not_corrected_to_nothing(scale):
    table = people(1000, 0).eval("risk = risk / 5000")
    bands = {
        "age": ["<35", "35-54", "55+"],
        "mean": [0, 0.01, 0.02],
        "sd": [0, 0.1, 0.14],
        "n": 100,
    }
    given = {"attributes": "age", "reference": pd.DataFrame(bands), "reference_by": "age"}
    young = corrected(table, scale=scale, **given).corrected["corrected"][table["age"] < 35]
    assert 0.002 < young.mean() < 0.01


@pytest.mark.parametrize(("events", "size"), [(0, 100), (4, 100), (400, 10_000)])
def test_a_reference_of_outcomes_moves_the_level_as_far_as_its_events_justify(events, size):
    table = people(1000, 0).eval("risk = risk / 5000")
    fitted = corrected(table, reference=(np.arange(size) < events) * 1.0).corrected["corrected"]
    way = (fitted.mean() - table["risk"].mean()) / (events / size - table["risk"].mean())
    assert way == pytest.approx(events / (events + 10), abs=0.02)


def test_many_labels_outweigh_a_small_table_of_rates(rng):
    table = people(4000).eval("risk = risk / 250").assign(fair=(rng.random(4000) < 0.2) * 1.0)
    bands = pd.DataFrame({"age": ["<45", "45+"], "mean": 0.21, "n": 30})
    given = {"attributes": "age", "reference": bands, "reference_by": "age"}
    level = corrected(table, **given).corrected["corrected"].mean()
    assert abs(level - table["fair"].mean()) < abs(level - 0.21) / 5


def test_one_small_claim_is_no_other_unit():
    table = people(600, 25).eval("fair = (fair > 1000) * 1.0 + 0 * fair")
    table.loc[0, "fair"] = 30
    assert "labels-scale" not in codes(measured(table, scale="ratio"))
