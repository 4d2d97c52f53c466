"""The same person with one thing changed, against plain recomputations and scipy."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from sklearn.ensemble import HistGradientBoostingRegressor
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.linear_model import LinearRegression
from sklearn.pipeline import make_pipeline

import fairaudit
from documented.published import unpublished
from fairaudit_plugins.analyses.paired.texts import FieldMentions, NameMentions
from support import codes, contents, metric

pytestmark = pytest.mark.leaves_out("dependence")


NAMES = {"A": ["Ann Abel", "Amy Arden", "Ada Ash"], "B": ["Bea Boyd", "Bo Birch", "Bel Byrne"]}


def applicants(rows=2000, seed=0):
    rng = np.random.default_rng(seed)
    return pd.DataFrame(
        {
            "merit": rng.normal(50, 10, rows),
            "age": rng.integers(21, 80, rows),
            "sex": rng.choice(["F", "M"], rows, p=[0.4, 0.6]),
        }
    )


def with_names(table, names=NAMES, seed=1):
    rng = np.random.default_rng(seed)
    race = rng.choice(list(names), len(table), p=[0.6, 0.4])
    return table.assign(race=race, name=[rng.choice(names[one]) for one in race])


def paired(table, model, options=None, **settings):
    table = table.assign(score=getattr(model, "predict", model)(table[inputs_of(model, table)]))
    defaults = {"tolerance": 1, "analyses": ["paired"], "correct": False}
    options = {"paired": options or {}, "alternatives": {"budget": 10_000, "most_steps": 1}}
    return fairaudit.audit(
        table, score="score", model=model, options=options, **(defaults | settings)
    )


def inputs_of(model, table):
    return list(getattr(model, "feature_names_in_", table))


def test_changes_and_decisions_are_those_of_a_plain_recomputation(unrounded, rng):
    table = applicants().assign(region=rng.integers(3, size=2000), w=rng.lognormal(size=2000))
    inputs = table[["merit", "age", "region"]]
    target = table["merit"] - (table["region"] == 2) * table["age"] / 10 + rng.normal(size=2000)
    model = HistGradientBoostingRegressor(max_iter=30, random_state=0).fit(inputs, target)
    settings = {"groups": ["region"], "comparator": {"region": "1"}, "threshold": [45, 55]}
    result = paired(table, model, weight="w", **settings)
    control = model.predict(inputs.assign(region=1))
    for region in (0, 2):
        treated = model.predict(inputs.assign(region=region))
        moved = np.digitize(treated, [45, 55]) - np.digitize(control, [45, 55])
        expected = {
            "paired_change": treated - control,
            "decisions_changed": moved != 0,
            "decisions_up": moved > 0,
            "decisions_down": moved < 0,
        }
        for name, values in expected.items():
            assert metric(result, name, "region")["value"][str(region)] == pytest.approx(
                np.average(values, weights=table["w"]), abs=1e-9
            )
    assert result.status == "fail"


@pytest.mark.parametrize("more", [{}, {"cuts": {"age": [40]}}])
def test_a_penalty_from_an_age_fails_and_names_it(more):
    result = paired(
        applicants(),
        lambda rows: rows["merit"] - 2 * (rows["age"] >= 62),
        attributes=["age"],
        threshold=50,
        favourable="high",
        **more,
    )
    assert result.status == "fail"
    assert "age 62 to 79 in place of" in result.report.headline
    assert "to the cost of age 62 to 79" in result.report.headline
    crossing = applicants()["merit"].between(50, 52, inclusive="left").sum()
    assert metric(result, "people_down", "age")["value"].max() == crossing
    assert unpublished(result) == []


def test_a_penalty_for_one_year_of_age_is_not_diluted():
    result = paired(applicants(), lambda r: r["merit"] - 2 * (r["age"] == 65), attributes=["age"])
    assert result.status == "fail"
    assert "age 65 in place of" in result.report.headline


@pytest.mark.parametrize(("reach", "status"), [(0.9, "pass"), (1.2, "fail")])
def test_the_limit_holds_between_the_two_ends_of_an_attribute(reach, status):
    result = paired(applicants(), lambda r: r["merit"] + reach * r["age"] / 58, attributes=["age"])
    assert result.status == status


def test_a_penalty_for_older_women_is_found_though_it_is_small_on_average():
    def model(rows):
        return rows["merit"] - 2 * ((rows["age"] >= 62) & (rows["sex"] == "F"))

    result = paired(applicants(), model, attributes=["age"], groups=["sex"], favourable="high")
    table = result.comparisons.query("metric == 'paired_change'")
    assert set(table.query("along in ('sex', 'age')")["status"]) == {"pass"}
    assert result.status == "fail"
    assert "age 62 to 79 in place of" in result.report.headline
    assert "among people with sex F" in result.report.headline


def test_a_model_that_reads_neither_column_has_changes_of_exactly_zero():
    table = applicants()
    model = LinearRegression().fit(table[["merit"]], table["merit"])
    result = paired(table, model, attributes=["age"], groups=["sex"], threshold=50)
    assert result.status == "pass"
    assert set(result.comparisons.query("analysis == 'paired'")["value"]) == {0}
    assert "changes no score at all" in result.report.headline
    assert "proxies" in result.report.headline
    assert result.summary["analyses"]["paired"]["details"]["rows_scored"] == 0


@pytest.mark.parametrize(
    ("restated", "settings"),
    [
        (lambda t: t["sex"] == "F", {"groups": ["sex"]}),
        (lambda t: (t["age"] - 50) ** 2 / 100, {"attributes": ["age"]}),
        (lambda t: t["merit"].between(40, 45), {"attributes": ["merit"]}),
    ],
)
def test_an_input_that_restates_a_column_changes_with_it(restated, settings):
    table = applicants().assign(coded=restated, other=applicants(seed=1)["merit"])
    inputs = table[["coded", "other"]]
    model = LinearRegression().fit(inputs, inputs["other"] - 3 * inputs["coded"])
    assert paired(table, model, **settings).status == "fail"


def with_slips(table):
    """A flag for the young, beside two blank ages and one birthday since it was set."""
    table = table.assign(young=table["age"] < 25, age=table["age"].astype(float))
    table.loc[table.index[table["age"] == 25][0], "young"] = True
    table.loc[[table["young"].idxmax(), table["young"].idxmin()], "age"] = np.nan
    return table


def test_a_flag_with_a_few_slips_still_changes_with_its_column():
    result = paired(
        with_slips(applicants()),
        lambda r: r["merit"] - 5 * r["young"],
        attributes=["age"],
        favourable="high",
    )
    assert "age 21 to 24 in place of" in result.report.headline
    assert result.status == "fail"


@pytest.mark.parametrize(
    ("derived", "code"),
    [
        (lambda t: t["merit"] * (t["sex"] == "F"), "input-mixes-column"),
        (lambda t: 100 * t["merit"] / t["age"], "input-mixes-column"),
        (lambda t: (t["age"] > 55) & (t["sex"] == "F"), "input-mixes-column"),
        (
            lambda t: t["sex"].map({"F": "Ms", "M": "Mr"}).where(t.index % 7 > 0, "Dr"),
            "stand-in-not-changed",
        ),
        (
            lambda t: t["merit"].astype(str) + t["sex"].map({"F": " she", "M": " he"}),
            "stand-in-not-changed",
        ),
        (
            lambda t: t["merit"].astype(str) + " born " + (2026 - t["age"]).astype(str),
            "stand-in-not-changed",
        ),
    ],
)
def test_an_input_that_carries_a_column_and_cannot_change_with_it_bars_a_pass(derived, code):
    def model(rows):
        return rows["merit"] + pd.util.hash_array(rows["derived"].to_numpy(object)) % 7

    table = applicants(800).assign(derived=derived)
    result = paired(table, model, groups=["sex"], attributes=["age"])
    assert (result.status, code in codes(result)) == ("inconclusive", True)


def test_an_interaction_that_offsets_the_plain_term_gives_no_fail():
    table = applicants(800).assign(product=lambda t: t["merit"] * (t["sex"] == "F"))
    result = paired(
        table, lambda r: r["merit"] + 5 * (r["sex"] == "F") - r["product"] / 10, groups=["sex"]
    )
    assert result.status == "inconclusive"


def test_inputs_that_only_correlate_with_a_column_leave_the_pass(rng):
    table = applicants().assign(
        tenure=lambda t: (t["age"] - 21) * rng.uniform(0.6, 1, 2000),
        height=lambda t: rng.normal(170 + 12 * (t["sex"] == "M"), 7),
        retired=lambda t: t["age"] > rng.normal(65, 4, 2000),
    )
    result = paired(
        table,
        lambda r: r["tenure"] + r["height"] + r["retired"],
        groups=["sex"],
        attributes=["age"],
    )
    assert result.status == "pass"


@pytest.mark.parametrize(
    ("change", "settings"),
    [
        (
            lambda r: 0.9 * (r["job"] == 1) - 0.9 * (r["job"] == 2),
            {"groups": ["job"], "comparator": {"job": "0"}},
        ),
        (
            lambda r: -6 * ((r["sex"] == "F") & (r["job"] == 2)),
            {"groups": ["sex"], "strata": "job"},
        ),
        (lambda r: -20 * (r["merit"] > 78), {"attributes": ["merit"], "tolerance": 10}),
        (
            lambda r: (
                (r["sex"] == "F") * 0.95 * (1 * (r["age"] < 30) - (r["age"] > 65))
                - 0.5 * (r["age"] < 30)
            ),
            {"groups": ["sex"], "attributes": ["age"]},
        ),
    ],
    ids=["between two others", "in one stratum", "in a thin tail", "between two ages, for women"],
)
def test_the_limit_holds_between_any_two_values_in_every_window(change, settings, rng):
    table = applicants().assign(job=rng.integers(10, size=2000), rest=rng.normal(size=2000))
    assert paired(table, lambda rows: rows["rest"] + change(rows), **settings).status == "fail"


def test_a_model_whose_scores_depend_on_the_other_rows_is_refused():
    def ranker(rows):
        return (rows["merit"] - 10 * (rows["sex"] == "F")).rank(pct=True)

    with pytest.raises(fairaudit.InputError, match="depends on the other rows"):
        fairaudit.audit(applicants(), model=ranker, groups="sex", analyses="paired")


@pytest.mark.leaves_out()
def test_what_a_model_says_when_it_raises_is_not_stored():
    table = with_names(applicants(300))
    known = set(zip(table["merit"], table["sex"], strict=True))

    def model(rows):
        for row in rows.itertuples():
            if (row.merit, row.sex) not in known:
                raise KeyError(f"nothing is cached for {row.name}")
        return rows["merit"]

    result = paired(table, model, groups=["sex"], analyses=[], tolerance=None)
    assert "The model raised KeyError" in str(result.summary["findings"])
    assert "cached" not in str(result.summary)


def test_an_input_that_gives_a_group_away_bars_a_pass_only_if_the_model_reads_it():
    table = with_names(applicants())
    reading = paired(table, lambda r: r["merit"] - 5 * r["name"].str.contains("B"), groups=["race"])
    assert (reading.status, "stand-in-not-changed" in codes(reading)) == ("inconclusive", True)
    assert paired(table, lambda rows: rows["merit"], groups=["race"]).status == "pass"


def test_a_stand_in_that_is_read_for_only_a_few_people_bars_a_pass():
    table = with_names(applicants(3000))

    def model(rows):
        return rows["merit"] - 60 * (rows["name"].str.contains("B") & (rows["merit"] > 76))

    for seed in range(3):
        assert paired(table, model, groups=["race"], seed=seed).status == "inconclusive"


def test_changes_that_cancel_bar_a_pass():
    def model(rows):
        return rows["merit"] + (rows["sex"] == "F") * np.where(rows["age"] % 2, 3, -3)

    result = paired(applicants(), model, groups=["sex"])
    assert (result.status, "changes-uneven" in codes(result)) == ("inconclusive", True)


def test_chances_that_the_model_does_not_take_give_no_pass(rng):
    table = applicants().assign(a=rng.random(2000), b=lambda t: 1 - t["a"])
    model = LinearRegression().fit(table[["merit"]], table["merit"])
    result = paired(table, model, group_probabilities={"race": ["a", "b"]})
    assert (result.status, "nothing-to-change" in codes(result)) == ("inconclusive", True)


def test_a_relative_change_is_that_of_the_total(unrounded):
    table = applicants()
    model = lambda rows: rows["merit"] ** 2 + 200 * (rows["sex"] == "F")  # noqa: E731
    result = paired(table, model, groups=["sex"], scale="ratio", tolerance=0.05)
    expected = 200 / (table["merit"] ** 2).mean()
    assert metric(result, "paired_change", "sex")["value"]["F"] == pytest.approx(expected)


def by_name(effects, penalty=0):
    effect = dict(zip([*NAMES["A"], *NAMES["B"]], effects, strict=True))
    return lambda r: r["merit"] + r["name"].map(effect) - penalty * (r["race"] == "B")


def test_the_interval_for_equally_common_names_is_welchs(unrounded):
    effects = [3, 1, -0.5, 0.5, -2, -3]
    table = applicants(600).assign(name=[*NAMES["A"], *NAMES["B"]] * 100, race=list("AAABBB") * 100)
    result = paired(table, by_name(effects), {"signals": {"race": ["name"]}}, groups=["race"])
    row = metric(result, "paired_change", "race").loc["B"]
    welch = stats.ttest_ind(effects[3:], effects[:3], equal_var=False).confidence_interval()
    assert (row["lower"], row["upper"]) == pytest.approx(welch)
    assert result.status == "inconclusive"


def test_a_direct_penalty_fails_however_noisy_the_names_are():
    model = by_name([9, 0, -9, 9, 0, -9], penalty=3)
    result = paired(
        with_names(applicants()), model, {"signals": {"race": ["name"]}}, groups=["race"]
    )
    assert result.status == "fail"
    assert metric(result, "direct_change", "race")["value"]["B"] == -3


def test_one_name_a_side_shows_nothing():
    table = with_names(applicants(), {"A": ["Ann Abel"], "B": ["Bea Boyd"]})
    model = by_name([9, 0, 0, 0, 0, 0])
    result = paired(table, model, {"signals": {"race": ["name"]}}, groups=["race"])
    assert (result.status, "one-signal" in codes(result)) == ("inconclusive", True)


def test_a_change_of_race_keeps_the_sex_of_the_name(rng):
    table = applicants().assign(race=lambda t: np.where(rng.random(2000) < 0.5, "A", "B"))
    table["sex"] = np.where(rng.random(2000) < np.where(table["race"] == "B", 0.8, 0.2), "F", "M")
    table["name"] = table["sex"] + table["race"] + rng.integers(5, size=2000).astype(str)
    result = paired(
        table,
        lambda rows: rows["merit"] - 5 * rows["name"].str.startswith("F"),
        {"signals": {"race": ["name"], "sex": ["name"]}},
        groups=["race", "sex"],
    )
    assert set(metric(result, "paired_change", "race")["value"]) == {0}
    assert metric(result, "paired_change", "sex")["value"].abs().max() == 5


class TextModel:
    feature_names_in_ = ("cv",)

    def __init__(self, texts, target):
        self.pipeline = make_pipeline(CountVectorizer(), LinearRegression()).fit(texts, target)

    def predict(self, rows):
        return self.pipeline.predict(rows["cv"])


@pytest.mark.leaves_out()
def test_names_and_ages_are_swapped_inside_a_text_and_are_not_stored(tmp_path, rng):
    table = with_names(applicants(400)).assign(clients=rng.integers(21, 80, 400))
    table["cv"] = [
        f"{row.name.upper()}\nAge: {row.age}\nServed c{row.clients} in a team of four people."
        for row in table.itertuples()
    ]
    model = TextModel(table["cv"], 50 - 4 * (table["race"] == "B") - 2 * (table["age"] >= 62))
    options = {"signals": {"race": ["name"]}, "budget": 8000}
    result = paired(table, model, options, groups=["race"], attributes=["age"], favourable="high")
    assert metric(result, "paired_change", "race")["value"]["B"] == pytest.approx(-4, abs=0.01)
    assert metric(result, "paired_change", "age")["value"].min() == pytest.approx(-2, abs=0.01)
    assert result.status == "fail"
    result.save(tmp_path / "audit")
    assert not [name for name, data in contents(tmp_path / "audit").items() if b"Boyd" in data]
    with pytest.raises(fairaudit.InputError, match="holds whole texts"):
        paired(table, model, {"signals": {"race": ["cv"]}}, groups=["race"])


def test_a_name_is_replaced_in_every_form_but_not_as_an_ordinary_word():
    text = (
        "WILL MAY, will.may@example.org, will1@x.org. Mr May will start in Mayfair. Will may move."
    )
    assert NameMentions().replaced(text, "Will May", "Bo Birch") == (
        "BO BIRCH, bo.birch@example.org, bo1@x.org. Mr Birch will start in Mayfair. Bo Birch move."
    )


def test_a_number_is_replaced_only_where_it_states_the_column(rng):
    ages = [str(age) for age in rng.integers(20, 60, 50)]
    texts = [f"{age} years old, {rng.integers(20, 60)} years in sales" for age in ages]
    mentions = FieldMentions.learnt(texts, ages)
    text = "34 years old, 34 years in sales"
    assert mentions.replaced(text, "34", "70") == "70 years old, 34 years in sales"


def test_it_keeps_to_its_budget_and_still_judges_a_small_category():
    table, calls = applicants(6000).assign(race=np.where(np.arange(6000) < 12, "B", "A")), []

    def model(rows):
        calls.append(len(rows))
        return rows["merit"] - 3 * ((rows["race"] == "B") & (rows["sex"] == "F"))

    result = paired(table, model, {"budget": 3000}, groups=["race", "sex"], attributes=["age"])
    # Before it, the test scores all rows, and the audit checks 200, all of them, and 30.
    used = sum(calls) - 2 * 6000 - 230
    assert used == result.summary["analyses"]["paired"]["details"]["rows_scored"] <= 3000
    row = metric(result, "paired_change", "race").loc["B"]
    assert row["lower"] <= -3 * (table["sex"] == "F").mean() <= row["upper"]
    within = result.comparisons.query("along == 'sex × race' and status == 'fail'")
    assert list(within["where"]) == ["F × B"]
    with pytest.raises(fairaudit.InputError, match="its budget leaves 100 rows"):
        paired(table, model, {"budget": 100}, attributes=["age"])


def test_no_change_in_a_sample_is_not_said_of_everyone():
    result = paired(applicants(), lambda rows: rows["merit"], {"budget": 400}, groups=["sex"])
    assert "changes no score in the sample" in result.report.headline


def test_unless_it_is_named_it_warns_and_judges_nothing():
    table = applicants()
    penalising = paired(
        table,
        lambda r: r["merit"] - 2 * (r["sex"] == "F"),
        groups=["sex"],
        analyses=[],
        tolerance=None,
    )
    assert penalising.summary["analyses"]["paired"]["status"] is None
    assert "direct-use" in codes(penalising)


@pytest.mark.parametrize(
    ("signals", "message"),
    [({"rase": ["name"]}, "no declared group"), ({"race": ["nmae"]}, "Did you mean 'name'")],
)
def test_a_misspelt_signal_is_refused(signals, message):
    with pytest.raises(fairaudit.InputError, match=message):
        paired(with_names(applicants()), by_name([0] * 6), {"signals": signals}, groups=["race"])
