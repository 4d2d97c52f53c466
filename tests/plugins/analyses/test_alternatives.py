"""The model in hand: its drivers, its alternatives, and a challenger that trades accuracy."""

import json
from dataclasses import replace
from pathlib import Path

import lightgbm
import numpy as np
import pandas as pd
import pytest
from skl2onnx import to_onnx
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score

import fairaudit
from benchmarks.alternatives import control, planted, searched
from fairaudit_plugins.analyses.alternatives import analysis
from fairaudit_plugins.analyses.alternatives.frontier import in_order
from support import metric


def test_a_planted_proxy_is_the_first_driver_and_no_disparity_finds_nothing():
    assert control(0, proxy=True) == (True, True)
    assert not control(0, proxy=False)[1]


@pytest.mark.usefixtures("unrounded")
def test_the_alternative_can_be_audited_as_a_challenger_and_is_stored_without_the_model(cli):
    table, model = planted(1, proxy=True, rows=6000)
    result = searched(table, model)
    result.save("audit")
    checked = cli("verify audit --rerun")
    assert (checked.code, "model" in checked.out) == (0, True)
    assert cli("report audit -o again").code == 0
    assert "x0" in Path("again/report.html").read_text()
    table["other"] = result.scores["alternative"]
    given = {"score": "score", "fair": "fair", "groups": "sex", "favourable": "high"}
    rival = fairaudit.audit(
        table, **given, challenger="other", threshold=0.7, analyses="challenger", correct=False
    )
    old, new = (roc_auc_score(table["fair"], table[name]) for name in ("score", "other"))
    assert metric(rival, "auc_change")["value"].item() == pytest.approx(new - old)
    ratios = rival.metrics().query("analysis == 'challenger' and where == 'F'").set_index("metric")
    assert ratios["value"]["selection_ratio"] > ratios["value"]["incumbent_selection_ratio"] + 0.2
    assert rival.summary["analyses"]["challenger"]["status"] != "fail"


def test_inputs_that_copy_each_other_go_together():
    table, model = planted(2, proxy=True)
    table["twin"] = 2 * table["x0"]
    result = searched(table, lambda rows: model(rows.assign(x0=rows["x0"] / 2 + rows["twin"] / 4)))
    first = metric(result, "driver")["value"].idxmax()
    assert "x0" in first and "twin" in first


@pytest.mark.parametrize(
    ("wrong", "cause"),
    [
        (lambda scores: scores + 0.1, "reproduce"),
        (lambda scores: scores * np.nan, "NaN|finite"),
        (lambda scores: scores[:-1], "shape|for each"),
        (lambda scores: 1 / 0, "ZeroDivisionError"),
    ],
)
def test_a_model_that_misbehaves_is_named(wrong, cause):
    table, model = planted(0, proxy=True, rows=300)
    with pytest.raises(fairaudit.InputError, match=cause):
        searched(table, lambda rows: wrong(model(rows)))


def test_a_pickle_is_never_opened():
    Path("model.pkl").write_bytes(b"\x80\x04.")
    with pytest.raises(fairaudit.InputError, match="ONNX"):
        searched(planted(0, proxy=True, rows=300)[0], "model.pkl")


INPUTS = ["income", "savings", "tenure"]
LENDING = {"score": "score", "fair": "repaid", "groups": "sex", "threshold": 0.8}
LENDING |= {"favourable": "high", "correct": False}


def applicants(rows, seed):
    """Tenure rightly bears on repayment, and is shorter for women."""
    rng = np.random.default_rng(seed)
    table = pd.DataFrame(rng.normal(size=(rows, 3)), columns=INPUTS)
    woman = rng.random(rows) < 0.5
    table["tenure"] -= 2.5 * woman
    repaid = rng.logistic(table @ [1.2, 0.8, 0.3]) > -1
    return table.assign(sex=np.where(woman, "F", "M"), repaid=repaid)


@pytest.fixture(scope="module")
def lending():
    table = applicants(4000, 0)
    model = LogisticRegression().fit(table[INPUTS], table["repaid"])
    table["score"] = model.predict_proba(table[INPUTS])[:, 1]
    return table, model, fairaudit.audit(table, **LENDING, model=model, analyses="alternatives")


def test_the_alternative_scores_new_people_also_after_the_rows_are_forgotten(cli, lending):
    table, model, result = lending
    result.save("audit")
    assert cli("forget audit").code == 0
    alternative = fairaudit.load("audit").alternative(model)
    pd.testing.assert_series_equal(alternative(table), result.scores["alternative"], rtol=1e-14)
    assert (alternative(table) >= alternative.threshold).sum() == (table["score"] >= 0.8).sum()
    details = result.summary["analyses"]["alternatives"]["details"]
    assert (details["neutralised"], details["share"]) == (["tenure"], 1)
    new = applicants(50, 1)[INPUTS]
    tenures = details["backgrounds"]["tenure"]
    expected = np.mean([model.predict_proba(new.assign(tenure=t))[:, 1] for t in tenures], axis=0)
    assert alternative(new.drop(columns="tenure")).values == pytest.approx(expected)

    exported = to_onnx(model, new.to_numpy("float32"))
    Path("model.onnx").write_bytes(exported.SerializeToString())
    new.to_csv("new.csv", index=False)
    applied = cli("apply audit new.csv --model model.onnx -o scored.csv")
    assert f"at or above {alternative.threshold}" in applied.out
    assert f"at or above {alternative.threshold}" in Path("audit/report.html").read_text()
    assert "--model" in cli("apply audit new.csv -o other.csv").err
    assert pd.read_csv("scored.csv")["alternative"].values == pytest.approx(expected, abs=1e-5)


def test_what_is_stored_for_the_alternative_has_no_persons_value(lending):
    table, _, result = lending
    stored = json.loads(result.tree.attrs["context"])["alternative"]
    probed = [value for entry in stored["signature"]["inputs"] for value in entry["probe"]]
    values = [*probed, *stored["alternative"]["backgrounds"]["tenure"]]
    assert len(values) > 100 and not np.isin(values, table[INPUTS]).any()
    assert not np.isin(stored["thresholds"], result.scores["alternative"]).any()


def test_another_model_is_refused(lending):
    table, model, result = lending
    refitted = LogisticRegression().fit(table[INPUTS][:3000], table["repaid"][:3000])

    def penalised(rows):
        return model.predict_proba(rows)[:, 1] - 0.02 * (rows["income"] > 1.5)

    for other in (refitted, penalised):
        with pytest.raises(fairaudit.InputError, match="not the audited model"):
            result.alternative(other)


def test_the_whole_cost_is_shown(lending):
    table, _, result = lending
    search = result.summary["analyses"]["alternatives"]
    tolerance = result.summary["tolerance"]["value"]
    rescored = table.assign(score=result.scores["alternative"])
    audited = fairaudit.audit(rescored, **LENDING, tolerance=tolerance)
    assert search["details"]["verdict"] == audited.verdict == "fail"
    assert result.verdict != "fail" and result.status != "fail"
    men = metric(result, "alternative_window_bias", "sex")["value"]["M"]
    gaps = rescored["score"] - table["repaid"]
    assert men == pytest.approx(gaps[table["sex"] == "M"].mean() - gaps.mean(), abs=0.002)
    assert "It treats sex M worse than today" in search["headline"]
    assert "verdict on it is fail" in search["headline"]


def test_one_that_costs_too_much_on_held_out_rows_is_not_found(lending, monkeypatch):
    table, model, _ = lending
    measured = analysis.frontier_point

    def costlier(*arguments):
        point = measured(*arguments)
        return replace(point, change=replace(point.change, value=-0.05))

    monkeypatch.setattr(analysis, "frontier_point", costlier)
    result = fairaudit.audit(table, **LENDING, model=model, analyses="alternatives")
    assert result.scores.empty
    with pytest.raises(fairaudit.InputError, match=r"found no alternative.*costs 0\.05"):
        result.alternative(model)


def test_an_audit_without_the_record_says_why(lending):
    table, model, result = lending
    with pytest.raises(fairaudit.InputError, match="did not search"):
        fairaudit.audit(table[:200], **LENDING).alternative(model)
    tree, context = result.tree, json.loads(result.tree.attrs["context"])
    del context["alternative"]  # as release 0.3.0 stored it
    tree.attrs = tree.attrs | {"context": json.dumps(context)}
    with pytest.raises(fairaudit.InputError, match="Audit again"):
        fairaudit.Result(replace(result._record, tree=tree)).alternative(model)


@pytest.mark.parametrize("people", [600, 300])
def test_a_category_of_six_is_named_and_does_not_stop_the_search(lending, people):
    table, model, _ = lending
    table = table[:people].assign(sex=["X"] * 6 + ["M"] * (people - 6))
    result = fairaudit.audit(table, **LENDING, model=model, analyses="alternatives")
    assert "large enough" in result.summary["analyses"]["alternatives"]["headline"]


def test_postcodes_stay_postcodes_and_free_text_is_not_stored():
    rng = np.random.default_rng(0)
    postcodes = np.sort(rng.choice(np.arange(10_000, 99_999), 300, replace=False))
    place = rng.integers(300, size=1200)
    table = pd.DataFrame({"postcode": postcodes[place], "skill": rng.normal(size=1200)})
    table["sex"] = np.where(rng.normal(place, 60) > 150, "F", "M")
    table["letter"] = [f"Dear {number}" for number in rng.integers(10**9, 10**11, 1200)]
    effects = pd.Series(np.linspace(1, -1, 300), postcodes)

    def model(rows):
        return rows["skill"] + rows["postcode"].map(effects) + rows["letter"].str.len() / 100

    options = {"alternatives": {"most_rmse_cost": 1}}
    result = fairaudit.audit(table, model=model, groups="sex", threshold=0.5, options=options)
    chosen = result.summary["analyses"]["alternatives"]["details"]["backgrounds"]["postcode"]
    assert (table["postcode"].value_counts()[chosen] >= 5).all()
    stored = str(result.tree.attrs)
    assert not any(letter[5:] in stored for letter in table["letter"])
    assert list(result.alternative(model)(table)) == list(result.scores["alternative"])


def test_new_rows_in_a_file_get_the_types_that_the_model_had(lending):
    table = lending[0][:1500].assign(
        band=lambda rows: pd.cut(rows["tenure"], [-9, -2, 0, 9], labels=["01", "02", "03"]),
        job=pd.Categorical(np.resize(["cook", None, "nurse"], 1500)),
    )
    inputs = table[["income", "savings", "band", "job"]]
    options = {"objective": "binary", "verbose": -1, "num_threads": 1}
    model = lightgbm.train(options, lightgbm.Dataset(inputs, table["repaid"]), 20)
    result = fairaudit.audit(table.drop(columns="score"), **LENDING, model=model)
    table[:5].to_csv("new.csv", index=False)
    alternative = result.alternative(model)
    assert list(alternative("new.csv")) == list(result.scores["alternative"][:5])
    pd.read_csv("new.csv").to_csv("stripped.csv", index=False)
    for rows in (pd.read_csv("new.csv"), "stripped.csv"):
        with pytest.raises(fairaudit.InputError, match="leading zeros"):
            alternative(rows)
    with pytest.raises(fairaudit.InputError, match="--missing -999"):
        alternative(table[:1].assign(income=-999))
    as_blank = alternative(table[:1].assign(income=-999), missing="-999")
    assert as_blank.item() == alternative(table[:1].assign(income=np.nan)).item()
    assert as_blank.item() > alternative(table[:1].assign(income=-999), real="-999").item()


def search_of(table, model, **settings):
    settings = LENDING | {"analyses": "alternatives"} | settings
    result = fairaudit.audit(table.assign(score=model(table)), model=model, **settings)
    return result, result.summary["analyses"]["alternatives"]


def test_an_alternative_is_not_offered_if_ties_leave_no_cut_off_near_todays_share():
    def points(rows):
        return 600 + (rows[INPUTS] > [0, 0, -1.2]).astype(float) @ [40, 25, 20]

    search = search_of(applicants(2000, 0), points, threshold=660, calibrate=True)[1]
    assert not search["details"]["found"] and "no cut-off" in search["headline"]


@pytest.mark.parametrize("favourable", ["high", "low"])
def test_the_page_gives_the_cut_off_its_side_and_whom_it_selects(lending, favourable):
    table, fitted, _ = lending
    low = favourable == "low"

    def model(rows):
        points = (20 * fitted.decision_function(rows[INPUTS])).round()
        return -points if low else points

    settings = {"threshold": -27.5 if low else 27.5, "favourable": favourable, "calibrate": True}
    result, search = search_of(table, model, **settings)
    fairer = result.alternative(model)
    selected = (fairer(table) >= fairer.threshold) != low
    today = (model(table) >= settings["threshold"]) != low
    assert selected.mean() == pytest.approx(today.mean(), rel=0.05)
    result.save("audit")
    side = "below" if low else "at or above"
    page = Path("audit/report.html").read_text()
    assert f"{side} {fairer.threshold}: {selected.mean():.1%} of the people" in page
    assert "It treats sex M worse than today" in search["headline"]


def test_a_fail_by_a_contrast_names_its_ends():
    table = applicants(2000, 0)
    rng = np.random.default_rng(0)
    table["age"] = np.where(
        table["sex"] == "F", *rng.integers([[21], [62]], [[62], [80]], (2, 2000))
    )
    model = LogisticRegression().fit(table[INPUTS], table["repaid"])
    settings = LENDING | {"groups": [], "cuts": {"age": [62]}, "analyses": "alternatives"}
    search = fairaudit.audit(table, model=model, **settings).summary["analyses"]["alternatives"]
    assert search["details"]["verdict"] == "fail" and "It puts age 62" in search["headline"]


def test_a_cheaper_alternative_is_offered_if_the_first_fails_on_held_out_rows(lending, monkeypatch):
    table, model, result = lending
    measured = analysis.frontier_point
    cost = -np.diff(metric(result, "alternative_auc")["value"][["", "tenure"]]).item()

    def first_is_costly(axes, name, *arguments):
        point = measured(axes, name, *arguments)
        return replace(point, change=replace(point.change, value=-1)) if name == "tenure" else point

    monkeypatch.setattr(analysis, "frontier_point", first_is_costly)
    options = {"alternatives": {"most_auc_cost": 1.6 * cost}}
    result = fairaudit.audit(
        table, **LENDING, model=model, analyses="alternatives", options=options
    )
    details = result.summary["analyses"]["alternatives"]["details"]
    assert details["found"] and details["share"] < 1


def test_the_candidates_share_the_error_rate():
    costs = {"a": 0.001, "b": 0.01, "c": 0.034, "d": 0.035, "e": 0.05}
    assert list(in_order(costs, 0.04).items()) == [("d", 0.5), ("b", 0.25), ("a", 0.25)]


def test_a_small_budget_is_used_and_does_not_hide_a_disparity():
    def model(rows):
        return 1 / (1 + np.exp(-1 - rows[INPUTS] @ [1.2, 0.8, 0.19]))

    options = {"alternatives": {"budget": 30_000}}
    search = search_of(applicants(5000, 2), model, options=options)[1]
    assert 15_000 < search["details"]["rows_scored"] <= 30_000
    assert search["details"]["found"] or "too few to tell" in search["headline"]


@pytest.mark.parametrize("kind", ["time", "date", "text"])
def test_a_model_that_reads_dates_is_known_again(kind):
    opened = pd.Series(pd.date_range("2010-01-01", periods=4000))
    column = {"time": opened, "date": opened.dt.date, "text": opened.dt.strftime("%Y-%m-%d")}[kind]

    def model(rows):
        years = pd.to_datetime(rows["opened"]).dt.year - 2012
        return 1 / (1 + np.exp(-1 - rows[INPUTS] @ [1.2, 0.8, 0.3] - 0.02 * years))

    table = applicants(4000, 0).assign(opened=column)
    result = search_of(table, model)[0]
    assert result.alternative(model)(table).values == pytest.approx(result.scores["alternative"])
    with pytest.raises(fairaudit.InputError, match="not the audited model"):
        result.alternative(lambda rows: 1 - model(rows))
